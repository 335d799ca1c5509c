import inspect
from pathlib import Path

import biom
import numpy as np
import pandas as pd
import pytest
import qiime2
from qiime2.plugin import ValidationError
from qiime2.plugins import dbotu

from q2_dbotu import richness
from q2_dbotu.plugin.richness import actions

ACTIONS = ["estimate_richness", "visualize_richness", "check_richness"]
TYPE = "SampleData[RichnessEstimates]"
SAVED = Path(__file__).parent / "saved" / "richness-estimates.qza"
IDS = ["001", "1e5", "NA", "empty"]
COUNTS = np.array([[40, 300, 9, 0], [12, 25, 7, 0], [3, 0, 8, 0], [1, 2, 1, 0], [1, 1, 0, 0], [0, 1, 2, 0]])
NEWICK = "((a:1,b:2):0.5,((c:1,d:1):1,(e:2,f:3):1):1);\n"
TABLE = biom.Table(COUNTS, list("abcdef"), IDS)


@pytest.fixture(scope="module")
def table():
    return qiime2.Artifact.import_data("FeatureTable[Frequency]", TABLE)


@pytest.fixture(scope="module")
def results(table):
    return dbotu.actions.estimate_richness(table)


@pytest.mark.parametrize("function", [richness.fit_richness, *(getattr(actions, name) for name in ACTIONS)])
def test_all_share_their_parameters_and_defaults(function):
    parameters = inspect.signature(function).parameters
    for name, expected in inspect.signature(richness.estimate_richness).parameters.items():
        assert parameters[name].default == expected.default


def test_the_artifact_holds_the_functions_result_exactly(results):
    pd.testing.assert_frame_equal(
        results.estimates.view(pd.DataFrame), richness.estimate_richness(TABLE), check_exact=True
    )


def test_estimates_are_metadata(results):
    metadata = results.estimates.view(qiime2.Metadata)
    assert list(metadata.ids) == IDS
    assert {metadata.get_column(name).type for name in ("richness", "hill-shannon", "richness_depth")} == {"numeric"}
    assert metadata.get_column("richness_note").get_value("empty") == "No estimate: the sample has no reads."


def test_richness_states_its_depth_and_leaves_out_samples_without_one(results, tmp_path):
    results.richness.export_data(str(tmp_path))
    header, *lines = (tmp_path / "alpha-diversity.tsv").read_text().splitlines()
    assert header.endswith("\trichness_at_57_reads")
    assert [line.split("\t")[0] for line in lines] == IDS[:3]


def test_auto_is_saved_as_resolved(table):
    estimates = dbotu.actions.estimate_richness(table, model="dirichlet", concentration="auto").estimates
    chosen = richness.fit_richness(TABLE, model="dirichlet", concentration="auto").model.concentration
    assert set(estimates.view(pd.DataFrame)["concentration"]) == {chosen}


def test_no_richness_at_all_is_an_error():
    table = biom.Table(np.array([[1], [1], [2]]), list("abc"), ["s"])
    with pytest.raises(ValueError, match=r"No sample has a richness at 50 reads.*Use the model rare-counts"):
        actions.estimate_richness(table, depth=50, model="dirichlet")


def test_a_common_coverage_is_saved_with_each_samples_depth(table):
    results = dbotu.actions.estimate_richness(table, coverage=0.9)
    expected = richness.estimate_richness(TABLE, coverage=0.9)
    pd.testing.assert_frame_equal(results.estimates.view(pd.DataFrame), expected, check_exact=True)
    assert expected["depth"].nunique() > 1


def test_cautions_reach_the_command_line(table):
    with pytest.warns(Warning, match="1 of 4 samples has too few reads"):
        dbotu.actions.estimate_richness(table)


def test_compare_richness_shares_its_defaults_with_the_function():
    action = inspect.signature(actions.compare_richness).parameters
    for name, expected in inspect.signature(richness.compare_richness).parameters.items():
        assert action[name].default == (None if expected.default == () else expected.default)


def test_blank_fields_from_galaxy_are_not_columns(tmp_path):
    ids = list("stuvwx")
    table = biom.Table(np.tile(COUNTS[:, :3], 2), list("abcdef"), ids)
    metadata = qiime2.Metadata(pd.DataFrame({"site": list("aaabbb")}, index=pd.Index(ids, name="id")))
    actions.compare_richness(str(tmp_path), table, metadata, "site", reference="", covariates=[""], subject="")
    assert pd.read_csv(tmp_path / "tests.tsv", sep="\t")["comparison"].tolist() == ["b - a"] * 3


