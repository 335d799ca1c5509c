"""Choose and run the tests of a model's hypotheses."""

from dataclasses import dataclass

import numpy as np

from q2_dbotu.latent.fit.fitted import Fitted
from q2_dbotu.latent.inference.resampling import PERMUTATION, Resampled, permute_least_squares, resample_with_refits
from q2_dbotu.latent.inference.shared_design import SharedDesign
from q2_dbotu.latent.inference.wald import Contrasts, GlobalTest, SingleTests, chi_squared_test, f_test, single_tests
from q2_dbotu.stats.least_squares import LeastSquares, permuted_wilks_statistics, wilks_test
from q2_dbotu.stats.max_test import FEWEST_USEFUL_RESAMPLES, MaxTest, resampled_max_test


@dataclass(frozen=True)
class Inference:
    """If `trusts_resampling`, the verdicts and the recommended global test are resampled."""

    singles: SingleTests
    resampled: Resampled | None
    trusts_resampling: bool
    recommended: GlobalTest
    chi_squared: GlobalTest
    f: GlobalTest


def infer(
    fitted: Fitted,
    contrasts: Contrasts,
    shared: SharedDesign | None,
    correction: bool,
    n_resamples: int,
    rng: np.random.Generator,
) -> Inference:
    """Run every test. The global tests don't depend on `correction`: the recommended one must hold its level."""
    uncorrected, corrected = fitted.uncorrected, fitted.corrected
    integration_seed, resampling_seed = rng.integers(2**63, size=2)
    corrected_singles = single_tests(contrasts, corrected, np.random.default_rng(integration_seed))
    singles = corrected_singles
    if not correction:
        singles = single_tests(contrasts, uncorrected, np.random.default_rng(integration_seed))

    resampled, draws = None, np.random.default_rng(resampling_seed)
    if n_resamples and shared:
        resampled = permute_least_squares(shared, n_resamples, draws)
    elif n_resamples:
        resampled = resample_with_refits(fitted, contrasts, n_resamples, draws)
    trusted = resampled if resampled and resampled.resamples - resampled.failed >= FEWEST_USEFUL_RESAMPLES else None

    if shared and shared.joint:
        recommended = _wilks(shared.joint, n_resamples if trusted else 0, np.random.default_rng(resampling_seed))
    elif trusted and trusted.global_test:
        recommended = trusted.global_test
    elif trusted and shared:
        recommended = _largest(f"Max-test by {PERMUTATION}", shared.fit.statistics[shared.cells], trusted.adjusted)
    else:
        method = "Max-test with the small-sample correction"
        recommended = _largest(method, corrected_singles.statistics, corrected_singles.adjusted)
    chi_squared, f = chi_squared_test(contrasts, uncorrected), f_test(contrasts, corrected)
    return Inference(singles, resampled, trusted is not None, recommended, chi_squared, f)


def _largest(method: str, statistics: np.ndarray, adjusted: MaxTest) -> GlobalTest:
    top = np.abs(statistics).argmax()
    return GlobalTest(method, abs(statistics[top]), np.nan, np.nan, adjusted.p_values[top], adjusted.errors[top])


def _wilks(fit: LeastSquares, n_resamples: int, rng: np.random.Generator) -> GlobalTest:
    test, n_outcomes = wilks_test(fit), fit.residuals.shape[1]
    name = "F test" if n_outcomes == 1 else "Hotelling's T-squared test" if test.df1 == n_outcomes else "Wilks' test"
    if not n_resamples:
        return GlobalTest(name, test.statistic, test.df1, test.df2, test.p_value, 0.0)
    permuted = resampled_max_test(np.array([test.statistic]), permuted_wilks_statistics(fit, n_resamples, rng))
    return GlobalTest(
        f"{name} by {PERMUTATION}", test.statistic, test.df1, test.df2, permuted.p_values[0], permuted.errors[0]
    )
