"""The conditional form of a model, in which a chain of regressions gets the exact results of least squares."""

import numpy as np
from scipy.sparse import csgraph

from q2_dbotu.models.fit.likelihood import Likelihood
from q2_dbotu.models.setup.structure import Cell, Structure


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
