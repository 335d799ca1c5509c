import numpy as np
import pandas as pd
import pytest

from q2_dbotu.latent import fit_latent_model
from q2_dbotu.models import facts
from q2_dbotu.models.fit.estimation import maximize
from q2_dbotu.models.fit.likelihood import Likelihood
from q2_dbotu.models.setup.structure import Cell, Structure

OUTCOMES = ["y1", "y2", "y3", "y4"]


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("model", ["y1 + y2 ~ group", "f =~ y2 + y3 + y4; f ~ group", "y2 ~ y3; y1 ~ y2 + group"])
def test_a_subject_with_many_samples_counts_about_once(study, model, missing):
    rng = np.random.default_rng(0)
    study.loc[rng.random(40) < missing, "y2"] = np.nan
    data = study.assign(mouse=study.index).iloc[np.r_[:40, [1] * 30, [20] * 30]].reset_index(drop=True)
    data.loc[40:, OUTCOMES] += 0.01 * rng.normal(size=(60, 4))
    once = fit_latent_model(study, model, score_tests=False).hypotheses
    found = fit_latent_model(data, model, subject="mouse", score_tests=False)
    for column in ("estimate", "lower", "upper"):
        assert ((found.hypotheses[column] - once[column]).abs() < 0.35 * once["se"]).all()
    assert facts.SubjectsWeighted() in found.facts
    assert found.hypotheses["analytic-estimate"].equals(found.parameters["estimate"][found.hypotheses.index])


def test_a_change_is_measured_within_subjects_when_the_lowest_drop_out():
    rng = np.random.default_rng(0)
    levels = np.sort(rng.normal(0, 5, 30))
    mouse, week = np.r_[:30, 15:30], np.repeat([0, 1], [30, 15])
    data = pd.DataFrame({"mouse": mouse, "week": week, "y": levels[mouse] + 0.3 * rng.normal(size=45)})
    (test,) = fit_latent_model(data, "y ~ week", subject="mouse").hypotheses.to_dict("records")
    assert test["lower"] < 0 < test["upper"] < 1 < test["analytic-estimate"]


def test_weights_are_copies_of_samples_also_with_missing_values():
    rng = np.random.default_rng(0)
    design, outcomes = np.c_[np.ones(30), rng.normal(size=30)], rng.normal(size=(30, 2)) + rng.normal(size=(30, 1))
    outcomes[:10, 1] = np.nan
    copies = np.r_[[4] * 5, [1] * 25]
    cells = [
        Cell(False, 0, 2),
        Cell(False, 1, 2),
        Cell(False, 1, 3),
        Cell(True, 0, 0),
        Cell(True, 0, 1),
        Cell(True, 1, 1),
    ]
    structure, weights = Structure(2, 2, 2, cells), copies / copies.mean()
    weighted = Likelihood(structure, *(np.sqrt(weights)[:, None] * each for each in (design, outcomes)), weights)
    copied = Likelihood(structure, design.repeat(copies, axis=0), outcomes.repeat(copies, axis=0))
    assert maximize(weighted).theta == pytest.approx(maximize(copied).theta, abs=1e-5)


@pytest.mark.parametrize(
    ("model", "hypotheses"),
    [
        ("y1 + y2 ~ group + age + group:age", None),
        ("f =~ NA*y2 + y3 + y4; f ~~ 1*f; f ~ age + site", None),
        ("y2 ~ a*age; y3 ~ b*y2 + y2:age + age; d := a*b", ["d"]),
        ("y1 ~ 0*1 + age", None),
        ("y1 + y2 ~ 0.01*age", ["y1~1", "y1~~y2"]),
    ],
)
def test_any_kind_of_hypothesis_has_an_interval_that_agrees_with_its_weighted_test(study, model, hypotheses):
    data = study.assign(mouse=np.repeat(np.arange(20), [1, 1, 1, 5] * 5))
    found = fit_latent_model(data, model, hypotheses=hypotheses, subject="mouse", score_tests=False).hypotheses
    assert ((found["lower"] < found["estimate"]) & (found["estimate"] < found["upper"])).all()
    assert ((found["p-resampled"] <= 0.05) == (found["lower"] * found["upper"] > 0)).all()
    assert ((found["estimate"] - found["analytic-estimate"]).abs() < 2 * found["se"]).all()
