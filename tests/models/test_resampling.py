import numpy as np
import pandas as pd
import pytest
from scipy import stats

from q2_dbotu.latent import fit_latent_model
from q2_dbotu.models import facts
from q2_dbotu.models.inference import family
from q2_dbotu.study.facts import TheseSubjectsAlone, TooFewSubjects, UnitOfReplication

FACTOR = "eta =~ y2 + y3 + y4 + y5"
SHARED = f"{FACTOR}; y2 + y3 + y4 + y5 ~ group + age"
THROUGH = f"{FACTOR}; eta ~ group + age"


@pytest.fixture(scope="module")
def large():
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.standard_normal((1500, 1)) + 0.7 * rng.standard_normal((1500, 6))).add_prefix("y")
    return data.assign(group=np.arange(1500) % 2, age=rng.normal(40, 10, 1500))


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize(
    ("model", "hypotheses"),
    [
        (SHARED, ["y2~group - y3~group", "y4~age", "y2~1"]),
        (THROUGH, None),
        (SHARED, ["eta=~y3 = 1", "y2~~y2 = 0.5"]),
        ("y2 ~ a*y3 + group; y3 ~ b*y4; d := a*b", ["y2~group", "d = 0.45"]),
    ],
)
def test_resampling_agrees_with_the_formulas_on_large_normal_data(large, model, hypotheses, missing):
    data = large.copy()
    data[["y2", "y3"]] = data[["y2", "y3"]].mask(np.random.default_rng(0).random((1500, 2)) < missing)
    result = fit_latent_model(data, model, hypotheses=hypotheses, score_tests=False)
    found = result.hypotheses
    assert (result.verdict_column, result.resampling["failed"].sum()) == ("p-resampled", 0)
    np.testing.assert_allclose(found["p-resampled"], found["p-max"], atol=0.07)
    for side in ("lower", "upper"):
        assert ((found[side] - found[f"analytic-{side}"]).abs() < 0.35 * found["se"]).all()


def test_the_robust_statistic_is_welchs_or_students_whichever_is_smaller(large):
    small = np.arange(1500) < 300
    data = pd.DataFrame({"wider": large["y2"] * (1 + 2 * small), "narrower": large["y3"] / (1 + 2 * small)})
    found = fit_latent_model(data.assign(small=small), "wider + narrower ~ small", n_resamples=1).hypotheses
    welch, student = (stats.ttest_ind(data[small], data[~small], equal_var=pooled)[0] for pooled in (False, True))
    assert list(found["robust-statistic"]) == pytest.approx([welch[0], student[1]], rel=0.005)


def test_skipping_the_refits_of_least_squares_changes_nothing(study, monkeypatch):
    quick = fit_latent_model(study, SHARED, score_tests=False).hypotheses
    monkeypatch.setattr(family, "as_shared_design", lambda *_: None)
    refitted = fit_latent_model(study, SHARED, score_tests=False).hypotheses
    columns = ["robust-statistic", "p-resampled", "lower", "upper"]
    np.testing.assert_allclose(refitted[columns], quick[columns], atol=0.005)


@pytest.mark.parametrize("model", ["y2 ~ group", THROUGH, "y2 + y3 + y4 + y5 ~ b*group"])
def test_an_interval_excludes_zero_exactly_when_its_verdict_is_a_finding(study, model):
    seen = set()
    for seed, shift in enumerate(np.linspace(0, 1.6, 12)):
        data = study.copy()
        data.loc[data["group"] == "case", ["y2", "y3", "y4", "y5"]] += shift
        found = fit_latent_model(data, model, score_tests=False, n_resamples=59, random_seed=seed).hypotheses
        assert ((found["lower"] < found["estimate"]) & (found["estimate"] < found["upper"])).all()
        assert list(found["p-resampled"] <= 0.05) == list((found["lower"] > 0) | (found["upper"] < 0))
        seen.add(found["p-resampled"].iloc[0] <= 0.05)
    assert seen == {True, False}


def test_strong_effects_do_not_narrow_the_intervals(study):
    data = study.copy()
    data.loc[data["group"] == "case", ["y2", "y3", "y4", "y5"]] += 50
    null, strong = (
        fit_latent_model(each, SHARED, hypotheses=["group"]).fit["critical-value"] for each in (study, data)
    )
    assert strong == pytest.approx(null, rel=0.04)


