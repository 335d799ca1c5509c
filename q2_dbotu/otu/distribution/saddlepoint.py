"""The tail of a sum of independent terms given a second sum, by the double saddlepoint method.

Each term is a discrete outcome with a deviance and a score. Tilting the outcomes' probabilities by
exp(s · deviance + u · score) centres both sums on their observed values; a normal approximation, good at the centre,
is then tilted back. Its relative error stays small far into the tail.
"""

import math
from typing import NamedTuple

import numpy as np

from q2_dbotu.otu.distribution.tails import discounted_normal_tail
from q2_dbotu.sequences.compiled import compiled

_TIE_ALLOWANCE = 0.5  # sums are lumpy, and ties with the observed one belong to the tail
_MAX_TILT = 4.0  # reached only when the observed sum is about the largest possible
_MAX_STEPS = 60
_CONVERGED = 1e-3  # of the log p-value
_TINY = 1e-12


class Outcomes(NamedTuple):
    """Group g has `copies[g]` independent terms, each one of the outcomes from `starts[g]` to `starts[g + 1]`."""

    copies: np.ndarray
    starts: np.ndarray
    deviances: np.ndarray
    scores: np.ndarray
    weights: np.ndarray  # an outcome's probability is in proportion to weight × exp(−deviance)


class _Tilted(NamedTuple):
    """The cumulant generating function at a tilt, and its derivatives, with both sums measured from the observed."""

    height: float
    deviance: float
    score: float
    deviance_variance: float
    covariance: float
    score_variance: float


@compiled
def conditional_tail(
    outcomes: Outcomes, groups: int, deviance: float, score: float, score_step: float, give_up_below: float
) -> float:
    """Return P(Σ deviances ≥ `deviance` | Σ scores = `score`), or a bound if that is under `give_up_below`.

    `score_step` is the typical gap between possible sums of scores.
    """
    s = u = 0.0
    at = _tilt(outcomes, groups, deviance, score, s, u)
    lumpiness = score_step**2 / (2 * math.pi)  # keeps the chance of the observed score at most 1
    # The scores are centred by construction, so the untilted saddlepoint is one short Newton step away.
    base_height = at.height - at.score**2 / (2 * at.score_variance)
    base_variance = at.score_variance + lumpiness
    shortfall = at.covariance / at.score_variance * at.score - at.deviance
    if shortfall <= 0:
        return discounted_normal_tail((shortfall - _TIE_ALLOWANCE) / _conditional_spread(at), 0.0)

    most_excess = math.sqrt(base_variance / lumpiness)
    for _ in range(_MAX_STEPS):
        slope = at.covariance / at.score_variance
        s_step = (slope * at.score - at.deviance) / _conditional_spread(at) ** 2
        s_step = max(-s, min(s_step, _MAX_TILT - s, 0.5 + s / 2))
        u_step = -at.score / at.score_variance - slope * s_step
        gain = -(at.deviance * s_step + at.score * u_step) / 2
        if gain < _CONVERGED:
            break
        for _ in range(_MAX_STEPS):
            trial = _tilt(outcomes, groups, deviance, score, s + s_step, u + u_step)
            if trial.height < at.height:
                break
            s_step, u_step = s_step / 4, u_step / 4
        s, u, at = s + s_step, u + u_step, trial
        if math.exp(at.height - base_height) * most_excess < give_up_below:
            break

    spread = _conditional_spread(at)
    beyond = min(1.0, discounted_normal_tail(-_TIE_ALLOWANCE / spread, s * spread))
    return min(
        1.0, math.exp(at.height - base_height) * math.sqrt(base_variance / (at.score_variance + lumpiness)) * beyond
    )


@compiled
def _conditional_spread(at: _Tilted) -> float:
    return math.sqrt(max(at.deviance_variance - at.covariance**2 / at.score_variance, _TINY))


@compiled
def _tilt(outcomes: Outcomes, groups: int, deviance: float, score: float, s: float, u: float) -> _Tilted:
    height, mean_d, mean_y = -s * deviance - u * score, -deviance, -score
    var_d = cov = var_y = 0.0
    for group in range(groups):
        start, end = np.uint64(outcomes.starts[group]), np.uint64(outcomes.starts[group + 1])
        peak = -math.inf
        for outcome in range(start, end):
            peak = max(peak, (s - 1) * outcomes.deviances[outcome] + u * outcomes.scores[outcome])
        mass = sum_d = sum_y = sum_dd = sum_dy = sum_yy = 0.0
        for outcome in range(start, end):
            d, y = outcomes.deviances[outcome], outcomes.scores[outcome]
            exponent = (s - 1) * d + u * y - peak
            if exponent > -30:
                chance = outcomes.weights[outcome] * math.exp(exponent)
                mass += chance
                sum_d += chance * d
                sum_y += chance * y
                sum_dd += chance * d * d
                sum_dy += chance * d * y
                sum_yy += chance * y * y
        copies = outcomes.copies[group]
        scale = copies / mass
        height += copies * (peak + math.log(mass))
        mean_d += scale * sum_d
        mean_y += scale * sum_y
        var_d += scale * (sum_dd - sum_d * sum_d / mass)
        cov += scale * (sum_dy - sum_d * sum_y / mass)
        var_y += scale * (sum_yy - sum_y * sum_y / mass)
    return _Tilted(height, mean_d, mean_y, var_d, cov, max(var_y, _TINY))
