"""The laws of abundance that a sample's rare features may follow, on one grid.

A law says how many features expect each number of reads in the sample, up to a common factor. Whatever is counted
in a sample, at its own depth or another, then has an expectation that is a sum over those rates.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import expit, gammaln

HIGHEST_COUNT = 400  # the rates lie too far apart to resolve higher ones
_STEP = 0.1
_LOG_RATES = np.arange(-14, 6.35, _STEP)
RATES = np.exp(_LOG_RATES)
_SMOOTHING = 1.0  # grid points


@dataclass(frozen=True)
class _Family:
    """`features` has axes for the shape, then for the location, which moves by `step` in log reads, then the rates."""

    weight: float
    features: np.ndarray
    step: np.ndarray | float

    @property
    def shape(self) -> tuple[int, ...]:
        return self.features.shape[:-1]


class Laws:
    """Engen's extended negative binomial laws and lognormal laws, each with and without one-offs, and Pareto laws.

    The families' weights and ranges were chosen on held-out reads of bci, global-patterns, lulu and miseq-sop-raw.

    Attributes
    ----------
    features : ndarray of shape (laws, rates)
        Scaled so that one feature is expected to have from 1 to `HIGHEST_COUNT` reads.
    frequencies : ndarray of shape (laws, HIGHEST_COUNT)
        The features expected to have 1, 2, ... reads.
    """

    def __init__(self) -> None:
        self._families = [_engen_family(), _one_off_family(), _lognormal_family(), _pareto_family(), _stray_family()]
        features = np.vstack([family.features.reshape(-1, RATES.size) for family in self._families]) + 1e-100
        frequencies = features @ poisson_chances(RATES, np.arange(1, HIGHEST_COUNT + 1))
        seen = frequencies.sum(axis=1, keepdims=True)
        self.features, self.frequencies = features / seen, np.maximum(frequencies / seen, 1e-30)
        self.log_frequencies = np.ascontiguousarray(np.log(self.frequencies).T, dtype=np.float32)
        self.prior = self._by_law([family.weight / np.prod(family.shape) for family in self._families])
        self.has_strays = self._by_law([family is self._families[-1] for family in self._families])

    def deepened(self, log_factor: float) -> np.ndarray:
        """Return the index of the law nearest to each one, once the reads are multiplied by a factor."""
        column, last, step = self._locations
        return np.arange(column.size) - column + np.clip(column + (log_factor / step).round().astype(int), 0, last)

    def smoothed(self, weights: np.ndarray) -> np.ndarray:
        """Spread each row of weights a little over the neighbouring laws of each family."""
        ends = np.cumsum([np.prod(family.shape) for family in self._families])
        parts = []
        for family, part in zip(self._families, np.split(weights, ends[:-1], axis=1), strict=True):
            widths = [0, *[_SMOOTHING] * len(family.shape)]
            spread = gaussian_filter(part.reshape(-1, *family.shape), widths, truncate=2)
            parts.append(spread.reshape(part.shape))
        return np.hstack(parts)

    @cached_property
    def _locations(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return (
            self._by_law([np.arange(family.shape[-1]) for family in self._families]),
            self._by_law([family.shape[-1] - 1 for family in self._families]),
            self._by_law([family.step for family in self._families]),
        )

    def _by_law(self, values: list) -> np.ndarray:
        pairs = zip(values, self._families, strict=True)
        return np.concatenate([np.broadcast_to(value, family.shape).ravel() for value, family in pairs])


@cache
def laws() -> Laws:
    return Laws()


def poisson_chances(means: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the chance of each count, along a new last axis."""
    means = means[..., None]
    return np.exp(np.maximum(counts * np.log(means) - means - gammaln(counts + 1), -200))


def _engen_family() -> _Family:
    sigma = np.concatenate([np.linspace(-2, -0.6, 8), np.linspace(-0.48, 0.98, 38)])
    log_scale = np.linspace(-1.1, 6.5, 22)
    return _Family(0.48, _engen(sigma, log_scale), log_scale[1] - log_scale[0])


def _one_off_family() -> _Family:
    """One-offs are features so rare that none is ever seen twice, as are many sequencing errors."""
    log_scale = np.linspace(0, 6, 7)
    repeatable = _engen(np.linspace(0.03, 0.93, 11), log_scale)
    singletons = repeatable @ (RATES * np.exp(-RATES))
    share = np.linspace(0.05, 0.95, 10)[:, None, None]
    features = np.repeat(repeatable[None], share.size, axis=0)
    features[..., 0] += singletons * share / (1 - share) / RATES[0]
    return _Family(0.1, features, log_scale[1] - log_scale[0])


def _lognormal_family() -> _Family:
    spread = np.concatenate([[0.1, 0.25, 0.4], np.linspace(0.5, 4.5, 29)])[:, None]
    centre = np.linspace(-2.5 - 0.95 * spread[:, 0] ** 2, 5.5, 48, axis=1)
    features = np.exp(-0.5 * ((_LOG_RATES - centre[..., None]) / spread[..., None]) ** 2)
    return _Family(0.31, features, centre[:, 1:2] - centre[:, :1])


def _pareto_family() -> _Family:
    """Power laws that end at a rarest feature, as Zipf's does in a community of a given size."""
    power, log_rarest = np.linspace(0.4, 1.6, 7)[:, None, None], np.linspace(-3.6, 0.4, 17)
    features = RATES**-power * expit(8 * (_LOG_RATES - log_rarest[:, None]))
    return _Family(0.05, features, log_rarest[1] - log_rarest[0])


def _stray_family() -> _Family:
    """A few common features, as in a mock or a library made from few templates, and stray reads that never repeat."""
    spread, centre = np.linspace(0.3, 1.3, 6)[:, None, None], np.linspace(0.5, 5.5, 13)
    common = np.exp(-0.5 * ((_LOG_RATES - centre[:, None]) / spread) ** 2)
    strays = np.geomspace(0.02, 5, 10)[:, None, None]  # for each common feature
    features = np.repeat(common[None], strays.size, axis=0)
    features[..., 0] += common.sum(axis=-1) * strays / RATES[0]
    return _Family(0.06, features, centre[1] - centre[0])


def _engen(sigma: np.ndarray, log_scale: np.ndarray) -> np.ndarray:
    """Return rate^−σ·exp(−rate / scale). The lowest rate stands for all below it, and has their reads."""
    features = RATES ** -sigma[:, None, None] * np.exp(-RATES / np.exp(log_scale)[:, None])
    features[..., 0] /= -np.expm1(-(1 - sigma[:, None]) * _STEP)
    return features
