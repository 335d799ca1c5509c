"""Reads as the compiled code holds them: a byte a base, with its quality.

Bits 1 and 2 are the base (A, C, T, G), as they are in its letter. The top five bits are half its Phred score, which is
zero for an N alone.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from q2_dbotu.sequences.compiled import compiled, entry_point
from q2_dbotu.sequences.primers import Stretches

BASE_BITS, COMPLEMENT_BIT, QUALITY_SHIFT, BEST_QUALITY = 6, 4, 3, 31
EIGHT_BASES = np.uint64(0x0606060606060606)
WORD = 16  # bases that are looked up at once
MARGIN = 32  # bytes before the first read and after the last, so that words can be read past either

_SCRAMBLE, _SECOND_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)
_LETTERS = bytes(b"ACTG"[code >> 1 & 3] if code >> QUALITY_SHIFT else ord("N") for code in range(256))
# Chances of error are summed as whole numbers, which no order changes. Ns are counted in the top half.
_UNIT, _N = 2**16, 2**32
_HALVES = np.arange(256) >> QUALITY_SHIFT
_ERRORS = np.round(_UNIT * np.minimum(10 ** (-(2 * _HALVES + 0.5) / 10), 0.75)).astype(np.int64) + _N * (_HALVES == 0)


def room_for(lengths: np.ndarray) -> Stretches:
    """Return a place for reads of these lengths, end to end."""
    lasts = MARGIN + np.cumsum(lengths)
    return Stretches(np.zeros(lengths.sum() + 2 * MARGIN, np.uint8), lasts - lengths, lasts)


def from_texts(texts: Sequence[str] | Sequence[bytes]) -> Stretches:
    """Return sequences as reads. Qualities mean nothing in those that come as text."""
    reads = room_for(np.fromiter(map(len, texts), np.int64, len(texts)))
    joined = b"".join([text.encode() if isinstance(text, str) else text for text in texts])
    reads.letters[MARGIN:-MARGIN] = np.frombuffer(joined, np.uint8)
    return reads


def bytes_of(reads: Stretches) -> Iterator[bytes]:
    letters = reads.letters.data
    return (bytes(letters[first:last]) for first, last in zip(reads.firsts.tolist(), reads.lasts.tolist(), strict=True))


def texts_of(reads: Stretches) -> list[str]:
    return list(map(text_of, bytes_of(reads)))


def text_of(read: bytes) -> str:
    return read.translate(_LETTERS).decode()


def words_of(letters: np.ndarray) -> np.ndarray:
    """Return a view whose element i holds letters[i : i + 8]."""
    return np.ndarray(len(letters) - 7, np.uint64, buffer=letters.data, strides=(1,))


def summarise(reads: Stretches) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a 64-bit hash of each read's bases, its expected errors, and whether it has an N."""
    hashes, sums = np.empty(len(reads.firsts), np.uint64), np.empty(len(reads.firsts), np.int64)
    _summarise(*reads, words_of(reads.letters), _ERRORS, hashes, sums)
    return hashes, (sums % _N / _UNIT).astype(np.float32), sums >= _N


def word_hashes(letters: np.ndarray) -> np.ndarray:
    """Return `word_hash` at every place."""
    words = words_of(letters) & EIGHT_BASES
    return (words[:-8] | words[8:] << np.uint64(2)) * _SCRAMBLE


@compiled
def word_hash(words: np.ndarray, at: int) -> np.uint64:
    """Return a hash of the 16 bases from `at`, which no other 16 have. Its top bits are the best mixed."""
    return (words[np.uint64(at)] & EIGHT_BASES | (words[np.uint64(at + 8)] & EIGHT_BASES) << np.uint64(2)) * _SCRAMBLE


@entry_point
def flip(letters: np.ndarray, firsts: np.ndarray, lasts: np.ndarray) -> None:
    """Turn these reads into their reverse complements, in place."""
    for row in range(len(firsts)):
        for step in range((lasts[row] - firsts[row] + 1) // 2):
            left, right = np.uint64(firsts[row] + step), np.uint64(lasts[row] - 1 - step)
            letters[left], letters[right] = letters[right] ^ COMPLEMENT_BIT, letters[left] ^ COMPLEMENT_BIT


@entry_point
def _summarise(
    letters: np.ndarray,
    firsts: np.ndarray,
    lasts: np.ndarray,
    words: np.ndarray,
    errors: np.ndarray,
    hashes: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(len(firsts)):
        mixed, total = np.uint64(lasts[row] - firsts[row]) * _SCRAMBLE, 0
        for at in range(firsts[row], lasts[row], 8):
            spare_bits = np.uint64(8 * max(at + 8 - lasts[row], 0))
            mixed = (mixed ^ (words[np.uint64(at)] & EIGHT_BASES) << spare_bits) * _SECOND_SCRAMBLE
            mixed ^= mixed >> np.uint64(32)
        for at in range(firsts[row], lasts[row]):
            total += errors[letters[np.uint64(at)]]
        hashes[row], sums[row] = mixed, total
