"""What the richness analyses have to say of a table and of its samples, and the words for it."""

from dataclasses import dataclass

import numpy as np

from q2_dbotu.common.facts import Caution, Choice, Fact
from q2_dbotu.common.messages import name_some
from q2_dbotu.richness.models.model import MIN_READS, RichnessModel
from q2_dbotu.richness.pipeline import FEWEST_AT_SHARE, USUAL_CUT, Kind, Pipeline
from q2_dbotu.richness.sample_fit import SampleFit
from q2_dbotu.richness.settings import MAX_RELIABLE_COUNT, RARE_COUNTS

MANY = 0.1  # what affects more than this share of the samples is a caution, and not just a mention


@dataclass(frozen=True)
class TakenAs(Choice):
    pipeline: Pipeline

    def sentence(self) -> str:
        return f"The table was taken to be {describe_pipeline(self.pipeline)}.{_or_a_share(self.pipeline)}"


@dataclass(frozen=True)
class HiddenDepths(Choice):
    def sentence(self) -> str:
        return (
            "Some samples seem to have been denoised at a greater depth than others, which leaves them richer even "
            "after rarefying. Comparisons of groups allow for that, and are sharper on the table from before rarefying."
        )


@dataclass(frozen=True)
class OneDepth(Choice):
    def sentence(self) -> str:
        return (
            "All samples have one depth. If the table was rarefied, coverage and estimates above that depth are of "
            "the table from before, without the features that a denoiser had dropped from it."
        )


@dataclass(frozen=True)
class NothingOfUnseen(Caution):
    pipeline: Pipeline

    def sentence(self) -> str:
        lacking = "of coverage or of totals"
        if self.pipeline.reach == 1:
            lacking = f"above a sample's own depth, {lacking}"
        return (
            f"The table was taken to be {describe_pipeline(self.pipeline)}. That hides what the samples missed, so "
            f"there are no estimates {lacking}. For those, use {better_table(self.pipeline)}."
            f"{_or_a_share(self.pipeline)}"
        )


@dataclass(frozen=True)
class NoAllowanceBeyond(Caution):
    model: str

    def sentence(self) -> str:
        return (
            f"Beyond a sample's own depth, the model {self.model} doesn't allow for the features that were dropped, "
            f"and predicts too few. Use {RARE_COUNTS}."
        )


@dataclass(frozen=True)
class LowDepth(Caution):
    depth: int
    median: float

    def sentence(self) -> str:
        return (
            f"The common depth of {self.depth:,} reads is far below the median of {self.median:,.0f}, to suit the "
            "shallowest samples, and so few reads can hide differences: filter those samples out, or set depth."
        )


@dataclass(frozen=True)
class FewWithoutEstimate(Choice):
    sample_ids: tuple[str, ...]
    n_samples: int

    def sentence(self) -> str:
        return _without_estimate(self.sample_ids, self.n_samples)


@dataclass(frozen=True)
class ManyWithoutEstimate(Caution):
    sample_ids: tuple[str, ...]
    n_samples: int

    def sentence(self) -> str:
        return _without_estimate(self.sample_ids, self.n_samples)


@dataclass(frozen=True)
class ManySingletons(Caution):
    n_affected: int
    n_samples: int

    def sentence(self) -> str:
        return (
            f"Most features are singletons in {self.n_affected:,} of {self.n_samples:,} samples. That is usual in "
            "shallow samples. If these are raw reads, many are sequencing errors: run call-otus or a denoiser first."
        )


@dataclass(frozen=True)
class PresenceOnly(Caution):
    def sentence(self) -> str:
        return (
            "Every count in the table is 0 or 1, so it records presence and absence. A sample's richness at another "
            "depth, its coverage and its Hill numbers need the table of read counts."
        )


@dataclass(frozen=True)
class Cleaned(Choice):
    features: tuple[int, int]
    reads: tuple[int, int]

    def sentence(self) -> str:
        return "Cleaning left {:,} of {:,} features and {:,} of {:,} reads.".format(*self.features, *self.reads)


@dataclass(frozen=True)
class TooFewReads(Caution):
    reads: int

    def sentence(self) -> str:
        return f"No estimate: the sample has {'only one read' if self.reads else 'no reads'}."


@dataclass(frozen=True)
class FailedSample(Caution):
    reads: int

    def sentence(self) -> str:
        return (
            f"No estimate at the common depth: with {self.reads:,} reads, this looks like a blank or a failed sample."
        )


@dataclass(frozen=True)
class CoverageOutOfReach(Caution):
    furthest: int

    def sentence(self) -> str:
        return f"No estimate at the common coverage, which would take over {self.furthest} times the sample's reads."


@dataclass(frozen=True)
class NoPosterior(Caution):
    def sentence(self) -> str:
        return (
            "The total is not bounded by these data, and this model gives nothing beyond the sample's own depth: "
            f"almost every read is a different feature. Use the model {RARE_COUNTS}, or a lower depth."
        )


@dataclass(frozen=True)
class NoHillNumbers(Choice):
    def sentence(self) -> str:
        return f"Only the model {RARE_COUNTS} extrapolates the Hill numbers."


