"""Newton's method for a batch of likelihoods, with variances kept from going below zero."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from q2_dbotu.models.fit.likelihood import Derivatives, Likelihood
from q2_dbotu.models.setup.structure import Point

_MOST_HALVINGS = 25
_ROUNDING = 1e-12
_STALLED = 1e-7  # a predicted gain this small counts as converged when rounding hides the actual one
_DAMPINGS = (0.3, 0.6, 0.85, 1.0)  # the share of the information mixed into a Hessian that is not positive definite


class Minima(NamedTuple):
    theta: np.ndarray
    values: np.ndarray
    converged: np.ndarray


class Penalty(Protocol):
    """An addition to the discrepancy, which may differ between the `members` of a batch."""

    def values(self, theta: np.ndarray, members: np.ndarray) -> np.ndarray: ...

    def added_to(self, slope: Derivatives, theta: np.ndarray, members: np.ndarray) -> Derivatives: ...


@np.errstate(over="ignore", invalid="ignore", divide="ignore")  # a start that runs away is simply not converged
def minimize(
    likelihood: Likelihood,
    starts: np.ndarray,
    tolerance: float,
    scale_groups: Sequence[np.ndarray] = (),
    penalty: Penalty | None = None,
    most_steps: int = 150,
    missing: np.ndarray | None = None,
) -> Minima:
    """Minimise the discrepancy from each start, until a step's predicted gain is below `tolerance`.

    The parameters of a group in `scale_groups` are the loadings of a latent variable whose scale is left open. Each
    step holds the strongest of them still, so no indicator has to stay a good marker all the way. For `missing`, see
    `Likelihood.derivatives`.
    """
    structure = likelihood.structure

    def objective(theta: np.ndarray, members: np.ndarray) -> tuple[Point, np.ndarray]:
        point = structure.at(theta)
        return point, likelihood.discrepancy(point) + (penalty.values(theta, members) if penalty else 0)

    theta = tried = starts.copy()
    point, values = objective(theta, np.arange(len(theta)))
    converged = np.zeros(len(theta), dtype=bool)
    running = np.flatnonzero(np.isfinite(values))
    if not structure.n_parameters:
        return Minima(theta, values, np.isfinite(values))
    floor = np.where(structure.is_variance, 0, -np.inf)
    for _ in range(most_steps):
        if not len(running):
            break
        current = theta[running]
        # Near a minimum every step is taken whole, and the point that was last tried knows much already.
        slope = likelihood.derivatives(point if np.array_equal(tried, current) else structure.at(current), missing)
        if penalty:
            slope = penalty.added_to(slope, current, running)
        steps = _newton_steps(current, slope, structure.is_variance, scale_groups)
        gains = -np.einsum("bk,bk->b", slope.gradient, steps)

        pending, length = np.arange(len(running)), 1.0
        for _ in range(_MOST_HALVINGS):
            members = running[pending]
            tried = np.maximum(current[pending] + length * steps[pending], floor)
            point, tried_values = objective(tried, members)
            better = tried_values <= values[members] - 0.05 * length * gains[pending] + _ROUNDING
            moved, refused = members[better], pending[~better]
            theta[moved], values[moved] = tried[better], tried_values[better]
            converged[running[refused]] = gains[refused] <= _STALLED
            pending, length = refused[gains[refused] > _STALLED], length / 2
            if not len(pending):
                break
        converged[running[gains < tolerance]] = True
        going = ~converged[running] & np.isfinite(gains)
        going[pending] = False
        running = running[going]
    return Minima(theta, values, converged)


def _newton_steps(
    theta: np.ndarray, slope: Derivatives, is_variance: np.ndarray, scale_groups: Sequence[np.ndarray]
) -> np.ndarray:
    diagonal = np.einsum("bii->bi", slope.information)
    held = diagonal <= 0
    root = np.sqrt(np.where(held, 1, diagonal))
    # A variance that is nearly zero and still falling goes straight to zero, and out of the Newton system.
    falling = is_variance & (theta * root <= np.minimum(slope.gradient / root, 1e-3))
    held |= falling
    for group in scale_groups:
        held[np.arange(len(theta)), group[np.abs(theta[:, group] * root[:, group]).argmax(axis=1)]] = True

    scale = ~held / root
    scales = scale[:, :, None] * scale[:, None, :]
    hessian = slope.hessian * scales
    ridge = held + 1e-11
    np.einsum("bii->bi", hessian)[...] += ridge
    downhill = -slope.gradient * scale
    steps = np.empty(theta.shape)
    for index in range(len(theta)):
        _, steps[index], failure = lapack.dposv(hessian[index], downhill[index])
        if failure:
            information = slope.information[index] * scales[index] + np.diag(ridge[index] + 1e-9)
            steps[index] = _damped_step(hessian[index], information, downhill[index])
    # Along a flat ridge the step is huge and tells nothing.
    steps /= np.maximum(1, np.abs(steps).max(axis=1, keepdims=True) / 10)
    return np.where(falling, -theta, steps * scale)


def _damped_step(hessian: np.ndarray, information: np.ndarray, downhill: np.ndarray) -> np.ndarray:
    for damping in _DAMPINGS:
        _, step, failure = lapack.dposv(hessian + damping * (information - hessian), downhill)
        if not failure:
            return step
    return np.full(len(downhill), np.nan)
