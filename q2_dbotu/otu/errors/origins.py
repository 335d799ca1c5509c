"""Where a feature's sequence may have come from: one parent, or the start of one and the end of another, plus edits."""

import math
from typing import NamedTuple

import numpy as np

from q2_dbotu.otu.errors import constants
from q2_dbotu.otu.errors.shortlist import BESIDE, ENDS, PLACES, WHOLE
from q2_dbotu.sequences.alignment import LOST_SHARE, PER_POSITION, align
from q2_dbotu.sequences.compiled import compiled, entry_point
from q2_dbotu.sequences.packed import PackedSequences


class Origins(NamedTuple):
    """A row for each origin, in the order of the features."""

    feature: np.ndarray
    parent: np.ndarray  # of a splice, the one that gave most of it
    second: np.ndarray  # -1 unless it is a splice
    n_edits: np.ndarray
    letters: np.ndarray  # that differ from `parent` alone
    breakpoint: np.ndarray  # letters from the left parent
    breakpoints: np.ndarray  # how many fit equally well
    edits: np.ndarray  # of all rows, end to end


class _Aligned(NamedTuple):
    """One feature's alignments, by place in its shortlist."""

    edits: np.ndarray
    sizes: np.ndarray  # -1 where there is none
    letters: np.ndarray
    before: np.ndarray  # the feature's letters that lie beyond the parent's start and end
    after: np.ndarray


class _Splice(NamedTuple):
    left: int  # places in the shortlist
    right: int
    taken: int  # the edits of each that lie before the breakpoint
    skipped: int
    start: int  # the range in which it may lie
    end: int


def find_origins(
    sequences: PackedSequences, features: np.ndarray, shortlists: np.ndarray, log_counts: np.ndarray, is_rare: bool
) -> tuple[Origins, np.ndarray]:
    """Return each feature's nearest parents and its best splice, and whether it has a parent with no edit at all."""
    letters = int((sequences.starts[features + 1] - sequences.starts[features]).sum())
    rows, edits = np.empty((len(features) * (WHOLE + 1), 7), np.int64), np.empty(letters * (WHOLE + 1), np.int32)
    aligned = _Aligned(np.empty((PLACES, 2 * sequences.longest), np.int32), *np.empty((4, PLACES), np.int64))
    has_twin = np.zeros(len(features), bool)
    n_rows, n_edits = _list_origins(
        sequences, features, shortlists, log_counts, is_rare, aligned, rows, edits, has_twin
    )
    return Origins(*rows[:n_rows].T.copy(), edits[:n_edits].copy()), has_twin  # type: ignore[call-arg]


@entry_point
def _list_origins(
    sequences: PackedSequences,
    features: np.ndarray,
    shortlists: np.ndarray,
    log_counts: np.ndarray,
    is_rare: bool,
    aligned: _Aligned,
    rows: np.ndarray,
    edits: np.ndarray,
    has_twin: np.ndarray,
) -> tuple[int, int]:
    n_rows = n_edits = 0
    for turn in range(len(features)):
        feature, parents = features[turn], shortlists[turn]
        length = sequences.starts[feature + 1] - sequences.starts[feature]
        fewest, fewest_beside = _align_shortlist(sequences, feature, parents, log_counts[turn], is_rare, aligned)
        for size in aligned.sizes:
            has_twin[turn] |= size == 0
        for place in range(WHOLE + 1):
            if place == WHOLE:
                least, most = 0, fewest + constants.SPARE_EDITS
                left, right, taken, skipped, start, end = _best_splice(aligned, log_counts[turn], length, most)
                if left == right:
                    continue
            else:
                left, right, taken, skipped, start, end = place, place, 0, 0, 0, 0
                least, most = 1, fewest_beside + constants.SPARE_EDITS
            size = taken + aligned.sizes[right] - skipped
            if size < least or size > min(most, constants.MAX_EDITS_SHARE * length):
                continue
            if aligned.before[left] + aligned.after[right] > constants.MAX_OVERHANG_SHARE * length:
                continue
            cut = (start + end) // 2
            major, minor = (left, right) if 2 * cut >= length else (right, left)
            row = rows[n_rows]
            row[0], row[1], row[2] = feature, parents[major], parents[minor] if left != right else -1
            row[3], row[4], row[5], row[6] = size, aligned.letters[major], cut, end - start
            for edit in range(size):
                source, at = (left, edit) if edit < taken else (right, edit - taken + skipped)
                edits[n_edits + edit] = aligned.edits[source, at]
            n_rows, n_edits = n_rows + 1, n_edits + size
    return n_rows, n_edits


