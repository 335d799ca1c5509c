"""A candidate's count among a sample's pooled reads, when its share of them is drawn from Beta(alpha, beta)."""

import math
from typing import NamedTuple

import numpy as np

from q2_dbotu.otu.distribution.groups import MAX_GROUPS, Groups
from q2_dbotu.otu.distribution.pair import mixing_entropy
from q2_dbotu.otu.distribution.saddlepoint import Outcomes
from q2_dbotu.sequences.compiled import compiled

_EXACT_COUNTS = 6  # counts above this are summed over at widening steps
_MAX_COUNTS = 640  # enough steps for 2**53 reads
_SPARE_SPREADS = 4


class Counts(NamedTuple):
    """The counts to sum over, with their two factors that are the same in every sample."""

    values: np.ndarray
    entropies: np.ndarray
    weights: np.ndarray


def new_counts() -> Counts:
    return Counts(*np.empty((3, _MAX_COUNTS)))


def new_outcomes() -> Outcomes:
    return Outcomes(np.empty(MAX_GROUPS), np.zeros(MAX_GROUPS + 1, np.int64), *np.empty((3, MAX_GROUPS * _MAX_COUNTS)))


@compiled
def deviance(count: float, size: float, alpha: float, beta: float) -> float:
    """Return half the deviance of one sample with `size` pooled reads."""
    return mixing_entropy(size, alpha + beta) - mixing_entropy(count, alpha) - mixing_entropy(size - count, beta)


@compiled
def read_weight(size: float, precision: float) -> float:
    """Return what a read tells of the mean share, given that all reads of its sample have that sample's share."""
    return (precision + 1) / (precision + size)


@compiled
def list_outcomes(
    groups: Groups, n_groups: int, alpha: float, beta: float, reads: int, score: float, counts: Counts, out: Outcomes
) -> None:
    """List the counts that a candidate with these reads and this score could have had in each group of samples."""
    end = listed = 0
    for group in range(n_groups):
        size = groups.sizes[group]
        weight = read_weight(size, alpha + beta)
        spread = math.sqrt(size * alpha / (alpha + beta) / weight)
        # Counts above the observed total can't occur, but cutting close to it would distort the approximation.
        most = min(size, max(reads, score / weight) + _SPARE_SPREADS * spread)
        size_entropy = mixing_entropy(size, alpha + beta)
        for step in range(_MAX_COUNTS):
            if step == listed:
                _list_count(counts, step, alpha)
                listed += 1
            if counts.values[step] > most:
                break
            rest, at = size - counts.values[step], np.uint64(end)
            out.deviances[at] = size_entropy - counts.entropies[step] - mixing_entropy(rest, beta)
            out.scores[at] = counts.values[step] * weight
            out.weights[at] = counts.weights[step] * _stirling_factor(rest, beta)
            end += 1
        out.copies[group], out.starts[group + 1] = groups.copies[group], end


@compiled
def _list_count(counts: Counts, step: int, alpha: float) -> None:
    """Add the next count to sum over. Steps widen smoothly, and stay within the spread of a sample's count."""
    count, width = float(step), 1.0
    if step > _EXACT_COUNTS:
        rate = min(0.35, 1 / math.sqrt(alpha))
        growth = math.exp(rate * (step - _EXACT_COUNTS))
        count, width = _EXACT_COUNTS + (growth - 1 / growth) / (2 * rate), (growth + 1 / growth) / 2
    counts.values[step] = count
    counts.entropies[step] = mixing_entropy(count, alpha)
    counts.weights[step] = width * _stirling_factor(count, alpha)


@compiled
def _stirling_factor(count: float, shape: float) -> float:
    """Return Γ(count + shape) / count! over exp(mixing_entropy(count, shape)), up to a factor free of the count."""
    return math.sqrt(_stirling_square(count + shape) / _stirling_square(count)) / (count + shape)


@compiled
def _stirling_square(x: float) -> float:
    """Return (x! / (x/e)^x)² / 2π, to about one part in 10,000 for whole x."""
    return x + 1 / 6 + 1 / (72 * x + 35) if x > 0 else 1 / (2 * math.pi)
