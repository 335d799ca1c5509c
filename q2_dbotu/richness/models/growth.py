"""What more sequencing would add to a sample under each law, tabulated once for each detection curve."""

from functools import cache, lru_cache

import numpy as np

from q2_dbotu.richness.models.detection import Curve
from q2_dbotu.richness.models.laws import RATES, laws, poisson_chances
from q2_dbotu.richness.sums import FEATURES, LOGS, PAIRS, READS, mean_log_after, terms

EFFORTS = np.exp(12 * np.linspace(0, 1, 41) ** 2)  # multiples of a sample's sequencing
UNSEEN = 4  # the row that follows those of the four sums
_MEANS = EFFORTS[:, None] * RATES
# A law bounds the total only if a hundredfold effort would find most of the features that it says are missing.
_WITHIN_REACH = np.searchsorted(EFFORTS, 100)
_SHARE_FOUND = 0.8


class Growth:
    """Expectations for each law, which is the last axis, under one curve.

    Attributes
    ----------
    changes : ndarray of shape (5, efforts, laws)
        How much the four sums gain, once scaled by the effort so that abundant features add nothing. The last row is
        the reads, at the sample's own effort, that the features not yet reported expect.
    unseen_squares
        The sum of the squares of those features' expected reads, which is the variance of that row.
    dropped_reads, missing
        The reads and the features that the sample lacks. The latter is infinite where it rests on the law's tail alone.
    """

    def __init__(self, curve: Curve) -> None:
        counts = np.arange(curve.complete_from)
        dropped = _poisson_chances(curve.complete_from) @ (terms(counts) * (1 - curve.chance(counts))).T
        sums = _complete_sums() - np.moveaxis(dropped, -1, 0)
        effort = EFFORTS[:, None]
        logs = sums[LOGS] - sums[READS] * np.log(effort) - sums[FEATURES] / 2
        scaled = np.array([sums[FEATURES], sums[READS] / effort, logs / effort, sums[PAIRS] / effort**2])
        missed = np.maximum(1 - sums[FEATURES], 0)
        # A law is fitted to low counts, and may be absurd at rates that can't matter.
        features = laws().features.T * (2 * curve.complete_from + 10 > RATES[:, None])
        by_rate = np.concatenate([scaled - scaled[:, :1], [RATES * missed]])
        self.changes = (by_rate.reshape(-1, RATES.size) @ features).reshape(5, EFFORTS.size, -1).astype(np.float32)
        self.unseen_squares = (RATES**2 * missed[0]) @ features
        self.dropped_reads = dropped[0, :, READS] @ features
        missing = missed[0] @ features
        self.missing = np.where(self.changes[FEATURES, _WITHIN_REACH] >= _SHARE_FOUND * missing, missing, np.inf)


growth = lru_cache(maxsize=32)(Growth)


@cache
def _complete_sums() -> np.ndarray:
    return np.array([-np.expm1(-_MEANS), _MEANS, _MEANS * mean_log_after(_MEANS, 0), _MEANS**2])


@lru_cache(maxsize=4)
def _poisson_chances(below: int) -> np.ndarray:
    return poisson_chances(_MEANS, np.arange(below))
