"""The CPU time of compare-groups at its defaults, beside ZicoSeq with as many permutations."""

import argparse
import resource
from functools import partial

import numpy as np

from benchmarks.common import cpu_seconds, print_table
from benchmarks.groups.peers import run_peer
from benchmarks.groups.studies import Trial, log_normal_abundances, sequence
from q2_dbotu.latent import compare_groups

JOBS = {  # features, samples, groups
    "usual": [(200, 40, 2), (1_000, 100, 2)],
    "large": [(50, 300, 30), (5_000, 200, 2), (10_000, 2_000, 2)],
}


def with_many_levels() -> None:
    rng, places = np.random.default_rng(0), np.arange(600)
    counts = sequence(rng, log_normal_abundances(rng, 600, 500, 1.0, 0.7), 50_000)
    for n_levels in (2, 100):
        trial = Trial(counts, places % 2, {"covariate": np.char.add("b", (places * n_levels // 600).astype(str))})
        print(f"500 features × 600 samples, a covariate of {n_levels} levels: {cpu_seconds(trial.analysed, 1):.2f} s")


def run(jobs: str, n_resamples: int = 999) -> None:
    rows = []
    for n_features, n_samples, n_groups in JOBS[jobs]:
        rng, groups = np.random.default_rng(0), np.arange(n_samples) % n_groups
        abundances = log_normal_abundances(rng, n_samples, n_features, 1.0)
        abundances[groups == 1, :5] *= 8
        trial = Trial(sequence(rng, abundances, rng.integers(200, 600, n_samples) * n_features), groups)
        work = partial(compare_groups, *trial.inputs, "group", comparisons="all-pairs", n_resamples=n_resamples)
        row = {"Job": f"{n_features:,} features × {n_samples:,} samples, {n_groups} groups"}
        if jobs == "usual":
            seconds, theirs = cpu_seconds(work), run_peer("ZicoSeq", [trial], n_resamples, afresh=True)[0][0, 2]
            row |= {"CPU seconds": f"{seconds:.2f}", "ZicoSeq": f"{theirs:.1f}", "Ratio": f"{theirs / seconds:.0f}"}
        else:
            del abundances, trial
            row["CPU seconds"] = f"{cpu_seconds(work, 1):.1f}"
            row["Peak MB so far"] = f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f}"
        rows.append(row)
    print_table(f"Time of one analysis, with {n_resamples:,} permutations", rows)
    if jobs == "usual":
        with_many_levels()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="?", choices=JOBS, default="usual")
    parser.add_argument("--resamples", type=int, default=999, help="for both programs; ZicoSeq's default is 99")
    arguments = parser.parse_args()
    run(arguments.jobs, arguments.resamples)
