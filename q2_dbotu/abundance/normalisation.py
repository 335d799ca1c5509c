"""What each sample's counts are measured against: the prevalent features, most of which are taken as unchanged.

Shares of all reads would let one blooming taxon lower all the others. They are used only where the prevalent features
agree on no common change, so that no reference can be told.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from q2_dbotu.abundance import constants
from q2_dbotu.abundance.centre import Changes, common_change, estimate_changes, lacks_unchanged_camp
from q2_dbotu.abundance.thinning import (
    Detections,
    Thinning,
    lacks_small_counts,
    plan_thinning,
    prevalences,
    reporting_limits,
)
from q2_dbotu.stats.regression import TINY, LinearModel


@dataclass(frozen=True)
class Normalisation:
    """How counts (features × samples) become abundances.

    Attributes
    ----------
    references
        The prevalent features, as rows of the counts.
    by_shares
        Whether the sizes are plain totals of reads, because the references disagree or are too few.
    is_denoised
        Whether features have reporting limits.
    by_loads
        Whether the sizes are reads for each unit of load.
    variance
        Of the sizes' slope along the last tested column: how unsure it is what "no change" means.
    leeway
        How far that slope is, beyond chance, from the median feature's. A finding must hold that far either way.
    """

    thinning: Thinning
    references: np.ndarray
    by_shares: bool
    is_denoised: bool
    by_loads: bool = False
    variance: float = 0.0
    leeway: float = 0.0

    def resized(self, sizes: np.ndarray, model: LinearModel) -> "Normalisation":
        return replace(self, thinning=plan_thinning(sizes, model), by_shares=False)

    def limits(self, counts: np.ndarray) -> np.ndarray:
        return reporting_limits(counts, self.thinning.keep) if self.is_denoised else np.ones(len(counts), dtype=int)

    def averaged(self, counts: np.ndarray) -> Detections:
        return self.thinning.averaged(counts, self.limits(counts))

    def drawn(self, counts: np.ndarray, rng: np.random.Generator) -> Detections:
        return self.thinning.drawn(counts, self.limits(counts), rng)

    def lifted(self, counts: np.ndarray, detections: Detections) -> Detections:
        """Return the `detections` of some counts as if every sample showed every feature, a little more of each."""
        chances = detections.chances
        floors = np.log(constants.UNDETECTED * self.limits(counts))[:, None] - self.thinning.targets
        means = detections.logs / (chances + TINY)
        lifted, spreads = np.logaddexp(means, floors), np.maximum(detections.squares - chances * means**2, 0)
        logs, squares = (chances * lifted**power + (1 - chances) * floors**power for power in (1, 2))
        return Detections(np.ones(logs.shape), logs, squares + spreads)

    def logs(self, counts: np.ndarray) -> np.ndarray:
        """Return log abundances that are finite for zeros, averaged over all thinnings."""
        return self.averaged(counts).filled(self.floors(counts))

    def floors(self, counts: np.ndarray) -> np.ndarray:
        """Return the log abundances that stand for counts which are not detected."""
        targets = self.thinning.targets
        return np.log(constants.UNDETECTED * self.limits(counts))[:, None] - np.maximum(targets, np.median(targets))


def normalise(counts: sparse.csr_matrix, model: LinearModel, loads: np.ndarray | None = None) -> Normalisation:
    """Find the sizes of samples (features × samples) for a standardised design, whose last columns are tested.

    With `loads`, a size is the reads for each unit of load, so that abundances are absolute.
    """
    by_total = plan_thinning(np.log(np.ravel(counts.sum(axis=0))), model)
    shown = prevalences(counts, by_total.keep)
    voters = np.lexsort((-np.ravel(counts.sum(axis=1)), -shown.round(6)))[
        : min(constants.MOST_REFERENCES, (shown > 0).sum())
    ]
    references = voters[: max(np.count_nonzero(shown >= constants.PREVALENT), constants.WANTED_REFERENCES)]
    shares = Normalisation(by_total, references, True, lacks_small_counts(counts.data))
    if loads is not None:
        return replace(shares.resized(by_total.sizes - np.log(loads / np.median(loads)), model), by_loads=True)
    dense = counts[voters].toarray()

    current = shares.resized(by_total.sizes + _offsets(shares.averaged(dense[: len(references)])), model)
    is_told = not model.n_tested
    for column in range(-model.n_tested, 0):
        if centred := _centred(current, dense, model, column):
            current, is_told = centred, True
    return current if is_told else shares


def _offsets(detections: Detections) -> np.ndarray:
    """Return each sample's Huber mean of log ratios to the features' typical shares.

    A feature that isn't detected says nothing, as subjects lack many taxa altogether. The total of reads is one more,
    weak, reference: it decides for a sample that has no other.
    """
    chances = detections.chances
    logs, n_seen = detections.logs / (chances + TINY), chances.sum(axis=1, keepdims=True) + TINY
    offsets = np.zeros(chances.shape[1])
    for _ in range(constants.OFFSET_STEPS):
        ratios = logs - offsets
        ratios -= (chances * ratios).sum(axis=1, keepdims=True) / n_seen
        variances = ((chances * ratios**2).sum(axis=1, keepdims=True) + 4) / (n_seen + 2)
        # Features that are often missed respond little to a sample's size. A steeper weight would let one common
        # taxon set the sizes alone, and so seem never to vary.
        weights = chances * n_seen / len(offsets) / variances
        weights /= np.maximum(1, np.abs(ratios) / np.sqrt(variances) / constants.HUBER)
        pull = (weights * ratios).sum(axis=0) - constants.WEIGHT_OF_TOTAL * offsets
        offsets += pull / (weights.sum(axis=0) + constants.WEIGHT_OF_TOTAL)
    return offsets


def _centred(start: Normalisation, voters: np.ndarray, model: LinearModel, column: int) -> Normalisation | None:
    """Take out the slope that most features show, since changed ones pull the offsets their way.

    None means that no reference can be told.
    """
    design, span = model.design, np.ptp(model.design[:, column])

    def shifted(change: float) -> Normalisation:
        return start.resized(start.thinning.sizes + change / span * design[:, column], model)

    def changes_under(current: Normalisation) -> Changes:
        # The count that set a limit always reaches it, which would make every feature lean to its group.
        return estimate_changes(voters, current.limits(voters) + current.is_denoised, current.thinning, model, column)

    # A bloom can hide most other features from its group, so first go to where they would show alike.
    changes = changes_under(start)
    step = float(np.clip(np.median(changes.overall[0]), -constants.LONGEST_LEAP, constants.LONGEST_LEAP))
    shift = step if abs(step) > constants.SHORTEST_LEAP else 0.0
    for _ in range(constants.CENTRING_ROUNDS):  # a rare feature's estimate holds only for a small change
        if shift:
            changes = changes_under(shifted(shift))
        if changes.is_shared.sum() < np.clip(
            len(start.references) / 4, constants.FEWEST_SHARED, constants.AMPLY_SHARED
        ):
            return None
        # Presence chooses between camps. Since a poorer community loses many features, the counts then place the
        # centre, as far as they are large enough to follow a change.
        camp, doubt = common_change(*changes.overall[:, changes.is_shared])
        leeway = constants.LOSS * np.median(changes.responses[changes.is_shared]) ** 2
        step, variance = common_change(*changes.where_present[:, changes.is_shared], prior=(camp, doubt + leeway**2))
        shift += step
        if abs(shift) > constants.LARGEST_SHIFT or max(doubt, variance) > constants.VAGUEST**2:
            return None
        if abs(step) < constants.SETTLED:
            break
    n_subjects = len(design if model.subjects is None else model.subjects.sizes)
    overall, variances = changes.overall[:, changes.is_shared]
    # The noise of a small group that varies more would pass for a change in every feature.
    if n_subjects >= constants.FEWEST_FOR_UPHEAVAL and lacks_unchanged_camp(overall, changes.inflation * variances):
        return None
    # The mixture can be sure of the wrong camp where many features change together. The median never jumps.
    gap = np.median(overall) - step
    leeway = np.sqrt(max(gap**2 - max(constants.REACH**2 * max(doubt, variance), constants.USUAL_GAP**2), 0))
    return replace(
        shifted(shift),
        variance=max(start.variance, variance / span**2),
        leeway=max(start.leeway, leeway / span),
    )
