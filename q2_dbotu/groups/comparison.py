"""One contrast, for all features: the scores observed, and those of arrangements at random.

Each contrast is normalised from its own samples, or one unrelated group, such as mock communities, would leave the
others with no shared features. Features are taken in blocks, the reference features first, since they give the typical
variance.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from q2_dbotu.abundance.normalisation import normalise
from q2_dbotu.abundance.thinning import Detections
from q2_dbotu.groups.arrangements import arrange
from q2_dbotu.groups.evidence import Scores
from q2_dbotu.groups.scores import AbundanceTest, PresenceTest, Slopes
from q2_dbotu.groups.switches import Switches
from q2_dbotu.stats.regression import TINY, LinearModel, typical_variance
from q2_dbotu.study.design import Contrast, Design

Advance = Callable[[int], object]

_DEPTH_PENALTY = 1.0  # what is left of the differences in depth has a slope between −1 and 1
_SPREAD_PRIOR_DF = 6  # the weight of the usual ratio of spreads in a feature's own
_CELLS_AT_ONCE, _MOST_FEATURES_AT_ONCE = 2**20, 128


@dataclass(frozen=True)
class Observed:
    """The tested features' scores and log Bayes factors, as one row, their sum, and the references' variance."""

    scores: Scores
    factors: np.ndarray
    summed: float
    typical_variance: float


@dataclass(frozen=True)
class _Block:
    """Some features' tests. `places` are their places among the tested features, and −1 for a mere reference."""

    places: np.ndarray
    presence: PresenceTest
    abundance: AbundanceTest
    slopes: Slopes
    typical_variance: float

    def store(self, values: np.ndarray, into: np.ndarray) -> None:
        into[..., self.places[self.places >= 0]] = values[..., self.places >= 0]


