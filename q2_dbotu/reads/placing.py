"""Finding the nearest of some sequences to each read, within the differences that its qualities allow.

A read is cut into words of 16 bases. A sequence with d differences lacks at most d of them, so it is among those that
hold any d + 1. The words that fewest sequences hold are tried first, and each sequence is aligned outward from there.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from q2_dbotu.reads.bases import WORD, flip, from_texts, word_hash, words_of
from q2_dbotu.sequences.compiled import compiled, entry_point
from q2_dbotu.sequences.instructions import leading_zeros, trailing_zeros
from q2_dbotu.sequences.primers import Stretches

# Set by reasoning, and fitted on no data.
_OPTIMISM = 2  # qualities may understate errors by this factor
_PCR_ERRORS = 0.002  # a base: no quality shows them
_DEVIATIONS, _SPARE = 3.1, 2  # together, about a Poisson count's 99.9th percentile, and one more
FURTHEST = 0.1  # of the read's length, as for the caller
_OVERHANG = 10  # bases that a read has beyond a sequence's ends count as one difference
_MOST_TRIED = 32  # of the sequences that hold one word, the first: the most abundant
_MOST_ALIGNED, _EDITS_PER_TRY = 64, 10  # for one read. An alignment counts for more, the more differences it may have
_HOPELESS = 0.25  # expected errors a base: too little is known of such a read
_LAG = 24  # bases by which an alignment may trail the best, before it is given up
_NOWHERE = -(2**30)


def allowed_differences(errors: np.ndarray, lengths: np.ndarray, furthest: float = FURTHEST) -> np.ndarray:
    """Return the most differences from its source that a read of these expected errors would have."""
    mean = _OPTIMISM * errors + _PCR_ERRORS * lengths
    allowed = np.minimum(mean + _DEVIATIONS * np.sqrt(mean) + _SPARE, furthest * lengths).astype(np.int64)
    return np.where(errors > _HOPELESS * lengths, -1, allowed)


class Bar(NamedTuple):
    """A read may only take a target whose size, by some measure, is at least the read's `least`."""

    sizes: np.ndarray
    least: np.ndarray

    @classmethod
    def earlier(cls, n_targets: int) -> "Bar":
        """Where the reads are the targets themselves, let each take only one that comes before it."""
        return cls(-np.arange(n_targets), 1 - np.arange(n_targets))