@dataclass(frozen=True)
class TotalNotBounded(Choice):
    def sentence(self) -> str:
        return "The total is not bounded by these data."


@dataclass(frozen=True)
class BeyondReach(Caution):
    multiple: float
    reach: int

    def sentence(self) -> str:
        furthest = f"{self.reach} times a sample's reads" if self.reach > 1 else "a sample's own depth"
        return (
            f"No estimate at the common depth, which is {self.multiple:,.1f} times this sample's reads. For a table of "
            f"this kind, intervals hold only up to {furthest}. Set a lower depth to include it."
        )


@dataclass(frozen=True)
class CutTooLow(Caution):
    share: float

    def sentence(self) -> str:
        return (
            f"No estimate at the common depth. Below about {FEWEST_AT_SHARE / self.share:,.0f} reads the cut is under "
            f"{FEWEST_AT_SHARE} reads, so luck decides which features pass it. Use the table from before that filter."
        )


@dataclass(frozen=True)
class MostlySingletons(Caution):
    share: float

    def sentence(self) -> str:
        return (
            f"{self.share:.0%} of features are singletons: the sample is shallow or, "
            "if these are raw reads, holds sequencing errors, which call-otus folds into their parents."
        )


def describe_pipeline(pipeline: Pipeline) -> str:
    """Return words that follow "the table was"."""
    count = pipeline.cutoff.count
    lost = "singletons" if count == 2 else f"features with under {count:,} reads"
    return {
        Kind.COMPLETE: "complete down to singletons",
        Kind.POOLED: "denoised, called or filtered on all its samples together"
        + ", or denoised sample by sample and left with stray reads" * (pipeline.denoising > 0),
        Kind.DENOISED: "denoised sample by sample, as by DADA2",
        Kind.CUT: f"stripped of each sample's {lost}",
        Kind.SHARE: f"stripped of features under about {100 * pipeline.share:.2g}% of each sample",
        Kind.RAREFIED: "rarefied after its rarest features were removed",
        Kind.CORE: "filtered to the features that are in every sample",
    }[pipeline.kind]


def better_table(pipeline: Pipeline) -> str:
    return f"the table from before {'rarefying' if pipeline.kind is Kind.RAREFIED else 'that filter'}"


def of_table(model: RichnessModel, *, has_one_depth: bool) -> list[Fact]:
    pipeline = model.pipeline
    found: list[Fact] = [HiddenDepths()] * pipeline.hides_depths
    if not pipeline.shows_unseen:
        return [NothingOfUnseen(pipeline), *found]
    found += [OneDepth()] * has_one_depth if pipeline.kind is Kind.COMPLETE else [TakenAs(pipeline)]
    if pipeline.drops_features and model.name != RARE_COUNTS:
        found.append(NoAllowanceBeyond(model.name))
    return found


def of_sample(fit: SampleFit, why_none: Fact | None, measures: np.ndarray, total: np.ndarray) -> list[Fact]:
    """`why_none` is the reason that the sample has no estimate, if so."""
    sample, found = fit.sample, list[Fact]()
    if fit.model.cleaning and fit.uncleaned.reads:
        found.append(Cleaned((sample.observed, fit.uncleaned.observed), (sample.reads, fit.uncleaned.reads)))
    if why_none:
        found.append(why_none)
    elif not fit.posterior and fit.model.pipeline.shows_unseen:
        found.append(NoPosterior())
    elif np.isnan(measures[1, 0]):
        found.append(NoHillNumbers())
    if fit.posterior and np.isnan(total[2]):
        found.append(TotalNotBounded())
    if sample.is_mostly_singletons:
        found.append(MostlySingletons(sample.singletons / sample.observed))
    return found


def why_no_estimate(fit: SampleFit, depth: float, *, has_failed: bool) -> Fact:
    pipeline, reads = fit.model.pipeline, fit.sample.reads
    if reads < MIN_READS:
        return TooFewReads(reads)
    if not fit.posterior and pipeline.shows_unseen:
        return NoPosterior()
    if np.isnan(depth):
        return CoverageOutOfReach(pipeline.reach)
    if has_failed:
        return FailedSample(reads)
    return BeyondReach(depth / reads, pipeline.reach) if depth > pipeline.reach * reads else CutTooLow(pipeline.share)


def _or_a_share(pipeline: Pipeline) -> str:
    if not pipeline.share or pipeline.kind is Kind.SHARE:
        return ""
    count = pipeline.cutoff.count
    both = "estimates lie between the two, and intervals hold" if count > USUAL_CUT else "the intervals hold"
    words = f" A cut at about {100 * pipeline.share:.2g}% of each sample would look the same, so {both} for either."
    if pipeline.kind is Kind.CUT and count <= MAX_RELIABLE_COUNT:
        words += f" If you know that the cut was at a count, set min_reliable_count to {count}."
    return words


def _without_estimate(sample_ids: tuple[str, ...], n_samples: int) -> str:
    return (
        f"{len(sample_ids):,} of {n_samples:,} samples {'has' if len(sample_ids) == 1 else 'have'} too few reads for "
        f"an estimate: {name_some(sample_ids)}. Each one's note says why."
    )
