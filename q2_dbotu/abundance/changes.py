"""A quick estimate of each prevalent feature's change, on which the normalisation rests.

A rare feature shows only a part of a change in its counts where present, and another part in how often it is present.
A thinning of all samples, which is a change of known size, tells how large those parts are.
"""

from dataclasses import dataclass

import numpy as np

from q2_dbotu.abundance.thinning import Detections, Thinning
from q2_dbotu.stats.regression import PRIOR_DF, TINY, Model, Regression, typical_variance

_TRIAL_CHANGE = 0.5
_ROUGHNESS = 0.5  # the relative error of a rare feature's estimate, whose parts are not linear in the change
_LEAST_BALANCE = 0.7  # of the information that a feature would give if its samples were spread like all samples


@dataclass(frozen=True)
class Changes:
    """Log fold changes from one end of a column to the other, over their variances: both arrays are 2 × features.

    `where_present` rests on the counts alone, and `overall` on presence too. `is_shared` marks the features that both
    ends show, and `responses` are the shares of a change that their counts show.
    """

    where_present: np.ndarray
    overall: np.ndarray
    is_shared: np.ndarray
    responses: np.ndarray


def estimate_changes(counts: np.ndarray, limits: np.ndarray, thinning: Thinning, model: Model, column: int) -> Changes:
    seen = thinning.averaged(counts, limits)
    thinner = Thinning(thinning.sizes, thinning.targets - _TRIAL_CHANGE).averaged(counts, limits)
    of_abundance, of_presence = _responses(seen, thinner)
    contrast, n_seen = np.linalg.pinv(model.design)[column], seen.chances.sum(axis=1)
    slopes, precisions, information = _abundance_slopes(seen, model, column)
    prevalences = (n_seen + 1) / (len(contrast) + 2)
    # A difference in size that was left unthinned acts on a rare feature as a change would.
    unthinned = contrast @ thinning.targets
    scales = np.array([of_abundance, of_presence]) / np.ptp(model.design[:, column])
    shown = np.array([slopes + (1 - of_abundance) * unthinned, seen.chances @ contrast - of_presence * unthinned])
    weights = scales * [precisions, 1 / (prevalences * (1 - prevalences) * (contrast @ contrast))]

    # The first row is of abundance alone, and the second of both.
    variances = 1 / ((weights * scales).cumsum(axis=0) + TINY)
    changes = (weights * shown).cumsum(axis=0) * variances
    variances += (_ROUGHNESS * (1 - of_abundance) * changes) ** 2
    is_shared = information * (contrast @ contrast) * len(contrast) >= _LEAST_BALANCE * np.maximum(n_seen, 1)
    where_present, overall = np.stack([changes, variances], axis=1)
    return Changes(where_present, overall, is_shared, of_abundance)


def _responses(seen: Detections, thinner: Detections) -> tuple[np.ndarray, np.ndarray]:
    """Return how far each feature's mean log count, and its share of the samples, follow its log abundance."""
    before, after = (each.logs.sum(axis=1) / (each.chances.sum(axis=1) + TINY) for each in (seen, thinner))
    of_presence = (seen.chances - thinner.chances).mean(axis=1) / _TRIAL_CHANGE
    return np.clip(1 - (after - before) / _TRIAL_CHANGE, 0, 1), of_presence


def _abundance_slopes(seen: Detections, model: Model, column: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the slopes where present, their precisions, and those for independent samples with a spread of 1."""
    fit = Regression(seen.chances, seen.logs, model.without_subjects())
    information, noise = 1 / fit.covariances[:, column, column], seen.noise(fit.fitted)
    squares = (fit.residuals**2 + noise).sum(axis=1)
    df = np.maximum(seen.chances.sum(axis=1) - model.design.shape[1], 0)
    variances = (squares + PRIOR_DF * typical_variance(squares / (df + TINY), df)) / (df + PRIOR_DF)
    if model.subjects is not None and model.subjects.repeat:
        fit = Regression(seen.chances, seen.logs, model, noise)
    precisions = 1 / (fit.covariances[:, column, column] * variances * (1 - fit.correlations))
    return fit.coefficients[:, column], precisions, information
