"""Finding which primers some sequences carry, and where.

Each end is read inward, the far one as its reverse complement, so that a primer reads 5' to 3' at either. Of each byte
only bits 1 and 2 are read. They tell A, C, T and G apart, in text of either case and in bases packed with qualities.
"""

import functools
from collections import Counter
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from q2_dbotu.sequences.compiled import compiled, entry_point
from q2_dbotu.sequences.primers_known import ADJOINING, KNOWN_PRIMERS, Primer

IUPAC = "-ACMTWYHGRSVKDBN"  # a code's place has a bit for each base that it stands for: A, C, T, G
LONGEST_PRIMER = 62  # it must fit a machine word

# Set by reasoning about how libraries are made, and fitted on no data.
_BASES_PER_DIFFERENCE = 6  # a primer of 18 bases may differ in 3, which chance gives about once in 100,000 places
_BASES_PER_USUAL_DIFFERENCE = 10  # but most reads match a true primer, or a variant of it, more closely
_SHORTEST_PART = 10  # of a primer that runs off the sequence's end
_MISSING_START = 2  # a primer that lacks no more bases than this counts as whole
_LONGEST_SPACER = 12  # further in, a match may be a conserved site of the gene, as fITS7's is in ITS3's amplicon
_SHORT_REACH, _LONG_REACH, _LONG_READ = 45, 130, 600  # bases before a primer: long reads keep barcodes and adapters
_SCREENED = 64  # sequences in which every candidate is sought
_RIVAL, _SEEN_SHARE = 0.5, 0.05  # of the best score, and of the reads: a true primer shows each base of its codes
_INSIDE, _NOISY_INSIDE = 150, 24  # sequences that share these bases after the primer are taken as one organism's
_SMALLEST_GROUP, _AGREEMENT = 8, 0.75  # a place varies if fewer of its sequences agree there
_BARCODE_REACH, _VARIED_BASES = 30, 3  # strains may differ in fewer of the bases before a conserved site


class Stretches(NamedTuple):
    """Sequence i is letters[firsts[i] : lasts[i]]."""

    letters: np.ndarray
    firsts: np.ndarray
    lasts: np.ndarray

    def take(self, rows: np.ndarray) -> "Stretches":
        return Stretches(self.letters, self.firsts[rows], self.lasts[rows])


class Site(NamedTuple):
    """A primer, and the most bases that may lie outside it."""

    primer: Primer
    reach: int
    may_be_gene: bool = False  # nothing at this end tells it from a conserved site


class Matches(NamedTuple):
    sites: np.ndarray  # the first site that each sequence has, or -1
    lengths: np.ndarray  # the bases to cut, spacer included, or 0
    differences: np.ndarray


class _Origin(Enum):
    PRIMER, GENE, EITHER = range(3)


def stretches_of(sequences: Sequence[str]) -> Stretches:
    lengths = np.fromiter(map(len, sequences), np.int64, len(sequences))
    letters = np.frombuffer(bytearray("".join(sequences), "ascii"), np.uint8)
    return Stretches(letters, np.cumsum(lengths) - lengths, np.cumsum(lengths))


