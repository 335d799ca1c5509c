"""Which rare features a pipeline reports: a posterior over detection curves, from the counts of the whole table.

A curve gives the chance that a feature with k reads in a sample is in the table. It is 1 throughout, or a sharp
cut-off, or a denoiser's gradual rise. Any of them may leak: a share of the features is reported whatever their
count, because other samples vouch for them or by accident.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import gammaln, logsumexp

from q2_dbotu.richness.draws import N_SCENARIOS, bounded, relative_weights
from q2_dbotu.richness.models.laws import HIGHEST_COUNT, laws
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.settings import MAX_RELIABLE_COUNT
from q2_dbotu.richness.sums import terms

RELIABLE_CHANCE = 0.8
_PRIOR_OF_NONE, _PRIOR_OF_CUT, _PRIOR_OF_RISE = 0.45, 0.15, 0.4
_USUAL_CUTS = range(2, 11)
_MIDPOINTS = np.geomspace(2.2, 30, 13)
_STEEPNESSES = (1.6, 2.1, 2.8)
_RISE_ENDS = 64
_LEAKS = np.array([1e-4, 0.003, 0.012, 0.04, 0.1, 0.2, 0.35, 0.5, 0.7])
_PRIOR_OF_LEAKS = np.array([0.4, 0.12, 0.1, 0.07, 0.06, 0.06, 0.06, 0.06, 0.07])
_PRIOR_OF_STRAYS = np.array([0.6, 0.15, 0.1, 0.07, 0.05, 0.025, 0.004, 0.0009, 0.0001])
_POOLING_LEAK = 0.1
_MOST_EMPTINESS = 10
_TRUSTED_CELLS = 1000  # with more, the laws' own misfit would pass for evidence
_TRUSTED_TOTALS = 200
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


@dataclass(frozen=True)
class Detection:
    """Equally likely curves, one for each scenario. Every sample of a table is under the same one in a given draw."""

    curves: tuple[Curve, ...] = (COMPLETE,) * N_SCENARIOS
    denoisers: Denoisers = field(default_factory=Denoisers)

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


@dataclass(frozen=True)
class Occupancy:
    """What a table's empty cells show. Dropping leaves gaps, and a community with few rare features leaves none.

    Attributes
    ----------
    room
        About the most cells that can have been dropped.
    emptiness
        The empty cells for each filled one.
    """

    room: float = np.inf
    emptiness: float = 0


def find_detection(
    cells: Sample,
    totals: Sample | None = None,
    occupancy: Occupancy = Occupancy(),
    reliable_count: int | None = None,
    denoisers: Denoisers = Denoisers(),
) -> Detection:
    """Weigh the curves by a table's counts.

    Parameters
    ----------
    cells
        The counts of all samples together.
    totals
        The features' totals. No other sample vouches for a rare feature, so these show a denoiser that pools samples.
    reliable_count
        If given, only curves with this `Detection.reliable_count` are weighed.
    """
    if reliable_count == 1:
        return Detection(denoisers=denoisers)
    repeated = cells.counts[cells.counts > 1]
    lowest = int(repeated[0]) if repeated.size and repeated[0] <= MAX_RELIABLE_COUNT else 2
    candidates = _candidates(max(lowest, _USUAL_CUTS[-1]), reliable_count, denoisers)
    log_weights = candidates.log_prior + candidates.log_evidence(cells, _TRUSTED_CELLS, occupancy)
    if totals is not None:
        evidence = candidates.log_evidence(totals, _TRUSTED_TOTALS, Occupancy())
        log_weights += logsumexp(evidence + np.log(_PRIOR_OF_STRAYS), axis=1, keepdims=True)
    # Taken at even steps from the mildest to the harshest, the curves change little when the counts do.
    cumulative = relative_weights(log_weights).ravel()[candidates.by_harshness].cumsum()
    chosen = candidates.by_harshness[
        cumulative.searchsorted((np.arange(N_SCENARIOS) + 0.5) / N_SCENARIOS * cumulative[-1])
    ]
    return Detection(tuple(candidates.curves[index] for index in chosen), denoisers)


class _Candidates:
    """The curves that are weighed: each shape with each leak."""

    def __init__(self, highest_cut: int, reliable_count: int | None, denoisers: Denoisers) -> None:
        shapes = _declared_shapes(reliable_count) if reliable_count else _usual_shapes(highest_cut, denoisers)
        leaks = [_PRIOR_OF_LEAKS if shape.is_gradual else _PRIOR_OF_STRAYS for shape in shapes]
        self.log_prior = np.log(list(shapes.values()))[:, None] + np.log(leaks)
        self.curves = [
            shape if shape == COMPLETE else Curve(shape.midpoint, shape.steepness, leak)
            for shape in shapes
            for leak in _LEAKS.tolist()
        ]
        counts = np.arange(1, min(6 * (reliable_count or 0) + 6 * highest_cut, HIGHEST_COUNT) + 1)
        chances = np.array([curve.chance(counts) for curve in self.curves])
        self.by_harshness = np.argsort((1 - chances) @ (1 / counts), kind="stable")
        self._log_chances = np.log(chances)
        frequencies = laws().frequencies[:, : counts.size].T
        reported = chances @ frequencies
        self._log_reported = np.log(reported).astype(np.float32)
        self._dropped_cells = ((1 - chances) @ frequencies / reported).astype(np.float32)
        self._dropped_reads = ((1 - chances) * counts @ frequencies / reported).astype(np.float32)
        self._log_law_prior = np.log([denoisers.law_prior(curve) for curve in self.curves]).astype(np.float32)

    def log_evidence(self, tally: Sample, trusted: int, occupancy: Occupancy) -> np.ndarray:
        """Return the log likelihood of the low counts, averaged over the laws, with shape (shapes, leaks)."""
        frequencies = tally.frequencies(self._log_chances.shape[1])
        cells = float(frequencies.sum())
        weight = trusted / max(cells, trusted)
        fit = weight * frequencies @ laws().log_frequencies[: frequencies.size]
        log_joint = self._log_law_prior + fit.astype(np.float32) - weight * cells * self._log_reported
        log_joint -= dropped_reads_penalty(self._dropped_reads, cells, tally.reads)
        log_joint -= self._dropped_cells * np.float32(cells / (occupancy.room + 1))
        log_joint -= (min(occupancy.emptiness, _MOST_EMPTINESS) * bounded(-2 * laws().slope, 0, 1)).astype(np.float32)
        highest = log_joint.max(axis=1)
        averaged = highest + np.log(np.exp(np.maximum(log_joint - highest[:, None], -60)).sum(axis=1))
        return (averaged + weight * self._log_chances @ frequencies).reshape(-1, _LEAKS.size)


def dropped_reads_penalty(dropped_per_feature: np.ndarray, features: np.ndarray | float, reads: int) -> np.ndarray:
    """Return minus the log prior of dropping so many reads. Without it, a few features could imply any number lost."""
    return dropped_per_feature * (features / (_USUAL_DROPPED_SHARE * max(reads, 1)))


_candidates = lru_cache(maxsize=2)(_Candidates)


def _heavy_tailed(score: np.ndarray) -> np.ndarray:
    """Return Student's density with five degrees of freedom, up to a factor: some run will be unlike the rest."""
    return (1 + score**2 / 5) ** -3


def _usual_shapes(highest_cut: int, denoisers: Denoisers) -> dict[Curve, float]:
    cuts = {Curve(cut): 1 / (cut - 1) for cut in (*_USUAL_CUTS, highest_cut)}
    rises = {
        Curve(midpoint, steepness): _heavy_tailed(np.log(midpoint / denoisers.midpoint) / denoisers.midpoint_spread)
        for midpoint in _MIDPOINTS.tolist()
        for steepness in _STEEPNESSES
    }
    shapes = {COMPLETE: _PRIOR_OF_NONE}
    for prior, kind in ((_PRIOR_OF_CUT, cuts), (_PRIOR_OF_RISE, rises)):
        shapes |= {shape: prior * weight / sum(kind.values()) for shape, weight in kind.items()}
    return shapes


def _declared_shapes(reliable_count: int) -> dict[Curve, float]:
    odds = RELIABLE_CHANCE / (1 - RELIABLE_CHANCE)
    rises = [Curve(reliable_count / odds ** (1 / steepness), steepness) for steepness in _STEEPNESSES]
    return {Curve(reliable_count): 0.5} | dict.fromkeys(rises if reliable_count > 2 else [], 0.5 / len(rises))
