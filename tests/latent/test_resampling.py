import numpy as np
import pandas as pd
import pytest

from q2_dbotu.latent import fit_latent_model
from q2_dbotu.latent.fit import optimizer
from q2_dbotu.latent.fit.estimation import Estimator

FACTOR = "eta =~ y2 + y3 + y4 + y5"
SHARED = f"{FACTOR}; y2 + y3 + y4 + y5 ~ group + age"


@pytest.mark.parametrize(
    ("model", "hypotheses", "method"),
    [
        (SHARED, None, "Freedman-Lane permutation"),
        (SHARED, ["y2~group - y3~group", "y4~age"], "Freedman-Lane permutation"),
        (f"{FACTOR}; eta ~ group + age", ["eta~group"], "Freedman-Lane permutation"),
        (f"{FACTOR}; eta ~ group + age", None, "parametric bootstrap"),
        (f"{FACTOR}; eta ~ group; y3 ~ group", ["y3~group"], "parametric bootstrap"),
        (SHARED, ["eta=~y3 = 1"], "parametric bootstrap"),
        (SHARED, ["y2~1"], "parametric bootstrap"),
        (SHARED, ["y2~group + y3~age"], "parametric bootstrap"),
        ("y2 ~ y3 + group; y3 ~ group", ["y2~group"], "parametric bootstrap"),
    ],
)
def test_resampling_agrees_with_the_corrected_max_test_on_normal_data(study, model, hypotheses, method):
    result = fit_latent_model(study, model, hypotheses=hypotheses, score_tests=False)
    assert list(result.resampling.loc["hypotheses"]) == [method, 999, 0]
    assert result.verdict_column == "p-resampled"
    assert method in result.global_tests.loc["recommended", "method"]
    np.testing.assert_allclose(result.hypotheses["p-resampled"], result.hypotheses["p-max"], atol=0.07)


def test_a_strong_covariate_does_not_weaken_the_adjustment_of_another():
    rng = np.random.default_rng(2)
    age = rng.standard_normal(60)
    data = pd.DataFrame(rng.standard_normal((60, 6)) + 20 * age[:, None]).add_prefix("y")
    model = f"{' + '.join(data)} ~ group + age"
    true_ones = [f"{name}~group" for name in data]
    data = data.assign(group=np.arange(60) % 2, age=age)
    among_all = fit_latent_model(data, model).hypotheses.loc[true_ones, "p-resampled"]
    assert (among_all > fit_latent_model(data, model, hypotheses=true_ones).hypotheses["p-max"] - 0.03).all()


def test_too_few_resamples_leave_the_verdict_to_the_analytic_tests(study):
    result = fit_latent_model(study, SHARED, n_resamples=5)
    assert (result.verdict_column, result.link_verdict_column) == ("p-max", "")
    assert result.global_tests.loc["recommended", "method"] == "Wilks' test"


@pytest.mark.parametrize("steps", [0, 3])
def test_failed_refits_are_counted_and_left_out(study, monkeypatch, steps):
    refit = Estimator.refit

    def hurried(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(optimizer, "_MOST_STEPS", steps)
            return refit(*arguments)

    monkeypatch.setattr(Estimator, "refit", hurried)
    result = fit_latent_model(study, f"{FACTOR}; eta ~ group + age", n_resamples=199)
    failed = result.resampling["failed"]
    assert (failed > 10).all()
    assert f"{failed['hypotheses']} of the 199 refits for the hypotheses failed" in result.notes[0]
    counts = result.hypotheses["p-resampled"] * (200 - failed["hypotheses"])
    np.testing.assert_allclose(counts, counts.round())
    assert counts.isna().all() == (result.verdict_column == "p-max")


def test_score_tests_find_a_missing_covariance_and_a_missing_effect(study):
    study[["y2", "y3"]] += 1.5 * np.random.default_rng(0).standard_normal((40, 1))
    result = fit_latent_model(study, "eta =~ y1 + y2 + y3 + y4 + y5 + y6; eta ~ group", n_resamples=199)
    assert result.link_verdict_column == "p-resampled"
    assert set(result.links.query("`p-resampled` <= 0.05").index) == {"y2~~y3", "y1~group[control]"}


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
    assert "Score tests were skipped: there are 1,035 candidate links, and the limit is 1,000." in result.choices


@pytest.mark.parametrize("seed", [19, 29])
def test_a_maximum_that_only_many_starts_reach_is_no_finding(seed):
    """Pure noise, whose best fit lies at another maximum than the one that the permutations' single start finds."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.standard_normal((20, 9)) + 0.5 * rng.standard_normal((20, 1))).add_prefix("y")
    model = f"eta =~ {' + '.join(data)}; eta ~ x"
    result = fit_latent_model(data.assign(x=np.arange(20) % 2), model, score_tests=False, n_resamples=99)
    assert result.hypotheses["p-resampled"].item() == result.global_tests.loc["recommended", "p-value"] > 0.2
