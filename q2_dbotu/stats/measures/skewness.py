"""Allow for skewed outcomes in a standard error.

A small group that happens to lack its rare high values has both a low mean and a low variance. Flipping signs can't
show that, because it makes every law symmetric. So a group's error is lengthened towards its long tail, and shortened
towards its short one. A difference takes from each group the error that points at the other, as in the method of
variance estimates recovery (Zou and Donner 2008).
"""

import numpy as np

from q2_dbotu.stats.measures.constants import (
    DISCOUNT,
    EXTREME,
    EXTREME_SHAPES,
    LEANING,
    MARKED,
    MARKED_SHAPES,
    MILD,
    NEGLIGIBLE,
    NORMAL_SHAPE_VARIANCE,
    PULL_IN,
    PULL_OUT,
    SHORTENED,
)
from q2_dbotu.stats.measures.scores import Scores


class Sides:
    """The two sides of each test, as 2 × tests: first the subjects that add to the estimate, then the others.

    Attributes
    ----------
    variances
        Each side's part of the estimate's variance, given each subject's as `squares`.
    sizes
        The effective numbers of subjects: few, if some have most of the weight.
    shapes : tests
        The L-skewness (Hosking 1990) that both sides are taken to share, after borrowing from the other tests.
    """

    def __init__(self, scores: Scores, squares: np.ndarray) -> None:
        members = np.array([scores.sides > 0, scores.sides < 0]) & (scores.shares > NEGLIGIBLE)
        weights = members * scores.variances
        self.variances = (members * squares).sum(axis=1)
        self.sizes = np.maximum(weights.sum(axis=1) ** 2 / ((weights**2).sum(axis=1) + NEGLIGIBLE**2), 1)
        errors = scores.sides * scores.residuals / np.sqrt(np.maximum(scores.shares, NEGLIGIBLE))
        shapes, cases = np.array([_l_skewness(errors, each) for each in members]).swapaxes(0, 1)
        total = cases.sum(axis=0) + NEGLIGIBLE
        own, doubt = (shapes * cases).sum(axis=0) / total, np.sqrt(NORMAL_SHAPE_VARIANCE / np.maximum(total, 1))
        # The very samples that make a false finding hide their skew, and related outcomes can show it.
        down, up = np.where(own > 0, [[PULL_IN], [PULL_OUT]], [[PULL_OUT], [PULL_IN]])
        borrowed = np.clip(np.average(own, weights=total), own - down * doubt, own + up * doubt)
        self.shapes = borrowed + (borrowed > 0) * LEANING * doubt**2
        self._evident = np.abs(self.shapes) - DISCOUNT * doubt

    @property
    def is_marked(self) -> np.ndarray:
        return self._evident > MARKED_SHAPES[0]

    def inflations(self, has_short_tail: np.ndarray | bool) -> np.ndarray:
        """Return what the variance is multiplied by: 2 × tests, for an estimate above the hypothesis and below it.

        An outcome that `has_short_tail`, as a sparse feature does, owes its skew to its zeros and is never extreme.
        """
        marked = np.interp(self._evident, MARKED_SHAPES, (0, MARKED))
        extreme = np.interp(self._evident, EXTREME_SHAPES, (0, EXTREME)) * ~np.asarray(has_short_tail)
        strength = np.maximum(np.clip(MILD * self._evident, marked, MARKED), extreme)
        is_long = np.multiply.outer([[-1, 1], [1, -1]], self.shapes) > 0
        factors = np.exp(2 * np.where(is_long, strength, -SHORTENED * strength) / np.sqrt(self.sizes))
        inflations = (factors * self.variances).sum(axis=1) / (self.variances.sum(axis=0) + 1e-300)
        return np.where(self.is_marked, inflations, np.maximum(inflations, 1))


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
