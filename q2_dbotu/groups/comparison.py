"""One contrast, for all features: the scores observed, and those of arrangements at random.

Each contrast is normalised from its own samples, or one unrelated group, such as mock communities, would leave the
others with no shared features. Features are taken in blocks, which bound memory.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from q2_dbotu.abundance.normalisation import Normalisation
from q2_dbotu.abundance.thinning import Detections
from q2_dbotu.groups import constants
from q2_dbotu.groups.arrangements import arrange
from q2_dbotu.groups.evidence import Scores
from q2_dbotu.groups.interactions import less_main_effects, of_interaction
from q2_dbotu.groups.scores import AbundanceTest, PresenceTest, Usual
from q2_dbotu.stats.regression import LinearModel
from q2_dbotu.study.design import Contrast, Design

Advance = Callable[[int], object]

_CELLS_AT_ONCE, _MOST_FEATURES_AT_ONCE = 2**20, 128


@dataclass(frozen=True)
class Observed:
    """The tested features' scores, as one row, and the typical variance of log abundance."""

    scores: Scores
    typical_variance: float


@dataclass(frozen=True)
class _Block:
    """The tests of the features at some `places`, and the share of a change that their counts show."""

    places: np.ndarray
    presence: PresenceTest
    abundances: list[AbundanceTest]
    responses: np.ndarray


