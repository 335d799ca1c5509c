import dataclasses
import html
import inspect
from pathlib import Path

import biom
import numpy as np
import pandas as pd
import pytest
import qiime2
from qiime2.plugin import ValidationError
from qiime2.plugin.util import transform
from qiime2.plugins import dbotu

from q2_dbotu import latent
from q2_dbotu.latent import LatentModelResults
from q2_dbotu.plugin.groups import actions
from q2_dbotu.plugin.models import actions as model_actions
from q2_dbotu.plugin.results import artifacts
from q2_dbotu.plugin.results.storage import read_results, write_results
from q2_dbotu.reports.groups import write_groups_report
from q2_dbotu.reports.latent import write_latent_report

SAVED = Path(__file__).parent / "saved"
SAMPLES = pd.Index(["001", "1e5", "NA", *(f"s{number}" for number in range(21))], name="sample-id")
FEATURES = ["k__Bacteria;p__[Thermi];__", 'a "b" c', "007", "nan", "site", "f5", "f6", "f7"]
MODEL = "# Two lines\nf =~ a + b + `c d` + e; a + b + `c d` + e ~ site\n"


def make_metadata():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(24, 1)) + rng.normal(size=(24, 4)), SAMPLES, ["a", "b", "c d", "e"])
    frame.iloc[5, 0] = np.nan
    return frame.assign(site=np.resize(["gut", "NA", "skin"], 24), batch=np.repeat(["10", "2", "3"], 8))


def make_table():
    rng = np.random.default_rng(0)
    counts = rng.poisson(200 * rng.lognormal(0, 0.3, (8, 24)) * rng.lognormal(0, 0.3, 24))
    counts[0, 2::3] *= 10
    counts[1, 1::3] = 0
    return biom.Table(counts, FEATURES, list(SAMPLES))


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    for field in dataclasses.fields(ours):
        mine, other = getattr(ours, field.name), getattr(theirs, field.name)
        if isinstance(mine, pd.DataFrame):
            loose = {"check_dtype": False, "check_index_type": False, "check_column_type": False}
            pd.testing.assert_frame_equal(mine, other, check_exact=True, **loose)
        elif field.name == "fit":
            np.testing.assert_equal(mine, other)
        else:
            assert mine == other


@pytest.fixture(scope="module")
def table():
    return qiime2.Artifact.import_data("FeatureTable[Frequency]", make_table())


@pytest.fixture(scope="module")
def metadata():
    return qiime2.Metadata(make_metadata())


@pytest.fixture(scope="module")
def compared(table, metadata):
    taxa = pd.Series({"007": "k__Bacteria; g__Dorea"}, name="Taxon").rename_axis("Feature ID")
    taxonomy = qiime2.Artifact.import_data("FeatureData[Taxonomy]", taxa)
    return dbotu.actions.compare_groups(table, metadata, "site", taxonomy, reference="gut", n_resamples=99).results


@pytest.fixture(scope="module")
def fitted(metadata):
    return dbotu.actions.fit_latent_model(metadata, MODEL, n_resamples=19).results


@pytest.mark.parametrize(("module", "name"), [(actions, "compare_groups"), (model_actions, "fit_latent_model")])
def test_actions_have_the_options_and_defaults_of_the_functions(module, name):
    def defaults(module):
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        return {
            each.name: None if each.default == () else each.default
            for each in parameters
            if each.default is not each.empty
        }

    assert defaults(module) == defaults(latent)


def test_the_pipeline_has_the_actions_options_and_gives_its_results_and_report(table, metadata, tmp_path):
    def defaults(function):
        return [(each.name, each.default) for each in inspect.signature(function).parameters.values()]

    assert defaults(actions.analyze_groups)[1:] == defaults(actions.compare_groups)
    results, report = dbotu.actions.analyze_groups(table, metadata, "e", control="fdr", n_resamples=99)
    direct = latent.compare_groups(make_table(), make_metadata(), "e", control="fdr", n_resamples=99)
    assert_same(results.view(LatentModelResults), direct)
    report.export_data(str(tmp_path))
    assert "Features by e" in (tmp_path / "index.html").read_text(encoding="utf-8")


def test_a_comparisons_metadata_merges_with_a_taxonomy(compared):
    taxonomy = pd.DataFrame(dict.fromkeys(["Taxon", "p-value", "evidence"], "x"), pd.Index(FEATURES, name="id"))
    assert compared.view(qiime2.Metadata).merge(qiime2.Metadata(taxonomy)).id_count == len(FEATURES)


