"""What each sample's counts are measured against: the features that its comparison's groups share, taken robustly.

Shares of the total would let one blooming taxon lower all the others. The denominator is applied by thinning, not by
subtracting a logarithm, so that a zero stays a zero in every sample. Each comparison has its own, or one unrelated
group, such as mock communities, would leave the others with no shared features.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from q2_dbotu.latent.groups.comparison import Comparison, compared_samples
from q2_dbotu.latent.groups.fold_change import fold_changes
from q2_dbotu.latent.groups.outcomes import Outcomes, make_outcomes
from q2_dbotu.latent.groups.samples import Study
from q2_dbotu.latent.groups.thinning import LogCounts, detection_chances
from q2_dbotu.stats.max_test import ALPHA, two_sided_p

_COMMON = 0.5  # the least prevalence of an anchor
_UBIQUITOUS, _WANTED_ANCHORS = 0.9, 30
_SHARED = 1 / 3  # the prevalence in both groups, for it to count as shared
_FEWEST_SHARED, _AMPLY_SHARED = 5, 20
_REACH = 3.0  # standard errors, past which a feature has no say in the commonest fold change
_SCALED_UP = 0.05
_WEIGHT_OF_TOTAL = 0.25
_ROUNDS, _MEAN_ROUNDS = 3, 10
_LEAST_SPREAD = 0.05


@dataclass(frozen=True)
class Denominator:
    """A comparison's denominator: its `anchors`, or the total of reads if there is an `obstacle` to that.

    Attributes
    ----------
    offsets
        For each of the comparison's samples, log2 of its denominator over its reads.
    keep, depth
        The share of each one's reads to keep, which brings all to this effective depth.
    centre
        The commonest fold change of the shared features, if it was divided out.
    """

    offsets: np.ndarray
    keep: np.ndarray
    depth: float
    n_anchors: int = 0
    centre: float | None = None
    obstacle: str = ""


def find_denominator(study: Study, comparison: Comparison) -> Denominator:
    """Equalise the features that the two groups share, or the total of reads if they share too few."""
    study, comparison = (
        study.subset(comparison.samples),
        replace(comparison, samples=np.arange(len(comparison.samples))),
    )
    by_total = _with_offsets(study, np.zeros(len(comparison.samples)))
    detected = detection_chances(study.counts, by_total.keep)
    by_group = np.array([np.ravel(detected[rows].mean(axis=0)) for rows in comparison.sides])
    prevalence = np.ravel(detected.mean(axis=0))
    is_common = by_group.max(axis=0) >= _COMMON
    is_shared = (prevalence >= _COMMON) & (by_group.min(axis=0) >= _SHARED)
    if is_shared.sum() < np.clip(is_common.sum() / 4, _FEWEST_SHARED, _AMPLY_SHARED):
        obstacle = f"of the {is_common.sum():,} common in a group, {is_shared.sum():,} are common in both"
        return replace(by_total, obstacle=obstacle)

    # Features that are often missed respond little to a sample's scale, so they only make up the number.
    least = np.clip(np.sort(prevalence)[-_WANTED_ANCHORS:][0], _COMMON, _UBIQUITOUS)
    anchors = study.counts[:, prevalence >= least].toarray()
    anchored = replace(_with_offsets(study, _sample_offsets(anchors, study)), n_anchors=anchors.shape[1])

    def outcomes(is_wanted: np.ndarray) -> Outcomes:
        return make_outcomes(study, np.flatnonzero(is_wanted), anchored.keep, [(comparison, anchored.keep)])

    # The anchors themselves may differ between the groups. Where something clearly does, all shared features decide.
    if not _clearly_differ(outcomes(is_common), comparison):
        return anchored
    centre, n_near = _commonest_fold_change(comparison, outcomes(is_shared))
    if n_near < min(is_shared.sum() / 2, _AMPLY_SHARED):
        obstacle = f"most of the {is_shared.sum():,} common in both differ, each by its own factor"
        return replace(by_total, obstacle=obstacle)
    offsets = anchored.offsets + centre * (comparison.samples < comparison.n_in_level)
    return replace(_with_offsets(study, offsets), n_anchors=anchored.n_anchors, centre=2**centre)


def scaled_outcomes(
    study: Study, columns: np.ndarray, comparisons: list[Comparison], denominators: dict[str, Denominator]
) -> Outcomes:
    """Return the chosen features, measured against each comparison's denominator."""
    thinnings = [(each, denominators[each.name].keep) for each in comparisons]
    return make_outcomes(study, columns, _common_keep(study, comparisons, denominators), thinnings)


