"""How well a feature's counts across the samples fit each of its origins."""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse

from q2_dbotu.otu.errors.constants import PRECISIONS
from q2_dbotu.otu.errors.origins import Origins
from q2_dbotu.sequences.compiled import compiled, entry_point

_DEPTHS, _SPLICE = 0, 2  # the profiles that a feature may follow; between them is its parent's


class Profiles(NamedTuple):
    """By origin."""

    sources: np.ndarray  # the parent's reads; for a splice, the Σ a·b / depth chances that its parents had to meet
    is_shared: np.ndarray  # whether the source is in any of the feature's samples
    as_artefact: np.ndarray  # log likelihoods of following the source, with each precision
    as_organism: np.ndarray  # those, and then of following the samples' depths


class _Table(NamedTuple):
    starts: np.ndarray
    samples: np.ndarray
    counts: np.ndarray
    reads: np.ndarray
    unseen: np.ndarray
    depths: np.ndarray
    total: float


class Samples:
    """A table with sorted indices, and no empty feature."""

    def __init__(self, counts: scipy.sparse.csr_matrix) -> None:
        self.counts, starts, cells = counts, counts.indptr[:-1], counts.data.astype(float)
        self.reads, depths = np.add.reduceat(counts.data, starts, dtype=np.int64), np.bincount(counts.indices, cells)
        # A parent can be in a sample, and leave an error there, without leaving a correct read. Such samples hold
        # about as many of its reads as those where it has just one (Good and Turing's estimate).
        unseen = 1 + np.add.reduceat(cells == 1, starts, dtype=float)
        indices = counts.indptr.astype(np.int64), counts.indices.astype(np.int64)
        self._table = _Table(*indices, cells, self.reads, unseen, depths, float(depths.sum()))
        peaks = np.flatnonzero(cells == np.repeat(np.maximum.reduceat(cells, starts), np.diff(counts.indptr)))
        self.main = self._table.samples[peaks[np.searchsorted(peaks, starts)]]  # where each has its highest count

    def fit_profiles(self, origins: Origins) -> Profiles:
        size = len(origins.feature)
        likelihoods = np.empty((size, len(PRECISIONS))), np.empty((size, 2 * len(PRECISIONS)))
        profiles = Profiles(np.empty(size), np.empty(size, bool), *likelihoods)
        _fit(self._table, origins.feature, origins.parent, origins.second, profiles, np.empty(self.counts.shape[1]))
        return profiles


@entry_point
def _fit(
    table: _Table, features: np.ndarray, parents: np.ndarray, seconds: np.ndarray, found: Profiles, shares: np.ndarray
) -> None:
    for row in range(len(features)):
        feature, parent, second = features[row], parents[row], seconds[row]
        first, end = table.starts[feature], table.starts[feature + 1]
        for profile in range(2 + (second >= 0)):
            source = _meetings(table, parent, second) if profile == _SPLICE else float(table.reads[parent])
            unseen, is_shared = table.unseen[parent] * source / table.reads[parent], False
            for cell in range(first, end):
                sample = table.samples[cell]
                share = table.depths[sample] / table.total
                if profile != _DEPTHS:
                    beside = _count(table, parent, sample)
                    if profile == _SPLICE:
                        beside *= _count(table, second, sample) / table.depths[sample]
                    share, is_shared = (beside + unseen * share) / (source + unseen), is_shared or beside > 0
                shares[cell - first] = share
            found.sources[row], found.is_shared[row] = source, is_shared
            value = math.log(shares[0])  # that of a single read, at any precision
            for turn in range(len(PRECISIONS)):
                if table.reads[feature] > 1:
                    value = _log_likelihood(table, feature, shares, PRECISIONS[turn])
                found.as_organism[row, turn + (profile == _DEPTHS) * len(PRECISIONS)] = value
                # Many organisms can give a chimera its conserved end, so it may follow its main parent alone.
                if profile != _SPLICE or value > found.as_artefact[row, turn]:
                    found.as_artefact[row, turn] = value


@compiled
def _log_likelihood(table: _Table, feature: int, shares: np.ndarray, precision: float) -> float:
    """Return a Dirichlet-multinomial log likelihood, without the multinomial coefficient."""
    first = table.starts[feature]
    total = -_log_rising(precision, float(table.reads[feature]))
    for cell in range(first, table.starts[feature + 1]):
        total += _log_rising(precision * shares[cell - first], table.counts[cell])
    return total


@compiled
def _log_rising(start: float, size: float) -> float:
    if size <= 2:
        return math.log(start if size == 1 else start * (start + 1))
    return math.lgamma(start + size) - math.lgamma(start)


@compiled
def _count(table: _Table, feature: int, sample: int) -> float:
    low, high = table.starts[feature], table.starts[feature + 1] - 1
    while low < high:
        middle = (low + high) >> 1
        if table.samples[middle] < sample:
            low = middle + 1
        else:
            high = middle
    return float(table.counts[low]) if table.samples[low] == sample else 0.0


@compiled
def _meetings(table: _Table, one: int, other: int) -> float:
    total, at, end = 0.0, table.starts[other], table.starts[other + 1] - 1
    for cell in range(table.starts[one], table.starts[one + 1]):
        sample = table.samples[cell]
        while at < end and table.samples[at] < sample:
            at += 1
        if table.samples[at] == sample:
            total += table.counts[cell] * table.counts[at] / table.depths[sample]
    return total
