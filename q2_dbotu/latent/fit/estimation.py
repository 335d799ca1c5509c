"""Maximum likelihood for one model and design: the observed data from several starts, and resamples in batches."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from q2_dbotu.latent.fit.likelihood import Moments, information_by_cell, invert, invert_information
from q2_dbotu.latent.fit.optimizer import Minima, minimize
from q2_dbotu.latent.fit.starts import starting_values
from q2_dbotu.latent.model.structure import Cell, Point, Structure, flip
from q2_dbotu.stats.resampling import chunk_sizes

_TOLERANCE = 1e-11
_REFIT_TOLERANCE = 1e-6  # the last Newton step squares it


@dataclass(frozen=True)
class Fit:
    """The best of several starts. `stray_gain` is how far a start that never converged rose above it."""

    point: Point
    log_likelihood: float
    converged: bool
    stray_gain: float


class Estimator:
    """Fits a structure to outcomes on a fixed design, by way of a smaller and better behaved problem.

    A column of the design on which every outcome has its own free coefficient is *absorbed*: it is regressed out
    first, and its coefficients are recovered afterwards. A latent variable whose only fixed scale is one loading has
    that loading freed during the search, since a weak first indicator sends the other loadings to infinity.

    Attributes
    ----------
    absorbed
        For each column of the design, whether it is absorbed.
    residual_design : n × q
        The design with the absorbed columns regressed out. Columns with nothing left are exactly zero.
    reduced
        The structure without the absorbed columns' coefficients.
    """

    def __init__(self, structure: Structure, design: np.ndarray) -> None:
        self.structure, self.design = structure, design
        self.absorbed = _absorbed_columns(structure)
        self._basis, triangle = np.linalg.qr(design[:, self.absorbed])
        self._solver = np.linalg.inv(triangle) @ self._basis.T
        rest = self.residualize(design)
        self.residual_design = rest * (np.linalg.norm(rest, axis=0) > 1e-11 * np.linalg.norm(design, axis=0))

        gone = set(structure.n_variables + np.flatnonzero(self.absorbed))
        self.reduced = structure.with_cells([c for c in structure.cells if c.symmetric or c.column not in gone])
        self._markers = _markers(self.reduced)
        self._searched = searched = structure.with_cells(
            [cell._replace(value=None, tie="") if cell in self._markers else cell for cell in self.reduced.cells]
        )
        paths = slice(searched.n_paths)
        self._scale_groups = [searched.owners[paths][searched.columns[paths] == cell.column] for cell in self._markers]

    @property
    def cells_per_refit(self) -> int:
        """The size of the largest arrays that one member of a batch needs."""
        structure = self.structure
        return max(16 * len(self._searched.owners) ** 2, 2 * len(self.design) * structure.n_outcomes, 1)

    def residualize(self, values: np.ndarray) -> np.ndarray:
        return values - self._basis @ (self._basis.T @ values)

    def moments(self, outcomes: np.ndarray) -> Moments:
        """Return the moments of outcomes (batch × n × p) for the `reduced` structure."""
        return Moments.of(self.residualize(outcomes), self.residual_design)

    def fit(self, outcomes: np.ndarray) -> Fit:
        """Fit one data set, n × p."""
        n, p = outcomes.shape
        moments = self.moments(outcomes[None])
        starts = starting_values(self._searched, moments)
        parts = np.array_split(starts, len(chunk_sizes(len(starts), self.cells_per_refit)))
        theta, values, converged = map(
            np.concatenate, zip(*(self._search(moments, part, _TOLERANCE) for part in parts), strict=True)
        )
        values = np.nan_to_num(values, nan=np.inf)
        best = np.lexsort([values, ~converged])[0]
        point, finite = self._restore(theta[[best]], outcomes[None])
        log_likelihood = -n * (values[best] + p * np.log(2 * np.pi) / 2)
        stray_gain = n * (values[best] - values.min()) if converged[best] else np.inf
        return Fit(point, float(log_likelihood), bool(converged[best] and finite[0]), float(stray_gain))

    def refit(self, outcomes: np.ndarray, start: Point) -> tuple[Point, np.ndarray]:
        """Fit a batch of data sets from one start. Return the fits that converged, and which those are."""
        starts = self._searched.read(start).repeat(len(outcomes), axis=0)
        theta, _, converged = self._search(self.moments(outcomes), starts, _REFIT_TOLERANCE)
        members = np.flatnonzero(converged)
        point, finite = self._restore(theta[members], outcomes[members])
        return point.take(finite), members[finite]

    def _search(self, moments: Moments, starts: np.ndarray, tolerance: float) -> Minima:
        with np.errstate(over="ignore", invalid="ignore"):  # a start that runs away is simply not converged
            return minimize(self._searched, moments, starts, self._scale_groups, tolerance)

    def _restore(self, theta: np.ndarray, outcomes: np.ndarray) -> tuple[Point, np.ndarray]:
        """Return points of the user's structure, and whether each has finite values in it."""
        p, d = self.structure.n_outcomes, self.structure.n_variables
        found = self._searched.at(theta)
        scales = np.ones((len(theta), d + self.structure.n_columns))
        for cell in self._markers:
            scales[:, cell.column] = found.coefficients[:, cell.row, cell.column] / cell.value
        finite = (np.abs(scales) > 1e-100).all(axis=1)
        scales[~finite] = 1
        coefficients = found.coefficients * scales[:, :d, None] / scales[:, None, :]
        covariances = found.covariances * scales[:, :d, None] * scales[:, None, :d]
        means = flip(self._solver @ outcomes) - found.mean @ (self._solver @ self.design).T
        coefficients[:, :p, d + np.flatnonzero(self.absorbed)] = np.linalg.solve(found.total[:, :p, :p], means)
        return Point(coefficients, covariances, p), finite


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


def _absorbed_columns(structure: Structure) -> np.ndarray:
    p, d = structure.n_outcomes, structure.n_variables
    effects = slice(structure.n_paths, structure.n_coefficients)
    own = (np.bincount(structure.owners)[structure.owners] == 1) & (structure.rows < p)
    absorbed = np.bincount(structure.columns[effects] - d, own[effects], minlength=structure.n_columns) == p
    absorbed[structure.columns[effects][~own[effects]] - d] = False
    return absorbed & ~structure.fixed_coefficients[p:, d:].any(axis=0)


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
