"""Allow for skewed outcomes in a standard error.

A small group that happens to lack its rare high values has both a low mean and a low variance. Flipping signs can't
show that, because it makes every law symmetric. So a group's error is lengthened towards its long tail, and shortened
towards its short one. A difference takes from each group the error that points at the other, as in the method of
variance estimates recovery (Zou and Donner 2008). Turning any outcome upside down changes no p-value.
"""

import numpy as np

from q2_dbotu.stats.measures.constants import (
    EXTREME,
    EXTREME_SHAPES,
    LEAST_INFLATION,
    MARKED,
    MARKED_SHAPES,
    MOST_ADDED,
    NEGLIGIBLE,
    NORMAL_SHAPE_VARIANCE,
    PULL_DOWN,
    PULL_UP,
    SHORTENED,
    WARINESS,
)
from q2_dbotu.stats.measures.scores import Scores


class Sides:
    """The two sides of each test, as 2 × tests: first the subjects that add to the estimate, then the others.

    An outcome that `has_short_tail`, as a sparse feature does, owes its skew to its zeros and is never extreme.

    Attributes
    ----------
    variances
        Each side's part of the estimate's variance, given each subject's as `squares`.
    sizes
        The effective numbers of subjects: few, if some have most of the weight.
    shapes : tests
        The L-skewness (Hosking 1990) that both sides are taken to share.
    """

    def __init__(self, scores: Scores, squares: np.ndarray, has_short_tail: np.ndarray | bool) -> None:
        members = np.array([scores.sides > 0, scores.sides < 0]) & (scores.shares > NEGLIGIBLE)
        weights = members * scores.variances
        self.variances = (members * squares).sum(axis=1)
        self.sizes = np.maximum(weights.sum(axis=1) ** 2 / ((weights**2).sum(axis=1) + NEGLIGIBLE**2), 1)
        errors = scores.sides * scores.residuals / np.sqrt(np.maximum(scores.shares, NEGLIGIBLE))
        shapes, cases = np.array([_l_skewness(errors, each) for each in members]).swapaxes(0, 1)
        total = cases.sum(axis=0) + NEGLIGIBLE
        self.shapes = (shapes * cases).sum(axis=0) / total
        own, doubt = np.abs(self.shapes), np.sqrt(NORMAL_SHAPE_VARIANCE / np.maximum(total, 1))
        # The very samples that make a false finding hide their skew, and related outcomes can show it. Only its size
        # is borrowed: richness may have a long right tail where evenness has a long left one.
        borrowed = np.clip(np.average(own, weights=total), own - PULL_DOWN * doubt, own + PULL_UP * doubt)
        self._evident = borrowed - doubt + np.minimum(WARINESS * doubt**2, MOST_ADDED)
        self._has_short_tail = np.asarray(has_short_tail)

    @property
    def is_marked(self) -> np.ndarray:
        return self._evident > MARKED_SHAPES[0]

    def inflations(self, *, can_be_extreme: bool = True) -> np.ndarray:
        """Return what the variance is multiplied by: 2 × tests, for an estimate above the hypothesis and below it."""
        extreme = np.interp(self._evident, EXTREME_SHAPES, (0, EXTREME)) * (can_be_extreme & ~self._has_short_tail)
        strength = np.maximum(np.interp(self._evident, MARKED_SHAPES, (0, MARKED)), extreme)
        towards_long = np.multiply.outer([[-1, 1], [1, -1]], np.sign(self.shapes))
        factors = np.exp(2 * strength * np.maximum(towards_long, SHORTENED * towards_long) / np.sqrt(self.sizes))
        inflations = (factors * self.variances).sum(axis=1) / (self.variances.sum(axis=0) + 1e-300)
        return np.maximum(inflations, np.where(self.is_marked, LEAST_INFLATION * ~self._has_short_tail, 1))


def _l_skewness(values: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the L-skewness of each column's members, and its weight, which is about their number less three."""
    sizes = members.sum(axis=0)
    n, ranks = np.maximum(sizes, 3), np.arange(len(values))[:, None]
    centred = values - (members * values).sum(axis=0) / np.maximum(sizes, 1)
    ordered = np.where(ranks < sizes, np.sort(np.where(members, centred, np.inf), axis=0), 0)
    first = (ranks * ordered).sum(axis=0) / (n - 1)
    second = (ranks * (ranks - 1) * ordered).sum(axis=0) / ((n - 1) * (n - 2))
    has_shape = (sizes > 2) & (first > 1e-9 * np.abs(values).sum(axis=0))
    return 3 * (second - first) / np.where(has_shape, first, np.inf), has_shape * (n - 1) * (n - 2) / n
