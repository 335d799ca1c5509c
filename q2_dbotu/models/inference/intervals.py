"""Simultaneous intervals that agree with the resampled verdict: the values that its test doesn't reject."""

import numpy as np

from q2_dbotu.models.fit.fitted import Fitted
from q2_dbotu.models.inference.profile import Profile
from q2_dbotu.stats.flips import Resampled, robust_statistics
from q2_dbotu.stats.max_test import ALPHA

_MOST_ROUNDS = 8
_CLOSE = 0.02  # in the logarithm of the statistic; one more step follows
_LARGEST_STEP = np.log(4)
_FLATTEST = 0.1


def inverted_intervals(
    profile: Profile, fitted: Fitted, test: Resampled, criticals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounds at which the statistics reach their `criticals`, searching from the corrected errors."""
    estimates = profile.contrasts.values
    if np.isinf(test.adjusted.critical_value) or profile.is_untestable.all():
        return estimates - np.inf, estimates + np.inf
    errors = np.sqrt(fitted.corrected.variances(profile.contrasts.matrix))
    away = np.where(estimates < 0, -1.0, 1.0)
    rows, sides = np.tile(np.arange(len(estimates)), 2), np.r_[-away, away]
    inward, outward = np.split(_reach(profile, rows, sides, (criticals * errors)[rows], criticals), 2)
    # Zero has been tested itself, which settles a bound that the search leaves on its wrong side.
    found, sizes = test.adjusted.p_values <= ALPHA, np.abs(estimates)
    by_test = sizes * criticals / np.maximum(np.abs(test.statistics), criticals)
    inward = np.where(found == (inward < sizes), inward, by_test)
    lower, upper = np.sort([estimates - away * inward, estimates + away * outward], axis=0)
    return np.where(profile.is_untestable, -np.inf, lower), np.where(profile.is_untestable, np.inf, upper)


def _reach(
    profile: Profile, rows: np.ndarray, sides: np.ndarray, guesses: np.ndarray, criticals: np.ndarray
) -> np.ndarray:
    """Return how far from its estimate each statistic reaches its critical value, by the secant method on logarithms.

    It is infinitely far if the statistic levels off below that.
    """
    logs, misses, slopes = np.log(guesses), np.zeros(len(rows)), np.ones(len(rows))
    steps, below, above = np.zeros(len(rows)), np.full(len(rows), -np.inf), np.full(len(rows), np.inf)
    at = np.arange(len(rows))
    for _ in range(_MOST_ROUNDS):
        targets = profile.contrasts.values[rows[at]] + sides[at] * np.exp(logs[at])
        statistics = -sides[at] * robust_statistics(profile.singly(rows[at], targets))
        missed = np.log(np.maximum(statistics / criticals[rows[at]], 1e-3))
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