@compiled
def _align_shortlist(
    sequences: PackedSequences,
    feature: int,
    parents: np.ndarray,
    log_counts: np.ndarray,
    is_rare: bool,
    aligned: _Aligned,
) -> tuple[int, int]:
    """Align each parent once. Return the fewest edits from any, and from any in the feature's main sample.

    Letters that a parent lacks count as edits here, or a fragment would seem the nearest to all that start with it.
    """
    fewest = fewest_beside = sequences.longest
    length = sequences.starts[feature + 1] - sequences.starts[feature]
    for place in range(PLACES):
        aligned.sizes[place] = -1
        is_settled = fewest_beside <= is_rare  # no splice would explain it much better
        if parents[place] < 0 or (place >= WHOLE and is_settled):
            continue
        if place >= ENDS and not _differs_only_at_end(aligned, place == ENDS, length):
            continue
        first = 0
        while parents[first] != parents[place]:
            first += 1
        if first == place:
            most = fewest_beside + constants.SPARE_EDITS if is_settled else 2 * sequences.longest
            found = align(sequences, feature, parents[place], most, aligned.edits[place])
            aligned.sizes[place], aligned.letters[place], aligned.before[place], aligned.after[place] = found
        log_counts[first] = max(log_counts[first], log_counts[place])
        if aligned.sizes[first] >= 0:
            overhang = aligned.before[first] + aligned.after[first]
            size = aligned.sizes[first] + (overhang if overhang > constants.END_LETTERS else 0)
            fewest = min(fewest, size)
            fewest_beside = min(fewest_beside, size) if place >= BESIDE else fewest_beside
    return fewest, fewest_beside


@compiled
def _differs_only_at_end(aligned: _Aligned, at_start: bool, length: int) -> bool:
    """Say whether some parent has all its edits but one in this half, so that another's end could complete it."""
    for place in range(ENDS):
        size = aligned.sizes[place]
        if size > 0:
            position = aligned.edits[place, max(size - 2, 0) if at_start else min(size - 1, 1)] // PER_POSITION
            if (2 * position < length) == at_start:
                return True
    return False


@compiled
def _best_splice(aligned: _Aligned, log_counts: np.ndarray, length: int, most: int) -> _Splice:
    """Return the likeliest splice that takes fewer edits than either parent alone, or one of a parent with itself."""
    best, best_score, sizes = _Splice(0, 0, 0, 0, 0, 0), -np.inf, aligned.sizes
    for left in range(PLACES):
        if sizes[left] <= 0 or log_counts[left] <= 0:
            continue
        for right in range(PLACES):
            if right == left or sizes[right] <= 0 or log_counts[right] <= 0:
                continue
            lacking = max(aligned.before[left] - aligned.before[right], aligned.after[right] - aligned.after[left])
            if lacking > constants.END_LETTERS:  # a parent can't give an end that it lacks
                continue
            # Among close variants, a splice can often save one edit of several by chance.
            allowed = min(most, max(min(sizes[left], sizes[right]) - 2, 0))
            # And some OTU has any few letters, so one that shares only an end must all but complete the match.
            if max(left, right) >= ENDS or max(sizes[left], sizes[right]) > LOST_SHARE * length:
                allowed = min(allowed, 1)
            # The breakpoint lies before the left one has too many edits, and after the right one has.
            latest, earliest = aligned.edits[left, allowed], aligned.edits[right, sizes[right] - 1 - allowed]
            if latest // PER_POSITION <= earliest // PER_POSITION:
                continue
            splice = _best_cut(aligned, left, right, length)
            size = splice.taken + sizes[right] - splice.skipped
            score = log_counts[left] + log_counts[right] + math.log(splice.end - splice.start)
            if size <= allowed and score - constants.LOG_READS_PER_EDIT * size > best_score:
                best, best_score = splice, score - constants.LOG_READS_PER_EDIT * size
    return best


@compiled
def _best_cut(aligned: _Aligned, left: int, right: int, length: int) -> _Splice:
    """Return the splice of two parents with the fewest edits, and then the widest range of breakpoints."""
    best = _Splice(left, right, 0, 0, 0, 1)
    taken = skipped = start = 0
    while start <= length - aligned.after[left]:
        next_left = aligned.edits[left, taken] // PER_POSITION if taken < aligned.sizes[left] else length
        next_right = aligned.edits[right, skipped] // PER_POSITION if skipped < aligned.sizes[right] else length
        end = min(next_left, next_right) + 1
        saved = best.taken - best.skipped - (taken - skipped)
        if end > max(start, aligned.before[right]) and (
            saved > 0 or (saved == 0 and end - start > best.end - best.start)
        ):
            best = _Splice(left, right, taken, skipped, start, end)
        taken, skipped, start = taken + (next_left < end), skipped + (next_right < end), end
    return best
