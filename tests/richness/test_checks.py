import numpy as np
import pandas as pd
import pytest

from q2_dbotu.richness import check_richness, fit_richness
from q2_dbotu.richness.checks.calibration import calibrate
from q2_dbotu.richness.checks.validation import HUNDRED, TENTH, coverage, interval_score, validate, worst_gap
from q2_dbotu.richness.models.model import RichnessModel
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.settings import MODELS
from q2_dbotu.richness.tuning import Tuner


@pytest.fixture(scope="module")
def samples(lognormal_study):
    return {name: Sample.of(counts) for name, counts in lognormal_study(100).items()}


@pytest.mark.parametrize(("model", "runs"), [("dirichlet", 1000), ("rare-counts", 500), ("dirichlet-mixture", 150)])
def test_each_model_is_calibrated_on_its_own_simulations(model, runs):
    assert calibrate(RichnessModel(model), runs).apply(worst_gap).max() < 1.7 / np.sqrt(runs)


@pytest.mark.parametrize("split", [TENTH, HUNDRED])
def test_the_default_holds_on_held_out_reads(samples, split):
    scores = validate(samples, RichnessModel(), split)
    assert len(scores) == 100
    assert coverage(scores["new-features"])[-1] > 0.84
    assert coverage(scores["unseen-share"])[-1] > 0.8


def test_one_dirichlet_predicts_too_few_and_the_mixture_does_better(samples):
    some = dict(list(samples.items())[:30])
    single, mixture = (validate(some, RichnessModel(name), TENTH) for name in MODELS[1:])
    assert coverage(single["new-features"])[-1] < 0.3 < 0.6 < coverage(mixture["new-features"])[-1]
    assert (single["estimate"] < single["truth"]).all()


def test_the_interval_score_is_the_width_plus_twenty_times_the_miss():
    scores = pd.DataFrame({"lower": [2, 2, 2], "upper": [6, 6, 6], "truth": [1, 4, 9]})
    assert interval_score(scores).tolist() == pytest.approx([24, 4, 64])


@pytest.mark.parametrize("concentration", [0.1, 1.0])
def test_auto_finds_the_concentration_and_cleans_nothing_where_the_model_is_true(table_of, concentration):
    rng = np.random.default_rng(0)
    study = {f"s{at}": rng.multinomial(2000, rng.dirichlet(np.full(150, concentration))) for at in range(30)}
    model = fit_richness(table_of(study), model="dirichlet", concentration="auto", cleaning="auto").model
    assert (model.concentration, model.cleaning) == (concentration, 0)


def test_cross_validated_tuning_beats_the_defaults_where_they_fail(samples):
    folds = Tuner(dict(list(samples.items())[:25]), RichnessModel("dirichlet"), "auto", "auto").cross_validate()
    assert folds["fold"].value_counts().tolist() == [5] * 5
    assert (folds["cleaning"] > 0).all()
    assert worst_gap(folds["tuned"]) < worst_gap(folds["untuned"]) - 0.3


def test_a_denoised_table_is_never_thinned(table_of, lognormal_study):
    table = table_of({name: counts[counts > 1] for name, counts in lognormal_study(4).items()})
    checks = check_richness(fit_richness(table), 10)
    assert checks.validation.empty
    assert checks.cross_validation[["tuned", "untuned"]].isna().all(axis=None)


def test_the_slower_checks_use_fewer_samples(table_of, lognormal_study):
    checks = check_richness(fit_richness(table_of(lognormal_study(17, 900))), 10)
    sizes = checks.validation.loc["rare-counts"].groupby("split").size().to_dict()
    assert sizes == {"half of the reads": 17, "a tenth of the reads": 17, "100 reads": 12}
    assert set(checks.validation.loc["dirichlet"].groupby("split").size()) == {12}
    assert checks.estimates.groupby(level="model").size().to_dict() == {
        "rare-counts": 17,
        "dirichlet": 12,
        "dirichlet-mixture": 12,
    }


def test_simulated_rank_curves_enclose_data_that_follow_the_model(table_of):
    rng = np.random.default_rng(0)
    table = table_of({f"s{at}": rng.multinomial(3000, rng.dirichlet(np.full(400, 0.1))) for at in range(6)})
    curves = check_richness(fit_richness(table), 10).rank_curves
    inside = curves["observed"].between(curves["simulated-lower"] - 1e-9, curves["simulated-upper"] + 1e-9)
    assert inside.groupby("model").mean().min() > 0.7


def test_failed_samples_are_not_checked(table_of, lognormal_study):
    table = table_of({"blank": [2], "failed": [30, 9, 1], **lognormal_study(2)})
    assert sorted(check_richness(fit_richness(table, depth=1000), 10).sample_ids) == ["s0", "s1"]
