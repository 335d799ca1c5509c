"""A contrast's three effects, with pointwise 95% intervals, and which one shows each test. No seed enters them."""

import numpy as np
import pandas as pd
from scipy import special

from q2_dbotu.abundance.constants import HIGHEST_LIMIT
from q2_dbotu.groups.comparison import Advance, Comparison
from q2_dbotu.groups.truncation import VAGUE, fit_detected
from q2_dbotu.stats.regression import PRIOR_DF, LinearModel, Regression, least_squares_fit, logistic_regression
from q2_dbotu.stats.subjects import Subjects
from q2_dbotu.study.design import Design

# Each effect's columns, and what turns them into log2 ratios.
_EFFECTS = {
    "presence": (["presence-estimate", "presence-lower", "presence-upper"], 1 / np.log(2)),
    "abundance": (["estimate", "lower", "upper"], 1.0),
    "overall": (["overall-estimate", "overall-lower", "overall-upper"], 1.0),
}
SHOWN = ["effect-estimate", "effect-lower", "effect-upper"]

# Conventions, none fitted to data.
_QUANTILE = 0.975
_WIDEST = np.log(1_000)  # an interval whose ends are further apart bounds nothing
_ALIKE = 0.01  # a chance of detection that is this near to 0 or 1 is taken as that
_WEAK = 0.1  # the prior precision of the tested column, for a group of single reads
_MODEL_DF = 3  # what the model's variance, as a floor, adds to the degrees of freedom of the robust one
_AMPLE_DF = 4.5  # six pairs, which are the fewest that permutations alone can test
# Numerical.
_INESTIMABLE = 1e3  # the variance of a slope, where a group lacks the feature
_NORMAL_DF = 1e6


def estimate_effects(
    comparison: Comparison, design: Design, typical_variance: float, advance: Advance
) -> dict[str, np.ndarray]:
    """Return columns of the table of hypotheses, in the unit of the tested column.

    An effect that the data don't bound is NaN. One that they bound on one side is infinite, as is its other limit.
    """
    contrast, normalisation = comparison.contrast, comparison.normalisation
    factors = [
        (design.columns[each.column] == each.level if each.level else design.columns[each.column])[contrast.rows]
        for each in (contrast.group, contrast.interaction)
        if each is not None
    ]
    parts = []
    for block in comparison.blocks(comparison.features):
        counts = comparison.counts[block].toarray()
        detections = normalisation.averaged(counts)
        of_abundance = _fold_changes(counts, comparison, typical_variance)
        of_presence = _odds_ratios(detections.chances, comparison, factors)
        overall = _overall_changes(detections.filled(normalisation.floors(counts)), comparison, typical_variance)
        # Where a group lacks the feature, the size of the change would be that of the floor.
        overall = _opened(overall, *_unbounded(counts > 0, np.ones(counts.shape, dtype=bool), factors))
        parts.append(np.vstack([of_abundance, of_presence, overall, normalisation.limits(counts)]))
        advance(len(block))
    folds, odds, overall, (limits,) = np.split(np.hstack(parts), [3, 6, 9])

    scale = comparison.arrangements.scale
    # Two standard deviations of a number are as far apart as two groups of equal size.
    step = np.prod([1.0 if factor.dtype == bool else 2 * factor.std() for factor in factors]) / scale
    _, lower, upper = _with_interval(*folds)
    folds[:, (upper - lower) * step > _WIDEST] = np.nan
    return {
        **dict(zip(_EFFECTS["abundance"][0], _with_interval(*folds) / scale / np.log(2), strict=True)),
        "se": folds[1] / scale / np.log(2),
        "df": folds[2],
        **dict(zip(_EFFECTS["presence"][0], odds / scale, strict=True)),
        **dict(zip(_EFFECTS["overall"][0], overall / scale / np.log(2), strict=True)),
        "reporting-limit": limits,
    }


def with_shown_effects(tests: pd.DataFrame) -> pd.DataFrame:
    """Add the one ``effect`` that shows each test, as a log2 ratio: the one that gave its evidence.

    Evidence from both presence and abundance is shown by the overall change. Another effect stands in only if it shows
    the test's direction where that one doesn't, and an effect that points the other way is never taken.
    """
    values = np.stack([tests[columns].to_numpy(float) * unit for columns, unit in _EFFECTS.values()])
    estimates, lower, upper = np.moveaxis(values, 2, 0)
    signs, names = np.sign(tests["statistic"].to_numpy()), np.array([*_EFFECTS], dtype=object)
    agrees = (np.sign(estimates) == signs) | ((signs == 0) & np.isfinite(estimates))
    is_clear = agrees & (np.sign(lower) == np.sign(upper))
    is_own = names[:, None] == tests["evidence"].replace("both", "overall").to_numpy()
    grades = np.where(is_clear, 3, agrees * (1 + np.isfinite(estimates)))
    best = np.argmax(4 * grades + 2 * is_own + (names == "overall")[:, None], axis=0)
    has_any = agrees.any(axis=0)
    shown = np.where(has_any[:, None], values[best, np.arange(len(tests))], np.nan)
    return tests.assign(effect=np.where(has_any, names[best], ""), **dict(zip(SHOWN, shown.T, strict=True)))


def _with_interval(estimates: np.ndarray, errors: np.ndarray, df: np.ndarray) -> np.ndarray:
    return estimates + np.outer([0, -1, 1], special.stdtrit(df, _QUANTILE) * errors)


