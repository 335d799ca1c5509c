"""All features in all comparisons, tested as one family, and the test of the whole community."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from q2_dbotu.groups import constants
from q2_dbotu.groups.comparison import Advance
from q2_dbotu.groups.members import Member
from q2_dbotu.stats.max_test import ALPHA
from q2_dbotu.stats.multiplicity import NullTally, benjamini_hochberg, bonferroni
from q2_dbotu.stats.regression import TINY
from q2_dbotu.stats.resampling import chunk_sizes

CELLS_PER_BATCH = 2**25  # about a hundred megabytes; each batch of resamples fits the covariates anew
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
    """P-values, comparisons × features. They are 1 where the subjects are too few, or no sample has the feature."""

    unadjusted: np.ndarray
    bonferroni: np.ndarray
    resampled: np.ndarray
    q_values: np.ndarray
    global_tests: GlobalTests
    n_resamples: int

    def repeated(self, times: np.ndarray) -> "Family":
        """Return each row of p-values so many `times`."""
        names = ("unadjusted", "bonferroni", "resampled", "q_values")
        return replace(self, **{name: getattr(self, name).repeat(times, axis=0) for name in names})


def adjust(members: list[Member], batches: list[int], seed: int, advance: Advance) -> Family:
    """Adjust for all tests: by the batches of resamples or, without any, by formulas."""
    is_tested = np.array([each.is_tested for each in members])
    unadjusted, by_bonferroni, resampled, q_values = np.ones((4, *is_tested.shape))
    overall = GlobalTests()
    if is_tested.any():
        unadjusted[is_tested] = p_values = np.vstack([each.p_values() for each in members])[is_tested]
        by_bonferroni[is_tested], rates = bonferroni(p_values), benjamini_hochberg(p_values)
        overall = GlobalTests(float(by_bonferroni.min()))
        if batches:
            tally, maxima, sums = _resample(members, is_tested, batches, np.random.default_rng(seed), advance)
            # With few arrangements, a finding must beat nearly all others, and the formulas decide whether by enough.
            are_few = np.repeat([each.are_few(len(members)) for each in members], is_tested.sum(axis=1))
            leniency = np.repeat([each.leniency for each in members], is_tested.sum(axis=1))
            floors = np.where(are_few, by_bonferroni[is_tested], p_values)
            resampled[is_tested] = np.maximum(tally.step_down() / leniency, floors)
            rates = np.maximum(tally.q_values() / leniency, are_few * rates)
            overall = _global_tests(maxima, sums, resampled.min() if are_few.any() else 0)
        # The smallest rate stays as it is, so a study with no change is no more likely to have a finding.
        q_values[is_tested] = np.maximum(_share_unchanged(p_values, rates) * rates, np.maximum(p_values, rates.min()))
    return Family(
        unadjusted, by_bonferroni, resampled if batches else resampled * np.nan, q_values, overall, sum(batches)
    )


def _share_unchanged(p_values: np.ndarray, rates: np.ndarray) -> float:
    """Estimate it from the large p-values (Storey and others 2004). It is at most the share that is no finding."""
    by_weak = (1 + np.count_nonzero(p_values > constants.WEAK_P)) / (1 - constants.WEAK_P) / len(p_values)
    return max(min(float(by_weak), float(np.mean(rates > ALPHA))), constants.LEAST_UNCHANGED)


def _resample(
    members: list[Member], is_tested: np.ndarray, batches: list[int], rng: np.random.Generator, advance: Advance
) -> tuple[NullTally, np.ndarray, np.ndarray]:
    """Return the tally, each arrangement's largest factor, and each member's sums. The data come first.

    Each member is resampled on its own. Those that share a group go together, so maxima err on the safe side.
    """
    are_few = [each.are_few(len(members)) for each in members]
    used = np.flatnonzero(is_tested.any(axis=1))
    rows, totals = zip(*(members[index].statistics() for index in used), strict=True)
    factors = np.vstack(rows)[is_tested[used]] - _MARGIN
    tally, maxima, sums = NullTally(_graded(factors)), [factors.max(keepdims=True)], [np.array(totals) * (1 - _MARGIN)]
    for size in batches:
        nulls, totals = zip(
            *(members[index].resampled(size, are_few[index], rng, advance) for index in used), strict=True
        )
        for chunk in np.split(np.arange(size), np.cumsum(chunk_sizes(size, len(factors)))[:-1]):
            null = np.hstack([each[chunk] for each in nulls]).compress(is_tested[used].ravel(), axis=1)
            tally.add(_graded(null))
            maxima.append(null.max(axis=1))
        sums.append(np.array(totals))
    return tally, np.concatenate(maxima), np.hstack(sums)


def _graded(factors: np.ndarray) -> np.ndarray:
    """Return log Bayes factors in steps of the margin, as 16-bit numbers, which sort far faster."""
    return np.clip((factors - _LEAST_FACTOR) / _MARGIN, 0, np.iinfo(np.uint16).max).astype(np.uint16)


def _global_tests(maxima: np.ndarray, sums: np.ndarray, least: float) -> GlobalTests:
    """Calibrate the smaller of two p-values by the same resamples. That of the largest change is at least `least`."""
    spreads = sums[:, 1:].std(axis=1, keepdims=True) + TINY
    excess = ((sums - sums[:, 1:].mean(axis=1, keepdims=True)) / spreads).max(axis=0)
    largest, summed = stats.rankdata([-maxima, -excess], method="max", axis=1) / len(maxima)
    largest[0] = max(largest[0], least)
    smaller = np.minimum(largest, summed)
    together = max(np.mean(smaller <= smaller[0]), smaller[0])
    return GlobalTests(*map(float, (together, largest[0], summed[0], maxima[0], excess[0])))
