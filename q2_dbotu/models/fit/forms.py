"""Forms of a model that have the same likelihood and are better behaved: absorbed, centred and conditional."""

import numpy as np
from scipy.sparse import csgraph

from q2_dbotu.models.fit.likelihood import Likelihood
from q2_dbotu.models.setup.structure import Cell, Structure


def absorbed_columns(structure: Structure) -> np.ndarray:
    """Tell for each column of the design whether every outcome has its own free coefficient on it."""
    p, d = structure.n_outcomes, structure.n_variables
    effects = slice(structure.n_paths, structure.n_coefficients)
    own = (np.bincount(structure.owners)[structure.owners] == 1) & (structure.rows < p)
    absorbed = np.bincount(structure.columns[effects] - d, own[effects], minlength=structure.n_columns) == p
    absorbed[structure.columns[effects][~own[effects]] - d] = False
    return absorbed & ~structure.fixed_coefficients[p:, d:].any(axis=0)


class Centred:
    """The `likelihood` of centred data, where that changes only the intercepts, and none of those `needed`.

    A covariate far from zero, such as a year, bends the likelihood into a narrow valley that Newton's method crawls
    along, and lets rounding pass for information.
    """

    def __init__(self, likelihood: Likelihood, needed: np.ndarray | None = None) -> None:
        structure, design, outcomes = likelihood.structure, likelihood.design, likelihood.outcomes
        intercepts = structure.owners[structure.columns == structure.n_variables]
        is_free = absorbed_columns(structure)[0] and (needed is None or not needed[intercepts].any())
        ones = design[:, :1]  # unless the samples are weighted
        self._design_centre = is_free * np.r_[0, design[:, 1:].mean(axis=0)] / ones.mean()
        self._outcome_centre = is_free * np.nanmean(outcomes, axis=0) / ones.mean()
        centred = design - ones * self._design_centre, outcomes - ones * self._outcome_centre
        self.likelihood = Likelihood(structure, *centred, likelihood.weights)

    def inward(self, theta: np.ndarray) -> np.ndarray:
        """Turn a batch of the data's parameters into those of the centred data."""
        return self._moved(theta, 1)

    def outward(self, theta: np.ndarray) -> np.ndarray:
        return self._moved(theta, -1)

    def _moved(self, theta: np.ndarray, sign: int) -> np.ndarray:
        structure = self.likelihood.structure
        point, p = structure.at(theta), structure.n_outcomes
        shift = sign * (point.mean @ self._design_centre - self._outcome_centre)
        point.coefficients[:, :p, structure.n_variables, None] += np.linalg.solve(
            point.total[:, :p, :p], shift[..., None]
        )
        return structure.read(point)


def conditional_form(likelihood: Likelihood) -> Likelihood:
    """Treat a complete outcome as a covariate wherever it predicts a part of the model otherwise unrelated to it.

    The likelihood's values stay the same. Each such outcome is `given` as a new column of the design, through a new
    variable that copies it, so that the parameters keep their order.
    """
    structure, outcomes = likelihood.structure, likelihood.outcomes
    p, d, q = structure.n_outcomes, structure.n_variables, structure.n_columns
    complete = set(np.flatnonzero(~np.isnan(outcomes).any(axis=0)))
    arrows = [cell for cell in structure.cells if cell.column < d and cell.value != 0]
    directed = [cell for cell in arrows if not cell.symmetric and cell.column in complete]
    if not directed:
        return likelihood
    graph = np.zeros((d, d))
    for cell in arrows:
        graph[cell.column, cell.row] = 1
        graph[cell.row, cell.column] += cell not in directed
    _, parts = csgraph.connected_components(graph, connection="strong")
    cut = {cell for cell in directed if parts[cell.row] != parts[cell.column]}
    given = sorted({cell.column for cell in cut})
    added = len(given)

    def moved(cell: Cell) -> Cell:
        if cell in cut:
            return cell._replace(column=d + given.index(cell.column))
        return cell._replace(column=cell.column + added) if cell.column >= d else cell

    copies = [Cell(False, d + index, d + added + q + index, 1.0) for index in range(added)]
    conditional = Structure(p, d + added, q + added, [*map(moved, structure.cells), *copies])
    return Likelihood(conditional, np.hstack([likelihood.design, outcomes[:, given]]), outcomes, likelihood.weights)
