"""What is said of a model and its tests."""

import re
from dataclasses import dataclass

from q2_dbotu.common.facts import Caution, Choice
from q2_dbotu.common.messages import name_some
from q2_dbotu.stats.max_test import ALPHA, FEWEST_USEFUL_RESAMPLES

Names = tuple[str, ...]


@dataclass(frozen=True)
class MissingValuesKept(Choice):
    n_values: int
    n_samples: int

    def sentence(self) -> str:
        return (
            f"Outcomes are missing in {self.n_samples:,} of the samples ({self.n_values:,} in all). They were kept, by "
            "full-information likelihood: that assumes that a value's chance of being missing depends only on the "
            "model's other columns."
        )


@dataclass(frozen=True)
class FeaturesAsVariables(Choice):
    names: Names
    n_unsequenced: int

    def sentence(self) -> str:
        lacking = f" Samples with few or no reads ({self.n_unsequenced:,}) lack it." if self.n_unsequenced else ""
        return (
            f"{name_some(self.names)} came from the table, as log2 abundance normalised as in compare-groups: a unit "
            f"is a doubling.{lacking}"
        )


@dataclass(frozen=True)
class FeaturesAsShares(Caution):
    def sentence(self) -> str:
        return (
            "Too few features stay alike to serve as a reference, so the features are shares of all reads. Report "
            "their effects as changes in shares: a feature may fall just because others rose."
        )


@dataclass(frozen=True)
class TableUnused(Caution):
    def sentence(self) -> str:
        return "The model names no feature, so the table was not used."


@dataclass(frozen=True)
class ColumnHiddenByLatent(Caution):
    name: str

    def sentence(self) -> str:
        return f"{self.name!r} is a latent variable in the model, so the metadata's column of that name was not used."


@dataclass(frozen=True)
class CovariancesAdded(Choice):
    names: Names

    def sentence(self) -> str:
        return f"These covariances were added, as lavaan's sem() adds them: {name_some(self.names)}."


@dataclass(frozen=True)
class SoleIndicators(Choice):
    names: Names

    def sentence(self) -> str:
        return f"A latent variable's only indicator was taken to measure it without error: {name_some(self.names)}."


@dataclass(frozen=True)
class StatementsInComments(Caution):
    comments: Names

    def sentence(self) -> str:
        return (
            f"A comment runs to the end of its line, past any semicolon, so none of {name_some(self.comments)} is in "
            "the model."
        )


@dataclass(frozen=True)
class PredictorsModelled(Caution):
    names: Names

    def sentence(self) -> str:
        return (
            f"The model gives {name_some(self.names)} a variance, covariance or intercept, which makes a predictor an "
            "outcome, unrelated to the other predictors unless the model says so. Covariates need no such statement."
        )


@dataclass(frozen=True)
class LevelsJoinReference(Caution):
    parameters: Names

    def sentence(self) -> str:
        return (
            f"The model leaves out {name_some(self.parameters)}, so those samples count as part of the reference "
            "level: the other levels are compared with all of them together."
        )


@dataclass(frozen=True)
class EffectsAtBaseline(Choice):
    interactions: Names

    def sentence(self) -> str:
        return (
            f"Beside the interaction {name_some(self.interactions)}, each variable's own effect is that where the "
            "other is zero, or at its reference level."
        )


@dataclass(frozen=True)
class NoMeasuresOfFit(Choice):
    outcomes: Names

    def sentence(self) -> str:
        return (
            f"An interaction holds the outcome {name_some(self.outcomes)}, so χ² and the measures of fit that follow "
            "from it don't apply."
        )


@dataclass(frozen=True)
class MainEffectsMissing(Caution):
    parameters: Names

    def sentence(self) -> str:
        return (
            f"The model has an interaction without {name_some(self.parameters)}, so the interaction also takes up "
            "that effect. Add it, unless you know it to be zero."
        )


@dataclass(frozen=True)
class LatentPredictorsLinked(Choice):
    parameters: Names

    def sentence(self) -> str:
        example = re.sub("~+", r" \g<0> 0*", self.parameters[0], count=1)
        return (
            f"A latent predictor may be related to the predictors beside it, so the model gained "
            f"{name_some(self.parameters)}. lavaan doesn't add such links. To leave one out, write {example}."
        )


@dataclass(frozen=True)
class NeedLogarithms(Caution):
    names: Names
    logarithms: Names

    def sentence(self) -> str:
        return (
            f"The outcome {name_some(self.names)} is too skewed for a test of means to decide every effect: what looks "
            "like one could come from a few very high values that some samples happen to lack. Write "
            f"{', '.join(self.logarithms)} instead, throughout the model and its hypotheses. Effects are then relative."
        )


@dataclass(frozen=True)
class BinaryOutcomes(Caution):
    names: Names

    def sentence(self) -> str:
        return (
            f"The outcome {name_some(self.names)} has only two values, and was fitted as a straight line, not by "
            "logistic regression. For zeros and ones, an effect is a change in the share of ones, not an odds ratio."
        )


