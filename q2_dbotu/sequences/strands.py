"""Putting related sequences on one strand."""

from typing import NamedTuple

import numpy as np

from q2_dbotu.sequences.compiled import compiled, entry_point
from q2_dbotu.sequences.packed import COMPLEMENT, PackedSequences

_K = 16
_MIN_WORDS, _ALL_WORDS = 40, 500_000  # the k-mers sampled from a sequence, and from a table that is small enough
_MIN_LEAD, _MIN_LEAD_SHARE = 3, 0.03  # of one strand's votes over the other's: a run of 22 letters, rarely by chance
_MAX_TABLE_BITS = 22
_SCRAMBLE = 0x9E3779B1  # odd, so that no two k-mers get the same code


class _Families(NamedTuple):
    """A forest in which each sequence points to an earlier relative, or to itself."""

    relatives: np.ndarray
    signs: np.ndarray  # -1 if it is on the other strand from that relative
    votes: np.ndarray  # working space


def orient(sequences: PackedSequences, reads: np.ndarray) -> np.ndarray:
    """Put each family of sequences, in place, on the strand that most of its reads have. Return which were reversed.

    A family is linked by shared k-mers. Sequences come by decreasing reads, and a tie goes to the first.
    """
    size = len(reads)
    n_words = min(max(_MIN_WORDS, _ALL_WORDS // size), sequences.longest)
    seen = np.zeros((1 << min(_MAX_TABLE_BITS, (n_words * size).bit_length()), 2), np.int32)
    families = _Families(np.arange(size), np.ones(size, np.int64), np.zeros(size, np.int64))
    _link(sequences.letters, sequences.starts, n_words, seen, np.empty(sequences.longest + 1, np.int64), families)
    is_outvoted = np.bincount(families.relatives, families.signs * reads, size) < 0
    is_reversed = (families.signs < 0) != is_outvoted[families.relatives]
    for row in np.flatnonzero(is_reversed).tolist():
        letters = sequences.letters[sequences.starts[row] : sequences.starts[row + 1]]
        letters.data[:] = letters.tobytes().translate(COMPLEMENT)[::-1]
    return is_reversed


@entry_point
def _link(
    letters: np.ndarray, starts: np.ndarray, n_words: int, seen: np.ndarray, words: np.ndarray, families: _Families
) -> None:
    """Point each sequence to its family's founder.

    `seen` is a hash table of k-mers: each one's code, and the first sequence that had it + 1, signed by its strand.
    """
    for row in range(len(families.relatives)):
        size, n_hits = _sample_words(letters, starts[row], starts[row + 1], n_words, words), 0
        for word in words[:size]:
            cell, strand = word >> 1 & (len(seen) - 1), 2 * (word & 1) - 1
            if seen[cell, 1] == 0:
                seen[cell, 0], seen[cell, 1] = word >> 1, strand * (row + 1)
            elif seen[cell, 0] == np.int32(word >> 1):
                founder, sign = _founder(families, abs(seen[cell, 1]) - 1)
                families.votes[founder] += sign * strand * (1 if seen[cell, 1] > 0 else -1)
                words[n_hits], n_hits = founder, n_hits + 1
        for founder in words[:n_hits]:
            lead, families.votes[founder] = families.votes[founder], 0
            if abs(lead) >= max(_MIN_LEAD, _MIN_LEAD_SHARE * size):
                own, sign = _founder(families, row)
                if own != founder:
                    families.relatives[max(own, founder)] = min(own, founder)
                    families.signs[max(own, founder)] = sign if lead > 0 else -sign
    for row in range(len(families.relatives)):
        families.relatives[row], families.signs[row] = _founder(families, row)


@compiled
def _sample_words(letters: np.ndarray, start: int, end: int, n_words: int, words: np.ndarray) -> int:
    """List about `n_words` k-mers, the same on either strand, each as its code and a bit for its strand."""
    highest = (n_words << 2 * _K) // (end - start)
    forward = backward = size = 0
    for at in range(start, end):
        base = letters[np.uint64(at)] >> 1 & 3  # A, C, T, G
        forward = (forward << 2 | base) & (4**_K - 1)
        backward = backward >> 2 | (base ^ 2) << (2 * _K - 2)
        code = (forward if forward < backward else backward) * _SCRAMBLE & (4**_K - 1)
        words[np.uint64(size)] = code << 1 | (forward < backward)
        size += (code < highest) & (at >= start + _K - 1) & (forward != backward)
    return size


@compiled
def _founder(families: _Families, row: int) -> tuple[int, int]:
    """Return the founder of a sequence's family, and -1 if they are on opposite strands or else 1."""
    sign = 1
    while families.relatives[row] != row:
        row, sign = families.relatives[row], sign * families.signs[row]
    return row, sign
