"""Recognise hypotheses that least squares can answer, whatever the model says about the covariances."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from q2_dbotu.models.constants import MOST_OUTCOMES_PER_DF
from q2_dbotu.models.fit.forms import absorbed_columns
from q2_dbotu.models.fit.likelihood import Likelihood
from q2_dbotu.models.inference.wald import GlobalTest
from q2_dbotu.models.setup.hypotheses import Family, independent_rows


@dataclass(frozen=True)
class SharedDesign:
    """Outcomes on one design, and hypotheses that each weigh its coefficients: `weights` is hypotheses × p × q."""

    design: np.ndarray
    outcomes: np.ndarray
    weights: np.ndarray

    def wilks_test(self) -> GlobalTest | None:
        """Return Wilks' test as Rao's F, if the hypotheses are some contrasts in each of a few complete outcomes."""
        if np.isnan(self.outcomes).any():
            return None
        (n, q), (m, p, _) = self.design.shape, self.weights.shape
        combinations, contrasts = (
            _basis(self.weights.swapaxes(1, 2).reshape(-1, p)),
            _basis(self.weights.reshape(-1, q)),
        )
        p, r, df = len(combinations), len(contrasts), n - q
        if p * r != len(independent_rows(self.weights.reshape(m, -1))) or p > MOST_OUTCOMES_PER_DF * df:
            return None
        basis, triangle = np.linalg.qr(self.design)
        outcomes = self.outcomes @ combinations.T
        effects = basis.T @ outcomes
        tested = np.linalg.qr(np.linalg.solve(triangle.T, contrasts.T))[0].T @ effects
        errors = np.linalg.qr(outcomes - basis @ effects)[1]
        ratios = linalg.svdvals(np.linalg.solve(errors.T, tested.T)) ** 2
        power = np.sqrt((p**2 * r**2 - 4) / (p**2 + r**2 - 5)) if p * r > 2 else 1.0
        df1, df2 = p * r, power * (df - (p - r + 1) / 2) - p * r / 2 + 1
        statistic = np.expm1(np.log1p(ratios).sum() / power) * df2 / df1
        name = "F test" if p == 1 else "Hotelling's T-squared test" if r == 1 else "Wilks' test"
        return GlobalTest(name, statistic, df1, df2, special.fdtrc(df1, df2, statistic), 0.0)


def as_shared_design(likelihood: Likelihood, family: Family, theta: np.ndarray) -> SharedDesign | None:
    """Return the hypotheses in least-squares form, or None if the model or a hypothesis has none."""
    structure = likelihood.structure
    p, d, absorbed = structure.n_outcomes, structure.n_variables, absorbed_columns(structure)
    predictors = {cell.column for cell in structure.cells if not cell.symmetric and cell.value != 0}
    shared = absorbed[0] and predictors <= {*range(p, d), *(d + np.flatnonzero(absorbed))}
    if not (shared and family.is_homogeneous):
        return None
    matrix, effects = family.at(theta).matrix, slice(structure.n_paths, structure.n_coefficients)
    weights = np.zeros((len(matrix), p, structure.n_columns))
    weights[:, structure.rows[effects], structure.columns[effects] - d] = matrix[:, structure.owners[effects]]
    if np.count_nonzero(weights) < np.count_nonzero(matrix):
        return None
    return SharedDesign(likelihood.design[:, absorbed], likelihood.outcomes, weights[:, :, absorbed])


def _basis(rows: np.ndarray) -> np.ndarray:
    rows = rows[rows.any(axis=1)]
    return rows[independent_rows(rows)]
