"""Maximum likelihood for one model and data set, from several starts."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from q2_dbotu.models.fit.forms import Centred, absorbed_columns
from q2_dbotu.models.fit.likelihood import Likelihood, Moments, information_by_cell
from q2_dbotu.models.fit.matrices import invert, invert_information
from q2_dbotu.models.fit.optimizer import Minima, minimize
from q2_dbotu.models.fit.starts import starting_values
from q2_dbotu.models.setup.structure import Cell, Point, Structure, flip
from q2_dbotu.models.setup.values import mean_filled
from q2_dbotu.stats.resampling import chunk_sizes

_TOLERANCE = 1e-11
_ROUGH_TOLERANCE = 1e-4
_MOST_MAXIMA = 4


@dataclass(frozen=True)
class Fit:
    """The best of several starts. `stray_gain` is how far a start that never converged rose above it."""

    theta: np.ndarray
    log_likelihood: float
    converged: bool
    stray_gain: float


def maximize(likelihood: Likelihood) -> Fit:
    """Search complete data directly. Otherwise search filled-in data, which is quick, and go on from their maxima."""
    structure, design, outcomes = likelihood.structure, likelihood.design, likelihood.outcomes
    if likelihood.is_complete:
        theta, values, converged = _search_complete(structure, design, outcomes, _TOLERANCE)
    else:
        theta, values, _ = _search_complete(structure, design, mean_filled(outcomes), _ROUGH_TOLERANCE)
        distinct = np.unique(np.round(values - values.min(), 3), return_index=True)[1][:_MOST_MAXIMA]
        scales, centred = _OpenScales(structure), Centred(likelihood)
        starts = scales.structure.read(structure.at(centred.inward(theta[distinct])))
        point, values, converged = scales.search(
            centred.likelihood.design, centred.likelihood.outcomes, starts, _TOLERANCE, likelihood.weights
        )
        theta = centred.outward(structure.read(point))
    best = np.lexsort([values, ~converged])[0]
    stray_gain = len(design) * (values[best] - values.min()) if converged[best] else np.inf
    return Fit(theta[best], likelihood.logarithm(values[best]), bool(converged[best]), float(stray_gain))


def unidentified_parameters(structure: Structure) -> np.ndarray | None:
    """Return the positions of the parameters that no data could determine, or None if Ω is singular at any values.

    The Jacobian of the mean and covariance has the same rank at almost all values, so arbitrary ones will do.
    """
    arbitrary = np.random.default_rng(0).uniform(0.3, 0.9, (1, structure.n_parameters))
    identity = np.eye(structure.n_outcomes)[None]
    try:
        point = structure.at(arbitrary + structure.is_variance)
        slopes = structure.slopes(point)
    except np.linalg.LinAlgError:
        return None
    reach = point.total[:, : structure.n_outcomes] * (np.diag(point.covariances[0]) > 0)
    if not invert(reach @ flip(reach))[1].min() > 1e-6:
        return None
    gram = structure.pool_both(information_by_cell(slopes, identity, np.eye(structure.n_columns)))
    return np.flatnonzero(invert_information(gram)[1][0])


def _search_complete(structure: Structure, design: np.ndarray, outcomes: np.ndarray, tolerance: float) -> Minima:
    """Regress out the absorbed columns, search the smaller problem, and recover their coefficients."""
    p, d, absorbed = structure.n_outcomes, structure.n_variables, absorbed_columns(structure)
    basis, triangle = np.linalg.qr(design[:, absorbed])
    rest, residuals = (values - basis @ (basis.T @ values) for values in (design, outcomes))
    rest *= np.linalg.norm(rest, axis=0) > 1e-11 * np.linalg.norm(design, axis=0)
    gone = d + np.flatnonzero(absorbed)
    scales = _OpenScales(structure.with_cells([cell for cell in structure.cells if cell.column not in gone]))
    starts = starting_values(scales.structure, Moments.of(residuals[None], rest))
    point, values, converged = scales.search(rest, residuals, starts, tolerance)

    solver = np.linalg.inv(triangle) @ basis.T
    means = (solver @ outcomes).T - point.mean @ (solver @ design).T
    point.coefficients[:, :p, gone] = np.linalg.solve(point.total[:, :p, :p], means)
    return Minima(structure.read(point), values, converged)


class _OpenScales:
    """Frees each loading that only sets a scale, since a weak first indicator sends the other loadings to infinity."""

    def __init__(self, structure: Structure) -> None:
        self._markers = _markers(structure)
        self.structure = searched = structure.with_cells(
            [cell._replace(value=None, tie="") if cell in self._markers else cell for cell in structure.cells]
        )
        paths = slice(searched.n_paths)
        self._groups = [searched.owners[paths][searched.columns[paths] == cell.column] for cell in self._markers]

    def search(
        self,
        design: np.ndarray,
        outcomes: np.ndarray,
        starts: np.ndarray,
        tolerance: float,
        weights: np.ndarray | None = None,
    ) -> tuple[Point, np.ndarray, np.ndarray]:
        """Return where each start ends, with the scales set again, its discrepancy, and whether it converged."""
        likelihood = Likelihood(self.structure, design, outcomes, weights)
        parts = np.array_split(starts, len(chunk_sizes(len(starts), likelihood.cells_per_point)))
        minima = [minimize(likelihood, part, tolerance, self._groups) for part in parts]
        theta, values, converged = map(np.concatenate, zip(*minima, strict=True))

        found, d = self.structure.at(theta), self.structure.n_variables
        scales = np.ones((len(theta), d + self.structure.n_columns))
        for cell in self._markers:
            scales[:, cell.column] = found.coefficients[:, cell.row, cell.column] / cell.value
        finite = (np.abs(scales) > 1e-100).all(axis=1)
        scales[~finite] = 1
        coefficients = found.coefficients * scales[:, :d, None] / scales[:, None, :]
        covariances = found.covariances * scales[:, :d, None] * scales[:, None, :d]
        return Point(coefficients, covariances, found.n_outcomes), np.nan_to_num(values, nan=1e300), converged & finite


def _markers(structure: Structure) -> list[Cell]:
    """Return the fixed loadings that do nothing but set a latent variable's scale."""
    ties = Counter(cell.tie for cell in structure.cells if cell.tie and cell.value is None)
    binding = [cell for cell in structure.cells if cell.value or ties[cell.tie] > 1]
    markers = []
    for latent in range(structure.n_outcomes, structure.n_variables):
        own = [cell for cell in binding if latent in (cell.row, cell.column)]
        if len(own) == 1 and own[0].value and not own[0].symmetric and own[0].column == latent:
            markers.append(own[0])
    return markers
