"""Scores at the best fit that obeys a hypothesis, and the intervals of values that their test doesn't reject.

There the loadings and covariances owe nothing to the tested effect, so the scores' spread allows for estimating them.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from q2_dbotu.common.progress import progress_bar
from q2_dbotu.models.constants import RIDGE
from q2_dbotu.models.fit.fitted import Fitted
from q2_dbotu.models.fit.forms import Centred
from q2_dbotu.models.fit.likelihood import Derivatives
from q2_dbotu.models.fit.matrices import invert_information, matrix_power
from q2_dbotu.models.fit.optimizer import minimize
from q2_dbotu.models.inference.scores import batches, subject_scores
from q2_dbotu.models.setup.hypotheses import Family
from q2_dbotu.models.setup.structure import Point, flip
from q2_dbotu.stats.max_test import ALPHA
from q2_dbotu.stats.measures.flips import Evidence, Resampled
from q2_dbotu.stats.measures.scores import Scores

_STIFFNESS = 1e3  # of a constraint, against the data's own pull; `Scores.shifted` takes up the slack
_TOLERANCE = 1e-3  # in log-likelihood
_QUICK_STEPS, _MOST_STEPS = 6, 30
_MOST_ROUNDS = 8
_CLOSE = 0.02  # in the logarithm of the statistic; one more step follows
_LARGEST_STEP = np.log(4)
_FLATTEST = 0.1


class Profile:
    """Gives a family's scores with hypotheses held at chosen values.

    If `is_least_squares`, no refit is made: it would change no score of complete data, and others hardly. `failed`
    marks the hypotheses whose refit was once unusable, and which took their scores from the free fit instead.
    `is_lone` marks the samples without a residual.
    """

    def __init__(self, fitted: Fitted, family: Family, is_least_squares: bool, is_lone: np.ndarray) -> None:
        self._family, self._is_least_squares = family, is_least_squares
        self.contrasts = family.at(fitted.best.theta)
        self._has_residual = np.bincount(fitted.subjects, ~is_lone)[:, None] > 0
        centred = Centred(fitted.conditional, needed=self.contrasts.matrix.any(axis=0))
        self._likelihood, self._subjects = centred.likelihood, fitted.subjects
        (self._theta,) = centred.inward(fitted.best.theta[None])
        self.failed = np.zeros(len(family), dtype=bool)
        self._point = self._likelihood.structure.at(self._theta[None])
        (self._covariance,) = self._covariances(self._point)
        self._missing = None if self._likelihood.is_complete else self._likelihood.missing_information(self._point)
        self._at_fit = Scores.joined(
            [
                self._scores(self._point, self._covariance[None], self.contrasts.matrix[rows])
                for rows in batches(self._likelihood, len(family), self._covariance.size)
            ]
        )

    def singly(self, rows: np.ndarray, targets: np.ndarray) -> Scores:
        """Hold each of the hypotheses `rows`, on its own, at its value in `targets`."""
        unfitted = self._at_fit.take(rows).shifted(self.contrasts.values[rows] - targets)
        if self._is_least_squares:
            return unfitted
        parts = []
        with progress_bar("Refitting", len(rows), "fits") as progress:
            for batch in batches(self._likelihood, len(rows), self._likelihood.cells_per_point):
                point, distances, gradients = self._refit(rows[batch, None], targets[batch, None])
                parts.append(self._scores(point, self._covariances(point), gradients[:, 0]).shifted(distances[:, 0]))
                progress.update(len(batch))
        refitted = Scores.joined(parts)
        usable = np.isfinite(refitted.values).all(axis=0)
        self.failed[rows[~usable]] = True
        return Scores.joined([refitted, unfitted]).take(np.arange(len(rows)) + len(rows) * ~usable)

    def jointly(self, rows: np.ndarray) -> Scores:
        """Hold independent hypotheses at zero, and combine them into ones that the model takes as nearly uncorrelated.

        A ridge keeps the noise in a small study's correlations from being magnified, which costs Hotelling's test
        much of its power.
        """
        point, (distances,), (gradients,) = self._refit(rows[None], np.zeros((1, len(rows))))
        (covariance,) = self._covariances(point)
        moves = gradients @ covariance
        among = moves @ gradients.T
        nuisance = covariance - moves.T @ invert_information(among[None])[0] @ moves
        spreads = np.sqrt(np.maximum(np.diag(among), 1e-300))
        ridge = RIDGE * len(among) / len(self._subjects) * np.eye(len(among))
        whitening = matrix_power(among / np.outer(spreads, spreads) + ridge, -0.5) / spreads
        directions = whitening @ moves
        parts = [self._along(point, directions[rows], nuisance) for rows in batches(self._likelihood, len(directions))]
        return Scores.joined(parts).shifted(whitening @ distances)

    def _covariances(self, point: Point) -> np.ndarray:
        return invert_information(len(self._subjects) * self._likelihood.information(point))[0]

    @np.errstate(divide="ignore", invalid="ignore")
    def _scores(self, point: Point, covariances: np.ndarray, gradients: np.ndarray) -> Scores:
        directions = covariances @ gradients[:, :, None]
        nuisance = covariances - directions @ flip(directions) / (gradients[:, None] @ directions)
        return self._along(point, directions[:, :, 0], nuisance)

    def _along(self, point: Point, directions: np.ndarray, nuisance: np.ndarray) -> Scores:
        """What a lone sample says of the loadings is not scaled up for its leverage, or it would rule the flips."""
        scores = subject_scores(self._likelihood, point, directions, nuisance, self._subjects)
        return replace(scores, leverages=scores.leverages * self._has_residual)

    def _refit(self, rows: np.ndarray, targets: np.ndarray) -> tuple[Point, np.ndarray, np.ndarray]:
        """Return a batch of fits, each under the constraints of a row, with their distances and gradients."""
        likelihood, structure, n = self._likelihood, self._likelihood.structure, len(self._subjects)
        gradients, gaps = self.contrasts.matrix[rows], targets - self.contrasts.values[rows]
        variances = np.einsum("brk,brk->br", gradients @ self._covariance, gradients)
        penalty = _Constraints(self._family, rows, targets, _STIFFNESS / (n * variances))
        # Moving the related parameters along is the better start, unless that leaves the possible values.
        starts = [np.broadcast_to(self._theta, (len(rows), len(self._theta)))]
        for metric in (self._covariance, np.diag(np.diag(self._covariance))):
            moves = gradients @ metric
            moved = self._theta + (flip(np.linalg.solve(moves @ flip(gradients), gaps[:, :, None])) @ moves)[:, 0]
            starts.append(np.where(structure.is_variance, np.maximum(moved, 0), moved))
        members = np.arange(len(rows))
        values = [likelihood.discrepancy(structure.at(each)) + penalty.values(each, members) for each in starts]
        best = np.array(starts)[np.nanargmin(values, axis=0), members]
        search = partial(minimize, likelihood, tolerance=_TOLERANCE / n, penalty=penalty)
        quick = None if self._missing is None else search(best, most_steps=_QUICK_STEPS, missing=self._missing)
        theta = (quick if quick and quick.converged.all() else search(best, most_steps=_MOST_STEPS)).theta
        reached, gradients = self._family.evaluate(theta, rows)
        return structure.at(theta), reached - targets, gradients


@dataclass(frozen=True)
class _Constraints:
    """A penalty on the distance of hypotheses `rows` from `targets`. These and `weights` are batch × constraints."""

    family: Family
    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    @np.errstate(over="ignore")  # a start far out is simply the worst
    def values(self, theta: np.ndarray, members: np.ndarray) -> np.ndarray:
        gaps = self.family.evaluate(theta, self.rows[members])[0] - self.targets[members]
        return (self.weights[members] * gaps**2).sum(axis=1) / 2

    def added_to(self, slope: Derivatives, theta: np.ndarray, members: np.ndarray) -> Derivatives:
        values, gradients = self.family.evaluate(theta, self.rows[members])
        weighted = self.weights[members, :, None] * gradients
        gradient = np.einsum("br,brk->bk", values - self.targets[members], weighted)
        hessian = flip(weighted) @ gradients
        return Derivatives(slope.gradient + gradient, slope.hessian + hessian, slope.information + hessian)


def inverted_intervals(
    profile: Profile, evidence: Evidence, test: Resampled, is_untestable: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounds at which the statistics reach their critical values."""
    estimates = profile.contrasts.values
    bounded = np.flatnonzero(np.isfinite(test.criticals).all(axis=0) & ~is_untestable)
    if not len(bounded):
        return estimates - np.inf, estimates + np.inf
    rows, sides = np.tile(bounded, 2), np.repeat([-1.0, 1.0], len(bounded))
    criticals, errors = (each[:, bounded].ravel() for each in (test.criticals, evidence.standard_errors))
    reaches = np.full(test.criticals.shape, np.inf)
    reaches[:, bounded] = _reach(profile, evidence, rows, sides, criticals * errors, criticals).reshape(2, -1)
    # Zero has been tested itself, which settles a bound that the search leaves on its wrong side.
    found, sizes, inward = (
        test.adjusted.p_values <= ALPHA,
        np.abs(estimates),
        (1 * (estimates < 0), np.arange(len(estimates))),
    )
    by_test = sizes / np.maximum(np.abs(test.statistics) / test.criticals[inward], 1)
    reaches[inward] = np.where(found == (reaches[inward] < sizes), reaches[inward], by_test)
    return estimates - reaches[0], estimates + reaches[1]


