"""Wald tests by the delta method: one hypothesis at a time, adjusted by the max-test, and all at once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from q2_dbotu.models.fit.estimates import Estimates
from q2_dbotu.models.fit.matrices import invert_information
from q2_dbotu.models.setup.hypotheses import Family
from q2_dbotu.stats.max_test import MaxTest, max_test


class GlobalTest(NamedTuple):
    """A row of `LatentModelResults.global_tests`."""

    method: str
    statistic: float = np.nan
    df1: float = np.nan
    df2: float = np.nan
    p_value: float = np.nan
    error: float = np.nan


@dataclass(frozen=True)
class SingleTests:
    """Each hypothesis by itself, and `adjusted` for all. Infinite `df` means the normal distribution."""

    estimates: np.ndarray
    standard_errors: np.ndarray
    df: np.ndarray
    adjusted: MaxTest

    @property
    def statistics(self) -> np.ndarray:
        return self.estimates / self.standard_errors

    @property
    def lower(self) -> np.ndarray:
        return self.estimates - self.adjusted.critical_value * self.standard_errors

    @property
    def upper(self) -> np.ndarray:
        return self.estimates + self.adjusted.critical_value * self.standard_errors


def single_tests(family: Family, estimates: Estimates, seed: np.random.SeedSequence) -> SingleTests:
    """As in lavaSearch2, the max-test's multivariate t has the hypotheses' median degrees of freedom, rounded."""
    contrasts = family.at(estimates.theta)
    covariance = contrasts.matrix @ estimates.covariance @ contrasts.matrix.T
    errors = np.sqrt(np.diag(covariance))
    df = estimates.df(contrasts.matrix)
    common_df = max(1.0, float(np.round(np.median(df))))
    correlation = covariance / np.outer(errors, errors)
    adjusted = max_test(contrasts.values / errors, correlation, common_df, np.random.default_rng(seed))
    return SingleTests(contrasts.values, errors, df, adjusted)


def chi_squared_test(family: Family, estimates: Estimates) -> GlobalTest:
    statistic, matrix = _wald_statistic(family, estimates)
    df = len(matrix)
    return GlobalTest("Wald chi-squared test, uncorrected", statistic, df, np.nan, special.chdtrc(df, statistic), 0.0)


def f_test(family: Family, estimates: Estimates) -> GlobalTest:
    """Match the mean of an F distribution to that of a sum of independent squared t statistics."""
    square, matrix = _wald_statistic(family, estimates)
    df1 = len(matrix)
    each_df = np.minimum(estimates.df(np.linalg.eigh(matrix @ estimates.covariance @ matrix.T)[1].T @ matrix), 1e9)
    # A squared t statistic with two degrees of freedom or fewer has no mean.
    df2 = float(2 + 2 / np.mean(2 / (each_df - 2)) if each_df.min() > 2 else each_df.min())
    p_value = special.fdtrc(df1, df2, square / df1)
    return GlobalTest("Wald F test with the small-sample correction", square / df1, df1, df2, p_value, 0.0)


def _wald_statistic(family: Family, estimates: Estimates) -> tuple[float, np.ndarray]:
    """Return χ², which is NaN with more hypotheses than a few subjects can tell apart, and the contrasts behind it."""
    contrasts = family.at(estimates.theta)
    values, matrix = contrasts.values[contrasts.independent], contrasts.matrix[contrasts.independent]
    (precision,), undetermined = invert_information((matrix @ estimates.covariance @ matrix.T)[None])
    return np.nan if undetermined.any() else float(values @ precision @ values), matrix
