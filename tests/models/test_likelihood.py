"""Analytic derivatives against numerical ones, and fits against a general optimiser."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from q2_dbotu.latent import fit_latent_model
from q2_dbotu.models.fit.likelihood import Likelihood
from q2_dbotu.models.setup.specification import specify
from q2_dbotu.models.setup.syntax import parse_model
from q2_dbotu.models.setup.variables import Predictor, Variables, find_roles
from q2_dbotu.study.coding import Term

MODELS = [
    "a =~ y1 + y2 + y3; b =~ y4 + l*y5 + l*y6; b ~ a + x; a ~ z; y2 ~~ y5; y3 ~ x",
    "y1 ~ y2 + x; y2 ~ y1 + z; y1 ~~ y2",
    "a =~ 1*y1 + 1*y2 + 2*y3; y1 + y2 ~ b*x; y1 ~~ s*y1; y2 ~~ s*y2; y1 + y2 ~ m*1",
]


def structure_of(text):
    parsed = parse_model(text)
    roles = find_roles(parsed.relations)
    covariates = tuple(Predictor((Term(name),)) for (name,) in roles.covariates)
    return specify(parsed, Variables(roles.outcomes, roles.latents, covariates)).structure


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("missing", [0, 0.3])
def test_gradient_and_hessian_match_differences(model, missing):
    rng, structure = np.random.default_rng(0), structure_of(model)
    design = np.column_stack([np.ones(30), rng.standard_normal((30, structure.n_columns - 1))])
    outcomes = rng.standard_normal((30, structure.n_outcomes))
    outcomes[:, 1:][rng.random((30, structure.n_outcomes - 1)) < missing] = np.nan
    likelihood = Likelihood(structure, design, outcomes)
    theta = rng.uniform(0.2, 0.5, structure.n_parameters) + structure.is_variance
    steps = 1e-6 * np.eye(len(theta))
    point = structure.at(np.vstack([theta, theta + steps, theta - steps]))
    values, (gradient, hessian, _) = likelihood.discrepancy(point), likelihood.derivatives(point)

    residuals = outcomes - design @ point.mean[0].T
    densities = [
        stats.multivariate_normal(cov=point.omega[0][np.ix_(seen, seen)]).logpdf(row[seen])
        for row, seen in zip(residuals, ~np.isnan(outcomes), strict=True)
    ]
    assert likelihood.logarithm(values[0]) == pytest.approx(sum(densities))
    np.testing.assert_allclose(gradient[0], np.subtract(*np.split(values[1:], 2)) / 2e-6, atol=1e-7)
    np.testing.assert_allclose(hessian[0], np.subtract(*np.split(gradient[1:], 2)) / 2e-6, atol=1e-6)


def best_one_factor_likelihood(outcomes, rng):
    n, p = outcomes.shape
    sample = np.cov(outcomes.T, bias=True)

    def loss(theta):
        omega = np.outer(theta[:p], theta[:p]) + np.diag(theta[p:])
        inverse = np.linalg.inv(omega)
        slope = inverse - inverse @ sample @ inverse
        return np.linalg.slogdet(omega)[1] + np.sum(inverse * sample), np.r_[2 * slope @ theta[:p], np.diag(slope)]

    bounds = [(None, None)] * p + [(1e-7, None)] * p
    starts = [np.r_[rng.standard_normal(p), rng.uniform(0.1, 1, p)] for _ in range(12)]
    best = min(optimize.minimize(loss, start, jac=True, bounds=bounds).fun for start in starts)
    return -n / 2 * (best + p * np.log(2 * np.pi))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("blocks", [True, False], ids=["blocks", "no-factor"])
def test_no_random_start_finds_a_better_fit(blocks, seed):
    rng = np.random.default_rng(seed)
    outcomes = rng.standard_normal((20, 9)) + 1.5 * blocks * np.repeat(rng.standard_normal((20, 3)), 3, axis=1)
    data = pd.DataFrame(outcomes).add_prefix("y")
    result = fit_latent_model(data, "eta =~ " + " + ".join(data), score_tests=False)
    assert result.fit["log-likelihood"] >= best_one_factor_likelihood(outcomes, rng) - 1e-6
    assert (result.paths.query("kind == 'variance'")["estimate"] >= 0).all()