@dataclass(frozen=True)
class SubjectsWeighted(Choice):
    def sentence(self) -> str:
        return (
            "Subjects were sampled unequally, so the tested effects were estimated with weights that keep a few of "
            "them from deciding. The table of all parameters counts every sample alike, as lavaan does."
        )


@dataclass(frozen=True)
class VariancesAtZero(Caution):
    names: Names

    def sentence(self) -> str:
        return (
            f"The variance {name_some(self.names)} is at its boundary: it was estimated as zero. That is common with "
            "few subjects, with weakly correlated outcomes, or if one column nearly repeats others. If the measures of "
            "fit are poor too, the model may be wrong."
        )


@dataclass(frozen=True)
class CorrelationBeyondOne(Caution):
    def sentence(self) -> str:
        return (
            "The estimated covariances imply a correlation beyond 1 among the latent variables or residuals. Don't "
            "interpret them; a model with fewer latent variables or covariances may fit as well."
        )


@dataclass(frozen=True)
class Undetermined(Caution):
    names: Names

    def sentence(self) -> str:
        return f"These data don't determine {name_some(self.names)}: they have no standard errors, and mean nothing."


@dataclass(frozen=True)
class LikelihoodKeptRising(Caution):
    def sentence(self) -> str:
        return (
            "From some starting values the likelihood kept rising without converging. The best fit that converged is "
            "reported. Check that a model with fewer latent variables or covariances gives the same answer."
        )


@dataclass(frozen=True)
class EffectiveSizesPooled(Choice):
    def sentence(self) -> str:
        return "The outcomes' effective sample sizes were unstable, so the small-sample correction used their mean."


@dataclass(frozen=True)
class WeakMarker(Caution):
    latent: str
    marker: str
    loading: float
    strongest: str

    def sentence(self) -> str:
        return (
            f"{self.latent!r} takes its unit from {self.marker!r}, which says little about it (standardised loading "
            f"{self.loading:.2f}), so its effects have an uncertain size and sign. Its strongest indicator is "
            f"{self.strongest!r}: put that first."
        )


@dataclass(frozen=True)
class NoHypotheses(Choice):
    by_default: bool

    def sentence(self) -> str:
        why = ": the model has no free regression coefficient" if self.by_default else ""
        return f"No hypothesis was tested{why}."


@dataclass(frozen=True)
class DefaultFamily(Choice):
    has_definitions: bool

    def sentence(self) -> str:
        defined = " and every defined parameter that could be zero" if self.has_definitions else ""
        return f"Every regression coefficient{defined} was tested, as one family. Name the hypotheses to test fewer."


@dataclass(frozen=True)
class CorrectionOff(Caution):
    def sentence(self) -> str:
        return "The small-sample correction is off: with few subjects, p-value, p-bonferroni and p-max are too small."


@dataclass(frozen=True)
class TooFewResamples(Caution):
    def sentence(self) -> str:
        return (
            f"With fewer than {FEWEST_USEFUL_RESAMPLES} resamples, p-resampled can't reach {ALPHA}, so the verdicts "
            "use p-max."
        )


@dataclass(frozen=True)
class AnalyticVerdict(Choice):
    def sentence(self) -> str:
        return "Without resampling, the verdicts assume roughly normal outcomes with the same spread in every group."


@dataclass(frozen=True)
class RefitsFailed(Caution):
    n_hypotheses: int

    def sentence(self) -> str:
        return (
            f"The model could not be refitted under {self.n_hypotheses:,} of the hypotheses, so their resampled tests "
            "and intervals rest on the free fit, and are less exact. Check that a simpler model gives the same answer."
        )


@dataclass(frozen=True)
class Untestable(Caution):
    hypotheses: Names

    def sentence(self) -> str:
        return (
            f"An effect that rests on a lone sample can't be tested: {name_some(self.hypotheses)}. Its adjusted "
            "p-value is given as 1, and the test of all effects at once leaves it out."
        )


@dataclass(frozen=True)
class ScoreTestsOff(Choice):
    def sentence(self) -> str:
        return "Score tests were not requested."


@dataclass(frozen=True)
class TooManyLinks(Choice):
    n_links: int
    limit: int

    def sentence(self) -> str:
        return (
            f"Score tests were skipped: there are {self.n_links:,} candidate links, and the limit is {self.limit:,}. "
            "Name those to test in `links`."
        )


@dataclass(frozen=True)
class NoLinksLeft(Choice):
    def sentence(self) -> str:
        return "There are no score tests: no identified link is left to add to the model."


@dataclass(frozen=True)
class ScoreTestsAreHints(Choice):
    def sentence(self) -> str:
        return "The score tests were not resampled, so they are only hints: their p-max is too small in small studies."
