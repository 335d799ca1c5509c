"""Usage examples of the OTU actions."""

from typing import Any

import biom
import numpy as np
import pandas as pd
import qiime2
from qiime2.sdk.usage import Usage

from q2_dbotu import otu
from q2_dbotu.plugin.otu.fasta import write_sequences
from q2_dbotu.plugin.usage import run_action

_SEQUENCES = {
    "parent": "ACGTTGCAAGGCTTAACCGGATCGATTGCA",
    "error": "ACGTTGCAAGGCTTAACCGGATCGATTGCT",
    "relative": "ACGTTGCAAGGCTTTACCGGATCGATTGCA",
}
_COUNTS = [[900, 300, 0, 40], [9, 4, 0, 0], [0, 1, 35, 20]]


def call_otus(use: Usage) -> None:
    table, _ = run_action(use, "call_otus", ["dbotu_table", "representative_sequences"], **_study(use))
    table.assert_output_type("FeatureTable[Frequency]")


def call_otus_as_published(use: Usage) -> None:
    table, _ = run_action(use, "call_otus", ["dbotu_table", "representative_sequences"], **_study(use), test="dbotu3")
    table.assert_output_type("FeatureTable[Frequency]")


def assign_otus(use: Usage) -> None:
    (membership,) = run_action(use, "assign_otus", ["membership"], **_study(use))
    membership.assert_has_line_matching(path="membership.tsv", expression="error\tparent\t.*merged")


def merge_otus(use: Usage) -> None:
    membership = use.init_artifact("membership", _membership)
    outputs = ["dbotu_table", "representative_sequences"]
    _, sequences = run_action(use, "merge_otus", outputs, **_study(use), membership=membership)
    sequences.assert_has_line_matching(path="dna-sequences.fasta", expression=">relative")


def visualize_otus(use: Usage) -> None:
    table, membership = use.init_artifact("table", _table), use.init_artifact("membership", _membership)
    (report,) = run_action(use, "visualize_otus", ["visualization"], table=table, membership=membership)
    report.assert_output_type("Visualization")


def analyze_otus(use: Usage) -> None:
    outputs = ["dbotu_table", "representative_sequences", "membership", "visualization"]
    *_, report = run_action(
        use, "analyze_otus", outputs, **_study(use), taxonomy=use.init_artifact("taxonomy", _taxonomy)
    )
    report.assert_output_type("Visualization")


def _study(use: Usage) -> dict[str, Any]:
    return {"table": use.init_artifact("table", _table), "sequences": use.init_artifact("sequences", _sequences)}


def _counts() -> biom.Table:
    return biom.Table(np.array(_COUNTS), list(_SEQUENCES), ["S1", "S2", "S3", "S4"])


def _table() -> qiime2.Artifact:
    return qiime2.Artifact.import_data("FeatureTable[Frequency]", _counts())


def _sequences() -> qiime2.Artifact:
    return qiime2.Artifact.import_data("FeatureData[Sequence]", write_sequences(_SEQUENCES, _SEQUENCES))


def _membership() -> qiime2.Artifact:
    return qiime2.Artifact.import_data("FeatureData[OTUMembership]", otu.assign_otus(_counts(), _SEQUENCES))


def _taxonomy() -> qiime2.Artifact:
    taxa = pd.Series("k__Bacteria; g__Bacteroides", pd.Index(_SEQUENCES, name="Feature ID"), name="Taxon")
    return qiime2.Artifact.import_data("FeatureData[Taxonomy]", taxa)
