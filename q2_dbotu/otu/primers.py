"""Primers left on a table's sequences. A degenerate one gives each organism dozens of sequences."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from q2_dbotu.otu.membership import order_by_reads
from q2_dbotu.sequences.primers import find_primers, match_primers, stretches_of

# Set by reasoning about primers, and fitted on no data.
_SEARCHED, _EXAMINED = 300, 2000  # the most abundant features, for known primers and for their variants
_LONGEST_PRIMER, _SHORTEST_INSERT = 32, 20
_COMPARABLE = 0.05  # of the commonest variant's reads: errors are rarer
_VARIANTS_SHARE = 0.1  # of the reads: one position with two bases gives about half
_ORGANISMS, _FEWEST_ORGANISMS = 10, 3  # the most abundant; if most vary at one position, it is a primer's


def cut_primers(texts: list[str], reads: np.ndarray, order: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Return the sequences without primers, if those split organisms, and the bases cut from the starts and ends."""
    rows = order_by_reads(reads, order)[: min(np.count_nonzero(reads), _EXAMINED)]
    top, reads = [texts[row].upper() for row in rows.tolist()], reads[rows]
    stretches = stretches_of(top)
    searched = stretches.take(np.arange(min(len(top), _SEARCHED)))
    sites = [find_primers(searched, at_end, may_be_ragged=at_end) for at_end in (False, True)]
    known = np.array([match_primers(stretches, sites[end], bool(end)).lengths for end in (0, 1)])
    unlisted = _degenerate_depths(_cut(top, known), reads) * [[not each] for each in sites]
    variants = _variants(_cut(top, known + unlisted), reads)
    variant_reads = sum(reads[row] for group in variants for row in group[1:])
    if not (known + unlisted).any() or variant_reads < _VARIANTS_SHARE * reads.sum():
        return texts, np.zeros((2, len(texts)), int)
    stretches = stretches_of(texts)
    lengths = unlisted + np.array([match_primers(stretches, sites[end], bool(end)).lengths for end in (0, 1)])
    lengths *= stretches.lasts - stretches.firsts - lengths.sum(axis=0) >= _SHORTEST_INSERT
    return _cut(texts, lengths), lengths


def _cut(texts: Sequence[str], lengths: np.ndarray) -> list[str]:
    return [text[start : len(text) - end] for text, start, end in zip(texts, *lengths.tolist(), strict=True)]


def _variants(insides: Sequence[str], reads: np.ndarray) -> list[list[int]]:
    """Group the features that are the same inside, without those that are far rarer than their group's first."""
    groups = defaultdict(list)
    for row, inside in enumerate(insides):
        groups[inside].append(row)
    groups.pop("", None)
    return [[row for row in rows if reads[row] >= _COMPARABLE * reads[rows[0]]] for rows in groups.values()]


def _degenerate_depths(texts: Sequence[str], reads: np.ndarray) -> np.ndarray:
    """Return, as a column, how far in from each end most of the abundant organisms still vary."""
    width = _LONGEST_PRIMER
    groups = _variants([text[width:-width] if len(text) > 3 * width else "" for text in texts], reads)[:_ORGANISMS]
    votes = np.zeros(2 * width, int)
    for rows in groups:
        ends = np.array([list(texts[row][:width] + texts[row][: -width - 1 : -1]) for row in rows])
        votes += (ends != ends[0]).any(axis=0)
    is_degenerate = votes.reshape(2, width) >= max(_FEWEST_ORGANISMS, len(groups) / 2)
    return (is_degenerate * np.arange(1, width + 1)).max(axis=1, keepdims=True)
