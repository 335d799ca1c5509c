"""One sample's reads on their way: merged and screened, then trimmed, and kept on disk in between."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from q2_dbotu.reads.bases import WORD, bytes_of, flip, summarise
from q2_dbotu.reads.fastq import Qualities, read_sample
from q2_dbotu.reads.merging import SHORTEST_OVERLAP, merge_pairs
from q2_dbotu.reads.results import GIVEN, INFERRED, Loss
from q2_dbotu.reads.screening import screen
from q2_dbotu.reads.spool import Spool, Ticket
from q2_dbotu.reads.survey import Plan
from q2_dbotu.sequences.primers import Stretches, match_primers

_LEGIBLE = 0.03  # expected errors a base; set by reasoning
_SPACER = 8  # bases that may lie beyond the far primer; set by reasoning
SHORTEST_AMPLICON = 10  # bases: the P6 loop of trnL can be this short (Taberlet et al. 2007)
ERROR_STEPS = 10  # expected errors are tallied in tenths
Progress = Callable[[int], None]  # told of each batch's reads; it raises if the run has been stopped
Surveyed = tuple[int, bytes, bool, bool]  # a key to sort by, the read, and whether it is whole and unmerged


class Batch(NamedTuple):
    """Trimmed reads."""

    reads: Stretches
    hashes: np.ndarray
    errors: np.ndarray
    has_n: np.ndarray
    is_unmerged: np.ndarray
    least_lengths: np.ndarray  # of an unmerged pair's OTU: on a shorter one, legible mates would have overlapped
    lacks_primer: np.ndarray

    @property
    def is_sound(self) -> np.ndarray:
        """Whether each read may start an OTU, if its quality is good."""
        return ~(self.has_n | self.is_unmerged | self.lacks_primer)


class Sample:
    def __init__(self, number: int, name: str, paths: Sequence[Path], spool: Spool) -> None:
        self.number, self.name, self.paths, self._spool = number, name, paths, spool
        self.given = 0  # reads, or pairs
        self.losses = np.zeros(len(Loss), np.int64)
        self.qualities = [Qualities() for _ in paths]
        self.overlaps: Counter[int] = Counter()  # 0 for none
        self.primers: Counter[tuple[int, int]] = Counter()  # reads by end (0 or 1) and site
        self.errors: Counter[int] = Counter()  # reads by their expected errors
        self.flipped = self.from_other_end = self.bases = 0
        self._merged: list[Ticket] = []
        self._trimmed: list[Ticket] = []
        self._needs_primer = [False, False]

    def merge(self, n_surveyed: int, progress: Progress) -> list[Surveyed]:
        """Read the files. Return some reads to survey, evenly spaced in an order that the files' doesn't affect."""
        keys = [np.zeros(0, np.uint64)]
        for batch in read_sample(self.name, self.paths, self.qualities):
            is_paired = len(batch) == 2
            reads, overlaps = merge_pairs(*batch) if is_paired else (batch[0], np.zeros(len(batch[0].firsts), int))
            is_phix, has_ended = screen(reads, overlaps > 0)
            is_kept = self._take(Loss.PHIX, np.ones(len(is_phix), bool), is_phix)
            is_kept = self._take(Loss.TOO_SHORT, is_kept, reads.lasts - reads.firsts < SHORTEST_AMPLICON)
            # A forward read that met the adapter is the whole molecule, whatever its mate.
            is_whole = has_ended | (overlaps > 0)
            is_unmerged, spans = ~is_whole & is_paired, np.zeros(len(is_whole), np.int32)
            if is_paired:
                spans[is_unmerged] = _legible_spans(*(each.take(is_unmerged) for each in batch))
                self.overlaps.update(tally(overlaps[is_kept & (is_unmerged | (overlaps > 0))]))
            reads = reads.take(is_kept)
            self._merged.append(self._spool.put([*reads, is_whole[is_kept], is_unmerged[is_kept], spans[is_kept]]))
            hashes, errors, _ = summarise(reads)
            keys.append(hashes + errors.view(np.uint32))
            self.given += len(is_phix)
            progress(len(is_phix))
        return self._pick(keys[1:], np.argsort(np.concatenate(keys)), n_surveyed)

    def trim(self, plan: Plan, shortest: int, usual_share: float, progress: Progress) -> np.ndarray:
        """Cut primers, and put reads on their gene's strand. Return the hashes of all that may start an OTU.

        A read is expected to have a primer at an end if `usual_share` of the sample's reads have one there.
        """
        hashes, judged, found = [np.zeros(0, np.uint64)], np.zeros(2), np.zeros(2)
        # Site -1, which is none, takes the last place.
        starts_backward = np.array([*(site.primer.is_reverse for site in plan.starts), False])
        ends_backward = [not each.is_reverse and each.name not in (GIVEN, INFERRED) for each, *_ in plan.ends]
        ends_backward.append(False)
        unseen = SHORTEST_OVERLAP + _SPACER + max((len(primer.sequence) for primer, *_ in plan.ends), default=0)
        for ticket in self._merged:
            letters, firsts, lasts, is_whole, is_unmerged, spans = self._spool.get(ticket)
            start = match_primers(Stretches(letters, firsts, lasts), plan.starts, False)
            firsts += start.lengths
            end = match_primers(Stretches(letters, firsts, np.where(is_unmerged, firsts, lasts)), plan.ends, True)
            ran_out = ~is_whole & ~is_unmerged & (end.sites < 0)
            lasts -= np.where(ran_out, (np.take(plan.widest, start.sites) - start.lengths).clip(0), end.lengths)
            is_kept = self._take(Loss.TOO_SHORT, np.ones(len(firsts), bool), lasts - firsts < shortest)
            is_other_end = is_kept & np.isin(start.sites, plan.other_ends)
            is_kept = self._take(Loss.NO_PRIMER, is_kept, is_other_end)
            is_backward = np.where(start.sites >= 0, starts_backward[start.sites], np.take(ends_backward, end.sites))
            is_backward = (is_backward & ~is_unmerged)[is_kept]
            reads = Stretches(letters, firsts, lasts).take(is_kept)
            flip(*reads.take(is_backward))
            summary = summarise(reads)
            lacks = (start.sites < 0)[is_kept], ((end.sites < 0) & is_whole)[is_kept]
            flags = is_unmerged[is_kept], (spans - start.lengths - unseen)[is_kept], is_backward, *lacks
            self._trimmed.append(self._spool.put([*reads[1:], *summary, *flags]))
            hashes.append(summary[0][~is_unmerged[is_kept]])
            self.errors.update(tally((summary[1][~is_unmerged[is_kept]] * ERROR_STEPS).astype(int)))
            for side, (matches, is_judged) in enumerate(((start, is_kept), (end, is_kept & is_whole))):
                self.primers.update({(side, site - 1): size for site, size in tally(matches.sites + 1).items() if site})
                judged[side] += is_judged.sum()
                found[side] += (is_judged & (matches.sites >= 0)).sum()
            self.flipped += int(is_backward.sum())
            self.from_other_end += int(is_other_end.sum())
            self.bases += int((reads.lasts - reads.firsts).sum())
            progress(len(firsts))
        self._needs_primer = (found >= np.maximum(usual_share * judged, 1)).tolist()
        return np.concatenate(hashes)

    def batches(self, progress: Progress) -> Iterator[Batch]:
        for merged, trimmed in zip(self._merged, self._trimmed, strict=True):
            firsts, lasts, hashes, errors, has_n, is_unmerged, least, is_backward, *lacks = self._spool.get(trimmed)
            reads = Stretches(self._spool.get(merged)[0], firsts, lasts)
            flip(*reads.take(is_backward))
            lacks_primer = (lacks[0] & self._needs_primer[0]) | (lacks[1] & self._needs_primer[1])
            yield Batch(reads, hashes, errors, has_n, is_unmerged, least, lacks_primer)
            progress(len(firsts))

    def draw(self, share: float, progress: Progress) -> list[bytes]:
        """Return about this share of the reads that may start an OTU, chosen by their bases."""
        drawn: list[bytes] = []
        for batch in self.batches(progress):
            drawn += bytes_of(batch.reads.take(batch.is_sound & (batch.hashes / 2.0**64 <= share)))
        return drawn

    def _take(self, loss: Loss, is_kept: np.ndarray, is_lost: np.ndarray) -> np.ndarray:
        self.losses[loss] += (is_kept & is_lost).sum()
        return is_kept & ~is_lost

    def _pick(self, keys: Sequence[np.ndarray], order: np.ndarray, size: int) -> list[Surveyed]:
        size = min(size, len(order))
        rows = order[(2 * np.arange(size) + 1) * len(order) // (2 * size or 1)]
        picked: list[Surveyed] = []
        for ticket, batch_keys in zip(self._merged, keys, strict=True):
            own, rows = rows[rows < len(batch_keys)], rows[rows >= len(batch_keys)] - len(batch_keys)
            if len(own):
                letters, *columns = self._spool.get(ticket)
                firsts, lasts, *flags = (column[own] for column in columns)
                reads = bytes_of(Stretches(letters, firsts, lasts))
                picked += zip(batch_keys[own].tolist(), reads, flags[0].tolist(), flags[1].tolist(), strict=True)
        return sorted(picked)


def _legible_spans(forward: Stretches, reverse: Stretches) -> np.ndarray:
    """Return the bases of both mates, or 0 unless both are good enough for any overlap to show. Both are spoilt."""
    flip(*reverse)
    spans, are_legible = np.zeros(len(forward.firsts), int), np.ones(len(forward.firsts), bool)
    for mate in (forward, reverse):
        lengths = mate.lasts - mate.firsts
        are_legible &= summarise(mate)[1] <= _LEGIBLE * lengths
        screen(mate, np.zeros(len(lengths), bool))  # a dark mate has good qualities
        are_legible &= mate.lasts - mate.firsts > lengths - WORD
        spans += lengths
    return spans * are_legible


def tally(numbers: np.ndarray) -> dict[int, int]:
    sizes = np.bincount(numbers)
    return dict(zip(np.flatnonzero(sizes).tolist(), sizes[sizes > 0].tolist(), strict=True))
