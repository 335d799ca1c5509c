"""The measures of diversity, and the four sums over a library's features from which its Hill numbers follow."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import xlogy

from q2_dbotu.richness.models.laws import poisson_chances

if TYPE_CHECKING:
    from q2_dbotu.richness.sample import Sample

FEATURES, READS, LOGS, PAIRS = range(4)

# ln(1 + x) is the integral of (1 − exp(−sx))·exp(−s) over ln s, which the trapezoid rule gets to six digits.
_STEP = 0.6
_NODES = np.exp(np.arange(-17, 3, _STEP))
_WEIGHTS = _STEP * np.exp(-_NODES)
RICHNESS, SHANNON, SIMPSON = MEASURES = ("richness", "hill-shannon", "hill-simpson")
FAITH_PD = "faith-pd"
_LOG_MEANS = np.linspace(-12, 4, 81)
_OVERCOUNT = 0.6  # a rare feature that was seen expects about this many reads fewer than it has
# The laws' misfit, beyond a sample's depth. Set so that nine intervals in ten held at tenfold in bci, global-patterns,
# lulu and miseq-sop-raw.
_WIDER_BEYOND = np.array([[1.2], [1]])


def terms(counts: np.ndarray) -> np.ndarray:
    """Return what a feature of k reads adds to each sum, along a new first axis: 1, k, k·ln k and k·(k − 1)."""
    counts = np.asarray(counts, dtype=float)
    return np.array([counts > 0, counts, xlogy(counts, counts), counts * (counts - 1)])


def mean_log_after(mean: np.ndarray, success: np.ndarray | float) -> np.ndarray:
    """Return E ln(1 + X) for a binomial X with this mean and chance of success. It is Poisson as that nears 0."""
    success = np.clip(success, 1e-9, 1 - 1e-9)
    # For large means the series is as good, and far cheaper.
    result = np.log1p(mean) - mean * (1 - success) / (2 * (1 + mean) ** 2)
    is_small = mean < 30
    chance = np.broadcast_to(success, mean.shape)[is_small][:, None]
    log_generating = mean[is_small][:, None] / chance * np.log1p(chance * np.expm1(-_NODES))
    result[is_small] = -np.expm1(log_generating) @ _WEIGHTS
    return result


def log_hill_numbers(sums: np.ndarray) -> np.ndarray:
    """Return the logs of the Hill numbers of orders 1 and 2, along the first axis."""
    reads = np.maximum(sums[READS], 1e-9)
    log_reads = np.log(reads)
    return np.array([log_reads - sums[LOGS] / reads, 2 * log_reads - np.log(np.maximum(sums[PAIRS], 0) + reads)])


def at_other_richness(log_hill: np.ndarray, richness: np.ndarray | float, other: np.ndarray) -> np.ndarray:
    """Return the log Hill numbers once a pipeline has changed the richness.

    A Hill number H follows the richness S as closely as the sample is even: d ln H = (H / S) d ln S.
    """
    return -np.log(np.maximum(np.exp(-log_hill) - 1 / richness, 0) + 1 / other)


def log_hill_spread(sample: "Sample", depths: np.ndarray) -> np.ndarray:
    """Return the standard deviation of the log Hill numbers at each depth, given the sample: (2, depths).

    Whichever of the two libraries is smaller is part of the other, so the variance is the difference of theirs. Each
    has a term from the delta method and one from the chance that reads coincide, which is all that an even sample has.
    """
    counts, features, reads = sample.counts, sample.features, sample.reads
    shares = counts / reads
    first, second = np.abs(1 / depths - 1 / reads), np.abs(1 / depths**2 - 1 / reads**2)

    log_means = np.log(np.minimum(depths, reads)[:, None] * shares)
    gains, residuals = (np.interp(log_means, _LOG_MEANS, values) for values in _poisson_regression())
    gains = np.where(
        depths[:, None] > reads, np.log(counts - _OVERCOUNT), gains + np.maximum(log_means - _LOG_MEANS[-1], 0)
    )
    of_gains = np.maximum(gains**2 @ (shares * features) - (gains @ (shares * features)) ** 2, 0)

    squares = shares**2 @ features
    of_shares = max(4 * (shares**3 @ features - squares**2), 0)
    coincide = np.where(depths > reads, (sample.sums[PAIRS] + 1) / reads**2, squares)
    of_simpson = (of_shares * first + 2 * coincide * second) / (coincide + 1 / depths) ** 2
    spread = np.sqrt([of_gains * first + residuals @ features * second, of_simpson])
    return spread * np.where(depths > reads, _WIDER_BEYOND, 1)


@cache
def _poisson_regression() -> tuple[np.ndarray, np.ndarray]:
    """Return the slope of X·ln X on a Poisson count X of each mean, and the variance about that line."""
    means, counts = np.exp(_LOG_MEANS), np.arange(150)
    chances = poisson_chances(means, counts)
    centred = xlogy(counts, counts) - (chances @ xlogy(counts, counts))[:, None]
    slopes = (chances * centred) @ counts / means
    return slopes, (chances * centred**2).sum(axis=1) - slopes**2 * means
