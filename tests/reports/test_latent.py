import numpy as np
import pandas as pd
import pytest

from q2_dbotu.latent import fit_latent_model
from q2_dbotu.reports.latent import write_latent_report

CHARTS = ["forest", "by-group", "p-values", "diagram"]
SAMPLES = [f"s{number}" for number in range(24)]
PATIENT = np.arange(24) % 2 == 1


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(24, 1)) + 0.5 * rng.normal(size=(24, 4)), SAMPLES, list("abcd"))
    frame["a"] -= 3 * PATIENT
    return frame.assign(group=np.where(PATIENT, "Patient", "Control"), age=rng.normal(size=24))


def test_a_level_that_the_model_leaves_out_is_named_with_the_reference(open_report, tmp_path, data):
    sites = data.assign(site=np.resize(list("ABC"), 24), a=data["b"] + np.resize([0, 0, 9], 24))
    write_latent_report(tmp_path, fit_latent_model(sites, "a ~ site[C]", n_resamples=99))
    assert "higher in C than in A and B together" in open_report(tmp_path).text("#summary")


def test_a_fitted_model_is_answered_in_sentences_and_drawn(open_report, tmp_path, data, width):
    results = fit_latent_model(data, "f =~ a + b + c + d; a + b + c + d ~ group + age", n_resamples=99)
    write_latent_report(tmp_path, results)
    report = open_report(tmp_path, width)
    assert report.assert_charts_drawn() == CHARTS
    report.assert_fits_width()
    size = -results.hypotheses.loc["a~group[Patient]", "estimate"]
    assert f"a is {size:.3g} lower in Patient than in Control" in report.text("#summary")
    assert "The effects tested are those of age and group." in report.text("#summary")
    assert {"f", "a", "age"} < set(report.chart_texts("diagram"))
    assert "no evidence that the model lacks any of the 6 links" in report.text("#link-verdict")
    report.search("tests", "b~age")
    report.select_row("tests", 0)
    assert report.traces("by-group")[0]["x"] == pytest.approx(results.data["age"].tolist(), rel=1e-4)


@pytest.mark.parametrize(
    ("model", "sentence", "charts"),
    [
        ("f =~ b + c + d", "no hypothesis was tested", ["by-group", "diagram"]),
        ("a ~ group", "There is evidence of the effect tested, a~group[Patient]", CHARTS),
        ("f =~ b + c + d; f ~ age; a ~ f + group; b ~~ a", "at least one of the 3 effects tested", CHARTS),
    ],
)
def test_other_shapes_of_model(open_report, tmp_path, data, model, sentence, charts):
    write_latent_report(tmp_path, fit_latent_model(data, model, n_resamples=0))
    report = open_report(tmp_path)
    assert report.assert_charts_drawn() == charts
    assert sentence in report.text("#summary")


def test_a_model_says_what_it_assumed_and_that_many_samples_are_missing(open_report, tmp_path, data):
    results = fit_latent_model(data.assign(a=data["a"].iloc[:16]), "a ~ group", n_resamples=0)
    write_latent_report(tmp_path, results)
    summary = open_report(tmp_path).text("#summary")
    assert "each from a different subject" in summary
    assert "8 of the 24 samples were left out, most for having no value for 'a'" in summary
