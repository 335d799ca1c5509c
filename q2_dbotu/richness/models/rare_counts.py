"""The default model, which fits the rare features alone: only they inform what was missed."""

from collections import Counter
from functools import lru_cache

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy.special import exprel

from q2_dbotu.richness.draws import N_DRAWS, count_at_score, draw_indices
from q2_dbotu.richness.models.detection import Detection
from q2_dbotu.richness.models.posterior import Posterior, draw_expected_reads, share_of_reads
from q2_dbotu.richness.models.rare_law import count_weights, rare_law
from q2_dbotu.richness.sample import Sample

# Windows end at these multiples of the reliable count. The first four are pooled; a thin one is widened.
_WINDOW_ENDS = np.array([4, 6, 10, 20, 35, 60, 100])
_POOLED_WINDOWS = 4
_MIN_FEATURES = 10
_SIGMA_MISFIT = 0.03
_MAX_SIGMA = 0.999
_EFFORT_ROUNDS = 3


def expected_new_features(
    singletons: np.ndarray | float, sigma: np.ndarray, x: np.ndarray, t: np.ndarray | float
) -> np.ndarray:
    """Return e·((1 + xt)^σ − 1) / (σx), the features first seen in t times as many further reads."""
    growth = np.log1p(x * t)
    return singletons / x * growth * exprel(sigma * growth)


