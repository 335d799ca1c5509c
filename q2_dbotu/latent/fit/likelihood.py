"""The Gaussian likelihood per subject, its derivatives and the information, for batches of points."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from q2_dbotu.latent.model.structure import Point, Slopes, Structure, flip

_SINGULAR = 1e-12  # an eigenvalue of the information, scaled to a unit diagonal


class Moments(NamedTuple):
    """Mean products of the outcomes y (batch × n × p) and the design x (n × q), which all members share."""

    yy: np.ndarray
    yx: np.ndarray
    xx: np.ndarray

    @classmethod
    def of(cls, outcomes: np.ndarray, design: np.ndarray) -> "Moments":
        n = len(design)
        return cls(flip(outcomes) @ outcomes / n, flip(outcomes) @ design / n, design.T @ design / n)

    def take(self, members: np.ndarray) -> "Moments":
        """Select members of the batch. A batch of one stands for every member."""
        return self if len(self.yy) == 1 else Moments(self.yy[members], self.yx[members], self.xx)

    def around(self, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean products of the residuals with themselves and with the design."""
        with_design = self.yx - mean @ self.xx
        return self.yy - mean @ flip(self.yx) - with_design @ flip(mean), with_design


class Derivatives(NamedTuple):
    """The gradient and Hessian of `discrepancy`, and the Hessian's expected value."""

    gradient: np.ndarray
    hessian: np.ndarray
    information: np.ndarray


def invert(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the inverses and the Cholesky pivots. Both are NaN for a matrix that is not positive definite."""
    inverses, pivots = np.full(matrices.shape, np.nan), np.full(matrices.shape[:2], np.nan)
    identity = np.eye(matrices.shape[1])
    # numpy's batched Cholesky fails as a whole if one member does.
    for index, matrix in enumerate(matrices):
        factor, inverse, failure = lapack.dposv(matrix, identity)
        if not failure:
            inverses[index], pivots[index] = inverse, factor.diagonal()
    return inverses, pivots


def matrix_power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    """Return the symmetric power of one positive definite matrix."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, 1e-16) ** exponent) @ vectors.T


def discrepancy(point: Point, moments: Moments) -> tuple[np.ndarray, np.ndarray]:
    """Return minus the log-likelihood per subject, without its constant, and Ω⁻¹. NaN marks an impossible point."""
    precision, pivots = invert(point.omega)
    spread, _ = moments.around(point.mean)
    return np.log(pivots).sum(axis=1) + 0.5 * np.einsum("bij,bij->b", precision, spread), precision


def gradient_by_cell(slopes: Slopes, by_mean: np.ndarray, by_omega: np.ndarray) -> np.ndarray:
    """Apply the chain rule to a function's derivatives with respect to M and to Ω."""
    return np.einsum("bpe,bpe->be", slopes.u, by_mean @ slopes.z + 2 * by_omega @ slopes.v)


def derivatives(structure: Structure, point: Point, precision: np.ndarray, moments: Moments) -> Derivatives:
    u, v, z = slopes = structure.slopes(point)
    spread, with_design = moments.around(point.mean)
    by_mean = -precision @ with_design
    by_omega = 0.5 * (precision - precision @ spread @ precision)
    products = uu, uv, vv = _products(slopes, precision)
    information = uu * vv + uv * flip(uv)
    # The Hessian is the information plus terms whose expected value is zero.
    excess = _half_trace(products, _products(slopes, -4 * by_omega))
    if moments.xx.any():
        information += uu * (flip(z) @ (moments.xx @ z))
        pull = flip(by_mean @ z)
        excess -= uu * (pull @ v) + uv * (pull @ u)
    curvature = structure.curvature(point, by_mean, by_omega)
    curvature[:, :, : structure.n_paths] /= 2
    excess[:, : structure.n_paths] += curvature
    return Derivatives(
        structure.pool(gradient_by_cell(slopes, by_mean, by_omega)),
        structure.pool_both(information + excess + flip(excess)),
        structure.pool_both(information),
    )


def information_by_cell(
    slopes: Slopes, precision: np.ndarray, xx: np.ndarray, shares: np.ndarray | None = None
) -> np.ndarray:
    """Return the expected information per subject, between free cells.

    `shares` (p) are the effective sample sizes over n, and weigh the covariance term: ½ tr(N W Ω_a W Ω_b). That is
    not symmetric in a and b when they differ, so both orders are averaged.
    """
    products = uu, uv, vv = _products(slopes, precision)
    of_mean = uu * (flip(slopes.z) @ (xx @ slopes.z))
    if shares is None:
        return of_mean + uu * vv + uv * flip(uv)
    half = _half_trace(products, _products(slopes, weigh(precision, shares)))
    return of_mean + half + flip(half)


def weigh(precision: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return (N W + W N) / 2."""
    return precision * (shares + shares[:, None]) / 2


def invert_information(information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return generalised inverses, and for each parameter whether the information leaves it undetermined."""
    diagonal = np.einsum("bii->bi", information)
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    scales = scale[:, :, None] * scale[:, None, :]
    scaled = information * scales
    inverses, _ = invert(scaled)
    undetermined = np.zeros(diagonal.shape, dtype=bool)
    for index in np.flatnonzero(~(np.einsum("bii->b", inverses) < 1 / _SINGULAR)):
        values, vectors = np.linalg.eigh(scaled[index])
        kept = values > _SINGULAR
        inverses[index] = (vectors[:, kept] / values[kept]) @ vectors[:, kept].T
        undetermined[index] = (vectors[:, ~kept] ** 2).sum(axis=1) > 1e-8
    return inverses * scales, undetermined


def _products(slopes: Slopes, middle: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    left = flip(middle @ slopes.u)
    return left @ slopes.u, left @ slopes.v, flip(middle @ slopes.v) @ slopes.v


def _half_trace(first: tuple[np.ndarray, ...], second: tuple[np.ndarray, ...]) -> np.ndarray:
    """Return the matrix that, added to its transpose, is ½ tr(H Ω_a W Ω_b), from the products through W and H."""
    return 0.25 * (first[0] * second[2] + first[2] * second[0]) + 0.5 * first[1] * flip(second[1])
