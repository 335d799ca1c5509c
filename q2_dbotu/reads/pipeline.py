"""The passes over the reads, in their order."""

import hashlib
import itertools
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import biom
import numpy as np
import scipy.sparse

from q2_dbotu.common.facts import Caution, worded
from q2_dbotu.common.progress import progress_bar
from q2_dbotu.reads import calling, facts, findings
from q2_dbotu.reads.bases import from_texts
from q2_dbotu.reads.consensus import find_sequences
from q2_dbotu.reads.fastq import checked_files
from q2_dbotu.reads.results import LOSS_COLUMNS, READS_GIVEN, DenoisedReads, Loss
from q2_dbotu.reads.samples import ERROR_STEPS, SHORTEST_AMPLICON, Progress, Sample
from q2_dbotu.reads.screening import have_barcodes
from q2_dbotu.reads.spool import Spool
from q2_dbotu.reads.start import Files
from q2_dbotu.reads.survey import Plan, Survey, checked_primers, plan_cuts
from q2_dbotu.sequences.packed import reverse_complement
from q2_dbotu.sequences.primers import is_long, match_primers
from q2_dbotu.sequences.workers import thread_count, workers

Result = TypeVar("Result")

# Set by reasoning, and fitted on no data.
_SURVEYED, _LEAST_SURVEYED = 4000, 20  # reads: of all samples, and of each
_SHORTEST, _SHORTEST_SHARE = 50, 1 / 3  # bases between primers, or this share of the usual length if that is less
_SHORTEST_MARKER, _SHORT_MARKER = 40, 120  # a marker of such lengths, as trnL is, has some that are far shorter
_USUAL_SHARE, _USUAL_SHARE_IF_GIVEN = 0.9, 0.02  # of a sample's reads with a primer, for it to be expected of all
_GOOD_ERRORS = 1.0  # expected in a good read (Edgar and Flyvbjerg 2015); the better half are good in any case
_NOISY_ERRORS = 3.0  # in the median read: then under one read in twenty is free of errors
_MIXED = 0.1  # of the reads on each strand
_POOLED_BASES = 100e6  # of noisy reads, to find their sequences in: some 70,000 reads of a whole 16S gene


class _Otus(NamedTuple):
    sequences: list[str]
    counts: scipy.sparse.csr_matrix  # OTUs × samples
    called: calling.Called
    placed: list[calling.Placed]
    miscalled: int = 0  # OTUs that joined a neighbour because of their qualities
    n_forward: int = 0  # the last sequences, which are the forward reads of pairs that don't overlap


