"""The sequences behind reads so noisy that hardly any two are alike, as Nanopore's are.

Reads are clustered, and each cluster votes on its sequence. Where enough reads have another base, and are sure of it,
the cluster is split, since strains and the copies of a gene may differ by less than two reads do.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein
from scipy.special import bdtrc

from q2_dbotu.common.progress import progress_bar
from q2_dbotu.reads.bases import QUALITY_SHIFT, bytes_of, summarise, text_of
from q2_dbotu.reads.placing import FURTHEST, Bar, Targets, allowed_differences
from q2_dbotu.sequences.primers import Stretches

# Set by reasoning, and checked on the one Nanopore mock of the benchmarks.
_LEAST_READS = 3  # the fewest that can outvote an error
_MOST_VOTERS = 400  # of a cluster: enough to show a variant of 3%
_ROUGH_VOTERS, _FIRST_CENTRES = 12, 8
_TURNS = 3  # of voting, at most
_SURE_PHRED = 20  # or the median of the reads' bases, if that is less
_SURE_ERRORS = 0.005  # the chance that a sure base is one particular wrong base, at the worst of places
_LEVEL = 1e-4  # for each place and base

Edit = tuple[int, int, str]  # the place; 0, or the rank of a base inserted before it; the base, or none if deleted


def find_sequences(reads: Stretches) -> list[str]:
    """Return the sequences that the reads vote for. The reads must come in an order that the files' doesn't affect."""
    lengths, errors = reads.lasts - reads.firsts, summarise(reads)[1]
    order = np.argsort(errors / lengths, kind="stable")
    reads, allowed = reads.take(order), allowed_differences(errors, lengths)[order]
    # Both reads of a comparison have errors. If their qualities understate those, only the looser limit joins them.
    tight, loose = (allowed_differences(times * errors, lengths, 2 * FURTHEST)[order] for times in (1, 2))
    clusters = _cluster(reads, tight)
    alone = np.flatnonzero(np.bincount(clusters)[clusters] < _LEAST_READS)
    clusters[alone] = alone[_cluster(reads.take(alone), loose[alone])]
    rough = [_vote(_typical(members), members, None)[0] for members in _members(reads, clusters, _ROUGH_VOTERS)]
    rough = list(dict.fromkeys(rough))
    # One organism's reads may have started several clusters. They meet again at its sequence.
    nearest = Targets(rough).place(reads, allowed)
    sure = min(_SURE_PHRED // 2, int(np.median(reads.letters[::101] >> QUALITY_SHIFT)))
    sequences: set[str] = set()
    with progress_bar("Finding consensus", len(rough), "clusters") as progress:
        for members in _members(reads, nearest, _MOST_VOTERS):
            sequences.update(_split(_typical(members), members, None, sure))
            progress.update()
    return sorted(sequences)


def _cluster(reads: Stretches, allowed: np.ndarray) -> np.ndarray:
    """Return each read's cluster. In rounds, the best reads that have none start one, unless near each other."""
    clusters, size = np.full(len(allowed), -1), _FIRST_CENTRES
    while len(waiting := np.flatnonzero(clusters < 0)):
        best = waiting[:size]
        targets = Targets(list(bytes_of(reads.take(best))))
        centres = best[targets.place(reads.take(best), allowed[best], bar=Bar.earlier(len(best))) < 0]
        found = Targets(list(bytes_of(reads.take(centres)))).place(reads.take(waiting), allowed[waiting])
        clusters[waiting[found >= 0]] = centres[found[found >= 0]]
        clusters[centres], size = centres, 2 * size
    return clusters


def _members(reads: Stretches, clusters: np.ndarray, most: int) -> Iterator[list[bytes]]:
    """Yield the best reads of each cluster that has enough."""
    order = np.argsort(clusters, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(clusters[order])) + 1):
        if len(rows) >= _LEAST_READS and clusters[rows[0]] >= 0:
            yield list(bytes_of(reads.take(rows[:most])))


def _typical(members: Sequence[bytes]) -> str:
    """Return the best read of about the median length, which is neither a fragment nor two molecules joined."""
    median = sorted(map(len, members))[len(members) // 2]
    return text_of(next(read for read in members if abs(len(read) - median) <= median // 100))


def _split(sequence: str, members: list[bytes], edits: list[dict[Edit, int]] | None, sure: int) -> Iterator[str]:
    """Yield the sequence that these reads vote for or, if they are of several kinds, that of each kind."""
    sequence, edits = _vote(sequence, members, edits)
    counts = Counter(edit for own in edits for edit, quality in own.items() if quality >= sure and not edit[1])
    # Where even sure bases are often wrong, the worst place is taken to give one base as often as others give any.
    chance = max(_SURE_ERRORS, counts.total() / (len(members) * len(sequence)))
    for variant, size in counts.most_common(1):
        has_it = [variant in own for own in edits]
        if min(size, has_it.count(False)) >= _LEAST_READS and bdtrc(size - 1, len(members), chance) < _LEVEL:
            for side in (False, True):
                rows = [row for row, each in enumerate(has_it) if each == side]
                yield from _split(sequence, [members[row] for row in rows], [edits[row] for row in rows], sure)
            return
    yield sequence


def _vote(
    sequence: str, members: Sequence[bytes], edits: list[dict[Edit, int]] | None
) -> tuple[str, list[dict[Edit, int]]]:
    """Make the edits that most reads have, until there are none. Return the sequence, and each read's edits of it."""
    edits = edits or [_edits(sequence, read) for read in members]
    for _ in range(_TURNS):
        counts = Counter(edit for own in edits for edit in own)
        carried = [edit for edit, size in counts.items() if 2 * size > len(members)]
        if not carried:
            break
        bases, inserted = [*sequence, ""], [""] * (len(sequence) + 1)
        for place, rank, base in sorted(carried):
            if rank:
                inserted[place] += base
            else:
                bases[place] = base
        sequence = "".join(map(str.__add__, inserted, bases))
        edits = [_edits(sequence, read) for read in members]
    return sequence, edits


def _edits(sequence: str, read: bytes) -> dict[Edit, int]:
    """Return the edits that make the read of the sequence, each with half the Phred score of its base."""
    text, edits, rank, last_place = text_of(read), {}, 0, -1
    steps: list[Any] = Levenshtein.editops(sequence, text, score_hint=16).as_list()
    for kind, place, at in steps:
        if kind == "delete":
            edits[place, 0, ""] = 0
        elif kind == "replace":
            edits[place, 0, text[at]] = read[at] >> QUALITY_SHIFT
        else:
            rank, last_place = rank * (place == last_place) + 1, place
            edits[place, rank, text[at]] = read[at] >> QUALITY_SHIFT
    return edits
