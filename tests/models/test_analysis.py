import numpy as np
import pandas as pd
import pytest
from scipy import stats

from q2_dbotu.common import results
from q2_dbotu.latent import fit_latent_model
from q2_dbotu.models import facts, tables
from q2_dbotu.study.columns import LEFT_OUT_COLUMNS
from q2_dbotu.study.facts import TakenAsLevels

FACTOR = "eta =~ y1 + y2 + y3 + y4"
SHARED = f"{FACTOR}; y1 + y2 + y3 + y4 ~ group + age"
THROUGH = f"{FACTOR}; eta ~ group + age"
ANALYTIC = {"n_resamples": 0, "score_tests": False}


def test_linear_regression_equals_least_squares(study):
    result = fit_latent_model(study, "y1 ~ group + age", **ANALYTIC)
    design = np.column_stack([study["group"] == "control", study["age"], np.ones(40)])
    estimates, (squares,), *_ = np.linalg.lstsq(design, study["y1"], rcond=None)
    errors = np.sqrt(squares / 37 * np.diag(np.linalg.inv(design.T @ design)))
    found = result.parameters.loc[["y1~group[control]", "y1~age", "y1~1"]]
    np.testing.assert_allclose(found, np.column_stack([estimates, errors, [37] * 3]))
    np.testing.assert_allclose(result.hypotheses["p-value"], 2 * stats.t.sf(np.abs(estimates / errors), 37)[:2])
    f = (40 * study["y1"].var(ddof=0) - squares) / 2 / (squares / 37)
    np.testing.assert_allclose(result.global_tests.loc[["recommended", "wald-f"], "p-value"], stats.f.sf(f, 2, 37))


def test_a_chain_of_regressions_equals_least_squares_for_each(study):
    chain = fit_latent_model(study, "y1 ~ group + age; y2 ~ y1 + group", **ANALYTIC).parameters
    for model in ("y1 ~ group + age", "y2 ~ y1 + group"):
        alone = fit_latent_model(study, model, **ANALYTIC).parameters
        np.testing.assert_allclose(chain.loc[alone.index], alone, rtol=1e-6)


def test_a_random_intercept_gives_the_paired_t_test(study):
    model = "eta =~ 1*y2 + 1*y3; y2 ~~ s*y2; y3 ~~ s*y3"
    row = fit_latent_model(study, model, hypotheses=["y2~1 - y3~1"], **ANALYTIC).hypotheses.iloc[0]
    assert (row["statistic"], row["p-value"], row["df"]) == pytest.approx((*stats.ttest_rel(study.y2, study.y3), 39))


def test_all_pairs_of_three_groups_give_tukeys_test_and_analysis_of_variance(study):
    result = fit_latent_model(study, "y2 ~ site", hypotheses=["y2~site", "y2~site[C]-y2~site[B]"], **ANALYTIC)
    groups = [values for _, values in study.groupby("site")["y2"]]
    assert list(result.hypotheses.index) == ["y2~site[B]", "y2~site[C]", "y2~site[C] - y2~site[B]"]
    tukey = stats.tukey_hsd(*groups).pvalue
    np.testing.assert_allclose(result.hypotheses["p-max"], [tukey[0, 1], tukey[0, 2], tukey[1, 2]], atol=1e-3)
    expected = stats.f_oneway(*groups).pvalue
    np.testing.assert_allclose(result.global_tests.loc[["recommended", "wald-f"], "p-value"], expected)


def test_hypotheses_take_labels_weights_and_a_right_side(study):
    model = "y1 ~ b*group + c*age"
    found = fit_latent_model(study, model, hypotheses=["b", "b + 10*c = -2", "y1 ~ group"], **ANALYTIC)
    b, c = found.parameters.loc[["y1~group[control]", "y1~age"], "estimate"]
    assert found.hypotheses["estimate"].to_dict() == pytest.approx(
        {"y1~group[control]": b, "y1~group[control] + 10*y1~age = -2": b + 10 * c + 2}
    )
    again = fit_latent_model(study, model, hypotheses=found.settings["hypotheses"], **ANALYTIC)
    pd.testing.assert_frame_equal(again.hypotheses, found.hypotheses)