def test_a_comparison_survives_saving_exactly(compared, tmp_path):
    taxonomy = pd.Series({"007": "k__Bacteria; g__Dorea"})
    direct = latent.compare_groups(
        make_table(), make_metadata(), "site", reference="gut", taxonomy=taxonomy, n_resamples=99
    )
    loaded = qiime2.Artifact.load(compared.save(str(tmp_path / "results.qza")))
    assert_same(loaded.view(LatentModelResults), direct)
    assert loaded.view(pd.DataFrame).index.equals(direct.hypotheses.index)


@pytest.mark.parametrize("options", [{"n_resamples": 19}, {"hypotheses": [], "score_tests": False}])
def test_a_fit_survives_saving_exactly(options):
    direct = latent.fit_latent_model(make_metadata(), MODEL, **options)
    assert_same(qiime2.Artifact.import_data("LatentModelResults", direct).view(LatentModelResults), direct)


def test_a_comparison_is_metadata_by_feature_id(compared):
    view = compared.view(qiime2.Metadata)
    frame = view.to_dataframe()
    assert sorted(view.ids) == sorted(FEATURES)
    assert view.get_ids("differs='yes'") == set(FEATURES[:2])
    assert view.get_ids("[skin / gut: differs]='yes' AND [skin / gut: estimate] > 3") == {FEATURES[0]}
    assert frame.loc[FEATURES[1], ["groups_comparison", "detected-in"]].tolist() == ["NA / gut", "gut only"]
    assert frame.loc["007", "groups_taxon"] == "k__Bacteria; g__Dorea"


def test_a_fit_says_why_it_is_no_metadata(fitted):
    with pytest.raises(ValueError, match="Only the results of compare-groups"):
        fitted.view(qiime2.Metadata)


def test_numbers_declared_categorical_stay_labels(table, metadata):
    (results,) = dbotu.actions.compare_groups(table, metadata, "site", covariates=["batch"], n_resamples=0)
    assert results.view(LatentModelResults).variables.loc["batch", "reference"] == "2"


def test_blank_fields_mean_the_default(table, metadata):
    blanks = dict.fromkeys(("reference", "subject", "interaction"), "")
    blanks |= {name: [""] for name in ("covariates", "continuous", "features")}
    (results,) = dbotu.actions.compare_groups(table, metadata, "site", n_resamples=0, **blanks)
    assert len(results.view(pd.DataFrame)) == 2 * len(FEATURES)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("about.tsv", "format-version\t3", "format-version\t4", "update the plugin"),
        ("about.tsv", "verdict-column\tp-resampled", "verdict-column\tp", "needs a verdict-column"),
        ("about.tsv", "n_subjects", "subjects", "has a design that can't be read"),
        ("about.tsv", "group-comparison", "other", "needs a kind"),
        ("hypotheses.tsv", "\tfeature-id", "\tfeature", "lacks the columns 'feature-id'"),
        ("hypotheses.tsv", "\t0.01\t", "\t1.5\t", "outside 0 to 1"),
        ("hypotheses.tsv", "\t0.01\t", "\t0,01\t", "In hypotheses.tsv: Column 'p-resampled' must hold numbers"),
        ("settings.tsv", "integer\t99", "integer\tmany", "no integer value for 'n_resamples'"),
        ("settings.tsv", "control\t", "other\t", "lacks the rows 'control'"),
        ("fit.tsv", "n-subjects\t", "subjects\t", "lacks the rows 'n-subjects'"),
        ("data-columns.tsv", "\ttext", "\tnumber", "data.tsv doesn't hold the columns"),
        ("variables.tsv", "outcome\tf5", "outcome\tf9", "data.tsv lacks the columns 'f9'"),
        ("global-tests.tsv", "recommended", "largest-change", "repeats the rows 'largest-change'"),
    ],
)
def test_damaged_files_are_refused(compared, tmp_path, file, old, new, message):
    compared.export_data(str(tmp_path))
    text = (tmp_path / file).read_text(encoding="utf-8")
    assert old in text
    (tmp_path / file).write_text(text.replace(old, new), encoding="utf-8")
    with pytest.raises(ValidationError, match=message):
        qiime2.Artifact.import_data("LatentModelResults", str(tmp_path))


