"""Weigh detection curves by the counts of a whole table."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import logsumexp

from q2_dbotu.richness.draws import N_SCENARIOS, relative_weights
from q2_dbotu.richness.models.detection import (
    COMPLETE,
    DENOISERS,
    RELIABLE_CHANCE,
    Curve,
    Denoisers,
    Detection,
    dropped_reads_penalty,
)
from q2_dbotu.richness.models.laws import HIGHEST_COUNT, laws
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.settings import MAX_RELIABLE_COUNT

_PRIOR_OF_NONE, _PRIOR_OF_CUT, _PRIOR_OF_RISE = 0.45, 0.15, 0.4
_USUAL_CUTS = range(2, 11)
_MIDPOINTS = np.geomspace(2.2, 30, 13)
_STEEPNESSES = (1.6, 2.1, 2.8)
# A denoiser may pool samples, and so leak a lot. A cut-off, and any curve seen in the totals, has only strays.
_LEAKS = np.array([1e-4, 0.003, 0.012, 0.04, 0.1, 0.2, 0.35, 0.5, 0.7])
_PRIOR_OF_LEAKS = np.array([0.4, 0.12, 0.1, 0.07, 0.06, 0.06, 0.06, 0.06, 0.07])
_PRIOR_OF_STRAYS = np.array([0.6, 0.15, 0.1, 0.07, 0.05, 0.025, 0.004, 0.0009, 0.0001])
_BLOCKS = 16  # of curves, each small enough for the processor's cache
_MOST_EMPTINESS = 10  # bounds the log odds against an even community in a sparse table
_TRUSTED_CELLS = 1000  # with more, the laws' own misfit would pass for evidence
_TRUSTED_TOTALS = 200  # they repeat some of what the cells say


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


_UNKNOWN = Occupancy()


def find_detection(
    cells: Sample,
    totals: Sample | None = None,
    occupancy: Occupancy = Occupancy(),
    reliable_count: int | None = None,
    denoisers: Denoisers = DENOISERS,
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
        evidence = candidates.log_evidence(totals, _TRUSTED_TOTALS, _UNKNOWN)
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
        law_priors = [denoisers.law_prior(curve) for curve in self.curves]
        dropped_cells, dropped_reads = ((1 - chances) * each @ frequencies / reported for each in (1, counts))
        # The log posterior is linear in these, so one product takes the place of many passes over large arrays.
        terms = [np.log(law_priors), np.log(reported), dropped_reads, dropped_cells]
        self._blocks = np.array_split(np.stack(terms, axis=1, dtype=np.float32), _BLOCKS)

    def log_evidence(self, tally: Sample, trusted: int, occupancy: Occupancy) -> np.ndarray:
        """Return the log likelihood of the low counts, averaged over the laws, with shape (shapes, leaks)."""
        frequencies = tally.frequencies(self._log_chances.shape[1])
        cells = float(frequencies.sum())
        weight = trusted / max(cells, trusted)
        of_law = weight * frequencies @ laws().log_frequencies[: frequencies.size]
        of_law -= min(occupancy.emptiness, _MOST_EMPTINESS) * np.clip(-2 * laws().slope, 0, 1)
        factors = [1, -weight * cells, -dropped_reads_penalty(cells, tally.reads), -cells / (occupancy.room + 1)]
        by_term, by_law = np.array(factors, dtype=np.float32), of_law.astype(np.float32)
        averaged = np.concatenate([_log_row_sums(by_term @ block + by_law) for block in self._blocks])
        return (averaged + weight * self._log_chances @ frequencies).reshape(-1, _LEAKS.size)


_candidates = lru_cache(maxsize=2)(_Candidates)


def _log_row_sums(logs: np.ndarray) -> np.ndarray:
    """Do what logsumexp does, in place, and without its slow path for denormal numbers."""
    highest = logs.max(axis=1)
    logs -= highest[:, None]
    return highest + np.log(np.exp(np.maximum(logs, -60, out=logs), out=logs).sum(axis=1))


def _usual_shapes(highest_cut: int, denoisers: Denoisers) -> dict[Curve, float]:
    cuts = {Curve(cut): 1 / (cut - 1) for cut in (*_USUAL_CUTS, highest_cut)}
    rises = {
        Curve(midpoint, steepness): denoisers.midpoint_prior(midpoint)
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
