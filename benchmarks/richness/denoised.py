"""Predict one run of DADA2 from another at a different depth, and choose the denoisers' constants study by study."""

from itertools import product
from pathlib import Path

import biom
import numpy as np
import pandas as pd

from benchmarks.common import load_table, parser_with_data, print_table
from benchmarks.richness.peers import peer_results
from benchmarks.richness.scoring import (
    FILTERS,
    LIMITS,
    Filter,
    held,
    held_by_measure,
    median_error,
    of_richness,
    predict,
    predictions,
)
from q2_dbotu.richness import RichnessFit, estimate_richness
from q2_dbotu.richness.checks.validation import SCORED_LEVEL, interval_score
from q2_dbotu.richness.models.detection import DENOISERS, Denoisers
from q2_dbotu.richness.settings import Settings
from q2_dbotu.richness.table import SampleTable

STUDY_OF_RUN = {
    "miseq-sop-dada2": "miseq-sop",
    "denoised/gut-single": "gut",
    "denoised/gut-paired": "gut",
    "denoised/gut-pooled": "gut",
    "denoised/mosquito-single": "mosquito",
    "denoised/mosquito-pseudo": "mosquito",
}
_HALF_THINNED = ("denoised/gut-pooled", "denoised/mosquito-pseudo")
_STEPS = ((50, 100), (25, 50), (100, 50), (100, 25))
_CANDIDATES = [
    Denoisers(midpoint=midpoint, slope=slope, run_misfit=misfit, pooled_shortfall=shortfall)
    for midpoint, slope in ((6.0, 0.55), (4.5, 0.55), (8.0, 0.55), (6.0, 0.4), (6.0, 0.7))
    for misfit, shortfall in product((0.06, 0.12), (0, 0.25))
]
_STRAYS = 5
_FILTERS = {name: keep for name, keep in FILTERS.items() if name.startswith(("total", "in "))}


class Run:
    def __init__(self, data: Path, name: str) -> None:
        self.name = name
        self.tables = {percent: load_table(data / name, f"reads-{percent}") for percent in (25, 50, 100)}
        scored = self.tables[100].ids()[:: 2 if name in _HALF_THINNED else 1]
        everything = {percent: SampleTable(table).samples for percent, table in self.tables.items()}
        self.samples = {percent: {each: samples[each] for each in scored} for percent, samples in everything.items()}

    def scores(self, denoisers: Denoisers) -> pd.DataFrame:
        settings = Settings(credible_level=SCORED_LEVEL)
        fits = {percent: RichnessFit(table, settings, denoisers) for percent, table in self.tables.items()}
        return pd.concat(predictions(fits[start], self.samples[end]) for start, end in _STEPS)

    def scores_behind(self, keep: Filter) -> pd.DataFrame:
        counts = {percent: keep(table.matrix_data.T.toarray().astype(int)) for percent, table in self.tables.items()}
        return of_richness(pd.concat(predict(counts[start], counts[end]) for start, end in _STEPS))

    def scores_of_inext(self) -> pd.DataFrame:
        pairs = [
            (self.samples[start][name], target) for start, end in _STEPS for name, target in self.samples[end].items()
        ]
        limits = peer_results("inext-interval", [(sample.feature_counts(), target.reads) for sample, target in pairs])
        return pd.DataFrame(limits, columns=LIMITS).assign(truth=[target.observed for _, target in pairs])

    def moved_by_strays(self) -> float:
        """Return the largest median change in richness, over the tables, at half and at twice the median depth."""
        changes = []
        for table, factor in product(self.tables.values(), (0.5, 2)):
            counts = np.vstack([table.matrix_data.toarray(), np.eye(_STRAYS, table.shape[1])])
            with_strays = biom.Table(counts, list(map(str, range(len(counts)))), table.ids())
            depth = int(factor * np.median(table.sum("sample")))
            before, after = (estimate_richness(each, depth=depth)["richness"] for each in (table, with_strays))
            changes.append((after / before - 1).abs().median())
        return max(changes)


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--leave-out", action="store_true", help="choose the constants without each study in turn")
    arguments = parser.parse_args()
    runs = [Run(arguments.data, name) for name in STUDY_OF_RUN]
    if arguments.leave_out:
        leave_each_study_out(runs)
        return
    ours = {run.name: run.scores(DENOISERS) for run in runs}
    theirs = {run.name: run.scores_of_inext() for run in runs}
    strays = {run.name: run.moved_by_strays() for run in runs}
    ours["all"], theirs["all"], strays["all"] = pd.concat(ours), pd.concat(theirs), max(strays.values())
    rows = [
        _summary(name, scores)
        | {"Strays": f"{strays[name]:.1%}", "iNEXT": f"{held(theirs[name]):.0%}; {median_error(theirs[name]):.0%}"}
        for name, scores in ours.items()
    ]
    print_table("90% intervals that held for richness / Shannon / Simpson; the rest is of richness", rows)
    unpooled = [run for run in runs if run.name not in _HALF_THINNED]
    filtered = {name: pd.concat(run.scores_behind(keep) for run in unpooled) for name, keep in _FILTERS.items()}
    row: dict[str, object] = {name: f"{held(part):.0%}; {median_error(part):.0%}" for name, part in filtered.items()}
    print_table("The unpooled runs, filtered: 90% intervals for richness that held; median error", [row])


def leave_each_study_out(runs: list[Run]) -> None:
    scores = {(candidate, run.name): run.scores(candidate) for candidate in _CANDIDATES for run in runs}

    def best_without(study: str) -> Denoisers:
        names = [name for name, own in STUDY_OF_RUN.items() if own != study]
        return min(_CANDIDATES, key=lambda candidate: sum(_loss(scores[candidate, name]) for name in names))

    chosen = {name: best_without(study) for name, study in STUDY_OF_RUN.items()}
    left_out = {name: scores[candidate, name] for name, candidate in chosen.items()}
    left_out["all"], chosen["all"] = pd.concat(left_out), best_without("")
    rows = [
        _summary(name, left_out[name])
        | {"Constants": f"{each.midpoint}, {each.slope}, {each.run_misfit}, {each.pooled_shortfall}"}
        for name, each in chosen.items()
    ]
    print_table("With the constants chosen on the other studies; the last row's are chosen on all", rows)


def _loss(scores: pd.DataFrame) -> float:
    richness = of_richness(scores)
    return float((interval_score(richness) / richness["truth"]).mean())


def _summary(name: str, scores: pd.DataFrame) -> dict[str, object]:
    richness = of_richness(scores)
    return {
        "Run": name.removeprefix("denoised/"),
        "Cases": len(richness),
        "Held": held_by_measure(scores),
        "Error": f"{median_error(richness):.1%}",
        "Width": f"{((richness['upper'] - richness['lower']) / richness['truth']).median():.2f}",
    }


if __name__ == "__main__":
    main()
