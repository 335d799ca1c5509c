"""A pair's counts, which every distribution test is given, and the two tests that are plain sums over them."""

import math
from typing import NamedTuple

import numpy as np

from q2_dbotu.otu.distribution.tails import chi_squared_tail
from q2_dbotu.sequences.compiled import compiled


class Pair(NamedTuple):
    """The counts of a candidate and of an OTU, members included. Only samples with reads are listed."""

    candidate: np.ndarray
    otu_beside: np.ndarray  # the OTU's counts in the candidate's samples, zeros included
    otu: np.ndarray  # all of the OTU's counts
    candidate_total: int
    otu_total: int
    distance: float


@compiled
def dbotu3_p_value(pair: Pair, n_samples: int) -> float:
    """Refer Λ = 2 [f(a) + f(b) − f(a + b)] to χ², with a degree of freedom for every sample of the table but one.

    This is the likelihood ratio test of dbOTU3 (Olesen, Duvallet and Alm 2017).
    """
    half_statistic = mixing_entropy(pair.otu_total, pair.candidate_total)
    for sample in range(len(pair.candidate)):  # samples without the candidate add nothing
        half_statistic -= mixing_entropy(pair.otu_beside[sample], pair.candidate[sample])
    return chi_squared_tail(2 * half_statistic, n_samples - 1)


@compiled
def jensen_shannon_divergence(pair: Pair) -> float:
    """Return dbOTU2's divergence, in bits: 0 for proportional counts, 1 for a pair that shares no sample."""
    overlap = 0.0
    for sample in range(len(pair.candidate)):
        overlap += mixing_entropy(
            pair.otu_beside[sample] / pair.otu_total, pair.candidate[sample] / pair.candidate_total
        )
    return max(0.0, 1 - overlap / (2 * math.log(2)))


@compiled
def mixing_entropy(x: float, y: float) -> float:
    """Return (x + y) ln(x + y) − x ln x − y ln y, without the cancellation of that form."""
    smaller, larger = float(min(x, y)), float(max(x, y))
    if smaller <= 0:
        return 0.0
    ratio = smaller / larger
    rounded = 1 + ratio
    # This is log1p(ratio) at a third of the cost: the second term restores what the sum above rounded off.
    return (smaller + larger) * math.log(rounded) + larger * (ratio - (rounded - 1)) - smaller * math.log(ratio)
