"""Measures of fit, as lavaan defines them for a model with intercepts and fixed covariates."""

import numpy as np
from scipy import special

from q2_dbotu.models.fit.fitted import Fitted
from q2_dbotu.models.fit.likelihood import Likelihood
from q2_dbotu.models.fit.matrices import invert

MEASURES = ("chi2", "df", "p-value", "p-corrected", "cfi", "tli", "rmsea", "srmr", "aic", "bic")

_MOST_STEPS = 1_000
_SETTLED = 1e-6  # in log-likelihood
_SINGULAR = 1e-5  # an outcome's residual spread given the others, as a share of its own


def measure_fit(fitted: Fitted) -> dict[str, float]:
    """Compare a fit with the saturated model, and with one of unrelated outcomes. What can't be had is NaN.

    The χ² has its distribution only if the samples are independent, so otherwise there is no p-value.
    """
    likelihood, point, log_likelihood = fitted.likelihood, fitted.point, fitted.best.log_likelihood
    structure, outcomes = likelihood.structure, likelihood.outcomes
    (n, p), k = outcomes.shape, structure.n_parameters
    used = sorted({cell.column - structure.n_variables for cell in structure.cells} & set(range(structure.n_columns)))
    design, mean, omega = likelihood.design[:, used], point.mean[0][:, used], point.omega[0]
    df = p * (p + 1) // 2 + p * len(used) - k
    measures = {"aic": 2 * k - 2 * log_likelihood, "bic": k * np.log(n) - 2 * log_likelihood}
    measures["df"] = df if fitted.is_linear else np.nan
    if fitted.is_linear and (saturated := _saturated(likelihood, design, mean, omega)):
        best_mean, best_omega, best = saturated
        chi2 = max(2 * (best - log_likelihood), 0) if df else 0
        unrelated = -np.sum(np.isfinite(outcomes) * (np.log(2 * np.pi * np.nanvar(outcomes, axis=0)) + 1)) / 2
        measures |= _against_baseline(chi2, df, 2 * (best - unrelated), p * (p - 1) // 2 + p * (len(used) - 1))
        measures |= {
            "chi2": chi2,
            "rmsea": np.sqrt(max(chi2 - df, 0) / (max(df, 1) * n)),
            "srmr": _srmr(_joint(design, best_mean, best_omega), _joint(design, mean, omega)),
        }
        if df and not fitted.is_clustered:
            # Bartlett's (1950) factor: in a small study the χ² is far too large.
            shrunk = 1 - (len(used) + (2 * p + 5) / 6 + 2 * (structure.n_variables - p) / 3) / n
            measures |= {"p-value": special.chdtrc(df, chi2), "p-corrected": special.chdtrc(df, chi2 * max(shrunk, 0))}
    return {name: float(measures[name]) if name in measures else np.nan for name in MEASURES}


def _saturated(
    likelihood: Likelihood, design: np.ndarray, mean: np.ndarray, omega: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float] | None:
    """Return the free regression's coefficients, Ω and log-likelihood by EM, or None if it has no maximum."""
    (n, p), solver, spreads, last = likelihood.outcomes.shape, np.linalg.pinv(design), np.sqrt(np.diag(omega)), np.inf
    if likelihood.is_complete:
        residuals = likelihood.outcomes - design @ (mean := (solver @ likelihood.outcomes).T).T
        omega = residuals.T @ residuals / n
    for _ in range(_MOST_STEPS):
        precision, (pivots,) = invert(omega[None])
        if not (pivots > _SINGULAR * np.minimum(spreads, np.sqrt(np.abs(np.diag(omega))))).all():
            return None
        if likelihood.is_complete:
            return mean, omega, likelihood.logarithm(np.log(pivots).sum() + p / 2)
        loss = likelihood.patterns.loss(precision)
        residuals = np.where(likelihood.patterns.absent, 0, likelihood.outcomes - design @ mean.T)
        (weighted,) = loss.weigh(residuals[None])
        discrepancy = np.log(pivots).sum() + (loss.log_determinants[0] + np.vdot(weighted, residuals) / 2) / n
        if n * (last - discrepancy) < _SETTLED:
            return mean, omega, likelihood.logarithm(discrepancy)
        expected = weighted @ omega
        step = solver @ expected
        expected -= design @ step
        mean, omega, last = mean + step.T, (expected.T @ expected + omega @ loss.total()[0] @ omega) / n, discrepancy
    return None


def _against_baseline(chi2: float, df: int, baseline_chi2: float, baseline_df: int) -> dict[str, float]:
    misfit = max(chi2 - df, 0)
    cfi = 1 - misfit / max(misfit, baseline_chi2 - baseline_df) if misfit else 1
    tli = 1 - (chi2 / df - 1) / (baseline_chi2 / baseline_df - 1) if df and baseline_df else 1
    return {"cfi": cfi, "tli": tli}


def _joint(design: np.ndarray, mean: np.ndarray, omega: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the means and the covariance matrix of the outcomes and covariates together."""
    values = np.hstack([design @ mean.T, design[:, 1:]])
    centred = values - values.mean(axis=0)
    covariance = centred.T @ centred / len(design)
    covariance[: len(omega), : len(omega)] += omega
    return values.mean(axis=0), covariance


def _srmr(found: tuple[np.ndarray, np.ndarray], implied: tuple[np.ndarray, np.ndarray]) -> float:
    spreads = np.sqrt(np.diag(found[1]))
    covariances = ((found[1] - implied[1]) / np.outer(spreads, spreads))[np.triu_indices(len(spreads))]
    return np.sqrt(np.mean(np.r_[covariances, (found[0] - implied[0]) / spreads] ** 2))
