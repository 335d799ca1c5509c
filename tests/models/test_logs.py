import re

import biom
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from q2_dbotu.latent import fit_latent_model
from q2_dbotu.models import facts
from q2_dbotu.models.setup.logs import have_short_tails
from q2_dbotu.stats.measures.flips import Evidence
from q2_dbotu.stats.measures.scores import linear_scores

ANALYTIC = {"n_resamples": 0, "score_tests": False}


@pytest.fixture
def skewed():
    quantiles = stats.norm.ppf((np.arange(20) + 0.5) / 20)
    columns = {"crp": np.exp(np.r_[quantiles, quantiles]) + np.repeat([0, 1.8], 20), "group": np.repeat(["a", "b"], 20)}
    return pd.DataFrame(columns).rename("s{:02}".format)


@pytest.mark.parametrize(
    ("written", "name", "function"),
    [
        ("log(crp)", "log(crp)", np.log),
        ("log2( `crp` )", "log2(crp)", np.log2),
        ("log10(crp+0.5)", "log10(crp + 0.5)", lambda values: np.log10(values + 0.5)),
        ("log(`C protein`)", "log(`C protein`)", np.log),
    ],
)
def test_a_logarithm_is_the_column_transformed(skewed, written, name, function):
    data = skewed.assign(**{"C protein": skewed["crp"]})
    found = fit_latent_model(data, f"{written} ~ group", hypotheses=[f"{written}~group"], **ANALYTIC)
    first, second = function(skewed["crp"]).groupby(skewed["group"]).mean()
    assert found.hypotheses["estimate"].to_dict() == pytest.approx({f"{name}~group[b]": second - first})
    again = fit_latent_model(data, found.model, hypotheses=found.settings["hypotheses"], **ANALYTIC)
    assert again.hypotheses.equals(found.hypotheses) and found.settings["features"] == []


def test_a_predictor_can_be_a_logarithm_and_missing_values_stay_missing(skewed):
    data = skewed.assign(y=np.random.default_rng(0).normal(size=40), crp=[None, *skewed["crp"][1:]])
    found = fit_latent_model(data, "y ~ b*log(crp); half := log(exp(b)) / 2", **ANALYTIC).hypotheses["estimate"]
    slope = np.polyfit(np.log(skewed["crp"][1:]), data["y"][1:], 1)[0]
    assert found.to_dict() == pytest.approx({"y~log(crp)": slope, "half": slope / 2})


def test_a_fold_change_is_estimated_and_not_tested_against_zero(skewed):
    model, crp = "log(crp) ~ b*group[b]; fold := exp(b)", skewed["crp"]
    found = fit_latent_model(skewed, model, **ANALYTIC)
    assert list(found.hypotheses.index) == ["log(crp)~group[b]"]
    assert found.parameters.loc["fold", "estimate"] == pytest.approx(stats.gmean(crp[20:]) / stats.gmean(crp[:20]))


@pytest.mark.parametrize("lowest", [0, -3])
def test_a_value_without_a_logarithm_is_named_with_a_remedy_that_works(skewed, lowest):
    skewed.loc["s07", "crp"] = lowest
    with pytest.raises(ValueError, match=f"'crp' is {lowest} at its lowest.*'s07'") as caught:
        fit_latent_model(skewed, "log(crp) ~ group")
    remedy = re.search(r"write (log\(.*?\))", str(caught.value))[1]
    assert np.isfinite(fit_latent_model(skewed, f"{remedy} ~ group", **ANALYTIC).data[remedy]).all()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("log(cpr) ~ group", "no column 'cpr'.*crp"),
        ("crp ~ log(group)", "Only numbers have logarithms"),
        ("log(ASV1) ~ group", "already a log2 abundance"),
    ],
)
def test_a_logarithm_of_something_else_is_refused(skewed, model, message):
    table = biom.Table(np.full((2, 40), 900), ["ASV1", "ASV2"], list(skewed.index))
    with pytest.raises(ValueError, match=message):
        fit_latent_model(skewed, model, table=table)


