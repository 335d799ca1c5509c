"""A mixture of a rare and a dominant component, each the Poisson form of a symmetric Dirichlet distribution."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln, ndtr

from q2_dbotu.richness.draws import N_DRAWS, bounded, draw_indices, draw_seen_features, relative_weights
from q2_dbotu.richness.models.posterior import Posterior, draw_expected_reads, share_of_reads
from q2_dbotu.richness.sample import Sample

# The priors' ranges are wide by choice, and the sampler's sizes are set for speed.
# Shapes lie on a fine grid, so that the likelihood's gamma functions are worked out once for a sample.
_SHAPES = np.geomspace(0.01, 10, 900)
_SHAPES_EACH = 600
_FIRST_SHAPES = np.array([[0], [_SHAPES.size - _SHAPES_EACH]])  # rare, dominant
_LOWEST_SCALE = 0.02
_PRIOR_EDGE = 2  # within this factor of a lowest value, the prior limits the total and the data don't
_PARAMETERS = 5
_PARTICLES = 250  # the seed then moves a limit by about a twenty-fifth of its interval
_MOVES = 4
_GROUP_RATIO = 1.25  # counts this close are scored together


@dataclass(frozen=True)
class Components:
    """Each component's gamma distribution and its share of the seen features, with shape (2, draws)."""

    shape_index: np.ndarray
    scale: np.ndarray
    share: np.ndarray

    @classmethod
    def from_scores(cls, scores: np.ndarray, highest_scale: float) -> "Components":
        """Map standard normal scores, with shape (5, draws), to log-uniform shapes and scales and a uniform share."""
        uniform = bounded(ndtr(scores), 1e-9, 1 - 1e-9)
        return cls(
            _FIRST_SHAPES + (_SHAPES_EACH * uniform[:2]).astype(int),
            _LOWEST_SCALE * np.exp(np.log(highest_scale / _LOWEST_SCALE) * uniform[2:4]),
            np.array([uniform[4], 1 - uniform[4]]),
        )

    @classmethod
    def from_prior(cls, rng: np.random.Generator, highest_scale: float) -> "Components":
        return cls.from_scores(rng.standard_normal((_PARAMETERS, 1)), highest_scale)

    @cached_property
    def shape(self) -> np.ndarray:
        return _SHAPES[self.shape_index]

    @cached_property
    def unseen_per_seen(self) -> np.ndarray:
        return 1 / np.expm1(self.shape * np.log1p(self.scale))

    @cached_property
    def unseen_scale(self) -> np.ndarray:
        """The gamma scale of a feature's expected reads, given that it had none."""
        return self.scale / (1 + self.scale)

    @property
    def is_at_prior_edge(self) -> np.ndarray:
        return (self.shape[0] < _PRIOR_EDGE * _SHAPES[0]) | (self.scale.min(axis=0) < _PRIOR_EDGE * _LOWEST_SCALE)

    def draw_seen(self, rng: np.random.Generator, features: int, draw: int) -> np.ndarray:
        """Return the reads and the expected reads of seen features, as rows."""
        sizes = rng.multinomial(features, self.share[:, draw])
        parts = zip(sizes, self.shape[:, draw], self.scale[:, draw], strict=True)
        return np.hstack([draw_seen_features(rng, *part) for part in parts])


class MixtureLikelihood:
    """The mixture of zero-truncated negative binomials. Single precision has much faster logarithms."""

    def __init__(self, sample: Sample) -> None:
        _, group = np.unique(np.floor(np.log(sample.counts) / np.log(_GROUP_RATIO)), return_inverse=True)
        self._features = np.bincount(group, sample.features).astype(np.float32)
        counts = np.bincount(group, sample.features * sample.counts) / self._features
        shapes = _SHAPES[:, None]
        self._log_ways = (gammaln(counts + shapes) - gammaln(shapes) - gammaln(counts + 1)).astype(np.float32)
        self._powers = np.array([counts, np.ones(counts.size)], dtype=np.float32)

    def log(self, parts: Components) -> np.ndarray:
        """Return the log likelihood of each draw."""
        factors = np.log(np.stack([parts.unseen_scale, parts.share * parts.unseen_per_seen], axis=-1))
        log_masses = self._log_ways.take(parts.shape_index, axis=0)
        log_masses += factors.astype(np.float32) @ self._powers
        # This is np.logaddexp, which takes several times as long.
        larger = np.maximum(*log_masses)
        return ((larger + np.log(1 + np.exp(np.minimum(*log_masses) - larger))) @ self._features).astype(float)


