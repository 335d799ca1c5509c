"""The two effects of a contrast, with pointwise 95% intervals. No seed enters them."""

import numpy as np
from scipy import special

from q2_dbotu.abundance.constants import HIGHEST_LIMIT
from q2_dbotu.groups.comparison import Advance, Comparison
from q2_dbotu.groups.truncation import SPREADS, DetectedLogs
from q2_dbotu.stats.regression import PRIOR_DF, TINY, LinearModel, Regression, logistic_regression

_QUANTILE = 0.975
_STEPS, _LONGEST_STEP = 6, 1.5
# Prior precisions, of the covariates and of the tested column, for a group that shows nothing but single reads.
_VAGUE, _WEAK = 0.02, 0.1
_INESTIMABLE = 1e3  # the variance of a slope, where a group lacks the feature
_ALIKE = 0.01  # where the chances of detection differ by less, there is no odds ratio
_NORMAL_DF = 1e6
_MODEL_DF = 3  # what the model's variance, as a floor, adds to the robust one's


def estimate_effects(comparison: Comparison, typical_variance: float, advance: Advance) -> dict[str, np.ndarray]:
    """Return columns of the table of hypotheses, in the unit of the tested column. NaN means that none can be given."""
    model = comparison.whole_model
    parts = []
    for block in comparison.blocks(comparison.features):
        counts = comparison.counts[block].toarray()
        of_abundance = _fold_changes(counts, comparison, model, typical_variance)
        parts.append([*of_abundance, *_odds_ratios(counts, comparison, model), comparison.normalisation.limits(counts)])
        advance(len(block))
    folds, fold_errors, df, odds, odds_errors, odds_df, limits = np.hstack(parts)
    scale = comparison.arrangements.scale
    folds, fold_errors = folds / scale / np.log(2), fold_errors / scale / np.log(2)
    margins = special.stdtrit(df, _QUANTILE) * fold_errors
    odds_margins = special.stdtrit(odds_df, _QUANTILE) * odds_errors
    return {
        "estimate": folds,
        "se": fold_errors,
        "df": df,
        "lower": folds - margins,
        "upper": folds + margins,
        "presence-estimate": odds / scale,
        "presence-lower": (odds - odds_margins) / scale,
        "presence-upper": (odds + odds_margins) / scale,
        "reporting-limit": limits,
    }


def _fold_changes(
    counts: np.ndarray, comparison: Comparison, model: LinearModel, typical_variance: float
) -> np.ndarray:
    """Fit the log abundance where a feature is present, from all of its reads, by quasi-likelihood."""
    normalisation, seen = comparison.normalisation, (counts > 0) * 1.0
    limits = np.minimum(normalisation.limits(counts), np.where(seen, counts, HIGHEST_LIMIT).min(axis=1))
    sizes = normalisation.thinning.sizes
    logs, n_seen = np.log(np.maximum(counts, 1)), seen.sum(axis=1)
    offsets = sizes + ((seen * (logs - sizes)).sum(axis=1) / (n_seen + TINY))[:, None]
    plain = Regression(seen, seen * (logs - offsets), model.without_subjects())
    df = np.maximum(n_seen - model.design.shape[1], 0)
    prior = PRIOR_DF * typical_variance
    spreads = np.sqrt(((plain.residuals**2).sum(axis=1) + prior) / (df + PRIOR_DF))

    law, vague = DetectedLogs(limits), comparison.covariates.penalised(_VAGUE).extended(model.design[:, -1], _WEAK)
    centres = plain.fitted * seen
    for step in range(_STEPS + 1):
        means, slopes, variances = law.at(offsets + centres, spreads)
        errors, weights = seen * (logs - means), seen * slopes**2 / variances
        values = weights * centres + slopes * errors / variances
        fit = Regression(weights, values, vague if step == _STEPS else vague.without_subjects())
        moves = np.clip(fit.fitted - centres, -_LONGEST_STEP, _LONGEST_STEP)
        centres, left = centres + moves, errors - seen * slopes * moves
        expected = (seen * variances).sum(axis=1) * df / (n_seen + TINY)
        spreads = spreads * np.sqrt(((left**2).sum(axis=1) + prior) / (expected + PRIOR_DF * spreads**2))
        spreads = np.clip(spreads, SPREADS[0], SPREADS[-1])
    variances, df = _cautious_variances(fit)
    results = [fit.coefficients[:, -1], np.sqrt(variances + normalisation.variance), df]
    return np.where(plain.covariances[:, -1, -1] < _INESTIMABLE, results, np.nan)


def _odds_ratios(counts: np.ndarray, comparison: Comparison, model: LinearModel) -> np.ndarray:
    """Fit the log odds of being detected at equal depth. For two groups, each count gains Haldane's half."""
    chances = comparison.normalisation.averaged(counts).chances
    fit = logistic_regression(chances, model, model.leverages / 2)
    variances, df = _cautious_variances(fit)
    # Independent samples have the binomial's variance, which is not estimated.
    df = df if comparison.arrangements.subjects.repeat else np.full(len(df), _NORMAL_DF)
    return np.where(np.ptp(chances, axis=1) > _ALIKE, [fit.coefficients[:, -1], np.sqrt(variances), df], np.nan)


def _cautious_variances(fit: Regression) -> tuple[np.ndarray, np.ndarray]:
    """Return the larger of the last coefficient's robust variance and the model's, and its df."""
    robust, df = fit.robust_variance()
    return np.maximum(robust, fit.covariances[:, -1, -1] * (1 - fit.correlations)), df + _MODEL_DF
