"""What keeps a test of an interaction fair near the limit of detection, where effects add up on no plain scale."""

import numpy as np

from q2_dbotu.abundance.normalisation import Normalisation
from q2_dbotu.abundance.thinning import Detections
from q2_dbotu.groups.scores import PresenceTest
from q2_dbotu.groups.truncation import VAGUE, fit_detected
from q2_dbotu.stats.regression import TINY, LinearModel

_USUAL_VARIANCE = 1.0  # a convention: the weak prior of a feature's variance, before the table's own is learnt


def less_main_effects(
    counts: np.ndarray, detections: Detections, normalisation: Normalisation, main_effects: LinearModel
) -> Detections:
    """Subtract the log abundances that the main effects predict, given that no count is seen below its limit."""
    sizes, limits = normalisation.thinning.targets, normalisation.limits(counts)
    logs = detections.logs / (detections.chances + TINY) + sizes
    model = main_effects.penalised(VAGUE).without_subjects()
    return detections.less(fit_detected(detections.chances, logs, sizes, limits, model, _USUAL_VARIANCE)[1] - sizes)


def of_interaction(values: list[np.ndarray], test: PresenceTest) -> list[np.ndarray]:
    """Return the scores of presence and of abundance, each with its precision, from those of all three scores.

    Huge main effects could explain a feature that just one of four groups has or lacks, so its precision would be
    nearly zero. It gets that of its prevalence instead, and the score of all samples must bear its own score out.
    """
    presence, _, abundance, precisions, overall, _ = values
    borne_out = presence.clip(np.minimum(overall, 0), np.maximum(overall, 0))
    return [borne_out, test.marginal_precisions().astype(presence.dtype)[None], abundance, precisions]
