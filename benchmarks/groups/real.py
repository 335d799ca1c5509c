"""Findings with real labels, where the truth is unknown: how many there are, and how many replicate."""

from pathlib import Path

import numpy as np

from benchmarks.common import load_table, load_tsv, parser_with_data, print_table
from benchmarks.groups.power import by_method
from benchmarks.groups.studies import Trial, Verdicts, verdicts, with_loads

# A folder, any cohort in it, and the two groups.
SHAPED_THE_METHOD = [
    *(("wirbel", cohort, "CTR", "CRC") for cohort in ("FR-CRC", "CN-CRC")),
    ("vandeputte", "Disease", "Healthy", "CD"),
    ("case-control/gevers-ileum", "", "no", "CD"),
    ("case-control/qin-cirrhosis", "", "Healthy", "Cirrhosis"),
    ("case-control/throat-smoking", "", "NonSmoker", "Smoker"),
]
HELD_OUT = [
    *(("wirbel", cohort, "CTR", "CRC") for cohort in ("DE-CRC", "US-CRC", "AT-CRC")),
    ("case-control/gastrectomy", "", "Healthy", "Gastrectomy"),
    ("case-control/ravel-vaginal", "", "low", "high"),
    ("case-control/turnbaugh-obesity", "", "Lean", "Obese"),
    ("case-control/kim-adenomas", "", "Control", "Adenoma"),
]
_MOST_FEATURES = 600  # or two studies of thousands would decide the totals


def whole_and_halves(data: Path, source: tuple[str, str, str, str], n_splits: int) -> list[Trial]:
    folder, cohort, *groups = source
    table, rng = load_table(data / folder), np.random.default_rng(0)
    metadata = load_tsv(data / folder / "metadata.tsv").loc[table.ids()]
    rows = (metadata["group"].isin(groups) & (metadata["cohort"] == cohort if cohort else True)).to_numpy()
    counts, labels = table.matrix_data.T.tocsr()[rows], metadata["group"].to_numpy()[rows] == groups[1]
    prevalent = np.flatnonzero(counts.getnnz(axis=0) >= len(labels) / 10)
    counts = counts[:, np.sort(rng.permutation(prevalent)[:_MOST_FEATURES])].toarray().astype(np.int64)
    is_deep = counts.sum(axis=1) >= min(500, np.median(counts.sum(axis=1)) / 2)
    parts = [np.flatnonzero(is_deep)]
    for _ in range(n_splits):
        sides = [rng.permutation(np.flatnonzero(is_deep & (labels == side))) for side in (False, True)]
        parts += [np.concatenate([side[half::2] for side in sides]) for half in range(2)]
    # The peers get the features that compare-groups would test.
    return [Trial(counts[part] * ((counts[part] > 0).mean(axis=0) >= 0.1), labels[part]) for part in parts]


def counted(found: list[Verdicts]) -> list[float]:
    """A finding in one half replicates if the other has an unadjusted p-value of 0.05 or less, and the same sign."""
    whole, *halves = found
    others = [halves[place ^ 1] for place in range(len(halves))]
    in_halves = np.array([each.q_values <= 0.05 for each in halves])
    agree = np.array([np.sign(each.scores) * other.scores >= 1.96 for each, other in zip(halves, others, strict=True)])
    by_half = [in_halves.sum() / len(halves), (in_halves & agree).sum() / len(halves)]
    return [(whole.p_values <= 0.05).sum(), (whole.q_values <= 0.05).sum(), *by_half]


def run(data: Path, n_splits: int = 5) -> None:
    rows, columns = [], ("At FWER", "At FDR", "In a half", "Replicated")
    for name, sources in (("Shaped the method", SHAPED_THE_METHOD), ("Held out", HELD_OUT)):
        trials = [trial for source in sources for trial in whole_and_halves(data, source, n_splits)]
        for method in ("compare-groups", "LinDA"):
            found, step = by_method(method, trials), 1 + 2 * n_splits
            totals = np.sum([counted(found[start : start + step]) for start in range(0, len(found), step)], axis=0)
            rows.append(
                {"Studies": name, "Method": method, **dict(zip(columns, totals.round().astype(int), strict=True))}
            )
    print_table("Findings with real labels", rows)

    counts, groups, loads = with_loads(data)
    found = [verdicts(Trial(counts, groups, each), 0, 999) for each in ({}, {"load": loads})]
    print("\nvandeputte, at FDR, without and with loads:", *((each.q_values <= 0.05).sum() for each in found))


if __name__ == "__main__":
    run(parser_with_data(__doc__).parse_args().data)
