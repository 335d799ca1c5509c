import numpy as np
import pandas as pd
import pytest
from scipy import stats

from q2_dbotu.latent import fit_latent_model
from q2_dbotu.models import facts
from q2_dbotu.models.inference import profile

SHARED = "eta =~ y1 + y2 + y3 + y4; y1 + y2 + y3 + y4 ~ group + age"
ANALYTIC = {"n_resamples": 0, "score_tests": False}


@pytest.fixture
def holed(study):
    study = study.copy()
    study.loc["s03", ["y2", "age"]], study.loc["s07", "group"], study.loc["s09", "y6"] = np.nan, " ", np.nan
    study.loc["s11", ["y1", "y2", "y3", "y4"]] = study.loc[["s12", "s30"], "y3"] = np.nan
    return study


def test_only_rows_without_a_covariate_or_any_outcome_are_left_out(holed):
    result = fit_latent_model(holed, SHARED, **ANALYTIC)
    assert result.left_out[["id", "reason"]].to_numpy().tolist() == [
        ["s03", "no value for 'age'"],
        ["s07", "no value for 'group'"],
        ["s11", "no value for 'y1', 'y2', 'y3', 'y4'"],
    ]
    assert facts.MissingValuesKept(n_values=2, n_samples=2) in result.facts
    assert result.fit["n-samples"] == len(result.data) == 37


def test_dropping_fits_the_complete_rows(holed, study):
    result = fit_latent_model(holed, SHARED, missing="drop", **ANALYTIC)
    assert list(result.left_out["id"]) == ["s03", "s07", "s11", "s12", "s30"]
    expected = fit_latent_model(study.drop(result.left_out["id"]), SHARED, **ANALYTIC)
    pd.testing.assert_frame_equal(result.hypotheses, expected.hypotheses)


def test_words_for_missing_are_empty_cells(holed):
    typed = holed.assign(y3=holed["y3"].astype(object).fillna("not collected"))
    first, second = (fit_latent_model(data, SHARED, n_resamples=19) for data in (holed, typed))
    pd.testing.assert_frame_equal(first.hypotheses, second.hypotheses)


def test_an_unrelated_outcome_keeps_the_t_test_of_its_observed_values(study):
    study["y2"] = study["y2"].mask(np.arange(40) % 4 == 0)
    row = fit_latent_model(study, "y1 + y2 ~ group; y1 ~~ 0*y2", **ANALYTIC).hypotheses.loc["y2~group[control]"]
    expected = stats.ttest_ind(*(values.dropna() for _, values in study.groupby("group")["y2"]))
    assert (-row["statistic"], row["p-value"], row["df"]) == pytest.approx((*expected, 28))


def test_dropout_at_random_biases_the_complete_rows_only():
    rng = np.random.default_rng(0)
    before = rng.standard_normal(2000)
    data = pd.DataFrame({"before": before, "after": np.where(before < 0.3, before + rng.standard_normal(2000), np.nan)})
    kept, dropped = (
        fit_latent_model(data, "before ~~ after", hypotheses=["after~1"], missing=missing).hypotheses.iloc[0]
        for missing in ("fiml", "drop")
    )
    assert dropped["upper"] < kept["lower"] < 0 < kept["upper"]
    # Errors that ignored why the values are missing would be a third smaller.
    assert kept["upper"] - kept["lower"] == pytest.approx(2 * 1.96 * kept["se"], rel=0.1)


def test_an_outcome_that_a_whole_group_lacks_is_refused_by_name(study):
    study["y2"] = study["y2"].mask(study["group"] == "control")
    with pytest.raises(ValueError, match=r"can't test 'y2~group\[control\]'"):
        fit_latent_model(study, SHARED)


@pytest.mark.parametrize("lacking", ["case", "control"])
def test_an_effect_on_an_outcome_that_a_whole_group_lacks_is_refused(study, lacking):
    study.loc[study["group"] == lacking, "y1"] = np.nan
    with pytest.raises(ValueError, match=r"can't test 'y1~group\[control\]'"):
        fit_latent_model(study, "y1 + y2 ~ group")


def test_outcomes_never_measured_together_leave_their_covariance_undetermined(study):
    odd = np.arange(40) % 2 == 1
    result = fit_latent_model(study.assign(y1=study["y1"].mask(odd), y2=study["y2"].where(odd)), "y1 + y2 ~ group")
    assert facts.Undetermined(("y1~~y2",)) in result.facts
    assert result.hypotheses["se"].between(0.1, 1).all()


def test_a_quick_refit_that_does_not_settle_gives_way_to_the_exact_one(holed, monkeypatch):
    def tested():
        result = fit_latent_model(holed, "eta =~ y1 + y2 + y3 + y4; eta ~ group", n_resamples=99, score_tests=False)
        return result.hypotheses[["robust-statistic", "lower", "upper"]].to_numpy()

    quick = tested()
    monkeypatch.setattr(profile, "_QUICK_STEPS", 0)
    assert tested() == pytest.approx(quick, rel=0.005)