def test_any_ids_labels_and_infinities_survive(tmp_path):
    odd = ["001", "NA", "1e5", "nan", "True", '"a', 'b "c"', "t\tab", "new\nline", "é中", " lead", "x", "x.1", "row"]
    counts = np.random.default_rng(0).poisson(100, (14, 14))
    counts[0, ::2] = 0
    frame = pd.DataFrame({'the\t"site"': np.resize(["1e5", 'é\t"'], 14)}, odd)
    direct = latent.compare_groups(
        biom.Table(counts, odd, odd), frame, frame.columns[0], taxonomy=pd.Series(odd, odd), n_resamples=0
    )
    assert np.isinf(direct.hypotheses["presence-estimate"]).any() and direct.left_out.empty
    write_results(direct, tmp_path)
    assert_same(read_results(tmp_path), direct)


def test_a_view_reads_the_files_once_and_still_refuses_damaged_ones(compared, tmp_path, monkeypatch):
    folders = []
    monkeypatch.setattr(artifacts, "read_results", lambda folder: folders.append(folder) or read_results(folder))
    compared.view(LatentModelResults)
    assert len(folders) == 1
    compared.export_data(str(tmp_path))
    (tmp_path / "fit.tsv").unlink()
    with pytest.raises(ValueError, match=r"fit\.tsv is missing"):
        transform(artifacts.LatentModelResultsDirectoryFormat(tmp_path, "r"), to_type=pd.DataFrame)


def test_a_label_with_a_carriage_return_survives():
    frame = make_metadata().assign(site=np.resize(["gut", "high\rfat"], 24))
    (saved,) = dbotu.actions.fit_latent_model(qiime2.Metadata(frame), "b ~ site", n_resamples=0)
    assert_same(saved.view(LatentModelResults), latent.fit_latent_model(frame, "b ~ site", n_resamples=0))


@pytest.mark.parametrize("analysis", ["compared", "fitted"])
def test_a_file_cut_short_fails_validation(request, analysis, tmp_path):
    request.getfixturevalue(analysis).export_data(str(tmp_path))
    for path in tmp_path.iterdir():
        whole = path.read_bytes()
        for length in (len(whole) - 2, whole.rfind(b"\n", 0, -1) + 1):
            path.write_bytes(whole[:length])
            with pytest.raises(ValidationError):
                qiime2.Artifact.import_data("LatentModelResults", str(tmp_path))
        path.write_bytes(whole)


@pytest.mark.parametrize(
    ("name", "hypothesis", "estimate"),
    [("compared-groups", "`k__Bacteria;p__[Thermi];__`~site_[skin]", 2.985), ("latent-model", "a~site[skin]", 0.447)],
)
def test_the_first_format_opens_whole(name, hypothesis, estimate, tmp_path):
    artifact = qiime2.Artifact.load(str(SAVED / f"{name}.qza"))
    artifact.validate()
    results = artifact.view(LatentModelResults)
    assert results.hypotheses.loc[hypothesis, "estimate"] == pytest.approx(estimate, abs=1e-3)
    assert {"001", "1e5", "NA"} < set(results.data.index)
    assert len(results.links)
    dbotu.actions.visualize_latent_model(artifact).visualization.export_data(str(tmp_path))
    page = html.unescape((tmp_path / "index.html").read_text(encoding="utf-8"))
    assert len(results.choices) >= 4
    assert all(choice in page for choice in results.choices)
    assert "does not record which version" in page
    assert "(Freedman and Lane 1983)" in page
    assert "Kline" not in page
    assert "Wakefield" not in page


@pytest.mark.parametrize("analysis", ["compare_groups", "fit_latent_model"])
def test_a_saved_result_draws_the_same_report_as_a_fresh_one(analysis, tmp_path):
    inputs = (make_table(), make_metadata(), "site") if analysis == "compare_groups" else (make_metadata(), MODEL)
    fresh = dataclasses.replace(getattr(latent, analysis)(*inputs, n_resamples=19), version="2027.0.7")
    saved = qiime2.Artifact.import_data("LatentModelResults", fresh).view(LatentModelResults)
    write_latent_report(tmp_path / "fresh", fresh)
    write_latent_report(tmp_path / "saved", saved)
    for path in (tmp_path / "fresh").iterdir():
        assert path.read_bytes() == (tmp_path / "saved" / path.name).read_bytes(), path.name
    assert "of q2-dbotu 2027.0.7." in (tmp_path / "saved" / "index.html").read_text(encoding="utf-8")