def test_copies_of_a_subjects_sample_add_no_evidence(study):
    copies = pd.concat([study.assign(mouse=study.index)] * 3, ignore_index=True)
    once = fit_latent_model(study, "y1 + y2 ~ group + age").hypotheses
    thrice = fit_latent_model(copies, "y1 + y2 ~ group + age", subject="mouse")
    columns = ["robust-statistic", "p-resampled", "lower", "upper"]
    np.testing.assert_allclose(thrice.hypotheses[columns], once[columns], rtol=1e-6)
    assert UnitOfReplication("mouse", 40) in thrice.facts


def test_repeated_subjects_must_be_named_or_disowned(study):
    data = study.assign(mouse_id=np.arange(40) // 2)
    with pytest.raises(ValueError, match="subject='mouse_id'"):
        fit_latent_model(data, "y1 ~ group")
    assert UnitOfReplication(None, 40) in fit_latent_model(data, "y1 ~ group", independent=True).facts


def test_five_subjects_give_no_finding(study):
    result = fit_latent_model(study.assign(cage=np.arange(40) % 5), "y1 ~ group", subject="cage")
    assert TooFewSubjects("the hypotheses", 5, "cage") in result.facts
    assert result.hypotheses["p-resampled"].item() > 0.06
    assert list(result.hypotheses.iloc[0][["lower", "upper"]]) == [-np.inf, np.inf]


def test_too_few_resamples_leave_the_verdict_to_the_analytic_tests(study):
    result = fit_latent_model(study, SHARED, n_resamples=5)
    assert (result.verdict_column, result.link_verdict_column) == ("p-max", "")
    assert result.global_tests.loc["recommended", "method"] == "Wilks' test"
    assert facts.TooFewResamples() in result.facts


def test_the_joint_test_finds_a_contrast_that_no_single_outcome_shows(study):
    study["y2"] += 0.6 * (study["group"] == "case")
    study["y3"] -= 0.6 * (study["group"] == "case")
    result = fit_latent_model(study, SHARED, hypotheses=["group"], score_tests=False)
    assert result.global_tests.loc["recommended", "p-value"] < 0.05 < result.hypotheses["p-resampled"].min()


@pytest.mark.parametrize("model", ["y2 + y3 + y4 ~ group", f"{FACTOR}; eta ~ group"])
@pytest.mark.parametrize("level", ["blank", "mock"])
def test_a_level_with_one_sample_sways_no_other_test(study, model, level):
    outcomes = ["y2", "y3", "y4", "y5"]
    study.loc[study["group"] == "case", outcomes] += 1.2
    study.loc["s39", "group"] = level
    study.loc["s39", outcomes] -= 8
    result, without = (fit_latent_model(each, model, score_tests=False) for each in (study, study.drop("s39")))
    assert result.global_tests["p-value"].iloc[0] < 0.02 > without.global_tests["p-value"].iloc[0]
    columns, lone = ["lower", "upper"], result.hypotheses.drop(without.hypotheses.index)
    np.testing.assert_allclose(result.hypotheses.drop(lone.index)[columns], without.hypotheses[columns], atol=0.2)
    assert facts.Untestable(tuple(lone.index)) in result.facts
    assert lone[["p-resampled", *columns]].drop_duplicates().values.tolist() == [[1, -np.inf, np.inf]]


def test_a_distant_lone_sample_leaves_a_factors_critical_value_near_students():
    rng, group, criticals = np.random.default_rng(0), np.array([*"ab" * 10, "mock"]), []
    for _ in range(8):
        data = pd.DataFrame(rng.normal(rng.normal(-8 * (group == "mock"))[:, None], 0.7, (21, 3)), columns=list("xyz"))
        result = fit_latent_model(data.assign(group=group), "f =~ x + y + z; f ~ group", score_tests=False)
        criticals.append(result.fit["critical-value"])
    assert np.mean(criticals) == pytest.approx(stats.t.isf(0.025, 18), abs=0.08)


def test_nothing_is_found_against_a_lone_reference(study):
    study.loc["s39", ["group", "y1"]] = ["mock", 50]
    result = fit_latent_model(study, "y1 ~ group", reference_levels={"group": "mock"}, score_tests=False)
    assert {*result.hypotheses["p-resampled"], result.global_tests["p-value"].iloc[0]} == {1}
    others = ["y1~group[case] - y1~group[control]", "y1~age"]
    result = fit_latent_model(study, "y1 ~ group + age", reference_levels={"group": "mock"}, hypotheses=others)
    assert np.isfinite(result.hypotheses["lower"]).all()


def test_labels_nested_in_a_tested_column_and_subjects_as_covariates_are_pointed_out(study):
    data = study.assign(plot=[f"p{number // 4}" for number in range(40)])

    def cautions(data, model="y1 ~ group + age", **options):
        found = fit_latent_model(data, model, n_resamples=0, score_tests=False, **options).facts
        return [each for each in found if isinstance(each, TheseSubjectsAlone)]

    with pytest.raises(ValueError, match="subject='plot'"):
        cautions(data)
    for options in ({"subject": "plot"}, {"independent": True}, {"hypotheses": ["age"]}):
        assert cautions(data, **options) == []
    assert cautions(data.rename(columns={"plot": "mouse"}), "y1 ~ age + mouse") == [TheseSubjectsAlone("mouse")]


def test_score_tests_find_a_missing_covariance_effect_and_cross_loading():
    rng = np.random.default_rng(0)
    a, b, shared, x = rng.standard_normal((4, 150))
    data = pd.DataFrame(
        np.c_[a, a + x / 2, a + shared, a, b + shared, b, b, b + a] + 0.5 * rng.standard_normal((150, 8))
    )
    model = "a =~ y0 + y1 + y2 + y3; b =~ y4 + y5 + y6 + y7; a + b ~ x"
    result = fit_latent_model(data.add_prefix("y").assign(x=x), model)
    assert result.link_verdict_column == "p-resampled"
    assert set(result.links.query("`p-resampled` <= 0.01").index) == {"y2~~y4", "y1~x", "a=~y7"}


def test_a_link_to_a_new_column_has_the_score_statistic_of_regression(study):
    links = fit_latent_model(study, "y1 ~ age", links=["y1~group"], n_resamples=0).links
    residuals = [
        values - np.polyval(np.polyfit(study.age, values, 1), study.age)
        for values in (study.y1, 1.0 * (study.group == "control"))
    ]
    assert links.loc["y1~group[control]", "statistic"] == pytest.approx(40 * np.corrcoef(residuals)[0, 1] ** 2)


def test_unidentified_links_are_left_out_and_listed(study):
    study["months"] = 12 * study["age"]
    links = ["y2~~y3", "eta~age", "y2~months", "y2~site[B]"]
    result = fit_latent_model(study, "eta =~ y2 + y3 + y4; y2 + y3 + y4 ~ age", links=links, n_resamples=19)
    assert list(result.links.index) == ["y2~site[B]"]
    assert list(result.left_out.query("kind == 'link'")["id"]) == links[:3]


def test_too_many_links_are_skipped_with_a_reason():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.standard_normal((60, 46)) + 2 * rng.standard_normal((60, 1))).add_prefix("y")
    result = fit_latent_model(data, "eta =~ " + " + ".join(f"1*{name}" for name in data))
    assert result.links.empty
    assert facts.TooManyLinks(1035, 1000) in result.facts


@pytest.mark.parametrize("seed", [19, 29])
def test_a_maximum_that_only_many_starts_reach_is_no_finding(seed):
    """Pure noise, whose best fit happens to follow an indicator that differs between the groups."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.standard_normal((20, 9)) + 0.5 * rng.standard_normal((20, 1))).add_prefix("y")
    model = f"eta =~ {' + '.join(data)}; eta ~ x"
    result = fit_latent_model(data.assign(x=np.arange(20) % 2), model, score_tests=False, n_resamples=99)
    assert result.hypotheses["p-resampled"].item() == result.global_tests.loc["recommended", "p-value"] > 0.05


def test_the_global_test_of_skewed_outcomes_is_the_one_that_allows_for_skew(study):
    data = study.assign(y2=np.exp(study["y2"] / 2), y3=np.exp(study["y3"]))
    result = fit_latent_model(data, "y2 + y3 ~ group", score_tests=False)
    overall = result.global_tests.loc["recommended"]
    assert (overall["method"].split()[0], overall["p-value"]) == ("Max-test", result.hypotheses["p-resampled"].min())
