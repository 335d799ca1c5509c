"""How well a feature's counts across the samples fit each of its origins."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.special import gammaln

from q2_dbotu.otu.errors.origins import Origins

# Of a Dirichlet-multinomial: from reads that bunch in one sample to reads that follow a profile closely.
PRECISIONS = np.array([0.5, 4.0, 32.0, 256.0, 4096.0])


class Profiles(NamedTuple):
    """By origin."""

    sources: np.ndarray  # the parent's reads; for a splice, the Σ a·b / depth chances that its parents had to meet
    is_shared: np.ndarray  # whether the source is in any of the feature's samples
    log_likelihoods: np.ndarray  # of following the source, with each precision, and then the samples' depths


class Samples:
    """A table with sorted indices, and no empty feature or sample."""

    def __init__(self, counts: scipy.sparse.csr_matrix) -> None:
        self.counts = counts
        self.reads, self._depths = (np.asarray(counts.sum(axis=axis)).ravel() for axis in (1, 0))
        starts, sizes = counts.indptr[:-1], np.diff(counts.indptr)
        self._keys = np.repeat(np.arange(len(sizes)) * len(self._depths), sizes) + counts.indices
        # A parent can be in a sample, and leave an error there, without leaving a correct read. Such samples hold
        # about as many of its reads as those where it has just one (Good and Turing's estimate).
        self._unseen = 1 + np.add.reduceat(counts.data == 1, starts, dtype=int)
        peaks = np.flatnonzero(counts.data == np.repeat(np.maximum.reduceat(counts.data, starts), sizes))
        self.main = counts.indices[peaks[np.searchsorted(peaks, starts)]]  # where each feature has its highest count

    def fit_profiles(self, origins: Origins) -> Profiles:
        own, reads, depths = self.counts[origins.feature], self.reads, self._depths
        rows = np.repeat(np.arange(own.shape[0]), np.diff(own.indptr))
        beside, sources = self._cells(origins.parent[rows], own.indices), reads[origins.parent].astype(float)

        is_splice = origins.second >= 0
        cells = np.flatnonzero(is_splice[rows])
        beside[cells] *= self._cells(origins.second[rows[cells]], own.indices[cells]) / depths[own.indices[cells]]
        pairs, pair_of = np.unique((origins.parent * len(reads) + origins.second)[is_splice], return_inverse=True)
        firsts, seconds = (self.counts[parents].astype(float) for parents in np.divmod(pairs, len(reads)))
        sources[is_splice] = (firsts.multiply(seconds) @ (1 / depths))[pair_of]

        by_depth = (depths / depths.sum())[own.indices]
        unseen = self._unseen[origins.parent] * sources / reads[origins.parent]
        by_source = (beside + unseen[rows] * by_depth) / (sources + unseen)[rows]
        log_likelihoods = np.hstack([_log_likelihoods(own, rows, shares) for shares in (by_source, by_depth)])
        return Profiles(sources, np.bincount(rows, beside, len(sources)) > 0, log_likelihoods)

    def _cells(self, features: np.ndarray, samples: np.ndarray) -> np.ndarray:
        keys = features * len(self._depths) + samples
        places = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[places] == keys, self.counts.data[places], 0.0)


def _log_likelihoods(own: scipy.sparse.csr_matrix, rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return Dirichlet-multinomial log likelihoods, rows × precisions, without the multinomial coefficient."""
    size = own.shape[0]
    reads = np.bincount(rows, own.data, size)
    result = np.repeat(np.bincount(rows, np.log(shares), size)[:, None], len(PRECISIONS), axis=1).astype(float)
    several, cells = np.flatnonzero(reads > 1), np.flatnonzero(own.data > 1)
    for column, precision in enumerate(PRECISIONS):
        shapes = precision * shares[cells]
        result[:, column] += np.bincount(rows[cells], gammaln(shapes + own.data[cells]) - gammaln(shapes + 1), size)
        result[several, column] += (
            np.diff(own.indptr)[several] * np.log(precision) + gammaln(precision) - gammaln(precision + reads[several])
        )
    return result
