"""Hill numbers of orders 1 and 2: the exponential of Shannon's entropy, and the inverse of Simpson's index."""

from functools import cache

import numpy as np
from scipy.special import xlogy

from q2_dbotu.richness.models.laws import poisson_chances
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.sums import PAIRS

RICHNESS, SHANNON, SIMPSON = MEASURES = ("richness", "hill-shannon", "hill-simpson")
FAITH_PD = "faith-pd"
_LOG_MEANS = np.linspace(-12, 4, 81)
_OVERCOUNT = 0.6  # a rare feature that was seen expects about this many reads fewer than it has
# The laws' misfit, beyond a sample's depth. Set so that nine intervals in ten held at tenfold in bci, global-patterns,
# lulu and miseq-sop-raw.
_WIDER_BEYOND = np.array([[1.2], [1]])


def at_other_richness(log_hill: np.ndarray, richness: np.ndarray | float, other: np.ndarray) -> np.ndarray:
    """Return the log Hill numbers once a pipeline has changed the richness.

    A Hill number H follows the richness S as closely as the sample is even: d ln H = (H / S) d ln S.
    """
    return -np.log(np.maximum(np.exp(-log_hill) - 1 / richness, 0) + 1 / other)


def log_hill_spread(sample: Sample, depths: np.ndarray) -> np.ndarray:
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
