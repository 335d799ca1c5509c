"""Allow for skewed outcomes in a standard error.

A small group that happens to lack its rare high values has both a low mean and a low variance. Flipping signs can't
show that, because it makes every law symmetric. So a group's error is lengthened towards its long tail, and shortened
towards its short one. A difference takes from each group the error that points at the other, as in the method of
variance estimates recovery (Zou and Donner 2008). Turning any outcome upside down changes no p-value.
"""

import numpy as np
from scipy import special

from q2_dbotu.stats.measures.constants import (
    AT_CHANCE,
    CLEARLY_SAFER,
    EXTREME,
    IMBALANCE,
    LEAST_INFLATION,
    LESSER_STRENGTH,
    MILD,
    MOST_INFLATION,
    NEGLIGIBLE,
    NORMAL_SHAPE_VARIANCE,
    STRENGTH,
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
    is_marked, is_sparse, is_extreme : tests
        Whether skew is allowed for; whether it comes from zeros; and whether a right tail is clearly too long.
    inflations
        What the variance is multiplied by, for an estimate above the hypothesis and for one below it.
    pooled_inflations
        The same for the variance that equal spread would give.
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
        own, doubts = np.abs(self.shapes), np.sqrt(NORMAL_SHAPE_VARIANCE / np.maximum(total, 1))
        is_short, strengths = np.broadcast_to(has_short_tail, own.shape), np.zeros(len(own))
        for kind in filter(np.any, (is_short, ~is_short)):
            strengths[kind] = STRENGTH * _excess_shapes(own[kind], doubts[kind])
        is_within = ~members.any(axis=1).all(axis=0)
        strengths = strengths.clip(0, np.where(is_short | is_within, LESSER_STRENGTH, np.inf))
        self.is_marked = strengths > 0
        self.is_sparse = self.is_marked & is_short
        self.is_extreme = (self.shapes > EXTREME + WARINESS * doubts**2) & ~is_short

        tails = np.multiply.outer([1, -1], np.sign(self.shapes))
        logs = np.multiply.outer([-1, 1], tails).swapaxes(0, 1) * strengths / np.sqrt(self.sizes)
        factors = np.minimum(np.exp(logs), MOST_INFLATION)
        inflations = (factors * self.variances).sum(axis=1) / (self.variances.sum(axis=0) + 1e-300)
        self.inflations = np.maximum(inflations, np.where(self.is_marked, LEAST_INFLATION * ~is_short, 1))
        if len(paired := np.flatnonzero((scores.paired_shares > NEGLIGIBLE) & ~is_short)):
            self._allow_for_pairs(scores.take(paired), paired)
        # By chance alone, a sparse feature's few high values make a small group seem higher more often than lower.
        imbalances = tails * (scores.sides * np.abs(scores.variances) ** 1.5).sum(axis=0)
        lopsided = IMBALANCE * (own * imbalances - 1 / self.sizes.sum(axis=0)).clip(0)
        self.pooled_inflations = np.maximum(self.inflations, 1) * (1 + self.is_sparse * lopsided)

    def _allow_for_pairs(self, scores: Scores, tests: np.ndarray) -> None:
        """Differences can hide a skew that the samples show, so pairs get some of the allowance of unpaired groups.

        They get less as pairing removes more of the variance, and none for a rise of the clearly wider side, which is
        how skewed outcomes really change.
        """
        unpaired = scores.unpaired()
        apart = Sides(unpaired, unpaired.values**2, False)
        left = (scores.residuals**2).sum(axis=0) / (apart.variances.sum(axis=0) + 1e-300)
        needed = apart.inflations * np.minimum(CLEARLY_SAFER / apart.inflations[::-1], 1)
        factors = np.maximum(needed, 1) ** (np.minimum(left, 1) * scores.paired_shares)
        own = self.inflations[:, tests]
        self.inflations[:, tests] = np.maximum(own, np.minimum(own, 1) * factors)
        self.is_extreme[tests] |= apart.is_extreme


def _excess_shapes(shapes: np.ndarray, doubts: np.ndarray) -> np.ndarray:
    """Return how far each of a family's shapes, whose standard errors are `doubts`, may be above a mild one.

    The very samples that make a false finding hide their skew, so the family shows it for them. No shape counts as
    less than the median, if chance could have hidden that much. But it counts in full only once one of the largest
    third is about a standard error beyond what chance gives at its rank.
    """
    n = len(shapes)
    by_chance = -special.ndtri(np.arange(1, (n + 2) // 3 + 1) / (2 * n + 2))
    beyond = (np.sort((shapes - MILD) / doubts)[::-1][: len(by_chance)] - by_chance).max()
    hidden = np.minimum(np.median(shapes), shapes + by_chance[0] * doubts)
    return np.clip(AT_CHANCE + beyond, 0, 1) * (np.maximum(shapes + WARINESS * doubts**2, hidden) - MILD)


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
