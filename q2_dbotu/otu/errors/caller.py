"""From the model's weights to OTUs."""

import numpy as np
import scipy.sparse

from q2_dbotu.otu.decisions import Decisions, Reason, undecided
from q2_dbotu.otu.errors.evidence import gather_evidence
from q2_dbotu.otu.errors.model import ROUNDS, Model, least_reads
from q2_dbotu.otu.errors.samples import Samples
from q2_dbotu.otu.errors.twins import Twins
from q2_dbotu.otu.settings import Settings
from q2_dbotu.sequences.packed import PackedSequences
from q2_dbotu.sequences.strands import orient

# Merging an organism costs its reads × its edits, up to the cost of keeping an artefact as an OTU. Its first read
# counts for little: any accident can leave one, and no analysis rests on it.
_SPURIOUS_OTU_COST, _FIRST_READ = 300, 0.03
_DECIMALS = 4  # of the score: more would say nothing, and slow a large membership's files


def call(counts: scipy.sparse.csr_matrix, sequences: PackedSequences, settings: Settings) -> Decisions:
    """Decide on features that are numbered by decreasing reads, and all have some. The sequences may be reversed."""
    samples = Samples(counts[:, np.flatnonzero(counts.getnnz(axis=0))].sorted_indices())
    reads, lengths = samples.reads, np.diff(sequences.starts)
    features, decisions = np.arange(len(reads)), undecided(len(reads))
    decisions.is_reversed[:] = orient(sequences, reads)
    origins, profiles, pool_sizes, kept = gather_evidence(samples, sequences, settings)
    twins = Twins(sequences, kept)
    model = Model(origins, profiles, pool_sizes, reads, lengths, settings)
    weights = model.fit(twins.heads == features, ROUNDS)
    scores = np.bincount(origins.feature, weights.artefact, len(reads)).clip(0, 1)

    # Each feature's case rests on one origin: the likeliest, or else the nearest that was within reach.
    is_allowed, is_splice = weights.log_artefact > -np.inf, origins.second >= 0
    is_far_fetched = is_splice & (scores < 0.5)[origins.feature]
    order = np.lexsort((origins.n_edits, -weights.log_artefact, is_far_fetched, ~is_allowed, origins.feature))
    order = order[weights.is_in_reach[order]]
    rows = order[np.diff(origins.feature[order], prepend=-1) > 0]
    rows = rows[twins.heads[origins.feature[rows]] == origins.feature[rows]]
    judged = origins.feature[rows]
    cost = np.minimum((reads[judged] - 1 + _FIRST_READ) * origins.n_edits[rows].clip(1) / _SPURIOUS_OTU_COST, 1)
    is_artefact = is_allowed[rows] & (scores[judged] > cost * (1 - scores[judged]))
    is_chimera = is_artefact & is_splice[rows]

    decisions.reasons[:] = np.where(
        reads[0] > settings.abund_crit * least_reads(reads), Reason.DISTANCE, Reason.ABUNDANCE
    )
    decisions.reasons[judged] = np.select(
        [is_chimera, is_artefact, is_allowed[rows]],
        [Reason.CHIMERA, Reason.MERGED, Reason.ORGANISM],
        Reason.DISTRIBUTION,
    )
    decisions.compared_with[judged], decisions.scores[judged] = origins.parent[rows], weights.p_values[rows]
    decisions.distances[judged] = np.minimum(origins.letters[rows] / lengths[judged], 1)
    decisions.edits[judged] = np.where(is_splice[rows] & ~is_chimera, np.nan, origins.n_edits[rows])
    decisions.second_parents[judged[is_chimera]] = origins.second[rows[is_chimera]]
    decisions.breakpoints[judged[is_chimera]] = origins.breakpoint[rows[is_chimera]]
    is_merged = is_artefact & (~is_chimera | (settings.chimeras == "merge"))
    decisions.otus[judged[is_merged]] = origins.parent[rows[is_merged]]

    decisions.overlaps[:] = twins.join_windows(~np.isin(features, judged[is_artefact]))
    is_twin = twins.heads != features
    decisions.otus[is_twin] = decisions.compared_with[is_twin] = twins.heads[is_twin]
    decisions.reasons[is_twin], decisions.scores[is_twin] = Reason.TWIN, np.nan
    decisions.distances[is_twin] = decisions.edits[is_twin] = 0
    decisions.artefact_scores[:] = scores[twins.heads].round(_DECIMALS)
    while (decisions.otus[decisions.otus] != decisions.otus).any():  # a parent may itself have joined an OTU
        decisions.otus[:] = decisions.otus[decisions.otus]
    return decisions
