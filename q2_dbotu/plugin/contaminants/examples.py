"""Usage examples, on a small simulated study with blanks."""

from functools import partial

import biom
import numpy as np
import pandas as pd
import qiime2
from qiime2.sdk.usage import Usage

from q2_dbotu.contaminants import remove_contaminants

_SAMPLES = pd.Index([f"swab-{n}" for n in range(16)] + [f"blank-{n}" for n in range(3)], name="sample-id")
_DNA = np.r_[np.geomspace(1, 100, 16), np.zeros(3)]  # besides the reagents' own 0.3
_OUTPUTS = {"cleaned_table": "cleaned_table", "removed_table": "removed_table", "evidence": "evidence"}


def remove_cross_talk(use: Usage) -> None:
    cleaned, _, evidence = use.action(
        use.UsageAction(plugin_id="dbotu", action_id="remove_contaminants"),
        use.UsageInputs(table=use.init_artifact("table", partial(_make_table, _SAMPLES[_DNA > 0]))),
        use.UsageOutputNames(**_OUTPUTS),
    )
    cleaned.assert_output_type("FeatureTable[Frequency]")
    evidence.assert_output_type("ContaminantEvidence")


def analyze_with_blanks(use: Usage) -> None:
    cleaned, _, _, report = use.action(
        use.UsageAction(plugin_id="dbotu", action_id="analyze_contaminants"),
        use.UsageInputs(
            table=use.init_artifact("table", _make_table),
            metadata=use.init_metadata("metadata", _make_metadata),
            blank_column="sample-type",
            blank_values=["blank"],
            concentration="dna",
        ),
        use.UsageOutputNames(**_OUTPUTS, visualization="contaminants_report"),
    )
    cleaned.assert_output_type("FeatureTable[Frequency]")
    report.assert_output_type("Visualization")


def visualize_cleaning(use: Usage) -> None:
    inputs = {name: use.init_artifact(name, partial(_make_output, name)) for name in _OUTPUTS}
    (report,) = use.action(
        use.UsageAction(plugin_id="dbotu", action_id="visualize_contaminants"),
        use.UsageInputs(**inputs),
        use.UsageOutputNames(visualization="contaminants_report"),
    )
    report.assert_output_type("Visualization")


def _counts() -> biom.Table:
    rng = np.random.default_rng(0)
    own = rng.lognormal(0, 1, (40, len(_SAMPLES))) * (rng.random((40, len(_SAMPLES))) < 0.5)
    amounts = np.r_[_DNA * own / own.sum(axis=0), 0.3 * rng.dirichlet(np.full(6, 5), len(_SAMPLES)).T]
    shares = amounts / amounts.sum(axis=0)
    counts = rng.poisson(5000 * (shares + 0.005 * shares.mean(axis=1, keepdims=True)))
    return biom.Table(counts, [f"feature-{n}" for n in range(len(counts))], list(_SAMPLES))


def _make_table(samples: pd.Index = _SAMPLES) -> qiime2.Artifact:
    return qiime2.Artifact.import_data("FeatureTable[Frequency]", _counts().filter(samples))


def _make_metadata() -> qiime2.Metadata:
    columns = {"sample-type": np.where(_DNA > 0, "swab", "blank"), "dna": (_DNA + 0.3).round(2)}
    return qiime2.Metadata(pd.DataFrame(columns, _SAMPLES))


def _make_output(name: str) -> qiime2.Artifact:
    cleaning = remove_contaminants(_counts(), _make_metadata(), blank_column="sample-type", blank_values=["blank"])
    if name == "evidence":
        return qiime2.Artifact.import_data("ContaminantEvidence", cleaning.evidence)
    table = cleaning.table if name == "cleaned_table" else cleaning.removed
    return qiime2.Artifact.import_data("FeatureTable[Frequency]", table)
