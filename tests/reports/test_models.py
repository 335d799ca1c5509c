import hashlib
import io
from itertools import combinations
from pathlib import Path

import biom
import numpy as np
import pandas as pd
import pytest

from q2_dbotu.latent import fit_latent_model
from q2_dbotu.reports.latent import write_latent_report
from q2_dbotu.reports.models.findings import read_findings
from q2_dbotu.reports.models.layout import BOX_WIDTH, Edge, lay_out
from q2_dbotu.reports.models.summary import answers, on_samples

CHARTS = ["forest", "by-group", "p-values", "diagram"]
SAMPLES = [f"s{number}" for number in range(24)]
PATIENT = np.arange(24) % 2 == 1
LATENT_TESTS = Path(__file__).parent.parent / "models"
REFERENCE_CASES = {
    **{path.parent.name: (path.with_name("data.tsv"), path) for path in LATENT_TESTS.glob("cases/*/model.txt")},
    **{path.stem: (path.with_name("complete.tsv"), path) for path in LATENT_TESTS.glob("lavaan/*.txt")},
}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(24, 1)) + 0.5 * rng.normal(size=(24, 4)), SAMPLES, list("abcd"))
    frame["a"] -= 3 * PATIENT
    return frame.assign(group=np.where(PATIENT, "Patient", "Control"), age=rng.normal(size=24))


@pytest.fixture(scope="module")
def fitted(data):
    return fit_latent_model(data, "f =~ a + b + c + d; a + b + c + d ~ group + age", n_resamples=199)


def test_each_predictor_is_answered_in_sentences_and_drawn(open_report, tmp_path, fitted, width):
    write_latent_report(tmp_path, fitted)
    report = open_report(tmp_path, width)
    assert report.assert_charts_drawn() == CHARTS
    report.assert_fits_width()
    summary, (estimate, lower) = report.text("#summary"), fitted.hypotheses.iloc[0][["estimate", "lower"]]
    assert "evidence of an effect of group on 1 of the 4 outcomes tested: a (smallest adjusted p = 0.005)" in summary
    assert "no evidence of an effect of age on any of the 4 outcomes" in summary
    assert f"a is {-estimate:.3g} lower in Patient than in Control (95% interval of the effect: {lower:.3g}" in summary
    assert f"p = {fitted.fit['p-corrected']:.2g}; CFI {fitted.fit['cfi']:.2f}" in summary
    assert {"f", "a", "age"} < set(report.chart_texts("diagram"))
    assert sum(text.endswith("*") for text in report.chart_texts("diagram")) == 1
    assert list(report.rows("tests")[0].values())[:2] == ["group (Patient) on a", "a~group[Patient]"]
    assert "A linear latent variable model was fitted to 24 samples" in report.text("#methods-text")[:100]
    assert "no evidence that the model lacks any of the 6 links" in report.text("#link-verdict")


def test_a_chosen_predictor_or_test_is_drawn_and_the_download_agrees(open_report, tmp_path, fitted):
    write_latent_report(tmp_path, fitted)
    report = open_report(tmp_path)
    report.page.select_option("#effects", label="Effects of age")
    expected = fitted.hypotheses.query("predictor == 'age'")["estimate"]
    assert report.traces("forest")[0]["x"] == pytest.approx(expected.tolist())
    assert "Effects of age" in report.save_svg("forest")
    report.search("tests", "b~age")
    assert report.traces("by-group")[0]["x"] == pytest.approx(fitted.data["age"].tolist(), rel=1e-4)
    assert "b by age" in report.save_svg("by-group")
    saved = pd.read_csv(io.StringIO(report.download("tests.tsv")), sep="\t", index_col=0)
    assert saved["upper"].to_dict() == pytest.approx(fitted.hypotheses["upper"].to_dict())


@pytest.mark.parametrize(
    ("model", "sentence", "charts"),
    [
        ("f =~ b + c + d", "no hypothesis was tested", ["by-group", "diagram"]),
        ("a ~ group", "There is evidence of the effect tested, group (Patient) on a", CHARTS),
        ("d ~ site[C]", "in C than in A and B together", CHARTS),
        ("a ~ group + age + group:age", "than in Control, with age at zero or the reference level", CHARTS),
        ("a ~ u*group; b ~ v*a + group; through := u*v", "There is evidence that through differs from zero", CHARTS),
        ("a ~ b + group; b ~ a + age; c ~ age; b ~~ 0*c", "The model misses part", CHARTS),
    ],
)
def test_other_shapes_of_model(open_report, tmp_path, data, model, sentence, charts):
    write_latent_report(tmp_path, fit_latent_model(data.assign(site=np.resize(list("ABC"), 24)), model, n_resamples=0))
    report = open_report(tmp_path)
    assert report.assert_charts_drawn() == charts
    assert sentence in report.text("#summary")


