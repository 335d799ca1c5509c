"""The few OTUs worth aligning with a feature: those that hold most of its blocks, in all or toward either end."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from q2_dbotu.otu.errors import constants
from q2_dbotu.sequences.compiled import compiled, entry_point
from q2_dbotu.sequences.instructions import count_ones, leading_zeros, trailing_zeros
from q2_dbotu.sequences.packed import SCRAMBLE, PackedSequences

# A shortlist holds the nearest OTU, and the nearest that is abundant enough to be the parent. Then, of those that are
# also in the feature's main sample, the two likeliest sources of: the whole, its first and last sixth, and each half.
# Last come those that agree with it for longest from its start and from its end: a chimera's parent may give little.
BESIDE, WHOLE, _HALVES, ENDS, PLACES = 2, 4, 8, 12, 14
_MAX_HASH_BITS = 20
_LOW_BITS = 2**32 - 1


class Pool(NamedTuple):
    """The possible parents, by decreasing reads. A slot is a position in `features`."""

    features: np.ndarray
    word_starts: np.ndarray  # the slots that hold each hashed block
    word_slots: np.ndarray
    shift: np.uint64
    sample_starts: np.ndarray  # the slots in each sample, ascending, and their log counts there
    sample_slots: np.ndarray
    log_counts: np.ndarray


class Pools:
    """Makes pools of ever more features. Each must begin with those of the last."""

    def __init__(self, sequences: PackedSequences, counts: scipy.sparse.csr_matrix) -> None:
        self._sequences, self._counts = sequences, counts
        self._by_word = scipy.sparse.csr_matrix((0, 0))
        self._last: Pool | None = None

    def of(self, features: np.ndarray) -> Pool:
        if self._last and len(self._last.features) == len(features):
            return self._last
        starts = self._sequences.starts[features]
        sizes = np.maximum(self._sequences.starts[features + 1] - starts - constants.BLOCK + 1, 0)
        bits = min(_MAX_HASH_BITS, int(sizes.sum()).bit_length() + 2)
        # A hash table with more blocks than cells has its full size, and is quicker to extend than to make again.
        known = self._by_word.shape[1] if self._by_word.nnz > self._by_word.shape[0] else 0
        edges, shift = np.append(0, np.cumsum(sizes[known:])), np.uint64(64 - bits)
        hashes = np.empty(edges[-1], np.int32)
        _hash_blocks(self._sequences.words, starts[known:], edges, shift, hashes)
        blocks = np.ones(len(hashes), bool), hashes, edges
        added = scipy.sparse.csc_matrix(blocks, (1 << bits, len(features) - known)).tocsr()
        by_word = self._by_word = scipy.sparse.hstack([self._by_word, added], "csr") if known else added
        by_sample = self._counts[features].tocsc()
        logs = np.log1p(by_sample.data)  # above 0 wherever there is a read
        self._last = Pool(features, by_word.indptr, by_word.indices, shift, by_sample.indptr, by_sample.indices, logs)
        return self._last


def shortlist(
    sequences: PackedSequences,
    pool: Pool,
    features: np.ndarray,
    samples: np.ndarray,
    eligible: np.ndarray,
    is_single: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each feature's shortlist of features, with -1 for none, and their log counts in its main sample.

    `eligible` is the number of slots that are abundant enough to be its parents. `is_single` says that each
    feature has one read.
    """
    slots, log_counts = np.full((len(features), PLACES), -1), np.zeros((len(features), PLACES))
    held, touched = np.zeros((2, len(pool.features) + 1), np.int64)
    workspace = held, touched, np.empty(PLACES)
    _fill(
        sequences.words, sequences.starts, pool, features, samples, eligible, is_single, slots, log_counts, *workspace
    )
    return np.append(pool.features, -1)[slots], log_counts


@compiled
def _hash(words: np.ndarray, at: int, shift: np.uint64) -> np.uint64:
    mixed = words[at] * SCRAMBLE
    return (mixed ^ mixed >> np.uint64(32) ^ words[at + constants.BLOCK - 8]) * SCRAMBLE >> shift


@entry_point
def _hash_blocks(
    words: np.ndarray, starts: np.ndarray, edges: np.ndarray, shift: np.uint64, hashes: np.ndarray
) -> None:
    for row in range(len(starts)):
        for offset in range(edges[row + 1] - edges[row]):
            hashes[edges[row] + offset] = _hash(words, starts[row] + offset, shift)


