import numpy as np
import pytest

from q2_dbotu.latent import fit_latent_model
from q2_dbotu.models.setup.definitions import bind, evaluate
from q2_dbotu.models.setup.syntax import parse_model

MEDIATION = "y1 ~ a*group; y2 ~ b*y1 + c*group; indirect := a*b; total := indirect + c"
ANALYTIC = {"n_resamples": 0, "score_tests": False}


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("a-b*c", lambda a, b, c: a - b * c),
        ("1-a-1e-1 - -b", lambda a, b, c: 1 - a - 0.1 + b),
        ("a/b/(c + k)", lambda a, b, c: a / b / (c + 2)),
        ("-a^2 + b^-c^2", lambda a, b, c: -(a**2) + b ** -(c**2)),
        ("sqrt(a)*exp(b) -\n log(abs(-c))", lambda a, b, c: np.sqrt(a) * np.exp(b) - np.log(c)),
    ],
)
def test_arithmetic_and_its_gradient_match_pythons(text, function):
    definitions = bind(parse_model(f"y ~ x; d := {text}; e := 2*d").definitions, {"a": 0, "b": 1, "c": 2, "k": 2.0}, 3)
    theta = np.random.default_rng(0).uniform(0.5, 2, (4, 3))
    values, gradients = evaluate(definitions, theta)
    np.testing.assert_allclose(values, np.outer(function(*theta.T), [1, 2]))
    numerical = [function(*(theta + step).T).imag / 1e-20 for step in 1e-20j * np.eye(3)]
    np.testing.assert_allclose(gradients[:, 1].T, 2 * np.array(numerical))


def test_an_indirect_effect_has_sobels_error_and_the_total_is_the_regression(study):
    result = fit_latent_model(study, MEDIATION, **ANALYTIC)
    (a, a_se), (b, b_se) = result.parameters.loc[["y1~group[control]", "y2~y1"], ["estimate", "se"]].to_numpy()
    assert list(result.hypotheses.index[-2:]) == ["indirect", "total"]
    for table in (result.hypotheses, result.parameters):
        assert list(table.loc["indirect", ["estimate", "se"]]) == pytest.approx([a * b, np.hypot(a * b_se, b * a_se)])
    means = study.groupby("group")["y2"].mean()
    assert result.hypotheses.loc["total", "estimate"] == pytest.approx(means["control"] - means["case"])
    assert result.global_tests.loc["wald-f", "df1"] == 3


def test_an_indirect_effect_is_as_certain_as_its_weaker_path(study):
    found = fit_latent_model(study, MEDIATION, hypotheses=["indirect", "a", "b"]).hypotheses
    product, *paths = found["robust-statistic"].abs()
    assert product == pytest.approx(min(paths), rel=0.01)
    estimate, lower, upper = found.loc["indirect", ["estimate", "lower", "upper"]]
    assert estimate - lower > 1.1 * (upper - estimate) > 0  # a product is skewed away from zero


def test_a_label_on_several_levels_defines_one_parameter_for_each(study):
    model = "y1 ~ a*site; y2 ~ b*y1 + site; indirect := a*b; gap := (a[C] - a[B])*b"
    found = fit_latent_model(study, model, hypotheses=["indirect", "gap"], **ANALYTIC).hypotheses["estimate"]
    assert list(found.index) == ["indirect[B]", "indirect[C]", "gap"]
    assert found["gap"] == pytest.approx(found["indirect[C]"] - found["indirect[B]"])


def test_a_definition_outside_its_domain_spoils_only_itself(study):
    model = f"{MEDIATION}; wrong := log(a)"
    result = fit_latent_model(study, model, hypotheses=["indirect"], n_resamples=99)
    assert result.parameters.loc["wrong"].isna().all()
    assert result.hypotheses["p-resampled"].item() == 0.01
    with pytest.raises(ValueError, match="can't test 'wrong'"):
        fit_latent_model(study, model)