def test_findings_come_first_and_samples_not_chosen_are_not_called_missing(data):
    results = fit_latent_model(data, "a ~ age + group", where=f"id != '{data.index[0]}'", n_resamples=0)
    assert answers(read_findings(results))[0].startswith("There is evidence of an effect of group")
    assert "1 sample left out" in on_samples(results) and "issing" not in on_samples(results)


def test_subjects_missing_values_and_unbounded_intervals_are_told(open_report, tmp_path, data):
    study = data.assign(a=data["a"].iloc[:20], age=data["age"].iloc[1:], cage=np.arange(24) % 5)
    write_latent_report(tmp_path, fit_latent_model(study, "a + b ~ age", subject="cage", hypotheses=["a~age"]))
    report = open_report(tmp_path)
    assert report.assert_charts_drawn() == CHARTS
    for fact in ("23 samples come from 5 subjects", "missing outcomes (4)", "1 sample left out", "-∞ to ∞"):
        assert fact in report.text("#summary")
    assert ("AIC" in report.text("main"), "CFI" in report.text("main")) == (True, False)
    for fact in ("full-information", "(CR2)", "999 resamples", "Kline P"):
        assert fact in report.text("#methods-text")


def test_features_have_short_labels_and_one_p_value_but_the_download_has_all(open_report, tmp_path, data):
    ids = [hashlib.md5(bytes([number])).hexdigest() for number in range(30)]
    table = biom.Table(np.random.default_rng(0).poisson(100, (30, 24)), ids, SAMPLES)
    write_latent_report(tmp_path, fit_latent_model(data, f"{ids[0]} ~ group; a ~ {ids[0]} + {ids[1]}", table=table))
    report = open_report(tmp_path)
    assert report.assert_charts_drawn() == CHARTS
    assert ids[0][:8] in report.chart_texts("diagram")
    assert ids[0] not in report.text("#summary") + report.text("#tests")
    assert ("Adjusted p" in report.text("#tests"), "Bonferroni" in report.text("#tests")) == (True, False)
    report.search("tests", ids[1])
    assert f"a~{ids[1][:8]}" in report.text("#tests")
    saved = pd.read_csv(io.StringIO(report.download("tests.tsv")), sep="\t", index_col=0)
    assert saved.loc[f"a~{ids[1]}", ["p-value", "p-bonferroni", "p-max", "p-resampled"]].notna().all()


def test_users_text_stays_text(open_report, tmp_path, data, awkward_names):
    study = data.rename(columns=dict(zip("abcd", awkward_names[:4], strict=True)))
    study["group"] = np.where(PATIENT, *awkward_names[4:6])
    write_latent_report(tmp_path, fit_latent_model(study, f"`{'` + `'.join(awkward_names[:4])}` ~ group"))
    report = open_report(tmp_path)
    assert awkward_names[0] in report.text("#summary")
    assert set(awkward_names[1:4]) < set(report.chart_texts("diagram"))
    assert "\t'=1+1\t" in report.download("tests.tsv")


@pytest.mark.parametrize("case", sorted(REFERENCE_CASES))
def test_no_number_in_the_diagram_covers_another_text(open_report, tmp_path, case):
    data, model = REFERENCE_CASES[case]
    options = {"n_resamples": 0, "score_tests": False, "independent": True}
    results = fit_latent_model(pd.read_csv(data, sep="\t"), model.read_text(), **options)
    write_latent_report(tmp_path, results)
    texts = open_report(tmp_path, 375).page.locator("#diagram .annotation-text")
    boxes = texts.evaluate_all("texts => texts.map(text => text.getBoundingClientRect().toJSON())")
    drawn = results.paths.query("kind not in ('intercept', 'variance') and estimate != 0")
    assert len(boxes) == len(drawn) + len(results.variables)
    for a, b in combinations(boxes, 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


@pytest.mark.parametrize("seed", range(30))
def test_in_any_graph_a_number_touches_its_own_line_only_and_no_line_crosses_a_box(seed):
    rng, names = np.random.default_rng(seed), list("abcdefgh")
    edges = [Edge(*rng.choice(names, 2, replace=False), rng.random() < 0.7) for _ in range(rng.integers(1, 16))]
    placed = lay_out(dict.fromkeys(names, 30), [], edges, on_right=[], ports=True)
    steps = np.linspace(0, 1, 40)[:, None, None]
    lines = [(curve[:-1] + steps * np.diff(curve, axis=0)).reshape(-1, 2) for curve in placed.curves]

    def touching(centre, half_size):
        return [place for place, line in enumerate(lines) if (np.abs(line - centre) < half_size).all(axis=1).any()]

    assert [touching(centre, (15, 7)) for centre in placed.numbers] == [[place] for place in range(len(edges))]
    assert not any(touching((box.x, box.y), (BOX_WIDTH / 2 - 0.1, box.height / 2)) for box in placed.boxes.values())


def test_an_interaction_is_told_as_a_change_of_an_effect(data):
    result = fit_latent_model(data, "a ~ group + age + group:age", hypotheses=["group:age"], n_resamples=0)
    assert "each predictor changes the other's effect by" in " ".join(answers(read_findings(result)))
