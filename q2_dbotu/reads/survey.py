"""Deciding, from a few thousand reads of all the samples, which primers to cut."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from q2_dbotu.common.messages import name_some
from q2_dbotu.common.wording import listed
from q2_dbotu.reads.bases import summarise, texts_of
from q2_dbotu.reads.results import GIVEN, INFERRED
from q2_dbotu.sequences.primers import (
    IUPAC,
    LONGEST_PRIMER,
    Site,
    Stretches,
    base_shares,
    find_primers,
    is_long,
    match_primers,
    read_inward,
)
from q2_dbotu.sequences.primers_known import KNOWN_PRIMERS, Primer

# Set by reasoning about how libraries are made, and fitted on no data.
_LEAST_SHARE = 0.004  # of the reads: a marker that one sample in 200 has is still found
_LEAST_READS = 3
_MARKER_SHARE = 0.04  # of some sample, for each primer. Fewer matches are molecules that broke at a conserved site
_SAMPLE_SHARE = 0.3  # primers are in at least this much of some sample. Fewer matches are sites in a few organisms
_SHORTEST_GIVEN = 12
_SHORTEST_PRIMER, _LONGEST_INFERRED, _OUTSIDE = 17, 32, 45  # bases; the last holds a primer and its spacer
_SHORTEST_INSIDE, _INSIDE = 20, 200  # reads that share these bases are taken as one organism's
_CLEAN_END = 0.1  # expected errors, in the outer bases of a read that may show a degenerate primer
_MOST_GROUPED, _GROUPS, _SMALLEST_GROUP = 2000, 5, 8
_MINOR_SHARE = 0.15  # of an organism's reads: more than errors give at one place, and less than a degenerate base does
_EVEN_SHARE, _WIDEST_QUANTILE = 0.8, 0.95
_CODE_SHARE = 0.05  # of all reads, for a base to be written into the primer


class Survey(NamedTuple):
    reads: Stretches
    samples: np.ndarray
    is_whole: np.ndarray  # it is known to run to the end of its molecule
    is_unmerged: np.ndarray


class Plan(NamedTuple):
    starts: list[Site]
    ends: list[Site]
    widest: list[int]  # for each start, and then for none: a read that ran out loses at least this many bases in all


def checked_primers(primers: Sequence[str] | None, trim_primers: bool) -> list[Primer]:
    """Return the user's primers, under their names if they are well known."""
    texts = []
    for typed in [primers] if isinstance(primers, str) else primers or []:
        codes = re.sub(r"[35]\W|-", "", str(typed)).upper().replace("U", "T").replace("I", "N")
        parts = re.findall(r"[^\s,;]+", codes)
        if min(map(len, parts), default=0) < _SHORTEST_GIVEN:  # one primer, written in triplets
            parts = ["".join(parts)]
        if not all(set(part) <= set(IUPAC) and _SHORTEST_GIVEN <= len(part) <= LONGEST_PRIMER for part in parts):
            raise ValueError(
                f"primers has {name_some([typed])}. Give each primer as {_SHORTEST_GIVEN} to {LONGEST_PRIMER} IUPAC "
                "codes from 5' to 3', such as GTGYCAGCMGCCGCGGTAA, without its name or adapter."
            )
        texts += parts
    if texts and not trim_primers:
        raise ValueError("primers are given, but trim_primers is off, so they would not be cut. Leave out one of them.")
    known = {primer.sequence: primer for primer in KNOWN_PRIMERS}
    return [known.get(text, Primer(GIVEN, text)) for text in dict.fromkeys(texts)]


def plan_cuts(survey: Survey, given: Sequence[Primer]) -> Plan:
    """Find the given primers, or else well-known ones, and then any others that show by their degenerate bases."""
    plan = _plan(survey, given)
    if absent := set(given) - {site.primer for site in plan.starts + plan.ends}:
        own = _plan(survey, [])
        if missed := ([] if plan.starts else own.starts) + ([] if plan.ends else own.ends):
            found = listed(list(dict.fromkeys(f"{primer.sequence} ({primer.name})" for primer, _ in missed)))
            raise ValueError(
                f"The reads don't have the primers {name_some(sorted(each.sequence for each in absent))}, but they "
                f"have {found}. Write each from 5' to 3' and without its adapter, or give none and they will be found."
            )
    return plan


def _plan(survey: Survey, given: Sequence[Primer]) -> Plan:
    starts = _sites_at(survey, np.ones(len(survey.samples), bool), False, given, False)
    if (
        not given
        and _largest_share(survey.samples, match_primers(survey.reads, starts, False).sites >= 0) < _SAMPLE_SHARE
    ):
        starts = []
    # Single reads may stop anywhere, but those that met an adapter show how the molecules end.
    ends = _sites_at(survey, survey.is_whole, True, given, False)
    is_open = ~survey.is_whole & ~survey.is_unmerged & (match_primers(survey.reads, ends, True).sites < 0)
    ends += _sites_at(survey, is_open, True, given, True)
    has_end = (match_primers(survey.reads, ends, True).sites >= 0) | ~survey.is_whole & ~survey.is_unmerged
    if not (given or starts or _largest_share(survey.samples, has_end) >= _SAMPLE_SHARE):
        ends = []
    ran_out = survey.reads.take(is_open & (match_primers(survey.reads, ends, True).sites < 0))
    return Plan(starts, ends, [*_widest_cuts(ran_out, starts), 0])


