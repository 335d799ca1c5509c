"""The greedy loop of the distribution tests: each feature, from the most abundant down, joins an OTU or founds one."""

from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse

from q2_dbotu.common.progress import progress_bar
from q2_dbotu.otu.decisions import Decisions, Reason, undecided
from q2_dbotu.otu.distribution import Criterion, judge, new_criterion
from q2_dbotu.otu.profiles import Profiles, absorb, new_profiles, pair_of
from q2_dbotu.otu.search.index import add_to_index, new_index
from q2_dbotu.otu.search.neighbours import Found, Search, find_neighbours, new_search
from q2_dbotu.otu.settings import Settings
from q2_dbotu.sequences.compiled import compiled, entry_point
from q2_dbotu.sequences.packed import PackedSequences
from q2_dbotu.sequences.workers import workers

_LETTERS_PER_BATCH = 1_000_000  # small enough to keep the progress bar moving
_NEIGHBOURS_PER_CANDIDATE = 64  # room for what threads find ahead; the rest is found in turn


class _Queue(NamedTuple):
    """The features in the order in which they are taken."""

    eligible: np.ndarray  # how many features at the head of the queue are abundant enough to take each one in
    slots: np.ndarray  # slots[n] is the number of OTUs among the first n features
    indexed: np.ndarray  # one number: the features whose OTUs are in the index
    id_ranks: np.ndarray
    found: np.ndarray  # neighbours found ahead: start, end (0 if not searched) and whether they are all


