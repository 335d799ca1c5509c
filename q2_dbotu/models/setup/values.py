"""Refuse numbers that no fit could use: constant, collinear or extreme ones."""

from collections.abc import Mapping, Sequence

import numpy as np

from q2_dbotu.common.messages import name_some
from q2_dbotu.stats.collinearity import dependent_columns, is_constant, require_independent_covariates

_FARTHEST_MEAN = 1e4  # in standard deviations; past it, rounding swamps the information about the intercept
_WIDEST_SCALE = 1e30


def mean_filled(outcomes: np.ndarray) -> np.ndarray:
    """Put each outcome's mean in its empty cells, which is good enough for a check or a start."""
    return np.where(np.isnan(outcomes), np.nanmean(outcomes, axis=0), outcomes)


def require_usable_values(
    measured: Mapping[str, np.ndarray], predictors: Mapping[str, np.ndarray], mediators: Sequence[str]
) -> None:
    outcomes = mean_filled(np.column_stack(list(measured.values())))
    matrix = np.array(list(predictors.values())).reshape(len(predictors), len(outcomes)).T
    for name, values in [*zip(measured, outcomes.T, strict=True), *predictors.items()]:
        _require_ordinary_size(name, values, is_predictor=name in (*predictors, *mediators))
    require_independent_covariates(matrix, list(predictors))
    _require_independent_outcomes(outcomes, list(measured), matrix, list(predictors))


def _require_ordinary_size(name: str, values: np.ndarray, is_predictor: bool) -> None:
    size = np.abs(values).max()
    if size > _WIDEST_SCALE or 0 < size < 1 / _WIDEST_SCALE:
        raise ValueError(
            f"The values of {name!r} reach {size:.3g}, too extreme to compute with. Change its unit, or take logs."
        )
    if is_predictor and abs(values.mean()) > _FARTHEST_MEAN * values.std() and not is_constant(values):
        raise ValueError(
            f"The predictor {name!r} varies very little around {values.mean():.10g}, as a date written as a number "
            "does. Subtract a constant from it: use days since the start, say."
        )


def _require_independent_outcomes(
    outcomes: np.ndarray, names: Sequence[str], predictors: np.ndarray, predictor_names: Sequence[str]
) -> None:
    (n, p), q = outcomes.shape, predictors.shape[1]
    if constant := [name for name, flat in zip(names, is_constant(outcomes), strict=True) if flat]:
        raise ValueError(
            f"The outcome {name_some(constant)} is constant: it has one value in all {n} samples analysed. "
            "Remove it from the model."
        )
    subsets = [list(range(p))]
    if p + q >= n:  # so many outcomes are always dependent, but the likelihood only needs each pair not to be
        basis = np.linalg.qr(predictors - predictors.mean(axis=0))[0]
        centred = outcomes - outcomes.mean(axis=0)
        residuals = centred - basis @ (basis.T @ centred)
        lengths = np.linalg.norm(residuals, axis=0) + 1e-300
        closeness = np.abs(np.triu((residuals / lengths).T @ (residuals / lengths), 1))
        subsets = [[int((lengths / np.linalg.norm(centred, axis=0)).argmin())], list(divmod(closeness.argmax(), p))]
    for subset in subsets:
        if dependent := dependent_columns(np.hstack([predictors, outcomes[:, subset]])):
            involved = [*predictor_names, *(names[index] for index in subset)]
            raise ValueError(
                f"The columns {name_some(involved[index] for index in dependent)} are collinear: the outcome "
                f"{involved[dependent[-1]]!r} follows exactly from the others, as with a copy, a total, or shares "
                "that sum to one. Remove one of them from the model."
            )