class MixturePosterior(Posterior):
    def __init__(self, sample: Sample, rng: np.random.Generator, *, highest_scale: float | None = None) -> None:
        super().__init__(sample, rng)
        highest_scale = highest_scale or max(100.0, 10.0 * sample.counts[-1])
        particles = _sample_posterior(sample, highest_scale, rng)
        self._parts = parts = Components.from_scores(np.tile(particles, N_DRAWS // _PARTICLES), highest_scale)
        seen = rng.gamma(sample.observed + 0.5, size=N_DRAWS)
        expected_unseen = seen * parts.share * parts.unseen_per_seen
        self._unseen = rng.poisson(expected_unseen)
        self.total = np.where(parts.is_at_prior_edge, np.inf, sample.observed + self._unseen.sum(axis=0))
        self._masses = rng.gamma(self._unseen * parts.shape, parts.unseen_scale)
        self._all_mass = draw_expected_reads(sample, seen / (sample.observed + 0.5), rng)
        expected_mass = (expected_unseen * parts.shape * parts.unseen_scale).sum(axis=0)
        self.unseen_share = share_of_reads(self._masses.sum(axis=0), expected_mass, self._all_mass)

    def replicate(self, rng: np.random.Generator) -> np.ndarray:
        return self._parts.draw_seen(rng, self.sample.observed, int(rng.integers(N_DRAWS)))[0]

    def _new_feature_moments(self, further: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = -np.expm1(-self._parts.shape * self._log_growth(further))
        mean = (self._unseen * found).sum(axis=-2)
        variance = (self._unseen * found * (1 - found)).sum(axis=-2)
        return mean, variance * np.maximum(1 - mean / np.maximum(further, 1), 0)

    def _share_remaining(self, further: np.ndarray) -> np.ndarray:
        left = self._masses * np.exp(-(self._parts.shape + 1) * self._log_growth(further))
        return left.sum(axis=-2) / np.maximum(self._masses.sum(axis=0), 1e-300)

    def _log_growth(self, further: np.ndarray) -> np.ndarray:
        return np.log1p(self._parts.unseen_scale * (further / self._all_mass)[..., None, :])


def _sample_posterior(sample: Sample, highest_scale: float, rng: np.random.Generator) -> np.ndarray:
    """Return normal scores with shape (5, particles), by sequential Monte Carlo from the prior to the posterior."""
    likelihood = MixtureLikelihood(sample)

    def log_likelihood(scores: np.ndarray) -> np.ndarray:
        return likelihood.log(Components.from_scores(scores, highest_scale))

    scores = rng.standard_normal((_PARAMETERS, _PARTICLES))
    fit = log_likelihood(scores)
    remaining = 1.0
    while remaining > 0:
        step = _tempering_step(fit, remaining)
        remaining -= step
        survivors = draw_indices(rng, step * fit, _PARTICLES)
        scores, fit = scores[:, survivors], fit[survivors]
        lengths, luck = rng.random((2, _MOVES, _PARTICLES))
        jitters = rng.uniform(-2e-3, 2e-3, (_MOVES, _PARAMETERS, 1))
        for length, jitter, threshold in zip(0.05 + 0.75 * lengths, jitters, np.log1p(-luck), strict=True):
            # Differential evolution: differences between particles have the posterior's own shape.
            others = scores.take(rng.permutation(_PARTICLES + 1), axis=1, mode="wrap")
            proposed = scores + (others[:, 1:] - others[:, :-1]) * length + jitter
            proposed_fit = log_likelihood(proposed)
            log_ratio = (1 - remaining) * (proposed_fit - fit) + (scores**2 - proposed**2).sum(axis=0) / 2
            accepted = threshold < log_ratio
            scores, fit = np.where(accepted, proposed, scores), np.where(accepted, proposed_fit, fit)
    return scores


def _tempering_step(fit: np.ndarray, remaining: float) -> float:
    """Return the longest step towards the posterior that leaves a third of the particles effective."""
    # A longer step would leave half of them next to no weight.
    step = min(remaining, 3 / (fit.max() - np.partition(fit, _PARTICLES // 2)[_PARTICLES // 2] + 1e-9))
    while (weights := relative_weights(step * fit)).sum() ** 2 < _PARTICLES / 3 * (weights @ weights):
        step /= 1.3
    return step
