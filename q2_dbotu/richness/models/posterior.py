"""What every model says about the part of a community that a sample missed."""

from abc import ABC, abstractmethod

import numpy as np

from q2_dbotu.richness.draws import count_at_score, normal_scores
from q2_dbotu.richness.sample import Sample


class Posterior(ABC):
    """Posterior draws for one sample.

    Attributes
    ----------
    total : ndarray of shape (draws,)
        n, the features in the community; infinite in a draw that doesn't bound it.
    unseen_share : ndarray of shape (draws,)
        q, the share of the community that belongs to features not in the sample.
    """

    total: np.ndarray
    unseen_share: np.ndarray

    def __init__(self, sample: Sample, rng: np.random.Generator) -> None:
        self.sample = sample
        self._scores = normal_scores(rng)

    @property
    def unbounded_chance(self) -> float:
        return float(np.isinf(self.total).mean())

    def new_features(self, further_reads: float | np.ndarray) -> np.ndarray:
        """Return draws of l, the new features in further reads, with shape (*further_reads.shape, draws)."""
        further = np.asarray(further_reads, dtype=float)[..., None]
        counts = count_at_score(*self._new_feature_moments(further), self._scores)
        return np.minimum(counts, np.minimum(further, self._most_new()))

    def unseen_share_after(self, further_reads: float | np.ndarray) -> np.ndarray:
        """Return draws of the share still unseen after further reads, with shape (*further_reads.shape, draws)."""
        return self.unseen_share * self._share_remaining(np.asarray(further_reads, dtype=float)[..., None])

    def _most_new(self) -> np.ndarray | float:
        return self.total - self.sample.observed

    def replicate(self, rng: np.random.Generator) -> np.ndarray:
        """Simulate the counts of a sample like this one. A model with no law of abundance copies them."""
        return self.sample.feature_counts()

    @abstractmethod
    def _new_feature_moments(self, further: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and variance of l in each draw."""

    @abstractmethod
    def _share_remaining(self, further: np.ndarray) -> np.ndarray:
        """Return the part of q that each draw expects to stay unseen."""


def draw_expected_reads(sample: Sample, luck: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw the reads that a whole community expects under a Poisson model, whose depth is random.

    `luck` is each draw's ratio of expected to observed features. The unseen features expect about as many reads as
    there are singletons, and scale with it. Dividing by the result fixes the depth, which matters in shallow samples.
    """
    return luck * sample.singletons + rng.gamma(sample.reads - sample.singletons + 0.5, size=luck.size)


def share_of_reads(unseen: np.ndarray, expected_unseen: np.ndarray, all_reads: np.ndarray) -> np.ndarray:
    """Turn draws of the reads that unseen features expect into q. The seen features expect what the mean leaves."""
    return unseen / (unseen + np.maximum(all_reads - expected_unseen, 0.5))