def test_a_table_of_presence_gets_pooled_richness_alone(tmp_path):
    actions.visualize_richness(str(tmp_path), TABLE.pa(inplace=False))
    assert [path.name for path in tmp_path.glob("*.tsv")] == ["pooled-richness.tsv"]


def test_samples_missing_from_the_metadata_are_named(table):
    metadata = qiime2.Metadata(pd.DataFrame({"site": ["a", "b"]}, index=pd.Index(IDS[:2], name="id")))
    with pytest.warns(UserWarning, match=r"lacks 2 of the table's 4 samples.*'NA', 'empty'"):
        dbotu.actions.visualize_richness(table, metadata=metadata)


def test_the_saved_artifact_opens_whole():
    artifact = qiime2.Artifact.load(str(SAVED))
    artifact.validate()
    estimates = artifact.view(pd.DataFrame)
    assert estimates.shape == (4, 31)
    assert estimates[["hill-shannon", "denoised-probability"]].isna().all(axis=None)
    assert estimates["reads"].to_dict() == dict(zip(IDS, COUNTS.sum(axis=0), strict=True))
    assert estimates.loc["001", ["richness", "depth", "model", "detection"]].tolist() == [5, 57, "rare-counts", "1"]
    assert artifact.view(qiime2.Metadata).id_count == 4


def test_the_saved_artifact_with_hill_numbers_opens_whole():
    artifact = qiime2.Artifact.load(str(SAVED.with_stem("richness-estimates-2")))
    artifact.validate()
    estimates = artifact.view(pd.DataFrame)
    assert estimates.shape == (4, 31)
    assert set(estimates["pipeline"]) == {""}
    assert estimates["depth"].isna().tolist() == [False, False, False, True]
    assert estimates[["hill-shannon", "common-coverage"]].count().tolist() == [3, 4]
    assert artifact.view(qiime2.Metadata).id_count == 4


def test_the_saved_artifact_with_faiths_pd_opens_whole():
    artifact = qiime2.Artifact.load(str(SAVED.with_stem("richness-estimates-3")))
    artifact.validate()
    estimates = artifact.view(pd.DataFrame)
    assert estimates.shape == (4, 34)
    assert estimates.loc["001", ["faith-pd", "pipeline"]].tolist() == [10.5, "complete"]
    assert artifact.view(qiime2.Metadata).get_column("faith-pd").type == "numeric"


def test_a_phylogeny_adds_faiths_pd(table, tmp_path):
    (tmp_path / "tree.nwk").write_text(NEWICK)
    tree = qiime2.Artifact.import_data("Phylogeny[Rooted]", str(tmp_path / "tree.nwk"))
    estimates = dbotu.actions.estimate_richness(table, phylogeny=tree).estimates.view(pd.DataFrame)
    assert estimates.loc["001", "faith-pd"] == 10.5


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frame: frame.drop(columns="depth"), "lacks the columns 'depth'"),
        (lambda frame: frame.drop(columns="hill-simpson-lower"), "lacks the columns 'hill-simpson-lower'"),
        (lambda frame: frame.rename_axis("feature"), "first column must be 'sample-id'"),
        (lambda frame: frame.iloc[:0], "no samples"),
        (lambda frame: frame.rename(index={"NA": "001"}), "repeated or empty for samples '001'"),
        (lambda frame: frame.assign(reads="many"), "'reads' must hold numbers"),
        (lambda frame: frame.assign(reads=1.5), "'reads' is not a whole number"),
        (lambda frame: frame.assign(total=-1), "'total' is negative"),
        (lambda frame: frame.assign(**{"credible-level": 95}), "'credible-level' is above 1"),
        (lambda frame: frame.assign(richness=900), "'richness' lies outside its interval"),
    ],
)
def test_the_validator_names_what_is_wrong(results, tmp_path, spoil, message):
    spoil(results.estimates.view(pd.DataFrame)).to_csv(tmp_path / "estimates.tsv", sep="\t")
    with pytest.raises(ValidationError, match=message):
        qiime2.Artifact.import_data(TYPE, str(tmp_path / "estimates.tsv"))