def _common_keep(study: Study, comparisons: list[Comparison], denominators: dict[str, Denominator]) -> np.ndarray:
    """Return one thinning of all samples, for the model and charts: each group as set against the reference."""
    sums, times = np.zeros((2, len(study.groups)))
    for comparison in comparisons:
        if comparison.reference == study.levels[0]:
            offsets = denominators[comparison.name].offsets
            sums[comparison.samples] += offsets - offsets[comparison.n_in_level :].mean()
            times[comparison.samples] += 1
    rows = compared_samples(comparisons)
    keep = study.sampling_depth / study.reads
    keep[rows] = _with_offsets(study.subset(rows), (sums / np.maximum(times, 1))[rows]).keep
    return keep


def _sample_offsets(anchors: np.ndarray, study: Study) -> np.ndarray:
    """Return log2 of each sample's denominator over its reads, found by thinning until its anchors look typical.

    The anchors are compared after thinning, where a shallow sample and a deep one have the same limit of detection.
    An anchor that isn't detected says nothing, as subjects lack many taxa altogether.
    """
    log_counts, stored = LogCounts(anchors, np.ones(anchors.shape[1])), sparse.csr_matrix(anchors)
    offsets = np.zeros(len(anchors))
    for _ in range(_ROUNDS):
        keep = _with_offsets(study, offsets).keep
        offsets += _excess(log_counts.moments(keep)[0], detection_chances(stored, keep).toarray(), offsets)
        offsets -= np.median(offsets)
    return offsets


def _with_offsets(study: Study, offsets: np.ndarray) -> Denominator:
    offsets = offsets - np.median(offsets)
    effective = study.reads * 2**offsets
    # One sample overrun by a single taxon must not set the depth of all. Scaling a sample up misses its rare features,
    # so it is allowed for too few samples to matter beside the standard error.
    spared = min(_SCALED_UP, 0.5 / np.sqrt(len(effective)))
    depth = float(min(study.sampling_depth, np.quantile(effective, spared, method="lower")))
    return Denominator(offsets, depth / effective, depth)


def _excess(log_counts: np.ndarray, detected: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return each sample's Huber mean of log2 ratios to the anchors' typical counts."""
    ratios = log_counts / np.where(detected > 0, detected, 1) - log_counts.sum(axis=0) / detected.sum(axis=0)
    spreads = np.sqrt((detected * ratios**2).sum(axis=0) / detected.sum(axis=0))
    usual = max(np.median(spreads), _LEAST_SPREAD)
    # The total of reads is one more, weak, anchor: it decides for a sample that has no other.
    ratios = np.column_stack([ratios, -offsets])
    spreads = np.append(np.maximum(spreads, usual), usual)
    weights = np.column_stack([detected, np.full(len(ratios), _WEIGHT_OF_TOTAL)]) / spreads
    excess = np.zeros(len(ratios))
    for _ in range(_MEAN_ROUNDS):
        robust = weights / np.maximum(np.abs(ratios - excess[:, None]), spreads)
        excess = (robust * ratios).sum(axis=1) / robust.sum(axis=1)
    return excess


def _clearly_differ(outcomes: Outcomes, comparison: Comparison) -> bool:
    """Tell whether a feature differs even by Bonferroni's rule: seldom, then, when the groups are alike."""
    return bool(two_sided_p(outcomes.statistics(comparison), comparison.df).min() * len(outcomes.ids) <= ALPHA)


def _commonest_fold_change(comparison: Comparison, outcomes: Outcomes) -> tuple[float, int]:
    """Return the mode of the log2 fold changes, as Tukey's biweight mean, and how many features agree with it."""
    folds = fold_changes(comparison, outcomes, np.inf)
    known = np.isfinite(folds.estimates) & np.isfinite(folds.errors)
    if not known.any():
        return 0.0, 0
    estimates, errors = folds.estimates[known], np.maximum(folds.errors[known], _LEAST_SPREAD)

    def closeness(centre: float) -> np.ndarray:
        return np.maximum(1 - ((estimates - centre) / (_REACH * errors)) ** 2, 0)

    centre = max(
        np.quantile(estimates, np.linspace(0, 1, 41), method="lower"), key=lambda at: (closeness(at) ** 3).sum()
    )
    for _ in range(_MEAN_ROUNDS):
        centre = np.average(estimates, weights=(closeness(centre) / errors) ** 2)
    return float(centre), np.count_nonzero(closeness(centre))