class Comparison:
    """A contrast of the `features`, which are columns of `counts` (all samples of the design × all features).

    Attributes
    ----------
    counts : all features × the contrast's samples
    covariates, whole_model
        The model without the tested column, and with it.
    """

    def __init__(self, counts: sparse.csr_matrix, features: np.ndarray, design: Design, contrast: Contrast) -> None:
        self.contrast, self.features = contrast, features
        self.arrangements = arrange(design, contrast)
        self.counts = counts[contrast.rows].T.tocsr()
        self.covariates = LinearModel.of(contrast.nuisance, self.arrangements.subjects)
        self.whole_model = self.covariates.extended(self.arrangements.column)
        self.normalisation = normalise(self.counts, self.whole_model, 1)
        thinning = self.normalisation.thinning
        self._model = self.covariates.extended(thinning.targets - thinning.targets.mean(), _DEPTH_PENALTY)
        self._depth_removed = thinning.share_removed(self.whole_model)
        self._varies_within_subjects = self.arrangements.subjects.vary(contrast.tested).any()
        # Abundant features weigh more in the global test, though less than in Bray-Curtis distances.
        self.reads = np.ravel(self.counts.sum(axis=0))
        self._weights = (self.counts.sqrt() @ self.reads**-0.5)[features] / len(self.reads)
        n_subjects, n_columns = len(self.arrangements.subjects.sizes), self._model.design.shape[1]
        self._switches = Switches.of(self.counts[features], self.reads, n_subjects, n_columns)

    def blocks(self, features: np.ndarray, n_together: int = 0) -> list[np.ndarray]:
        """Split features into blocks that bound memory. The first holds at least `n_together`."""
        size = int(np.clip(_CELLS_AT_ONCE // self._model.n_cells, 8, _MOST_FEATURES_AT_ONCE))
        return np.split(features, range(max(size, n_together), len(features), size))

    def observed(self, advance: Advance) -> Observed:
        """Score the data, averaged over all thinnings.

        The scores are lowered wherever the arrangements would understate their noise.
        """
        coefficients, n_references = self.arrangements.observed[None], len(self.normalisation.references)
        rows, usual_ratio = np.empty((4, 1, len(self.features))), None
        for block in self._tests(coefficients, self.normalisation.averaged, advance):
            variances, df = block.abundance.robust_variances()
            ratios = variances * block.slopes.precisions[0]
            usual_ratio = usual_ratio or max(1.0, np.average(ratios[:n_references], weights=df[:n_references] + TINY))
            slopes = _widened(block.slopes, ratios, df, usual_ratio, self.normalisation.variance)
            values = np.array([*block.presence.scores(coefficients), slopes.normal_scores(), slopes.precisions])
            values[0] *= self._discounts(block.presence)
            if self.contrast.interaction is not None and self.arrangements.subjects.repeat:
                # A small group's own fit can understate how much its subjects' trends vary.
                values[0] *= block.presence.share_pooled()
            values[2] *= self._discounts(block.abundance)
            block.store(values, rows)
        scores = Scores(*rows)
        factors = self._factors(scores, np.arange(len(self.features)))
        return Observed(scores, factors, float(scores.both[0] ** 2 @ self._weights), block.typical_variance)

    def resampled(self, n_resamples: int, rng: np.random.Generator, advance: Advance) -> tuple[np.ndarray, np.ndarray]:
        """Return the log Bayes factors of arrangements at random, resamples × features, and their summed scores.

        They are of one thinning. Averages would not be exchangeable, since they are quieter in deep samples.
        """
        coefficients = self.arrangements.draw(n_resamples, rng)
        factors, sums = np.empty((n_resamples, len(self.features)), dtype=np.float32), np.zeros(n_resamples)
        weights = np.append(self._weights, 0).astype(np.float32)
        for block in self._tests(coefficients, lambda counts: self.normalisation.drawn(counts, rng), advance):
            scores = Scores(*block.presence.scores(coefficients), block.slopes.normal_scores(), block.slopes.precisions)
            block.store(self._factors(scores, block.places), factors)
            sums += scores.both**2 @ weights[block.places]
        return factors, sums

    def _factors(self, scores: Scores, places: np.ndarray) -> np.ndarray:
        return np.maximum(scores.log_bayes_factors(), self._switches.log_bayes_factors(scores.presence, places))

    def _tests(
        self, coefficients: np.ndarray, detect: Callable[[np.ndarray], Detections], advance: Advance
    ) -> Iterator[_Block]:
        references, typical = self.normalisation.references, None
        places, first = np.full(self.counts.shape[0], -1), slice(len(references))
        places[self.features] = np.arange(len(self.features))
        for rows in self.blocks(np.append(references, np.setdiff1d(self.features, references)), len(references)):
            detections = detect(self.counts[rows].toarray())
            abundance = AbundanceTest(detections, self._model, self.arrangements)
            typical = typical or typical_variance(abundance.variances[first], abundance.df[first])
            presence = PresenceTest(detections, self._model, self.arrangements)
            yield _Block(places[rows], presence, abundance, abundance.slopes(coefficients, typical), typical)
            advance(np.count_nonzero(places[rows] >= 0))

    def _discounts(self, test: PresenceTest | AbundanceTest) -> np.ndarray:
        # Thinning also removes a chance difference in size, so that the covariate can no longer adjust for it.
        discounts = 1 / np.sqrt(1 + self._depth_removed * test.explained_by_depth())
        # Sign flips take each subject's difference as symmetric, which it isn't where its replicates are unequal.
        return discounts * test.share_shown() if self._varies_within_subjects else discounts


def _widened(slopes: Slopes, ratios: np.ndarray, df: np.ndarray, usual_ratio: float, added: float) -> Slopes:
    """Allow for unequal spread, and for the `added` variance of the normalisation.

    The robust variances are `ratios` times the pooled ones, and have `df`. Each ratio is shrunk to the usual one, and
    never falls below it. The more it exceeds 1, the more the variance rests on the few samples that weigh most.
    """
    shrunk = np.maximum((df * ratios + _SPREAD_PRIOR_DF * usual_ratio) / (df + _SPREAD_PRIOR_DF), usual_ratio)
    left = 1 / (1 / shrunk / slopes.df + (1 - 1 / shrunk) / np.minimum(df + 1, slopes.df))
    return replace(slopes, precisions=1 / (shrunk / slopes.precisions + added), df=left)