def test_added_settings_figures_and_columns_keep_their_types(compared):
    results = compared.view(LatentModelResults)
    added = dataclasses.replace(
        results,
        settings=results.settings | {"pairs": [["a", 1]], "by name": {"x": 0.5}},
        fit=results.fit | {"n-more": 3, "unknown": np.nan},
        hypotheses=results.hypotheses.assign(count=1, share=0.5, holds=False, code="007"),
    )
    saved = qiime2.Artifact.import_data("LatentModelResults", added).view(LatentModelResults)
    assert_same(saved, added)
    assert saved.hypotheses.dtypes.equals(added.hypotheses.dtypes)


def test_a_comparison_of_the_second_format_opens_whole(tmp_path):
    artifact = qiime2.Artifact.load(str(SAVED / "compared-groups-2.qza"))
    artifact.validate()
    test = artifact.view(pd.DataFrame).loc['`a "b" c`~site[NA]']
    assert test[["presence-estimate", "q-value"]].tolist() == pytest.approx([-4.381, 0.035], abs=1e-3)
    assert artifact.view(qiime2.Metadata).get_ids("differs='yes'") == set(FEATURES[:2])
    dbotu.actions.visualize_latent_model(artifact).visualization.export_data(str(tmp_path))
    assert "in two stages (Benjamini et al. 2006)" in (tmp_path / "index.html").read_text(encoding="utf-8")


def test_a_comparison_of_the_third_format_opens_whole(tmp_path):
    artifact = qiime2.Artifact.load(str(SAVED / "compared-groups-3.qza"))
    artifact.validate()
    results = artifact.view(LatentModelResults)
    test = results.hypotheses.loc['`a "b" c`~site[NA]']
    assert test[["effect", "effect-estimate", "q-value"]].tolist() == ["presence", -np.inf, 0.01]
    assert results.ordination.loc["1e5"].tolist() == pytest.approx([1.6407, -0.1505], abs=1e-4)
    assert results.spreads.loc[1, ["level", "ratio"]].tolist() == ["NA", pytest.approx(0.772, abs=1e-3)]
    assert (results.design.ignored, results.design.groups[1].n_samples) == (("batch",), 7)
    assert artifact.view(qiime2.Metadata).get_ids("differs='yes'") == set(FEATURES[:2])
    write_latent_report(tmp_path, results)
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert "of q2-dbotu 2027.2.0." in page
    assert "[@" not in page


def test_a_model_of_the_third_format_opens_whole(tmp_path):
    artifact = qiime2.Artifact.load(str(SAVED / "latent-model-3.qza"))
    artifact.validate()
    results = artifact.view(LatentModelResults)
    a, b = results.parameters.loc[["f0~diet[fibre]", "crp~f0"], "estimate"]
    assert results.hypotheses.loc["indirect", "estimate"] == pytest.approx(a * b)
    assert (results.design.n_subjects, len(results.links), results.data["crp"].isna().sum()) == (12, 3, 2)
    write_latent_report(tmp_path, results)
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert "of q2-dbotu 2027.2.0." in page
    assert "[@" not in page


def test_a_first_comparison_keeps_every_number_and_can_be_saved_again(tmp_path):
    artifact = qiime2.Artifact.load(str(SAVED / "compared-groups.qza"))
    artifact.export_data(str(tmp_path))
    saved = (
        pd.read_csv(tmp_path / "hypotheses.tsv", sep="\t", index_col=0)
        .select_dtypes("number")
        .dropna(axis="columns", how="all")
    )
    results = artifact.view(LatentModelResults)
    assert results.hypotheses[saved.columns].to_numpy() == pytest.approx(saved.to_numpy(), nan_ok=True)
    assert results.hypotheses["q-value"].isna().all()
    assert artifact.view(qiime2.Metadata).get_ids("differs='yes'")
    assert_same(qiime2.Artifact.import_data("LatentModelResults", results).view(LatentModelResults), results)


def test_a_first_comparison_with_a_file_cut_short_fails_validation_or_draws(tmp_path):
    folder = tmp_path / "saved"
    qiime2.Artifact.load(str(SAVED / "compared-groups.qza")).export_data(str(folder))
    n_refused = 0
    for path in folder.iterdir():
        lines = path.read_bytes().splitlines(keepends=True)
        for n_kept in {1, len(lines) // 2 + 1, len(lines) - 1}:
            path.write_bytes(b"".join(lines[:n_kept]))
            try:
                results = read_results(folder)
            except ValueError:
                n_refused += 1
            else:
                write_groups_report(tmp_path / "report", results)
        path.write_bytes(b"".join(lines))
    assert n_refused > 10
