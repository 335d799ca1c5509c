"""One contrast, for all features: the scores observed, and those of arrangements at random.

Each contrast is normalised from its own samples, or one unrelated group, such as mock communities, would leave the
others with no shared features. Features are taken in blocks, the reference features first, since the rest are measured
against them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from q2_dbotu.latent.groups.arrangements import arrange
from q2_dbotu.latent.groups.centre import commonest
from q2_dbotu.latent.groups.evidence import Scores
from q2_dbotu.latent.groups.normalisation import normalise
from q2_dbotu.latent.groups.regression import PRIOR_DF, TINY, Model, standardised, typical_variance
from q2_dbotu.latent.groups.scores import AbundanceTest, PresenceTest, Slopes
from q2_dbotu.latent.groups.thinning import Detections
from q2_dbotu.stats.design import Contrast, Design

Advance = Callable[[int], object]

_DEPTH_PENALTY = 1.0  # what is left of the differences in depth has a slope between −1 and 1
_SPREAD_PRIOR_DF = 6
_CELLS_AT_ONCE, _MOST_FEATURES_AT_ONCE = 2**20, 256


@dataclass(frozen=True)
class Reference:
    """What the reference features say: the typical variance, and each arrangement's commonest slope."""

    variance: float
    slopes: np.ndarray
    slope_variances: np.ndarray


@dataclass(frozen=True)
class Observed:
    """The tested features' scores, as one row, and what they were measured against."""

    scores: Scores
    reference: Reference


class Comparison:
    """A contrast of the `features`, which are columns of `counts` (all samples of the design × all features)."""

    def __init__(self, counts: sparse.csr_matrix, features: np.ndarray, design: Design, contrast: Contrast) -> None:
        self.contrast, self.features = contrast, features
        self.arrangements = arrange(design, contrast)
        self._is_within = contrast.varies_within_subjects
        self.counts = counts[contrast.rows].T.tocsr()
        nuisance = standardised(contrast.nuisance)
        whole = np.column_stack([nuisance, self.arrangements.column])
        self.normalisation = normalise(self.counts, whole, 1)
        self.depth_removed = self.normalisation.thinning.share_removed(whole)
        self.covariates = Model(nuisance, np.zeros(nuisance.shape[1]), self.arrangements.subjects)
        targets = self.normalisation.thinning.targets
        self.model = self.covariates.extended(targets - targets.mean(), _DEPTH_PENALTY)

    def blocks(self, features: np.ndarray) -> list[np.ndarray]:
        size = int(np.clip(_CELLS_AT_ONCE // self.model.design.size, 8, _MOST_FEATURES_AT_ONCE))
        return [features[start : start + size] for start in range(0, len(features), size)]

    def observed(self, advance: Advance) -> Observed:
        """Score the data, averaged over all thinnings.

        The scores are lowered where the arrangements would understate their noise: where the samples that weigh most
        also vary most, where few features give the commonest slope, and where subjects agree more closely than the
        spread of their samples allows.
        """
        coefficients = self.arrangements.observed[None]
        rows, usual_ratio = np.empty((4, 1, len(self.features))), None
        for places, presence, abundance, reference in self._tests(coefficients, self.normalisation.averaged, advance):
            slopes = abundance.slopes(coefficients, reference.variance).less(reference.slopes)
            variances, df = abundance.robust_variances()
            ratios = variances * slopes.precisions[0]
            usual_ratio = usual_ratio or max(1.0, float(df @ ratios / (df.sum() + TINY)))
            slopes = _widened(slopes, ratios, df, usual_ratio, reference.slope_variances)
            block = np.array([*presence.scores(coefficients), slopes.normal_scores(), slopes.precisions])
            block[0] *= self._discounts(presence)
            block[2] *= self._discounts(abundance)
            rows[..., places[places >= 0]] = block[..., places >= 0]
        return Observed(Scores(*rows), reference)

    def resampled(self, n_resamples: int, rng: np.random.Generator, advance: Advance) -> tuple[np.ndarray, np.ndarray]:
        """Return the log Bayes factors of arrangements at random, resamples × features, and their sums.

        They are of one thinning. Averages would not be exchangeable, since they are quieter in deep samples.
        """
        coefficients = self.arrangements.draw(n_resamples, rng)
        factors, sums = np.empty((n_resamples, len(self.features)), dtype=np.float32), np.zeros(n_resamples)
        tests = self._tests(coefficients, lambda counts: self.normalisation.drawn(counts, rng), advance)
        for places, presence, abundance, reference in tests:
            slopes = abundance.slopes(coefficients, reference.variance).less(reference.slopes)
            scores = Scores(*presence.scores(coefficients), slopes.normal_scores(), slopes.precisions)
            factors[:, places[places >= 0]] = scores.log_bayes_factors()[:, places >= 0]
            sums += scores.small_changes() @ (places >= 0).astype(np.float32)
        return factors, sums

    def _tests(
        self, coefficients: np.ndarray, detect: Callable[[np.ndarray], Detections], advance: Advance
    ) -> Iterator[tuple[np.ndarray, PresenceTest, AbundanceTest, Reference]]:
        """Yield each block's places among the tested features, with −1 for any other, and its tests."""
        references, reference = self.normalisation.references, None
        places = np.full(self.counts.shape[0], -1)
        places[self.features] = np.arange(len(self.features))
        for block in [references, *self.blocks(np.setdiff1d(self.features, references))]:
            detections = detect(self.counts[block].toarray())
            abundance = AbundanceTest(detections, self.model, self.arrangements)
            reference = reference or self._reference(abundance, coefficients)
            yield places[block], PresenceTest(detections, self.model, self.arrangements), abundance, reference
            advance(np.count_nonzero(places[block] >= 0))

    def _discounts(self, test: PresenceTest | AbundanceTest) -> np.ndarray:
        # Thinning also removes a chance difference in size, so that the covariate can no longer adjust for it.
        discounts = 1 / np.sqrt(1 + self.depth_removed * test.explained_by_depth())
        return discounts * test.share_shown() if self._is_within else discounts

    def _reference(self, test: AbundanceTest, coefficients: np.ndarray) -> Reference:
        variance = typical_variance(test.variances, test.df)
        if self.normalisation.by_shares:
            return Reference(variance, *np.zeros((2, len(coefficients), 1), dtype=coefficients.dtype))
        slopes = test.slopes(coefficients, variance)
        return Reference(variance, *commonest(slopes.estimates, slopes.precisions, np.zeros_like(coefficients[:, :1])))


def _widened(slopes: Slopes, ratios: np.ndarray, df: np.ndarray, usual_ratio: float, added: np.ndarray) -> Slopes:
    """Raise the slopes' variances towards the robust ones, which are `ratios` times as large and have `df`.

    Each ratio is shrunk to the usual one, and never falls below it. The more it exceeds 1, the more the variance
    rests on the few samples that weigh most.
    """
    shrunk = np.maximum((df * ratios + _SPREAD_PRIOR_DF * usual_ratio) / (df + _SPREAD_PRIOR_DF), usual_ratio)
    left = 1 / (1 / shrunk / slopes.df + (1 - 1 / shrunk) / np.minimum(df + PRIOR_DF, slopes.df))
    return Slopes(slopes.estimates, 1 / (shrunk / slopes.precisions + added), left)
