"""Simulated small studies for the latent-model benchmarks: nine outcomes, a group and a second binary covariate."""

import numpy as np
import pandas as pd

OUTCOMES = [f"y{number}" for number in range(1, 10)]
GROUP_SIZES = {36: (22, 14), 20: (12, 8)}
KINDS = ("One factor", "Weak factor", "Three blocks", "Log counts")

EFFECTS = f"{' + '.join(OUTCOMES)} ~ group + gene"
ONE_FACTOR = f"eta =~ {' + '.join(OUTCOMES)}"
THREE_FACTORS = "a =~ y1 + y2 + y3; b =~ y4 + y5 + y6; c =~ y7 + y8 + y9"
GROUP_HYPOTHESES = [f"{outcome}~group" for outcome in OUTCOMES]


def equal_correlations(value: float, size: int = 9) -> np.ndarray:
    return value + (1 - value) * np.eye(size)


def covariance(kind: str) -> np.ndarray:
    loadings, residual_sd = np.linspace(0.8, 1.1, 9), np.linspace(0.35, 0.65, 9)
    return {
        "One factor": np.outer(loadings, loadings) + np.diag(residual_sd**2),
        "Weak factor": equal_correlations(0.2),
        "Three blocks": np.kron(np.eye(3), equal_correlations(0.7, 3)),
        "Log counts": equal_correlations(0.6),
    }[kind]


def normal_study(omega: np.ndarray, n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Draw a study in which neither covariate has an effect."""
    study = pd.DataFrame(rng.standard_normal((n, 9)) @ np.linalg.cholesky(omega).T, columns=OUTCOMES)
    study["group"] = np.repeat([0.0, 1.0], GROUP_SIZES[n])
    study["gene"] = rng.permutation(np.arange(n) < 0.45 * n).astype(float)
    return study


def null_study(kind: str, n: int, rng: np.random.Generator) -> pd.DataFrame:
    study = normal_study(covariance(kind), n, rng)
    if kind == "Log counts":
        study[OUTCOMES] = np.log1p(rng.poisson(np.exp(2 * study[OUTCOMES].to_numpy() - 2.5)))
    return study