def call(
    counts: scipy.sparse.csr_matrix, sequences: PackedSequences, id_ranks: np.ndarray, settings: Settings
) -> Decisions:
    """Decide on features that are numbered by decreasing reads, and all have some. `id_ranks` breaks ties."""
    size, n_samples = counts.shape
    n_threads = settings.threads
    totals = np.asarray(counts.sum(axis=1)).ravel()
    queue = _new_queue(totals, id_ranks, settings.abund_crit)
    profiles = new_profiles(counts, totals)
    decisions = undecided(size)
    slots = int(queue.eligible.max(initial=0))
    index = new_index(sequences, slots, float(settings.gen_crit))
    share = max(1, _LETTERS_PER_BATCH * size // len(sequences.letters))
    room = slots + share * _NEIGHBOURS_PER_CANDIDATE
    in_turn, *ahead = (new_search(sequences, index, room) for _ in range(1 + n_threads))
    beside = np.empty((n_threads, n_samples), np.int64)

    with (
        workers(n_threads) as (threads, stop),
        progress_bar("Calling OTUs", size, "features") as progress,
    ):
        criterion = new_criterion(settings, n_samples, stop)
        start = 0
        while start < size:
            # Distances don't depend on merges, so threads can search ahead wherever the eligible OTUs are known.
            known = min(int(np.searchsorted(queue.eligible, start, side="right")), start + share * n_threads)
            if n_threads > 1 and known - start >= share // 8 + n_threads:
                edges = np.linspace(start, known, n_threads + 1).astype(int)
                _index_up_to(queue, decisions, in_turn, queue.eligible[known - 1])
                list(threads.map(partial(_search_ahead, queue, profiles, stop), ahead, beside, edges, edges[1:]))
            else:
                edges = np.array([start, min(start + share, size)])
            for search, first, end in zip(ahead, edges, edges[1:], strict=False):
                task = queue, profiles, criterion, decisions, in_turn, search, beside[0], first, end, stop
                threads.submit(_decide_in_turn, *task).result()
            progress.update(edges[-1] - start)
            start = edges[-1]
    return decisions


def _new_queue(totals: np.ndarray, id_ranks: np.ndarray, abund_crit: float) -> _Queue:
    size = len(totals)
    # An OTU gains members only once it is eligible, and then stays so: its own total tells when that is.
    eligible = np.minimum(np.searchsorted(-totals.astype(float), -abund_crit * totals.astype(float)), np.arange(size))
    return _Queue(
        eligible, np.zeros(size + 1, np.int64), np.zeros(1, np.int64), id_ranks, np.zeros((size, 3), np.int64)
    )


@entry_point
def _index_up_to(queue: _Queue, decisions: Decisions, search: Search, eligible: int) -> None:
    for feature in range(queue.indexed[0], eligible):
        is_otu = decisions.otus[feature] == feature
        if is_otu:
            add_to_index(search.blocks, search.sequences, feature, queue.slots[feature])
        queue.slots[feature + 1] = queue.slots[feature] + is_otu
        queue.indexed[0] = feature + 1


@entry_point
def _search_ahead(
    queue: _Queue, profiles: Profiles, stop: np.ndarray, search: Search, beside: np.ndarray, first: int, last: int
) -> None:
    """Find the nearest OTUs of some candidates, or all their neighbours where the nearest looks set to fail."""
    start = 0
    for candidate in range(first, last):
        slots = queue.slots[queue.eligible[candidate]]
        if slots == 0 or start + slots > len(search.found.otus) or stop[0]:
            continue
        end = find_neighbours(search, candidate, slots, True, start)
        is_all = end == start
        if not is_all and max(pair_of(profiles, search.found.otus[start], candidate, 0.0, beside).otu_beside) == 0:
            end, is_all = find_neighbours(search, candidate, slots, False, start), True
        queue.found[candidate, 0], queue.found[candidate, 1], queue.found[candidate, 2] = start, end, is_all
        start = end


@entry_point
def _decide_in_turn(
    queue: _Queue,
    profiles: Profiles,
    criterion: Criterion,
    decisions: Decisions,
    search: Search,
    ahead: Search,
    beside: np.ndarray,
    first: int,
    last: int,
    stop: np.ndarray,
) -> None:
    for candidate in range(first, last):
        if stop[0]:
            return
        _index_up_to(queue, decisions, search, queue.eligible[candidate])
        slots = queue.slots[queue.eligible[candidate]]
        decisions.reasons[candidate] = Reason.DISTANCE.value if slots else Reason.ABUNDANCE.value
        if slots == 0:
            continue
        start, end, is_all = queue.found[candidate, 0], queue.found[candidate, 1], queue.found[candidate, 2] > 0
        found, tried = ahead.found, -1.0
        for nearest_only in (True, False):
            if not (nearest_only and (end or is_all)):
                found, start, end = search.found, 0, find_neighbours(search, candidate, slots, nearest_only, 0)
            _try_in_order(queue, profiles, criterion, decisions, found, start, end, tried, candidate, beside)
            if is_all or decisions.reasons[candidate] != Reason.DISTRIBUTION.value:
                break
            tried = decisions.distances[candidate]


@compiled
def _try_in_order(
    queue: _Queue,
    profiles: Profiles,
    criterion: Criterion,
    decisions: Decisions,
    found: Found,
    start: int,
    end: int,
    tried: float,
    candidate: int,
    beside: np.ndarray,
) -> None:
    """Merge the candidate into the first OTU that passes, of those listed beyond the distance `tried`."""
    for node in range((end - start) // 2 - 1, -1, -1):
        _sift_down(found, start, node, end - start, profiles.totals, queue.id_ranks)
    for left in range(end - start - 1, -1, -1):
        otu, distance = found.otus[start], found.distances[start]
        found.otus[start], found.distances[start] = found.otus[start + left], found.distances[start + left]
        _sift_down(found, start, 0, left, profiles.totals, queue.id_ranks)
        if distance <= tried:
            continue
        is_first = decisions.compared_with[candidate] < 0
        passes, score = judge(pair_of(profiles, otu, candidate, distance, beside), criterion, is_first)
        if passes or is_first:
            decisions.reasons[candidate] = Reason.MERGED.value if passes else Reason.DISTRIBUTION.value
            decisions.compared_with[candidate] = otu
            decisions.distances[candidate], decisions.scores[candidate] = distance, score
        if passes:
            decisions.otus[candidate] = otu
            absorb(profiles, otu, candidate)
            return


@compiled
def _sift_down(found: Found, start: int, node: int, size: int, totals: np.ndarray, id_ranks: np.ndarray) -> None:
    """Restore a heap whose top is the nearest OTU; among equals the most abundant, and then the first by ID."""
    otus, distances = found.otus, found.distances
    while True:
        best = at = start + node
        for other in range(start + 2 * node + 1, start + min(2 * node + 3, size)):
            if distances[other] < distances[best] or (
                distances[other] == distances[best]
                and (-totals[otus[other]], id_ranks[otus[other]]) < (-totals[otus[best]], id_ranks[otus[best]])
            ):
                best = other
        if best == at:
            return
        otus[at], otus[best] = otus[best], otus[at]
        distances[at], distances[best] = distances[best], distances[at]
        node = best - start
