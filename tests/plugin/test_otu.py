import inspect
from pathlib import Path

import biom
import numpy as np
import pandas as pd
import pytest
import qiime2
from q2_types.feature_data import DNAFASTAFormat
from q2_types.feature_table import BIOMV210Format
from qiime2.plugin import ValidationError
from qiime2.plugins.dbotu import actions

from q2_dbotu import otu
from q2_dbotu.demo.simulation import simulate_study
from q2_dbotu.plugin.otu import actions as wrappers
from q2_dbotu.plugin.otu.artifacts import OTUMembershipFormat
from q2_dbotu.plugin.otu.fasta import read_sequences, write_sequences
from q2_dbotu.plugin.otu.tables import read_table
from q2_dbotu.sequences.packed import reverse_complement
from tests.otu.reference import dbotu3_p_value, make_table
from tests.otu.test_error_model import FAMILY, A, call, changed

PARENT = "ACGTTGCAAGGCTTAACCGGATCGATTGCA"
SEQUENCES = {"001": PARENT, "NA": PARENT[:-1] + "T", "1e5": "T" + PARENT[1:], PARENT[::-1]: PARENT[::-1], 'a"b': PARENT}
COUNTS = dict(zip(SEQUENCES, [[900, 300, 0], [9, 4, 0], [0, 0, 35], [0, 0, 0], [2, 1, 0]], strict=True))
MEMBERSHIP = (
    "feature-id\totu-id\tdistance\tp-value\treason\ttest\na\ta\t\t\tabundance\tjsd\nb\ta\t0.01\t0.5\tmerged\tjsd\n"
)


def artifacts(table, sequences):
    return (
        qiime2.Artifact.import_data("FeatureTable[Frequency]", table),
        qiime2.Artifact.import_data("FeatureData[Sequence]", write_sequences(sequences, sequences)),
    )


def import_membership(tmp_path, text):
    (tmp_path / "membership.tsv").write_bytes(text.encode())
    return qiime2.Artifact.import_data(
        "FeatureData[OTUMembership]", str(tmp_path / "membership.tsv"), OTUMembershipFormat
    )


@pytest.fixture(scope="module")
def small():
    return artifacts(make_table(COUNTS, ["10", "9", "007"]), SEQUENCES)


def test_call_otus_gives_the_older_plugins_outputs_and_listing(small, capsys):
    results = actions.call_otus(*small, gen_crit=0.1, abund_crit=10.0, pval_crit=0.0005)
    assert results._fields == ("dbotu_table", "representative_sequences")
    table = results.dbotu_table.view(biom.Table)
    assert list(table.ids("observation")) == ["001", "1e5", PARENT[::-1]]
    assert list(table.ids()) == ["10", "9", "007"]
    assert table.matrix_data.toarray().tolist() == [[911, 305, 0], [0, 0, 35], [0, 0, 0]]
    fasta = results.representative_sequences.view(DNAFASTAFormat).path.read_text()
    assert fasta == "".join(f">{id_}\n{SEQUENCES[id_]}\n" for id_ in table.ids("observation"))
    assert capsys.readouterr().out == f'001\t001\tNA\ta"b\n1e5\t1e5\n{PARENT[::-1]}\t{PARENT[::-1]}\n'


@pytest.mark.parametrize("test", ["error-model", "chi-squared", "jsd"])
def test_a_membership_survives_saving_to_the_last_digit(small, tmp_path, test):
    expected = otu.assign_otus(make_table(COUNTS, ["10", "9", "007"]), SEQUENCES, test=test)
    saved = qiime2.Artifact.load(actions.assign_otus(*small, test=test).membership.save(str(tmp_path / "m.qza")))
    saved.validate()
    pd.testing.assert_frame_equal(saved.view(pd.DataFrame), expected, check_exact=True)
    assert saved.view(qiime2.Metadata).get_column("otu-id").to_series().to_dict() == expected["otu-id"].to_dict()


