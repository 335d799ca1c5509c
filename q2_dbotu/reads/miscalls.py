"""OTUs that the instrument made, by misreading one base of a neighbour again and again.

The caller sees no qualities, so it takes such an error for an organism once it is common. But the instrument was unsure
of the base in nearly every read that has it, and less so in the neighbour's reads.
"""

import threading
from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from q2_dbotu.reads.bases import QUALITY_SHIFT, from_texts
from q2_dbotu.reads.placing import Bar, Targets
from q2_dbotu.sequences.primers import Stretches

# In the benchmarks' mocks such bases average Q4 to Q14, and those of true variants Q30 or more.
_UNSURE_PHRED, _LEAST_DROP = 20, 3
_MOST_DIFFERENCES = 2


class Suspects:
    """The OTUs with a close and more abundant neighbour, and the bases to watch in the reads of both."""

    def __init__(self, sequences: Sequence[str], targets: Targets) -> None:
        self._size = size = len(sequences)
        pairs = set()  # of an OTU and a neighbour. Of equally near ones, the commonest may itself be miscalled
        for weights in (-np.arange(size), np.arange(size)):
            neighbours = targets.place(
                from_texts(sequences), np.full(size, _MOST_DIFFERENCES), weights, Bar.earlier(size)
            )
            pairs |= {(otu, neighbour) for otu, neighbour in enumerate(neighbours.tolist()) if neighbour >= 0}
        bases = []  # the OTU and a place in it, and the same of its neighbour
        for otu, neighbour in sorted(pairs):
            edits = Levenshtein.editops(sequences[neighbour], sequences[otu])
            if len(edits) <= _MOST_DIFFERENCES and all(edit.tag != "delete" for edit in edits):
                last = len(sequences[neighbour]) - 1
                bases += [(otu, edit.dest_pos, neighbour, min(edit.src_pos, last)) for edit in edits]
        self._pairs = np.array(bases, int).reshape(-1, 4)[:, ::2]
        self._watched, self._watch_of = np.unique(np.array(bases, int).reshape(-1, 2), axis=0, return_inverse=True)
        self._starts = self._watched[:, 0].searchsorted(np.arange(size + 1))
        self._observed, self._lock = np.zeros((2, len(self._watched)), np.int64), threading.Lock()

    def observe(self, reads: Stretches, otus: np.ndarray) -> None:
        """Count the reads at each watched base, and sum their Phred scores. Each read is its OTU's very sequence."""
        sizes = self._starts[otus + 1] - self._starts[otus]
        watches = np.repeat(self._starts[otus + 1] - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        phreds = 2 * (reads.letters[np.repeat(reads.firsts, sizes) + self._watched[watches, 1]] >> QUALITY_SHIFT)
        observed = np.array([np.bincount(watches, each, len(self._watched)) for each in (None, phreds)], np.int64)
        with self._lock:
            self._observed += observed

    def sources(self) -> np.ndarray:
        """Return the OTU that each one's reads belong to: itself, unless all its differences are miscalls."""
        reads, sums = self._observed[:, self._watch_of.reshape(-1, 2)]
        own, neighbours = (sums / reads.clip(1)).T
        is_miscall = (reads[:, 0] > 0) & (own < _UNSURE_PHRED) & (own <= neighbours - _LEAST_DROP)
        sources = np.arange(self._size)
        miscalled = set(map(tuple, self._pairs.tolist())) - set(map(tuple, self._pairs[~is_miscall].tolist()))
        for otu, neighbour in sorted(miscalled, reverse=True):
            sources[otu] = neighbour
        while (sources[sources] != sources).any():
            sources = sources[sources]
        return sources
