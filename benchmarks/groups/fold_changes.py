"""Whether compare-groups reports the true fold change, and whether one change moves the other features."""

import argparse

import numpy as np
import pandas as pd

from benchmarks.common import print_table
from benchmarks.groups.studies import as_study, log_normal_abundances, rate, sequence
from q2_dbotu.latent import compare_groups

N_FEATURES = 60
GROUPS = np.arange(60) >= 30
DEPTHS = np.where(GROUPS, 5_000, 20_000)


def analyse(abundances: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    results = compare_groups(*as_study(sequence(rng, abundances, DEPTHS), GROUPS), "group", n_resamples=199)
    return results.hypotheses.set_axis(results.hypotheses["feature-id"].astype(int))


def one_feature(n_trials: int) -> None:
    """The plain estimate is the difference of mean log2(count + 1) at equal depth."""
    rows = []
    kinds = {"abundant": (2e-3, 1.0), "rare": (5e-5, 1.0), "absent from half": (2e-3, 0.5)}
    for seed, (kind, (share, present)) in enumerate(kinds.items()):
        for fold in (4, 30):
            rng = np.random.default_rng([seed, fold])
            found = []
            for _ in range(n_trials):
                abundances = log_normal_abundances(rng, len(GROUPS), N_FEATURES, 1.0)
                typical = share * np.median(abundances.sum(axis=1))
                abundances[:, 0] = typical * rng.lognormal(size=len(GROUPS)) * (rng.random(len(GROUPS)) < present)
                abundances[GROUPS, 0] *= fold
                logs = np.log2(1 + sequence(rng, abundances, DEPTHS.min())[:, 0])
                tests = analyse(abundances, rng).reindex([0]).iloc[0]
                found.append([*tests[["estimate", "lower", "upper"]], logs[GROUPS].mean() - logs[~GROUPS].mean()])
            estimate, lower, upper, plain = np.array(found, dtype=float).T
            stated = ~np.isnan(estimate)
            rows.append(
                {
                    "Feature": kind,
                    "True fold": fold,
                    "Median estimate": f"{2 ** np.median(estimate[stated]):.1f}",
                    "Plain estimate": f"{2 ** np.median(plain):.1f}",
                    "Interval covers, %": rate(((lower <= np.log2(fold)) & (np.log2(fold) <= upper))[stated]),
                }
            )
    print_table(f"One feature changed, {n_trials} trials each", rows)


def the_others(n_trials: int) -> None:
    rows = []
    changes = {"the top taxon 30-fold": (1, 30), "the top fifth 4-fold": (12, 4), "the top third 4-fold": (20, 4)}
    for seed, (name, (n_changed, fold)) in enumerate(changes.items()):
        rng = np.random.default_rng(seed)
        shifts, false, covered = [], [], []
        for _ in range(n_trials):
            abundances = log_normal_abundances(rng, len(GROUPS), N_FEATURES, 1.0)
            changed = np.argsort(-abundances.sum(axis=0))[:n_changed]
            abundances[np.ix_(GROUPS, changed)] *= fold
            tests = analyse(abundances, rng)
            truth = np.where(tests.index.isin(changed), np.log2(fold), 0)
            shifts.append(tests["estimate"][truth == 0].median())
            false.append((tests["p-resampled"][truth == 0] <= 0.05).any())
            covered.append(not ((tests["lower"] > truth) | (tests["upper"] < truth)).any())
        rows.append(
            {
                "Raised": name,
                "Fold of the others": f"{2 ** np.mean(shifts):.2f}",
                "Any false finding, %": rate(false),
                "All intervals cover, %": rate(covered),
            }
        )
    print_table(f"The unchanged features, {n_trials} trials each", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    n_trials = parser.parse_args().trials
    one_feature(n_trials)
    the_others(n_trials)


if __name__ == "__main__":
    main()
