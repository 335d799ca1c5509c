"""A lower bound on the edits between a candidate and every eligible OTU, 512 OTUs at a time.

The candidate is cut into blocks of k letters. An edit spoils at most one block, so there are at least as many edits
as blocks that the representative lacks near their place. The index has a row of bits for each place and k-mer, one
bit per OTU; adding up a candidate's rows gives all the bounds at once, as binary numbers held in bit planes.
"""

import math
from typing import NamedTuple

import numpy as np

from q2_dbotu.otu.search.distance import most_edits, partner_lengths
from q2_dbotu.sequences.compiled import compiled
from q2_dbotu.sequences.instructions import (
    VECTOR_WORDS,
    Vector,
    add_bits,
    invert_vector,
    load_vector,
    store_vector,
    trailing_zeros,
    zero_vector,
)
from q2_dbotu.sequences.packed import PackedSequences

_TILE_SLOTS = 64 * VECTOR_WORDS
_ROWS_AT_ONCE = 8
_MAX_ROWS = 2**16
_PLANES = 16  # enough to count the blocks of the longest sequence
_ALL = np.uint64(2**64 - 1)
_ONE = np.uint64(1)


class Index(NamedTuple):
    present: np.ndarray  # uint64, tiles × rows × words; the last row is all ones
    place_rows: np.ndarray  # the first row for each block of a candidate; long sequences share places
    features: np.ndarray  # the representative in each slot
    block_length: int
    gen_crit: float


class Bounds(NamedTuple):
    planes: np.ndarray  # uint64, tiles × planes × words: plane p holds bit p of each slot's bound
    rows: np.ndarray