def _reach(
    profile: Profile,
    evidence: Evidence,
    rows: np.ndarray,
    sides: np.ndarray,
    guesses: np.ndarray,
    criticals: np.ndarray,
) -> np.ndarray:
    """Return how far from its estimate each statistic reaches its critical value, by the secant method on logarithms.

    It is infinitely far if the statistic levels off below that.
    """
    logs, misses, slopes = np.log(guesses), np.zeros(len(rows)), np.ones(len(rows))
    steps, below, above = np.zeros(len(rows)), np.full(len(rows), -np.inf), np.full(len(rows), np.inf)
    at = np.arange(len(rows))
    for _ in range(_MOST_ROUNDS):
        targets = profile.contrasts.values[rows[at]] + sides[at] * np.exp(logs[at])
        statistics = -sides[at] * evidence.statistics_of(profile.singly(rows[at], targets), rows[at])
        missed = np.log(np.maximum(statistics / criticals[at], 1e-3))
        if steps[at].all():
            slopes[at] = np.maximum((missed - misses[at]) / steps[at], _FLATTEST)
        below[at], above[at] = np.where(missed < 0, logs[at], below[at]), np.where(missed < 0, above[at], logs[at])
        proposed = logs[at] - np.clip(missed / slopes[at], -_LARGEST_STEP, _LARGEST_STEP)
        outside = (proposed < below[at]) | (proposed > above[at])
        proposed[outside] = (below[at][outside] + above[at][outside]) / 2
        steps[at], logs[at], misses[at] = proposed - logs[at], proposed, missed
        at = at[np.abs(missed) > _CLOSE]
        if not len(at):
            break
    logs[at[np.isinf(above[at])]] = np.inf
    return np.exp(logs)
