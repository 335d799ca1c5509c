"""Allow for skewed measures in a t statistic, by the transformation of Hall (1992).

A small group that happens to lack its rare high values has both a low mean and a low variance. Flipping signs can't
show that, because it makes every law symmetric.
"""

import numpy as np

from q2_dbotu.stats.scores import Scores

_UNDERSTATED = 1 / 3  # a few values understate their law's skewness by about this share for each unit of it
_TINY = 1e-12


def estimate_skewness(scores: Scores, sides: np.ndarray) -> np.ndarray:
    """Return the skewness of each test's sum. `sides` is 1 for a subject whose values add to it, and else −1.

    The two sides may have any spread, but share one shape, so that a large group shows that of a small one.
    """
    residuals = scores.shifted(-scores.values.sum(axis=0)).values * sides / np.sqrt(scores.shares + _TINY**2)
    cubes = cases = third = second = np.zeros(residuals.shape[1])
    for side in (1, -1):
        is_member = (sides == side) & (scores.shares > _TINY)
        size = np.maximum(is_member.sum(axis=0), 2)
        spread = np.sqrt((is_member * residuals**2).sum(axis=0) / (size - 1))
        cubes = cubes + (size > 2) * (is_member * (residuals / (spread + _TINY)) ** 3).sum(axis=0)
        cases = cases + (size - 1) * (size - 2) / size
        variances = is_member * scores.shares * spread**2
        second, third = second + variances.sum(axis=0), third + side * (variances**1.5).sum(axis=0)
    shape = cubes / (cases + _TINY)
    return shape * (1 + _UNDERSTATED * np.abs(shape)) * third / (second**1.5 + _TINY**2)


def discounted(statistics: np.ndarray, skewness: np.ndarray) -> np.ndarray:
    """Return the sizes of the statistics, lowered where the skewness could have made them."""
    step = skewness * statistics / 3
    symmetric = statistics * (1 + step + step**2 / 3) + skewness / 6
    return np.clip(np.sign(statistics) * symmetric, 0, np.abs(statistics))


def before_discount(sizes: np.ndarray, skewness: np.ndarray) -> np.ndarray:
    """Return the positive statistics that `discounted` takes to these sizes."""
    shifted = sizes - skewness / 6
    root = np.cbrt(1 + skewness * shifted)
    return np.maximum(sizes, 3 * shifted / (1 + root + root**2))
