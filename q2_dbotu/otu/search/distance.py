"""dbOTU3's distance between two sequences: edits / (length of the representative + deletions).

Edits are counted by following each diagonal of the alignment matrix as far as a given number of edits reaches
(Ukkonen 1985), which takes time in proportion to the square of that number. Indices are cast to unsigned in the inner
loops, which spares numba its check for negative ones.
"""

import math

import numpy as np
from rapidfuzz.distance import Levenshtein

from q2_dbotu.sequences.compiled import compiled, compiled_with_python
from q2_dbotu.sequences.instructions import trailing_zeros
from q2_dbotu.sequences.numba_import import numba
from q2_dbotu.sequences.packed import PackedSequences

_MAX_EDITS = 256  # past this, rapidfuzz's bit-parallel alignment is faster
_MAIN_DIAGONAL = _MAX_EDITS + 2
_MAX_UNSPLIT_CELLS = 4_000_000  # rapidfuzz splits larger alignments, which breaks their ties in another way
_UNREACHED = -(2**30)


def new_reach() -> np.ndarray:
    """Return working space for `distance`: the letters of the representative consumed, by edits and diagonal."""
    return np.empty((_MAX_EDITS + 1, 2 * _MAIN_DIAGONAL + 1), np.int32)


@compiled
def most_edits(limit: float, representative_length: int, candidate_length: int) -> int:
    """Return the most edits that a pair can have at a distance of at most `limit`."""
    # Deletions outnumber insertions by the difference in length, so they are at most (edits + difference) / 2.
    difference = representative_length - candidate_length
    return max(0, int(limit * (representative_length + difference / 2) / (1 - limit / 2) + 1e-6))


@compiled
def partner_lengths(sequences: PackedSequences, length: int, limit: float) -> tuple[int, int]:
    """Return the least and greatest length of the sequences that may be within `limit` of one of this length."""
    # Lengths that differ by x are at least x / (length + 2 x) apart.
    slack = int(limit * length / (1 - 2 * limit)) + 1 if limit < 0.49 else sequences.longest
    return sequences.length_above[max(length - slack, 0)], sequences.length_below[
        min(length + slack, sequences.longest)
    ]


@compiled
def distance(sequences: PackedSequences, representative: int, candidate: int, limit: float, reach: np.ndarray) -> float:
    """Return the distance, or infinity, which may stand for any distance above `limit`."""
    first, second = sequences.starts[representative], sequences.starts[candidate]
    length = sequences.starts[representative + 1] - first
    other_length = sequences.starts[candidate + 1] - second
    allowed = most_edits(limit, length, other_length)
    difference = length - other_length
    edits = _count_edits(sequences.words, first, length, second, other_length, min(allowed, _MAX_EDITS), reach)
    if edits < 0 and allowed <= _MAX_EDITS:
        return math.inf
    if 0 <= edits <= abs(difference) + 1:  # no room for both an insertion and a deletion
        return edits / (length + max(difference, 0))
    if edits < 0 or length * other_length > _MAX_UNSPLIT_CELLS:
        return _rapidfuzz_distance(sequences.letters, first, length, second, other_length, allowed)
    deletions = _count_deletions(sequences.letters, first, length, second, other_length, edits, reach)
    return edits / (length + deletions)


@compiled
def _count_edits(
    words: np.ndarray, first: int, length: int, second: int, other_length: int, allowed: int, reach: np.ndarray
) -> int:
    """Fill `reach` and return the Levenshtein distance, or -1 if it is above `allowed`."""
    goal = length - other_length
    if abs(goal) > allowed:
        return -1
    reach[0, _MAIN_DIAGONAL] = _slide(words, first, second, 0, min(length, other_length))
    lowest = highest = 0
    for edits in range(allowed + 1):
        row = reach[edits]
        if lowest <= goal <= highest and row[_MAIN_DIAGONAL + goal] == length:
            return edits
        for margin in (1, 2):
            row[np.uint64(_MAIN_DIAGONAL + lowest - margin)] = _UNREACHED
            row[np.uint64(_MAIN_DIAGONAL + highest + margin)] = _UNREACHED
        spare = allowed - edits - 1  # diagonals further than this from the goal's can't get back in time
        lowest, highest = max(lowest - 1, goal - spare, -other_length), min(highest + 1, goal + spare, length)
        below, same = row[np.uint64(_MAIN_DIAGONAL + lowest - 1)], row[np.uint64(_MAIN_DIAGONAL + lowest)]
        for diagonal in range(lowest, highest + 1):
            above = row[np.uint64(_MAIN_DIAGONAL + diagonal + 1)]
            at = max(max(below, same) + 1, above)
            reach[np.uint64(edits + 1), np.uint64(_MAIN_DIAGONAL + diagonal)] = _slide(
                words, first, second - diagonal, at, min(length, other_length + diagonal)
            )
            below, same = same, above
    return -1


@compiled
def _slide(words: np.ndarray, first: int, second: int, at: int, end: int) -> int:
    """Return the first position from `at` where the letters differ, or `end`."""
    while True:
        unequal = words[np.uint64(first + at)] ^ words[np.uint64(second + at)]
        at += trailing_zeros(unequal) >> 3
        if unequal or at >= end:
            return min(at, end)


@compiled
def _count_deletions(
    letters: np.ndarray, first: int, length: int, second: int, other_length: int, edits: int, reach: np.ndarray
) -> int:
    """Trace the alignment back, choosing among equally short ones as rapidfuzz's `editops` does."""
    at, diagonal = length, length - other_length
    prefix = reach[0, _MAIN_DIAGONAL]
    # The common prefix and suffix are matched before any choice is made.
    while min(at, at - diagonal) > prefix and letters[first + at - 1] == letters[second + at - diagonal - 1]:
        at -= 1
    deletions = 0
    while edits and min(at, at - diagonal) > prefix:
        column = _MAIN_DIAGONAL + diagonal
        by_deletion = reach[edits - 1, column - 1] + 1
        by_substitution = reach[edits - 1, column] + 1
        by_insertion = reach[edits - 1, column + 1]
        at = min(at, max(by_deletion, by_substitution, by_insertion))  # back over the matches
        if min(at, at - diagonal) <= prefix:
            break
        if by_deletion >= at:
            deletions += 1
            diagonal -= 1
            at -= 1
        elif by_substitution >= at:
            at -= 1
        else:
            diagonal += 1
        edits -= 1
    return deletions + max(diagonal, 0)


@compiled_with_python
def _rapidfuzz_distance(
    letters: np.ndarray, first: int, length: int, second: int, other_length: int, allowed: int
) -> float:
    representative, candidate = letters[first : first + length], letters[second : second + other_length]
    with numba.objmode(result="float64"):
        result = _align(representative.tobytes(), candidate.tobytes(), allowed)
    return result  # noqa: RET504 (numba forbids a return inside the block)


def _align(representative: bytes, candidate: bytes, allowed: int) -> float:
    if Levenshtein.distance(representative, candidate, score_cutoff=allowed) > allowed:
        return math.inf
    edits = Levenshtein.editops(representative, candidate)
    return len(edits) / (len(representative) + sum(edit.tag == "delete" for edit in edits))
