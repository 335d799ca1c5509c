"""Each OTU's counts across samples, sparse, growing as it takes in members."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from q2_dbotu.otu.distribution.pair import Pair
from q2_dbotu.sequences.compiled import compiled

_GROWTH = 2


class Profiles(NamedTuple):
    """Row i is samples[starts[i] : ends[i]], ascending, with its counts. A row that outgrows `room_ends` moves."""

    samples: np.ndarray
    counts: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    room_ends: np.ndarray
    totals: np.ndarray
    free: np.ndarray  # one number: where the unused space begins


def new_profiles(counts: scipy.sparse.csr_matrix, totals: np.ndarray) -> Profiles:
    # A row's moves take at most 2 + 1 + 1/2 + ... times its final size. Pages that stay unused cost nothing.
    size = counts.nnz * (1 + 2 * _GROWTH)
    samples, values = np.empty(size, np.int32), np.empty(size, np.int64)
    samples[: counts.nnz], values[: counts.nnz] = counts.indices, counts.data
    starts, ends = counts.indptr[:-1].astype(np.int64), counts.indptr[1:].astype(np.int64)
    return Profiles(samples, values, starts, ends, ends.copy(), totals.copy(), np.array([counts.nnz]))


@compiled
def pair_of(profiles: Profiles, otu: int, candidate: int, distance: float, beside: np.ndarray) -> Pair:
    """Return the pair's counts, using `beside` to hold the OTU's counts in the candidate's samples."""
    start, end = profiles.starts[candidate], profiles.ends[candidate]
    at, otu_end = profiles.starts[otu], profiles.ends[otu]
    for cell in range(start, end):
        at = _find(profiles.samples, at, otu_end, profiles.samples[cell])
        is_shared = at < otu_end and profiles.samples[at] == profiles.samples[cell]
        beside[cell - start] = profiles.counts[at] if is_shared else 0
    return Pair(
        profiles.counts[start:end],
        beside[: end - start],
        profiles.counts[profiles.starts[otu] : otu_end],
        profiles.totals[candidate],
        profiles.totals[otu],
        distance,
    )


@compiled
def absorb(profiles: Profiles, otu: int, candidate: int) -> None:
    """Add the candidate's counts to the OTU's."""
    profiles.totals[otu] += profiles.totals[candidate]
    at = profiles.starts[otu]
    for cell in range(profiles.starts[candidate], profiles.ends[candidate]):
        sample = profiles.samples[cell]
        at = _find(profiles.samples, at, profiles.ends[otu], sample)
        if at == profiles.ends[otu] or profiles.samples[at] != sample:
            at = _insert(profiles, otu, at, sample)
        profiles.counts[at] += profiles.counts[cell]


@compiled
def _find(samples: np.ndarray, start: int, end: int, sample: int) -> int:
    """Return the first position from `start` whose sample is not below `sample`, or `end`."""
    size = end - start
    while size > 1:  # halving without a branch to mispredict
        half = size >> 1
        start += half * (samples[np.uint64(start + half - 1)] < sample)
        size -= half
    return start + (size == 1 and samples[start] < sample)


@compiled
def _insert(profiles: Profiles, otu: int, at: int, sample: int) -> int:
    """Open an empty cell for a sample at position `at`, and return where it ends up."""
    samples, counts = profiles.samples, profiles.counts
    start, end = profiles.starts[otu], profiles.ends[otu]
    if end == profiles.room_ends[otu]:
        shift = profiles.free[0] - start
        for cell in range(start, end):
            samples[cell + shift], counts[cell + shift] = samples[cell], counts[cell]
        profiles.free[0] += _GROWTH * (end - start)
        profiles.starts[otu], profiles.room_ends[otu] = start + shift, profiles.free[0]
        at, end = at + shift, end + shift
    for cell in range(end, at, -1):
        samples[cell], counts[cell] = samples[cell - 1], counts[cell - 1]
    samples[at], counts[at], profiles.ends[otu] = sample, 0, end + 1
    return at