def test_the_pipeline_and_the_separate_steps_agree_with_call_otus():
    study = simulate_study(samples=6, strains=8, reads=500)
    inputs = artifacts(study.table, study.sequences)
    called = actions.call_otus(*inputs, gen_crit=0.03)
    analysed = actions.analyze_otus(*inputs, gen_crit=0.03)
    merged = actions.merge_otus(*inputs, analysed.membership)
    assert (
        called.dbotu_table.view(biom.Table)
        == analysed.dbotu_table.view(biom.Table)
        == merged.dbotu_table.view(biom.Table)
    )
    assert set(analysed.membership.view(pd.DataFrame)["gen-crit"]) == {0.03}
    with pytest.raises(ValueError, match="original table"):
        actions.visualize_otus(merged.dbotu_table, analysed.membership)


@pytest.mark.parametrize("action", [wrappers.call_otus, wrappers.assign_otus, wrappers.analyze_otus])
def test_actions_have_the_functions_defaults(action):
    assert (
        otu.assign_otus.__kwdefaults__.items()
        <= {name: parameter.default for name, parameter in inspect.signature(action).parameters.items()}.items()
    )


def test_wrapped_and_described_fasta_is_read_and_conflicts_are_refused(tmp_path):
    table, path = make_table({"a": [1], "b": [1]}), tmp_path / "sequences.fasta"
    path.write_bytes(b">a first one\r\nAC\r\nGT\r\n\r\n>unused\nA\n>b\nTT")
    assert read_sequences(DNAFASTAFormat(str(path), "r"), table) == {"a": "ACGT", "b": "TT"}
    path.write_text(">a\nAC\n>a\nGT\n")
    with pytest.raises(ValueError, match="two different sequences with the ID 'a'"):
        read_sequences(DNAFASTAFormat(str(path), "r"), table)


@pytest.mark.parametrize(
    "text",
    [
        MEMBERSHIP,
        "\ufeff" + MEMBERSHIP.replace("\n", "\r\n"),
        MEMBERSHIP.replace("\n", "\n#q2:types\tcategorical\tnumeric\tnumeric\tcategorical\tcategorical\n", 1),
        MEMBERSHIP + "\t\t\t\t\t\n\n",
        MEMBERSHIP.replace("\t\t\t", "\tNA\tNA\t"),
        MEMBERSHIP.replace("feature-id\totu-id", "Feature ID\tOTU_ID"),
        MEMBERSHIP.replace("merged", "Merged "),
        MEMBERSHIP.replace("\ttest\n", "\ttest\t\t\n").replace("jsd", "jsd\ta remark\tanother"),
        MEMBERSHIP.replace("\ttest\n", "\ttest\tnote\tnote.1\n").replace("jsd", "jsd\tx\ty"),
        "".join(f"\t{line}\t\n" for line in MEMBERSHIP.splitlines()),
        "".join("\t".join(line.split("\t")[::-1]) + "\n" for line in MEMBERSHIP.splitlines()),
    ],
)
def test_a_membership_saved_by_a_spreadsheet_reads_the_same(tmp_path, text):
    frame = import_membership(tmp_path, text).view(pd.DataFrame)
    assert frame["otu-id"].to_dict() == {"a": "a", "b": "a"}
    np.testing.assert_array_equal(frame["distance"], [np.nan, 0.01])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\t", ",", "separated by tabs"),
        ("\treason", "\twhy", "has the columns"),
        ("\ttest\n", "\ttest\totu-id\n", "repeats the headers 'otu-id'"),
        ("0.01", "0,01", "'distance' must hold numbers, but has '0,01' for 'b'"),
        ("0.5", "5", "'p-value' has '5.0' for 'b'"),
        ("merged", "joined", "'joined' of 'b' are unknown"),
        ("merged", "distance", "'b' contradict"),
        ("a\ta\t", "a\tb\t", "themselves members"),
        ("b\ta\t", "a\ta\t", "'a' more than once"),
    ],
)
def test_the_validator_names_what_is_wrong(tmp_path, old, new, message):
    with pytest.raises(ValidationError, match=message):
        import_membership(tmp_path, MEMBERSHIP.replace(old, new))