def find_primers(
    sequences: Stretches,
    at_end: bool,
    least_share: float = 0.1,
    given: Sequence[Primer] = (),
    may_be_ragged: bool = False,
    is_flanked: bool = False,
) -> list[Site]:
    """Return the well-known primers that each account for `least_share` of the sequences at this end, commonest first.

    If some are `given`, only those are sought, and they are believed wherever they lie.
    `may_be_ragged` says that reads may stop anywhere at this end, so that varied ends are no sign of a primer.
    `is_flanked` says that they may keep barcodes and adapters, as long reads always may.

    Examples
    --------
    >>> reads = stretches_of(["GTGTCAGCAGCCGCGGTAATACGGAGGATCC", "GTGCCAGCCGCCGCGGTAATACGTAGGGTGC"])
    >>> sites = find_primers(reads, at_end=False)
    >>> sites[0].primer.name, match_primers(reads, sites, at_end=False).lengths.tolist()
    ('515F', [19, 19])
    """
    size = len(sequences.firsts)
    is_flanked = is_flanked or is_long(sequences)
    waiting = [Site(primer, _LONG_REACH if is_flanked or given else _SHORT_REACH) for primer in given or KNOWN_PRIMERS]
    found: list[Site] = []
    is_open = np.ones(size, bool)
    while waiting and is_open.any():
        rows = np.flatnonzero(is_open)
        screened = sequences.take(rows[:: len(rows) // _SCREENED + 1])
        fits = _fits(screened, waiting, at_end)
        for site in [waiting[place] for place in np.argsort(-fits, kind="stable") if fits[place] > 0]:
            waiting.remove(site)
            _, lengths, differences = match_primers(sequences, [site], at_end)
            outside = lengths - len(site.primer.sequence)
            is_new = is_open & (outside >= -_MISSING_START)
            if is_new.sum() < max(least_share * size, 1):
                continue
            if np.median(differences[is_new]) > max(1, len(site.primer.sequence) // _BASES_PER_USUAL_DIFFERENCE):
                continue
            reach = min(int(np.quantile(outside[is_new], 0.95)) + _LONGEST_SPACER, site.reach)
            if (~is_open & (lengths > 0) & (outside <= reach)).sum() > is_new.sum():  # a variant of one already found
                continue
            own = sequences.take(is_new), lengths[is_new], site.primer, at_end
            origin = _Origin.PRIMER if given else _origin(*own, may_be_ragged, is_flanked)
            if origin is not _Origin.GENE:
                found.append(Site(site.primer, reach, origin is _Origin.EITHER))
                is_open &= lengths == 0
                break
        else:
            break
    return found


def is_long(sequences: Stretches) -> bool:
    """Say whether most are longer than any pair of short reads."""
    return len(sequences.firsts) > 0 and bool(np.median(sequences.lasts - sequences.firsts) > _LONG_READ)


def match_primers(sequences: Stretches, sites: Sequence[Site], at_end: bool) -> Matches:
    """Find, in each sequence, the first of the sites that it has at this end."""
    size = len(sequences.firsts)
    matches = Matches(np.full(size, -1), np.zeros(size, np.int64), np.zeros(size, np.int64))
    for number, (primer, reach, _) in enumerate(sites):
        _search(*sequences, at_end, _masks(primer.sequence), len(primer.sequence), reach, number, *matches)
    return matches


def read_inward(sequences: Stretches, at_end: bool, skipped: np.ndarray, width: int) -> np.ndarray:
    """Return `width` bases of each sequence, after those `skipped` at this end: 0 to 3, and 4 outside the sequence."""
    places = skipped[:, None] + np.arange(width)
    at = sequences.lasts[:, None] - 1 - places if at_end else sequences.firsts[:, None] + places
    bases = (sequences.letters.take(at, mode="clip") >> 1 & 3) ^ np.uint8(2 * at_end)
    return np.where((places >= 0) & (places < (sequences.lasts - sequences.firsts)[:, None]), bases, np.uint8(4))


def base_shares(columns: np.ndarray) -> np.ndarray:
    """Return the share of each of `read_inward`'s five values in each column."""
    return (columns[:, :, None] == np.arange(5)).mean(axis=0)


def _fits(sequences: Stretches, sites: Sequence[Site], at_end: bool) -> np.ndarray:
    """Score each site. Of overlapping primers, the best differs least, lies furthest out, and needs its codes."""
    numbers, lengths, differences = np.zeros((3, len(sites), len(sequences.firsts)), np.int64)
    numbers -= 1
    for (primer, reach, _), *rows in zip(sites, numbers, lengths, differences, strict=True):
        _search(*sequences, at_end, _masks(primer.sequence), len(primer.sequence), reach, 0, *rows)
    sizes = np.array([len(site.primer.sequence) for site in sites])[:, None]
    is_whole, outside = lengths >= sizes - _MISSING_START, np.abs(lengths - sizes)
    is_close = is_whole & (differences <= sizes // _BASES_PER_USUAL_DIFFERENCE)
    is_outermost = outside < np.where(is_close, lengths, np.inf).min(axis=0)
    weights = is_whole * np.where(is_outermost, 1, 0.01)
    fits = (weights * (100 + sizes / 10 - 10 * differences - 2 * outside.clip(max=3) - outside / 4)).sum(axis=1)
    for row in np.flatnonzero(fits > _RIVAL * fits.max()):
        own, primer = is_whole[row], sites[row].primer.sequence
        shares = base_shares(read_inward(sequences.take(own), at_end, lengths[row, own] - len(primer), len(primer)))
        is_allowed = _allowed_bases(primer)
        n_unseen = (is_allowed & (shares < _SEEN_SHARE))[is_allowed.sum(axis=1) > 1].sum()
        fits[row] -= weights[row].sum() * min(2 * n_unseen, 20)
    return fits


def _origin(
    sequences: Stretches, lengths: np.ndarray, primer: Primer, at_end: bool, may_be_ragged: bool, is_flanked: bool
) -> _Origin:
    """Say whether these matches are of the primer, or of its site in the gene."""
    outside = lengths - len(primer.sequence)
    usual = np.median(outside)
    is_deep = usual > _LONGEST_SPACER
    if _follows_gene(sequences, outside, primer.gene_before, at_end) or (is_deep and may_be_ragged and not is_flanked):
        return _Origin.GENE
    if not is_deep and primer.name not in ADJOINING:
        return _Origin.PRIMER
    if not _varies_outside(sequences, lengths, primer.sequence, at_end, is_flanked):
        return _Origin.GENE if is_deep or usual < 0 else _Origin.EITHER
    # Noisy reads can't be sorted by organism, so what varies outside a site may be the gene.
    return _Origin.EITHER if is_deep and is_flanked else _Origin.PRIMER


def _follows_gene(sequences: Stretches, outside: np.ndarray, gene: str, at_end: bool) -> bool:
    """Say whether most sequences have these bases of the gene just before the site."""
    if not gene:
        return False
    most = len(gene) // _BASES_PER_DIFFERENCE  # differences, and bases by which gaps in the site may shift the gene
    bases = sliding_window_view(
        read_inward(sequences, at_end, outside - len(gene) - most, len(gene) + 2 * most), len(gene), axis=1
    )
    differences = (~_allowed_bases(gene)[np.arange(len(gene)), bases]).sum(axis=2).min(axis=1)
    return bool(np.mean(differences <= most) > 0.5)


def _varies_outside(sequences: Stretches, lengths: np.ndarray, primer: str, at_end: bool, is_flanked: bool) -> bool:
    """Say whether one organism's reads differ as no gene's do: in length, in a barcode, or at a degenerate base."""
    insides = list(map(bytes, read_inward(sequences, at_end, lengths, _NOISY_INSIDE if is_flanked else _INSIDE)))
    commonest, size = Counter(insides).most_common(1)[0]
    rows, width = np.flatnonzero([inside == commonest for inside in insides]), _BARCODE_REACH + len(primer)
    shares = base_shares(read_inward(sequences.take(rows), at_end, lengths[rows] - width, width))
    outside, within = np.split(shares.max(axis=1) < _AGREEMENT, [_BARCODE_REACH])
    is_ragged = np.ptp(np.quantile(lengths[rows], [0.25, 0.75])) >= _VARIED_BASES
    is_degenerate = (within & [code not in "ACGT" for code in primer]).any()
    return size >= _SMALLEST_GROUP and (is_ragged or is_degenerate or outside.sum() >= _VARIED_BASES)


def _allowed_bases(codes: str) -> np.ndarray:
    """Return, for each code, which of `read_inward`'s five values it stands for."""
    return np.array([IUPAC.index(code) for code in codes])[:, None] >> np.arange(5) & 1 == 1


@functools.lru_cache(maxsize=1024)
def _masks(primer: str) -> np.ndarray:
    """Return, for each base, a bit for each place of the primer that allows it."""
    return np.array([sum((IUPAC.index(code) >> base & 1) << at for at, code in enumerate(primer)) for base in range(4)])


@entry_point
def _search(
    letters: np.ndarray,
    firsts: np.ndarray,
    lasts: np.ndarray,
    at_end: bool,
    masks: np.ndarray,
    size: int,
    reach: int,
    number: int,
    sites: np.ndarray,
    lengths: np.ndarray,
    differences: np.ndarray,
) -> None:
    """Seek a primer in the sequences that have none yet, by Myers' (1999) bit-parallel edit distance."""
    step, flip = (-1, 2) if at_end else (1, 0)
    for row in range(len(firsts)):
        if sites[row] >= 0:
            continue
        at = lasts[row] - 1 if at_end else firsts[row]
        rises = falls = edits = 0  # all zero, so that the primer's start may lie off the sequence
        for read in range(1, min(size + reach, lasts[row] - firsts[row]) + 1):
            equal = masks[np.uint64(letters[np.uint64(at)] >> 1 & 3 ^ flip)]
            at += step
            vertical, horizontal = equal | falls, (((equal & rises) + rises) ^ rises) | equal
            up, down = falls | ~(horizontal | rises), rises & horizontal
            edits += (up >> (size - 1) & 1) - (down >> (size - 1) & 1)
            rises, falls = down << 1 | ~(vertical | up << 1), up << 1 & vertical
            if sites[row] < 0:
                is_better = read >= _SHORTEST_PART and edits <= _allowed(read, size)
            elif edits > differences[row] + 1 and lengths[row] >= size - _MISSING_START:
                break
            else:  # a wrong last base is still the primer's
                is_better = edits < differences[row] or (edits == differences[row] and lengths[row] == read - 1)
            if is_better:
                sites[row], lengths[row], differences[row] = number, read, edits


@compiled
def _allowed(read: int, size: int) -> int:
    """Return the differences allowed in a primer that ends after `read` bases: fewer if part of it is missing."""
    return (size if read >= size - _MISSING_START else read - _SHORTEST_PART) // _BASES_PER_DIFFERENCE
