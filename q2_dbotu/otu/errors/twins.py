"""Twins: one sequence that enters a table twice, trimmed otherwise. They are on one strand by now."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from q2_dbotu.otu.errors import constants
from q2_dbotu.sequences.compiled import entry_point
from q2_dbotu.sequences.packed import SCRAMBLE, PackedSequences, unpacked

_ANCHOR_WORDS = 3
_FILTER_BITS = 22
_PLACES_AT_ONCE = 50_000  # few enough to stay in the processor's cache


class Overlap(NamedTuple):
    """Two features that are the same wherever both have letters."""

    later: int
    earlier: int
    offset: int  # of the later one's start from the earlier one's
    is_partial: bool


class Twins:
    """Sets of twins among some features, each headed by its most abundant one, which has the lowest number."""

    def __init__(self, sequences: PackedSequences, features: np.ndarray) -> None:
        """Join those that overlap in most of their length."""
        texts = dict(zip(features.tolist(), unpacked(sequences, features), strict=True))
        overlaps = sorted(set(_overlaps(texts, _possible_starts(sequences, features))))
        self.heads = np.arange(len(sequences.starts) - 1)
        self._offsets: Counter[int] = Counter()  # of each feature's start from its head's
        self._spans = {row: (0, text) for row, text in texts.items()}  # all that a head's set spells, and from where
        self._partial = [overlap for overlap in overlaps if overlap.is_partial]
        for later, earlier, offset, is_partial in overlaps:
            if not is_partial and self.heads[later] == later:
                self._join(later, self.heads[earlier], self._offsets[earlier] + offset)

    def join_windows(self, is_otu: np.ndarray) -> np.ndarray:
        """Join the OTUs that overlap in part and are each other's only match. Return a match of each that is left."""
        offsets = {}
        for later, earlier, offset, _ in self._partial:
            first, second = self.heads[earlier], self.heads[later]
            offset += self._offsets[earlier] - self._offsets[later]
            if first != second and is_otu[first] and is_otu[second]:
                offsets[max(first, second), min(first, second)] = offset if first < second else -offset
        matches = Counter(head for pair in offsets for head in pair)
        left = np.full(len(self.heads), -1)
        for (later, earlier), offset in offsets.items():
            if not (matches[later] == matches[earlier] == 1 and self._join(later, earlier, offset)):
                left[later], left[earlier] = earlier, later
        self.heads = self.heads[self.heads]
        return left

    def _join(self, feature: int, head: int, offset: int) -> bool:
        """Add a feature to a head's set, unless it differs from any twin there."""
        start, text = self._spans[feature]
        (left_start, left), (right_start, right) = sorted([self._spans[head], (start + offset, text)])
        shared = left[right_start - left_start :][: len(right)]
        if not right.startswith(shared):
            return False
        self._spans[head] = left_start, left + right[len(shared) :]
        self.heads[feature], self._offsets[feature] = head, offset
        return True


def first_copies(sequences: PackedSequences) -> np.ndarray:
    """Return, for each feature, the first that has just its sequence."""
    heads, hashes = np.arange(len(sequences.starts) - 1), np.empty(len(sequences.starts) - 1, np.uint64)
    _hash_all(sequences.words, sequences.starts, hashes)
    rows = np.flatnonzero(pd.Index(hashes).duplicated(keep=False))
    firsts: dict[str, int] = {}
    heads[rows] = list(map(firsts.setdefault, unpacked(sequences, rows), rows.tolist()))
    return heads


@entry_point
def _hash_all(words: np.ndarray, starts: np.ndarray, hashes: np.ndarray) -> None:
    for row in range(len(hashes)):
        code, end = np.uint64(0), starts[row + 1]
        for at in range(starts[row], end, 8):
            word = words[np.uint64(at)] << np.uint64(8 * max(at + 8 - end, 0))
            code = (code ^ code >> np.uint64(32) ^ word) * SCRAMBLE
        hashes[row] = code


def _possible_starts(sequences: PackedSequences, features: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield each feature and offset above 0 at which the first letters of some feature may be found."""

    def anchors(places: np.ndarray) -> np.ndarray:
        code = np.zeros(len(places), np.uint64)
        for word in range(_ANCHOR_WORDS):
            code = (code ^ code >> np.uint64(32) ^ sequences.words[places + 8 * word]) * SCRAMBLE
        return (code >> np.uint64(64 - _FILTER_BITS)).view(np.int64)

    starts = sequences.starts[features]
    lengths = sequences.starts[features + 1] - starts
    last_offsets = lengths - np.maximum(
        np.minimum(constants.MIN_OVERLAP, constants.SAME_WINDOW * lengths), 8 * _ANCHOR_WORDS
    ).astype(int)
    is_start = np.zeros(1 << _FILTER_BITS, bool)
    is_start[anchors(starts[last_offsets >= 0])] = True
    sizes = last_offsets.clip(0)
    for rows in np.array_split(np.arange(len(features)), sizes.sum() // _PLACES_AT_ONCE + 1):
        owners = np.repeat(rows, sizes[rows])
        offsets = np.arange(1, len(owners) + 1) - np.repeat(np.cumsum(sizes[rows]) - sizes[rows], sizes[rows])
        is_found = is_start[anchors(starts[owners] + offsets)]
        yield from zip(features[owners[is_found]].tolist(), offsets[is_found].tolist(), strict=True)


def _overlaps(texts: dict[int, str], starts: Iterator[tuple[int, int]]) -> Iterator[Overlap]:
    """Yield the overlaps of features that start alike, and those that begin at the given features and offsets."""
    features = sorted(texts, key=texts.__getitem__)
    ordered, numbers = [texts[feature] for feature in features], np.array(features)
    prefixes: list[int] = []  # for each text, the place of the longest earlier one with which it starts
    chains: dict[int, list[int]] = {-1: []}  # the places of the most abundant, of each text and all such prefixes

    def longest_prefix(text: str, place: int) -> int:
        while place >= 0 and not text.startswith(ordered[place]):
            place = prefixes[place]
        return place

    for place, text in enumerate(ordered):
        prefixes.append(longest_prefix(text, place - 1))
        chains[place] = sorted([place, *chains[prefixes[place]]], key=features.__getitem__)[: constants.MATCHES]
    alike = {(features[each], 0) for pair in enumerate(prefixes) if pair[1] >= 0 for each in pair}
    for feature, offset in (*alike, *starts):
        text = texts[feature]
        rest = text[offset:]
        first, last = bisect_left(ordered, rest), bisect_left(ordered, rest + "~")
        longer = range(first, last)
        if len(longer) > constants.MATCHES:
            longer = (first + numbers[first:last].argpartition(constants.MATCHES)[: constants.MATCHES]).tolist()
        for place in (*longer, *chains[longest_prefix(rest, first - 1)]):
            other, length = features[place], len(ordered[place])
            shared = min(len(rest), length)
            if other != feature and shared >= min(
                constants.MIN_OVERLAP, constants.SAME_WINDOW * max(length, len(text))
            ):
                earlier, later = (length, len(text)) if other < feature else (len(text), length)
                is_partial = shared < constants.SAME_WINDOW * min(earlier, later)
                is_partial |= earlier < constants.FRAGMENT_SHARE * later
                yield Overlap(
                    max(feature, other), min(feature, other), offset if other > feature else -offset, is_partial
                )
