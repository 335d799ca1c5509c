"""Standard errors and degrees of freedom, with the small-sample correction of Ozenne et al. (2020).

Maximum likelihood underestimates Ω by Ψ, the mean variance of the fitted values. The correction iterates Ω = Ω⁰ + Ψ
together with each outcome's effective sample size, n minus its generalised leverage (Wei, Hu and Fung 1998).
"""

from dataclasses import dataclass

import numpy as np

from q2_dbotu.models.fit.estimates import Estimates
from q2_dbotu.models.fit.forms import absorbed_columns
from q2_dbotu.models.fit.likelihood import Likelihood, Moments, gradient_by_cell, information_by_cell, weigh
from q2_dbotu.models.fit.matrices import invert, invert_information, matrix_power
from q2_dbotu.models.setup.structure import Point, Slopes, Structure, flip
from q2_dbotu.stats.resampling import chunk_sizes

_MOST_ROUNDS = 500
_COMPARABLE_UNITS = 100
_TOLERANCE = 1e-7
_LEAST_LEFT = 0.5  # of the shares' product: their sum falls to nothing where few values are observed
_ROUNDING = 1e-4  # a change below this that no longer shrinks is rounding in an ill-conditioned information


@dataclass(frozen=True)
class CorrectedEstimates(Estimates):
    """Corrected estimates, with the corrected Ω and what Satterthwaite's approximation needs.

    `structure`, `point` and `design` are those of the conditional form of the model.
    `pooled` tells that the outcomes' effective sample sizes were too uneven to use, and were replaced by their mean.
    """

    omega: np.ndarray
    effective_sizes: np.ndarray
    pooled: bool
    structure: Structure
    point: Point
    design: np.ndarray
    slopes: Slopes
    precision: np.ndarray

    def df(self, contrasts: np.ndarray) -> np.ndarray:
        """Return Satterthwaite's degrees of freedom for each row of `contrasts`: 2 (cᵀVc)² / Var(cᵀVc)."""
        directions = contrasts @ self.covariance
        cells_each = 4 * len(self.structure.owners) * max(self.structure.n_paths, self.structure.n_variables)
        parts = np.array_split(directions, max(1, len(chunk_sizes(len(directions), cells_each))))
        gradients = np.vstack([self._information_gradients(part) for part in parts])
        spread = np.einsum("ck,ck->c", gradients @ self.covariance, gradients)
        with np.errstate(divide="ignore", invalid="ignore"):  # a variance that depends on no estimate has infinite df
            return 2 * np.einsum("ck,ck->c", directions, contrasts) ** 2 / np.maximum(spread, 0)

    def _information_gradients(self, directions: np.ndarray) -> np.ndarray:
        """Return the gradient of wᵀ I(θ) w for each direction w."""
        structure, n = self.structure, len(self.design)
        u, v, z = slopes = self.slopes
        precision, shares = self.precision, self.effective_sizes / n
        weighted = weigh(precision, shares)
        along = directions[:, structure.owners]
        scaled = u * along[:, None, :]
        mean_rate, omega_rate = scaled @ flip(z), scaled @ flip(v)
        omega_rate = omega_rate + flip(omega_rate)

        # wᵀ I w / n = tr(Ṁᵀ W Ṁ xx) + ½ tr(H Ω̇ W Ω̇) depends on θ through W, and through the rates Ṁ and Ω̇.
        mean_moment = mean_rate @ (self.design.T @ self.design / n)
        by_precision = mean_moment @ flip(mean_rate) + 0.5 * (
            omega_rate @ weighted @ omega_rate + weigh(omega_rate @ precision @ omega_rate, shares)
        )
        by_omega = -precision @ by_precision @ precision
        gradients = gradient_by_cell(slopes, np.zeros(mean_rate.shape), by_omega)
        by_rate = weighted @ omega_rate @ precision
        curvature = structure.curvature(self.point, 2 * precision @ mean_moment, (by_rate + flip(by_rate)) / 2)
        paths = structure.n_paths
        gradients[:, :paths] += np.einsum("cae,ce->ca", curvature, along)
        gradients[:, paths:] += np.einsum("cae,ca->ce", curvature[:, :, paths:], along[:, :paths])
        return n * structure.pool(gradients)


def corrected_estimates(likelihood: Likelihood, estimate: np.ndarray) -> CorrectedEstimates:
    """Correct a fit as if its data were complete, with any missing values at their expectations.

    Two steps of the published algorithm, a least-squares fit and a matrix root, depend on the outcomes' units. They
    are done here on standardised outcomes, so that no standard error or degree of freedom does. The variances that
    are returned in `theta` come from the published, unweighted fit, unless the units differ so much that
    the larger outcomes would swamp the smaller.
    """
    structure, design = likelihood.structure, likelihood.design
    fitted = structure.at(estimate[None])
    n, p = likelihood.outcomes.shape
    moments = Moments.of(likelihood.expected_residuals(fitted), design)
    spreads = np.sqrt(np.diag(fitted.omega[0]))
    units = np.outer(spreads, spreads)
    variances = _VarianceFit(structure, fitted, units)

    # This start is the fixed point when all columns are absorbed, as in least squares.
    sizes = np.full(p, float(n - absorbed_columns(structure).sum()))
    omega, pooled, change = fitted.omega[0] * n / sizes[0], False, np.inf
    for _ in range(_MOST_ROUNDS):
        point = structure.at(variances.refit(omega))
        slopes, precision = structure.slopes(point), invert(omega[None])[0]
        information = structure.pool_both(information_by_cell(slopes, precision, moments.xx, sizes / n))
        (covariance,), (undetermined,) = invert_information(n * information)
        by_cell = covariance[np.ix_(structure.owners, structure.owners)]
        (u,), _, (z,) = slopes
        bias = u @ (by_cell * (z.T @ moments.xx @ z)) @ u.T

        with_design = spreads[:, None] * (_residual_rescaling(omega / units, bias / units) / spreads) @ moments.yx[0]
        new_sizes = n * (1 - _mean_leverage(slopes, precision[0], by_cell, bias, with_design))
        pooled = pooled or not _usable(new_sizes, omega / units)
        if pooled:
            new_sizes = np.full(p, n - n * np.sum(bias * precision) / p)
        new_omega = fitted.omega[0] + bias
        last, change = change, max(np.abs((new_omega - omega) / units).max(), np.abs(new_sizes - sizes).max() / n)
        if change < _TOLERANCE or last <= change < _ROUNDING:
            comparable = spreads.max() < _COMPARABLE_UNITS * spreads.min()
            (theta,) = (_VarianceFit(structure, fitted, np.ones((p, p))) if comparable else variances).refit(omega)
            return CorrectedEstimates(
                theta, covariance, undetermined, omega, sizes, pooled, structure, point, design, slopes, precision
            )
        omega, sizes = new_omega, new_sizes
    raise ValueError(
        f"Too few subjects: with {n}, the small-sample correction of this model doesn't settle. "
        "Add subjects, or use fewer covariates."
    )