@pytest.mark.parametrize("references", [{"group": "control"}, ["group = control"], "group=control"])
def test_the_reference_level_is_selectable_and_stated(study, references):
    result = fit_latent_model(study, "y1 ~ group", reference_levels=references, **ANALYTIC)
    means = study.groupby("group")["y1"].mean()
    assert result.hypotheses.loc["y1~group[case]", "estimate"] == pytest.approx(means["case"] - means["control"])
    assert list(result.variables.loc["group[case]"]) == ["covariate", "group", "case", "control", "group"]
    assert TakenAsLevels("group", "control") in result.facts
    assert result.settings["reference_levels"] == ["group=control"]


def test_a_predictor_alone_stands_for_all_of_its_effects(study):
    found = fit_latent_model(study, "y1 + y2 ~ site + age; y3 ~ y1", hypotheses=["site", "y1"], **ANALYTIC)
    assert list(found.hypotheses.index) == ["y1~site[B]", "y1~site[C]", "y2~site[B]", "y2~site[C]", "y3~y1"]


def test_a_label_for_missing_values_is_never_the_default_reference(study):
    study["smoker"] = np.resize(["yes", "no", "NA"], 40)
    assert fit_latent_model(study, "y1 ~ smoker", **ANALYTIC).settings["reference_levels"] == ["smoker=no"]


def test_levels_left_out_are_said_to_join_the_reference(study):
    result = fit_latent_model(study, "y2 ~ site[C]", **ANALYTIC)
    means = study.groupby(study["site"] == "C")["y2"].mean()
    assert result.hypotheses["estimate"].item() == pytest.approx(means[True] - means[False])
    assert facts.LevelsJoinReference(("y2~site[B]",)) in result.facts
    assert not fit_latent_model(study, "y2 ~ site", **ANALYTIC).notes


def test_a_weak_first_indicator_is_pointed_out_where_it_matters(study):
    study["noise"] = np.random.default_rng(0).standard_normal(40)
    weak = "eta =~ noise + y2 + y3 + y4"
    (note,) = fit_latent_model(study, f"{weak}; eta ~ group", **ANALYTIC).notes
    assert (note.fact.latent, note.fact.marker) == ("eta", "noise")
    assert not fit_latent_model(study, f"{weak}; noise + y2 + y3 + y4 ~ group", **ANALYTIC).notes
    assert not fit_latent_model(study, "eta =~ y2 + noise + y3 + y4; eta ~ group", **ANALYTIC).notes


def test_a_reference_level_makes_numbers_categorical(study):
    study["dose"] = np.resize([10.0, 2.0, 0.5], 40)
    result = fit_latent_model(study, "y1 ~ dose", reference_levels={"dose": "2"}, **ANALYTIC)
    assert list(result.hypotheses.index) == ["y1~dose[0.5]", "y1~dose[10]"]


def test_odd_column_names_and_numbers_as_text_work(study):
    odd = study.rename(columns={"group": "body-site", "y1": "Axis 1"}).astype(str)
    found = fit_latent_model(odd, "`Axis 1` ~ body-site + age", **ANALYTIC).hypotheses
    assert list(found.index) == ["`Axis 1`~body-site[control]", "`Axis 1`~age"]
    assert list(found.iloc[0][["outcome", "predictor"]]) == ["Axis 1", "body-site[control]"]
    np.testing.assert_allclose(found["se"], fit_latent_model(study, "y1 ~ group + age", **ANALYTIC).hypotheses["se"])


def test_implied_parameters_follow_lavaan(study):
    paths = fit_latent_model(study, "a =~ y1 + y2 + y3; b =~ y4; y5 + y6 ~ a + b", **ANALYTIC).paths
    assert set(paths.query("kind == 'covariance' and origin == 'implied'").index) == {"a~~b", "y5~~y6"}
    fixed = paths.query("status == 'fixed'")["estimate"].to_dict()
    assert fixed == {"a=~y1": 1, "b=~y4": 1, "y4~~y4": 0, "a~1": 0, "b~1": 0}


