"""The error model from end to end: gather each feature's origins, weigh them, and decide."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import scipy.sparse

from q2_dbotu.common.progress import progress_bar
from q2_dbotu.otu.decisions import Decisions, Reason, undecided
from q2_dbotu.otu.errors import constants
from q2_dbotu.otu.errors.model import ErrorModel, Weights, least_reads, octaves
from q2_dbotu.otu.errors.origins import Origins, find_origins
from q2_dbotu.otu.errors.samples import Profiles, Samples
from q2_dbotu.otu.errors.shortlist import Pool, Pools, shortlist
from q2_dbotu.otu.errors.substitutions import substitution_chances
from q2_dbotu.otu.errors.twins import Twins, first_copies
from q2_dbotu.otu.membership import order_by_reads
from q2_dbotu.otu.settings import Settings
from q2_dbotu.sequences.packed import PackedSequences, pack_sequences, unpacked
from q2_dbotu.sequences.strands import orient
from q2_dbotu.sequences.workers import workers

_DECIMALS = 4  # of the score: more would say nothing, and slow a large membership's files
_LETTERS_PER_TASK = 1_000_000

Columns = TypeVar("Columns", Origins, Profiles)


class Evidence(NamedTuple):
    origins: Origins
    model: ErrorModel
    weights: Weights  # under the priors
    kept: np.ndarray  # the features that may be OTUs or twins


def call(counts: scipy.sparse.csr_matrix, sequences: PackedSequences, settings: Settings) -> Decisions:
    """Decide on features that are numbered by decreasing reads, and all have some. The sequences may be reversed."""
    reads = np.asarray(counts.sum(axis=1)).ravel()
    is_reversed, features = orient(sequences, reads), np.arange(len(reads))
    heads = first_copies(sequences)
    if (heads == features).all():
        decisions = _weigh_and_decide(Samples(counts), sequences, settings)
    else:  # copies of one sequence, as from its two strands, are judged by all their reads together
        rows = order_by_reads(np.bincount(heads, reads), np.unique(heads))
        pooled = scipy.sparse.csr_matrix((np.ones_like(heads), (heads, features)))[rows] @ counts
        decisions, distinct = undecided(len(reads)), pack_sequences(unpacked(sequences, rows))
        decisions.fill(rows, _weigh_and_decide(Samples(pooled.sorted_indices()), distinct, settings))
        decisions.join_twins(heads)
    return decisions._replace(is_reversed=is_reversed)


def _weigh_and_decide(samples: Samples, sequences: PackedSequences, settings: Settings) -> Decisions:
    reads, lengths = samples.reads, np.diff(sequences.starts)
    features, decisions = np.arange(len(reads)), undecided(len(reads))
    origins, model, weights, kept = gather_evidence(samples, sequences, settings)
    twins = Twins(sequences, kept)
    substitutions = substitution_chances(sequences, reads, origins, weights.artefact)
    weights = model.fit(weights, twins.heads == features, substitutions)
    scores = np.bincount(origins.feature, weights.artefact, len(reads)).clip(0, 1)

    # Each feature's case rests on one origin: the likeliest, or else the nearest that was within reach.
    is_allowed, is_splice = weights.log_artefact > -np.inf, origins.second >= 0
    is_far_fetched = is_splice & (scores < 0.5)[origins.feature]
    ranks = 4 * ~weights.is_in_reach + 2 * ~is_allowed + is_far_fetched
    rows = np.flatnonzero(weights.is_in_reach | (weights.is_near & ~is_splice))
    for key in (ranks, -weights.log_artefact, origins.n_edits, np.arange(len(ranks))):
        rows = _least_of_each(origins.feature, key, rows)
    rows = rows[twins.heads[origins.feature[rows]] == origins.feature[rows]]
    judged = origins.feature[rows]
    is_sister = np.isin(rows, substitutions[0]) & (scores[origins.parent[rows]] < 0.5)  # of an organism, if it is one
    worth = np.where(is_sister, constants.SISTER_COST, origins.n_edits[rows].clip(1))
    cost = np.minimum((reads[judged] - 1 + constants.FIRST_READ) * worth / constants.SPURIOUS_OTU_COST, 1)
    is_artefact = is_allowed[rows] & (scores[judged] > cost * (1 - scores[judged]))
    is_chimera = is_artefact & is_splice[rows]

    decisions.reasons[:] = np.where(
        reads[0] > settings.abund_crit * least_reads(reads, weights.level), Reason.DISTANCE, Reason.ABUNDANCE
    )
    decisions.reasons[judged] = np.select(
        [is_chimera, is_artefact, is_allowed[rows], weights.is_in_reach[rows]],
        [Reason.CHIMERA, Reason.MERGED, Reason.ORGANISM, Reason.DISTRIBUTION],
        Reason.ABUNDANCE,
    )
    decisions.compared_with[judged], decisions.scores[judged] = origins.parent[rows], weights.p_values[rows]
    decisions.distances[judged] = np.minimum(origins.letters[rows] / lengths[judged], 1)
    decisions.edits[judged] = np.where(is_splice[rows] & ~is_chimera, np.nan, origins.n_edits[rows])
    decisions.second_parents[judged[is_chimera]] = origins.second[rows[is_chimera]]
    decisions.breakpoints[judged[is_chimera]] = origins.breakpoint[rows[is_chimera]]
    is_merged = is_artefact & (~is_chimera | (settings.chimeras == "merge"))
    decisions.otus[judged[is_merged]] = origins.parent[rows[is_merged]]

    decisions.overlaps[:] = twins.join_windows(~np.isin(features, judged[is_artefact]))
    decisions.artefact_scores[:] = scores.round(_DECIMALS)
    decisions.join_twins(twins.heads)
    return decisions


def gather_evidence(samples: Samples, sequences: PackedSequences, settings: Settings) -> Evidence:
    """Find the origins, an octave of reads at a time, among the features that may yet be OTUs."""
    reads, lengths = samples.reads, np.diff(sequences.starts)

    def examine(pool: Pool, features: np.ndarray) -> tuple[Origins, Profiles, np.ndarray]:
        eligible = np.searchsorted(-reads[pool.features], -settings.abund_crit * least_reads(reads[features]))
        most = int(reads[features[0]])
        listed = shortlist(sequences, pool, features, samples.main[features], eligible, most == 1)
        origins, has_twin[features] = find_origins(sequences, features, *listed, most < constants.RARE_READS)
        return origins, samples.fit_profiles(origins), np.full(len(origins.feature), len(pool.features))

    found: list[tuple[Origins, Profiles, np.ndarray]] = []
    kept, has_twin, pools = np.zeros(0, np.int64), np.zeros(len(reads), bool), Pools(sequences, samples.counts)
    tiers = np.split(np.arange(len(reads)), np.flatnonzero(np.diff(octaves(reads))) + 1)
    with workers(settings.threads) as (threads, _), progress_bar("Calling OTUs", len(reads), "features") as progress:
        for tier in tiers:
            n_parents = np.count_nonzero(reads[kept] > settings.abund_crit * least_reads(reads[tier[-1]]))
            pool, first = pools.of(kept[: max(constants.MIN_POOL, n_parents)]), len(found)
            tasks = np.array_split(tier, min(len(tier), lengths[tier].sum() // _LETTERS_PER_TASK + 1))
            for task, result in zip(tasks, threads.map(partial(examine, pool), tasks), strict=True):
                found.append(result)
                progress.update(len(task))
            origins, profiles, pool_sizes = zip(*found[0 if tier is tiers[-1] else first :], strict=True)
            joined = _joined(origins)
            model = ErrorModel(joined, _joined(profiles), np.concatenate(pool_sizes), reads, lengths, settings)
            weights = model.under_priors()
            is_doubtful = np.bincount(joined.feature, weights.artefact, tier[-1] + 1)[tier] < constants.SURE
            kept = np.append(kept, tier[is_doubtful | has_twin[tier]])
    return Evidence(joined, model, weights, kept)


def _joined(parts: Iterable[Columns]) -> Columns:
    listed = list(parts)
    return type(listed[0])(*map(np.concatenate, zip(*listed, strict=True)))


def _least_of_each(features: np.ndarray, keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return those of the rows that have their feature's lowest key."""
    firsts = np.flatnonzero(np.diff(features[rows], prepend=-1))
    return rows[keys[rows] == np.repeat(np.minimum.reduceat(keys[rows], firsts), np.diff(firsts, append=len(rows)))]
