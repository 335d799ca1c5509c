"""The search for eligible OTUs within `gen_crit` of a candidate."""

from typing import NamedTuple

import numpy as np

from q2_dbotu.otu.search.distance import distance, most_edits, new_reach, partner_lengths
from q2_dbotu.otu.search.index import Bounds, Index, count_missing_blocks, likeliest_slot, new_bounds, slots_within
from q2_dbotu.otu.search.screen import BATCH, Batch, bound_edits, new_batch
from q2_dbotu.sequences.compiled import compiled
from q2_dbotu.sequences.instructions import trailing_zeros
from q2_dbotu.sequences.packed import PackedSequences

_WORTH_SCREENING = 600  # OTUs × edits²: below this, aligning them all is quicker


class Found(NamedTuple):
    otus: np.ndarray
    distances: np.ndarray


class Search(NamedTuple):
    """One thread's working space, and the neighbours that it found."""

    sequences: PackedSequences
    blocks: Index
    bounds: Bounds
    batch: Batch
    reach: np.ndarray
    found: Found


def new_search(sequences: PackedSequences, index: Index, room: int) -> Search:
    found = Found(np.empty(room, np.int64), np.empty(room))
    return Search(sequences, index, new_bounds(index), new_batch(), new_reach(), found)


@compiled
def find_neighbours(search: Search, candidate: int, slots: int, nearest_only: bool, first: int) -> int:
    """List neighbours among the first `slots` OTUs from position `first` on, in no order; return where they end.

    With `nearest_only`, list those at the least distance alone, which takes far fewer alignments.
    """
    sequences, index = search.sequences, search.blocks
    depth = count_missing_blocks(index, sequences, candidate, slots, search.bounds)
    end, limit, likeliest = first, index.gen_crit, -1
    if nearest_only:
        likeliest = likeliest_slot(search.bounds, depth, slots)
        end, limit = _consider(search, candidate, index.features[likeliest], limit, nearest_only, first, end)
    edits, size = _most_edits_to_any(sequences, candidate, limit), 0
    for word in range((slots + 63) >> 6):
        remaining = slots_within(search.bounds, depth, slots, word, edits)
        while remaining:
            slot = 64 * word + trailing_zeros(remaining)
            remaining &= remaining - np.uint64(1)
            search.batch.otus[size] = index.features[slot]
            size += slot != likeliest
            if size == BATCH:
                end, limit = _consider_batch(search, candidate, size, limit, nearest_only, first, end)
                edits, size = _most_edits_to_any(sequences, candidate, limit), 0
    return _consider_batch(search, candidate, size, limit, nearest_only, first, end)[0]


@compiled
def _consider_batch(
    search: Search, candidate: int, size: int, limit: float, nearest_only: bool, first: int, end: int
) -> tuple[int, float]:
    edits = _most_edits_to_any(search.sequences, candidate, limit)
    is_screened = size > 2 and size * edits * edits >= _WORTH_SCREENING
    if is_screened:
        bound_edits(search.sequences, candidate, search.batch, size, edits)
    for lane in range(size):
        if not is_screened or search.batch.edits[lane] <= _most_edits_to_any(search.sequences, candidate, limit):
            end, limit = _consider(search, candidate, search.batch.otus[lane], limit, nearest_only, first, end)
    return end, limit


@compiled
def _consider(
    search: Search, candidate: int, otu: int, limit: float, nearest_only: bool, first: int, end: int
) -> tuple[int, float]:
    """List one OTU if it is near enough; return the list's new end and the new limit."""
    apart = distance(search.sequences, otu, candidate, limit, search.reach)
    if apart > limit or apart >= search.blocks.gen_crit:
        return end, limit
    if nearest_only and apart < limit:
        end, limit = first, apart
    search.found.otus[end], search.found.distances[end] = otu, apart
    return end + 1, limit


@compiled
def _most_edits_to_any(sequences: PackedSequences, candidate: int, limit: float) -> int:
    length = sequences.starts[candidate + 1] - sequences.starts[candidate]
    return most_edits(limit, partner_lengths(sequences, length, limit)[1], length)
