"""Merging each pair at its likeliest overlap, with bases weighed by their qualities."""

import numpy as np

from q2_dbotu.reads.bases import (
    BASE_BITS,
    BEST_QUALITY,
    EIGHT_BASES,
    MARGIN,
    QUALITY_SHIFT,
    room_for,
    words_of,
)
from q2_dbotu.sequences.compiled import compiled, entry_point
from q2_dbotu.sequences.instructions import count_ones
from q2_dbotu.sequences.primers import Stretches

# An overlap's score is its log likelihood ratio against unrelated bases, in decibels, so that Phred scores add to it.
_AGREEMENT = 6  # 10 log10(4)
_WORST_DISAGREEMENT = 23  # whatever the qualities, one base in 200 may be wrong
_ENOUGH = 60  # ten good bases: a chance of one in a million
_SURE = 150  # no other overlap is sought
SHORTEST_OVERLAP = _ENOUGH // _AGREEMENT
_STRIDE = 4  # between the words of a mate that vote for an overlap
_WORD_BITS = 12
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


def merge_pairs(forward: Stretches, reverse: Stretches) -> tuple[Stretches, np.ndarray]:
    """Return the merged reads, and each pair's overlap. A pair that has none gives its forward read, and 0.

    `reverse` holds the mates' reverse complements. Whatever either read has beyond the start of the other is cut.
    """
    lengths = forward.lasts - forward.firsts + reverse.lasts - reverse.firsts
    merged, overlaps = room_for(lengths), np.zeros(len(lengths), np.int64)
    seen, votes = np.zeros(1 << _WORD_BITS, np.int64), np.empty(lengths.max(initial=0) + 1, np.int32)
    words = words_of(forward.letters), words_of(reverse.letters)
    end = _merge(*forward, *reverse, *words, seen, votes, *merged, overlaps)
    return merged._replace(letters=merged.letters[: end + MARGIN]), overlaps


@entry_point
def _merge(
    letters: np.ndarray,
    firsts: np.ndarray,
    lasts: np.ndarray,
    mate_letters: np.ndarray,
    mate_firsts: np.ndarray,
    mate_lasts: np.ndarray,
    words: np.ndarray,
    mate_words: np.ndarray,
    seen: np.ndarray,
    votes: np.ndarray,
    merged: np.ndarray,
    merged_firsts: np.ndarray,
    merged_lasts: np.ndarray,
    overlaps: np.ndarray,
) -> int:
    end = MARGIN
    for row in range(len(firsts)):
        first, mate_first = firsts[row], mate_firsts[row]
        read, mate = letters[first : lasts[row]], mate_letters[mate_first : mate_lasts[row]]
        # The mate starts `shift` bases into the read, or before it if it reads through.
        shift = _most_voted(words, first, len(read), mate_words, mate_first, len(mate), seen, votes)
        best = _score(read, mate, shift)
        if best < _SURE:
            for other in range(SHORTEST_OVERLAP - len(mate), len(read) - SHORTEST_OVERLAP + 1):
                size = min(len(read), other + len(mate)) - max(other, 0)
                if _looks_alike(words, first + max(other, 0), mate_words, mate_first + max(-other, 0), size):
                    score = _score(read, mate, other)
                    if score > best:
                        shift, best = other, score
        start = stop = len(read)
        if best >= _ENOUGH:
            start, stop = max(shift, 0), min(len(read), shift + len(mate))
            overlaps[row] = stop - start
            _combine(read[start:stop], mate[start - shift :], merged[end + start :])
        _copy(read[:start], merged[end:])
        tail = mate[stop - shift :] if best >= _ENOUGH else mate[:0]
        _copy(tail, merged[end + stop :])
        merged_firsts[row], merged_lasts[row] = end, end + stop + len(tail)
        end = merged_lasts[row]
    return end


@compiled
def _most_voted(
    words: np.ndarray,
    first: int,
    size: int,
    mate_words: np.ndarray,
    mate_first: int,
    mate_size: int,
    seen: np.ndarray,
    votes: np.ndarray,
) -> int:
    """Return the shift at which the two share most words of eight bases. `seen` has where each word last started."""
    for at in range(first, first + size - 7):
        seen[_cell(words[np.uint64(at)])] = at
    for at in range(size + mate_size):
        votes[at] = 0
    best = most = 0
    for mate_at in range(0, mate_size - 7, _STRIDE):
        word = mate_words[np.uint64(mate_first + mate_at)]
        at = seen[_cell(word)]
        if (at >= first) & ((words[np.uint64(at)] ^ word) & EIGHT_BASES == 0):
            shift = at - first - mate_at
            votes[np.uint64(shift + mate_size)] += 1
            if votes[np.uint64(shift + mate_size)] > most:
                best, most = shift, votes[np.uint64(shift + mate_size)]
    return best


@compiled
def _cell(word: np.uint64) -> np.uint64:
    return (word & EIGHT_BASES) * _SCRAMBLE >> np.uint64(64 - _WORD_BITS)


@compiled
def _looks_alike(words: np.ndarray, at: int, mate_words: np.ndarray, mate_at: int, size: int) -> bool:
    """Say whether over half the bases agree in three words spread along an overlap."""
    different = 0
    for step in (0, (size - 8) >> 1, size - 8):
        bits = words[np.uint64(at + step)] ^ mate_words[np.uint64(mate_at + step)]
        different += count_ones(np.int64((bits | bits >> np.uint64(1)) & np.uint64(0x0202020202020202)))
    return different < 12


@compiled
def _score(read: np.ndarray, mate: np.ndarray, shift: int) -> int:
    own, other = read[max(shift, 0) :], mate[max(-shift, 0) :]
    total = np.int32(0)
    for at in range(min(len(own), len(other))):
        phred = np.int8(np.uint8(min(own[at], other[at]) >> QUALITY_SHIFT) << 1)  # the poorer base decides
        agreement, disagreement = min(phred, np.int8(_AGREEMENT)), np.int8(1 - min(phred, np.int8(_WORST_DISAGREEMENT)))
        total = np.int32(total + (agreement if np.uint8((own[at] ^ other[at]) & BASE_BITS) == 0 else disagreement))
    return int(total)


@compiled
def _combine(own: np.ndarray, other: np.ndarray, merged: np.ndarray) -> None:
    """Take the better base. Phred scores add where the two agree, and otherwise the lesser is taken off."""
    for at in range(len(own)):
        better, worse = max(own[at], other[at]), min(own[at], other[at])
        high, low = np.uint8(better >> QUALITY_SHIFT), np.uint8(worse >> QUALITY_SHIFT)
        agreed = min(np.uint8(high + low), np.uint8(BEST_QUALITY))
        disputed = max(np.uint8(high - low), min(high, np.uint8(1)))
        half = agreed if np.uint8((better ^ worse) & BASE_BITS) == 0 else disputed
        merged[at] = np.uint8(half << QUALITY_SHIFT) | np.uint8(better & BASE_BITS)


@compiled
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for at in range(len(source)):
        target[at] = source[at]