def _fold_changes(counts: np.ndarray, comparison: Comparison, typical_variance: float) -> np.ndarray:
    """Fit the log abundance where a feature is present, from all of its reads, by quasi-likelihood."""
    model, normalisation, seen = comparison.whole_model, comparison.normalisation, (counts > 0) * 1.0
    limits = np.minimum(normalisation.limits(counts), np.where(seen, counts, HIGHEST_LIMIT).min(axis=1))
    logs, sizes = np.log(np.maximum(counts, 1)), normalisation.thinning.sizes
    vague = comparison.covariates.penalised(VAGUE).extended(model.design[:, -1], _WEAK)
    fit = fit_detected(seen, logs, sizes, limits, vague, typical_variance)[0]
    variances, df = _cautious_variances(fit, is_within=comparison.arrangements.is_within)
    results = [fit.coefficients[:, -1], np.sqrt(variances + normalisation.variance), df]
    is_estimable = Regression(seen, seen, model.without_subjects()).covariances[:, -1, -1] < _INESTIMABLE
    return np.where(is_estimable, results, np.nan)


def _overall_changes(logs: np.ndarray, comparison: Comparison, typical_variance: float) -> np.ndarray:
    """Fit the log abundance over all samples, where those that lack the feature are at half its detection limit."""
    fit = Regression(np.ones(logs.shape), logs, comparison.whole_model)
    n_samples, n_columns = comparison.whole_model.design.shape
    dispersions = ((fit.residuals**2).sum(axis=1) + PRIOR_DF * typical_variance) / (n_samples - n_columns + PRIOR_DF)
    variances, df = _cautious_variances(fit, dispersions, comparison.arrangements.is_within)
    return _with_interval(fit.coefficients[:, -1], np.sqrt(variances + comparison.normalisation.variance), df)


def _odds_ratios(chances: np.ndarray, comparison: Comparison, factors: list[np.ndarray]) -> np.ndarray:
    """Fit the log odds of being detected at equal depth. For two groups, each count gains Haldane's half."""
    subjects, scale = comparison.arrangements.subjects, comparison.arrangements.scale
    estimates, margins = _log_odds(chances, comparison.whole_model)
    rises, falls = _unbounded(chances > _ALIKE, chances < 1 - _ALIKE, factors)
    distinct, codes = np.unique(np.column_stack([subjects.codes, *factors]), axis=0, return_inverse=True)
    if (replicates := Subjects(codes.ravel())).repeat and (is_open := rises | falls).any():
        # A group whose samples all agree can't show how alike a subject's replicates are, so they count as one.
        columns, tested = comparison.covariates.design.T, replicates.mean(comparison.contrast.tested / scale)
        given = replicates.mean(columns)[~replicates.vary(columns).any(axis=1)].T
        merged = LinearModel(given, np.zeros(given.shape[1]), Subjects(distinct[:, 0].astype(int)))
        merged = merged.extended(tested - least_squares_fit(given, tested))  # a year's zero is far from its values
        estimates[is_open], margins[is_open] = _log_odds(replicates.mean(chances[is_open]), merged)
    if [factor.dtype for factor in factors] == [bool]:
        # Wald's limit is far too cautious beside a count of zero. This one is near the score test's (Newcombe 2001).
        margins = np.where(rises | falls, 2 * scale * np.arcsinh(margins / scale / 2), margins)
    odds = _opened(estimates + np.outer([0, -1, 1], margins), rises, falls)
    return np.where(np.ptp(chances, axis=1) > _ALIKE, odds, np.nan)


def _log_odds(chances: np.ndarray, model: LinearModel) -> tuple[np.ndarray, np.ndarray]:
    """Return the last column's coefficients, and the half widths of their Wald intervals."""
    fit = logistic_regression(chances, model, model.leverages / 2)
    variances, df = _cautious_variances(fit)
    # Independent samples have the binomial's variance, which is not estimated.
    df = df if model.subjects and model.subjects.repeat else np.full(len(df), _NORMAL_DF)
    return fit.coefficients[:, -1], special.stdtrit(df, _QUANTILE) * np.sqrt(variances)


def _unbounded(highs: np.ndarray, lows: np.ndarray, factors: list[np.ndarray]) -> np.ndarray:
    """Tell whether nothing limits an effect upwards, and downwards.

    Nothing does where a threshold of the tested column has all high samples on one side, and all low ones on the other.
    """
    column, *others = sorted(factors, key=lambda factor: factor.dtype == bool)
    if not others:
        return np.array(
            [
                np.where(lows, values, -np.inf).max(axis=1) <= np.where(highs, values, np.inf).min(axis=1)
                for values in (column * 1.0, column * -1.0)
            ]
        )
    if others[0].dtype != bool:
        return np.zeros((2, len(highs)), dtype=bool)
    level, reference = (_unbounded(highs[:, side], lows[:, side], [column[side]]) for side in (others[0], ~others[0]))
    return level | reference[::-1]


def _opened(effects: np.ndarray, rises: np.ndarray, falls: np.ndarray) -> np.ndarray:
    """Keep only the limit that the data give, of estimates with their lower and upper limits."""
    effects[::2, rises], effects[:2, falls] = np.inf, -np.inf
    return np.where(rises & falls, np.nan, effects)


def _cautious_variances(fit: Regression, dispersions: np.ndarray | float = 1.0, is_within: bool = False) -> np.ndarray:
    """Return the larger of the last coefficient's robust variance and the model's, and its df.

    The model doubts that a subject's samples can be very alike, so enough subjects' own differences are left to speak.
    """
    sandwich = fit.sandwich()
    robust, df = sandwich.variances, sandwich.df
    floored = np.maximum(robust, dispersions * fit.covariances[:, -1, -1] * (1 - fit.correlations))
    return np.where(is_within & (df >= _AMPLE_DF), [robust, df], [floored, df + _MODEL_DF])
