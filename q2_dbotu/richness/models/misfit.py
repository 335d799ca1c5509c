"""How far real tables stray from the model, in part together and in part sample by sample."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from q2_dbotu.richness.draws import by_draw, normal_scores
from q2_dbotu.richness.models.detection import Detection
from q2_dbotu.richness.models.floor import Margin

_OF_CUT = 0.1  # for each unit of the log of the cut-off: what it hides is known only through the law
_OF_POOLING = 0.22  # what a sample shows then depends on how deep the others are, too
# A denoiser gives the reads of the features that it drops to their nearest relatives, which moves the Hill numbers of
# orders 1 and 2 by this much of the change in log richness.
_REASSIGNED_IN_RUN = np.array([0.14, 0.13])[:, None, None]
_REASSIGNED_IN_SAMPLE = np.array([0.07, 0.08])[:, None, None]
_REASSIGNED_IF_POOLED = 1.6  # pooling keeps more rare features, so richness changes less for the reads moved


class Misfit:
    """Draws for one sample. The part that a table's samples share is the same in a given draw of each.

    Attributes
    ----------
    gain, loss, floor : ndarray of shape (draws,)
        Factors on the features gained at a higher depth, on those lost at a lower, and on those due to a floor.
        The last is 0 in the draws that have no floor.
    reassigned : ndarray of shape (2, 1, draws)
        The change in the log Hill numbers for each unit of change in log richness.
    """

    def __init__(self, detection: Detection, margin: Margin | None, rng: np.random.Generator) -> None:
        reassigning, self.gain, self.loss = _of_run(detection)
        _, of_floor, of_hill, of_filter = _shared_scores()
        own, own_hill = rng.standard_normal((2, of_floor.size)) if detection.denoised_chance or margin else (0, 0)
        chance, spread = (margin.chance, margin.spread) if margin else (0, 0)
        self.floor = np.exp(spread * (0.8 * of_floor + 0.6 * own)) * (of_filter < ndtri(chance))
        self.reassigned = reassigning * (_REASSIGNED_IN_RUN * of_hill + _REASSIGNED_IN_SAMPLE * own_hill)


@lru_cache(maxsize=2)
def _of_run(detection: Detection) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return how much each draw's curve reassigns reads, and the factors on the features gained and on those lost."""
    denoisers, curves = detection.denoisers, detection.curves
    is_gradual = by_draw(np.array([curve.is_gradual for curve in curves]))
    is_pooled = by_draw(np.array([curve.is_pooled for curve in curves]))
    of_rise = np.where(is_pooled, _OF_POOLING, denoisers.run_misfit)
    of_cut = _OF_CUT * by_draw(np.log([curve.midpoint for curve in curves]))
    shortfall = denoisers.pooled_shortfall * by_draw(np.array([curve.is_pooled * (1 - curve.leak) for curve in curves]))
    score = _shared_scores()[0]
    of_denoiser = np.exp(is_gradual * of_rise * score - shortfall)
    reassigning = np.where(is_pooled, _REASSIGNED_IF_POOLED, is_gradual)
    return reassigning, of_denoiser * np.exp(~is_gradual * of_cut * score), of_denoiser


@lru_cache(maxsize=1)
def _shared_scores() -> list[np.ndarray]:
    # These are evenly spaced, so the seed only pairs them with the scenarios, and needn't be the user's.
    rng = np.random.default_rng(0)
    return [normal_scores(rng) for _ in range(4)]
