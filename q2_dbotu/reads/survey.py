"""Deciding, from a few thousand reads of all the samples, which primers to cut."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from q2_dbotu.common.messages import name_some
from q2_dbotu.common.wording import listed
from q2_dbotu.reads.inference import OUTSIDE, SMALLEST_GROUP, infer_primer
from q2_dbotu.reads.results import GIVEN
from q2_dbotu.sequences.primers import IUPAC, LONGEST_PRIMER, Site, Stretches, find_primers, is_long, match_primers
from q2_dbotu.sequences.primers_known import KNOWN_PRIMERS, Primer

# Set by reasoning about how libraries are made, and fitted on no data.
_LEAST_SHARE = 0.004  # of the reads: a marker that one sample in 200 has is still found
_LEAST_READS = 3
_MARKER_SHARE = 0.04  # of some sample, for each primer. Fewer matches are molecules that broke at a conserved site
_SAMPLE_SHARE = 0.3  # primers are in at least this much of some sample. Fewer matches are sites in a few organisms
_PARTNER_SHARE = 0.3  # of the molecules with one primer have the other too, though long reads are often broken
_MOST_UNEVEN = 2  # the forward end is kept, so that runs agree, unless the other has this many times its reads
_ENDLESS_SHARE = 0.25  # of two markers that are read to their ends, fewer reads lack a far primer
_STRAND_BIAS, _DEVIATIONS = 0.1, 3  # the strands' reads may differ by this share of both, and by chance
_GIVEN_STRAND_BIAS = 0.25  # or by this share, if their two primers are all that were given
_SHORTEST_GIVEN = 12
_EVEN_SHARE, _WIDEST_QUANTILE = 0.8, 0.95


class Survey(NamedTuple):
    reads: Stretches
    samples: np.ndarray
    is_whole: np.ndarray  # it is known to run to the end of its molecule
    is_unmerged: np.ndarray


class Plan(NamedTuple):
    starts: list[Site]
    ends: list[Site]
    widest: list[int]  # for each start, and then for none: a read that ran out loses at least this many bases in all
    other_ends: Sequence[int] = ()  # the starts whose reads cover another part of the amplicon than the rest do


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
            found = listed(list(dict.fromkeys(f"{primer.sequence} ({primer.name})" for primer, *_ in missed)))
            raise ValueError(
                f"The reads don't have the primers {name_some(sorted(absent))}, but they "
                f"have {found}. Write each from 5' to 3' and without its adapter, or give none and they will be found."
            )
    return plan._replace(other_ends=_other_ends(survey, plan, given))


def _other_ends(survey: Survey, plan: Plan, given: Sequence[Primer]) -> list[int]:
    """Find single-end reads that start from both ends of an amplicon and stop short. One end must then do for all."""
    if len(plan.starts) < 2 or survey.is_unmerged.any() or is_long(survey.reads):
        return []
    found = match_primers(survey.reads, plan.starts, False).sites
    # A read may stop just past the site of some third primer, which is not the end of its amplicon.
    starts = [site._replace(reach=max(site.reach, OUTSIDE)) for site in plan.starts]
    is_short, has_no_end = (
        ~survey.is_whole & (match_primers(survey.reads, sites, True).sites < 0) for sites in (starts, plan.ends)
    )
    places = {primer.sequence: place for place, primer in enumerate(given)}
    ranks = [(primer.is_reverse, places.get(primer.sequence, 0)) for primer, *_ in plan.starts]
    others = set()
    for first, second in itertools.combinations(sorted(range(len(ranks)), key=ranks.__getitem__), 2):
        one, other = plan.starts[first].primer, plan.starts[second].primer
        has_one, has_other = found == first, found == second
        are_listed = bool(one.gene and other.gene)
        if (are_listed and one.is_reverse == other.is_reverse) or is_short[has_one | has_other].mean() <= 0.5:
            continue
        # Two given primers are usually a pair, but may be the forward primers of two markers.
        is_given_pair = len(given) == 2 and _are_halves(survey.samples, has_one, has_other, _GIVEN_STRAND_BIAS)
        if (are_listed and one.gene == other.gene) or is_given_pair:
            others.add(first if has_other.sum() > _MOST_UNEVEN * has_one.sum() else second)
        elif (
            not given
            and has_no_end[has_one | has_other].mean() > _ENDLESS_SHARE
            and _are_halves(survey.samples, has_one, has_other, _STRAND_BIAS)
        ):
            raise ValueError(
                f"Half the reads start with {one.sequence} and half with {other.sequence}, and most stop short of the "
                "far primer. If these are the two ends of one amplicon, each organism would get two OTUs. Give the "
                "forward and reverse primers of every marker (--p-primers), which tells that from two markers."
            )
    return sorted(others)


def _are_halves(samples: np.ndarray, has_one: np.ndarray, has_other: np.ndarray, bias: float) -> bool:
    """Say whether two kinds of read are about equally common in every sample, as the strands of one amplicon are."""
    one, other = (np.append(np.bincount(samples, has), has.sum()) for has in (has_one, has_other))
    return bool((np.abs(one - other) <= bias * (one + other) + _DEVIATIONS * np.sqrt(one + other)).all())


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
        ends = [site._replace(reach=max(site.reach, OUTSIDE)) for site in ends]
    is_open = ~survey.is_whole & ~survey.is_unmerged & (match_primers(survey.reads, ends, True).sites < 0)
    # A molecule can't have two forward primers, or two reverse ones, so such a match is chance.
    strands = {primer.is_reverse if primer.gene else None for primer, *_ in starts}
    stops = _sites_at(survey, is_open, True, given, True)
    ends += [site for site in stops if not (site.primer.gene and strands == {site.primer.is_reverse})]
    has_end = (match_primers(survey.reads, ends, True).sites >= 0) | ~survey.is_whole & ~survey.is_unmerged
    if not (given or starts or _largest_share(survey.samples, has_end) >= _SAMPLE_SHARE):
        ends = []
    whole = survey.reads if is_long(survey.reads) else survey.reads.take(survey.is_whole)
    starts, ends = _with_partners(whole, starts, ends, False), _with_partners(whole, ends, starts, True)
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


def _with_partners(whole: Stretches, sites: list[Site], others: list[Site], at_end: bool) -> list[Site]:
    """Drop each site that may be the gene's, if the molecules that have it lack a primer at their other end."""
    if not any(site.may_be_gene for site in sites):
        return sites
    found, has_other = match_primers(whole, sites, at_end).sites, match_primers(whole, others, not at_end).sites >= 0
    return [
        site
        for number, site in enumerate(sites)
        if not site.may_be_gene
        or (found == number).sum() < _LEAST_READS
        or has_other[found == number].mean() >= _PARTNER_SHARE
    ]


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
    if given and not is_open:  # single-end reads may stop within the far primer, and hold too little to know it by
        return sites
    while True:
        rest = reads.take(match_primers(reads, sites, at_end).sites < 0)
        if len(rest.firsts) < least or not (site := infer_primer(rest, at_end, is_open or is_long(reads))):
            break
        sites.append(site)
    found, samples = match_primers(reads, sites, at_end).sites, survey.samples[chosen]
    shares = (_largest_share(samples, found == number) for number in range(len(sites)))
    return [site for site, share in zip(sites, shares, strict=True) if site.primer in given or share >= _MARKER_SHARE]


def _largest_share(samples: np.ndarray, is_counted: np.ndarray) -> float:
    """Return the largest share that the counted reads have of a sample."""
    sizes = np.bincount(samples)
    return (np.bincount(samples, is_counted) / sizes.clip(min(SMALLEST_GROUP, sizes.max()))).max()
