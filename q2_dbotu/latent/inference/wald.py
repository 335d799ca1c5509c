"""Wald tests of linear hypotheses: one at a time, adjusted by the max-test, and all at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from q2_dbotu.latent.fit.correction import CorrectedEstimates, Estimates
from q2_dbotu.latent.fit.likelihood import invert
from q2_dbotu.latent.model.hypotheses import Hypothesis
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
class Contrasts:
    """The hypotheses that ``matrix @ theta + constants`` is zero."""

    matrix: np.ndarray
    constants: np.ndarray

    @classmethod
    def of(cls, hypotheses: Sequence[Hypothesis]) -> "Contrasts":
        return cls(np.array([each.weights for each in hypotheses]), np.array([each.constant for each in hypotheses]))

    @cached_property
    def independent(self) -> np.ndarray:
        """The rows that a global test keeps: of three groups' three pairs, say, one follows from the others."""
        return independent_rows(self.matrix)

    def evaluate(self, estimates: Estimates) -> tuple[np.ndarray, np.ndarray]:
        """Return the contrasts' values and covariance matrix, for one fit or a batch."""
        return estimates.theta @ self.matrix.T + self.constants, self.matrix @ estimates.covariance @ self.matrix.T

    def statistics(self, estimates: Estimates) -> tuple[np.ndarray, np.ndarray]:
        """Return z statistics (batch × contrasts) and Wald's χ² (batch), which are NaN if the fit can't tell."""
        values, covariance = self.evaluate(estimates)
        values = values.reshape(-1, len(self.matrix))
        covariance = covariance.reshape(len(values), len(self.matrix), len(self.matrix))
        variances = np.einsum("bii->bi", covariance)
        known = (variances > 0) & ~(estimates.undetermined @ (self.matrix != 0).T)
        kept = self.independent
        precision, _ = invert(covariance[:, kept[:, None], kept])
        squares = np.einsum("bi,bij,bj->b", values[:, kept], precision, values[:, kept])
        return values / np.sqrt(np.where(known, variances, np.nan)), np.where(known.all(axis=1), squares, np.nan)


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


def single_tests(contrasts: Contrasts, estimates: Estimates, rng: np.random.Generator) -> SingleTests:
    """As in lavaSearch2, the max-test's multivariate t has the hypotheses' median degrees of freedom, rounded."""
    values, covariance = contrasts.evaluate(estimates)
    errors = np.sqrt(np.diag(covariance))
    df = estimates.df(contrasts.matrix)
    common_df = max(1.0, float(np.round(np.median(df))))
    return SingleTests(
        values, errors, df, max_test(values / errors, covariance / np.outer(errors, errors), common_df, rng)
    )


def chi_squared_test(contrasts: Contrasts, estimates: Estimates) -> GlobalTest:
    statistic, df = float(contrasts.statistics(estimates)[1][0]), len(contrasts.independent)
    return GlobalTest("Wald chi-squared test, uncorrected", statistic, df, np.nan, special.chdtrc(df, statistic), 0.0)


def f_test(contrasts: Contrasts, estimates: CorrectedEstimates) -> GlobalTest:
    """Match the mean of an F distribution to that of a sum of independent squared t statistics."""
    matrix = contrasts.matrix[contrasts.independent]
    df1 = len(matrix)
    statistic = float(contrasts.statistics(estimates)[1][0]) / df1
    each_df = np.minimum(estimates.df(np.linalg.eigh(matrix @ estimates.covariance @ matrix.T)[1].T @ matrix), 1e9)
    # A squared t statistic with two degrees of freedom or fewer has no mean.
    df2 = float(2 + 2 / np.mean(2 / (each_df - 2)) if each_df.min() > 2 else each_df.min())
    p_value = special.fdtrc(df1, df2, statistic)
    return GlobalTest("Wald F test with the small-sample correction", statistic, df1, df2, p_value, 0.0)


def independent_rows(matrix: np.ndarray) -> np.ndarray:
    """Return the positions of as many linearly independent rows as there are."""
    used = matrix[:, matrix.any(axis=0)]
    triangle, order = linalg.qr((used / np.linalg.norm(used, axis=1, keepdims=True)).T, mode="r", pivoting=True)
    return np.sort(order[: np.count_nonzero(np.abs(np.diag(triangle)) > 1e-9)])
