"""All features in all comparisons, tested as one family, and the test of the whole community."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from q2_dbotu.groups.comparison import Advance, Comparison, Observed
from q2_dbotu.stats.max_test import ALPHA
from q2_dbotu.stats.multiplicity import NullTally, benjamini_hochberg, bonferroni
from q2_dbotu.stats.regression import TINY
from q2_dbotu.stats.resampling import chunk_sizes

CELLS_PER_BATCH = 2**25  # about a hundred megabytes; each batch of resamples fits the covariates anew
_LEAST_UNCHANGED = 0.5
_MARGIN = 1e-3  # an arrangement that repeats the data must count as reaching them, also in single precision
_LEAST_FACTOR = -10.0


@dataclass(frozen=True)
class GlobalTests:
    """P-values of the largest change, of the sum of all, and of the two together, with the first two's statistics."""

    recommended: float = 1.0
    largest: float = 1.0
    summed: float = 1.0
    largest_statistic: float = np.nan
    summed_statistic: float = np.nan


@dataclass(frozen=True)
class Family:
    """P-values, comparisons × features. Those of a comparison with too few subjects are 1."""

    unadjusted: np.ndarray
    bonferroni: np.ndarray
    resampled: np.ndarray
    q_values: np.ndarray
    global_tests: GlobalTests
    n_resamples: int


def adjust(
    comparisons: list[Comparison], observed: list[Observed], batches: list[int], seed: int, advance: Advance
) -> Family:
    """Adjust for all tests: by the batches of resamples or, without any, by formulas."""
    tested = np.flatnonzero([each.arrangements.are_enough for each in comparisons])
    unadjusted, by_bonferroni, resampled, q_values = np.ones((4, len(comparisons), len(comparisons[0].features)))
    overall = GlobalTests()
    if len(tested):
        unadjusted[tested] = p_values = np.vstack([observed[index].scores.p_values() for index in tested])
        by_bonferroni[tested] = bonferroni(p_values.ravel()).reshape(p_values.shape)
        if batches:
            pairs = [(comparisons[index], observed[index]) for index in tested]
            tally, overall = _resample(pairs, batches, np.random.default_rng(seed), advance)
            resampled[tested] = np.maximum(tally.step_down().reshape(p_values.shape), p_values)
            first_stage = tally.q_values()
        else:
            overall = GlobalTests(float(by_bonferroni.min()))
            first_stage = benjamini_hochberg(p_values.ravel())
        # The second stage counts the first one's findings as real, as Benjamini, Krieger and Yekutieli (2006) do.
        unchanged = max(np.mean(first_stage > ALPHA), _LEAST_UNCHANGED)
        q_values[tested] = np.maximum(unchanged * first_stage.reshape(p_values.shape), p_values)
    return Family(
        unadjusted, by_bonferroni, resampled if batches else resampled * np.nan, q_values, overall, sum(batches)
    )


def _resample(
    pairs: list[tuple[Comparison, Observed]], batches: list[int], rng: np.random.Generator, advance: Advance
) -> tuple[NullTally, GlobalTests]:
    """Resample each comparison on its own. Those that share a group go together, so maxima err on the safe side."""
    factors = np.hstack([each.factors for _, each in pairs])[0] - _MARGIN
    tally = NullTally(_graded(factors))
    maxima, sums = [factors.max(keepdims=True)], [np.array([[each.summed * (1 - _MARGIN)] for _, each in pairs])]
    for size in batches:
        nulls, parts = zip(*(comparison.resampled(size, rng, advance) for comparison, _ in pairs), strict=True)
        for rows in np.split(np.arange(size), np.cumsum(chunk_sizes(size, len(factors)))[:-1]):
            null = np.hstack([each[rows] for each in nulls])
            tally.add(_graded(null))
            maxima.append(null.max(axis=1))
        sums.append(np.array(parts))
    return tally, _global_tests(np.concatenate(maxima), np.hstack(sums))


def _graded(factors: np.ndarray) -> np.ndarray:
    """Return log Bayes factors in steps of the margin, as 16-bit numbers, which sort far faster."""
    return np.clip((factors - _LEAST_FACTOR) / _MARGIN, 0, np.iinfo(np.uint16).max).astype(np.uint16)


def _global_tests(maxima: np.ndarray, sums: np.ndarray) -> GlobalTests:
    """Calibrate the smaller of two p-values by the same resamples. The data come first; `sums` are by contrast."""
    spreads = sums[:, 1:].std(axis=1, keepdims=True) + TINY
    excess = ((sums - sums[:, 1:].mean(axis=1, keepdims=True)) / spreads).max(axis=0)
    largest, summed = stats.rankdata([-maxima, -excess], method="max", axis=1) / len(maxima)
    smaller = np.minimum(largest, summed)
    return GlobalTests(*map(float, (np.mean(smaller <= smaller[0]), largest[0], summed[0], maxima[0], excess[0])))
