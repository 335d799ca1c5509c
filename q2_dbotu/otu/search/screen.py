"""A closer lower bound on the edits to a batch of OTUs, which spares most of them an alignment.

It is Hyyrö's (2003) bit-parallel edit distance along a band of 64 diagonals, with letters cut to two bits. The inner
loop runs over the OTUs, so that the compiler can handle several in one instruction.
"""

from typing import NamedTuple

import numpy as np

from q2_dbotu.sequences.compiled import compiled
from q2_dbotu.sequences.packed import PackedSequences

BATCH = 64
_LANES = 8  # batches are padded to whole vectors
_HALF_BAND = 30
_MIDDLE = 31  # the bit of the main diagonal
_ONE = np.uint64(1)
_TOP = np.uint64(63)


class Batch(NamedTuple):
    otus: np.ndarray
    edits: np.ndarray  # the result
    letters: np.ndarray  # the rest is working space, uint64
    goals: np.ndarray
    rising: np.ndarray
    falling: np.ndarray


def new_batch() -> Batch:
    otus, edits = np.zeros((2, BATCH), np.int64)
    letters, goals, rising, falling = np.zeros((4, BATCH), np.uint64)
    return Batch(otus, edits, letters, goals, rising, falling)


@compiled
def bound_edits(sequences: PackedSequences, candidate: int, batch: Batch, size: int, allowed: int) -> None:
    """Fill `batch.edits` with numbers that are above `allowed` only where the true edits are."""
    starts, start = sequences.starts, sequences.starts[candidate]
    length = columns = starts[candidate + 1] - start
    for lane in range(size):
        otu_length = starts[batch.otus[lane] + 1] - starts[batch.otus[lane]]
        surplus = length - otu_length
        is_in_band = abs(surplus) <= allowed and allowed + abs(surplus) <= 2 * _HALF_BAND
        batch.edits[lane] = abs(surplus)
        batch.goals[lane] = _ONE << np.uint64(_MIDDLE + surplus) if is_in_band else np.uint64(0)
        batch.falling[lane] = (_ONE << np.uint64(_MIDDLE)) - _ONE
        batch.rising[lane] = ~batch.falling[lane]
        columns = min(columns, otu_length) if is_in_band else columns
    if max(batch.goals[:size]) == 0:
        return

    letters, goals, rising, falling, edits = batch.letters, batch.goals, batch.rising, batch.falling, batch.edits
    low = high = np.uint64(0)  # the two bits of the candidate's letters within the band
    for column in range(_MIDDLE - 63, columns):
        letter = np.uint64(sequences.letters[start + min(column + 63 - _MIDDLE, length)])
        low, high = low >> _ONE | letter >> _ONE << _TOP, high >> _ONE | letter >> np.uint64(2) << _TOP
        if column < 0:
            continue
        if column % 8 == 0:
            for lane in range(size):
                if goals[lane]:
                    letters[lane] = sequences.words[np.uint64(starts[batch.otus[lane]] + column)]
        for lane in range(np.uint64((size + _LANES - 1) & -_LANES)):
            word, up, down = letters[lane], rising[lane], falling[lane]
            equal = ~((low ^ -(word >> _ONE & _ONE)) | (high ^ -(word >> np.uint64(2) & _ONE)))
            level = ((equal & up) + up) ^ up | equal | down
            across = down | ~(level | up)
            rising[lane] = level & up | ~(level >> _ONE | across)
            falling[lane] = level >> _ONE & across
            edits[lane] += (goals[lane] & ~level) != 0
            letters[lane] = word >> np.uint64(8)
