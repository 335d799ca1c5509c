"""All features in all comparisons, tested as one family, and the test of the whole community."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from q2_dbotu.latent.groups.comparison import Advance, Comparison, Observed
from q2_dbotu.stats.max_test import ALPHA
from q2_dbotu.stats.multiplicity import NullTally, benjamini_hochberg, bonferroni

_CELLS_PER_BATCH = 2**24
_LEAST_UNCHANGED = 0.5
_SMALLEST_BATCH = 50
_MARGIN = 1e-3  # an arrangement that repeats the data must count as reaching them, also in single precision


@dataclass(frozen=True)
class GlobalTests:
    """P-values of the largest change, of the sum of all, and of the two together, with the first two's statistics."""

    recommended: float
    largest: float
    summed: float
    largest_statistic: float
    summed_statistic: float


@dataclass(frozen=True)
class Family:
    """P-values, comparisons × features. Those of a comparison with too few subjects are 1."""

    unadjusted: np.ndarray
    bonferroni: np.ndarray
    resampled: np.ndarray
    q_values: np.ndarray
    global_tests: GlobalTests
    n_resamples: int


def batch_sizes(n_resamples: int, cells_each: int) -> list[int]:
    """Split the resamples so that a batch takes some tens of megabytes. Each batch fits the covariates anew."""
    size = max(_CELLS_PER_BATCH // cells_each, _SMALLEST_BATCH)
    return [min(size, n_resamples - start) for start in range(0, n_resamples, size)]


def adjust(
    comparisons: list[Comparison], observed: list[Observed], batches: list[int], seed: int, advance: Advance
) -> Family:
    """Adjust for all tests. Each comparison is resampled on its own, which errs on the safe side."""
    n_resamples = sum(batches)
    tested = np.flatnonzero([each.arrangements.are_enough for each in comparisons])
    p_values = np.ones((4, len(comparisons), len(comparisons[0].features)))
    if not n_resamples:
        p_values[2] = np.nan
    if not len(tested):
        return Family(
            p_values[0], p_values[1], p_values[2], p_values[3], GlobalTests(1.0, 1.0, 1.0, np.nan, np.nan), n_resamples
        )

    unadjusted = np.hstack([observed[index].scores.p_values() for index in tested])[0]
    factors = np.hstack([observed[index].scores.log_bayes_factors() for index in tested])[0]
    maxima, sums = (
        [factors.max(keepdims=True)],
        [np.array([sum(observed[index].summed for index in tested)])],
    )
    if n_resamples:
        rng, tally = np.random.default_rng(seed), NullTally(factors - _MARGIN)
        for size in batches:
            nulls, parts = zip(*(comparisons[index].resampled(size, rng, advance) for index in tested), strict=True)
            null = np.hstack(nulls)
            tally.add(null)
            maxima.append(null.max(axis=1) + _MARGIN)
            sums.append(np.sum(parts, axis=0) + _MARGIN)
        resampled, q_values = np.maximum([tally.step_down(), _two_stage(tally.q_values())], unadjusted)
        global_tests = _global_tests(np.concatenate(maxima), np.concatenate(sums))
    else:
        resampled, q_values = (
            np.full(len(factors), np.nan),
            np.maximum(_two_stage(benjamini_hochberg(unadjusted)), unadjusted),
        )
        least = float(bonferroni(unadjusted).min())
        global_tests = GlobalTests(least, least, np.nan, float(maxima[0][0]), float(sums[0][0]))
    p_values[:, tested] = np.reshape([unadjusted, bonferroni(unadjusted), resampled, q_values], (4, len(tested), -1))
    return Family(p_values[0], p_values[1], p_values[2], p_values[3], global_tests, n_resamples)


def _two_stage(q_values: np.ndarray) -> np.ndarray:
    """Count the first stage's findings as real, as Benjamini, Krieger and Yekutieli (2006) do."""
    return q_values * max(np.mean(q_values > ALPHA), _LEAST_UNCHANGED)


def _global_tests(maxima: np.ndarray, sums: np.ndarray) -> GlobalTests:
    """Calibrate the smaller of two p-values by the same resamples. The data come first."""
    largest, summed = stats.rankdata([-maxima, -sums], method="max", axis=1) / len(maxima)
    smaller = np.minimum(largest, summed)
    return GlobalTests(*map(float, (np.mean(smaller <= smaller[0]), largest[0], summed[0], maxima[0], sums[0])))
