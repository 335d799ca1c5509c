"""From trimmed reads to OTUs: the better reads go to the caller, and the others then join what it found."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import scipy.sparse

from q2_dbotu.otu.assign import decide
from q2_dbotu.otu.decisions import Decisions
from q2_dbotu.otu.settings import Settings
from q2_dbotu.reads.bases import bytes_of, from_texts, text_of, texts_of
from q2_dbotu.reads.consensus import find_sequences
from q2_dbotu.reads.miscalls import Suspects
from q2_dbotu.reads.placing import FURTHEST, Bar, Targets, allowed_differences
from q2_dbotu.reads.results import Loss
from q2_dbotu.reads.samples import Batch, Progress, Sample
from q2_dbotu.sequences.packed import reverse_complement

_START_SHOWN = 150  # bases of a lost read: enough to name its organism, and before its quality falls
_ABUNDANT_SHARE, _ABUNDANT_READS = 0.005, 3  # of a sample: the least for which a lost sequence is remembered
_MOST_HELD = 50  # reads of such a sequence, for a consensus
_OUTNUMBERED = 10  # times: an OTU so much rarer than a lost sequence is a faulty product of it, and not its source
_UNBOUNDED = 2**30


class Column(NamedTuple):
    """One sample's reads of the rows that it has."""

    rows: np.ndarray
    reads: np.ndarray

    @classmethod
    def of(cls, rows: Iterable[np.ndarray]) -> "Column":
        return cls(*np.unique(np.concatenate([np.zeros(0, int), *rows]), return_counts=True))


def as_matrix(columns: Sequence[Column], n_rows: int) -> scipy.sparse.csc_matrix:
    rows, reads = map(np.concatenate, zip(*columns, strict=True))
    starts = np.cumsum([0, *(len(column.rows) for column in columns)])
    return scipy.sparse.csc_matrix((reads, rows, starts), shape=(n_rows, len(columns)))


def summed(counts: scipy.sparse.csc_matrix, new_rows: np.ndarray, n_rows: int) -> scipy.sparse.csc_matrix:
    cells = counts.tocoo()
    return scipy.sparse.csc_matrix((cells.data, (new_rows[cells.row], cells.col)), shape=(n_rows, counts.shape[1]))


def at_most_twice(hashes: np.ndarray) -> np.ndarray:
    """Return the hashes in order, without any third copy."""
    hashes = np.sort(hashes)
    return np.append(hashes[:2], hashes[2:][hashes[2:] != hashes[:-2]])


def repeated_among(samples: Iterable[np.ndarray]) -> np.ndarray:
    """Return, in order, the hashes that occur more than once. Memory follows the distinct ones."""
    parts, waiting = [np.zeros(0, np.uint64)], 0
    for hashes in samples:
        parts.append(hashes)
        waiting += len(hashes)
        if waiting > len(parts[0]):
            parts, waiting = [at_most_twice(np.concatenate(parts))], 0
    hashes = at_most_twice(np.concatenate(parts))
    return hashes[1:][hashes[1:] == hashes[:-1]]


class Candidates:
    """The sequences that were read more than once. A sequence read once can't be told from an error."""

    def __init__(self, hashes: np.ndarray, most_errors: float) -> None:
        self._hashes, self.most_errors = hashes, most_errors
        self.texts = np.full(len(hashes), "", object)  # of those that have a good read
        self._has_text = np.zeros(len(hashes), bool)

    def rows_of(self, batch: Batch) -> np.ndarray:
        """Return each read's candidate, or -1."""
        if not len(self._hashes):
            return np.full(len(batch.hashes), -1)
        rows = self._hashes.searchsorted(batch.hashes).clip(max=len(self._hashes) - 1)
        return np.where((self._hashes[rows] == batch.hashes) & ~batch.is_unmerged, rows, -1)

    def count(self, sample: Sample, progress: Progress) -> Column:
        """Count a sample's good reads, and note the sequences."""
        parts = []
        for batch in sample.batches(progress):
            rows = self.rows_of(batch)
            good = np.flatnonzero((rows >= 0) & batch.is_sound & (batch.errors <= self.most_errors))
            parts.append(rows[good])
            new = good[~self._has_text[rows[good]]]
            new = new[np.unique(rows[new], return_index=True)[1]]
            self.texts[rows[new]], self._has_text[rows[new]] = texts_of(batch.reads.take(new)), True
        return Column.of(parts)


class Called(NamedTuple):
    sequences: list[str]  # of the OTUs, by decreasing reads
    heads: np.ndarray  # the candidate that each OTU has its sequence from
    otus: np.ndarray  # of each candidate; -1 if it had no reads
    counts: scipy.sparse.csc_matrix  # OTUs × samples
    decisions: Decisions
    reads: np.ndarray  # of each candidate


def call(counts: scipy.sparse.csc_matrix, texts: Sequence[str], n_threads: int) -> Called:
    order = np.array(sorted(range(len(texts)), key=texts.__getitem__), int)
    decisions = decide(counts.tocsr(), texts, order, Settings(n_threads=n_threads))
    reads = np.asarray(counts.sum(axis=1)).ravel()
    totals = np.bincount(decisions.otus, reads, len(reads))
    heads = order[np.argsort(-totals[order], kind="stable")][: np.count_nonzero(totals)]
    numbers = np.full(len(reads), -1)
    numbers[heads] = np.arange(len(heads))
    otus = numbers[decisions.otus]
    sequences = [reverse_complement(texts[row]) if decisions.is_reversed[row] else texts[row] for row in heads]
    return Called(sequences, heads, otus, summed(counts, otus, len(heads)), decisions, reads)


