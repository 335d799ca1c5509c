"""Registration of the actions that compare features, with their help."""

from q2_types.feature_data import FeatureData, Taxonomy
from q2_types.feature_table import FeatureTable, Frequency
from qiime2.plugin import Bool, Choices, Float, Int, List, Metadata, Plugin, Range, Str

from q2_dbotu.latent.groups.links import FEWEST_FEATURES, MOST_FEATURES
from q2_dbotu.plugin.citations import cited
from q2_dbotu.plugin.latent import actions, group_examples
from q2_dbotu.plugin.latent.artifacts import LatentModelResults
from q2_dbotu.plugin.parameters import DESIGN_HELP, RESAMPLING, SEED_HELP
from q2_dbotu.stats.question import COMPARISONS


def register_groups(plugin: Plugin) -> None:
    plugin.methods.register_function(
        function=actions.compare_groups,
        name="Find the features that differ between groups",
        description=(
            "Tests whether groups of samples differ, and in which features, with at most a 5% chance of any false "
            "finding, even in a small study. Allows for unequal sequencing depths, and gives fold changes with "
            "intervals. See the results with visualize-latent-model."
        ),
        inputs={"table": FeatureTable[Frequency], "taxonomy": FeatureData[Taxonomy]},
        input_descriptions={
            "table": (
                "Read counts of ASVs, OTUs or collapsed taxa. Don't rarefy or normalise them first. To test a few "
                "candidates, give the whole table and name them as features."
            ),
            "taxonomy": "Names for the features in the results. A collapsed table needs none.",
        },
        parameters={
            "metadata": Metadata,
            "group": Str,
            "reference": Str,
            "comparisons": Str % Choices(*COMPARISONS),
            "covariates": List[Str],
            "subject": Str,
            "independent": Bool,
            "features": List[Str],
            "min_prevalence": Float % Range(0, 1, inclusive_end=True),
            "sampling_depth": Int % Range(1, None),
            "score_tests": Bool,
            **RESAMPLING,
        },
        parameter_descriptions={
            "metadata": (
                "Sample metadata, which must hold every sample of the table. A sample with an empty cell in a column "
                "used is left out, and listed."
            ),
            "group": "The metadata column that names each sample's group.",
            "reference": "The group that the others are compared with. By default, the first in the alphabet.",
            "comparisons": "Compare each group with the reference, or all pairs of groups.",
            "covariates": "Metadata columns to adjust for, such as age or sex. They are not tested.",
            "subject": (
                "The metadata column that says which person, animal or plot a sample is from. Give it whenever a "
                "subject has several samples, or they will count as independent and give false findings."
            ),
            "independent": DESIGN_HELP["independent"],
            "features": (
                "IDs of the features to test, chosen before looking at the data. Fewer tests have more power. By "
                "default, all features that reach the minimum prevalence."
            ),
            "min_prevalence": (
                "The share of all samples in which a feature must be found, at the sampling depth, to be tested. "
                "By default 0.1, lowered as far as 0.01 to reach features that only half of the smallest group has."
            ),
            "sampling_depth": (
                "Samples with fewer reads are left out, and the others are brought down to it, as an average over all "
                "possible rarefactions. By default, the depth of the shallowest sample that isn't near-empty."
            ),
            "score_tests": (
                "Also look for pairs of features that vary together more than the model expects. Done only when "
                f"{FEWEST_FEATURES} to {MOST_FEATURES} features are tested."
            ),
            "n_resamples": (
                "The number of permutations. Use 9999 to settle p-values near 0.05. With 0 the p-values are analytic, "
                "and unsafe for rare features."
            ),
            "random_seed": SEED_HELP,
        },
        outputs=[("results", LatentModelResults)],
        output_descriptions={
            "results": (
                "Fold changes, p-values, and all that was chosen or left out. Usable as feature metadata: filter a "
                "table where \"differs='yes'\"."
            )
        },
        citations=cited("ozenne2022", "hothorn2008", "freedman1983"),
        examples={"compare_two_groups": group_examples.compare_two_groups},
    )
