"""Findings with real labels, where the truth is unknown: how many there are, and how many replicate."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import load_table, load_tsv, parser_with_data, print_table
from benchmarks.groups.power import by_method
from benchmarks.groups.studies import Trial, Verdicts, verdicts, with_loads

# A folder, a query that picks its samples, a column and the two groups.
Source = tuple[str, str, str, str, str]

SHAPED_THE_METHOD: list[Source] = [
    *(("wirbel", f"cohort == '{each}-CRC'", "group", "CTR", "CRC") for each in ("FR", "CN", "DE", "US", "AT")),
    ("vandeputte", "cohort == 'Disease'", "group", "Healthy", "CD"),
    ("case-control/gevers-ileum", "", "group", "no", "CD"),
    ("case-control/qin-cirrhosis", "", "group", "Healthy", "Cirrhosis"),
    ("case-control/throat-smoking", "", "group", "NonSmoker", "Smoker"),
    ("case-control/gastrectomy", "", "group", "Healthy", "Gastrectomy"),
    ("case-control/ravel-vaginal", "", "group", "low", "high"),
    ("case-control/turnbaugh-obesity", "", "group", "Lean", "Obese"),
    ("case-control/kim-adenomas", "", "group", "Control", "Adenoma"),
]
# Their labels had no part in any choice.
HELD_OUT: list[Source] = [
    ("cfs", "", "group", "Control", "Patient"),
    ("mackerel", "", "sample_type", "fish gill", "fish skin"),
    ("he-infants", "month == '4'", "group", "Breast milk", "Standard infant formula"),
    ("atacama", "", "Vegetation", "no", "yes"),
]
_MOST_FEATURES = 600  # or two studies of thousands would decide the totals


def whole_and_halves(data: Path, source: Source, n_splits: int) -> list[Trial]:
    folder, query, column, *groups = source
    table, rng = load_table(data / folder), np.random.default_rng(0)
    metadata = load_tsv(data / folder / "metadata.tsv").loc[table.ids()]
    rows = (metadata[column].isin(groups) & (metadata.eval(query) if query else True)).to_numpy()
    counts, labels = table.matrix_data.T.tocsr()[rows], metadata[column].to_numpy()[rows] == groups[1]
    prevalent = np.flatnonzero(counts.getnnz(axis=0) >= len(labels) / 10)
    counts = counts[:, np.sort(rng.permutation(prevalent)[:_MOST_FEATURES])].toarray().astype(np.int64)
    is_deep = counts.sum(axis=1) >= min(500, np.median(counts.sum(axis=1)) / 2)
    parts = [np.flatnonzero(is_deep)]
    for _ in range(n_splits):
        sides = [rng.permutation(np.flatnonzero(is_deep & (labels == side))) for side in (False, True)]
        parts += [np.concatenate([side[half::2] for side in sides]) for half in range(2)]
    # The peers get the features that compare-groups would test.
    return [Trial(counts[part] * ((counts[part] > 0).mean(axis=0) >= 0.1), labels[part]) for part in parts]


def counted(found: list[Verdicts]) -> dict[str, float]:
    """A finding in one half replicates if the other has an unadjusted p-value of 0.05 or less, and the same sign."""
    whole, *halves = found
    in_halves, scores = np.array([each.q_values <= 0.05 for each in halves]), np.array([each.scores for each in halves])
    agree = np.sign(scores) * scores[np.arange(len(halves)) ^ 1] >= 1.96
    return {
        "At FWER": (whole.p_values <= 0.05).sum(),
        "At FDR": (whole.q_values <= 0.05).sum(),
        "In a half": in_halves.sum() / len(halves),
        "Replicated": (in_halves & agree).sum() / len(halves),
        "Found both ways": ((in_halves & (scores > 0)).any(axis=0) & (in_halves & (scores < 0)).any(axis=0)).sum(),
    }


def run(data: Path, n_splits: int = 5) -> None:
    for name, sources in (("that shaped the method", SHAPED_THE_METHOD), ("held out", HELD_OUT)):
        trials, rows = [trial for source in sources for trial in whole_and_halves(data, source, n_splits)], []
        for method in ("compare-groups", "LinDA"):
            found, step = by_method(method, trials), 1 + 2 * n_splits
            studies = [counted(found[start : start + step]) for start in range(0, len(found), step)]
            counts = pd.DataFrame(studies, [" ".join(source[:2]) for source in sources])
            counts.loc["All"] = counts.sum()
            rows += counts.round().astype(int).assign(Method=method).reset_index(names="Study").to_dict("records")
        print_table(f"Findings with real labels, in the studies {name}", rows)

    counts, groups, loads = with_loads(data)
    found = [verdicts(Trial(counts, groups, each), 0, 999) for each in ({}, {"load": loads})]
    print("\nvandeputte, at FDR, without and with loads:", *((each.q_values <= 0.05).sum() for each in found))


if __name__ == "__main__":
    run(parser_with_data(__doc__).parse_args().data)
