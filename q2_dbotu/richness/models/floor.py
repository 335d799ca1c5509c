"""A filter on the features' totals, or on the samples that hold them, and what it hides from each sample.

Such a filter lets more through as the whole study is sequenced deeper. Thinning the table shows what it would take
from each sample at lower depths. The features that would be let in at higher ones are taken to resemble those that
were the last to pass, and to be as many more as the trend among those implies.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import scipy.sparse
from scipy.special import ndtr

from q2_dbotu.richness.models.detection import Detection
from q2_dbotu.richness.models.onset import find_onset
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.sums import FEATURES, PAIRS, READS, terms

FRACTIONS = 2.0 ** -np.array([0, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 7, 10])
_HALVINGS = [0, 3, 5]  # the places of 1, 1/2 and 1/4
_GROWTH_RANGE = (-0.5, 0.9)
_SLOWING = 0.1  # communities run out of features, so the bands grow less than they did
_STRAY_CELLS = 0.005
_USUAL_PER_SAMPLE = 10  # filters seldom ask for more reads than this for each sample
_LEAST_CHANCE = 0.025  # a less likely floor would move no limit of a 95% interval
_MISFIT = 0.25  # of the log of the features that a floor hides
_NOISE_OF_TREND = 3  # that log's variance, times the features in the last band


@dataclass(frozen=True)
class Floor:
    """The fewest reads and samples that a feature needs to be in the table, and the chance of such a filter."""

    reads: int = 1
    samples: int = 1
    chance: float = 1.0

    @property
    def is_likely(self) -> bool:
        return self.chance > 0.5


@dataclass(frozen=True, eq=False)
class Margin:
    """What a floor means for one sample.

    Attributes
    ----------
    secure
        The counts of the features that would pass without this sample, as must any that it has yet to show.
    kept : ndarray of shape (4, fractions)
        The share of each of the four sums that the floor leaves, at each of `FRACTIONS` of the study's reads.
    admitted : ndarray of shape (4, fractions)
        What features that now fail add to the sums, at the inverse of each fraction.
    chance, spread
        The chance that there is a floor, and the standard deviation of the log of its effect if so.
    """

    secure: Sample
    kept: np.ndarray
    admitted: np.ndarray
    chance: float
    spread: float


def find_floor(matrix: scipy.sparse.csc_matrix) -> Floor | None:
    """Return the filter that a table of features × samples may have been through, if any."""
    if not matrix.nnz:
        return None
    totals, prevalences = np.bincount(matrix.indices, matrix.data), np.bincount(matrix.indices)
    # Totals range widely, unless the community is even, and no denoiser reports a feature of one read.
    usual = _USUAL_PER_SAMPLE * matrix.shape[1]
    reads, of_reads = find_onset(totals[totals > 0], span=4, fades_from=2, highest_usual=usual)
    samples, of_samples = find_onset(prevalences[prevalences > 0])
    samples = samples if of_samples > of_reads / 2 else 1
    # A cut-off in each sample puts a floor under the totals too, and is the detection curve's to explain.
    of_reads *= reads > samples * np.quantile(matrix.data, _STRAY_CELLS)
    chance = float(max(of_reads, of_samples * (samples > 1)))
    return Floor(reads if of_reads > chance / 2 else 1, samples, chance) if chance > _LEAST_CHANCE else None


def secure_counts(matrix: scipy.sparse.csc_matrix, floor: Floor) -> list[Sample]:
    """Return each sample's `Margin.secure`. Under an unlikely floor that is all its counts."""
    counts, feature = matrix.data, matrix.indices
    elsewhere = np.bincount(feature, counts)[feature] - counts
    is_secure = (elsewhere >= floor.reads) & (np.bincount(feature)[feature] > floor.samples)
    return list(map(Sample.of, np.split(counts * (is_secure | (not floor.is_likely)), matrix.indptr[1:-1])))


def find_margins(
    matrix: scipy.sparse.csc_matrix, floor: Floor, detection: Detection, secure: Iterable[Sample]
) -> list[Margin]:
    """Return the margin of each sample, given its `secure_counts`."""
    feature, n_samples = matrix.indices, matrix.shape[1]
    sample = np.repeat(np.arange(n_samples), np.diff(matrix.indptr))
    counts, count_of_cell = np.unique(matrix.data, return_inverse=True)
    own_terms = terms(matrix.data)

    def by_sample(amounts: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(sample, row, n_samples) for row in amounts]).T

    kept, marginal, failing = [np.ones((n_samples, 4))], [np.zeros((n_samples, 4))], [0.0]
    is_present = np.bincount(feature) > 0
    for fraction in FRACTIONS[1:]:
        shown, mean, square = _thinned_moments(counts, fraction, detection)
        left = mean / shown
        # Of the reads and of the samples that hold a feature: each cell's part in their means and variances.
        parts = np.array([mean, square - mean**2, shown, shown * (1 - shown)])
        totals = np.array([np.bincount(feature, part[count_of_cell]) for part in parts])
        fails = 1 - _passes(floor, totals)
        failing.append(fails @ is_present)
        marginal.append(by_sample(own_terms * fails[feature]))
        # A cell that still shows helps its own feature to pass.
        if_shown = np.array([left, square / shown - left**2, np.ones(left.size), np.zeros(left.size)])
        stays = _passes(floor, totals.take(feature, axis=1) + (if_shown - parts).take(count_of_cell, axis=1))
        thinned = (terms(np.maximum(left, 1)) * shown).take(count_of_cell, axis=1)
        kept.append((by_sample(thinned * stays) + 1e-9) / (by_sample(thinned) + 1e-9))

    # Each doubling of the depth let in a band of features.
    last, earlier = np.maximum(np.diff(np.take(failing, _HALVINGS)), 0) + 1
    growth = np.clip(np.log2(last / earlier), *_GROWTH_RANGE) - _SLOWING
    admitted = np.stack(marginal, axis=-1) * FRACTIONS**-growth
    admitted = np.maximum.accumulate(admitted, axis=-1)
    spread = float(np.sqrt(_MISFIT**2 + _NOISE_OF_TREND / (last + _NOISE_OF_TREND)))
    of_samples = zip(secure, np.stack(kept, axis=-1), admitted, strict=True)
    return [Margin(own, shares, added, floor.chance, spread) for own, shares, added in of_samples]


def _thinned_moments(counts: np.ndarray, fraction: float, detection: Detection) -> np.ndarray:
    """Return the chance that a cell of each count still shows, and the mean and the mean square of what it shows."""
    dropped = detection.weights @ detection.dropped(counts, np.array([[fraction]]), slice(None))[:, 0]
    shown = -np.expm1(counts * np.log1p(-fraction)) - dropped[FEATURES]
    mean = counts * fraction - dropped[READS]
    pairs = counts * (counts - 1.0) * fraction**2 - dropped[PAIRS]
    return np.maximum([shown, mean, pairs + mean], 1e-12)


def _passes(floor: Floor, moments: np.ndarray) -> np.ndarray:
    """Return the chance of passing, from the mean and variance of a feature's reads, then those of its samples."""
    excess = moments[::2] - np.array([[floor.reads], [floor.samples]]) + 0.5
    return ndtr((excess / np.sqrt(np.maximum(moments[1::2], 1e-9))).min(axis=0))
