"""Checked sequences, packed end to end for the compiled code."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np

from q2_dbotu.common.messages import name_some

MAX_LENGTH = 50_000
_ALPHABET = "ACGTURYSWKMBDHVN"
COMPLEMENT = bytes.maketrans(_ALPHABET.encode(), b"TGCAAYRSWMKVHDBN")
_UPPER_OR_ZERO = bytes(
    ord(chr(code).upper()) if chr(code) in _ALPHABET + _ALPHABET.lower() else 0 for code in range(256)
)
SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # multiplies a word of letters to hash it
_WORD_BYTES = 8
_PADDING = 8  # words may be read from just past the last sequence
_PACKED_AT_ONCE = 1024  # few enough to stay in the processor's cache


class PackedSequences(NamedTuple):
    letters: np.ndarray  # uint8, upper case
    words: np.ndarray  # uint64: words[i] holds letters[i : i + 8], so that eight are compared at once
    starts: np.ndarray  # sequence i is letters[starts[i] : starts[i + 1]]
    longest: int
    length_above: np.ndarray  # for each number up to `longest`, the nearest length that some sequence has
    length_below: np.ndarray


def require_sequences(ids: Sequence[str], sequences: Mapping[str, str]) -> list[str]:
    """Return the sequence of each ID, or raise ValueError naming those that have none."""
    found = list(map(sequences.get, ids))
    if set(map(type, found)) == {str}:
        return cast(list[str], found)
    missing = [ids[row] for row, sequence in enumerate(found) if sequence is None or isinstance(sequence, float)]
    if missing:  # pandas marks one with NaN, which would read as three IUPAC codes
        raise ValueError(
            f"There is no sequence for {len(missing):,} of the table's features: {name_some(missing)}. "
            "Give the sequences that were made with this table, or filter these features out of it."
        )
    return list(map(str, found))


def checked_sequences(ids: Sequence[str], sequences: Mapping[str, str]) -> list[str]:
    """Return the sequence of each ID, or raise ValueError naming those that can't be used."""
    texts = require_sequences(ids, sequences)
    _check_lengths(ids, np.fromiter(map(len, texts), np.int64, len(texts)))
    if any(0 in letters for _, letters in _encoded(texts)):
        raise ValueError(_describe_foreign_letters(ids, texts))
    return texts


def reverse_complement(sequence: str) -> str:
    return sequence.upper().encode().translate(COMPLEMENT)[::-1].decode()


def pack_sequences(texts: Sequence[str]) -> PackedSequences:
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    starts = np.concatenate([[0], np.cumsum(lengths)])
    letters = np.zeros(starts[-1] + _PADDING + _WORD_BYTES, np.uint8)
    for first, packed in _encoded(texts):
        letters[starts[first] : starts[first] + len(packed)] = np.frombuffer(packed, np.uint8)
    words: np.ndarray = np.ndarray(starts[-1] + _PADDING, np.uint64, buffer=letters.data, strides=(1,))
    distinct = np.unique(lengths)
    numbers = np.arange(distinct[-1] + 1)
    above, below = distinct[distinct.searchsorted(numbers)], distinct[distinct.searchsorted(numbers, "right") - 1]
    return PackedSequences(letters, words, starts, int(distinct[-1]), above, below)


def unpacked(sequences: PackedSequences, rows: np.ndarray) -> list[str]:
    letters, bounds = sequences.letters.data, np.column_stack([sequences.starts[rows], sequences.starts[rows + 1]])
    return [str(letters[start:end], "ascii") for start, end in bounds.tolist()]


def _encoded(texts: Sequence[str]) -> Iterator[tuple[int, bytes]]:
    """Yield runs of sequences in upper case, with 0 for a foreign letter, and the place of the first."""
    for first in range(0, len(texts), _PACKED_AT_ONCE):
        yield (
            first,
            "".join(texts[first : first + _PACKED_AT_ONCE]).encode("ascii", "replace").translate(_UPPER_OR_ZERO),
        )


def _check_lengths(ids: Sequence[str], lengths: np.ndarray) -> None:
    if lengths.min() == 0:
        raise ValueError(
            f"The sequences of {name_some(ids[i] for i in np.flatnonzero(lengths == 0))} are empty. "
            "Give their sequences, or filter these features out of the table."
        )
    if lengths.max() > MAX_LENGTH:
        raise ValueError(
            f"The sequences of {name_some(ids[i] for i in np.flatnonzero(lengths > MAX_LENGTH))} are up to "
            f"{lengths.max():,} nt long, and the limit is {MAX_LENGTH:,}. "
            "Give amplicons, not contigs or genomes, or filter these features out of the table."
        )


def _describe_foreign_letters(ids: Sequence[str], texts: Sequence[str]) -> str:
    drop_known = str.maketrans("", "", _ALPHABET + _ALPHABET.lower())
    foreign = {id_: rest for id_, text in zip(ids, texts, strict=True) if (rest := text.translate(drop_known))}
    characters = sorted(set("".join(foreign.values())))
    return (
        f"The sequences of {name_some(foreign)} hold {name_some(characters)}, which are not nucleotide codes. "
        "Give unaligned sequences, without gaps or spaces."
    )