@dataclass(frozen=True)
class IncompleteEstimates(Estimates):
    """The correction with missing values, from the estimates of `observed` data and of `complete` data, `corrected`.

    The ratio of a contrast's variances gives the share of the sample that it has. The correction takes as many
    samples from that share as it would from the whole, so one outcome observed m times keeps m − q degrees of freedom.
    """

    observed: Estimates
    complete: Estimates
    corrected: CorrectedEstimates

    def df(self, contrasts: np.ndarray) -> np.ndarray:
        _, kept, left = _shares(contrasts, self.observed, self.complete, self.corrected)
        return np.maximum(self.corrected.df(contrasts) * left / kept, 1)


def allow_for_missing(likelihood: Likelihood, observed: Estimates, corrected: CorrectedEstimates) -> Estimates:
    structure, theta = likelihood.structure, observed.theta
    point = structure.at(theta[None])
    by_cell = information_by_cell(structure.slopes(point), point.precision, likelihood.xx)
    (covariance,), (undetermined,) = invert_information(len(likelihood.design) * structure.pool_both(by_cell))
    complete = Estimates(theta, covariance, undetermined)
    share, kept, left = _shares(np.eye(len(theta)), observed, complete, corrected)
    inflation = np.sqrt(share / left)
    shifted = theta + (corrected.theta - theta) * kept / left
    return IncompleteEstimates(
        np.where(structure.is_variance, np.maximum(shifted, 0), shifted),
        observed.covariance * np.outer(inflation, inflation),
        observed.undetermined | corrected.undetermined,
        observed,
        complete,
        corrected,
    )


def _shares(
    contrasts: np.ndarray, observed: Estimates, complete: Estimates, corrected: Estimates
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the shares of the complete data's information left by missing values, by the correction, and by both."""
    least = complete.variances(contrasts) + 1e-300
    share, kept = (least / np.maximum(each.variances(contrasts), least) for each in (observed, corrected))
    return share, kept, np.maximum(share + kept - 1, _LEAST_LEFT * share * kept)


class _VarianceFit:
    """Least squares of the variances and covariances against Ω / `units`, over its upper triangle."""

    def __init__(self, structure: Structure, fitted: Point, units: np.ndarray) -> None:
        (u,), (v,), _ = structure.slopes(fitted)
        self._structure, self._theta, self._omega = structure, structure.read(fitted), fitted.omega[0]
        self._upper = first, second = np.triu_indices(len(units))
        self._units = units[self._upper]
        self._moving = ~(structure.is_variance & (self._theta[0] == 0))
        self._moving[structure.owners[: structure.n_coefficients]] = False
        rates = structure.pool(u[first] * v[second] + v[first] * u[second])[:, self._moving] / self._units[:, None]
        lengths = np.linalg.norm(rates, axis=0) + 1e-300
        self._solver = np.linalg.pinv(rates / lengths, 1e-13) / lengths[:, None] if rates.size else rates.T

    def refit(self, omega: np.ndarray) -> np.ndarray:
        theta = self._theta.copy()
        theta[0, self._moving] += self._solver @ ((omega - self._omega)[self._upper] / self._units)
        return np.where(self._structure.is_variance, np.maximum(theta, 0), theta)


def _residual_rescaling(omega: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Return the matrix that gives residuals, whose covariance is Ω − Ψ, the covariance Ω."""
    root = matrix_power(omega, 0.5)
    return root @ matrix_power(root @ (omega - bias) @ root, -0.5) @ root


def _mean_leverage(
    slopes: Slopes, precision: np.ndarray, covariance: np.ndarray, bias: np.ndarray, with_design: np.ndarray
) -> np.ndarray:
    """Return each outcome's leverage, summed over subjects and divided by n."""
    (u,), (v,), (z,) = slopes
    pull = (precision @ with_design @ z).T
    through_omega = (u @ (covariance * (pull @ v))) * (precision @ u) + (u @ (covariance * (pull @ u))) * (
        precision @ v
    )
    # The factor 2 is lavaSearch2's, and its results are the published ones; the score's derivative has 1.
    return np.einsum("jk,jk->j", bias, precision) + 2 * through_omega.sum(axis=1)


def _usable(sizes: np.ndarray, omega: np.ndarray) -> bool:
    """Tell whether effective sample sizes keep the information well away from singular."""
    margin = weigh(invert(omega[None])[0], sizes - 0.5 * sizes.mean())
    return bool(sizes.min() > 1 and np.isfinite(invert(margin)[1]).all())
