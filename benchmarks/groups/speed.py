"""The CPU time of compare-groups at its defaults, against five runs of lavaSearch2 on 20 outcomes."""

import resource
import time

import numpy as np

from benchmarks.common import ROOT, print_table
from benchmarks.groups.studies import as_study, log_normal_abundances, sequence
from benchmarks.latent.peer import run_peer
from q2_dbotu.latent import compare_groups

SIZES = [(100, 1_000), (1_000, 40), (5_000, 200), (10_000, 2_000)]  # features, subjects; the last is the limit


def main() -> None:
    rows = []
    for n_features, n_subjects in SIZES:
        rng = np.random.default_rng(0)
        groups = np.arange(n_subjects) % 2 == 1
        abundances = log_normal_abundances(rng, n_subjects, n_features, 1.0)
        abundances[groups, :5] *= 8
        table, metadata = as_study(sequence(rng, abundances, rng.integers(200, 600, n_subjects) * n_features), groups)
        start = time.process_time()
        results = compare_groups(table, metadata, "group")
        seconds = time.process_time() - start
        rows.append(
            {
                "Job": f"{n_features:,} features × {n_subjects:,} subjects",
                "Features tested": f"{len(results.hypotheses):,}",
                "CPU seconds": f"{seconds:.1f}",
                "Peak MB": f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f}",
            }
        )
    case = ROOT / "tests" / "latent" / "cases" / "wide_20_outcomes"
    once = float(run_peer("time-analysis", case, [f"y{number}~group" for number in range(1, 21)]))
    rows.append({"Job": "lavaSearch2, five runs of 20 outcomes", "CPU seconds": f"{5 * once:.1f}"})
    print_table("Time of one analysis, and the process's memory so far", rows)


if __name__ == "__main__":
    main()
