"""Pearson's test of independence on the pair's 2 × N table, the criterion of Preheim et al. 2013."""

import math
from typing import NamedTuple

import numpy as np

from q2_dbotu.otu.distribution.pair import Pair
from q2_dbotu.otu.distribution.tails import chi_squared_tail
from q2_dbotu.otu.settings import MIN_SIMULATED_PVAL_CRIT
from q2_dbotu.sequences.compiled import compiled, compiled_with_python
from q2_dbotu.sequences.numba_import import numba

_MIN_EXPECTED = 5
_ENOUGH_EXTREME_TABLES = 100  # a p-value is then known to a tenth of itself
_MIN_TABLES = 9_999
_TIE = 1e-12
# Old numba's method for means above 30 can loop for ever. numpy's gives the same numbers as the mended one, slowly.
_LARGE_BINOMIALS_HANG, _LARGE_BINOMIAL = numba.version_info.short < (0, 62), 30


class Simulator(NamedTuple):
    generator: np.random.Generator
    max_tables: int
    stop: np.ndarray  # one flag, which another thread may raise
    pooled: np.ndarray  # the rest is working space, by sample
    cumulative: np.ndarray
    drawn: np.ndarray


def new_simulator(generator: np.random.Generator, n_samples: int, pval_crit: float, stop: np.ndarray) -> Simulator:
    max_tables = max(_MIN_TABLES, math.ceil(10 / pval_crit) - 1 if pval_crit >= MIN_SIMULATED_PVAL_CRIT else 0)
    return Simulator(generator, max_tables, stop, *np.zeros((3, n_samples), np.int64))


@compiled
def chi_squared_p_value(pair: Pair, simulator: Simulator) -> float:
    """Use the χ² distribution if every expected count is 5 or more, and otherwise simulate tables."""
    pooled = simulator.pooled[: _pool(pair, simulator.pooled)]
    reads, total = pair.candidate_total, pair.candidate_total + pair.otu_total
    share = reads / total
    # With the margins fixed, Pearson's statistic is a linear function of Σ candidate² / pooled.
    observed = 0.0
    for sample in range(len(pair.candidate)):
        observed += float(pair.candidate[sample]) ** 2 / (pair.candidate[sample] + pair.otu_beside[sample])
    if min(pooled) * min(share, 1 - share) >= _MIN_EXPECTED:
        return chi_squared_tail((observed - reads * share) / (share * (1 - share)), len(pooled) - 1)

    smallest = 1 / (simulator.max_tables + 1)
    if _is_surely_below(smallest, pooled, reads, total, observed):
        return smallest
    running = 0
    for sample in range(len(pooled)):
        running += pooled[sample]
        simulator.cumulative[sample] = running
    extreme = 0
    for tables in range(1, simulator.max_tables + 1):
        extreme += _simulate(pooled, reads, total, simulator) >= observed * (1 - _TIE)
        if extreme == _ENOUGH_EXTREME_TABLES or simulator.stop[0]:  # sequential stopping (Besag and Clifford 1991)
            return extreme / tables
    return (extreme + 1) * smallest


@compiled
def _pool(pair: Pair, pooled: np.ndarray) -> int:
    """List the pair's reads in each sample that has any, and return the number of those samples."""
    size = shared = 0
    for sample in range(len(pair.candidate)):
        pooled[size] = pair.candidate[sample] + pair.otu_beside[sample]
        size += 1
    # The shared samples come in the same order in both lists; taking an equal count for one changes nothing.
    for count in pair.otu:
        while shared < len(pair.candidate) and pair.otu_beside[shared] == 0:
            shared += 1
        if shared < len(pair.candidate) and pair.otu_beside[shared] == count:
            shared += 1
        else:
            pooled[size] = count
            size += 1
    return size


@compiled
def _is_surely_below(level: float, pooled: np.ndarray, reads: int, total: int, observed: float) -> bool:
    """Tell whether a bound on the exact p-value is already below `level`, so that there is no need to simulate.

    But for a chance of `level` / 2, no sample's share exceeds its ceiling (Bernstein's inequality). The statistic
    is then at most the sum of the ceilings over the candidate's reads, which has a Chernoff bound.
    """
    rarity = math.log(2 * len(pooled) / level)
    for doublings in range(-8, 16):
        tilt = 2.0**doublings
        mean = 0.0
        for size in pooled:
            expected = size * (reads / total)
            ceiling = min(size, reads, expected + math.sqrt(2 * expected * rarity) + 2 * rarity / 3) / size
            mean += size / total * math.exp(tilt * (ceiling - observed / reads))
        if mean**reads < level / 2:
            return True
        if mean > 1:  # it is convex in the tilt, and starts from 1
            break
    return False


@compiled
def _simulate(pooled: np.ndarray, reads: int, total: int, simulator: Simulator) -> float:
    """Give the candidate `reads` of the pooled reads at random, and return Σ candidate² / pooled."""
    generator, drawn, size = simulator.generator, simulator.drawn, len(pooled)
    # Thinning picks most of the reads at once, and the rest are picked one by one: any set is as likely as another.
    bulk = max(0.0, reads - 2 * math.sqrt(reads) - size) / total
    picked, statistic = reads + 1, 0.0
    while picked > reads:
        picked, statistic = 0, 0.0
        drawn[:size] = 0
        for sample in range(size if bulk else 0):
            drawn[sample] = _binomial(generator, pooled[sample], bulk)
            picked += drawn[sample]
            statistic += float(drawn[sample]) ** 2 / pooled[sample]
    while picked < reads:
        read = int(generator.random() * total)
        sample = int(np.searchsorted(simulator.cumulative[:size], read, side="right"))
        if simulator.cumulative[sample] - read > drawn[sample]:  # not picked before
            statistic += (2 * drawn[sample] + 1) / pooled[sample]
            drawn[sample] += 1
            picked += 1
    return statistic


@compiled_with_python
def _binomial(generator: np.random.Generator, trials: int, chance: float) -> int:
    if _LARGE_BINOMIALS_HANG and trials * min(chance, 1 - chance) > _LARGE_BINOMIAL:
        with numba.objmode(successes="int64"):
            successes = generator.binomial(trials, chance)
        return successes  # noqa: RET504 (numba forbids a return inside the block)
    return generator.binomial(trials, chance)
