"""Recognise hypotheses that least squares can answer, whatever the model says about the covariances."""

from dataclasses import dataclass

import numpy as np

from q2_dbotu.latent.fit.estimation import Estimator
from q2_dbotu.latent.inference.wald import Contrasts, independent_rows
from q2_dbotu.stats.least_squares import LeastSquares, fit_least_squares

_MOST_OUTCOMES_PER_DF = 2 / 3  # Wilks' test is valid up to 1, but by then has almost no power


@dataclass(frozen=True)
class SharedDesign:
    """Each hypothesis is a contrast of covariates in a combination of outcomes: the cell `cells` of `fit`.

    `joint` is the fit for Wilks' test, if the hypotheses are all contrasts in all combinations, and few enough.
    """

    fit: LeastSquares
    cells: tuple[np.ndarray, np.ndarray]
    joint: LeastSquares | None

    @property
    def tested(self) -> np.ndarray:
        tested = np.zeros(self.fit.estimates.shape, dtype=bool)
        tested[self.cells] = True
        return tested


def as_shared_design(estimator: Estimator, contrasts: Contrasts, outcomes: np.ndarray) -> SharedDesign | None:
    """Return the hypotheses in least-squares form, or None if the model or a hypothesis has none."""
    structure, reduced = estimator.structure, estimator.reduced
    p, d = structure.n_outcomes, structure.n_variables
    predictors = {cell.column for cell in reduced.cells if not cell.symmetric and cell.value != 0}
    if not estimator.absorbed[0] or not predictors <= set(range(p, d)) or contrasts.constants.any():
        return None
    effects = slice(structure.n_paths, structure.n_coefficients)
    weights = np.zeros((len(contrasts.matrix), p, structure.n_columns))
    weights[:, structure.rows[effects], structure.columns[effects] - d] = contrasts.matrix[:, structure.owners[effects]]
    if np.count_nonzero(weights[:, :, 1:]) < np.count_nonzero(contrasts.matrix):
        return None

    factors = [_rank_one(each[:, estimator.absorbed]) for each in weights]
    if any(pair is None for pair in factors):
        return None
    (combinations, columns), (comparisons, rows) = (
        np.unique(np.array(side), axis=0, return_inverse=True) for side in zip(*factors, strict=True)
    )
    design = estimator.design[:, estimator.absorbed]
    fit = fit_least_squares(design, outcomes @ combinations.T, comparisons)
    kept = combinations[independent_rows(combinations)]
    complete = len(kept) * len(independent_rows(comparisons)) == len(contrasts.independent)
    powerful = len(kept) <= _MOST_OUTCOMES_PER_DF * fit.df
    joint = fit_least_squares(design, outcomes @ kept.T, comparisons) if complete and powerful else None
    return SharedDesign(fit, (rows.ravel(), columns.ravel()), joint)


def _rank_one(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the column and row whose product is proportional to `weights`, if there are such."""
    row, column = divmod(int(np.abs(weights).argmax()), weights.shape[1])
    scaled = weights / weights[row, column] + 0.0  # no negative zeros
    is_product = np.abs(np.outer(scaled[:, column], scaled[row]) - scaled).max() < 1e-12
    return (scaled[:, column], scaled[row]) if is_product else None
