"""The few OTUs worth aligning with a feature: those that hold most of its blocks, in all or toward either end."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from q2_dbotu.sequences.compiled import compiled, entry_point
from q2_dbotu.sequences.instructions import count_ones
from q2_dbotu.sequences.packed import SCRAMBLE, PackedSequences

# A shortlist holds the nearest OTU, and the nearest that is abundant enough to be the parent. Then, of those that are
# also in the feature's main sample, the two likeliest sources of: the whole, its first and last sixth, and each half.
BESIDE, WHOLE, _HALVES, PLACES = 2, 4, 8, 12
_BLOCK = 12
_FEW_BLOCKS = 4  # a few edits can spoil them all
_MAX_BLOCKS = 62  # a bit for each; those of a long read are spread over it
_LOG_READS_PER_BLOCK = 3.0  # a parent with one more edit must have about 20 times the reads
_MAX_HASH_BITS = 20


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
    """Makes pools of ever more features. Each must begin with those of the last, whose blocks are indexed already."""

    def __init__(self, sequences: PackedSequences, counts: scipy.sparse.csr_matrix) -> None:
        self._sequences, self._counts = sequences, counts
        self._by_word = scipy.sparse.csc_matrix((0, 0), dtype=bool)

    def of(self, features: np.ndarray) -> Pool:
        starts = self._sequences.starts[features]
        sizes = np.maximum(self._sequences.starts[features + 1] - starts - _BLOCK + 1, 0)
        bits = min(_MAX_HASH_BITS, int(sizes.sum()).bit_length() + 2)
        shift = np.uint64(64 - bits)
        if self._by_word.shape[1] != 1 << bits:
            self._by_word = scipy.sparse.csc_matrix((0, 1 << bits), dtype=bool)
        if (indexed := self._by_word.shape[0]) < len(features):
            sizes[:indexed] = 0
            edges = np.append(0, np.cumsum(sizes))
            places = np.arange(edges[-1]) + np.repeat(starts - edges[:-1], sizes)
            hashes = _hash(self._sequences.words, places, shift).astype(np.int32)
            added = scipy.sparse.csr_matrix((np.ones(len(places), bool), hashes, edges), (len(features), 1 << bits))
            self._by_word.resize(added.shape)
            self._by_word += added.tocsc()
        by_word, by_sample = self._by_word, self._counts[features].tocsc()
        log_counts = np.log1p(by_sample.data)  # above 0 wherever there is a read
        return Pool(features, by_word.indptr, by_word.indices, shift, by_sample.indptr, by_sample.indices, log_counts)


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
def _hash(words: np.ndarray, at: np.ndarray, shift: np.uint64) -> np.ndarray:
    mixed = words[at] * SCRAMBLE
    return (mixed ^ mixed >> np.uint64(32) ^ words[at + _BLOCK - 8]) * SCRAMBLE >> shift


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
        blocks, n_touched = min(length // _BLOCK, _MAX_BLOCKS), 0
        for block in range(blocks):
            word = np.int64(_hash(words, start + block * (length - _BLOCK) // max(blocks - 1, 1), pool.shift))
            for entry in range(np.uint64(pool.word_starts[word]), np.uint64(pool.word_starts[word + 1])):
                holder = np.uint64(pool.word_slots[entry])
                touched[np.uint64(n_touched)] = holder
                n_touched += held[holder] == 0
                held[holder] |= 1 << block

        for place in range(PLACES):
            scores[place] = -np.inf
        listed, logs = slots[row], log_counts[row]
        for slot in touched[:n_touched]:
            score = count_ones(held[np.uint64(slot)]) - slot / len(held)
            if score > scores[0]:
                listed[0], scores[0] = slot, score
            if score > scores[1] and slot < eligible[row]:
                listed[1], scores[1] = slot, score
        for place in range(BESIDE, PLACES, 2):
            # Most of a raw table is single reads with one error, which need no search for a splice.
            if place == WHOLE and is_single and listed[BESIDE] >= 0 and count_ones(held[listed[BESIDE]]) >= blocks - 1:
                break
            size = blocks if place < WHOLE else (blocks + 5) // 6 if place < _HALVES else blocks // 2
            window = ((1 << size) - 1) << (blocks - size if place % 4 == 2 else 0)
            least = 1 if place < WHOLE else size // 2 + 1
            for entry in range(
                np.uint64(pool.sample_starts[samples[row]]), np.uint64(pool.sample_starts[samples[row] + 1])
            ):
                slot = pool.sample_slots[entry]
                if slot >= eligible[row]:
                    break
                hits = count_ones(held[np.uint64(slot)] & window)
                score = hits * _LOG_READS_PER_BLOCK + pool.log_counts[entry]
                if score > scores[place + 1] and (hits >= least or blocks < _FEW_BLOCKS):
                    _offer(listed, logs, scores, place, slot, pool.log_counts[entry], score)
        for slot in touched[:n_touched]:
            held[np.uint64(slot)] = 0


@compiled
def _offer(
    slots: np.ndarray, log_counts: np.ndarray, scores: np.ndarray, place: int, slot: int, log_count: float, score: float
) -> None:
    """Put a slot first or second in a pair of places."""
    slots[place + 1], log_counts[place + 1], scores[place + 1] = slots[place], log_counts[place], scores[place]
    place += score <= scores[place]
    slots[place], log_counts[place], scores[place] = slot, log_count, score
