"""The passes over the reads, in their order."""

import hashlib
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

import biom
import numpy as np

from q2_dbotu.common.facts import Caution, worded
from q2_dbotu.common.progress import progress_bar
from q2_dbotu.reads import calling, facts, findings
from q2_dbotu.reads.bases import WORD, from_texts
from q2_dbotu.reads.fastq import checked_files
from q2_dbotu.reads.placing import Targets
from q2_dbotu.reads.results import LOSS_COLUMNS, DenoisedReads
from q2_dbotu.reads.samples import ERROR_STEPS, Progress, Sample, Surveyed
from q2_dbotu.reads.spool import Spool
from q2_dbotu.reads.start import Files
from q2_dbotu.reads.survey import Plan, Survey, checked_primers, plan_cuts
from q2_dbotu.sequences.primers import match_primers
from q2_dbotu.sequences.workers import thread_count, workers

Result = TypeVar("Result")

# Set by reasoning, and fitted on no data.
_SURVEYED, _LEAST_SURVEYED = 4000, 20  # reads: of all samples, and of each
_SHORTEST, _SHORTEST_SHARE = 50, 1 / 3  # bases between primers, or this share of the usual length if that is less
_USUAL_SHARE, _USUAL_SHARE_IF_GIVEN = 0.9, 0.02  # of a sample's reads with a primer, for it to be expected of all
_GOOD_ERRORS = 1.0  # expected in a good read (Edgar and Flyvbjerg 2015); the better half are good in any case


def run(
    files: Files, primers: Sequence[str] | None, trim_primers: bool, forward_only: bool, n_threads: int
) -> DenoisedReads:
    paths, given = checked_files(files, forward_only), checked_primers(primers, trim_primers)
    n_threads = thread_count(n_threads)
    with tempfile.TemporaryFile() as file, workers(n_threads) as (threads, stop):
        spool = Spool(file)
        samples = [Sample(name, paths[name], spool) for name in sorted(paths)]
        each = _Passes(samples, threads, stop)

        n_surveyed = max(_SURVEYED // len(samples), _LEAST_SURVEYED)
        survey = _survey(list(each("Reading", lambda sample, progress: sample.merge(n_surveyed, progress))))
        n_given = sum(sample.given for sample in samples)
        facts.require_reads(n_given, np.sum([sample.losses for sample in samples], axis=0))
        overlaps = sum((sample.overlaps for sample in samples), Counter())
        facts.require_overlaps(overlaps[0], overlaps.total() - overlaps[0])
        plan = plan_cuts(survey, given) if trim_primers else Plan([], [])

        shortest, usual = _shortest(survey, plan), _USUAL_SHARE_IF_GIVEN if given else _USUAL_SHARE
        hashes = each("Trimming", lambda sample, done: calling.at_most_twice(sample.trim(plan, shortest, usual, done)))
        repeated = calling.repeated_among(hashes)
        candidates = calling.Candidates(repeated, max(_GOOD_ERRORS, _median_errors(samples)))
        counts = calling.as_matrix(list(each("Counting", candidates.count)), len(repeated))
        called = calling.call(counts, candidates.texts.tolist(), n_threads)

        targets, otus = Targets(called.sequences), np.append(called.otus, -1)
        numbers = {sample: number for number, sample in enumerate(samples)}

        def place(sample: Sample, progress: Progress) -> calling.Placed:
            weights = called.counts[:, numbers[sample]].toarray().ravel()
            return calling.place(sample, candidates, otus, targets, weights, progress)

        placed = list(each("Placing", place))

    matrix = calling.as_matrix([sample.column for sample in placed], len(called.sequences))
    stats = findings.stats_of(samples, placed).loc[list(paths)]
    facts.require_reads(n_given, stats[LOSS_COLUMNS].sum().tolist())
    totals = np.asarray(matrix.sum(axis=1)).ravel()
    order = np.argsort(-totals, kind="stable")
    texts = [called.sequences[row] for row in order]
    ids = [hashlib.md5(text.encode(), usedforsecurity=False).hexdigest() for text in texts]
    columns = {sample.name: number for sample, number in numbers.items()}
    table = biom.Table(matrix[:, [columns[name] for name in paths]].tocsr()[order], ids, list(paths))
    found = {
        "settings": {
            "primers": [primer.sequence for primer in given],
            "trim_primers": bool(trim_primers),
            "forward_only": bool(forward_only),
        },
        "shortest": shortest,
        "most-errors": candidates.most_errors,
        **findings.of_reads(samples, plan),
        **findings.of_otus(samples, called, placed, totals),
    }
    return DenoisedReads(
        stats, found, worded(facts.facts_of(stats, found), Caution), table, dict(zip(ids, texts, strict=True))
    )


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


def _survey(by_sample: Sequence[Sequence[Surveyed]]) -> Survey:
    picked = [read for reads in by_sample for read in reads]
    return Survey(
        from_texts([each.read for each in picked]),
        np.repeat(np.arange(len(by_sample)), list(map(len, by_sample))),
        np.array([each.is_whole for each in picked], bool),
        np.array([each.is_unmerged for each in picked], bool),
    )


def _shortest(survey: Survey, plan: Plan) -> int:
    """Return the fewest bases that an amplicon may have. Dimers may be most of the reads, so they don't count."""
    lengths = survey.reads.lasts - survey.reads.firsts
    lengths -= (
        match_primers(survey.reads, plan.starts, False).lengths + match_primers(survey.reads, plan.ends, True).lengths
    )
    return int(np.clip(_SHORTEST_SHARE * np.quantile(lengths, 0.9), WORD, _SHORTEST))


def _median_errors(samples: Sequence[Sample]) -> float:
    sizes = sum((sample.errors for sample in samples), Counter())
    steps = sorted(sizes)
    below = np.cumsum([sizes[step] for step in steps])
    return (steps[below.searchsorted(below[-1] / 2)] + 1) / ERROR_STEPS if steps else 0.0
