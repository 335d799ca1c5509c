"""The likelihood ratio test of dbOTU3 (Olesen, Duvallet and Alm 2017)."""

from q2_dbotu.otu.distribution.entropy import mixing_entropy
from q2_dbotu.otu.distribution.pair import Pair
from q2_dbotu.otu.distribution.tails import chi_squared_tail
from q2_dbotu.sequences.compiled import compiled


@compiled
def dbotu3_p_value(pair: Pair, n_samples: int) -> float:
    """Refer Λ = 2 [f(a) + f(b) − f(a + b)] to χ², with a degree of freedom for every sample of the table but one."""
    half_statistic = mixing_entropy(pair.otu_total, pair.candidate_total)
    for sample in range(len(pair.candidate)):  # samples without the candidate add nothing
        half_statistic -= mixing_entropy(pair.otu_beside[sample], pair.candidate[sample])
    return chi_squared_tail(2 * half_statistic, n_samples - 1)
