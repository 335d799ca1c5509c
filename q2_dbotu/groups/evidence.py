"""One statistic from a feature's two scores: the log Bayes factor for a change in presence, in abundance, or in both.

It serves only to rank features. Its null distribution comes from the arrangements or, without them, from the scores'.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

KINDS = ("presence", "abundance", "both")

# The prior variances of the log odds and of the log abundance, for one standard deviation of the tested column.
_PRESENCE_PRIOR, _ABUNDANCE_PRIOR = 0.3, 0.3
_LOG_PRIORS = (-1.386, -1.386, -0.693)  # a quarter, a quarter and a half
_ANGLES = (np.arange(24)[:, None] + 0.5) * np.pi / 24
_NEWTON_STEPS = 4
_CLEAR = 1.96


@dataclass(frozen=True)
class Scores:
    """Normal scores and the precisions of their effects, arrangements × features."""

    presence: np.ndarray
    presence_precision: np.ndarray
    abundance: np.ndarray
    abundance_precision: np.ndarray

    @cached_property
    def both(self) -> np.ndarray:
        """The score of a change in presence and abundance the same way."""
        presence, abundance, both = self._signals
        return (self.presence * np.sqrt(presence) + self.abundance * np.sqrt(abundance)) / np.sqrt(both)

    def log_bayes_factors(self) -> np.ndarray:
        first, second, third = (
            offset + slope * score**2 for score, (offset, slope) in zip(self._three, self._lines(), strict=True)
        )
        top = np.maximum(np.maximum(first, second), third)
        return top + np.log(np.exp(first - top) + np.exp(second - top) + np.exp(third - top))

    def p_values(self) -> np.ndarray:
        """Return the chance of as large a Bayes factor, were the two scores independent and normal.

        Along each direction from the origin the factor grows with the squared distance, which is chi-squared.
        """
        directions = Scores(np.cos(_ANGLES), self.presence_precision, np.sin(_ANGLES), self.abundance_precision)
        lines = self._lines()
        offsets = np.array([offset for offset, _ in lines]) - self.log_bayes_factors()
        slopes = np.array([slope * score**2 for score, (_, slope) in zip(directions._three, lines, strict=True)])
        squares = (-offsets / slopes).min(axis=0)
        for _ in range(_NEWTON_STEPS):
            terms = np.exp(offsets + slopes * squares)
            total = terms.sum(axis=0)
            squares -= np.log(total) * total / (slopes * terms).sum(axis=0)
        chances = np.exp(-np.maximum(squares, 0) / 2).mean(axis=0, keepdims=True)
        return np.where((self.presence == 0) & (self.abundance == 0), 1.0, np.maximum(chances, 1e-300))

    def signed(self, p_values: np.ndarray) -> np.ndarray:
        """Return the normal scores of the p-values, with the sign of the stronger effect."""
        stronger = np.where(np.abs(self.presence) > np.abs(self.abundance), self.presence, self.abundance)
        return -special.ndtri(p_values / 2) * np.sign(stronger) + 0.0

    def kinds(self) -> np.ndarray:
        """Return which effect gave the evidence: both if each is clear alone, or if together they say most."""
        sizes = np.abs(self._three)
        weaker, stronger = sizes[:2].min(axis=0), sizes[:2].max(axis=0)
        is_both = (weaker > _CLEAR) | ((sizes[2] > stronger) & (weaker > stronger / 2))
        return np.array(KINDS)[np.where(is_both, 2, sizes[0] <= sizes[1])]

    @cached_property
    def _signals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The prior variance of each kind of change, in units of its score."""
        presence = _PRESENCE_PRIOR * self.presence_precision + 1e-6
        abundance = _ABUNDANCE_PRIOR * self.abundance_precision + 1e-6
        return presence, abundance, presence + abundance

    @property
    def _three(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.presence, self.abundance, self.both

    def _lines(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each kind's log Bayes factor, with its prior, as an intercept and a slope in the squared score."""
        return [
            (prior - np.log(1 + signal) / 2, signal / (2 + 2 * signal))
            for prior, signal in zip(_LOG_PRIORS, self._signals, strict=True)
        ]
