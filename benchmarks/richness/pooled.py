"""Pooled richness beside iNEXT: predict the features of all samples from a random half."""

import numpy as np
import pandas as pd

from benchmarks.common import parser_with_data, print_table
from benchmarks.richness.peers import peer_results
from benchmarks.richness.scoring import LIMITS, as_table, held, load_counts
from q2_dbotu.richness import pooled_richness
from q2_dbotu.richness.checks.validation import SCORED_LEVEL

STUDIES = ("bci", "cfs", "lulu", "atacama", "moving-pictures", "soilrep")
_SPLITS = 40


def main() -> None:
    data = parser_with_data(__doc__).parse_args().data
    rows = []
    for name in STUDIES:
        counts = load_counts(data / name) > 0
        truth, rng = counts.any(axis=0).sum(), np.random.default_rng(0)
        halves = [rng.permutation(counts)[: len(counts) // 2] for _ in range(_SPLITS)]
        results = [
            pooled_richness(as_table(half), n_samples=len(counts), credible_level=SCORED_LEVEL) for half in halves
        ]
        cases = [(np.append(len(half), half.sum(axis=0)[half.any(axis=0)]), len(counts)) for half in halves]
        ours = pd.DataFrame(pd.concat(results).to_numpy()[:, -3:], columns=LIMITS).assign(truth=truth)
        errors = [np.abs(each - truth).mean() for each in (ours["estimate"], peer_results("inext-pooled", cases))]
        rows.append({"Table": name, "Held": f"{held(ours):.0%}", "Error ÷ iNEXT's": f"{errors[0] / errors[1]:.2f}"})
    print_table(f"90% intervals for the features of all samples, from {_SPLITS} random halves", rows)


if __name__ == "__main__":
    main()
