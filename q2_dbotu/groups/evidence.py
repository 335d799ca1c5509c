"""One statistic from a feature's two scores: the log Bayes factor for a change in presence, in abundance, or in both.

It serves only to rank features. Its null distribution comes from the arrangements or, without them, from the scores'.
"""

import math
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, reduce

import numpy as np
from scipy import special

from q2_dbotu.groups import constants

KINDS = ("presence", "abundance", "both")

_STARTING_PRIORS = np.array(constants.KIND_PRIORS)[:, None]
_ANGLES = (np.arange(24)[:, None] + 0.5) * np.pi / 24
_NEWTON_STEPS = 4
_LEAST_SIGNAL = 1e-6
LEAST_P = 1e-300


@dataclass(frozen=True)
class Scores:
    """Normal scores and the precisions of their effects, arrangements × features.

    Except in interactions, there is also an `overall` score, of log abundance in all samples. It tells a taxon with
    thousands of reads in every treated mouse and none in any control from the many rare ones that split so by chance.

    Attributes
    ----------
    responses
        The share of a change in each feature's abundance that its counts show. The rest shows in its presence.
    kind_priors : `KINDS` × features
        The chance of each kind of change, were there one.
    """

    presence: np.ndarray
    presence_precision: np.ndarray
    abundance: np.ndarray
    abundance_precision: np.ndarray
    overall: np.ndarray | None = None
    overall_precision: np.ndarray | None = None
    _: KW_ONLY
    responses: np.ndarray | float = 1.0
    kind_priors: np.ndarray = field(default_factory=_STARTING_PRIORS.copy)
    overall_prior: float = constants.OVERALL_PRIOR

    @property
    def both_squared(self) -> np.ndarray:
        """The squared score of a change in presence and abundance the same way."""
        return self._squares[2]

    @property
    def signal(self) -> np.ndarray:
        """The variance that a change in both would add to their score."""
        return self._signals[2]

    def with_learnt_priors(self) -> "Scores":
        """Give each feature of one arrangement the kinds of change that the other features show.

        One change is expected among them all, so only clear ones count, and a study without any keeps the priors.
        """
        logs = np.vstack(self._of_each_kind(_STARTING_PRIORS))
        chances = special.softmax(np.vstack([logs - math.log(logs.shape[1]), np.zeros(logs.shape[1])]), axis=0)[:-1]
        counts = chances.sum(axis=1, keepdims=True) - chances + constants.KIND_PRIOR_FINDINGS * _STARTING_PRIORS
        return replace(self, kind_priors=counts / counts.sum(axis=0))

    def log_bayes_factors(self) -> np.ndarray:
        if self.overall is None or self.overall_precision is None:
            return log_sum(self._of_each_kind(self.kind_priors))
        of_overall = log_bayes_factor(self.overall**2, constants.ABUNDANCE_PRIOR * self.overall_precision)
        of_kinds = self._of_each_kind(self.kind_priors * (1 - self.overall_prior))
        return log_sum([*of_kinds, of_overall + math.log(self.overall_prior)])

    def p_values(self) -> np.ndarray:
        """Return the p-values of the two parts or, with an overall score, their harmonic mean with its p-values.

        They use the starting priors, so that they don't depend on which other features are tested.
        """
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
        weaker, stronger = np.sort(np.abs([self.presence, self.abundance]), axis=0)
        is_both = (weaker > constants.CLEAR) | ((self.both_squared > stronger**2) & (weaker > stronger / 2))
        return np.array(KINDS)[np.where(is_both & (self.presence * self.abundance > 0), 2, ~self._presence_leads)]

    @property
    def _presence_leads(self) -> np.ndarray:
        """A clear change in presence gets the benefit of the doubt, since it picks the samples that show abundance."""
        presence = np.abs(self.presence)
        return np.where(presence > constants.CLEAR, 2 * presence, presence) > np.abs(self.abundance)

    def _of_each_kind(self, priors: np.ndarray) -> list[np.ndarray]:
        """Return each kind's log Bayes factors, times its prior."""
        kinds = zip(self._squares, self._signals, np.log(priors), strict=True)
        return [log_bayes_factor(squares, signal) + prior for squares, signal, prior in kinds]

    def _p_values_of_both_parts(self) -> np.ndarray:
        """Return the chance of as large a Bayes factor, were the two scores independent and normal.

        Along each direction from the origin the factor grows with the squared distance, which is chi-squared.
        """
        origin = replace(self, presence=np.zeros(1), abundance=np.zeros(1))
        directions = replace(self, presence=np.cos(_ANGLES), abundance=np.sin(_ANGLES))
        starts, ends, own = (np.array(each._of_each_kind(_STARTING_PRIORS)) for each in (origin, directions, self))
        offsets, slopes = starts - log_sum(list(own)), ends - starts + LEAST_P**0.5
        squares = (-offsets / slopes).min(axis=0)
        for _ in range(_NEWTON_STEPS):
            terms = np.exp(offsets + slopes * squares)
            total = terms.sum(axis=0)
            squares -= np.log(total) * total / (slopes * terms).sum(axis=0)
        chances = np.exp(-np.maximum(squares, 0) / 2).mean(axis=0, keepdims=True)
        return np.where((self.presence == 0) & (self.abundance == 0), 1.0, np.maximum(chances, LEAST_P))

    @cached_property
    def _parts(self) -> tuple[np.ndarray, np.ndarray]:
        """The variances that a change adds to the scores of presence and of abundance."""
        return (
            constants.PRESENCE_PRIOR * self.presence_precision + _LEAST_SIGNAL,
            constants.ABUNDANCE_PRIOR * self.responses**2 * self.abundance_precision + _LEAST_SIGNAL,
        )

    @cached_property
    def _signals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The variance that each kind of change adds to its own score."""
        presence, abundance = self._parts
        return presence, (1 - self.responses) ** 2 * presence + abundance, presence + abundance

    @cached_property
    def _squares(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each kind's squared score."""
        presence, abundance = self.presence * np.sqrt(self._parts[0]), self.abundance * np.sqrt(self._parts[1])
        return (
            self.presence**2,
            ((1 - self.responses) * presence + abundance) ** 2 / self._signals[1],
            (presence + abundance) ** 2 / self._signals[2],
        )


def log_bayes_factor(squares: np.ndarray, signal: np.ndarray, df: int = 1) -> np.ndarray:
    """Return it for a sum of `df` squared scores, to each of which a change adds the variance `signal`."""
    total = 1 + signal
    return (squares * signal / total - df * np.log(total)) / 2


def log_sum(logs: list[np.ndarray]) -> np.ndarray:
    """Add numbers by their logarithms, several times faster than `numpy.logaddexp` does in single precision."""
    top = reduce(np.maximum, logs)
    return top + np.log(sum(np.exp(each - top) for each in logs))