@entry_point
def _fill(
    words: np.ndarray,
    starts: np.ndarray,
    pool: Pool,
    features: np.ndarray,
    samples: np.ndarray,
    eligible: np.ndarray,
    is_single: bool,
    slots: np.ndarray,
    log_counts: np.ndarray,
    held: np.ndarray,
    touched: np.ndarray,
    scores: np.ndarray,
) -> None:
    for row in range(len(features)):
        start, length = starts[features[row]], starts[features[row] + 1] - starts[features[row]]
        blocks, n_touched = min(length // constants.BLOCK, constants.MAX_BLOCKS), 0
        for block in range(blocks):
            word = np.int64(_hash(words, start + block * (length - constants.BLOCK) // max(blocks - 1, 1), pool.shift))
            for entry in range(np.uint64(pool.word_starts[word]), np.uint64(pool.word_starts[word + 1])):
                holder = np.uint64(pool.word_slots[entry])
                touched[np.uint64(n_touched)] = holder
                n_touched += held[holder] == 0
                held[holder] |= 1 << block

        for place in range(PLACES):
            scores[place] = -np.inf
        listed, logs, n_eligible = slots[row], log_counts[row], eligible[row]
        nearest = nearest_eligible = 0  # the blocks held in the high bits, and then the earliest slot
        for turn in range(n_touched):
            slot = touched[np.uint64(turn)]
            rank = (count_ones(held[np.uint64(slot)]) << 32) - slot
            nearest, nearest_eligible = max(nearest, rank), max(nearest_eligible, rank * (slot < n_eligible))
        listed[0] = -nearest & _LOW_BITS if nearest else -1
        listed[1] = -nearest_eligible & _LOW_BITS if nearest_eligible else -1
        first, end = np.uint64(pool.sample_starts[samples[row]]), np.uint64(pool.sample_starts[samples[row] + 1])
        for place in range(BESIDE, ENDS, 2):
            # Most of a raw table is single reads with one error, which need no search for a splice.
            if place == WHOLE and is_single and listed[BESIDE] >= 0 and count_ones(held[listed[BESIDE]]) >= blocks - 1:
                break
            size = blocks if place < WHOLE else (blocks + 5) // 6 if place < _HALVES else blocks // 2
            window = ((1 << size) - 1) << (blocks - size if place % 4 == 2 else 0)
            least = 1 if place < WHOLE else size // 2 + 1
            bar = -np.inf
            for entry in range(first, end):
                slot = pool.sample_slots[entry]
                if slot >= n_eligible:
                    break
                hits = count_ones(held[np.uint64(slot)] & window)
                score = hits * constants.LOG_READS_PER_BLOCK + pool.log_counts[entry]
                if score > bar and (hits >= least or blocks < constants.FEW_BLOCKS):
                    _offer(listed, logs, scores, place, slot, pool.log_counts[entry], score)
                    bar = scores[place + 1]
        head_blocks = tail_blocks = 0  # those that an OTU must hold to share more of an end than the best so far
        spacing = length // max(blocks - 1, 1) + 1
        for entry in range(first, first if is_single else end):
            slot = pool.sample_slots[entry]
            if slot >= n_eligible:
                break
            lacking = ~held[np.uint64(slot)]
            if lacking & head_blocks and lacking & tail_blocks:
                continue
            shared = _shared_ends(words, starts, features[row], pool.features[slot])
            for place in (ENDS, ENDS + 1):
                if shared[place - ENDS] > max(scores[place], constants.END_LETTERS - 1):
                    listed[place], logs[place], scores[place] = slot, pool.log_counts[entry], shared[place - ENDS]
                    size = max((shared[place - ENDS] - constants.BLOCK) // spacing + 1, 0)
                    if place == ENDS:
                        head_blocks = (1 << size) - 1
                    else:
                        tail_blocks = ((1 << size) - 1) << (blocks - size)
        for turn in range(n_touched):
            held[np.uint64(touched[np.uint64(turn)])] = 0


@compiled
def _shared_ends(words: np.ndarray, starts: np.ndarray, one: int, other: int) -> tuple[int, int]:
    """Return the letters that two sequences share from their starts, and from their ends."""
    most = min(starts[one + 1] - starts[one], starts[other + 1] - starts[other]) - 8
    head = tail = 0
    same = 8
    while same == 8 and head <= most:
        same = trailing_zeros(words[starts[one] + head] ^ words[starts[other] + head]) >> 3
        head += same
    same = 8
    while same == 8 and tail <= most:
        same = leading_zeros(np.int64(words[starts[one + 1] - tail - 8] ^ words[starts[other + 1] - tail - 8])) >> 3
        tail += same
    return head, tail


@compiled
def _offer(
    slots: np.ndarray, log_counts: np.ndarray, scores: np.ndarray, place: int, slot: int, log_count: float, score: float
) -> None:
    """Put a slot first or second in a pair of places."""
    slots[place + 1], log_counts[place + 1], scores[place + 1] = slots[place], log_counts[place], scores[place]
    place += score <= scores[place]
    slots[place], log_counts[place], scores[place] = slot, log_count, score
