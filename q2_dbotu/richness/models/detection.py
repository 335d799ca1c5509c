"""Which rare features a pipeline reports: detection curves, and a set of them that stands for a posterior.

A curve gives the chance that a feature with k reads in a sample is in the table. It is 1 throughout, or a sharp
cut-off, or a denoiser's gradual rise. Any of them may leak: a share of the features is reported whatever their
count, because other samples vouch for them or by accident.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from q2_dbotu.richness.draws import N_SCENARIOS, bounded
from q2_dbotu.richness.models.laws import laws
from q2_dbotu.richness.sums import terms

RELIABLE_CHANCE = 0.8
_RISE_ENDS = 64  # the few features still missing there are not worth tabulating
_POOLING_LEAK = 0.1  # strays are fewer
_USUAL_DROPPED_SHARE = 0.15  # prior mean of the reads that a pipeline drops, over those it keeps


@dataclass(frozen=True)
class Denoisers:
    """What runs of denoisers have in common, and how they differ. benchmarks/richness/denoised.py chooses these.

    Attributes
    ----------
    midpoint, midpoint_spread
        The count at which half the features are reported, and the standard deviation of its logarithm.
    slope, slope_spread
        The `Laws.slope` of the communities that are denoised, which are never even.
    run_misfit
        The standard deviation, between runs, of the log of the true change in richness over the model's.
    pooled_slope
        The slope where samples vouch for one another's features, which are a set with few rare members.
    pooled_shortfall
        How much less richness changes there, in logs, for all that the curve drops: a sample's commoner features are
        vouched for more often than the leak says.
    """

    midpoint: float = 6.0
    midpoint_spread: float = 0.4
    slope: float = 0.55
    pooled_slope: float = -0.1
    slope_spread: float = 0.2
    run_misfit: float = 0.06
    pooled_shortfall: float = 0.25

    def law_prior(self, curve: "Curve") -> np.ndarray:
        if not curve.is_gradual:
            return laws().prior
        slope = self.pooled_slope if curve.is_pooled else self.slope
        near = laws().prior * _heavy_tailed((laws().slope - slope) / self.slope_spread)
        return near / near.sum()

    def midpoint_prior(self, midpoint: float) -> float:
        return float(_heavy_tailed(np.log(midpoint / self.midpoint) / self.midpoint_spread))


DENOISERS = Denoisers()


@dataclass(frozen=True)
class Curve:
    """Rises as 1 / (1 + (midpoint / k)^steepness) from two reads or, with no steepness, cuts off at the midpoint."""

    midpoint: float = 1
    steepness: float = 0
    leak: float = 0

    @property
    def is_gradual(self) -> bool:
        return self.steepness > 0

    @property
    def is_pooled(self) -> bool:
        return self.is_gradual and self.leak >= _POOLING_LEAK

    @property
    def complete_from(self) -> int:
        return max(_RISE_ENDS, int(3 * self.midpoint)) if self.is_gradual else int(self.midpoint)

    def chance(self, counts: np.ndarray) -> np.ndarray:
        if self.is_gradual:
            rise = 1 / (1 + (self.midpoint / np.maximum(counts, 1)) ** self.steepness) * (counts > 1)
            rise = np.minimum(rise * (1 + (self.midpoint / self.complete_from) ** self.steepness), 1)
        else:
            rise = (counts >= self.midpoint).astype(float)
        return (self.leak + (1 - self.leak) * rise) * (counts > 0)


COMPLETE = Curve()


@dataclass(frozen=True, eq=False)
class Detection:
    """Equally likely curves, one for each scenario. Every sample of a table is under the same one in a given draw."""

    curves: tuple[Curve, ...] = (COMPLETE,) * N_SCENARIOS
    denoisers: Denoisers = DENOISERS

    @cached_property
    def distinct(self) -> list[Curve]:
        return list(dict.fromkeys(self.curves))

    @cached_property
    def curve_of_scenario(self) -> np.ndarray:
        return np.array([self.distinct.index(curve) for curve in self.curves])

    @cached_property
    def chances(self) -> np.ndarray:
        """The chance under each distinct curve (rows) at 0, 1, ... reads, up to a count at which all are 1."""
        counts = np.arange(max(curve.complete_from for curve in self.distinct) + 1)
        return np.array([curve.chance(counts) for curve in self.distinct])

    @cached_property
    def weights(self) -> np.ndarray:
        return np.bincount(self.curve_of_scenario) / N_SCENARIOS

    @cached_property
    def mean_chances(self) -> np.ndarray:
        return self.weights @ self.chances

    @cached_property
    def reliable_count(self) -> int:
        """The count from which four features in five are reported."""
        return int(np.argmax(self.mean_chances >= RELIABLE_CHANCE - 1e-9))

    @cached_property
    def denoised_chance(self) -> float:
        return sum(curve != COMPLETE for curve in self.curves) / N_SCENARIOS

    @property
    def is_denoised(self) -> bool:
        """Whether features were more likely dropped than not. This words the result, and changes no estimate."""
        return self.denoised_chance > 0.5

    def dropped(self, counts: np.ndarray, fraction: np.ndarray, sums: slice) -> np.ndarray:
        """Return what the curves take from some of the four sums, when a feature keeps a fraction of its reads.

        Each feature has a threshold of its own, distributed as the curve says, and known to be at most its count.
        `fraction` is a column, and the result has shape (sums, fractions, distinct curves, counts).
        """
        left = np.arange(1, self.chances.shape[1] - 1)
        amounts = terms(left)[sums]
        if not left.size:
            return np.zeros((len(amounts), fraction.size, 1, counts.size))
        fraction = bounded(fraction, 1e-300, 1 - 1e-12)[..., None]
        gone = np.maximum(counts - left[:, None], -1)
        ways = gammaln(counts + 1.0) - gammaln(left + 1.0)[:, None] - gammaln(gone + 1.0)
        log_mass = ways + left[:, None] * np.log(fraction / (1 - fraction)) + counts * np.log1p(-fraction)
        mass = np.exp(np.maximum(log_mass, -100))
        shown = self.chances[:, bounded(counts, 1, left.size + 1)]
        reported = (amounts[:, None] * self.chances[:, left])[:, None] @ mass
        return np.maximum(amounts[:, None, None] @ mass - reported / shown, 0)


def dropped_reads_penalty(features: np.ndarray | float, reads: int) -> np.ndarray | float:
    """Return minus the log prior of dropping one read for each feature. Else a few could imply any number lost."""
    return features / (_USUAL_DROPPED_SHARE * max(reads, 1))


def _heavy_tailed(score: np.ndarray | float) -> np.ndarray:
    """Return Student's density with five degrees of freedom, up to a factor: some run will be unlike the rest."""
    return (1 + np.square(score) / 5) ** -3
