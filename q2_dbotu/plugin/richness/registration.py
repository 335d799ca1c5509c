"""Registration of the richness actions, with their help."""

from q2_types.feature_table import FeatureTable, Frequency
from q2_types.sample_data import AlphaDiversity, SampleData
from q2_types.tree import Phylogeny, Rooted
from qiime2.plugin import Bool, Choices, Float, Int, Metadata, Plugin, Range, Str

from q2_dbotu.plugin.citations import cited
from q2_dbotu.plugin.parameters import DESIGN, DESIGN_HELP, SEED_HELP
from q2_dbotu.plugin.richness import actions, examples
from q2_dbotu.plugin.richness.artifacts import RichnessEstimates, register_artifacts
from q2_dbotu.richness.checks.table import SIMULATION_RANGE
from q2_dbotu.richness.comparison import RESAMPLE_RANGE
from q2_dbotu.richness.settings import AUTO, CONCENTRATION_RANGE, MAX_RELIABLE_COUNT, MODELS

_SHARE = Float % Range(0, 1, inclusive_start=False)
_INPUTS = {"table": FeatureTable[Frequency], "phylogeny": Phylogeny[Rooted]}
_INPUT_DESCRIPTIONS = {
    "table": "Read counts as the denoiser or OTU caller gave them. Don't rarefy first.",
    "phylogeny": "A tree with a tip for each feature. It adds Faith's phylogenetic diversity to the measures.",
}
_PARAMETERS = {
    "depth": Int % Range(1, None),
    "coverage": _SHARE,
    "model": Str % Choices(*MODELS),
    "credible_level": _SHARE,
    "min_reliable_count": Int % Range(1, MAX_RELIABLE_COUNT, inclusive_end=True),
    "concentration": Float % Range(*CONCENTRATION_RANGE, inclusive_end=True) | Str % Choices(AUTO),
    "cleaning": Float % Range(0, None) | Str % Choices(AUTO),
    "unbias": Bool,
    "random_seed": Int % Range(0, None),
}
_PARAMETER_DESCRIPTIONS = {
    "depth": (
        "The number of reads at which samples are compared. Deeper samples are interpolated and shallower ones "
        "extrapolated. By default, the median depth, lowered until nine samples "
        "in ten need at most a tenfold extrapolation (twofold in a denoised or filtered table). Blanks and failed "
        "samples have no say in that, and get no estimate at it."
    ),
    "coverage": (
        "Compare samples at this coverage, such as 0.95, and not at one depth: each is taken to the depth at which it "
        "shows that share of its community."
    ),
    "model": (
        "How to predict unseen features. 'rare-counts' fits the rarest features, and is the one to publish. "
        "'dirichlet' is Downey's analysis, whose intervals are too low on most real data. 'dirichlet-mixture' gives it "
        "a rare and a dominant component."
    ),
    "credible_level": "The probability that an interval holds, such as 0.95.",
    "min_reliable_count": (
        "The number of reads under which a filter removed features from each sample, or 1 if nothing was removed. "
        "Usually leave it out: the table's counts show what was done."
    ),
    "concentration": (
        "For 'dirichlet' only: how even the community is taken to be, from 0.01 (a few features dominate) to 10 "
        "(nearly even). 'auto' takes the value that fits the table best."
    ),
    "cleaning": (
        "For the two Dirichlet models only: delete, at random, features rarer than about one read in this many, as "
        "Downey did with 50. That changes what is estimated. 0 deletes nothing; 'auto' takes the mildest cleaning "
        "under which the intervals hold."
    ),
    "unbias": "For 'dirichlet' only: apply Downey's unbiasing step, as published. Intervals are more exact without it.",
    "random_seed": SEED_HELP,
}
_OF_COMPARISON = ("depth", "coverage", "credible_level", "min_reliable_count", "random_seed")


