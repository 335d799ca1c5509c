"""The change that most features share, which is taken to be no change at all.

Each feature's change is either that common one, or differs from it as the changed features do. Those may all move one
way, and may be the abundant and precise ones, so a mean or a mode would fall between the two camps. A mixture tells
the camps apart, and its posterior says how well.

A rare feature shows only a part of a change in its counts where present, and another part in how often it is present.
A thinning of all samples, which is a change of known size, tells how large those parts are.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from q2_dbotu.abundance import constants
from q2_dbotu.abundance.thinning import Detections, Thinning
from q2_dbotu.stats.regression import PRIOR_DF, TINY, LinearModel, Regression, typical_variance

_LEAST_DENSITY = 1e-12


@dataclass(frozen=True)
class Changes:
    """Log fold changes from one end of a column to the other, over their variances: both arrays are 2 × features.

    `where_present` rests on the counts alone, and `overall` on presence too. `is_shared` marks the features that both
    ends show, and `responses` are the shares of a change that their counts show. `inflation` is how many times
    larger the variances are if the samples that weigh most vary more than the rest, as Welch's would be.
    """

    where_present: np.ndarray
    overall: np.ndarray
    is_shared: np.ndarray
    responses: np.ndarray
    inflation: float


def estimate_changes(
    counts: np.ndarray, limits: np.ndarray, thinning: Thinning, model: LinearModel, column: int
) -> Changes:
    """Estimate each feature's change along a `column` of the model, counted from the end."""
    seen = thinning.averaged(counts, limits)
    thinner = Thinning(thinning.sizes, thinning.targets - constants.TRIAL_CHANGE).averaged(counts, limits)
    of_abundance, of_presence = _responses(seen, thinner)
    contrast, n_seen = model.estimator[column], seen.chances.sum(axis=1)
    slopes, precisions, information, spreads = _abundance_slopes(seen, model, column)
    prevalences = (n_seen + 1) / (len(contrast) + 2)
    # A difference in size that was left unthinned acts on a rare feature as a change would.
    unthinned = contrast @ thinning.targets
    scales = np.array([of_abundance, of_presence]) / np.ptp(model.design[:, column])
    shown = np.array([slopes + (1 - of_abundance) * unthinned, seen.chances @ contrast - of_presence * unthinned])
    weights = scales * [precisions, 1 / (prevalences * (1 - prevalences) * (contrast @ contrast))]

    # The first row is of abundance alone, and the second of both.
    variances = 1 / ((weights * scales).cumsum(axis=0) + TINY)
    changes = (weights * shown).cumsum(axis=0) * variances
    variances += (constants.ROUGHNESS * (1 - of_abundance) * changes) ** 2
    is_shared = information * (contrast @ contrast) * len(contrast) >= constants.LEAST_BALANCE * np.maximum(n_seen, 1)
    where_present, overall = np.stack([changes, variances], axis=1)
    inflation = np.average(spreads, weights=contrast**2) / (spreads.mean() + TINY)
    return Changes(where_present, overall, is_shared, of_abundance, max(float(inflation), 1.0))


def _responses(seen: Detections, thinner: Detections) -> tuple[np.ndarray, np.ndarray]:
    """Return how far each feature's mean log count, and its share of the samples, follow its log abundance."""
    before, after = (each.logs.sum(axis=1) / (each.chances.sum(axis=1) + TINY) for each in (seen, thinner))
    of_presence = (seen.chances - thinner.chances).mean(axis=1) / constants.TRIAL_CHANGE
    return np.clip(1 - (after - before) / constants.TRIAL_CHANGE, 0, 1), of_presence


