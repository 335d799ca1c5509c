"""Whether a design's effects can be told apart, with errors in the user's terms."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from q2_dbotu.common.messages import name_some

_DEPENDENT = 1e-7  # the share of a column's length that the others must leave unexplained


def require_subjects(n_subjects: int, n_coefficients: int, spare: int = 2) -> None:
    """Raise ValueError unless `spare` degrees of freedom are left after `n_coefficients`, the intercept among them."""
    if n_subjects < n_coefficients + spare:
        raise ValueError(
            f"Too few subjects: {n_subjects} can be analysed, and this model needs at least {n_coefficients + spare}. "
            "Add subjects, fill in missing values, or use fewer covariates."
        )


def require_independent_covariates(matrix: np.ndarray, names: Sequence[str]) -> None:
    """Raise ValueError if a column of `matrix`, which has no intercept, is constant or follows from the others."""
    constant = [name for name, flat in zip(names, is_constant(matrix), strict=True) if flat]
    if constant:
        raise ValueError(
            f"The covariate {name_some(constant)} is constant: all {len(matrix)} samples analysed are in one group, "
            "so its effect can't be estimated. Leave it out, or add samples that differ in it."
        )
    dependent = dependent_columns(matrix)
    if dependent:
        raise ValueError(
            f"The covariates {name_some(names[index] for index in dependent)} are collinear: one follows from the "
            "others, so their effects can't be told apart. Leave one of them out."
        )


def is_constant(matrix: np.ndarray) -> np.ndarray:
    """Tell for each column whether it varies by no more than rounding."""
    return np.ptp(matrix, axis=0) <= 1e-12 * np.abs(matrix).max(axis=0)


def independent_columns(matrix: np.ndarray) -> list[int]:
    """Return the columns that don't follow from earlier ones and a constant."""
    basis, kept = np.empty((len(matrix), 0)), []
    for index in np.flatnonzero(~is_constant(matrix)):
        centred = matrix[:, index] - matrix[:, index].mean()
        rest = centred - basis @ (basis.T @ centred)
        if np.linalg.norm(rest) > _DEPENDENT * np.linalg.norm(centred):
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
            kept.append(int(index))
    return kept


def dependent_columns(matrix: np.ndarray) -> list[int]:
    """Return the first set of columns of which one follows from the others and a constant; none may be constant."""
    if matrix.shape[1] < 2:
        return []
    centred = matrix - matrix.mean(axis=0)
    triangle = np.linalg.qr(centred / np.linalg.norm(centred, axis=0))[1]
    explained = np.flatnonzero(np.abs(np.diag(triangle)) < _DEPENDENT)
    if not len(explained):
        return []
    last = int(explained[0])
    weights = linalg.solve_triangular(triangle[:last, :last], triangle[:last, last])
    return [*np.flatnonzero(np.abs(weights) > 1e-5).tolist(), last]
