"""Random draws that the models share."""

from functools import cache

import numpy as np
from scipy.special import exprel, ndtr, ndtri

N_DRAWS = 2000
_LARGEST_EXACT_MEAN = 5  # from here up, the expansion is off by one in about a draw in fifty
_STEPS_AT_ONCE = 6  # setting finished draws aside costs more than a step
_TINY = 1e-12
_NEGLIGIBLE_LOG_WEIGHT = -40


def normal_scores(rng: np.random.Generator) -> np.ndarray:
    """Return evenly spaced quantiles of the standard normal distribution, shuffled: less noisy than random ones."""
    return rng.permutation(_sorted_normal_scores())


def bounded(values: np.ndarray, lowest: np.ndarray | float, highest: np.ndarray | float) -> np.ndarray:
    """Do what np.clip does, without the checks that take longer than the work on a sample's draws."""
    return np.minimum(np.maximum(values, lowest), highest)


def draw_indices(rng: np.random.Generator, log_weights: np.ndarray, size: int) -> np.ndarray:
    """Draw indices in proportion to their weights, by systematic sampling. They come in ascending order."""
    highest = log_weights.max()
    (plausible,) = (log_weights > highest + _NEGLIGIBLE_LOG_WEIGHT).nonzero()
    cumulative = np.exp(log_weights[plausible] - highest).cumsum()
    return plausible[cumulative.searchsorted((np.arange(size) + rng.random()) / size * cumulative[-1])]


def relative_weights(log_weights: np.ndarray) -> np.ndarray:
    # The floor keeps exp out of its slow path for denormal numbers.
    return np.exp(np.maximum(log_weights - log_weights.max(), -60))


def count_at_score(mean: np.ndarray, variance: np.ndarray, score: np.ndarray) -> np.ndarray:
    """Return the quantile, at a normal score, of a binomial count with these moments (Poisson, if they are equal).

    With its score held fixed, a draw grows with its mean, so curves made of such draws never fall. Small means are
    inverted exactly, and others by the Cornish–Fisher expansion.
    """
    mean = np.maximum(mean, 0)
    success = bounded(1 - variance / np.maximum(mean, _TINY), _TINY, 1 - _TINY)
    spread = np.sqrt(mean * (1 - success))
    counts = (1 - 2 * success) * np.minimum(spread, 1) * ((score**2 - 1) / 6)
    counts += spread * score
    counts += mean + 0.5
    np.maximum(np.floor(counts, out=counts), 0, out=counts)
    if (is_small := (mean > 0) & (mean < _LARGEST_EXACT_MEAN)).any():
        is_small, mean, success, score = np.broadcast_arrays(is_small, mean, success, score)
        counts[is_small] = _invert_binomial(mean[is_small], success[is_small], ndtr(score[is_small]))
    return counts


def draw_seen_features(
    rng: np.random.Generator, size: int, shape: float, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """Draw the reads and the expected reads of gamma–Poisson features, given that each was seen. `shape` exceeds −1.

    Draws the moment of each feature's first read, its rate given that moment, and the reads that follow.
    """
    span = np.log1p(scale)
    position = rng.random(size) * span * exprel(-shape * span)
    first_read = np.expm1(-np.log1p(-shape * position) / shape if shape else position) / scale
    rates = rng.gamma(shape + 1, scale / (1 + scale * first_read))
    return 1 + rng.poisson(rates * np.maximum(1 - first_read, 0)), rates


def rank_of_truth(rng: np.random.Generator, draws: np.ndarray, truth: float) -> float:
    """Return the randomised probability integral transform, which is uniform on (0, 1) if the draws are calibrated."""
    return float(np.mean(draws < truth) + rng.random() * np.mean(draws == truth))


def quantiles(draws: np.ndarray, credible_level: float) -> np.ndarray:
    """Return the median, lower limit and upper limit, as rows, of draws or of each row of them. Some may be inf."""
    last = draws.shape[-1] - 1
    tail = int((1 - credible_level) / 2 * draws.shape[-1])
    places = [last // 2, tail, last - tail]
    return np.partition(draws, places)[..., places].transpose(-1, *range(draws.ndim - 1))


@cache
def _sorted_normal_scores() -> np.ndarray:
    return ndtri((np.arange(N_DRAWS) + 0.5) / N_DRAWS)


def _invert_binomial(mean: np.ndarray, success: np.ndarray, level: np.ndarray) -> np.ndarray:
    counts = np.zeros(mean.size)
    pending = np.arange(mean.size)
    mass = np.exp(mean / success * np.log1p(-success))
    odds, scaled_mean = success / (1 - success), mean / (1 - success)
    start = 0
    while pending.size:
        steps = np.zeros(pending.size, dtype=np.int8)
        goes_on = np.ones(pending.size, dtype=bool)
        for count in range(start, start + _STEPS_AT_ONCE):
            level = level - mass
            mass *= (scaled_mean - count * odds) / (count + 1)
            goes_on &= np.minimum(level, mass) > 0
            steps += goes_on
        start += _STEPS_AT_ONCE
        counts[pending] += steps
        (left,) = goes_on.nonzero()
        pending, scaled_mean, odds, level, mass = (values[left] for values in (pending, scaled_mean, odds, level, mass))
    return counts
