"""Results of R's lava and lavaSearch2, within the tolerances of cases/README.md."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from q2_dbotu.latent import fit_latent_model
from q2_dbotu.models.fit.fitted import Fitted
from q2_dbotu.models.fit.likelihood import Likelihood
from q2_dbotu.models.setup.specification import specify
from q2_dbotu.models.setup.study import Reading, prepare_study
from q2_dbotu.models.setup.syntax import parse_model
from q2_dbotu.models.setup.variables import find_roles

CASES = sorted(path.parent for path in (Path(__file__).parent / "cases").glob("*/expected.json"))
ORDER_DEPENDENT = {"covariate_on_latent", "latent_on_latent"}


@pytest.fixture(scope="module", params=CASES, ids=lambda path: path.name)
def case(request):
    folder = request.param
    expected = json.loads((folder / "expected.json").read_text())
    data, model = pd.read_csv(folder / "data.tsv", sep="\t", index_col=0), (folder / "model.txt").read_text()
    shared = {"hypotheses": expected["hypotheses"], "n_resamples": 0}
    return SimpleNamespace(
        data=data,
        model=model,
        expected=expected,
        loose=folder.name in ORDER_DEPENDENT,
        corrected=fit_latent_model(data, model, links=list(expected["score_tests"]["links"]), **shared),
        uncorrected=fit_latent_model(data, model, correction=False, score_tests=False, **shared),
    )


def assert_close(found, expected, atol=0.0, rtol=0.0):
    assert set(found.index) == set(expected)
    np.testing.assert_allclose(found[list(expected)], list(expected.values()), atol=atol, rtol=rtol)


def field(rows, name):
    return {key: row[name] for key, row in rows.items()}


def test_maximum_likelihood(case):
    expected, found = case.expected["ml"], case.uncorrected
    assert found.fit["log-likelihood"] == pytest.approx(expected["log_likelihood"], abs=1e-6)
    assert found.fit["n-free-parameters"] == case.expected["n_free_parameters"]
    assert_close(found.parameters["estimate"], expected["estimate"], atol=1e-5)
    assert_close(found.parameters["se"], expected["se"], atol=1e-5)
    assert found.parameters["df"].isna().all()


def test_corrected_parameters(case):
    expected, found = case.expected["corrected"], case.corrected.parameters
    assert_close(found["estimate"], expected["estimate"], atol=1e-4 if case.loose else 1e-5)
    assert_close(found["se"], expected["se"], rtol=0.01 if case.loose else 1e-4)
    assert_close(found["df"], expected["df"], rtol=0.04 if case.loose else 1e-4)


def test_corrected_covariance_and_effective_sample_sizes(case):
    parsed = parse_model(case.model)
    study = prepare_study(case.data, find_roles(parsed.relations), [], Reading())
    likelihood = Likelihood(specify(parsed, study.variables).structure, study.design, study.outcomes)
    found, expected = Fitted(likelihood, None).correction, case.expected["corrected"]
    np.testing.assert_allclose(found.omega, expected["omega"], atol=1e-5)
    sizes = pd.Series(found.effective_sizes, study.variables.outcomes)
    assert_close(sizes, expected["effective_n"], atol=2e-3 if case.loose else 1e-6)


def test_global_tests(case):
    chi2, f = (case.corrected.global_tests.loc[row] for row in ("wald-chi2", "wald-f"))
    expected = case.expected["global_test"]
    assert list(chi2[["statistic", "df1", "p-value"]]) == pytest.approx(list(expected["uncorrected"].values()), 1e-4)
    *figures, p_value = expected["corrected"].values()
    assert list(f[["statistic", "df1", "df2"]]) == pytest.approx(figures, 0.01 if case.loose else 1e-4)
    assert f["p-value"] == (pytest.approx(p_value, abs=0.005) if case.loose else pytest.approx(p_value, 1e-4))


@pytest.mark.parametrize("kind", ["uncorrected", "corrected"])
def test_hypotheses(case, kind):
    result, expected = getattr(case, kind), case.expected["tests"][kind]
    found, rows, loose = result.hypotheses, expected["hypotheses"], case.loose and kind == "corrected"
    for column in ["estimate", "se", "statistic", *(["df"] if kind == "corrected" else [])]:
        assert_close(found[column], field(rows, column), rtol=0.01 if loose else 1e-4)
    for column, name in [("p-value", "p_unadjusted"), ("p-bonferroni", "p_bonferroni")]:
        assert_close(found[column], field(rows, name), atol=0.005 if loose else 0, rtol=1e-4)
    assert_close(found["p-max"], field(rows, "p_max"), atol=0.005 if loose else 2e-3)
    assert result.fit["critical-value"] == pytest.approx(expected["critical_value"], abs=0.01)
    for column in ("lower", "upper"):
        assert_close(found[column], field(rows, column), atol=0.02 * found["se"].max())


def test_score_tests(case):
    found, rows = case.corrected.links, case.expected["score_tests"]["links"]
    assert_close(found["statistic"], field(rows, "statistic"), atol=1e-4)
    assert_close(found["p-value"], field(rows, "p_unadjusted"), atol=1e-4)
    assert_close(found["p-max"], field(rows, "p_max"), atol=3e-3)