def test_ways_of_scaling_a_latent_variable_give_the_same_fit(study):
    first, second = (
        fit_latent_model(study, model, correction=False, **ANALYTIC)
        for model in (THROUGH, THROUGH.replace("y1", "NA*y1") + "; eta ~~ 1*eta")
    )
    assert first.fit["log-likelihood"] == pytest.approx(second.fit["log-likelihood"])
    np.testing.assert_allclose(first.paths["standardized"], second.paths["standardized"][first.paths.index], atol=1e-7)


def test_equality_statements_tie_and_fix_labels(study):
    written = fit_latent_model(study, "eta =~ y1 + a*y2 + b*y3 + c*y4; a == b; c == 1.5", **ANALYTIC)
    short = fit_latent_model(study, "eta =~ y1 + a*y2 + a*y3 + 1.5*y4", **ANALYTIC)
    pd.testing.assert_frame_equal(written.parameters, short.parameters)
    assert written.fit["n-free-parameters"] == len(written.parameters) - 1


def test_a_variance_at_its_boundary_is_reported(study):
    study["y3"] = study["y2"] + study["y4"] + 0.05 * study["y6"]
    result = fit_latent_model(study, "eta =~ y2 + y3 + y4; y2 + y3 + y4 ~ group", **ANALYTIC)
    assert list(result.paths.loc["y3~~y3", ["estimate", "status"]]) == [0, "boundary"]
    assert facts.VariancesAtZero(("y3~~y3",)) in result.facts
    expected = stats.ttest_ind(*(values for _, values in study.groupby("group")["y3"])).pvalue
    assert result.hypotheses.loc["y3~group[control]", "p-value"] == pytest.approx(expected)


def test_a_statement_lost_in_a_comment_is_pointed_out(study):
    result = fit_latent_model(study, "y1 ~ age # first; y2 ~ age\ny3 ~ age", **ANALYTIC)
    assert facts.StatementsInComments(("# first; y2 ~ age",)) in result.facts


@pytest.mark.parametrize("model", [SHARED, THROUGH, f"{FACTOR}; eta ~ group"])
@pytest.mark.parametrize("n_resamples", [0, 49])
def test_units_and_row_order_change_no_p_value(study, model, n_resamples):
    changed = study.assign(y1=study.y1 * 1e6, y3=study.y3 * 1e-5 + 7, age=study.age / 10 + 2000).iloc[::-1]
    first, second = (fit_latent_model(data, model, n_resamples=n_resamples) for data in (study, changed))
    assert second.parameters.loc["y3~~y3", "estimate"] * 1e10 == pytest.approx(
        first.parameters.loc["y3~~y3", "estimate"], rel=1e-3
    )
    errors = first.hypotheses["p-max-error"] + second.hypotheses["p-max-error"]
    assert ((first.hypotheses["p-max"] - second.hypotheses["p-max"]).abs() <= errors).all()
    for table, columns in [("hypotheses", ["p-value", "p-resampled"]), ("links", ["p-value", "p-resampled"])]:
        np.testing.assert_allclose(getattr(first, table)[columns], getattr(second, table)[columns], atol=1e-6)
    assert first.global_tests["p-value"].iloc[0] == pytest.approx(second.global_tests["p-value"].iloc[0], abs=1e-6)


def test_the_seed_alone_decides_the_random_parts(study):
    first, again, other = (fit_latent_model(study, THROUGH, n_resamples=99, random_seed=seed) for seed in (0, 0, 1))
    pd.testing.assert_frame_equal(first.hypotheses, again.hypotheses)
    pd.testing.assert_frame_equal(first.links, again.links)
    assert not first.links["p-resampled"].equals(other.links["p-resampled"])


