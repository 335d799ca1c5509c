"""Inverses and roots of symmetric matrices."""

import numpy as np
from scipy.linalg import lapack

_SINGULAR = 1e-12  # an eigenvalue of the information, scaled to a unit diagonal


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


def matrix_power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    """Return the symmetric power of one positive definite matrix."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, 1e-16) ** exponent) @ vectors.T


def square_root(covariance: np.ndarray) -> np.ndarray:
    """Return an R whose R Rᵀ is a covariance matrix, however far apart its variables' units are."""
    spreads = np.sqrt(np.where(np.diag(covariance) > 0, np.diag(covariance), 1))
    return spreads[:, None] * matrix_power(covariance / np.outer(spreads, spreads), 0.5)
