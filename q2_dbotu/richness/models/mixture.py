"""A mixture of a rare and a dominant component, each the Poisson form of a symmetric Dirichlet distribution."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, ndtr

from q2_dbotu.richness.draws import N_DRAWS, draw_indices, draw_seen_features, relative_weights
from q2_dbotu.richness.models.posterior import Posterior, draw_expected_reads, share_of_reads
from q2_dbotu.richness.sample import Sample

_LOWEST_SHAPES = np.array([[0.01], [0.1]])  # rare, dominant
_SHAPE_RANGE = 100
_LOWEST_SCALE = 0.02
_PRIOR_EDGE = 2  # within this factor of a lowest value, the prior limits the total and the data don't
_PARAMETERS = 5
_PARTICLES = 400
_MOVES = 4
_GROUP_RATIO = 1.25  # counts this close are scored together


@dataclass(frozen=True)
class Components:
    """Each component's gamma distribution and its share of the seen features, with shape (2, draws)."""

    shape: np.ndarray
    scale: np.ndarray
    share: np.ndarray

    @classmethod
    def from_scores(cls, scores: np.ndarray, highest_scale: float) -> "Components":
        """Map standard normal scores, with shape (5, draws), to log-uniform shapes and scales and a uniform share."""
        uniform = np.clip(ndtr(scores), 1e-9, 1 - 1e-9)
        return cls(
            _LOWEST_SHAPES * np.exp(np.log(_SHAPE_RANGE) * uniform[:2]),
            _LOWEST_SCALE * np.exp(np.log(highest_scale / _LOWEST_SCALE) * uniform[2:4]),
            np.array([uniform[4], 1 - uniform[4]]),
        )

    @classmethod
    def from_prior(cls, rng: np.random.Generator, highest_scale: float) -> "Components":
        return cls.from_scores(rng.standard_normal((_PARAMETERS, 1)), highest_scale)

    @property
    def unseen_per_seen(self) -> np.ndarray:
        return 1 / np.expm1(self.shape * np.log1p(self.scale))

    @property
    def unseen_scale(self) -> np.ndarray:
        """The gamma scale of a feature's expected reads, given that it had none."""
        return self.scale / (1 + self.scale)

    @property
    def is_at_prior_edge(self) -> np.ndarray:
        return (self.shape[0] < _PRIOR_EDGE * _LOWEST_SHAPES[0]) | (self.scale < _PRIOR_EDGE * _LOWEST_SCALE).any(
            axis=0
        )

    def draw_seen(self, rng: np.random.Generator, features: int, draw: int) -> np.ndarray:
        """Return the reads and the expected reads of seen features, as rows."""
        sizes = rng.multinomial(features, self.share[:, draw])
        parts = zip(sizes, self.shape[:, draw], self.scale[:, draw], strict=True)
        return np.hstack([draw_seen_features(rng, *part) for part in parts])

    def log_likelihood(self, counts: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Return the log likelihood of the mixture of zero-truncated negative binomials, up to a constant."""
        shape = self.shape[..., None]
        constant = np.log(self.share * self.unseen_per_seen) - gammaln(self.shape)
        log_mass = gammaln(counts + shape) + counts * np.log(self.unseen_scale)[..., None] + constant[..., None]
        rare, dominant = log_mass
        # This is np.logaddexp, which takes several times as long.
        log_sum = np.maximum(rare, dominant) + np.log(1 + np.exp(np.maximum(-np.abs(rare - dominant), -40)))
        return (log_sum - gammaln(counts + 1)) @ features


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

    def replicate(self, rng: np.random.Generator) -> Sample:
        return Sample.of(self._parts.draw_seen(rng, self.sample.observed, int(rng.integers(N_DRAWS)))[0])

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
    _, group = np.unique(np.floor(np.log(sample.counts) / np.log(_GROUP_RATIO)), return_inverse=True)
    features = np.bincount(group, sample.features)
    counts = np.bincount(group, sample.features * sample.counts) / features

    def log_likelihood(scores: np.ndarray) -> np.ndarray:
        return Components.from_scores(scores, highest_scale).log_likelihood(counts, features)

    scores = rng.standard_normal((_PARAMETERS, _PARTICLES))
    fit = log_likelihood(scores)
    remaining = 1.0
    while remaining > 0:
        step = _tempering_step(fit, remaining)
        remaining -= step
        survivors = draw_indices(rng, step * fit, _PARTICLES)
        scores, fit = scores[:, survivors], fit[survivors]
        for _ in range(_MOVES):
            # Differential evolution: differences between particles have the posterior's own shape.
            jumps = scores[:, rng.permutation(_PARTICLES)] - scores[:, rng.permutation(_PARTICLES)]
            proposed = scores + jumps * rng.uniform(0.05, 0.8, _PARTICLES) + rng.normal(0, 1e-3, scores.shape)
            proposed_fit = log_likelihood(proposed)
            log_ratio = (1 - remaining) * (proposed_fit - fit) + (scores**2 - proposed**2).sum(axis=0) / 2
            accepted = -rng.exponential(size=_PARTICLES) < log_ratio
            scores, fit = np.where(accepted, proposed, scores), np.where(accepted, proposed_fit, fit)
    return scores


def _tempering_step(fit: np.ndarray, remaining: float) -> float:
    """Return the longest step towards the posterior that leaves two fifths of the particles effective."""
    step = remaining
    while (weights := relative_weights(step * fit)).sum() ** 2 < 0.4 * _PARTICLES * (weights @ weights):
        step /= 1.5
    return step
