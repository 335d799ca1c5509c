"""One data set's fit and correction, and the errors for models that have none."""

from functools import cached_property

import numpy as np

from q2_dbotu.common.messages import name_some
from q2_dbotu.models.constants import MOST_NUMBERS, MOST_RESAMPLING_WORK, WORK_OF_A_SIGN
from q2_dbotu.models.fit.clusters import corrected_sandwich, plain_sandwich
from q2_dbotu.models.fit.correction import CorrectedEstimates, allow_for_missing, corrected_estimates
from q2_dbotu.models.fit.estimates import Estimates, inverse_information
from q2_dbotu.models.fit.estimation import maximize, unidentified_parameters
from q2_dbotu.models.fit.forms import conditional_form
from q2_dbotu.models.fit.likelihood import Likelihood
from q2_dbotu.models.setup.hypotheses import Family
from q2_dbotu.models.setup.specification import Specification

_NAMES_SHOWN = 30


class Fitted:
    """The maximum of a likelihood, with its standard errors. `subjects` are codes from 0, or None without any.

    The model `is_linear` unless an interaction holds an outcome. Then the likelihood is still right, but the outcomes
    are not jointly normal given the design, so it has no expected information and no saturated model.
    """

    def __init__(self, likelihood: Likelihood, subjects: np.ndarray | None, is_linear: bool = True) -> None:
        self.likelihood, self.is_clustered, self.is_linear = likelihood, subjects is not None, is_linear
        self.subjects = np.arange(len(likelihood.design)) if subjects is None else subjects
        self.n_subjects = int(self.subjects.max()) + 1
        self.best = maximize(likelihood)
        if not self.best.converged:
            raise ValueError(f"The fit didn't converge from any starting values. {_obstacle(likelihood)}")
        self.point = likelihood.structure.at(self.best.theta[None])

    def estimates(self, correction: bool) -> Estimates:
        return self.corrected if correction else self.uncorrected

    @cached_property
    def conditional(self) -> Likelihood:
        return conditional_form(self.likelihood)

    @cached_property
    def uncorrected(self) -> Estimates:
        """The estimates with lavaan's standard errors."""
        observed = self.is_clustered or not (self.likelihood.is_complete and self.is_linear)
        estimates = inverse_information(self.likelihood, self.best.theta, observed)
        return plain_sandwich(self.likelihood, estimates, self.subjects) if self.is_clustered else estimates

    @cached_property
    def correction(self) -> CorrectedEstimates:
        """The correction for complete, independent samples, on which the others build."""
        return corrected_estimates(self.conditional, self.best.theta)

    @cached_property
    def corrected(self) -> Estimates:
        likelihood = self.conditional
        if likelihood.is_complete and not self.is_clustered:
            return self.correction
        plain = inverse_information(likelihood, self.best.theta, observed=not likelihood.is_complete)
        if self.is_clustered:
            return corrected_sandwich(likelihood, plain, self.correction.theta, self.subjects)
        return allow_for_missing(likelihood, plain, self.correction)


def require_affordable(likelihood: Likelihood, subjects: np.ndarray | None, n_tests: int, n_resamples: int) -> None:
    """Refuse, before any fitting, a job whose model and data together are too large."""
    n_subjects = len(likelihood.design) if subjects is None else int(subjects.max()) + 1
    n_parameters = likelihood.structure.n_parameters
    if not likelihood.is_complete and likelihood.cells_per_point > MOST_NUMBERS:
        raise ValueError(
            f"{np.isnan(likelihood.outcomes).sum():,} missing values are too many for a model of {n_parameters:,} "
            "parameters. Remove the outcomes that lack most, or set `missing` to 'drop'."
        )
    if subjects is not None and n_subjects > (most := int(MOST_NUMBERS / n_parameters**2)):
        raise ValueError(
            f"{n_subjects:,} subjects are too many for cluster-robust errors of {n_parameters:,} parameters: the limit "
            f"is {most:,}. Use a smaller model, or average each subject's samples."
        )
    if n_resamples > (most := int(MOST_RESAMPLING_WORK / ((n_subjects + 100) * (n_tests + WORK_OF_A_SIGN)))):
        raise ValueError(
            f"{n_resamples:,} resamples would take too long for a model and data of this size: the limit is {most:,}. "
            "Lower n_resamples, or use a smaller model."
        )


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


def require_determined(family: Family, model: Specification, fitted: Fitted) -> None:
    undetermined = fitted.uncorrected.undetermined | fitted.corrected.undetermined
    contrasts = family.at(fitted.best.theta)
    names = np.array([each.name for each in family.members])
    if lost := list(names[contrasts.matrix[:, undetermined].any(axis=1)]):
        raise ValueError(
            f"These data can't test {name_some(lost)}: the model is not identified at its best fit, where "
            f"{name_some(model.names(np.flatnonzero(undetermined)))} can't be told apart. That happens when a latent "
            "variable's indicators are hardly correlated, or an outcome is missing for a whole group. Simplify the "
            "model, or put the covariates on the outcomes."
        )
    varies = fitted.corrected.variances(contrasts.matrix) > 1e-12 * fitted.correction.variances(contrasts.matrix)
    if lost := list(names[~varies | np.isnan(contrasts.values)]):
        raise ValueError(
            f"These data can't test {name_some(lost)}: it has no standard error, as with the logarithm of a negative "
            "estimate, or an effect that only one subject tells about. Change its definition, or test another."
        )


def _obstacle(likelihood: Likelihood) -> str:
    n, p = likelihood.outcomes.shape
    n_complete = n - len(likelihood.patterns.rows)
    if p > n_complete - likelihood.design.shape[1]:
        return (
            f"There are too few subjects with every value, {n_complete}, for the covariances among {p} outcomes: join "
            "the outcomes by a latent variable, use fewer, or add subjects."
        )
    return (
        f"The model may be too complex for {n} samples, or its fixed values and constraints may contradict the data. "
        "Remove a latent variable, a covariance or a constraint, and any outcome that follows from the others."
    )
