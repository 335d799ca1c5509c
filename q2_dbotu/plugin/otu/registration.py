"""The OTU actions' signatures and help."""

from q2_types.feature_data import FeatureData, Sequence, Taxonomy
from q2_types.feature_table import FeatureTable, Frequency
from qiime2.plugin import Choices, Float, Int, Plugin, Range, Str, Visualization

from q2_dbotu.otu.settings import CHIMERAS, TESTS
from q2_dbotu.plugin.citations import cited
from q2_dbotu.plugin.framework import Threads
from q2_dbotu.plugin.otu import actions, examples
from q2_dbotu.plugin.otu.artifacts import OTUMembership, register_artifacts
from q2_dbotu.plugin.parameters import signature

_FRACTION = Float % Range(0, 1, inclusive_end=True)
_SLOTS = {
    "table": (FeatureTable[Frequency], "Read counts of each feature in each sample, before merging and not rarefied."),
    "sequences": (FeatureData[Sequence], "The unaligned sequence of each feature. Extra sequences are ignored."),
    "taxonomy": (FeatureData[Taxonomy], "Names for the report, which marks merges across taxa. It changes no OTU."),
    "membership": (FeatureData[OTUMembership], "Each feature's OTU, and why it was merged or kept apart."),
    "dbotu_table": (FeatureTable[Frequency], "Read counts of each OTU in each sample. Every read is kept."),
    "representative_sequences": (FeatureData[Sequence], "The sequence of each OTU: that of its most abundant member."),
    "visualization": (Visualization, "A report of what was merged, and why."),
    "gen_crit": (
        _FRACTION,
        "A feature may join an OTU only if it differs from its parent by less than this fraction: 0.1 is about 90% "
        "identity. Higher merges more.",
    ),
    "abund_crit": (
        Float % Range(0, None),
        "A feature may join an OTU only if its parent has more than this many times its reads. Lower merges more. "
        "In raw reads, 'error-model' allows for chance in small counts, so a rare organism can take in its errors. "
        "With a test other than 'error-model', 0 also merges similar organisms that occur together.",
    ),
    "pval_crit": (
        _FRACTION,
        "A feature stays apart from a parent if their distributions across samples give a p-value at or below this. "
        "Lower merges more, and 0 leaves distributions out.",
    ),
    "test": (
        Str % Choices(TESTS),
        "'error-model' learns from the table what errors and chimeras look like, and also joins copies of a sequence "
        "that differ in strand, length or primer. The others compare distributions alone: 'calibrated' (this "
        "plugin's own), 'dbotu3' (the published method), 'chi-squared' (slow) and 'jsd'.",
    ),
    "chimeras": (
        Str % Choices(CHIMERAS),
        "Only for 'error-model': 'merge' adds a chimera's reads to the parent that gave most of it, and 'keep' leaves "
        "it an OTU, marked in the membership.",
    ),
    "jsd_crit": (
        _FRACTION,
        "Only for the test 'jsd': merge if the Jensen-Shannon divergence, in bits, is below this. Higher merges more.",
    ),
    "random_seed": (Int % Range(0, None), "Only for the test 'chi-squared': the seed of its simulated p-values."),
    "n_threads": (Threads, "Threads that compare sequences; 0 uses all the job's cores. The result is the same."),
}
_SETTINGS = ("gen_crit", "abund_crit", "pval_crit", "test", "jsd_crit", "random_seed", "n_threads", "chimeras")
_METHOD = (
    "Errors and chimeras are far rarer than their parents, close to them in sequence, and follow them from sample to "
    "sample. The default learns how much so from the table itself, raw or denoised, and folds them into their parents. "
    "It is this plugin's own method, not dbOTU3; --p-test dbotu3 gives the published one."
)


def register(plugin: Plugin) -> None:
    """Add this step's types and actions to the plugin."""
    register_artifacts(plugin)
    plugin.methods.register_function(
        function=actions.call_otus,
        name="Fold errors and chimeras into distribution-based OTUs",
        description=f"{_METHOD} With --verbose, prints each OTU and its members.",
        examples={"call_otus": examples.call_otus, "published_dbotu3": examples.call_otus_as_published},
        **_signature(("table", "sequences"), _SETTINGS, ("dbotu_table", "representative_sequences")),
    )
    plugin.methods.register_function(
        function=actions.assign_otus,
        name="Assign each feature to an OTU, and say why",
        description=f"{_METHOD} Use merge-otus to apply the result, and visualize-otus to look at it.",
        examples={"assign_otus": examples.assign_otus},
        **_signature(("table", "sequences"), _SETTINGS, ("membership",)),
    )
    plugin.methods.register_function(
        function=actions.merge_otus,
        name="Merge a table's features into their assigned OTUs",
        description="Adds up the reads of each OTU's members, as listed by assign-otus, and keeps its sequence.",
        examples={"merge_otus": examples.merge_otus},
        **_signature(("table", "sequences", "membership"), (), ("dbotu_table", "representative_sequences")),
    )
    plugin.visualizers.register_function(
        function=actions.visualize_otus,
        name="Show which features were merged, and why",
        description=(
            "Shows features and reads before and after merging, each OTU's members with the reason for each decision, "
            "their counts across samples, and a methods paragraph. Give the table from before merging."
        ),
        examples={"visualize_otus": examples.visualize_otus},
        **_signature(("table", "membership", "taxonomy"), (), ()),
    )
    plugin.pipelines.register_function(
        function=actions.analyze_otus,
        name="Call OTUs and report each merge",
        description=f"Runs assign-otus, merge-otus and visualize-otus: the place to start. {_METHOD}",
        examples={"analyze_otus": examples.analyze_otus},
        **_signature(
            ("table", "sequences", "taxonomy"),
            _SETTINGS,
            ("dbotu_table", "representative_sequences", "membership", "visualization"),
        ),
    )


def _signature(inputs: tuple[str, ...], parameters: tuple[str, ...], outputs: tuple[str, ...]) -> dict[str, object]:
    slots = ({name: _SLOTS[name] for name in names} for names in (inputs, parameters, outputs))
    return {"citations": cited("preheim2013", "olesen2017"), **signature(*slots)}
