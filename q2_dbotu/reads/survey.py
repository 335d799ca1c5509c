"""Deciding, from a few thousand reads of all the samples, which primers to cut."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median_low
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
_SHORTEST_PRIMER, _OUTSIDE = 17, 45  # bases; the last holds a primer and its spacer
# A primer's end doesn't show, and any of it that is left may split an organism. So the cut errs toward the gene.
_UNSEEN_END, _USUAL_PRIMER = 3, 21  # bases after the last degenerate one; most listed primers are no longer than this
_LEAST_OUTSIDE = 24  # in reads too short for more
_SHORTEST_INSIDE, _INSIDE = 20, 200  # reads that share these bases are taken as one organism's
_CLEAN_END = 0.1  # expected errors, in the outer bases of a read that may show a primer; the better half may anyway
_MOST_GROUPED, _GROUPS, _SMALLEST_GROUP = 2000, 5, 8
_MINOR_SHARE = 0.15  # of an organism's reads: more than errors give at one place, and less than a degenerate base does
_EVEN_SHARE, _WIDEST_QUANTILE = 0.8, 0.95
_TWO_FORMS_SHARE = 0.9  # of an organism's reads: if two forms hold this much, they may be two strains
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
    if absent := {each.sequence for each in given} - {site.primer.sequence for site in plan.starts + plan.ends}:
        own = _plan(survey, [])
        if missed := ([] if plan.starts else own.starts) + ([] if plan.ends else own.ends):
            found = listed(list(dict.fromkeys(f"{primer.sequence} ({primer.name})" for primer, _ in missed)))
            raise ValueError(
                f"The reads don't have the primers {name_some(sorted(absent))}, but they "
                f"have {found}. Write each from 5' to 3' and without its adapter, or give none and they will be found."
            )
    return plan


def _plan(survey: Survey, given: Sequence[Primer]) -> Plan:
    if not given and (plan := _flanked_plan(survey)):
        return plan
    starts = _sites_at(survey, np.ones(len(survey.samples), bool), False, given, False)
    if (
        not given
        and _largest_share(survey.samples, match_primers(survey.reads, starts, False).sites >= 0) < _SAMPLE_SHARE
    ):
        starts = []
    # Single reads may stop anywhere, but those that met an adapter show how the molecules end.
    ends = _sites_at(survey, survey.is_whole, True, given, False)
    if (~survey.is_whole & ~survey.is_unmerged).any():  # others hold too little of the adapter to know it by
        ends = [site._replace(reach=max(site.reach, _OUTSIDE)) for site in ends]
    is_open = ~survey.is_whole & ~survey.is_unmerged & (match_primers(survey.reads, ends, True).sites < 0)
    ends += _sites_at(survey, is_open, True, given, True)
    has_end = (match_primers(survey.reads, ends, True).sites >= 0) | ~survey.is_whole & ~survey.is_unmerged
    if not (given or starts or _largest_share(survey.samples, has_end) >= _SAMPLE_SHARE):
        ends = []
    ran_out = survey.reads.take(is_open & (match_primers(survey.reads, ends, True).sites < 0))
    return Plan(_with_strands(survey.reads, starts, given), ends, [*_widest_cuts(ran_out, starts), 0])


def _flanked_plan(survey: Survey) -> Plan | None:
    """Find primers behind Nanopore's barcodes, in amplicons so short that the reads might be any instrument's.

    So far in, a match is believed only if most reads have a primer at each end, and the reads are of both strands.
    """
    reads = survey.reads
    if survey.is_unmerged.any() or survey.is_whole.mean() > 0.5 or is_long(reads) or _are_even(reads):
        return None
    starts = find_primers(reads, False, _MARKER_SHARE, is_flanked=True)
    if len({site.primer.is_reverse for site in starts}) < 2:
        return None
    ends = find_primers(reads, True, _MARKER_SHARE, is_flanked=True)
    has_both = (match_primers(reads, starts, False).sites >= 0) & (match_primers(reads, ends, True).sites >= 0)
    return Plan(starts, ends, [0] * (len(starts) + 1)) if has_both.mean() > 0.5 else None


def _are_even(reads: Stretches) -> bool:
    lengths = reads.lasts - reads.firsts
    return len(lengths) > 0 and bool(np.mean(np.abs(lengths - np.median(lengths)) <= 1) >= _EVEN_SHARE)


def _with_strands(reads: Stretches, starts: Sequence[Site], given: Sequence[Primer]) -> list[Site]:
    """Take an unlisted primer for a reverse one if its reads end at a forward primer, with which others start."""
    found, sites = match_primers(reads, starts, False).sites, list(starts)
    forward = [site for site in starts if site.primer in KNOWN_PRIMERS and not site.primer.is_reverse]
    unlisted = [number for number, site in enumerate(starts) if site.primer not in KNOWN_PRIMERS]
    for number in sorted(unlisted, key=lambda number: given.index(starts[number].primer) if given else number):
        site, ends = starts[number], match_primers(reads.take(found == number), forward, True).sites
        if 2 * np.count_nonzero(ends >= 0) > len(ends):
            sites[number] = site._replace(primer=site.primer._replace(is_reverse=True))
        else:
            forward.append(site)
    return sites


def _widest_cuts(reads: Stretches, sites: Sequence[Site]) -> Iterator[int]:
    """Reads of one length reach less far after a longer spacer. So that they end alike, all lose what those do."""
    matches = match_primers(reads, sites, False)
    for number in range(len(sites)):
        is_own = matches.sites == number
        yield int(np.quantile(matches.lengths[is_own], _WIDEST_QUANTILE)) if _are_even(reads.take(is_own)) else 0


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
    room = (reads.lasts - reads.firsts - _SHORTEST_INSIDE) // 2  # at each end
    if not (room >= _LEAST_OUTSIDE).any():
        return None
    width = min(int(np.median(room[room >= _LEAST_OUTSIDE])), _OUTSIDE)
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
        matches = match_primers(reads, [Site(Primer(INFERRED, pattern), _OUTSIDE - _SHORTEST_PRIMER)], at_end)
        has_it = matches.lengths >= len(pattern)
        shown = [bool(each) for (rows, _), each in zip(groups, patterns, strict=True) if has_it[rows].mean() > 0.5]
        if 2 * sum(shown) > len(shown) and (sum(shown) > 1 or _has_many_forms(columns)):
            outside = matches.lengths[has_it] - len(pattern)
            shares = base_shares(read_inward(reads.take(has_it), at_end, outside, len(pattern)))
            spelt = _spell(shares, _CODE_SHARE).ljust(max(len(pattern) + _UNSEEN_END, _USUAL_PRIMER), "N")
            return Site(Primer(INFERRED, spelt), _OUTSIDE - _SHORTEST_PRIMER)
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
        places = np.array([text.find(inside, _SHORTEST_PRIMER, 2 * _OUTSIDE + len(inside)) for text in texts])
        rows = np.flatnonzero(is_free & (places >= 0))
        if len(rows) >= _SMALLEST_GROUP:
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
    degenerate = np.flatnonzero(is_varied[start : start + _OUTSIDE])
    end = start + max(_SHORTEST_PRIMER, degenerate.max(initial=0) + 1)
    if end > len(shares) or (has_spacer and may_be_ragged) or not (has_spacer or len(degenerate)):
        return ""
    return _spell(shares[start:end], 1.5 / len(columns))


def _spell(shares: np.ndarray, least: float) -> str:
    return "".join(IUPAC[code or 15] for code in (shares[:, :4] >= max(least, _CODE_SHARE)) @ [1, 2, 4, 8])
