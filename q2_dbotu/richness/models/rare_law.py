"""Engen's extended negative binomial law for the frequency counts of rare features, on a grid of its parameters.

The expected number of features with k reads is e·w_k, where w_k = Γ(k − σ) x^(k − 1) / (Γ(1 − σ) k!). A sample
may also hold u·e one-offs: features so rare that none is ever seen twice, as are many sequencing errors.
"""

from functools import cache, lru_cache

import numpy as np
from scipy.special import gammaln

EVEN_SIGMA = -2.0  # below this, counts cluster round their mean
_EVEN_WEIGHT = 0.08
_ONE_OFF_WEIGHT = 0.1
_LARGEST_LOG = 600
_BLOCK = 50  # counts whose weights are in memory at once


def count_weights(sigma: np.ndarray, x: np.ndarray, up_to: int) -> np.ndarray:
    """Return w_1 ... w_up_to, with shape (up_to, points)."""
    return np.cumprod(np.vstack([np.ones_like(x), _weight_ratios(sigma, x, np.arange(1, up_to))]), axis=0)


class RareLaw:
    """The prior's grid. `unit` is the count at which features become visible, and sets the scale of abundances."""

    def __init__(self, unit: int) -> None:
        families = [(_EVEN_WEIGHT, _even_family()), (1 - _EVEN_WEIGHT - _ONE_OFF_WEIGHT, _uneven_family())]
        if unit == 1:  # one-offs don't survive denoising
            families.append((_ONE_OFF_WEIGHT, _one_off_family()))
        self.sigma, rate, self.one_offs = np.hstack([points for _, points in families])
        # The weights sum to about (1 − x)^σ, which must not overflow.
        self.x = np.minimum(1 / (1 + rate / unit), -np.expm1(-_LARGEST_LOG / np.maximum(-self.sigma, 1)))
        self.log_prior = np.log(np.hstack([np.full(p.shape[1], weight / p.shape[1]) for weight, p in families]))
        self._terms = np.array([self.log_prior, np.log(self.x), np.log1p(self.one_offs)])
        self._distinct_sigma, self._sigma_index = np.unique(self.sigma, return_inverse=True)
        self._log_coefficients = cache(self._tabulate_coefficients)

    def sums(self, factors: np.ndarray) -> np.ndarray:
        """Return Σ_k factors[:, k − 1]·w_k, one-offs included, with shape (rows, points)."""
        sums = factors[:, :1] * self.one_offs + 1e-280  # never zero, so that its log exists
        first = np.ones_like(self.x)
        for start in range(0, factors.shape[1], _BLOCK):
            block = factors[:, start : start + _BLOCK]
            ratios = _weight_ratios(self.sigma, self.x, start + 1 + np.arange(block.shape[1]))
            weights = np.cumprod(np.vstack([first, ratios]), axis=0)
            sums += block @ weights[:-1]
            first = np.where(weights[-1] > 1e-200, weights[-1], 0)
        return sums

    def log_posterior(self, frequencies: np.ndarray, log_window_sum: np.ndarray) -> np.ndarray:
        """Return log prior + Σ f_k log(w_k / Z) at each point, for f_1, f_2, ... that are zero outside the window."""
        log_posterior = (self._log_coefficients(frequencies.size) @ frequencies).take(self._sigma_index)
        log_posterior += np.array([1, np.arange(frequencies.size) @ frequencies, frequencies[0]]) @ self._terms
        log_posterior -= frequencies.sum() * log_window_sum
        return log_posterior

    def _tabulate_coefficients(self, up_to: int) -> np.ndarray:
        """Return log w_1 ... log w_up_to at x = 1, with a row for each distinct σ."""
        counts, sigma = np.arange(1, up_to + 1), self._distinct_sigma[:, None]
        return gammaln(counts - sigma) - gammaln(1 - sigma) - gammaln(counts + 1)


@lru_cache(maxsize=8)
def rare_law(unit: int) -> RareLaw:
    return RareLaw(unit)


def _uneven_family() -> np.ndarray:
    """Return σ, 1/x − 1 and u as rows, as do the other two families."""
    return _combinations(_midpoints(EVEN_SIGMA, 1, 150), _log_midpoints(0.003, 3, 40), np.zeros(1))


def _even_family() -> np.ndarray:
    shape, mean, none = _combinations(_log_midpoints(0.5, 300, 40), _log_midpoints(0.1, 100, 100), np.zeros(1))
    return np.array([-shape, shape / mean, none])


def _one_off_family() -> np.ndarray:
    share_of_singletons = _midpoints(0, 1, 16)
    one_offs = share_of_singletons / (1 - share_of_singletons)
    return _combinations(_midpoints(0, 1, 24), _log_midpoints(0.003, 1, 10), one_offs)


def _combinations(*axes: np.ndarray) -> np.ndarray:
    return np.reshape(np.meshgrid(*axes), (len(axes), -1))


def _weight_ratios(sigma: np.ndarray, x: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return w_(k + 1) / w_k for each k of `counts`."""
    return (counts[:, None] - sigma) * x / (counts[:, None] + 1)


def _midpoints(low: float, high: float, points: int) -> np.ndarray:
    return low + (high - low) * (np.arange(points) + 0.5) / points


def _log_midpoints(low: float, high: float, points: int) -> np.ndarray:
    return np.exp(_midpoints(np.log(low), np.log(high), points))
