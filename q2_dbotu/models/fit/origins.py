"""Use a model's free intercepts and coefficients to make its likelihood better behaved."""

import numpy as np

from q2_dbotu.models.fit.likelihood import Likelihood
from q2_dbotu.models.setup.structure import Structure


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