class Comparison:
    """A contrast of the `features`, which are rows of `counts` (all features × the contrast's samples).

    Attributes
    ----------
    covariates, whole_model
        The model without the tested column, and with it.
    """

    def __init__(
        self,
        counts: sparse.csr_matrix,
        features: np.ndarray,
        design: Design,
        contrast: Contrast,
        normalisation: Normalisation,
    ) -> None:
        self.counts, self.features, self.contrast, self.normalisation = counts, features, contrast, normalisation
        self.arrangements = arrange(design, contrast)
        self.reads = np.ravel(self.counts.sum(axis=0))
        self.covariates = LinearModel.of(contrast.nuisance, self.arrangements.subjects)
        self.whole_model = self.covariates.extended(self.arrangements.column)
        group = contrast.group
        self.share_in_level = np.mean(design.columns[group.column][contrast.rows] == group.level) if group.level else 0
        # Zeros bend the scale of the score of all samples, so that two main effects would pass for an interaction.
        self.has_overall_score = contrast.interaction is None
        self._overall_prior = constants.OVERALL_PRIOR
        if self.arrangements.is_within and self.arrangements.are_few(1):
            self._overall_prior = constants.OVERALL_PRIOR_IN_FEW_PAIRS
        elif contrast.n_subjects <= constants.FEW_SUBJECTS:
            self._overall_prior = constants.OVERALL_PRIOR_IN_FEW_SUBJECTS
        # The depth that thinning leaves is noise that all features share. Few subjects can't spare the column.
        # It would hide the errors of loads.
        self._adjusted, targets = self.covariates, normalisation.thinning.targets
        if contrast.n_subjects > constants.FEW_SUBJECTS and not normalisation.by_loads:
            self._adjusted = self.covariates.extended(targets - targets.mean(), constants.DEPTH_PENALTY)

    @property
    def is_seen(self) -> np.ndarray:
        """Which of the tested features any of the contrast's samples has."""
        return self.counts.getnnz(axis=1)[self.features] > 0

    @cached_property
    def weights(self) -> np.ndarray:
        """Abundant features weigh more in the global test, though less than in Bray-Curtis distances."""
        return (self.counts[self.features].sqrt() @ self.reads**-0.5 / len(self.reads)).astype(np.float32)

    def blocks(self, features: np.ndarray) -> list[np.ndarray]:
        size = int(np.clip(_CELLS_AT_ONCE // self.whole_model.n_cells, 8, _MOST_FEATURES_AT_ONCE))
        return np.split(features, range(size, len(features), size))

    def observed(self, advance: Advance) -> Observed:
        """Score the data, averaged over all thinnings.

        The scores are lowered wherever the arrangements would understate their noise.
        """
        normalisation, arrangements, rows = self.normalisation, self.arrangements, []
        for block in self._tests(normalisation.averaged, advance):
            scores, precisions = block.presence.scores(arrangements.observed[None])
            if self.contrast.interaction is not None and arrangements.subjects.repeat:
                # A small group's own fit can understate how much its subjects' trends vary.
                scores *= block.presence.share_pooled()
            scores *= block.presence.share_shown()
            values = [_shrunk(scores, normalisation.leeway * np.sqrt(precisions)), precisions]
            for test, usual in zip(block.abundances, self._usual, strict=True):
                slopes = test.observed_slopes(usual, normalisation.variance)
                slopes = replace(slopes, estimates=_shrunk(slopes.estimates, normalisation.leeway))
                values += [slopes.normal_scores() * test.share_shown(), slopes.precisions]
            rows.append([block.responses[None], *self._as_evidence(values, block)])
        responses, *parts = np.concatenate(rows, axis=-1)
        whole = Scores(*parts, responses=responses, overall_prior=self._overall_prior)
        return Observed(whole.with_learnt_priors(), self._usual[0].whole_variance)

    def resampled(
        self, coefficients: np.ndarray, kind_priors: np.ndarray, rng: np.random.Generator, advance: Advance
    ) -> Iterator[Scores]:
        """Yield the scores of some arrangements, a block of features at a time, with the `kind_priors` of the data.

        They are of one thinning. Averages would not be exchangeable, since they are quieter in deep samples.
        """
        for block in self._tests(lambda counts: self.normalisation.drawn(counts, rng), advance):
            values = [*block.presence.scores(coefficients)]
            for test, usual in zip(block.abundances, self._usual, strict=True):
                slopes = test.slopes(coefficients, usual.variance, usual.df)
                values += [slopes.normal_scores(), slopes.precisions]
            yield Scores(
                *self._as_evidence(values, block),
                responses=block.responses.astype(coefficients.dtype),
                kind_priors=kind_priors[:, block.places].astype(coefficients.dtype),
                overall_prior=self._overall_prior,
            )

    @cached_property
    def _usual(self) -> list[Usual]:
        """Learn from a panel of the whole table, so that naming a few features changes none of their scores.

        It is of the more prevalent half. The rest have a read or two at most, and so seem to vary little.
        """
        n_seen = self.counts.getnnz(axis=1)
        least = max(constants.FEWEST_DETECTIONS, max(constants.DEFAULT_PREVALENCES) * len(self.reads))
        prevalent = np.flatnonzero(n_seen >= np.median(n_seen[n_seen >= min(least, n_seen.max())]))
        counts = self.counts[prevalent[:: -(-len(prevalent) // constants.PANEL)]].toarray()
        return [test.usual() for test in self._abundance_tests(counts, self.normalisation.averaged(counts))]

    def _tests(self, detect: Callable[[np.ndarray], Detections], advance: Advance) -> Iterator[_Block]:
        for places in self.blocks(np.arange(len(self.features))):
            detections = detect(counts := self.counts[self.features[places]].toarray())
            yield _Block(
                places,
                PresenceTest(detections, self._adjusted, self.arrangements),
                self._abundance_tests(counts, detections),
                self.normalisation.thinning.responses(detections),
            )
            advance(len(places))

    def _abundance_tests(self, counts: np.ndarray, detections: Detections) -> list[AbundanceTest]:
        """Return the test where present, and that of all samples."""
        lifted = self.normalisation.lifted(counts, detections)
        if self.contrast.interaction is not None:
            detections = less_main_effects(counts, detections, self.normalisation, self.covariates)
        return [AbundanceTest(each, self._adjusted, self.arrangements) for each in (detections, lifted)]

    def _as_evidence(self, values: list[np.ndarray], block: _Block) -> list[np.ndarray]:
        return values if self.has_overall_score else of_interaction(values, block.presence)


def _shrunk(values: np.ndarray, by: np.ndarray | float) -> np.ndarray:
    return values - np.clip(values, -by, by)
