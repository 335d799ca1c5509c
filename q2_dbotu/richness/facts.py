"""What the richness analyses have to say of a table and of its samples, and the words for it."""

from dataclasses import dataclass

from q2_dbotu.common.facts import Caution, Choice
from q2_dbotu.common.messages import name_some
from q2_dbotu.richness.settings import RARE_COUNTS

MANY = 0.1  # what affects more than this share of the samples is a caution, and not just a mention


@dataclass(frozen=True)
class Denoised(Choice):
    reliable_count: int
    is_declared: bool

    def sentence(self) -> str:
        lost = "singletons" if self.reliable_count <= 2 else f"features with fewer than {self.reliable_count} reads"
        return (
            f"{'Declared' if self.is_declared else 'Recognised as'} denoised: the estimates allow for missing {lost}."
        )


@dataclass(frozen=True)
class Filtered(Choice):
    reads: int
    samples: int

    def sentence(self) -> str:
        rules = [f"with under {self.reads:,} reads in all"] * (self.reads > 1)
        rules += [f"found in under {self.samples:,} samples"] * (self.samples > 1)
        return (
            f"Features {' or '.join(rules)} seem to have been filtered out. The estimates are of what the same filter "
            "would leave if the whole study had the depth in question."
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
class LooksRarefied(Caution):
    is_declared_denoised: bool

    def sentence(self) -> str:
        return (
            "All samples have the same depth, so the table looks rarefied, which hides denoising: "
            "use the original table if there is one."
        ) + self.is_declared_denoised * (
            " Rarefying refills the low counts, so if it came after denoising, "
            "min_reliable_count makes estimates beyond a sample's own depth too high."
        )


@dataclass(frozen=True)
class CutOffTooHigh(Caution):
    lowest: int

    def sentence(self) -> str:
        return (
            f"No count is under {self.lowest:,}. If lower ones were filtered out, that is more than can be allowed "
            "for, and richness is right only at a sample's own depth: use the unfiltered table."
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
class ManyExtrapolatedFar(Caution):
    n_far: int
    n_samples: int
    validated: int

    def sentence(self) -> str:
        return (
            f"{self.n_far:,} of {self.n_samples:,} samples are extrapolated further than the {self.validated}-fold "
            "that has been validated. A lower depth or coverage avoids that."
        )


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
            "almost every read is a different feature."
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
class ExtrapolatedFar(Caution):
    multiple: float
    validated: int

    def sentence(self) -> str:
        return f"Extrapolated {self.multiple:,.1f}-fold, beyond the {self.validated}-fold that has been validated."


@dataclass(frozen=True)
class MostlySingletons(Caution):
    share: float

    def sentence(self) -> str:
        return (
            f"{self.share:.0%} of features are singletons: the sample is shallow or, "
            "if these are raw reads, holds sequencing errors, which call-otus folds into their parents."
        )


def _without_values(sample_ids: tuple[str, ...], n_samples: int) -> str:
    return (
        f"{len(sample_ids):,} of {n_samples:,} samples {'was' if len(sample_ids) == 1 else 'were'} left out for a "
        f"missing value in the metadata: {name_some(sample_ids)}."
    )


def _without_estimate(sample_ids: tuple[str, ...], n_samples: int) -> str:
    return (
        f"{len(sample_ids):,} of {n_samples:,} samples {'has' if len(sample_ids) == 1 else 'have'} too few reads for "
        f"an estimate: {name_some(sample_ids)}."
    )