def _abundance_slopes(seen: Detections, model: LinearModel, column: int) -> tuple[np.ndarray, ...]:
    """Return the slopes where present, their precisions, and those for independent samples with a spread of 1.

    Last comes each sample's variance, as a multiple of the features' own.
    """
    fit = Regression(seen.chances, seen.logs, model.without_subjects())
    information, noise = 1 / fit.covariances[:, column, column], seen.noise(fit.fitted)
    cells = fit.residuals**2 + noise
    squares = cells.sum(axis=1)
    df = np.maximum(seen.chances.sum(axis=1) - model.design.shape[1], 0)
    variances = (squares + PRIOR_DF * typical_variance(squares / (df + TINY), df)) / (df + PRIOR_DF)
    spreads = (1 / variances) @ cells / (seen.chances.sum(axis=0) * (1 - model.leverages) + 1)
    if model.subjects is not None and model.subjects.repeat:
        fit = Regression(seen.chances, seen.logs, model, noise)
        # If each subject has a slope of its own, the features scatter further, and would seem to fall into camps.
        robust = fit.sandwich()
        ratios = robust.variances / (fit.covariances[:, -1, -1] * variances * (1 - fit.correlations))
        variances = variances * max(1, np.average(ratios, weights=robust.df + TINY))
    precisions = 1 / (fit.covariances[:, column, column] * variances * (1 - fit.correlations))
    return fit.coefficients[:, column], precisions, information, spreads


def common_change(
    changes: np.ndarray, variances: np.ndarray, *, prior: tuple[float, float] = (0.0, np.inf)
) -> tuple[float, float]:
    """Return the likeliest centre of the features' log fold changes, and its expected squared error.

    `prior` is the mean and variance of a normal prior for it.
    """
    variances = variances + constants.SCATTER**2
    reaches = constants.REACH * np.sqrt(variances)
    lows, highs = np.quantile([changes - reaches, changes + reaches], constants.MIDDLE, axis=1).T
    # No centre has most features clearly on one side of it, however precisely the others agree.
    centres, step = np.linspace(lows[0], highs[1], constants.CENTRES_TRIED, retstep=True)
    logs = _log_likelihoods(changes - centres[:, None], variances, constants.STUDIES)
    posterior = special.softmax(logs - (centres - prior[0]) ** 2 / (2 * prior[1]))
    near = np.abs(centres - centres[posterior.argmax()]) <= np.median(reaches)
    change = np.average(centres[near], weights=posterior[near])
    # Where two camps are about as large, only chance would choose between them.
    gap = max(lows[1] - highs[0], 0)
    return float(change), float(posterior @ (centres - change) ** 2 + step**2 / 12 + gap**2)


def lacks_unchanged_camp(changes: np.ndarray, variances: np.ndarray) -> bool:
    """Tell whether it is likelier that every feature has a change of its own than that most of them share one."""
    variances = variances + constants.SCATTER**2
    low, high = np.quantile(changes, constants.QUARTILES)
    distances = changes - np.linspace(low, high, constants.CENTRES_TRIED // 2)[:, None]
    without, with_camp = (
        np.logaddexp.reduce(_log_likelihoods(distances, variances, kinds))
        for kinds in (constants.UPHEAVALS, constants.STUDIES)
    )
    return bool(without > with_camp)


def _log_likelihoods(distances: np.ndarray, variances: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Return each candidate's log likelihood, given the features' `distances` from it (candidates × features)."""
    distances, variances = distances.astype(np.float32), variances.astype(np.float32)

    @cache
    def density(mean: float, spread: float) -> np.ndarray:
        total = variances + spread**2
        return np.exp((distances - mean) ** 2 / (-2 * total)) / np.sqrt(total)

    strays = constants.STRAY_SHARE * density(0, constants.STRAY_SPREAD) + _LEAST_DENSITY
    logs = [
        np.log(share * ((1 - constants.STRAY_SHARE) * density(mean, spread) + strays) + (1 - share) * density(0, 0))
        for _, share, mean, spread in kinds.tolist()
    ]
    return np.logaddexp.reduce(np.sum(logs, axis=-1) + np.log(kinds[:, :1], dtype=float))