def test_an_effect_that_a_long_tail_leaves_open_is_refused_and_a_logarithm_settles_it(skewed):
    data = skewed.assign(ph=np.random.default_rng(0).normal(size=40))
    with pytest.raises(ValueError, match=r"outcome 'crp' is too skewed.*Write log\(crp\) instead"):
        fit_latent_model(data, "crp + ph ~ group")
    assert fit_latent_model(data, "log(crp) + ph ~ group").hypotheses["p-resampled"].iloc[0] < 0.01
    with_finding = fit_latent_model(data.assign(ph=data["ph"] + 5 * (data["group"] == "b")), "crp + ph ~ group")
    assert facts.NeedLogarithms(("crp",), ("log(crp)",)) in with_finding.facts


def test_an_outcome_of_zeros_and_ones_is_said_to_be_a_straight_line(skewed):
    data = skewed.assign(ill=1 * (skewed["crp"] > 1))
    found = fit_latent_model(data, "ill + log(crp) ~ group", score_tests=False)
    assert facts.BinaryOutcomes(("ill",)) in found.facts
    assert found.hypotheses["estimate"].iloc[0] == pytest.approx(np.diff(data.groupby("group")["ill"].mean()).item())


def test_features_and_outcomes_piled_at_either_end_have_short_tails():
    smooth = np.arange(20.0)
    outcomes = np.c_[smooth, smooth, smooth.clip(min=8), smooth.clip(max=12)]
    assert have_short_tails(list("abcd"), outcomes, ["b"]).tolist() == [False, True, True, True]


def test_nobody_is_advised_to_adjust_for_the_models_own_columns_under_other_names():
    rng, dose = np.random.default_rng(0), np.linspace(1, 5, 40)
    crp, richness, age = dose + rng.uniform(size=(3, 40))
    bounds = {"richness-lower": richness - 1, "richness-upper": richness + 1}
    data = pd.DataFrame({"dose": dose, "crp": crp, "richness": richness, "age": age} | bounds)
    for model in ("log(crp) + richness ~ dose", "crp + log(richness) ~ log2(dose)"):
        result = fit_latent_model(data, model, n_resamples=0, score_tests=False)
        assert [each.column for each in result.design.associated] == ["age"]


def test_skewed_pairs_are_asked_for_logarithms_although_their_differences_are_symmetric():
    values = np.exp(stats.norm.ppf((np.arange(20) + 0.5) / 20))
    data = pd.DataFrame({"y": np.r_[values, values[::-1] + 2.1], "visit": np.repeat(["pre", "post"], 20)})
    data["who"] = [f"m{at % 20}" for at in range(40)]
    assert stats.ttest_rel(data["y"][:20], data["y"][20:]).pvalue < 0.01
    with pytest.raises(ValueError, match=r"log\(y\)"):
        fit_latent_model(data, "y ~ visit", subject="who")
    assert fit_latent_model(data, "log(y) ~ visit", subject="who").hypotheses["p-resampled"].item() < 0.01


@pytest.mark.parametrize("model", ["y ~ visit", "y ~ visit; z ~ 1; y ~~ 0*z"], ids=["as fitted", "refitted"])
def test_a_model_allows_for_skewed_pairs_as_least_squares_does(model):
    visit, who = np.repeat([0, 1], 12), np.tile(np.arange(12), 2)
    values = np.exp(stats.norm.ppf((np.arange(12) + 0.5) / 12))
    y = np.r_[2 * values, values[::-1] + 30]
    data = pd.DataFrame({"y": y, "z": np.sin(np.arange(24)), "visit": visit, "who": who})
    expected = Evidence(linear_scores(np.c_[np.ones(24), visit], y[:, None], who)[0])
    assert expected.sides.inflations[0] > 3
    found = fit_latent_model(data, model, subject="who", n_resamples=99).hypotheses
    assert found["robust-statistic"].item() == pytest.approx(expected.statistics.item(), rel=0.05)