class Placed(NamedTuple):
    column: Column
    losses: np.ndarray
    lost: Counter[tuple[int, str]]  # reads, by their `Loss` and their start, for the abundant ones
    best: dict[int, list[bytes]]  # by their `Loss`, the best reads of those that a consensus might save


class Placer:
    """Gives each read to the OTU of its candidate, or else to the nearest.

    `sequences` start with any `called`, and end with `n_forward` that are the forward reads of longer amplicons.
    """

    def __init__(self, candidates: Candidates, sequences: list[str], called: Called | None, n_forward: int = 0) -> None:
        self._candidates, self._called, self._targets = candidates, called, Targets(sequences)
        # Candidate -1, which is none, takes the last place.
        self._otus = np.append(called.otus, -1) if called else np.array([-1])
        self._lengths = np.array([*map(len, sequences[: len(sequences) - n_forward]), *[_UNBOUNDED] * n_forward], int)
        self._n_forward = n_forward
        self._is_head = np.zeros(len(self._otus), bool)
        if called:
            self._is_head[called.heads] = ~called.decisions.is_reversed[called.heads]
        self.suspects = Suspects(sequences if called else [], self._targets)

    def place(self, sample: Sample, progress: Progress) -> Placed:
        weights = np.zeros(len(self._targets), np.int64)  # of equally near OTUs, the sample's commonest wins
        if self._called:
            weights[: len(self._called.heads)] = self._called.counts[:, sample.number].toarray().ravel()
        weights[len(weights) - self._n_forward :] = _UNBOUNDED  # any OTU near one of these is far rarer
        parts, losses = [], np.zeros(len(Loss), np.int64)
        lost: Counter[tuple[int, str]] = Counter()
        held: dict[tuple[int, str], list[tuple[float, bytes]]] = defaultdict(list)
        for batch in sample.batches(progress):
            found = self._find(batch, weights)
            parts.append(found[found >= 0])
            is_poor = batch.has_n | (batch.errors > self._candidates.most_errors)
            steps = np.select(
                [found >= 0, batch.lacks_primer, batch.is_unmerged, is_poor],
                [-1, Loss.NO_PRIMER, Loss.NO_OVERLAP, Loss.POOR_QUALITY],
                Loss.UNMATCHED,
            )
            losses += np.bincount(steps[steps >= 0], minlength=len(Loss))
            rows = np.flatnonzero((steps >= 0) & (steps != Loss.UNMATCHED))
            reads = bytes_of(batch.reads.take(rows))
            for step, errors, read in zip(steps[rows].tolist(), batch.errors[rows].tolist(), reads, strict=True):
                start = text_of(read[:_START_SHOWN])
                lost[step, start] += 1
                if step != Loss.NO_PRIMER and self._called:
                    held[step, start].append((errors, read))
                    if len(held[step, start]) > 2 * _MOST_HELD:
                        held[step, start] = sorted(held[step, start])[:_MOST_HELD]
        least = max(_ABUNDANT_SHARE * sample.given, _ABUNDANT_READS)
        abundant = Counter({key: size for key, size in lost.items() if size >= least})
        best: dict[int, list[bytes]] = defaultdict(list)
        for step, start in abundant:
            best[step] += [read for _, read in sorted(held[step, start])[:_MOST_HELD]]
        return Placed(Column.of(parts), losses, abundant, best)

    def _find(self, batch: Batch, weights: np.ndarray) -> np.ndarray:
        candidates = self._candidates.rows_of(batch)
        found, is_exact = self._otus[candidates], self._is_head[candidates]
        self.suspects.observe(batch.reads.take(is_exact), found[is_exact])
        rows = np.flatnonzero(found < 0)
        reads = batch.reads.take(rows)
        allowed = allowed_differences(batch.errors[rows], reads.lasts - reads.firsts)
        least_lengths = batch.least_lengths[rows].astype(np.int64)
        found[rows] = self._targets.place(reads, allowed, weights, Bar(self._lengths, least_lengths))
        return found

    def rescue(self, placed: Sequence[Placed], step: Loss) -> list[str]:
        """Return the consensus of each abundant sequence that this step took, unless it may be one of the OTUs."""
        reads = sorted(read for own in placed for read in own.best.get(step, []))
        if not reads:
            return []
        sequences, lost = find_sequences(from_texts(reads)), sum((own.lost for own in placed), Counter())
        least = np.array([lost[step, text[:_START_SHOWN]] // _OUTNUMBERED for text in sequences], np.int64)
        totals = np.asarray(as_matrix([own.column for own in placed], len(self._targets)).sum(axis=1)).ravel()
        allowed = (FURTHEST * np.array(list(map(len, sequences)))).astype(int)
        return list(
            compress(sequences, self._targets.place(from_texts(sequences), allowed, bar=Bar(totals, least)) < 0)
        )
