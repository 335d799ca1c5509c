"""What isn't an amplicon: PhiX, adapters, and the runs of G that two-colour instruments read from a dark cluster."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

from q2_dbotu.reads.bases import BASE_BITS, MARGIN, QUALITY_SHIFT, WORD, from_texts, word_hash, word_hashes, words_of
from q2_dbotu.sequences.compiled import compiled, entry_point
from q2_dbotu.sequences.packed import reverse_complement
from q2_dbotu.sequences.primers import Stretches

# Each as a read meets it, once it has passed the end of its molecule.
_ADAPTERS = (
    "AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC",  # TruSeq, in forward reads
    "AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTGT",  # and in reverse reads
    "CTGTCTCTTATACACATCTCCGAGCCCACGAGAC",  # Nextera, likewise
    "CTGTCTCTTATACACATCTGACGCTGCCGACGA",
    "ATCTCGTATGCCGTCTTCTGCTTG",  # P7 and P5, which every Illumina library ends with
    "GTGTAGATCTCGGTGGTCGCCGTATCATT",
    "ATCACCGACTGCCCATAGAGAGG",  # Ion Torrent's P1
)
_STRIDE = 4  # between the words that are looked up: every adapter holds two or more
_DARK_RUN = 24  # Gs, one in eight of which may be misread; genes hardly have as many
_PHIX_WORDS = 2  # a word is found by chance once in 400,000 times
_LONGEST_FLANK, _FLANK_DIFFERENCES = 130, 5  # bases of adapter and barcode; copies of a gene differ less at one end
_OTUS_COMPARED, _REPEATED_SHARE = 100, 0.1
_PHIX_BITS, _ADAPTER_BITS = 16, 12
_G = ord("G") & BASE_BITS


def screen(reads: Stretches, is_merged: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut each read, in place, before any adapter, run of G, or Ns at its ends. Return which are PhiX, and which ended.

    A read has ended if it met an adapter. A run of G that both mates read is the molecule's own.
    """
    is_phix, has_ended = np.zeros((2, len(is_merged)), bool)
    _screen(*reads, words_of(reads.letters), is_merged, _phix_table(), *_adapter_table(), is_phix, has_ended)
    return is_phix, has_ended


def have_barcodes(otus: Sequence[str], reads: np.ndarray) -> bool:
    """Say whether many reads are in OTUs that repeat a commoner one's middle, and differ from it at both ends."""
    earlier: list[str] = []
    repeated = 0
    for otu, size in zip(otus[:_OTUS_COMPARED], reads.tolist(), strict=False):
        flank = min(_LONGEST_FLANK, len(otu) // 3)
        repeated += size * any(
            middle and min(map(Levenshtein.distance, (start, end), (otu[:flank], otu[-flank:]))) >= _FLANK_DIFFERENCES
            for start, middle, end in (other.partition(otu[flank:-flank]) for other in earlier)
        )
        earlier += [otu, reverse_complement(otu)]
    return bool(repeated > _REPEATED_SHARE * reads[:_OTUS_COMPARED].sum())


def phix_genome() -> str:
    return "".join(Path(__file__).with_name("phix.fasta").read_text().splitlines()[1:])


def _hashes_of(text: str) -> np.ndarray:
    return word_hashes(from_texts([text]).letters[MARGIN:-MARGIN])


@functools.cache
def _phix_table() -> np.ndarray:
    """Return 16 more bits of each word's hash, at the place that its top bits give."""
    genome = phix_genome()
    hashes = np.concatenate([_hashes_of(strand + strand[:WORD]) for strand in (genome, reverse_complement(genome))])
    table = np.zeros(1 << _PHIX_BITS, np.uint16)
    table[hashes >> np.uint64(64 - _PHIX_BITS)] = (hashes >> np.uint64(32)).astype(np.uint16) | np.uint16(1)
    return table


@functools.cache
def _adapter_table() -> tuple[np.ndarray, np.ndarray]:
    """Return each word's hash, and how far into its adapter it starts, at the place that its top bits give."""
    table, depths = np.ones(1 << _ADAPTER_BITS, np.uint64), np.zeros(1 << _ADAPTER_BITS, np.int64)
    for hashes in map(_hashes_of, _ADAPTERS):
        cells = hashes >> np.uint64(64 - _ADAPTER_BITS)
        table[cells], depths[cells] = hashes, np.arange(len(hashes))
    return table, depths


@entry_point
def _screen(
    letters: np.ndarray,
    firsts: np.ndarray,
    lasts: np.ndarray,
    words: np.ndarray,
    is_merged: np.ndarray,
    phix: np.ndarray,
    adapters: np.ndarray,
    depths: np.ndarray,
    is_phix: np.ndarray,
    has_ended: np.ndarray,
) -> None:
    for row in range(len(firsts)):
        first, last, hits = firsts[row], lasts[row], 0
        for at in range(first, last - WORD + 1, WORD):
            word = word_hash(words, at)
            hits += phix[word >> np.uint64(64 - _PHIX_BITS)] == np.uint16(word >> np.uint64(32)) | 1
        is_phix[row] = hits >= _PHIX_WORDS
        for at in range(first, last - WORD + 1, _STRIDE):
            word = word_hash(words, at)
            cell = word >> np.uint64(64 - _ADAPTER_BITS)
            if adapters[cell] == word:
                last, has_ended[row] = max(at - depths[cell], first), True
                break
        if not is_merged[row]:
            last = _start_of_dark_run(letters, first, last)
        while first < last and letters[first] >> QUALITY_SHIFT == 0:
            first += 1
        while first < last and letters[last - 1] >> QUALITY_SHIFT == 0:
            last -= 1
        firsts[row], lasts[row] = first, last


@compiled
def _start_of_dark_run(letters: np.ndarray, first: int, last: int) -> int:
    """Return where the read turns to G for good, or `last`."""
    start, score, best = last, 0, 0
    for at in range(last - 1, first - 1, -1):
        score += 1 if letters[np.uint64(at)] & BASE_BITS == _G else -3
        if score > best:
            start, best = at, score
        elif score < best - _DARK_RUN:
            break
    return start if last - start >= _DARK_RUN and 2 * best >= _DARK_RUN else last
