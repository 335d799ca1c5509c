"""Registration of the actions that fit and show a model, with their help."""

from q2_types.feature_table import FeatureTable, Frequency
from qiime2.plugin import Bool, Choices, List, Metadata, Plugin, Str

from q2_dbotu.models.setup.study import MISSING_POLICIES
from q2_dbotu.plugin.citations import cited
from q2_dbotu.plugin.groups import examples as group_examples
from q2_dbotu.plugin.models import actions
from q2_dbotu.plugin.models import examples as model_examples
from q2_dbotu.plugin.parameters import DESIGN, DESIGN_HELP, RESAMPLING, SEED_HELP
from q2_dbotu.plugin.results.artifacts import LatentModelResults

_OF_DESIGN = ("subject", "independent", "categorical", "continuous", "ignore", "where")


def register(plugin: Plugin) -> None:
    plugin.methods.register_function(
        function=actions.fit_latent_model,
        name="Test effects on correlated measurements",
        description=(
            "Fits a regression or latent variable model to metadata columns, such as richness, ordination axes or "
            "blood markers, and tests its effects together, with corrections for a small study and for multiple "
            "testing. It allows for skew, unequal spread, repeated samples and missing outcomes. See "
            "the results with visualize-latent-model."
        ),
        inputs={"table": FeatureTable[Frequency]},
        input_descriptions={
            "table": (
                "Read counts, if the model names features by their IDs. They enter as log2 abundances, normalised as "
                "in compare-groups, so give the whole table."
            )
        },
        parameters={
            "metadata": Metadata,
            "model": Str,
            "hypotheses": List[Str],
            "reference_levels": List[Str],
            "correction": Bool,
            "score_tests": Bool,
            "links": List[Str],
            **RESAMPLING,
            **{name: DESIGN[name] for name in _OF_DESIGN},
            "missing": Str % Choices(*MISSING_POLICIES),
        },
        parameter_descriptions={
            "metadata": (
                "The model's columns: metadata files, artifacts such as richness estimates, or several of them. "
                "QIIME 2 passes on only the samples that are in every file. A sample that lacks a covariate, or "
                "every outcome, is left out and listed."
            ),
            "model": (
                "The model in lavaan's syntax, with semicolons between statements. 'richness ~ group + age' is a "
                "regression; say in hypotheses which of its effects to test. In 'f =~ a + b + c; a + b + c ~ group', "
                "the columns a, b and c share a latent variable f and each depends on the group. 'a ~~ b' adds a "
                "covariance, and 'y ~ group + time + group:time' an interaction. 'm ~ a*x; y ~ b*m + x; indirect := "
                "a*b' defines an indirect effect. Write 'log(crp)' for a skewed column, and put a name with "
                "spaces in backticks."
            ),
            "hypotheses": (
                "The effects to test: 'group' for all of that column's effects, or single ones such as 'a~group', "
                "'a~group[Patient]' or 'a~group - b~group'. By default every defined parameter and regression "
                "coefficient, those of covariates such as age too: to test only the group, name it here."
            ),
            "reference_levels": (
                "The level that a categorical column's others are compared with, such as 'group=Control'. By default, "
                "the first in time or in the alphabet, passing over a level with one sample."
            ),
            "correction": "Correct standard errors and p-values for a small study. Without it, they are too small.",
            "score_tests": "Also test whether the model lacks a link, such as a covariance between two outcomes.",
            "links": "The missing links to test, such as 'a~~b' or 'a~age'. By default, all that the model could take.",
            "n_resamples": (
                "The number of bootstrap samples. With 0, all p-values are analytic, and assume the same spread in "
                "every group."
            ),
            "random_seed": SEED_HELP,
            **{name: DESIGN_HELP[name] for name in _OF_DESIGN},
            "missing": (
                "What to do with a sample that lacks some outcomes: use the values that it has, by full-information "
                "likelihood ('fiml'), or leave it out ('drop')."
            ),
        },
        outputs=[("results", LatentModelResults)],
        output_descriptions={"results": "Estimates, p-values, and all that was chosen or left out."},
        citations=cited(
            "ozenne2020", "ozenne2022", "hothorn2008", "wei1998", "kline2012", "zou2008", "hosking1990", "bell2002"
        ),
        examples={"fit_three_markers": model_examples.fit_three_markers},
    )
    plugin.visualizers.register_function(
        function=actions.visualize_latent_model,
        name="Show a group comparison or latent variable model",
        description=(
            "Says in plain sentences whether the groups differ, and in what. Shows the effects with their intervals, "
            "the data by group, the p-values, the model, all that was chosen or left out, and a methods paragraph."
        ),
        inputs={"results": LatentModelResults},
        input_descriptions={"results": "The output of compare-groups or fit-latent-model."},
        parameters={},
        citations=cited("ozenne2020", "ozenne2022", "hothorn2008"),
        examples={"visualize_comparison": group_examples.visualize_comparison},
    )
