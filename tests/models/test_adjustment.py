import numpy as np
import pandas as pd
import pytest

from q2_dbotu.latent import fit_latent_model
from q2_dbotu.models import facts

FACTOR = "f =~ x1 + x2 + x3"
ANALYTIC = {"n_resamples": 0, "score_tests": False}


@pytest.fixture(scope="module")
def data():
    """Age acts on y only through the factor."""
    rng = np.random.default_rng(0)
    age, site = rng.normal(size=2000), rng.choice(list("ABC"), 2000)
    f, g = 0.6 * age + 0.8 * rng.normal(size=(2, 2000))
    columns = {f"x{at}": (f if at < 4 else g) + 0.8 * rng.normal(size=2000) for at in range(1, 7)}
    return pd.DataFrame(columns).assign(age=age, site=site, y=0.7 * f + rng.normal(size=2000))


def linked(results):
    return next((each.parameters for each in results.facts if isinstance(each, facts.LatentPredictorsLinked)), ())


def test_a_covariate_gets_no_credit_for_a_latent_predictors_effect(data):
    found, written, lavaans = (
        fit_latent_model(data, f"{FACTOR}; y ~ f + age{more}", **ANALYTIC) for more in ("", "; f ~ age", "; f ~ 0*age")
    )
    assert found.hypotheses["estimate"].to_dict() == pytest.approx({"y~f": 0.7, "y~age": 0}, abs=0.06)
    pd.testing.assert_frame_equal(found.parameters.sort_index(), written.parameters.sort_index(), atol=1e-6)
    assert lavaans.hypotheses.loc["y~age", "p-max"] < 0.001
    assert (linked(found), linked(written), linked(lavaans)) == (("f~age",), (), ())
    assert any("lavaan doesn't" in each and "f ~ 0*age" in each for each in found.choices)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("y ~ f + site + age + site:age", {"f~site", "f~age", "f~site:age"}),
        ("y ~ f + 0*age", set()),
        ("y ~ f + age; x1 + x2 + x3 ~ age", set()),
        ("y ~ f + x4; x4 ~ age", {"f~age", "x4~~f"}),
        ("y ~ f + x4; x4 ~ f", set()),
        ("g =~ x4 + x5 + x6; y ~ f + g; g ~ age", {"f~age", "f~~g"}),
        ("g =~ x4 + x5 + x6; y ~ g + age; g ~ f", {"g~age", "f~age"}),
    ],
)
def test_only_missing_and_identified_links_are_added(data, model, expected):
    assert set(linked(fit_latent_model(data[:200], f"{FACTOR}; {model}", **ANALYTIC))) == expected


def test_an_added_link_is_tested_only_by_its_own_name(data):
    for hypothesis, expected in (("age", "y~age"), ("f~age", "f~age")):
        found = fit_latent_model(data, f"{FACTOR}; y ~ f + age", hypotheses=[hypothesis], **ANALYTIC)
        assert list(found.hypotheses.index) == [expected]