class Targets:
    """Sequences to place reads on, indexed by their words."""

    def __init__(self, texts: Sequence[str] | Sequence[bytes]) -> None:
        self._sequences = sequences = from_texts(texts)
        self._words = words_of(sequences.letters)
        self._shift = np.uint64(64 - len(sequences.letters).bit_length())
        self._starts = np.zeros((1 << 64 - int(self._shift)) + 1, np.int32)
        self._entries = np.empty((len(sequences.letters), 2), np.int32)
        _index(self._words, sequences.firsts, sequences.lasts, self._shift, self._starts, self._entries)

    def __len__(self) -> int:
        return len(self._sequences.firsts)

    def place(
        self, reads: Stretches, allowed: np.ndarray, weights: np.ndarray | None = None, bar: Bar | None = None
    ) -> np.ndarray:
        """Return each read's nearest target, or -1. Reads that fit on the other strand are flipped.

        Of equally near targets it takes the one of most weight, and then the first.
        """
        weights = np.zeros(len(self), np.int64) if weights is None else weights
        sizes, least = bar or Bar(np.zeros(len(self), np.int64), np.zeros(len(allowed), np.int64))
        found = self._place_as_they_lie(reads, allowed, weights, Bar(sizes, least))
        rows = np.flatnonzero(found < 0)
        flip(*reads.take(rows))
        found[rows] = self._place_as_they_lie(reads.take(rows), allowed[rows], weights, Bar(sizes, least[rows]))
        flip(*reads.take(found < 0))
        return found

    def _place_as_they_lie(self, reads: Stretches, allowed: np.ndarray, weights: np.ndarray, bar: Bar) -> np.ndarray:
        found = np.empty(len(allowed), np.int64)
        lists = np.empty(((reads.lasts - reads.firsts).max(initial=0) // WORD, 2), np.int64)
        reach = np.empty(2 * allowed.max(initial=0) + 5, np.int64)
        _, target_firsts, target_lasts = self._sequences
        index = self._words, target_firsts, target_lasts, self._shift, self._starts, self._entries
        room = lists, reach, np.full(len(self), -1, np.int32)
        _place(words_of(reads.letters), reads.firsts, reads.lasts, allowed, *index, weights, *bar, *room, found)
        return found


@entry_point
def _index(
    words: np.ndarray, firsts: np.ndarray, lasts: np.ndarray, shift: np.uint64, starts: np.ndarray, entries: np.ndarray
) -> None:
    """Sort every word by the top bits of its hash: entries[starts[i] : starts[i + 1]] has their targets and places."""
    for target in range(len(firsts)):
        for at in range(firsts[target], lasts[target] - WORD + 1):
            starts[word_hash(words, at) >> shift] += 1
    for top in range(1, len(starts)):
        starts[top] += starts[top - 1]
    for target in range(len(firsts) - 1, -1, -1):
        for at in range(lasts[target] - WORD, firsts[target] - 1, -1):
            cell = word_hash(words, at) >> shift
            starts[cell] -= 1
            entries[starts[cell], 0], entries[starts[cell], 1] = target, at


@entry_point
def _place(
    words: np.ndarray,
    firsts: np.ndarray,
    lasts: np.ndarray,
    allowed: np.ndarray,
    target_words: np.ndarray,
    target_firsts: np.ndarray,
    target_lasts: np.ndarray,
    shift: np.uint64,
    starts: np.ndarray,
    entries: np.ndarray,
    weights: np.ndarray,
    sizes: np.ndarray,
    least: np.ndarray,
    lists: np.ndarray,
    reach: np.ndarray,
    tried_for: np.ndarray,
    found: np.ndarray,
) -> None:
    for row in range(len(firsts)):
        first, last, best, fewest = firsts[row], lasts[row], -1, allowed[row]
        waiting = spent = aligned = 0
        for at in range(first, last - WORD + 1, WORD):
            cell = word_hash(words, at) >> shift
            lists[waiting, 0], lists[waiting, 1] = starts[cell + np.uint64(1)] - starts[cell], at
            waiting, spent = waiting + (lists[waiting, 0] > 0), spent + (lists[waiting, 0] == 0)
        while waiting and spent <= fewest and aligned < _MOST_ALIGNED:
            rarest = 0
            for other in range(1, waiting):
                rarest = other if lists[other, 0] < lists[rarest, 0] else rarest
            size, at = lists[rarest, 0], lists[rarest, 1]
            waiting, spent = waiting - 1, spent + 1
            lists[rarest, 0], lists[rarest, 1] = lists[waiting, 0], lists[waiting, 1]
            word = word_hash(words, at)
            start = starts[word >> shift]
            for entry in range(start, start + min(size, _MOST_TRIED)):
                if aligned >= _MOST_ALIGNED:
                    break
                target, target_at = np.int64(entries[np.uint64(entry), 0]), entries[np.uint64(entry), 1]
                if tried_for[target] == row or sizes[target] < least[row] or word_hash(target_words, target_at) != word:
                    continue
                tried_for[target], aligned = row, aligned + 1 + fewest // _EDITS_PER_TRY
                wins_ties = best < 0 or (weights[target], best) > (weights[best], target)
                most = fewest if wins_ties else fewest - 1
                edits = overhang = 0
                for step in (1, -1):
                    left = last - at if step > 0 else at - first
                    target_left = target_lasts[target] - target_at if step > 0 else target_at - target_firsts[target]
                    more, beyond = _extend(
                        words, at, left, target_words, target_at, target_left, step, most - edits, reach
                    )
                    edits, overhang = edits + more, overhang + beyond
                if edits + overhang // _OVERHANG <= most:
                    best, fewest = int(target), edits + overhang // _OVERHANG
        found[row] = best


@compiled
def _extend(
    words: np.ndarray,
    at: int,
    left: int,
    target_words: np.ndarray,
    target_at: int,
    target_left: int,
    step: int,
    most: int,
    reach: np.ndarray,
) -> tuple[int, int]:
    """Align in one direction until either ends (Ukkonen 1985). Return the edits, and the read's bases that remain.

    The edits exceed `most` if it gave up. `reach` has the read's bases that they cover, on each diagonal.
    """
    lowest = highest = middle = len(reach) >> 1
    reach[middle] = -1
    for edits in range(most + 1):
        below, ended, furthest, reach[highest + 1] = _NOWHERE, -1, 0, _NOWHERE
        for cell in range(lowest, highest + 1):
            diagonal, same = cell - middle, reach[np.uint64(cell)]
            covered = max(below, same + 1, reach[np.uint64(cell + 1)] + 1)
            end = min(left, target_left - diagonal)
            while covered < end:
                offset = covered if step > 0 else -covered - 8
                word = words[np.uint64(at + offset)]
                unequal = (word ^ target_words[np.uint64(target_at + offset + step * diagonal)]) & _legible(word)
                covered += (trailing_zeros(unequal) if step > 0 else leading_zeros(np.int64(unequal))) >> 3
                if unequal:
                    break
            ended, furthest = max(ended, end if covered >= end else -1), max(furthest, covered)
            reach[np.uint64(cell)], below = covered, same
        if ended >= 0:
            return edits, left - ended
        while reach[np.uint64(lowest)] < furthest - _LAG:
            lowest += 1
        while reach[np.uint64(highest)] < furthest - _LAG:
            highest -= 1
        lowest, highest = lowest - 1, highest + 1
        reach[lowest] = reach[highest] = _NOWHERE
    return max(most + 1, 0), 0


@compiled
def _legible(word: np.uint64) -> np.uint64:
    """Return the bits of those bases that have Q8 or more. The others, like an N, may stand for any base."""
    tops = (word | word << np.uint64(1) | word << np.uint64(2)) & np.uint64(0x8080808080808080)
    return tops >> np.uint64(5) | tops >> np.uint64(6)
