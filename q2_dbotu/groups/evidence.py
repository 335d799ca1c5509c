"""One statistic from a feature's two scores: the log Bayes factor for a change in presence, in abundance, or in both.

It serves only to rank features. Its null distribution comes from the arrangements or, without them, from the scores'.
"""

import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import special

from q2_dbotu.groups import constants

KINDS = ("presence", "abundance", "both")

_ANGLES = (np.arange(24)[:, None] + 0.5) * np.pi / 24
_NEWTON_STEPS = 4
LEAST_P = 1e-300


@dataclass(frozen=True)
class Scores:
    """Normal scores and the precisions of their effects, arrangements × features.

    Among few subjects there is also an `overall` score, of log abundance in all samples. It tells a taxon with
    thousands of reads in every treated mouse and none in any control from the many rare ones that split so by chance.
    """

    presence: np.ndarray
    presence_precision: np.ndarray
    abundance: np.ndarray
    abundance_precision: np.ndarray
    overall: np.ndarray | None = None
    overall_precision: np.ndarray | None = None
    _: KW_ONLY
    overall_prior: float = constants.OVERALL_PRIOR

    @cached_property
    def both(self) -> np.ndarray:
        """The score of a change in presence and abundance the same way."""
        presence, abundance, both = self._signals
        return (self.presence * np.sqrt(presence) + self.abundance * np.sqrt(abundance)) / np.sqrt(both)

    @property
    def signal(self) -> np.ndarray:
        """The variance that a change in both would add to their score."""
        return self._signals[2]

    def log_bayes_factors(self) -> np.ndarray:
        factors = self._of_both_parts()
        if self.overall is not None and self.overall_precision is not None:
            offset, slope = bayes_line(self.overall_prior, constants.ABUNDANCE_PRIOR * self.overall_precision)
            factors = log_sum([factors + math.log(1 - self.overall_prior), offset + slope * self.overall**2])
        return factors

    def p_values(self) -> np.ndarray:
        """Return the p-values of the two parts or, with an overall score, their harmonic mean with its p-values."""
        p_values = self._p_values_of_both_parts()
        if self.overall is None:
            return p_values
        of_overall = np.maximum(2 * special.ndtr(-np.abs(self.overall)), LEAST_P)
        return 1 / ((1 - self.overall_prior) / p_values + self.overall_prior / of_overall)

    def signed(self, p_values: np.ndarray) -> np.ndarray:
        """Return the normal scores of the p-values, with the sign of the effect that leads."""
        return (
            -special.ndtri(p_values / 2) * np.sign(np.where(self._presence_leads, self.presence, self.abundance)) + 0.0
        )

    def kinds(self) -> np.ndarray:
        """Return which effect gave the evidence: both if they agree, and are each clear or say most together."""
        sizes = np.abs(self._three)
        weaker, stronger = sizes[:2].min(axis=0), sizes[:2].max(axis=0)
        is_both = (weaker > constants.CLEAR) | ((sizes[2] > stronger) & (weaker > stronger / 2))
        return np.array(KINDS)[np.where(is_both & (self.presence * self.abundance > 0), 2, ~self._presence_leads)]

    @property
    def _presence_leads(self) -> np.ndarray:
        """A clear change in presence gets the benefit of the doubt, since it picks the samples that show abundance."""
        presence = np.abs(self.presence)
        return np.where(presence > constants.CLEAR, 2 * presence, presence) > np.abs(self.abundance)

    def _of_both_parts(self) -> np.ndarray:
        lines = zip(self._three, self._lines(), strict=True)
        return log_sum([offset + slope * score**2 for score, (offset, slope) in lines])

    def _p_values_of_both_parts(self) -> np.ndarray:
        """Return the chance of as large a Bayes factor, were the two scores independent and normal.

        Along each direction from the origin the factor grows with the squared distance, which is chi-squared.
        """
        directions = Scores(np.cos(_ANGLES), self.presence_precision, np.sin(_ANGLES), self.abundance_precision)
        lines = self._lines()
        offsets = np.array([offset for offset, _ in lines]) - self._of_both_parts()
        slopes = np.array([slope * score**2 for score, (_, slope) in zip(directions._three, lines, strict=True)])
        squares = (-offsets / slopes).min(axis=0)
        for _ in range(_NEWTON_STEPS):
            terms = np.exp(offsets + slopes * squares)
            total = terms.sum(axis=0)
            squares -= np.log(total) * total / (slopes * terms).sum(axis=0)
        chances = np.exp(-np.maximum(squares, 0) / 2).mean(axis=0, keepdims=True)
        return np.where((self.presence == 0) & (self.abundance == 0), 1.0, np.maximum(chances, LEAST_P))

    @cached_property
    def _signals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The prior variance of each kind of change, in units of its score."""
        presence = constants.PRESENCE_PRIOR * self.presence_precision + 1e-6
        abundance = constants.ABUNDANCE_PRIOR * self.abundance_precision + 1e-6
        return presence, abundance, presence + abundance

    @property
    def _three(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.presence, self.abundance, self.both

    def _lines(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return list(map(bayes_line, constants.KIND_PRIORS, self._signals))


def bayes_line(prior: float, signal: np.ndarray, df: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Return a log Bayes factor times its `prior`, as an intercept and a slope in a sum of `df` squared scores.

    `signal` is the variance that a change adds to each score.
    """
    return math.log(prior) - df / 2 * np.log(1 + signal), signal / (2 + 2 * signal)


def log_sum(logs: list[np.ndarray]) -> np.ndarray:
    """Add numbers by their logarithms, several times faster than `numpy.logaddexp` does in single precision."""
    top = reduce(np.maximum, logs)
    return top + np.log(sum(np.exp(each - top) for each in logs))
