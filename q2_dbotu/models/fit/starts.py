"""Starting values: stand a score in for each latent variable, and regress every variable on its predictors."""

import numpy as np

from q2_dbotu.models.constants import MOST_STARTS
from q2_dbotu.models.fit.likelihood import Moments
from q2_dbotu.models.setup.structure import Point, Structure, flip

_NOISE = 0.25  # added to a score's variance, so that it explains no outcome perfectly


def starting_values(structure: Structure, moments: Moments) -> np.ndarray:
    """Return starts × parameters. The first uses principal components; each other one, single indicators.

    Local maxima arise where a latent variable follows one block of its indicators, or one indicator alone. A start
    from each indicator reaches them all.
    """
    d = structure.n_variables
    joint = _joint_moments(structure, moments)
    _set_scales(structure, joint)

    itself = np.eye(d, d + structure.n_columns)
    coefficients = structure.fixed_coefficients[None].repeat(len(joint), axis=0)
    unexplained = (itself - coefficients) @ joint
    rows, columns = structure.rows[: structure.n_coefficients], structure.columns[: structure.n_coefficients]
    alike: dict[tuple[int, ...], list[int]] = {}
    for row in np.unique(rows):
        alike.setdefault(tuple(columns[rows == row]), []).append(row)
    for predictors, targets in alike.items():
        among, chosen = np.array(predictors), np.array(targets)[:, None]
        normal = joint[:, among[:, None], among] * (1 + 1e-10 * np.eye(len(among)))
        coefficients[:, chosen, among] = flip(np.linalg.solve(normal, flip(unexplained[:, chosen, among])))

    residual = itself - coefficients
    covariances = residual @ joint @ flip(residual)
    if d > structure.n_outcomes:
        covariances *= 0.5 + 0.5 * np.eye(d)
    theta = structure.read(Point(coefficients, covariances, structure.n_outcomes))
    for _ in range(30):
        impossible = np.isnan(structure.at(theta).inverted[1][:, 0])
        if not impossible.any():
            break
        theta[np.ix_(impossible, structure.is_variance)] *= 3
    return theta


def _joint_moments(structure: Structure, moments: Moments) -> np.ndarray:
    """Return the mean products of the outcomes, the scores and the design, for each start."""
    p, d, q = structure.n_outcomes, structure.n_variables, structure.n_columns
    yy, yx = moments.yy[0], moments.yx[0]
    spreads = np.sqrt(np.diag(yy))
    correlation = yy / np.outer(spreads, spreads)
    indicators = [_indicators(structure, latent) for latent in range(p, d)]
    n_starts = min(MOST_STARTS, 1 + max(map(len, indicators), default=0))

    weights = np.delete(np.eye(d + q), np.s_[p:d], axis=1)[None].repeat(n_starts, axis=0)
    for order, own in enumerate(indicators):
        component = np.linalg.eigh(correlation[np.ix_(own, own)])[1][:, -1]
        weights[0, p + order, own] = component * np.sign(component[0] or 1) / spreads[own]
        # Ranking by the data makes the starts the same in whatever order the model is written.
        ranked = own[np.argsort(-np.abs(component))]
        picks = ranked[(np.arange(n_starts - 1) * max(1, len(own) / (n_starts - 1))).astype(int) % len(own)]
        weights[np.arange(1, n_starts), p + order, picks] = 1 / spreads[picks]
    joint = weights @ np.block([[yy, yx], [yx.T, moments.xx]]) @ flip(weights)
    joint[:, range(p, d), range(p, d)] *= 1 + _NOISE
    return joint


def _indicators(structure: Structure, latent: int) -> np.ndarray:
    """Return the outcomes fewest steps away from a latent variable."""
    p, d = structure.n_outcomes, structure.n_variables
    linked = structure.fixed_coefficients[:, :d] != 0
    linked[structure.rows[: structure.n_paths], structure.columns[: structure.n_paths]] = True
    reached = linked[:, latent]
    for _ in range(d - p):
        if reached[:p].any():
            return np.flatnonzero(reached[:p])
        reached = linked @ reached
    return np.arange(p)


def _set_scales(structure: Structure, joint: np.ndarray) -> None:
    """Rescale each score to agree with its latent variable's fixed loading or variance."""
    for latent in range(structure.n_outcomes, structure.n_variables):
        markers = np.flatnonzero(structure.fixed_coefficients[:, latent])
        variance = joint[:, latent, latent]
        if len(markers):
            ratio = np.sqrt(joint[:, markers[0], markers[0]] / variance)
            slope = joint[:, markers[0], latent] / variance
            slope = np.copysign(np.maximum(np.abs(slope), 0.2 * ratio), slope)
            factor = slope / structure.fixed_coefficients[markers[0], latent]
        elif structure.fixed_covariances[latent, latent]:
            factor = np.sqrt(structure.fixed_covariances[latent, latent] / variance)
        else:
            continue
        joint[:, latent] *= factor[:, None]
        joint[:, :, latent] *= factor[:, None]
