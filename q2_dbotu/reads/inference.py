"""Inferring a primer that isn't listed, from how one organism's reads differ at their ends."""

import itertools
from collections import Counter
from collections.abc import Iterator
from statistics import median_low

import numpy as np

from q2_dbotu.reads.bases import summarise, texts_of
from q2_dbotu.reads.results import INFERRED
from q2_dbotu.sequences.primers import IUPAC, Site, Stretches, base_shares, match_primers, read_inward
from q2_dbotu.sequences.primers_known import Primer

# Set by reasoning about how libraries are made, and fitted on no data.
_SHORTEST_PRIMER, OUTSIDE = 17, 45  # bases; the last holds a primer and its spacer
# A primer's end doesn't show, and any of it that is left may split an organism. So the cut errs toward the gene.
_UNSEEN_END, _USUAL_PRIMER = 3, 21  # bases after the last degenerate one; most listed primers are no longer than this
_LEAST_OUTSIDE = 24  # in reads too short for more
# Reads that share these bases are taken as one organism's. Many organisms share the fewest, which tiny markers need.
_SHORTEST_INSIDE, _WANTED_INSIDE, _INSIDE = 20, 50, 200
_CLEAN_END = 0.1  # expected errors, in the outer bases of a read that may show a primer; the better half may anyway
_MOST_GROUPED, _GROUPS, SMALLEST_GROUP = 2000, 5, 8
_MINOR_SHARE = 0.15  # of an organism's reads: more than errors give at one place, and less than a degenerate base does
_TWO_FORMS_SHARE = 0.9  # of an organism's reads: if two forms hold this much, they may be two strains
_CODE_SHARE = 0.05  # of all reads, for a base to be written into the primer


def infer_primer(reads: Stretches, at_end: bool, may_be_ragged: bool) -> Site | None:
    """Return a primer that shows because reads of one organism differ in it, or in the spacer before it.

    Two strains may differ there too. So most organisms that have the primer must show it, and one alone must show it
    in more than two forms.
    """
    room = (reads.lasts - reads.firsts - _SHORTEST_INSIDE) // 2  # at each end
    if not (room >= _LEAST_OUTSIDE).any():
        return None
    usual_room = np.median(room[room >= _LEAST_OUTSIDE])
    width = int(np.clip(usual_room - (_WANTED_INSIDE - _SHORTEST_INSIDE) // 2, _LEAST_OUTSIDE, OUTSIDE))
    letters, firsts, lasts = reads = reads.take(room >= width)
    outer = Stretches(letters, lasts - width, lasts) if at_end else Stretches(letters, firsts, firsts + width)
    errors = summarise(outer)[1]
    reads = reads.take(errors <= max(_CLEAN_END, float(np.median(errors))))
    reads = reads.take(np.arange(0, len(reads.firsts), len(reads.firsts) // _MOST_GROUPED + 1))
    groups, patterns = [], []
    for group in itertools.islice(_groups(reads, at_end, width), _GROUPS):
        groups.append(group)
        patterns.append(_pattern(group[1], may_be_ragged))
        if 2 * patterns.count("") > _GROUPS and not any(patterns):
            return None
    # One organism's strains may differ just after the primer, so a pattern of the usual length is tried first.
    usual = median_low([len(each) for each in patterns if each] or [0])
    for (_, columns), pattern in sorted(zip(groups, patterns, strict=True), key=lambda pair: len(pair[1]) != usual):
        if not pattern:
            continue
        matches = match_primers(reads, [Site(Primer(INFERRED, pattern), OUTSIDE - _SHORTEST_PRIMER)], at_end)
        has_it = matches.lengths >= len(pattern)
        shown = [bool(each) for (rows, _), each in zip(groups, patterns, strict=True) if has_it[rows].mean() > 0.5]
        if 2 * sum(shown) > len(shown) and (sum(shown) > 1 or _has_many_forms(columns)):
            outside = matches.lengths[has_it] - len(pattern)
            shares = base_shares(read_inward(reads.take(has_it), at_end, outside, len(pattern)))
            spelt = _spell(shares, _CODE_SHARE).ljust(max(len(pattern) + _UNSEEN_END, _USUAL_PRIMER), "N")
            return Site(Primer(INFERRED, spelt), OUTSIDE - _SHORTEST_PRIMER)
    return None


def _has_many_forms(columns: np.ndarray) -> bool:
    forms = Counter(map(bytes, columns[:, base_shares(columns).max(axis=1) <= 1 - _MINOR_SHARE]))
    return sum(size for _, size in forms.most_common(2)) < _TWO_FORMS_SHARE * len(columns)


def _groups(reads: Stretches, at_end: bool, outside: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows of the commonest organisms, and their outer bases, lined up by what lies inside."""
    texts = [text[::-1] if at_end else text for text in texts_of(reads)]
    insides = Counter(text[outside : min(len(text) - outside, outside + _INSIDE)] for text in texts)
    is_free = np.ones(len(texts), bool)
    for inside, _ in insides.most_common(2 * _GROUPS):
        places = np.array([text.find(inside, _SHORTEST_PRIMER, 2 * OUTSIDE + len(inside)) for text in texts])
        rows = np.flatnonzero(is_free & (places >= 0))
        if len(rows) >= SMALLEST_GROUP:
            is_free[rows], shifts = False, np.abs(places[rows] - np.bincount(places[rows]).argmax())
            if np.mean(shifts == 0) > 0.5:  # a primer that slipped by a base would blur the others'
                rows = rows[shifts != 1]
            width = int(places[rows].max())
            yield rows, read_inward(reads.take(rows), at_end, places[rows] - width, width)


def _pattern(columns: np.ndarray, may_be_ragged: bool) -> str:
    """Return the primer that one organism's outer bases show, or nothing if its reads all agree there."""
    shares = base_shares(columns)
    is_seen = shares >= max(_MINOR_SHARE, 1.5 / len(columns))
    is_varied = is_seen.sum(axis=1) > 1
    start = int(np.argmin(is_seen[:, 4]))
    has_spacer = is_varied[:start].sum() > 1  # a first base is often an N, which has been cut
    while start < len(shares) and is_seen[start].sum() > 2:  # random bases that every read has
        start, has_spacer = start + 1, True
    degenerate = np.flatnonzero(is_varied[start : start + OUTSIDE])
    end = start + max(_SHORTEST_PRIMER, degenerate.max(initial=0) + 1)
    if end > len(shares) or (has_spacer and may_be_ragged) or not (has_spacer or len(degenerate)):
        return ""
    return _spell(shares[start:end], 1.5 / len(columns))


def _spell(shares: np.ndarray, least: float) -> str:
    return "".join(IUPAC[code or 15] for code in (shares[:, :4] >= max(least, _CODE_SHARE)) @ [1, 2, 4, 8])
