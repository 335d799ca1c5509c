"""Registration of the actions that compare features, with their help."""

from typing import Any

from q2_types.feature_data import FeatureData, Taxonomy
from q2_types.feature_table import FeatureTable, Frequency, RelativeFrequency
from qiime2.plugin import Choices, Float, Int, List, Plugin, Range, Str, Visualization

from q2_dbotu.groups.compare import CONTROLS
from q2_dbotu.plugin.citations import cited
from q2_dbotu.plugin.groups import actions
from q2_dbotu.plugin.groups import examples as group_examples
from q2_dbotu.plugin.parameters import DESIGN, DESIGN_HELP, RESAMPLING, SEED_HELP
from q2_dbotu.plugin.results.artifacts import LatentModelResults
from q2_dbotu.study.taxonomy import LEVELS

_METHOD = (
    "Tests whether the community changes with a group, a number or an interaction, and which features change, in "
    "presence or in abundance. Allows for covariates, repeated samples of a subject and unequal depths, and controls "
    "both the chance of any false finding and the false discovery rate."
)
_RESULTS_HELP = (
    "Fold changes, odds ratios, p-values, and all that was chosen or left out. Usable as feature metadata: filter a "
    "table where \"differs='yes'\"."
)


def register(plugin: Plugin) -> None:
    plugin.methods.register_function(
        function=actions.compare_groups,
        name="Find the features that differ between groups or follow a number",
        description=f"{_METHOD} See the results with visualize-latent-model.",
        outputs=[("results", LatentModelResults)],
        output_descriptions={"results": _RESULTS_HELP},
        examples={"compare_two_groups": group_examples.compare_two_groups},
        **_signature(),
    )
    plugin.pipelines.register_function(
        function=actions.analyze_groups,
        name="Find the features that differ, and report them",
        description=f"Runs compare-groups and makes its report: the place to start. {_METHOD}",
        outputs=[("results", LatentModelResults), ("visualization", Visualization)],
        output_descriptions={
            "results": _RESULTS_HELP,
            "visualization": "The findings in plain sentences, with plots, tables and a methods paragraph.",
        },
        examples={"analyze_a_gradient": group_examples.analyze_a_gradient},
        **_signature(),
    )


def _signature() -> dict[str, Any]:
    return {
        "inputs": {"table": FeatureTable[Frequency | RelativeFrequency], "taxonomy": FeatureData[Taxonomy]},
        "input_descriptions": {
            "table": (
                "Read counts of ASVs, OTUs or collapsed taxa. Don't rarefy or normalise them first. Proportions "
                "will do if you have no counts. To test a few candidates, give the whole table and name them as "
                "features."
            ),
            "taxonomy": "Names for the features in the results, and the taxa for level. A collapsed table needs none.",
        },
        "parameters": {
            **DESIGN,
            "features": List[Str],
            "min_prevalence": Float % Range(0, 1, inclusive_end=True),
            "sampling_depth": Int % Range(1, None),
            "level": Str % Choices(*LEVELS) | Int % Range(1, None),
            "control": Str % Choices(*CONTROLS),
            **RESAMPLING,
            "load": Str,
            "spike_ins": List[Str],
            "total_reads": Str,
        },
        "parameter_descriptions": {
            **DESIGN_HELP,
            "features": (
                "IDs of the features, or names of the taxa, to test, chosen before looking at the data. Fewer tests "
                "have more power. By default, all features that reach the minimum prevalence."
            ),
            "min_prevalence": (
                "The share of all samples in which a feature must be found to be tested. By default 0.1, lowered as "
                "far as 0.01 to reach features that only half of the smallest group has."
            ),
            "sampling_depth": (
                "Samples with fewer reads are left out; the others are not rarefied to it. By default, only "
                "near-empty samples are left out."
            ),
            "level": (
                "Add the features up into the taxa of this rank, and test those. A number keeps that many names of "
                "each lineage, as in taxa collapse. It needs the taxonomy."
            ),
            "control": (
                "What counts as a finding: fwer keeps the chance of any false finding at 5%, and fdr keeps the "
                "expected share of false ones among the findings at 5%. The results hold both."
            ),
            "n_resamples": (
                "The number of permutations. Use 9999 to settle p-values near 0.05. With 0 the p-values come from "
                "formulas, for a first look."
            ),
            "random_seed": SEED_HELP,
            "load": (
                "The metadata column of each sample's total load, such as cells or 16S copies per gram, and not its "
                "logarithm. The changes are then in absolute abundance."
            ),
            "spike_ins": (
                "IDs of the features, or names of the taxa, that were added to every sample in one amount. The changes "
                "are then in absolute abundance. The spike-ins are not tested."
            ),
            "total_reads": (
                "For a table of proportions, the metadata column of each sample's reads. Without it, proportions are "
                "refused if the depth seems to differ between the groups and can't be recovered."
            ),
        },
        "citations": cited("wakefield2009", "westfall1993", "storey2004"),
    }
