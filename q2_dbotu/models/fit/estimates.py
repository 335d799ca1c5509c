"""Parameters with their covariance matrix, before any correction."""

from dataclasses import dataclass

import numpy as np

from q2_dbotu.models.fit.likelihood import Likelihood
from q2_dbotu.models.fit.matrices import invert, invert_information

_ROUNDING = 1e-10  # as a share of what complete data would tell about a parameter


@dataclass(frozen=True)
class Estimates:
    """`undetermined` marks the parameters about which the data say nothing."""

    theta: np.ndarray
    covariance: np.ndarray
    undetermined: np.ndarray

    def variances(self, contrasts: np.ndarray) -> np.ndarray:
        return np.einsum("ck,ck->c", contrasts @ self.covariance, contrasts)

    def df(self, contrasts: np.ndarray) -> np.ndarray:
        """Uncorrected statistics are taken as normal."""
        return np.full(len(contrasts), np.inf)


def inverse_information(likelihood: Likelihood, theta: np.ndarray, observed: bool) -> Estimates:
    """Return a maximum with the inverse of its expected information, or of the `observed` one.

    Values missing at random call for the observed one (Kenward and Molenberghs 1998). At a boundary it need not be
    positive definite, and the expected one stands in.
    """
    point = likelihood.structure.at(theta[None])
    if observed:
        _, hessian, if_complete = likelihood.derivatives(point)
        told = np.abs(np.diag(hessian[0])) > _ROUNDING * np.diag(if_complete[0])
        information = likelihood.information(point) if np.isnan(invert(hessian)[1]).any() else hessian
        information = information * np.outer(told, told)
    else:
        information = likelihood.information(point)
    (covariance,), (undetermined,) = invert_information(len(likelihood.design) * information)
    return Estimates(theta, covariance, undetermined)
