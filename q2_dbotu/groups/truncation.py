"""The logarithm of a count that was detected, given the feature's true abundance.

Where a feature is rare, the samples that show it have one or two reads whatever its abundance, so a plain mean of logs
understates a change. Counts are taken as Poisson with a log-normal rate, and seen only from a limit up.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import special

from q2_dbotu.stats.regression import PRIOR_DF, TINY, LinearModel, Regression

SPREADS = np.geomspace(0.05, 4, 45)
VAGUE = 0.02  # a convention: the prior precision of the covariates, for a group of single reads

_STEPS, _LONGEST_STEP = 6, 1.5
_STEP = 0.25
_CENTRES = np.arange(-10, 14 + _STEP / 2, _STEP)
_RATES = np.arange(-22, 30, 0.05)
_COUNTS = np.arange(1.0, 400)
_LARGE_RATE = np.log(200)


class DetectedLogs:
    """The mean and variance of log(count) where it is at least each feature's limit."""

    def __init__(self, limits: np.ndarray) -> None:
        distinct, self._tables = np.unique(limits, return_inverse=True)
        self._means, self._variances = np.stack([_tabulated(int(limit)) for limit in distinct], axis=1).reshape(2, -1)

    def at(self, centres: np.ndarray, spreads: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the mean, its slope and the variance, for log rates of these `centres` (features × samples)."""
        nearest = np.abs(np.log(spreads)[:, None] - np.log(SPREADS)).argmin(axis=1)
        places = (centres - _CENTRES[0]) / _STEP
        below = np.clip(places, 0, len(_CENTRES) - 2).astype(int)
        cells = below + ((self._tables * len(SPREADS) + nearest) * len(_CENTRES))[:, None]
        means = self._means[cells]
        rises = self._means[cells + 1] - means
        return means + rises * (places - below), rises / _STEP, self._variances[cells]


def fit_detected(
    seen: np.ndarray, logs: np.ndarray, sizes: np.ndarray, limits: np.ndarray, model: LinearModel, variance: float
) -> tuple[Regression, np.ndarray]:
    """Fit the log abundance where a feature is `seen`, by quasi-likelihood. `variance` is the prior of its own.

    Return the fit, and the `logs` of the counts that it expects.
    """
    n_seen, law = seen.sum(axis=1), DetectedLogs(limits)
    offsets = sizes + ((seen * (logs - sizes)).sum(axis=1) / (n_seen + TINY))[:, None]
    plain = Regression(seen, seen * (logs - offsets), replace(model, penalties=0 * model.penalties, subjects=None))
    df, prior = np.maximum(n_seen - model.design.shape[1], 0), PRIOR_DF * variance
    spreads = np.sqrt(((plain.residuals**2).sum(axis=1) + prior) / (df + PRIOR_DF))
    centres = plain.fitted * (seen > 0)
    for step in range(_STEPS + 1):
        means, slopes, variances = law.at(offsets + centres, spreads)
        errors, weights = seen * (logs - means), seen * slopes**2 / variances
        values = weights * centres + slopes * errors / variances
        fit = Regression(weights, values, model if step == _STEPS else model.without_subjects())
        moves = np.clip(fit.fitted - centres, -_LONGEST_STEP, _LONGEST_STEP)
        centres, left = centres + moves, errors - seen * slopes * moves
        expected = (seen * variances).sum(axis=1) * df / (n_seen + TINY)
        spreads = spreads * np.sqrt(((left**2).sum(axis=1) + prior) / (expected + PRIOR_DF * spreads**2))
        spreads = np.clip(spreads, SPREADS[0], SPREADS[-1])
    return fit, means


@cache
def _tabulated(limit: int) -> np.ndarray:
    """Return the means and the variances, each spreads × centres."""
    counts = _COUNTS[limit - 1 :]
    small = _RATES[_RATES < _LARGE_RATE, None]
    chances = np.exp(small * counts - np.exp(small) - special.gammaln(counts + 1))
    large = _RATES[len(small) :]
    logs = large - np.exp(-large) / 2
    moments = np.vstack(
        [
            chances @ np.log(counts)[:, None] ** np.arange(3),
            np.column_stack([np.ones(len(large)), logs, logs**2 + np.exp(-large)]),
        ]
    )
    mass, first, second = np.moveaxis(_kernels() @ moments + 1e-300 * np.log(limit) ** np.arange(3), -1, 0)
    return np.array([first / mass, np.maximum(second / mass - (first / mass) ** 2, 1e-4)])


@cache
def _kernels() -> np.ndarray:
    return np.exp(-np.minimum(((_RATES - _CENTRES[:, None]) / SPREADS[:, None, None]) ** 2 / 2, 600))
