"""The edits that turn a parent into a feature. A run of inserted or deleted letters is one edit, and ends are free.

The two are followed while they agree. At a difference, they are picked up again at the nearest place where eight
letters agree. That takes time in proportion to the edits, whatever the length. Two that share only an end, as
distant ITS sequences do, are compared from that end.
"""

from typing import NamedTuple

import numpy as np

from q2_dbotu.sequences.compiled import compiled
from q2_dbotu.sequences.instructions import trailing_zeros
from q2_dbotu.sequences.packed import PackedSequences

# An edit is coded as (position in the feature × 4 + the parent's base) × CHANGES + change. A substitution's change is
# the XOR of the two bases, in the code A, C, T, G: 1 and 2 are transversions, and 3 is a transition.
HOMOPOLYMER, TRANSITION, INDEL, CHANGES = 0, 3, 4, 5
PER_POSITION = 4 * CHANGES
_LONGEST_STEP = 40  # longer than a primer, which may be left on one of the two
_SHORTEST_END = 4  # letters that must agree after a gap near the end
LOST_SHARE = 0.4  # with edits in more of its length, a feature is no longer being followed


class Alignment(NamedTuple):
    size: int  # the number of edits, or -1 if there are too many
    letters: int  # that they span
    before: int  # the feature's letters that lie beyond the parent's start and end
    after: int


@compiled
def align(sequences: PackedSequences, feature: int, parent: int, most: int, edits: np.ndarray) -> Alignment:
    """List the edits in order, unless there are over `most`."""
    letters, words, starts = sequences.letters, sequences.words, sequences.starts
    first, end, parent_end = starts[feature], starts[feature + 1], starts[parent + 1]
    at, parent_at = first, starts[parent]
    size = extra_letters = before = 0
    was_lost = False  # after a stretch with no agreement, the next may have begun well before it is noticed
    while True:
        left = min(end - at, parent_end - parent_at)
        if left <= 0:
            return Alignment(size, size + extra_letters, before, end - at - left)
        same = trailing_zeros(words[np.uint64(at)] ^ words[np.uint64(parent_at)]) >> 3
        if same == 8 or (same and at > first):
            at, parent_at = at + same, parent_at + same
            continue
        if size > most:
            return Alignment(-1, 0, 0, 0)

        step, parent_step = _next_agreement(words, at, end, parent_at, parent_end)
        is_adrift = step == parent_step == _LONGEST_STEP and abs(end - at - parent_end + parent_at) > _LONGEST_STEP
        if is_adrift or size > LOST_SHARE * (end - first):
            unpaired = abs(end - at - parent_end + parent_at) if at > first else 0
            at, size = _rewind(letters, at, at + parent_end - end, first, starts[parent], edits, size)
            for place in range(at, end):
                across = place + parent_end - end
                if across < starts[parent] or letters[place] != letters[across]:
                    edits[size] = _code(place - first, letters[place], INDEL)
                    size += 1
            return Alignment(size, size + extra_letters + unpaired, before, 0)
        if was_lost and step != parent_step:
            shift = parent_at + parent_step - at - step
            start, size = _rewind(letters, at + step, parent_at + parent_step, first, starts[parent], edits, size)
            if start < at + step:
                edits[size] = _code(max(start - first - 1, 0), letters[start + shift], INDEL)
                size, extra_letters = size + 1, extra_letters + abs(step - parent_step) - 1
                at, parent_at = at + step, parent_at + parent_step
                continue
        was_lost |= step == parent_step == _LONGEST_STEP
        paired = min(step, parent_step)
        gap, parent_gap = step - paired, parent_step - paired
        before_gap = _place_gap(letters, at, parent_at, paired, gap, parent_gap) if step != parent_step else -1
        for pair in range(paired + 1):
            if pair == before_gap:
                if at > first:
                    extra = at if gap else parent_at
                    is_repeat = gap + parent_gap == 1 and letters[extra] == letters[extra - 1]
                    edits[size] = _code(at - first, letters[parent_at], HOMOPOLYMER if is_repeat else INDEL)
                    size, extra_letters = size + 1, extra_letters + gap + parent_gap - 1
                else:
                    before = gap
                at, parent_at = at + gap, parent_at + parent_gap
            if pair < paired:
                change = letters[at] ^ letters[parent_at]
                if change:  # an ambiguous letter may have the bits of the base that it replaces
                    edits[size] = _code(at - first, letters[parent_at], change >> 1 & 3 or 1)
                    size += 1
                at, parent_at = at + 1, parent_at + 1
        first_agrees = at == first  # the parent's start was skipped
        at, parent_at = at + first_agrees, parent_at + first_agrees


@compiled
def _rewind(
    letters: np.ndarray, at: int, parent_at: int, first: int, parent_first: int, edits: np.ndarray, size: int
) -> tuple[int, int]:
    """Go back to where an agreement began, while the two were out of step. Return that place, and the edits before."""
    while at > first and parent_at > parent_first and letters[at - 1] == letters[parent_at - 1]:
        at, parent_at = at - 1, parent_at - 1
    while size and edits[size - 1] // PER_POSITION >= at - first:
        size -= 1
    return at, size


@compiled
def _next_agreement(words: np.ndarray, at: int, end: int, parent_at: int, parent_end: int) -> tuple[int, int]:
    """Return the letters to pass in each sequence: the fewest in the longer step, and then the shortest gap."""
    left, parent_left = end - at, parent_end - parent_at
    for step in range(1, _LONGEST_STEP + 1):
        for turn in range(2 * step + 1):
            own, parents = step - (turn & 1) * (turn + 1 >> 1), step - (~turn & 1) * (turn >> 1)
            same = trailing_zeros(words[np.uint64(at + own)] ^ words[np.uint64(parent_at + parents)]) >> 3
            rest = min(left - own, parent_left - parents)
            if same >= min(rest, 8) and (rest >= _SHORTEST_END or turn == 0):
                return own, parents
    return _LONGEST_STEP, _LONGEST_STEP


@compiled
def _place_gap(letters: np.ndarray, at: int, parent_at: int, paired: int, gap: int, parent_gap: int) -> int:
    """Return how many of the paired letters come before the gap, so that fewest differ."""
    place = change = least = 0
    for pair in range(paired):
        change += int(letters[at + pair] != letters[parent_at + pair])
        change -= int(letters[at + gap + pair] != letters[parent_at + parent_gap + pair])
        if change < least:
            place, least = pair + 1, change
    return place


@compiled
def _code(position: int, base: int, change: int) -> int:
    return position * PER_POSITION + (base >> 1 & 3) * CHANGES + change
