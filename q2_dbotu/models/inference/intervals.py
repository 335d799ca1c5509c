"""Simultaneous intervals that agree with the resampled verdict: the values that its test doesn't reject."""

import numpy as np

from q2_dbotu.models.inference.profile import Profile
from q2_dbotu.stats.flips import Evidence, Resampled
from q2_dbotu.stats.max_test import ALPHA

_MOST_ROUNDS = 8
_CLOSE = 0.02  # in the logarithm of the statistic; one more step follows
_LARGEST_STEP = np.log(4)
_FLATTEST = 0.1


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
