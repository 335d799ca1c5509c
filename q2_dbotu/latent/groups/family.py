"""All features in all comparisons, tested as one family."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse, special

from q2_dbotu.latent.groups.comparison import Comparison
from q2_dbotu.latent.groups.fold_change import fold_changes
from q2_dbotu.latent.groups.outcomes import Outcomes
from q2_dbotu.latent.groups.thinning import detection_chances
from q2_dbotu.stats.max_test import ALPHA, factor_max_test, resampled_max_test, two_sided_p

_SMALLEST_P = 1e-100  # below this, the max-test is Bonferroni's


@dataclass(frozen=True)
class Adjusted:
    """A max-test's p-values and their numerical errors, and each comparison's critical value."""

    p_values: np.ndarray
    errors: np.ndarray
    critical_values: np.ndarray


@dataclass(frozen=True)
class Family:
    """The tests, each comparison's features in turn, and the max-test that gives the verdict and the intervals."""

    tests: pd.DataFrame
    verdict: Adjusted


def max_test_family(
    outcomes: Outcomes,
    comparisons: list[Comparison],
    reads: np.ndarray,
    loadings: np.ndarray,
    n_resamples: int,
    rng: np.random.Generator,
) -> Family:
    """Test and estimate every difference. Comparisons count as independent, which errs on the safe side."""
    statistics = t_statistics(outcomes, comparisons)
    df = np.repeat([float(each.df) for each in comparisons], len(outcomes.ids))
    p_values = two_sided_p(statistics, df)
    verdict = analytic = _analytic(p_values, loadings, [each.df for each in comparisons])
    resampled = Adjusted(np.full(len(df), np.nan), np.full(len(df), np.nan), np.empty(0))
    if n_resamples:
        verdict = resampled = permutation_test(statistics, outcomes, comparisons, n_resamples, rng)
    effects = pd.concat(
        [
            _effects(outcomes, each, reads, critical)
            for each, critical in zip(comparisons, verdict.critical_values, strict=True)
        ],
        ignore_index=True,
    )
    tests = {
        "df": df,
        "statistic": statistics,
        "p-value": p_values,
        "p-bonferroni": np.minimum(1, p_values * len(p_values)),
        "p-max": analytic.p_values,
        "p-resampled": resampled.p_values,
        "p-max-error": analytic.errors,
        "p-resampled-error": resampled.errors,
    }
    return Family(effects.assign(**tests), verdict)


def t_statistics(outcomes: Outcomes, comparisons: list[Comparison]) -> np.ndarray:
    """Return the statistics of each comparison's features in turn."""
    return np.concatenate([outcomes.statistics(each) for each in comparisons])


def _analytic(unadjusted: np.ndarray, loadings: np.ndarray, dfs: list[int]) -> Adjusted:
    """Combine the comparisons' factor-form max-tests by Šidák's rule, on the scale of unadjusted p-values."""
    n_tests = len(unadjusted)
    grid = np.geomspace(ALPHA / n_tests / 2, 2 * ALPHA, 200)
    tails = np.maximum(np.concatenate([unadjusted, grid]), _SMALLEST_P) / 2
    log_none, errors = np.zeros(len(tails)), np.zeros(len(tails))
    for df, times in zip(*np.unique(dfs, return_counts=True), strict=True):
        one = factor_max_test(special.stdtrit(df, tails), loadings, float(df))
        log_none += times * np.log1p(-np.minimum(one.p_values, 1 - 1e-16))
        errors += times * one.errors
    p_values = -np.expm1(log_none)
    critical_values = -special.stdtrit(dfs, np.interp(ALPHA, p_values[n_tests:], grid) / 2)
    return Adjusted(np.clip(p_values[:n_tests], unadjusted, n_tests * unadjusted), errors[:n_tests], critical_values)


def permutation_test(
    statistics: np.ndarray,
    outcomes: Outcomes,
    comparisons: list[Comparison],
    n_resamples: int,
    rng: np.random.Generator,
) -> Adjusted:
    """Compare with the largest statistic of each permutation, over all comparisons.

    Each comparison is measured against its own large maxima, or the wild ones of a tiny group would hide the findings
    in all others.
    """
    maxima = np.empty((len(comparisons), n_resamples))
    for row, each in zip(maxima, comparisons, strict=True):
        row[:] = each.null_maxima(*outcomes.compared(each), n_resamples, rng)
    scales = np.maximum(np.quantile(maxima, 1 - ALPHA / 2, axis=1), 1)
    test = resampled_max_test(statistics / np.repeat(scales, len(outcomes.ids)), (maxima / scales[:, None]).max(axis=0))
    return Adjusted(test.p_values, test.errors, test.critical_value * scales)


def _effects(outcomes: Outcomes, comparison: Comparison, reads: np.ndarray, critical_value: float) -> pd.DataFrame:
    folds = fold_changes(comparison, outcomes, critical_value)
    in_level, in_reference = (outcomes.counts[rows].any(axis=0) for rows in comparison.sides)
    has_fold = in_level & in_reference & np.isfinite(folds.estimates)
    sizes = {"estimate": folds.estimates, "se": folds.errors, "lower": folds.lower, "upper": folds.upper}
    effects = pd.DataFrame({name: np.where(has_fold, values, np.nan) for name, values in sizes.items()})
    effects["feature-id"] = outcomes.ids
    effects["comparison"], effects["level"], effects["reference"] = (
        comparison.name,
        comparison.level,
        comparison.reference,
    )
    effects["detected-in"] = np.select(
        [in_level & in_reference, in_level, in_reference],
        ["both groups", f"{comparison.level} only", f"{comparison.reference} only"],
        "neither group",
    )
    keeps = np.split(outcomes.keeps[comparison.name], [comparison.n_in_level])
    for side, rows, keep in zip(("level", "reference"), comparison.sides, keeps, strict=True):
        detected = detection_chances(sparse.csr_matrix(outcomes.counts[rows]), keep)
        effects[f"prevalence-{side}"] = np.ravel(detected.sum(axis=0)) / len(rows)
        effects[f"share-{side}"] = (outcomes.counts[rows] / reads[rows, None]).mean(axis=0)
    effects["pseudocount"], effects["critical-value"] = outcomes.pseudocounts, critical_value
    effects["reporting-limit"] = outcomes.dropouts[comparison.name].limits
    return effects
