"""The calibrated test: a likelihood ratio that lets an error's rate vary between samples.

Under the null, the candidate's share of the pair's reads in each sample is drawn from one beta distribution, so its
count is beta-binomial. The deviance from that model is judged against its own null distribution, given the pooled
counts and the fitted mean share. docs/methods/otu-calling.md has the formulas.
"""

import math
from typing import NamedTuple

import numpy as np

from q2_dbotu.otu.distribution.beta_binomial import (
    Counts,
    deviance,
    list_outcomes,
    new_counts,
    new_outcomes,
    read_weight,
)
from q2_dbotu.otu.distribution.groups import (
    Groups,
    add_samples_with_candidate,
    group_samples_without_candidate,
    new_groups,
)
from q2_dbotu.otu.distribution.pair import Pair
from q2_dbotu.otu.distribution.saddlepoint import Outcomes, conditional_tail
from q2_dbotu.sequences.compiled import compiled

_LEAST_VARIANCE, _MOST_VARIANCE = 0.01, 2.0
_MAX_SHARE = 0.5  # an error is rarer than its parent
_DOUBTED_READS = 2.0
_OUTLIER_SHARE = 0.1  # of pval_crit, the most that the test of the worst sample may add
_FIT_STEPS, _FIT_PRECISION = 30, 1e-3


class Workspace(NamedTuple):
    groups: Groups
    counts: Counts
    outcomes: Outcomes


def new_workspace() -> Workspace:
    return Workspace(new_groups(), new_counts(), new_outcomes())


@compiled
def calibrated_p_value(pair: Pair, workspace: Workspace, give_up_below: float) -> float:
    """Return the p-value, or a bound on it if that is under `give_up_below`."""
    if pair.candidate_total == 1:
        return _single_read_p_value(pair)
    groups = workspace.groups
    n_groups = group_samples_without_candidate(pair, groups)
    alpha = 1 / _tolerated_variance(pair.distance, _cautious_ratio(pair, groups, n_groups))
    share, _ = _fit_share(pair, groups, n_groups, alpha)
    beta = alpha * (1 - share) / share

    observed = score = outlier = 0.0
    for group in range(n_groups):
        observed += groups.copies[group] * deviance(0.0, groups.sizes[group], alpha, beta)
    for sample in range(len(pair.candidate)):
        count, size = float(pair.candidate[sample]), float(pair.candidate[sample] + pair.otu_beside[sample])
        term = deviance(count, size, alpha, beta)
        observed += term
        outlier = max(outlier, term) if count > share * size else outlier
        score += count * read_weight(size, alpha + beta)

    n_groups = add_samples_with_candidate(pair, groups)
    samples = 0.0
    for group in range(n_groups):
        samples += groups.copies[group]
    # In the sum, the slack of many quiet samples would hide a bloom in one.
    by_outlier = samples * math.exp(-outlier) / _OUTLIER_SHARE
    if give_up_below > 0:
        bound = _rough_bound(groups, n_groups, samples, alpha + beta, observed, score, pair.candidate_total)
        if min(bound, by_outlier) < give_up_below:
            return min(bound, by_outlier)
    list_outcomes(groups, n_groups, alpha, beta, pair.candidate_total, score, workspace.counts, workspace.outcomes)
    score_step = score / pair.candidate_total
    return min(by_outlier, conditional_tail(workspace.outcomes, n_groups, observed, score, score_step, give_up_below))


@compiled
def _tolerated_variance(distance: float, ratio: float) -> float:
    """Return the squared coefficient of variation allowed to a candidate with `ratio` times the OTU's reads.

    Rare or close candidates look like errors, and get the most. It is two to four times what the docs promise,
    1 / (1 + z²), because the ratio is itself an estimate.
    """
    z = ratio * (100 + (1000 * distance) ** 2)
    return _LEAST_VARIANCE + _MOST_VARIANCE / (1 + z * z / 2)


@compiled
def _cautious_ratio(pair: Pair, others: Groups, n_groups: int) -> float:
    """Return the candidate's mean ratio to the OTU, discounted toward that of their totals if few reads imply it."""
    share, evidence = _fit_share(pair, others, n_groups, 1 / _MOST_VARIANCE)
    fitted = share / (1 - share)
    discounted = fitted * (evidence / (evidence + _DOUBTED_READS)) ** 2
    return min(fitted, max(discounted, pair.candidate_total / pair.otu_total))


@compiled
def _single_read_p_value(pair: Pair) -> float:
    """Return the exact chance that one read falls in a sample with as few pooled reads."""
    size = pair.otu_beside[0] + 1
    reads = 1
    for sample in range(len(pair.otu)):
        count = pair.otu[np.uint64(sample)]
        reads += count if count <= size else 0
    return reads / (pair.otu_total + 1)


@compiled
def _fit_share(pair: Pair, others: Groups, n_groups: int, alpha: float) -> tuple[float, float]:
    """Return the mean share by quasi-likelihood, and the candidate's weighted reads on which it rests.

    The share of the totals would follow the deepest sample's luck.
    """
    share = pair.candidate_total / (pair.candidate_total + pair.otu_total)
    for _ in range(_FIT_STEPS):
        precision = alpha / share
        candidate_reads = pooled_reads = 0.0
        for group in range(n_groups):
            pooled_reads += others.copies[group] * others.sizes[group] * read_weight(others.sizes[group], precision)
        for sample in range(len(pair.candidate)):
            count, size = float(pair.candidate[sample]), float(pair.candidate[sample] + pair.otu_beside[sample])
            candidate_reads += count * read_weight(size, precision)
            pooled_reads += size * read_weight(size, precision)
        previous, share = share, min(candidate_reads / pooled_reads, _MAX_SHARE)
        if abs(share - previous) < _FIT_PRECISION * share:
            break
    return share, candidate_reads


@compiled
def _rough_bound(
    groups: Groups, n_groups: int, samples: float, precision: float, observed: float, score: float, reads: int
) -> float:
    """Bound the p-value cheaply: no table in the tail is likelier than exp(−observed), and they can be counted."""
    rate = math.log(1 + samples / score)
    log_tables = rate * score
    for group in range(n_groups):
        log_tables -= groups.copies[group] * math.log(1 - math.exp(-rate * read_weight(groups.sizes[group], precision)))
    most_scores = 4 * (reads + 1)  # the observed score has at least one chance in this many
    return math.exp(log_tables - observed) * most_scores