def test_the_first_saved_membership_opens_whole():
    saved = qiime2.Artifact.load(str(Path(__file__).parent / "saved" / "otu-membership.qza"))
    saved.validate()
    frame = saved.view(pd.DataFrame)
    assert frame["otu-id"].to_dict() == {
        "001": "001",
        "NA": "001",
        "1e5": "1e5",
        PARENT[::-1]: PARENT[::-1],
        'a"b': "001",
    }
    assert frame.loc["NA"].dropna().to_dict() == {
        "otu-id": "001",
        "distance": 1 / 30,
        "p-value": pytest.approx(dbotu3_p_value(np.array(COUNTS["001"]), np.array(COUNTS["NA"]))),
        "reason": "merged",
        "test": "dbotu3",
        "compared-with": "001",
        "gen-crit": 0.1,
        "abund-crit": 10,
        "pval-crit": 0.0005,
        "version": "2026.12.0",
    }
    assert saved.view(qiime2.Metadata).id_count == 5


def test_the_first_saved_membership_merges_and_draws(small):
    saved = qiime2.Artifact.load(str(Path(__file__).parent / "saved" / "otu-membership.qza"))
    sequences = actions.merge_otus(*small, saved).representative_sequences.view(pd.Series).map(str).to_dict()
    assert sequences == {id_: SEQUENCES[id_] for id_ in ("001", "1e5", PARENT[::-1])}
    assert "index.html" in actions.visualize_otus(small[0], saved).visualization.get_index_paths()["html"]


def test_the_second_saved_membership_opens_whole():
    saved = qiime2.Artifact.load(str(Path(__file__).parent / "saved" / "otu-membership-2.qza"))
    saved.validate()
    frame = saved.view(pd.DataFrame)
    assert frame.loc["chimera", ["otu-id", "second-parent", "breakpoint", "edits"]].tolist() == ["a", "b", 83, 0]
    assert frame["reversed"].to_dict() == {id_: id_ == "trimmed" for id_ in FAMILY}
    assert frame["artefact-score"].between(0, 1).all()


def test_the_third_saved_membership_opens_whole():
    saved = qiime2.Artifact.load(str(Path(__file__).parent / "saved" / "otu-membership-3.qza"))
    saved.validate()
    frame = saved.view(pd.DataFrame)
    assert frame["primer-bases"].tolist() == [17] * 4
    assert frame["otu-id"].tolist() == ["aA", "aA", "bA", "bA"]


def test_the_metadata_view_merges_with_a_users_columns():
    membership = qiime2.Artifact.import_data("FeatureData[OTUMembership]", call(FAMILY)).view(qiime2.Metadata)
    names = ["reason", "length", "distance", "test", "version", "reversed", "edits", "p-value"]
    merged = membership.merge(qiime2.Metadata(pd.DataFrame("x", pd.Index(FAMILY, name="id"), names)))
    assert merged.get_ids("otu_reason = 'chimera' OR otu_reversed = 'True'") == {"chimera", "trimmed"}


def test_reversed_representatives_are_written_so_and_announced():
    sequences = {"top": reverse_complement(A), "b": changed(A, 9, 99), "c": changed(A, 1, 20, 40)}
    with pytest.warns(Warning, match="mixes the two strands"):
        results = actions.call_otus(*artifacts(make_table({"top": [100], "b": [90], "c": [80]}), sequences))
    assert results.representative_sequences.view(pd.Series).map(str).to_dict() == sequences | {"top": A}


@pytest.mark.parametrize(("cells", "expected"), [(("TRUE", "FALSE"), [True, False]), (("", "true"), [False, True])])
def test_reversed_is_read_as_spreadsheets_spell_it(tmp_path, cells, expected):
    text = "".join(
        f"{line}\t{cell}\n" for line, cell in zip(MEMBERSHIP.splitlines(), ("reversed", *cells), strict=True)
    )
    assert import_membership(tmp_path, text).view(pd.DataFrame)["reversed"].tolist() == expected


def test_a_sample_id_need_not_be_ascii():
    inputs = artifacts(make_table({"001": [900, 800], "NA": [9, 8]}, ["pond\xa01", "étang"]), SEQUENCES)
    merged = read_table(actions.call_otus(*inputs).dbotu_table.view(BIOMV210Format))
    assert merged == make_table({"001": [909, 808]}, ["pond\xa01", "étang"])