@pytest.mark.parametrize("model", [SHARED, FACTOR, "y1 ~ age"])
def test_tables_always_have_their_columns(study, model):
    result = fit_latent_model(study, model, n_resamples=19)
    columns = {
        "parameters": tables.PARAMETER_COLUMNS,
        "hypotheses": tables.HYPOTHESIS_COLUMNS,
        "global_tests": results.GLOBAL_TEST_COLUMNS,
        "links": tables.LINK_COLUMNS,
        "variables": tables.VARIABLE_COLUMNS,
        "paths": tables.PATH_COLUMNS,
        "resampling": results.RESAMPLING_COLUMNS,
        "left_out": LEFT_OUT_COLUMNS,
    }
    assert {table: list(getattr(result, table).columns) for table in columns} == columns


def test_more_outcomes_than_subjects_are_fitted():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.standard_normal((12, 15)) + rng.standard_normal((12, 1))).add_prefix("y")
    outcomes = " + ".join(data)
    result = fit_latent_model(data.assign(x=np.arange(12) % 2), f"eta =~ {outcomes}; {outcomes} ~ x", n_resamples=19)
    np.testing.assert_allclose(result.hypotheses["p-value"], stats.ttest_ind(data[::2], data[1::2]).pvalue)
    assert result.links["p-resampled"].notna().all()
    assert np.isnan(result.fit["chi2"]) and np.isfinite(result.fit["aic"])


def test_an_interaction_is_the_product_of_its_columns_for_each_level(study):
    found = fit_latent_model(study, "y1 ~ site + age + site:age", hypotheses=["age:site"], **ANALYTIC)
    slopes = {site: np.polyfit(rows["age"], rows["y1"], 1)[0] for site, rows in study.groupby("site")}
    expected = {f"y1~site[{site}]:age": slopes[site] - slopes["A"] for site in "BC"}
    assert found.hypotheses["estimate"].to_dict() == pytest.approx(expected)
    assert found.variables.loc["site[C]:age", "term"] == "site:age"
    assert facts.EffectsAtBaseline(("site:age",)) in found.facts
    again = fit_latent_model(study, found.model, hypotheses=found.settings["hypotheses"], **ANALYTIC)
    pd.testing.assert_frame_equal(again.hypotheses, found.hypotheses)


def test_an_interaction_without_its_main_effect_is_pointed_out(study):
    assert facts.MainEffectsMissing(("y1~group",)) in fit_latent_model(study, "y1 ~ age + group:age", **ANALYTIC).facts


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("start(0.9)*y2 + start(-1)*y3 + y4", "y2 + y3 + y4"),
        ('y2 + equal("eta =~ y2")*y3 + y4', "k*y2 + k*y3 + y4"),
        ('k*y2 + y3 + equal("eta=~y2")*y4', "k*y2 + y3 + k*y4"),
        ('equal("eta=~y1")*y2 + y3 + y4', "1*y2 + y3 + y4"),
        ("label('k')*y2 + label(“k”)*y3 + y4", "k*y2 + k*y3 + y4"),
    ],
)
def test_lavaans_modifiers_mean_what_plain_labels_do(study, written, plain):
    first, second = (fit_latent_model(study, f"eta =~ y1 + {text}", **ANALYTIC) for text in (written, plain))
    pd.testing.assert_frame_equal(first.parameters, second.parameters)


def test_a_moderated_mediator_gets_the_errors_of_least_squares_and_no_false_misfit(study):
    study["treated"] = 1.0 * (study["group"] == "case")
    model = "y4 ~ age; y2 ~ y4; y3 ~ y2 + treated + y2:treated"
    result = fit_latent_model(study, model, correction=False, n_resamples=0)
    design = np.column_stack([np.ones(40), study["y2"], study["treated"], study["y2"] * study["treated"]])
    errors = np.sqrt(
        np.linalg.lstsq(design, study["y3"], rcond=None)[1] / 40 * np.diag(np.linalg.inv(design.T @ design))
    )
    assert list(result.hypotheses["se"].iloc[2:]) == pytest.approx(errors[1:], rel=1e-5)
    assert np.isnan([result.fit[name] for name in ("chi2", "df", "p-corrected", "cfi", "srmr")]).all()
    assert facts.NoMeasuresOfFit(("y2",)) in result.facts
    assert not result.links.index.str.contains(":").any()
