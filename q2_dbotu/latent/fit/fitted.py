"""One data set's fit and correction, and the errors for models that have none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from q2_dbotu.latent.fit.correction import CorrectedEstimates, Estimates, corrected_estimates, uncorrected_estimates
from q2_dbotu.latent.fit.estimation import Estimator, Fit, unidentified_parameters
from q2_dbotu.latent.model.hypotheses import Hypothesis
from q2_dbotu.latent.model.specification import Specification
from q2_dbotu.messages import name_some

_NAMES_SHOWN = 30


@dataclass(frozen=True)
class Fitted:
    estimator: Estimator
    outcomes: np.ndarray
    best: Fit
    uncorrected: Estimates
    corrected: CorrectedEstimates


def fit_and_correct(estimator: Estimator, outcomes: np.ndarray) -> Fitted:
    best = estimator.fit(outcomes)
    if not best.converged:
        n, p = outcomes.shape
        cause = (
            f"There are too few subjects, {n}, for the covariances among {p} outcomes: join the outcomes by a latent "
            "variable, use fewer, or add subjects."
            if p > n - estimator.design.shape[1]
            else f"The model may be too complex for {n} subjects, or its fixed values and constraints may contradict "
            "the data. Remove a latent variable, a covariance or a constraint, and check the outcomes' units."
        )
        raise ValueError(f"The fit didn't converge from any starting values. {cause}")
    uncorrected = uncorrected_estimates(estimator, best.point).first()
    return Fitted(estimator, outcomes, best, uncorrected, corrected_estimates(estimator, best.point, outcomes))


def require_identified(model: Specification) -> None:
    positions = unidentified_parameters(model.structure)
    if positions is None:
        raise ValueError(
            "The model's fixed values leave some outcomes no variation of their own, so it can fit no data. Free a "
            "variance that is fixed at zero, or a coefficient in a loop of regressions."
        )
    if len(positions):
        names = model.names(positions)
        listed = ", ".join(names[:_NAMES_SHOWN]) + (
            f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
        )
        raise ValueError(
            f"The model is not identified: no data could tell the values of {listed} apart. Remove or fix one of "
            "them. A latent variable on its own needs three indicators and one fixed loading or variance, and a "
            "covariate can act on a latent variable or on all of its indicators, but not on both."
        )


def require_determined(tested: Sequence[Hypothesis], model: Specification, fitted: Fitted) -> None:
    undetermined = fitted.uncorrected.undetermined | fitted.corrected.undetermined
    if lost := [each.name for each in tested if each.weights[undetermined].any()]:
        raise ValueError(
            f"These data can't test {name_some(lost)}: the model is not identified at its best fit, where "
            f"{name_some(model.names(np.flatnonzero(undetermined)))} can't be told apart. That happens when a latent "
            "variable's indicators are hardly correlated. Simplify the model, or put the covariates on the outcomes."
        )
