"""Outcomes that share one design: least squares, and permutation tests that need no refits.

When every outcome has its own coefficient for each column of the design, maximum likelihood gives the least-squares
coefficients whatever the covariance model, and the small-sample correction gives n − q degrees of freedom.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from q2_dbotu.stats.resampling import permutations


@dataclass(frozen=True)
class LeastSquares:
    """Contrasts of the coefficients of p outcomes on one design, for n subjects.

    Attributes
    ----------
    estimates, standard_errors : contrasts × p
    residuals : n × p
    df
        The residual degrees of freedom.
    basis : n × q
        Orthonormal columns that span the design, after any block means are removed.
    directions : contrasts × q
        Each contrast as a unit vector in that basis.
    effects : q × p
        The outcomes in that basis.
    blocks : n
        Each subject's block, as an integer.
    """

    estimates: np.ndarray
    standard_errors: np.ndarray
    residuals: np.ndarray
    df: int
    basis: np.ndarray
    directions: np.ndarray
    effects: np.ndarray
    blocks: np.ndarray

    @property
    def statistics(self) -> np.ndarray:
        """The t statistics, contrasts × p."""
        return self.estimates / self.standard_errors


@dataclass(frozen=True)
class WilksTest:
    """Wilks' lambda as Rao's F: exact for one or two contrasts or outcomes, and Hotelling's T² for one contrast."""

    statistic: float
    df1: float
    df2: float
    p_value: float


def fit_least_squares(
    design: np.ndarray, outcomes: np.ndarray, contrasts: np.ndarray, blocks: np.ndarray | None = None
) -> LeastSquares:
    """Regress `outcomes` (n × p) on `design` (n × q, of full rank), and estimate `contrasts` (any number × q).

    With `blocks` (n labels), each block has its own mean and permutations stay within blocks. The design must then
    hold neither an intercept nor anything else that is constant within blocks.
    """
    codes, n_means = np.zeros(len(design), dtype=int), 0
    if blocks is not None:
        codes = np.unique(blocks, return_inverse=True)[1]
        n_means = int(codes.max()) + 1
        design, outcomes = within_blocks(design, codes), within_blocks(outcomes, codes)
    basis, triangle = np.linalg.qr(design)
    effects = basis.T @ outcomes
    residuals = outcomes - basis @ effects
    df = len(design) - design.shape[1] - n_means
    weights = linalg.solve_triangular(triangle, contrasts.T, trans="T").T
    lengths = np.linalg.norm(weights, axis=1, keepdims=True)
    standard_errors = lengths * np.sqrt(np.einsum("ij,ij->j", residuals, residuals) / df)
    return LeastSquares(weights @ effects, standard_errors, residuals, df, basis, weights / lengths, effects, codes)


def within_blocks(values: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Subtract from each row of `values` the mean of its block."""
    _, codes, sizes = np.unique(blocks, return_inverse=True, return_counts=True)
    sums = np.add.reduceat(values[np.argsort(codes, kind="stable")], np.cumsum(sizes) - sizes)
    return values - (sums / sizes[:, None])[codes]


def permutation_maxima(
    fit: LeastSquares,
    n_resamples: int,
    rng: np.random.Generator,
    tested: np.ndarray | None = None,
    least_variances: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Return the largest absolute t statistic of each permutation, for `resampled_max_test`.

    This is the scheme of Freedman and Lane (1983), applied to each contrast with the same permutations: it permutes
    the residuals of the model without that contrast alone. Dropping all contrasts at once would let one real effect
    inflate the outcomes' correlation, and so weaken the adjustment of the others. `tested` (contrasts × p, boolean)
    limits the maximum to some statistics, and no residual variance counts as less than its outcome's `least_variances`.
    The permutations depend on `rng` and the blocks only, not on the outcomes.
    """
    n_subjects, n_columns = fit.basis.shape
    n_outcomes = fit.residuals.shape[1]
    along = fit.directions @ fit.effects
    totals = np.einsum("ij,ij->j", fit.residuals, fit.residuals) + along**2
    floors = np.maximum(1e-14 * totals, fit.df * least_variances)
    maxima = []
    for orders in permutations(fit.blocks, n_resamples, n_columns * max(n_subjects, n_outcomes), rng):
        # Permuting the narrow basis stands for permuting the wide residuals.
        permuted = fit.basis[orders].transpose(0, 2, 1).reshape(-1, n_subjects)
        shared = (permuted @ fit.residuals).reshape(len(orders), n_columns, n_outcomes)
        overlap = (permuted @ fit.basis).reshape(len(orders), n_columns, n_columns)
        largest = np.zeros(len(orders))
        for index, direction in enumerate(fit.directions):
            effects = shared + (overlap @ direction)[:, :, None] * along[index]
            left = np.maximum(totals[index] - np.einsum("bqp,bqp->bp", effects, effects), floors[index])
            squares = np.einsum("q,bqp->bp", direction, effects) ** 2 / left
            largest = np.maximum(largest, (squares if tested is None else squares[:, tested[index]]).max(axis=1))
        maxima.append(np.sqrt(largest * fit.df))
    return np.concatenate(maxima)


def wilks_test(fit: LeastSquares) -> WilksTest:
    """Test that all contrasts are zero in all outcomes, which must be linearly independent and at most `fit.df`."""
    statistic, df1, df2 = _rao_f(fit, _wilks_lambdas(fit, iter([np.arange(len(fit.basis))[None]])))
    return WilksTest(float(statistic[0]), df1, df2, float(special.fdtrc(df1, df2, statistic[0])))


def permuted_wilks_statistics(fit: LeastSquares, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
    """Return the statistic of `wilks_test` for each Freedman-Lane permutation."""
    return _rao_f(fit, _wilks_lambdas(fit, permutations(fit.blocks, n_resamples, fit.basis.size, rng)))[0]


def _wilks_lambdas(fit: LeastSquares, chunks: Iterator[np.ndarray]) -> np.ndarray:
    tested, nuisance = linalg.orth(fit.directions.T, rcond=1e-9), linalg.null_space(fit.directions, rcond=1e-9)
    whitened = np.linalg.qr(fit.residuals + fit.basis @ tested @ (tested.T @ fit.effects))[0]
    basis, kept = fit.basis @ np.hstack([nuisance, tested]), nuisance.shape[1]
    lambdas = []
    for orders in chunks:
        effects = basis[orders].transpose(0, 2, 1) @ whitened
        left = np.eye(basis.shape[1]) - effects @ effects.transpose(0, 2, 1)
        lambdas.append(np.linalg.det(left) / np.maximum(np.linalg.det(left[:, :kept, :kept]), 1e-300))
    return np.clip(np.concatenate(lambdas), 1e-300, 1)


def _rao_f(fit: LeastSquares, lambdas: np.ndarray) -> tuple[np.ndarray, float, float]:
    p, r = fit.residuals.shape[1], int(np.linalg.matrix_rank(fit.directions, tol=1e-9))
    power = np.sqrt((p**2 * r**2 - 4) / (p**2 + r**2 - 5)) if p * r > 2 else 1.0
    df1, df2 = float(p * r), float(power * (fit.df - (p - r + 1) / 2) - p * r / 2 + 1)
    return (lambdas ** (-1 / power) - 1) * df2 / df1, df1, df2