def _widest_cuts(reads: Stretches, sites: Sequence[Site]) -> Iterator[int]:
    """Reads of one length reach less far after a longer spacer. So that they end alike, all lose what those do."""
    matches = match_primers(reads, sites, False)
    for number in range(len(sites)):
        lengths, cuts = ((each[matches.sites == number]) for each in (reads.lasts - reads.firsts, matches.lengths))
        is_even = len(lengths) and np.mean(np.abs(lengths - np.median(lengths)) <= 1) >= _EVEN_SHARE
        yield int(np.quantile(cuts, _WIDEST_QUANTILE)) if is_even else 0


def _sites_at(survey: Survey, chosen: np.ndarray, at_end: bool, given: Sequence[Primer], is_open: bool) -> list[Site]:
    least = max(_LEAST_SHARE * len(chosen), min(_LEAST_READS, len(chosen)))
    if chosen.sum() < max(least, 1):
        return []
    reads = survey.reads.take(chosen)
    sites = find_primers(reads, at_end, least / chosen.sum(), given, may_be_ragged=is_open)
    if given:
        return sites
    while True:
        rest = reads.take(match_primers(reads, sites, at_end).sites < 0)
        if len(rest.firsts) < least or not (site := _infer_primer(rest, at_end, is_open or is_long(reads))):
            break
        sites.append(site)
    found, samples = match_primers(reads, sites, at_end).sites, survey.samples[chosen]
    return [site for number, site in enumerate(sites) if _largest_share(samples, found == number) >= _MARKER_SHARE]


def _largest_share(samples: np.ndarray, is_counted: np.ndarray) -> float:
    """Return the largest share that the counted reads have of a sample."""
    sizes = np.bincount(samples)
    return (np.bincount(samples, is_counted) / sizes.clip(min(_SMALLEST_GROUP, sizes.max()))).max()


def _infer_primer(reads: Stretches, at_end: bool, may_be_ragged: bool) -> Site | None:
    """Return a primer that shows because reads of one organism differ in it, or in the spacer before it.

    Two strains may differ there too. So most organisms that have the primer must show it, and one alone must show it
    in more than two forms.
    """
    letters, firsts, lasts = reads = reads.take(reads.lasts - reads.firsts >= 2 * _OUTSIDE + _SHORTEST_INSIDE)
    outer = Stretches(letters, lasts - _OUTSIDE, lasts) if at_end else Stretches(letters, firsts, firsts + _OUTSIDE)
    reads = reads.take(summarise(outer)[1] < _CLEAN_END)
    reads = reads.take(np.arange(0, len(reads.firsts), len(reads.firsts) // _MOST_GROUPED + 1))
    groups, patterns = [], []
    for group in itertools.islice(_groups(reads, at_end), _GROUPS):
        groups.append(group)
        patterns.append(_pattern(group[1], may_be_ragged))
        if 2 * patterns.count("") > _GROUPS and not any(patterns):
            return None
    for (_, columns), pattern in zip(groups, patterns, strict=True):
        if not pattern:
            continue
        matches = match_primers(reads, [Site(Primer(INFERRED, pattern), _OUTSIDE - _SHORTEST_PRIMER)], at_end)
        has_it = matches.lengths >= len(pattern)
        shown = [bool(each) for (rows, _), each in zip(groups, patterns, strict=True) if has_it[rows].mean() > 0.5]
        forms = sum(size > 1 for size in Counter(map(bytes, columns)).values())
        if 2 * sum(shown) > len(shown) and (sum(shown) > 1 or forms > 2):
            outside = matches.lengths[has_it] - len(pattern)
            shares = base_shares(read_inward(reads.take(has_it), at_end, outside, len(pattern)))
            return Site(Primer(INFERRED, _spell(shares, _CODE_SHARE)), _OUTSIDE - _SHORTEST_PRIMER)
    return None


def _groups(reads: Stretches, at_end: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows of the commonest organisms, and their outer bases, lined up by what lies inside."""
    texts = [text[::-1] if at_end else text for text in texts_of(reads)]
    insides = Counter(text[_OUTSIDE : min(len(text) - _OUTSIDE, _OUTSIDE + _INSIDE)] for text in texts)
    is_free = np.ones(len(texts), bool)
    for inside, _ in insides.most_common(2 * _GROUPS):
        places = np.array([text.find(inside, _SHORTEST_PRIMER, 2 * _OUTSIDE + len(inside)) for text in texts])
        rows = np.flatnonzero(is_free & (places >= 0))
        if len(rows) >= _SMALLEST_GROUP:
            is_free[rows], width = False, int(places[rows].max())
            yield rows, read_inward(reads.take(rows), at_end, places[rows] - width, width)


def _pattern(columns: np.ndarray, may_be_ragged: bool) -> str:
    """Return the primer that one organism's outer bases show, or nothing if its reads all agree there."""
    shares = base_shares(columns)
    is_seen = shares >= max(_MINOR_SHARE, 1.5 / len(columns))
    is_varied = is_seen.sum(axis=1) > 1
    start = int(np.argmin(is_seen[:, 4]))
    has_spacer = is_varied[:start].any()
    while start < len(shares) and is_seen[start].sum() > 2:  # random bases that every read has
        start, has_spacer = start + 1, True
    degenerate = np.flatnonzero(is_varied[start : start + _LONGEST_INFERRED])
    end = start + max(_SHORTEST_PRIMER, degenerate.max(initial=0) + 1)
    if end > len(shares) or (has_spacer and may_be_ragged) or not (has_spacer or len(degenerate)):
        return ""
    return _spell(shares[start:end], 1.5 / len(columns))


def _spell(shares: np.ndarray, least: float) -> str:
    return "".join(IUPAC[code or 15] for code in (shares[:, :4] >= max(least, _CODE_SHARE)) @ [1, 2, 4, 8])