def run(
    files: Files, primers: Sequence[str] | None, trim_primers: bool, forward_only: bool, n_threads: int
) -> DenoisedReads:
    paths, given = checked_files(files, forward_only), checked_primers(primers, trim_primers)
    n_threads = thread_count(n_threads)
    with tempfile.TemporaryFile() as file, workers(n_threads) as (threads, stop):
        spool = Spool(file)
        samples = [Sample(number, name, paths[name], spool) for number, name in enumerate(sorted(paths))]
        each = _Passes(samples, threads, stop)
        survey = _read(samples, each)
        plan = plan_cuts(survey, given) if trim_primers else Plan([], [], [0])
        shortest, usual = _shortest(survey, plan), _USUAL_SHARE_IF_GIVEN if given else _USUAL_SHARE
        repeated = calling.repeated_among(
            each("Trimming", lambda sample, done: calling.at_most_twice(sample.trim(plan, shortest, usual, done)))
        )
        most_errors = max(_GOOD_ERRORS, _median_errors(samples))
        if is_noisy := most_errors > _NOISY_ERRORS:
            otus = _call_by_consensus(samples, each, most_errors, n_threads)
        else:
            otus = _call_by_repeats(samples, each, calling.Candidates(repeated, most_errors), n_threads)

    stats = findings.stats_of(samples, otus.placed).loc[list(paths)]
    facts.require_reads(stats[READS_GIVEN].sum(), stats[LOSS_COLUMNS].sum().tolist())
    facts.require_overlaps(_overlaps(samples), stats[Loss.NO_OVERLAP.column].sum())
    totals = np.asarray(otus.counts.sum(axis=1)).ravel()
    order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    texts = [otus.sequences[row] for row in order]
    lacks_pair = trim_primers and not given and len({site.primer for site in plan.starts + plan.ends}) < 2
    if lacks_pair and (is_noisy or is_long(survey.reads)) and have_barcodes(texts, totals[order]):
        raise ValueError(
            "The reads seem to keep their barcodes or adapters, which would split each organism into several OTUs, and "
            "no well-known pair of primers shows where to cut. Name your primers (--p-primers)."
        )
    ids = [hashlib.md5(text.encode(), usedforsecurity=False).hexdigest() for text in texts]
    forward_ids = list(itertools.compress(ids, order >= len(otus.sequences) - otus.n_forward))
    numbers = {sample.name: sample.number for sample in samples}
    table = biom.Table(otus.counts[order][:, [numbers[name] for name in paths]], ids, list(paths))
    found = {
        "settings": {
            "primers": [primer.sequence for primer in given],
            "trim_primers": bool(trim_primers),
            "forward_only": bool(forward_only),
        },
        "shortest": shortest,
        "most-errors": most_errors,
        "is-noisy": is_noisy,
        "otus": len(ids),
        "forward-otus": len(forward_ids),
        "miscalled": otus.miscalled,
        **findings.of_reads(samples, plan),
        **findings.of_otus(samples, otus.called, otus.placed, texts, totals[order]),
    }
    notes = worded(facts.facts_of(stats, found, forward_ids), Caution)
    return DenoisedReads(stats, found, notes, table, dict(zip(ids, texts, strict=True)))


def _call_by_repeats(
    samples: Sequence[Sample], each: "_Passes", candidates: calling.Candidates, n_threads: int
) -> _Otus:
    counts = calling.as_matrix(list(each("Counting", candidates.count)), len(candidates.texts))
    called = calling.call(counts, candidates.texts.tolist(), n_threads)
    sequences, placer = called.sequences, calling.Placer(candidates, called.sequences, called)
    placed = list(each("Placing", placer.place))
    # An amplicon may be so long that all its reads are poor, or its pairs don't overlap. Its organism must not be lost.
    if poor := placer.rescue(placed, Loss.POOR_QUALITY):
        sequences = sequences + poor
        placer = calling.Placer(candidates, sequences, called)
        placed = list(each("Placing", placer.place))
    if forward := _forward_otus(samples, called, placer, placed):
        sequences = sequences + forward
        placer = calling.Placer(candidates, sequences, called, len(forward))
        placed = list(each("Placing", placer.place))
    counts, sources = calling.as_matrix([own.column for own in placed], len(sequences)), placer.suspects.sources()
    miscalled = int(np.count_nonzero(sources != np.arange(len(sources))))
    if len(forward) > 1:  # some may be errors or chimeras of the others
        first = len(sequences) - len(forward)
        among = calling.call(counts[first:], forward, n_threads)
        rows = np.flatnonzero(among.otus >= 0)
        sources[first + rows] = first + among.heads[among.otus[rows]]
    counts = calling.summed(counts, sources, len(sources)).tocsr()
    return _Otus(sequences, counts, called, placed, miscalled, len(forward))


def _forward_otus(
    samples: Sequence[Sample], called: calling.Called, placer: calling.Placer, placed: Sequence[calling.Placed]
) -> list[str]:
    """Return the forward reads of abundant organisms whose pairs don't overlap, on the other OTUs' strand."""
    flipped = sum(sample.flipped for sample in samples) / max(sum(sample.errors.total() for sample in samples), 1)
    turned = called.reads[called.decisions.is_reversed].sum() / max(called.reads.sum(), 1)
    if _MIXED < flipped < 1 - _MIXED or turned > _MIXED:  # each end would give an OTU
        return []
    return [reverse_complement(text) if flipped > 0.5 else text for text in placer.rescue(placed, Loss.NO_OVERLAP)]


