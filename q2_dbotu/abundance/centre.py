"""The change that most features share, which is taken to be no change at all.

Each feature's change is either that common one, or differs from it as the changed features do. Those may all move one
way, and may be the abundant and precise ones, so a mean or a mode would fall between the two camps. A mixture tells
the camps apart, and its posterior says how well.
"""

import numpy as np
from scipy import special

# Each kind of study has a prior, a share of changed features, and the mean and spread of their natural log changes.
_BOTH_WAYS = [(1 / 12, share, 0, spread) for share in (0.03, 0.15, 0.4) for spread in (0.5, 1.5)]
_ONE_WAY = [
    (1 / 48, share, sign * mean, spread)
    for share in (0.12, 0.25, 0.4)
    for mean, spread in ((0.7, 0.2), (1.1, 0.25), (1.6, 0.35), (2.5, 0.8))
    for sign in (1, -1)
]
STUDIES = np.array(_BOTH_WAYS + _ONE_WAY, dtype=np.float32)
STRAY_SHARE, STRAY_SPREAD = 0.1, 3.0  # of the changed features, in any study
SCATTER = 0.05  # a very large study shows that no two features change quite alike

_MIDDLE = (0.4, 0.6)  # quantiles that the unchanged features span
_REACH = 2.0  # standard errors
_GRID_POINTS = 49
_LEAST_DENSITY = 1e-12


def common_change(
    changes: np.ndarray, variances: np.ndarray, *, prior: tuple[float, float] = (0.0, np.inf)
) -> tuple[float, float]:
    """Return the likeliest centre of the features' log fold changes, and its expected squared error.

    `prior` is the mean and variance of a normal prior for it.
    """
    variances = variances + SCATTER**2
    reaches = _REACH * np.sqrt(variances)
    lows, highs = np.quantile([changes - reaches, changes + reaches], _MIDDLE, axis=1).T
    # No centre has most features clearly on one side of it, however precisely the others agree.
    centres, step = np.linspace(lows[0], highs[1], _GRID_POINTS, retstep=True)
    logs = _log_likelihoods((changes - centres[:, None]).astype(np.float32), variances.astype(np.float32))
    posterior = special.softmax(logs - (centres - prior[0]) ** 2 / (2 * prior[1]))
    near = np.abs(centres - centres[posterior.argmax()]) <= np.median(reaches)
    change = np.average(centres[near], weights=posterior[near])
    # Where two camps are about as large, only chance would choose between them.
    gap = max(lows[1] - highs[0], 0)
    return float(change), float(posterior @ (centres - change) ** 2 + step**2 / 12 + gap**2)


def _log_likelihoods(distances: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return each candidate's log likelihood, given the features' `distances` from it (candidates × features)."""

    def density(mean: np.ndarray | float, spread: np.ndarray | float) -> np.ndarray:
        total = variances + spread**2
        return np.exp((distances - mean) ** 2 / (-2 * total)) / np.sqrt(total)

    priors, shares, means, spreads = STUDIES.T[..., None, None]
    changed = (1 - STRAY_SHARE) * density(means, spreads) + (STRAY_SHARE * density(0, STRAY_SPREAD) + _LEAST_DENSITY)
    logs = np.log(shares * changed + (1 - shares) * density(0, 0)).sum(axis=-1, dtype=float)
    return np.logaddexp.reduce(logs + np.log(priors[..., 0]))
