"""One test of each feature: a contrast or, for any difference among groups, each group's contrast with the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from q2_dbotu.abundance.normalisation import normalise
from q2_dbotu.groups import constants
from q2_dbotu.groups.comparison import Advance, Comparison, Observed
from q2_dbotu.groups.evidence import LEAST_P, Scores, log_bayes_factor, log_sum
from q2_dbotu.groups.terms import for_normalisation, joint_model
from q2_dbotu.stats.max_test import ALPHA
from q2_dbotu.study.design import Contrast
from q2_dbotu.study.reading import Study


@dataclass(frozen=True)
class Member:
    """A member of the family of tests: its comparisons, and their scores as observed."""

    comparisons: Sequence[Comparison]
    observed: Sequence[Observed]

    @property
    def name(self) -> str:
        contrast = self.comparisons[0].contrast
        if len(self.comparisons) == 1:
            return contrast.name
        return "any" if contrast.interaction is None else f"any by {contrast.interaction.comparison}"

    @property
    def has_enough_subjects(self) -> bool:
        return any(each.arrangements.are_enough for each in self.comparisons)

    @property
    def strongest(self) -> np.ndarray:
        """For each feature, the place of the comparison that gives the most evidence."""
        return np.vstack([each.scores.log_bayes_factors() for each in self.observed]).argmax(axis=0)

    @property
    def is_tested(self) -> np.ndarray:
        return self.comparisons[0].is_seen & self.has_enough_subjects

    def are_few(self, n_members: int) -> bool:
        return any(each.arrangements.are_few(n_members * len(self.comparisons)) for each in self.comparisons)

    @property
    def leniency(self) -> float:
        """What the permutation p-values are divided by, where even one comparison would have too few arrangements."""
        if not all(each.arrangements.are_few(1) for each in self.comparisons):
            return 1.0
        is_within = all(each.arrangements.is_within for each in self.comparisons)
        return (constants.BEATEN_WITHIN if is_within else constants.BEATEN_BETWEEN) / ALPHA

    def statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the features' log Bayes factors, as one row, and their weighted sum of squared scores."""
        factors, squares = self._joined([each.scores for each in self.observed])
        return factors, squares @ self.comparisons[0].weights

    def p_values(self) -> np.ndarray:
        """Return each feature's p-value by formula. Over groups, it is the harmonic mean of the ways to differ."""
        scores = [each.scores for each in self.observed]
        if len(scores) == 1:
            return scores[0].p_values()
        of_all = np.maximum(special.chdtrc(len(scores) - 1, self._joined(scores)[1]), LEAST_P)
        of_one = np.mean([1 / each.p_values() for each in scores], axis=0)
        return 1 / (constants.ONE_GROUP_PRIOR * of_one + (1 - constants.ONE_GROUP_PRIOR) / of_all)

    def resampled(
        self, size: int, are_few: bool, rng: np.random.Generator, advance: Advance
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the `statistics` of arrangements at random. All groups get the same ones, and the same thinning."""
        seed, first = rng.integers(2**63), self.comparisons[0]
        drawn = [each.arrangements.draw(size, np.random.default_rng(seed + 1)) for each in self.comparisons]
        streams = [
            each.resampled(own, observed.scores.kind_priors, np.random.default_rng(seed), advance)
            for each, own, observed in zip(self.comparisons, drawn, self.observed, strict=True)
        ]
        factors, sums, start = np.empty((size, len(first.features)), dtype=np.float32), np.zeros(size), 0
        for scores in zip(*streams, strict=True):
            block = slice(start, start + scores[0].presence.shape[1])
            factors[:, block], squares = self._joined(scores)
            sums += squares @ first.weights[block]
            start = block.stop
        same = [each.arrangements.repeat_the_data(own) for each, own in zip(self.comparisons, drawn, strict=True)]
        repeats, is_data = np.any(same, axis=0), np.all(same, axis=0)
        # One thinning can score lower than the mean of all, but the data must never beat their own arrangement.
        sums[is_data] = np.maximum(sums[is_data], self.statistics()[1])
        if are_few and not repeats.all():
            factors[repeats] = factors[rng.choice(np.flatnonzero(~repeats), repeats.sum())]
        return factors, sums

    def _joined(self, scores: Sequence[Scores]) -> tuple[np.ndarray, np.ndarray]:
        """Return log Bayes factors and squared scores. Either one group stands out, or all differ a little."""
        if len(scores) == 1:
            return scores[0].log_bayes_factors(), scores[0].both_squared
        # Weighted so, the squared scores of each group against the rest add up to that of an analysis of variance.
        rests = [np.float32(1 - each.share_in_level) for each in self.comparisons]
        squares = np.sum([rest * each.both_squared for rest, each in zip(rests, scores, strict=True)], axis=0)
        signal = np.mean([each.signal for each in scores], axis=0)
        df = len(scores) - 1
        of_all = log_bayes_factor(squares, signal / df, df) + math.log(1 - constants.ONE_GROUP_PRIOR)
        prior = math.log(constants.ONE_GROUP_PRIOR / len(scores))
        of_one = prior + log_sum([each.log_bayes_factors() for each in scores])
        return log_sum([of_one, of_all]), squares


def score_members(study: Study, features: np.ndarray, tests: list[list[Contrast]], advance: Advance) -> list[Member]:
    """Normalise the samples of each test, and score the `features`, which are columns of the study's counts."""
    members, loads = [], study.amounts.get("load")
    for contrasts in tests:
        rows = contrasts[0].rows
        counts = study.counts[rows].T.tocsr()
        model = for_normalisation(joint_model(contrasts), study.design)
        normalisation = normalise(counts, model, None if loads is None else loads[rows])
        comparisons = [Comparison(counts, features, study.design, each, normalisation) for each in contrasts]
        members.append(Member(comparisons, [each.observed(advance) for each in comparisons]))
    return members
