"""From the model's weights to OTUs."""

import numpy as np
import scipy.sparse

from q2_dbotu.otu.decisions import Decisions, Reason, undecided
from q2_dbotu.otu.errors import constants
from q2_dbotu.otu.errors.evidence import gather_evidence
from q2_dbotu.otu.errors.model import least_reads
from q2_dbotu.otu.errors.samples import Samples
from q2_dbotu.otu.errors.substitutions import substitution_chances
from q2_dbotu.otu.errors.twins import Twins, first_copies
from q2_dbotu.otu.membership import order_by_reads
from q2_dbotu.otu.settings import Settings
from q2_dbotu.sequences.packed import PackedSequences, pack_sequences, unpacked
from q2_dbotu.sequences.strands import orient

_DECIMALS = 4  # of the score: more would say nothing, and slow a large membership's files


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
    worth = np.where(np.isin(rows, substitutions[0]), constants.SISTER_COST, origins.n_edits[rows].clip(1))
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


def _least_of_each(features: np.ndarray, keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return those of the rows that have their feature's lowest key."""
    firsts = np.flatnonzero(np.diff(features[rows], prepend=-1))
    return rows[keys[rows] == np.repeat(np.minimum.reduceat(keys[rows], firsts), np.diff(firsts, append=len(rows)))]