def new_index(sequences: PackedSequences, slots: int, gen_crit: float) -> Index:
    """Return an empty index. Its pages take memory only once they are written."""
    typical_length = float(np.median(np.diff(sequences.starts)))
    window = 1 + gen_crit * typical_length
    block_length = min(7, max(4, math.ceil(math.log(8 * window, 4))))  # so that few blocks are found by chance
    kmers = 4**block_length
    typical_blocks = max(1, int(typical_length) // block_length)
    places = min(typical_blocks, _MAX_ROWS // kmers)
    place_rows = np.arange(sequences.longest // block_length + 1) * places // typical_blocks % places * kmers
    present = np.zeros((slots // _TILE_SLOTS + 1, places * kmers + 1, VECTOR_WORDS), np.uint64)
    return Index(present, place_rows, np.empty(slots, np.int64), block_length, gen_crit)


def new_bounds(index: Index) -> Bounds:
    """Return working space for `count_missing_blocks`."""
    planes = np.empty((len(index.present), _PLANES, VECTOR_WORDS), np.uint64)
    return Bounds(planes, np.empty(len(index.place_rows) + _ROWS_AT_ONCE, np.uint64))


@compiled
def add_to_index(index: Index, sequences: PackedSequences, feature: int, slot: int) -> None:
    """Mark each of the feature's k-mers at every place where a candidate within `gen_crit` could hold it."""
    index.features[slot] = feature
    start, k = sequences.starts[feature], index.block_length
    length = sequences.starts[feature + 1] - start
    shortest, longest = partner_lengths(sequences, length, index.gen_crit)
    edits = most_edits(index.gen_crit, length, shortest)
    most_deletions = (edits + min(edits, length - shortest)) // 2
    most_insertions = (edits + min(edits, longest - length)) // 2
    tile, word = divmod(slot >> 6, VECTOR_WORDS)
    bit = _ONE << np.uint64(slot & 63)
    index.present[tile, -1, word] = _ALL
    for block in range(min(len(index.place_rows), (length + most_insertions) // k)):
        for at in range(max(0, block * k - most_insertions), min(length - k, block * k + most_deletions) + 1):
            row = np.uint64(index.place_rows[block] + _kmer(sequences.words[np.uint64(start + at)], k))
            index.present[np.uint64(tile), row, np.uint64(word)] |= bit


@compiled
def count_missing_blocks(index: Index, sequences: PackedSequences, candidate: int, slots: int, bounds: Bounds) -> int:
    """Fill `bounds` for the first `slots` OTUs, and return the number of bit planes used."""
    start, k = sequences.starts[candidate], index.block_length
    blocks = (sequences.starts[candidate + 1] - start) // k
    rows, present, planes = bounds.rows, index.present, bounds.planes
    for block in range(blocks):
        rows[block] = index.place_rows[block] + _kmer(sequences.words[np.uint64(start + block * k)], k)
    for block in range(blocks, blocks + _ROWS_AT_ONCE):
        rows[block] = present.shape[1] - 1
    depth = 3
    while blocks >> depth:
        depth += 1

    for tile in range((slots + _TILE_SLOTS - 1) // _TILE_SLOTS):
        bits, counts = present[tile], planes[tile]
        ones = twos = fours = zero = zero_vector()
        for plane in range(3, depth):
            store_vector(counts[plane], zero)
        for block in range(0, blocks, _ROWS_AT_ONCE):
            ones, twos, some_fours = _add_four_rows(ones, twos, bits, rows, block)
            ones, twos, more_fours = _add_four_rows(ones, twos, bits, rows, block + 4)
            fours, carry = add_bits(fours, some_fours, more_fours)
            for plane in range(3, depth):
                total, carry = add_bits(load_vector(counts[plane]), carry, zero)
                store_vector(counts[plane], total)
        store_vector(counts[0], ones)
        store_vector(counts[1], twos)
        store_vector(counts[2], fours)
    return depth


@compiled
def slots_within(bounds: Bounds, depth: int, slots: int, word: int, edits: int) -> np.uint64:
    """Return the bits of those slots in a word whose bound is at most `edits`."""
    within = _ALL
    if not edits >> depth:
        for plane in range(depth):
            is_zero = ~_plane(bounds, plane, word)
            within = within | is_zero if edits >> plane & 1 else within & is_zero
    return within & _used_bits(slots, word)


@compiled
def likeliest_slot(bounds: Bounds, depth: int, slots: int) -> int:
    """Return the first slot with the lowest bound."""
    best_slot, best_bound = 0, 1 << depth
    for word in range((slots + 63) >> 6):
        lowest, bound = _used_bits(slots, word), 0
        for plane in range(depth - 1, -1, -1):
            lower = lowest & ~_plane(bounds, plane, word)
            bound = 2 * bound + (lower == 0)
            lowest = lower if lower else lowest
        if bound < best_bound:
            best_slot, best_bound = 64 * word + trailing_zeros(lowest), bound
    return best_slot


@compiled
def _plane(bounds: Bounds, plane: int, word: int) -> np.uint64:
    tile, within = divmod(np.uint64(word), np.uint64(VECTOR_WORDS))
    return bounds.planes[tile, np.uint64(plane), within]


@compiled
def _used_bits(slots: int, word: int) -> np.uint64:
    return _ALL >> np.uint64(max(0, 64 * (word + 1) - slots))


@compiled
def _kmer(letters: np.uint64, k: int) -> int:
    """Pack the first k letters into two bits each. Bits 1 and 2 of their codes tell A, C, G and T apart."""
    code = np.int64(letters >> _ONE) & 0x0303030303030303
    code = (code | code >> 6) & 0x000F000F000F000F
    code = (code | code >> 12) & 0x000000FF000000FF
    return int((code | code >> 24) & ((1 << 2 * k) - 1))


@compiled
def _add_four_rows(
    ones: Vector, twos: Vector, bits: np.ndarray, rows: np.ndarray, block: int
) -> tuple[Vector, Vector, Vector]:
    ones, some_twos = add_bits(ones, _missing(bits, rows, block), _missing(bits, rows, block + 1))
    ones, more_twos = add_bits(ones, _missing(bits, rows, block + 2), _missing(bits, rows, block + 3))
    twos, fours = add_bits(twos, some_twos, more_twos)
    return ones, twos, fours


@compiled
def _missing(bits: np.ndarray, rows: np.ndarray, block: int) -> Vector:
    return invert_vector(load_vector(bits[rows[np.uint64(block)]]))
