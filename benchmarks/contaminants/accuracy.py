"""What cleaning removes from studies with a known truth, and what it costs studies that need none."""

import numpy as np
import pandas as pd

from benchmarks.common import load_table, parser_with_data, print_table
from benchmarks.contaminants.studies import (
    CHECKED,
    CLEAN,
    OTHER_CLEAN,
    SCORED,
    UNSEEN,
    Scored,
    blooms,
    filled,
    kept_reads,
    lost,
    misleading,
    own_lost,
    poor_habitats,
    residents,
    without_cross_talk,
)
from q2_dbotu.contaminants import remove_contaminants
from q2_dbotu.contaminants.constants import Constants


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="draws of the misleading blanks")
    arguments = parser.parse_args()

    rows = []
    for name in (*SCORED, "clean-stool", "clean-body"):
        study = Scored.load(arguments.data, name)
        table = remove_contaminants(study.table, study.metadata, **study.options).table
        scores = study.score(table.matrix_data, table.ids("observation"), table.ids())
        rows.append({"Study": name} | {key: round(value, 2) for key, value in scores.items()})
    print_table(f"Known truth; mean loss {np.mean([row['loss'] for row in rows[: len(SCORED)]]):.1f}", rows)

    rows = []
    for name in (*CLEAN, *OTHER_CLEAN, *CHECKED, *UNSEEN):
        table = load_table(arguments.data / name)
        cleaning = remove_contaminants(table)
        rows.append(
            {
                "Study": name,
                "Reads removed, %": f"{100 - 100 * cleaning.table.sum() / table.sum():.3f}",
                "Counts removed, %": f"{100 - 100 * cleaning.table.nnz / table.nnz:.1f}",
                "Rate, %": f"{100 * cleaning.samples['cross-talk-rate'].max():.2f}".replace("nan", "unknown"),
            }
        )
    print_table("The table alone", rows)

    rows = []
    for seed in range(100, 110):
        for name, table in without_cross_talk(seed):
            removed = remove_contaminants(table).removed
            rows.append({"Table": name, "Reads": removed.sum() / table.sum(), "Counts": removed.nnz / table.nnz})
    means = 100 * pd.DataFrame(rows).groupby("Table", sort=False).mean()
    print_table("Removed from tables with no cross-talk, %", means.round(2).reset_index().to_dict("records"))

    for title, names in (("that shaped the method", CLEAN + CHECKED), ("that didn't", UNSEEN)):
        cases = [
            (setting, lost(study, Constants()))
            for seed in range(100, 100 + arguments.seeds)
            for setting, _, study in misleading(arguments.data, names, seed)
        ]
        cases += [
            ("true, with a resident organism", own_lost(study, own, Constants()))
            for study, own in residents(arguments.data, names, 100)
        ]
        cases += [
            ("true, with reagent and leaks that follow the habitat", own_lost(study, own, Constants()))
            for study, own in poor_habitats(arguments.data, names, 100)
        ]
        cases += [
            ("true, while one organism blooms", own_lost(study, own, Constants()))
            for study, own in blooms(arguments.data, names, 100)
        ]
        for study, n_sources in filled(arguments.data, names, 100):
            kept = study.by_library(kept_reads(study, Constants()))[:n_sources] / study.depth[:n_sources]
            cases += [
                ("filled by a few samples", lost(study, Constants())),
                ("of those samples", 100 - 100 * kept.min()),
            ]
        by_setting = pd.DataFrame(cases, columns=["Blanks", "lost"]).groupby("Blanks", sort=False)["lost"]
        figures = by_setting.agg(cases="size", median="median", worst="max", over_1=lambda each: (each > 1).sum())
        print_table(
            f"Reads lost to misleading blanks, %: studies {title}", figures.round(2).reset_index().to_dict("records")
        )


if __name__ == "__main__":
    main()
