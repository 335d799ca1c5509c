"""How much each subject's samples count, so that a few subjects with many samples don't decide an effect.

As in a mixed model, each subject has an intercept of its own, and its own slope along what is tested. That only sets
the weights: the test takes every subject's spread from the data, so a wrong weight costs power and nothing else.
"""

from itertools import product

import numpy as np
from scipy import linalg

from q2_dbotu.stats.measures.constants import FANNING, INTERCEPT_VARIANCES, SLOPE_VARIANCES
from q2_dbotu.stats.regression import least_squares_fit
from q2_dbotu.stats.subjects import summing_matrix

_ROUNDING = 1e-9


class Whitening:
    """The inverse root of V = I + Z Zᵀ within each subject, where the columns of Z are the subjects' own `effects`."""

    def __init__(self, effects: np.ndarray, subjects: np.ndarray) -> None:
        self._effects, self._summing = effects, summing_matrix(subjects)
        self._codes = np.unique(subjects, return_inverse=True)[1]
        values, vectors = np.linalg.eigh(self._products(effects))
        roots = np.sqrt(1 + values.clip(0))
        self._kernels = (vectors / (roots * (1 + roots))[:, None]) @ vectors.swapaxes(1, 2)
        self.log_determinant = 2 * np.log(roots).sum()

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Turn samples × columns whose covariance is V into independent ones."""
        shared = self._kernels @ self._products(values)
        return values - sum(effect[:, None] * shared[self._codes, at] for at, effect in enumerate(self._effects.T))

    def _products(self, values: np.ndarray) -> np.ndarray:
        return np.stack([self._summing @ (effect[:, None] * values) for effect in self._effects.T], axis=1)


def fit_whitening(design: np.ndarray, outcomes: np.ndarray, subjects: np.ndarray, tested: np.ndarray) -> Whitening:
    """Choose one V for all outcomes, by restricted likelihood. `tested` are the design's columns that get slopes."""
    (n, q), slopes = design.shape, _slopes(design, subjects, tested)
    residuals = outcomes - least_squares_fit(design, outcomes)

    def deviance(whitening: Whitening) -> float:
        basis, triangle = np.linalg.qr(whitening(design))
        left = whitening(residuals)
        squares = ((left - basis @ (basis.T @ left)) ** 2).sum(axis=0)
        of_design = 2 * np.log(np.abs(np.diag(triangle))).sum()
        return whitening.log_determinant + of_design + (n - q) * np.log(squares + 1e-300).mean()

    variances = product(INTERCEPT_VARIANCES, SLOPE_VARIANCES if slopes.size else (0.0,))
    effects = (np.c_[np.full(n, (own + FANNING * along) ** 0.5), slopes * along**0.5] for own, along in variances)
    return min((Whitening(each, subjects) for each in effects), key=deviance)


def changes_estimates(whitening: Whitening, design: np.ndarray) -> bool:
    """Tell whether the weights matter. They don't where all subjects were sampled alike (Zyskind 1967)."""
    weighted = whitening(whitening(design / np.linalg.norm(design, axis=0)))
    return bool(np.abs(weighted - least_squares_fit(design, weighted)).max() > _ROUNDING)


def _slopes(design: np.ndarray, subjects: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """Return a basis, with mean squares of one, for what the tested columns that vary within subjects add."""
    _, firsts, codes = np.unique(subjects, return_index=True, return_inverse=True)
    varying = tested[(design[:, tested] != design[np.ix_(firsts[codes], tested)]).any(axis=0)]
    own, others = design[:, varying], np.delete(design, varying, axis=1)
    if not own.size:
        return own
    return np.sqrt(len(design)) * linalg.qr(own - least_squares_fit(others, own), mode="economic")[0]
