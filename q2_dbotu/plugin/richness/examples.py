"""Usage examples, on a small simulated study."""

import biom
import numpy as np
import pandas as pd
import qiime2
from qiime2.sdk.usage import Usage, UsageVariable

_DEPTHS = {"gut-1": 900, "gut-2": 1500, "gut-3": 2400, "soil-1": 600, "soil-2": 1200, "soil-3": 3000}


def estimate_at_common_depth(use: Usage) -> None:
    richness, estimates = use.action(
        use.UsageAction(plugin_id="dbotu", action_id="estimate_richness"),
        use.UsageInputs(table=_table(use)),
        use.UsageOutputNames(richness="richness", estimates="estimates"),
    )
    richness.assert_output_type("SampleData[AlphaDiversity]")
    estimates.assert_output_type("SampleData[RichnessEstimates]")


def visualize_by_group(use: Usage) -> None:
    (report,) = use.action(
        use.UsageAction(plugin_id="dbotu", action_id="visualize_richness"),
        use.UsageInputs(table=_table(use), metadata=use.init_metadata("metadata", _make_metadata)),
        use.UsageOutputNames(visualization="richness_report"),
    )
    report.assert_output_type("Visualization")


def compare_habitats(use: Usage) -> None:
    (report,) = use.action(
        use.UsageAction(plugin_id="dbotu", action_id="compare_richness"),
        use.UsageInputs(table=_table(use), metadata=use.init_metadata("metadata", _make_metadata), group="habitat"),
        use.UsageOutputNames(visualization="richness_comparison"),
    )
    report.assert_output_type("Visualization")


def check_quickly(use: Usage) -> None:
    (report,) = use.action(
        use.UsageAction(plugin_id="dbotu", action_id="check_richness"),
        use.UsageInputs(table=_table(use), n_simulations=50),
        use.UsageOutputNames(visualization="richness_checks"),
    )
    report.assert_output_type("Visualization")


def _table(use: Usage) -> UsageVariable:
    return use.init_artifact("table", _make_table)


def _make_table() -> qiime2.Artifact:
    rng = np.random.default_rng(0)
    counts = []
    for sample_id, depth in _DEPTHS.items():
        abundances = rng.lognormal(0, 3 if sample_id.startswith("gut") else 1.5, size=300)
        counts.append(rng.multinomial(depth, abundances / abundances.sum()))
    table = biom.Table(np.transpose(counts), [f"feature-{number}" for number in range(300)], list(_DEPTHS))
    return qiime2.Artifact.import_data("FeatureTable[Frequency]", table)


def _make_metadata() -> qiime2.Metadata:
    habitats = [sample_id.split("-")[0] for sample_id in _DEPTHS]
    return qiime2.Metadata(pd.DataFrame({"habitat": habitats}, index=pd.Index(list(_DEPTHS), name="sample-id")))