def _call_by_consensus(samples: Sequence[Sample], each: "_Passes", most_errors: float, n_threads: int) -> _Otus:
    share = _POOLED_BASES / sum(sample.bases for sample in samples)
    pool = sorted(read for drawn in each("Drawing", lambda sample, done: sample.draw(share, done)) for read in drawn)
    texts = find_sequences(from_texts(pool))
    placer = calling.Placer(calling.Candidates(np.zeros(0, np.uint64), most_errors), texts, None)
    placed = list(each("Placing", placer.place))
    called = calling.call(calling.as_matrix([own.column for own in placed], len(texts)), texts, n_threads)
    return _Otus(called.sequences, called.counts.tocsr(), called, placed)


class _Passes:
    """Runs a task on each sample, in threads, with a progress bar, and gives the results in the samples' order."""

    def __init__(self, samples: Sequence[Sample], threads: ThreadPoolExecutor, stop: np.ndarray) -> None:
        self._samples, self._threads, self._stop, self._lock = samples, threads, stop, threading.Lock()

    def __call__(self, description: str, task: Callable[[Sample, Progress], Result]) -> Iterator[Result]:
        with progress_bar(description, sum(sample.given for sample in self._samples), "reads") as bar:

            def progress(reads: int) -> None:
                if self._stop[0]:
                    raise CancelledError
                with self._lock:
                    bar.update(reads)

            yield from self._threads.map(lambda sample: task(sample, progress), self._samples)


def _read(samples: Sequence[Sample], each: _Passes) -> Survey:
    n_surveyed = max(_SURVEYED // len(samples), _LEAST_SURVEYED)
    by_sample = list(each("Reading", lambda sample, progress: sample.merge(n_surveyed, progress)))
    losses = np.sum([sample.losses for sample in samples], axis=0)
    facts.require_reads(sum(sample.given for sample in samples), losses.tolist())
    facts.require_overlaps(_overlaps(samples))
    _, reads, is_whole, is_unmerged = zip(*itertools.chain(*by_sample), strict=True)
    numbers = np.repeat(np.arange(len(by_sample)), list(map(len, by_sample)))
    return Survey(from_texts(reads), numbers, np.array(is_whole), np.array(is_unmerged))


def _overlaps(samples: Sequence[Sample]) -> Counter[int]:
    return sum((sample.overlaps for sample in samples), Counter())


def _shortest(survey: Survey, plan: Plan) -> int:
    """Return the fewest bases that an amplicon may have. Dimers may be most of the reads, so they don't count."""
    starts, ends = match_primers(survey.reads, plan.starts, False), match_primers(survey.reads, plan.ends, True)
    lengths = survey.reads.lasts - survey.reads.firsts - starts.lengths - ends.lengths
    is_whole = survey.is_whole | (ends.sites >= 0)
    for marker in range(len(plan.starts)) or [-1]:
        rows = np.flatnonzero((starts.sites == marker) & (lengths >= SHORTEST_AMPLICON))
        if (
            len(rows)
            and _SHORTEST_MARKER <= np.quantile(lengths[rows], 0.9) < _SHORT_MARKER
            and is_whole[rows].mean() > 0.5
        ):
            return SHORTEST_AMPLICON
    return int(np.clip(_SHORTEST_SHARE * np.quantile(lengths, 0.9), SHORTEST_AMPLICON, _SHORTEST))


def _median_errors(samples: Sequence[Sample]) -> float:
    sizes = sum((sample.errors for sample in samples), Counter())
    steps = sorted(sizes)
    below = np.cumsum([sizes[step] for step in steps])
    return (steps[below.searchsorted(below[-1] / 2)] + 1) / ERROR_STEPS if steps else 0.0
