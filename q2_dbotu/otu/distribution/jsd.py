"""The Jensen-Shannon divergence of two profiles, an option of dbOTU2."""

import math

from q2_dbotu.otu.distribution.entropy import mixing_entropy
from q2_dbotu.otu.distribution.pair import Pair
from q2_dbotu.sequences.compiled import compiled


@compiled
def jensen_shannon_divergence(pair: Pair) -> float:
    """Return the divergence in bits: 0 for proportional counts, 1 for a pair that shares no sample."""
    overlap = 0.0
    for sample in range(len(pair.candidate)):
        overlap += mixing_entropy(
            pair.otu_beside[sample] / pair.otu_total, pair.candidate[sample] / pair.candidate_total
        )
    return max(0.0, 1 - overlap / (2 * math.log(2)))