class RareCountsPosterior(Posterior):
    """Draws of the law's parameters e, σ, x and u, pooled over several windows of low counts."""

    def __init__(self, sample: Sample, detection: Detection, rng: np.random.Generator) -> None:
        super().__init__(sample, rng)
        self._detection = detection
        self._ends, singletons, luck, sigma, self._x, one_offs = _windows(detection).draw(sample, rng)
        self._sigma = np.minimum(sigma + rng.normal(0, _SIGMA_MISFIT, N_DRAWS), _MAX_SIGMA)
        singletons *= luck * sample.reads / draw_expected_reads(sample, luck, rng)
        self._singletons = singletons
        self._one_offs = singletons * one_offs

        # Rows are the counts 0 ... c − 1, at which a feature can be missing from the table.
        self._low_counts = np.arange(detection.reliable_count)
        missed = 1 - detection.chance(self._low_counts)
        expected = singletons * count_weights(self._sigma, self._x, detection.reliable_count)
        self._removed = missed[1:, None] * expected[:-1]
        # By Good's identity, the features with k reads together expect (k + 1)·f_(k + 1) reads.
        self._masses = ((self._low_counts + 1) * missed)[:, None] * expected

        is_bounded = (self._sigma < 0) & (one_offs == 0)
        self.total = np.full(N_DRAWS, np.inf)
        if is_bounded.any():
            unseen = (singletons / (-self._sigma * self._x) + self._removed.sum(axis=0))[is_bounded]
            self.total[is_bounded] = sample.observed + count_at_score(unseen, unseen, self._scores[is_bounded])
        self.unseen_share = self._draw_unseen_share(rng)

    def replicate(self, rng: np.random.Generator) -> Sample:
        """Simulate the counts in a fitted window. The model says nothing of the others, which stay as they are."""
        draw = rng.integers(N_DRAWS, size=1)
        counts = np.arange(1, int(self._ends[draw[0]]) + 1)
        expected = self._singletons[draw] * count_weights(self._sigma[draw], self._x[draw], counts[-1])[:, 0]
        expected[0] += self._one_offs[draw[0]]
        rare = np.repeat(counts, rng.poisson(expected * self._detection.chance(counts)))
        observed = self.sample.feature_counts()
        return Sample.of(np.append(rare, observed[observed > counts[-1]]))

    def _draw_unseen_share(self, rng: np.random.Generator) -> np.ndarray:
        mean = self._masses.sum(axis=0)
        variance = (self._masses * (self._low_counts[:, None] + 1 - self._sigma) * self._x).sum(axis=0)
        unseen = rng.gamma(mean**2 / variance, variance / mean) + self._one_offs
        all_reads = self.sample.reads + self._low_counts[1:] @ self._removed
        return share_of_reads(unseen, mean + self._one_offs, all_reads)

    def _new_feature_moments(self, further: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        t = self._further_effort(further)
        mean = expected_new_features(self._singletons, self._sigma, self._x, t) + self._one_offs * t
        if self._detection.is_denoised:
            mean += self._removed.sum(axis=0) - self._grown(self._removed, t)
        mean = np.clip(mean, 0, further)
        return mean, mean * (1 - mean / np.maximum(further, 1))

    def _share_remaining(self, further: np.ndarray) -> np.ndarray:
        t = self._further_effort(further)
        later = self._grown(self._masses, t) / (1 + t)
        return (later + self._one_offs) / (self._masses.sum(axis=0) + self._one_offs)

    def _further_effort(self, further: np.ndarray) -> np.ndarray:
        """Return t, the multiple of the sample's sequencing that adds `further` reads to the table.

        Deeper sequencing also brings back the reads of features that were dropped, so it takes a little less.
        """
        t = further / self.sample.reads
        if self._detection.is_denoised:
            dropped = self._low_counts[1:, None] * self._removed
            sequenced = self.sample.reads + dropped.sum(axis=0)
            for _ in range(_EFFORT_ROUNDS):
                t = (self.sample.reads + further + self._grown(dropped, t)) / sequenced - 1
        return np.maximum(t, 0)

    def _grown(self, amounts: np.ndarray, t: np.ndarray) -> np.ndarray:
        """Return Σ_k amounts[k − 1]·(1 + t)^k·(1 + xt)^(σ − k): each term grows as the features with k reads do."""
        growth = 1 + self._x * t
        ratio = (1 + t) / growth
        return growth**self._sigma * ratio * polyval(ratio, amounts, tensor=False)


class _Windows:
    """The windows of counts that are fitted, with what all samples of a table share."""

    def __init__(self, detection: Detection) -> None:
        reliable = detection.reliable_count
        self._law = rare_law(reliable)
        self._ends = _WINDOW_ENDS * reliable
        counts = np.arange(1, self._ends[-1] + 1)
        chances = detection.chance(counts)
        # Detection of the lowest counts differs between samples, so they are left out.
        self._is_fitted = (counts > reliable / 2) & (chances > 0)
        in_window = (counts <= self._ends[:, None]) * self._is_fitted * chances
        sums = self._law.sums(np.vstack([in_window, counts * (1 - chances)]))
        self._sums, self._removed_reads = sums[:-1], sums[-1]
        self._log_sums = np.log(self._sums)
        self._is_denoised = detection.is_denoised

    def draw(self, sample: Sample, rng: np.random.Generator) -> np.ndarray:
        """Return draws of the window's end, the mean of e, e's ratio to that mean, σ, x and u, as rows."""
        frequencies = sample.frequencies(self._ends[-1]) * self._is_fitted
        features = np.cumsum(frequencies)[self._ends - 1]
        narrowest = min(int(features.searchsorted(_MIN_FEATURES)), len(self._ends) - 1)
        draws = []
        for window, repeats in Counter(max(window, narrowest) for window in range(_POOLED_WINDOWS)).items():
            size = repeats * N_DRAWS // _POOLED_WINDOWS
            log_posterior = self._law.log_posterior(frequencies[: self._ends[window]], self._log_sums[window])
            if self._is_denoised:
                # A pipeline keeps most reads. Without this prior, a few features could imply any number of lost ones.
                log_posterior -= (features[window] + 0.5) * self._removed_reads / self._sums[window] / sample.reads
            points = draw_indices(rng, log_posterior, size)
            singletons = (features[window] + 0.5) / self._sums[window, points]
            luck = rng.gamma(features[window] + 0.5, size=size) / (features[window] + 0.5)
            shape = (self._law.sigma[points], self._law.x[points], self._law.one_offs[points])
            draws.append([np.full(size, self._ends[window]), singletons, luck, *shape])
        return np.concatenate(draws, axis=1)


@lru_cache(maxsize=8)
def _windows(detection: Detection) -> _Windows:
    return _Windows(detection)