def register(plugin: Plugin) -> None:
    """Add this area's types and actions to the plugin."""
    register_artifacts(plugin)
    shared = {
        "inputs": _INPUTS,
        "input_descriptions": _INPUT_DESCRIPTIONS,
        "citations": cited("engen1974", "chao2014", "faith1992", "nipperess2013", "downey2013"),
    }
    plugin.methods.register_function(
        function=actions.estimate_richness,
        name="Estimate richness at a common depth",
        description=(
            "Estimates, with credible intervals, how many features each sample would show at one common depth or "
            "coverage, its Hill numbers of orders 1 and 2 there, what share of its community is unseen, and, where the "
            "data bound it, its total. Given a tree, it adds Faith's PD. "
            "Allows for the rare features that a denoiser or a filter dropped. Samples "
            "inform one another, so analyse a whole run at once."
        ),
        parameters=_PARAMETERS,
        parameter_descriptions=_PARAMETER_DESCRIPTIONS,
        outputs=[("richness", SampleData[AlphaDiversity]), ("estimates", SampleData[RichnessEstimates])],
        output_descriptions={
            "richness": (
                "Features at the common depth, for QIIME 2's alpha diversity tools. A sample without an estimate, "
                "such as a blank, is left out."
            ),
            "estimates": "Every sample's estimates, intervals, settings and notes. Usable as metadata.",
        },
        examples={"estimate_at_common_depth": examples.estimate_at_common_depth},
        **shared,
    )
    plugin.visualizers.register_function(
        function=actions.visualize_richness,
        name="Show richness curves and whether to sequence deeper",
        description=(
            "Draws each sample's features against reads, below and beyond its own depth, with credible bands. Shows "
            "what is still unseen and the depth that a chosen coverage needs, and what more samples would add to each "
            "group. With the same settings, the numbers are those of estimate-richness."
        ),
        parameters={"metadata": Metadata, "target_coverage": _SHARE, **_PARAMETERS},
        parameter_descriptions={
            "metadata": "Sample metadata to colour and group by. Samples that it lacks form a group of their own.",
            "target_coverage": (
                "The share of the community that you want to have seen, such as 0.99. The report gives the depth at "
                "which each sample reaches it."
            ),
            **_PARAMETER_DESCRIPTIONS,
        },
        examples={"visualize_by_group": examples.visualize_by_group},
        **shared,
    )
    plugin.visualizers.register_function(
        function=actions.compare_richness,
        name="Test whether groups differ in richness or diversity",
        description=(
            "Tests richness and the Hill numbers of orders 1 and 2 at a common depth or coverage, with effect sizes "
            "and intervals. Given a tree, it also tests Faith's PD. Allows for unequal depths, unequal spread, "
            "covariates and repeated samples, and holds the chance of any false finding at 5% over all its tests."
        ),
        inputs=_INPUTS,
        input_descriptions=_INPUT_DESCRIPTIONS,
        parameters={
            **DESIGN,
            **{name: _PARAMETERS[name] for name in _OF_COMPARISON},
            "n_resamples": Int % Range(*RESAMPLE_RANGE, inclusive_end=True),
            "ratios": Bool,
        },
        parameter_descriptions={
            **DESIGN_HELP,
            **{name: _PARAMETER_DESCRIPTIONS[name] for name in _OF_COMPARISON},
            "n_resamples": "Resamples behind the p-values and the intervals.",
            "ratios": "Compare the groups on a log scale, which suits skewed measures. Effects are then fold changes.",
        },
        examples={"compare_habitats": examples.compare_habitats},
        citations=cited(
            "engen1974", "chao2014", "faith1992", "nipperess2013", "zou2008", "hosking1990", "kline2012", "westfall1993"
        ),
    )
    plugin.visualizers.register_function(
        function=actions.check_richness,
        name="Test the richness models on your table",
        description=(
            "Shows whether the intervals hold: on simulations from each model, and on reads held out from up to 60 of "
            "your samples. Concludes which model to use. Also compares each model's fit "
            "with the data. Reads can't be held out from a denoised table, so there that part is left out."
        ),
        parameters={"n_simulations": Int % Range(*SIMULATION_RANGE, inclusive_end=True), **_PARAMETERS},
        parameter_descriptions={
            "n_simulations": "Simulations from each model. More give smoother calibration curves, and take longer.",
            **_PARAMETER_DESCRIPTIONS,
        },
        examples={"check_quickly": examples.check_quickly},
        **shared,
    )
