import json
from pathlib import Path

import biom
import numpy as np
import pandas as pd
import pytest
import qiime2
from qiime2.plugin import ValidationError
from qiime2.plugin.util import transform
from qiime2.plugins.dbotu.actions import analyze_contaminants, remove_contaminants, visualize_contaminants

from q2_dbotu import contaminants
from q2_dbotu.contaminants import Evidence

SAVED = Path(__file__).parent / "saved" / "contaminant-evidence.qza"
COUNTS = np.array([[900, 700, 800, 0, 0], [9, 30, 3, 60, 50], [6, 20, 2, 40, 50]])
TABLE = biom.Table(COUNTS, ["001", "NA", "kit"], ["1.10", "b", "c", "blank-1", "blank-2"])
FRAME = pd.DataFrame(
    {"kind": ["stool"] * 3 + ["blank"] * 2, "run": 1.0, "dna": [5, 1, 9, 0, np.nan]}, pd.Index(TABLE.ids(), name="id")
)
OPTIONS = {"blank_column": "kind", "blank_values": ["blank"], "run": "run", "concentration": "dna"}


def artifact(table):
    return qiime2.Artifact.import_data("FeatureTable[Frequency]", table)


@pytest.fixture(scope="module")
def outputs():
    return analyze_contaminants(artifact(TABLE), qiime2.Metadata(FRAME), **OPTIONS)


def test_the_actions_give_what_the_function_does(outputs):
    expected, evidence = contaminants.remove_contaminants(TABLE, FRAME, **OPTIONS), outputs.evidence.view(Evidence)
    assert outputs.cleaned_table.view(biom.Table) == expected.table
    assert outputs.removed_table.view(biom.Table) == expected.removed
    pd.testing.assert_frame_equal(evidence.features, expected.features)
    pd.testing.assert_frame_equal(evidence.samples, expected.samples)
    assert evidence.settings == expected.evidence.settings


def test_the_evidence_merges_with_the_users_metadata(outputs):
    merged = qiime2.Metadata(FRAME).merge(outputs.evidence.view(qiime2.Metadata))
    assert merged.get_ids("contaminants_reagent_share < 0.05") == {"1.10", "c"}


def test_a_table_with_nothing_to_remove_and_galaxys_empty_fields(tmp_path):
    table = biom.Table(COUNTS[:, :3], ["a", "b", "c"], ["x", "y", "z"])
    results = analyze_contaminants(artifact(table), blank_column="", blank_values=[""], run="", concentration="")
    assert results.cleaned_table.view(biom.Table) == table
    removed = qiime2.Artifact.load(results.removed_table.save(str(tmp_path / "removed")))
    removed.validate()
    assert removed.view(biom.Table).sum() == 0


def test_cautions_reach_the_user():
    with pytest.warns(UserWarning, match="these are blanks"):
        remove_contaminants(artifact(TABLE))


def test_the_report_refuses_tables_that_are_not_the_evidences(outputs):
    with pytest.raises(ValueError, match="cleaned table is not the one that came with this evidence"):
        visualize_contaminants(outputs.removed_table, outputs.cleaned_table, outputs.evidence)


def test_evidence_saved_in_the_first_format_opens_whole():
    saved = qiime2.Artifact.load(SAVED)
    saved.validate()
    evidence = saved.view(Evidence)
    assert evidence.features["reagent-reads"].to_dict() == {"001": 0, "NA": 42, "kit": 28}
    assert evidence.samples["input-reads"].to_dict() == dict(zip(TABLE.ids(), COUNTS.sum(axis=0), strict=True))
    assert (evidence.features.shape, evidence.samples.shape) == ((3, 11), (5, 14))
    assert (evidence.settings.blank_values, evidence.version) == (("blank",), "2027.2.0")


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("samples.tsv", lambda text: text.replace("kept-reads", "kept"), "lacks the columns 'kept-reads'"),
        ("samples.tsv", lambda text: text.splitlines()[0], "samples.tsv has no rows"),
        ("samples.tsv", lambda text: "", "samples.tsv is damaged"),
        ("samples.tsv", lambda text: "\x89HDF\r\n\x1a\n\0\xff", "samples.tsv is damaged"),
        ("features.tsv", lambda text: text.replace("2400", "-1"), "no whole number, for '001'"),
        ("settings.json", lambda text: text[:20], "settings.json is damaged"),
        ("settings.json", lambda text: json.dumps({"format": 2}), "later release"),
    ],
)
def test_damaged_evidence_is_refused(outputs, tmp_path, name, damage, message):
    outputs.evidence.export_data(tmp_path)
    (tmp_path / name).chmod(0o600)
    (tmp_path / name).write_text(damage((tmp_path / name).read_text()), encoding="latin-1")
    with pytest.raises(ValidationError, match=message):
        qiime2.Artifact.import_data("ContaminantEvidence", tmp_path)
    with pytest.raises(ValueError, match=message):
        transform(outputs.evidence.format(tmp_path, "r"), to_type=qiime2.Metadata)
