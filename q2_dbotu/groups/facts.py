"""What is said of a comparison of features."""

from dataclasses import dataclass

from q2_dbotu.common.facts import Caution, Choice
from q2_dbotu.common.messages import name_some


@dataclass(frozen=True)
class SmallReference(Caution):
    level: str
    n_samples: int

    def sentence(self) -> str:
        return (
            f"The reference, {self.level!r}, has only {self.n_samples:,} samples, which weakens every comparison. "
            "Unless it is the group you meant, name another as the reference."
        )


@dataclass(frozen=True)
class UnevenDepths(Caution):
    shallowest: str
    fewest_reads: float
    deepest: str
    most_reads: float

    def sentence(self) -> str:
        return (
            f"The groups were sequenced to different depths: a median of {self.fewest_reads:,.0f} reads in "
            f"{self.shallowest!r} and {self.most_reads:,.0f} in {self.deepest!r}. The tests allow for that, so a rare "
            "feature may be in more samples of the deeper group and be no finding. They can't allow for whatever set "
            "the depths, such as the sequencing run."
        )


@dataclass(frozen=True)
class FeaturesTested(Choice):
    n_tested: int
    n_features: int
    min_prevalence: float | None
    share_of_reads: float

    def sentence(self) -> str:
        rule = "that were named"
        if self.min_prevalence is not None:
            rule = f"found in at least {100 * self.min_prevalence:.3g}% of the samples, allowing for depth,"
        return (
            f"Of {self.n_features:,} features, the {self.n_tested:,} {rule} were tested. They hold "
            f"{self.share_of_reads:.1%} of the reads."
        )


@dataclass(frozen=True)
class ConstantFeatures(Caution):
    features: tuple[str, ...]

    def sentence(self) -> str:
        return f"Constant features could not be tested: {name_some(self.features)}."


@dataclass(frozen=True)
class FewFeatures(Caution):
    n_features: int

    def sentence(self) -> str:
        return (
            f"There are only {self.n_features} features, and each is measured against the others. If the table was "
            "filtered down to candidates, that hides or invents differences: give the whole table, and name them as "
            "`features`."
        )


@dataclass(frozen=True)
class LittleTested(Caution):
    levels: tuple[str, ...]
    least_share: float

    def sentence(self) -> str:
        return (
            f"The features tested hold little of {name_some(self.levels)}: as little as {self.least_share:.0%} of the "
            "reads. Lower the minimum prevalence to test more."
        )


@dataclass(frozen=True)
class Normalised(Choice):
    fewest_references: int

    def sentence(self) -> str:
        return (
            f"Each sample was normalised by {self.fewest_references:,} or more prevalent features, and the change that "
            "most of them show was taken as no change."
        )


@dataclass(frozen=True)
class ComparedAsShares(Caution):
    comparisons: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"In {name_some(self.comparisons)}, too few features stay alike to serve as a reference. The results there "
            "are changes in shares of all reads, and a feature can fall only because others rose."
        )


@dataclass(frozen=True)
class SharesDiffer(Caution):
    """`factors` turn a comparison's fold changes into changes of shares."""

    factors: tuple[tuple[str, float], ...]

    def sentence(self) -> str:
        factors = ", ".join(f"{float(f'{factor:.2g}'):g} in {name}" for name, factor in self.factors[:5])
        return (
            "Fold changes are measured against the prevalent features, most of which were taken as unchanged. For the "
            f"change in a feature's share of all reads, multiply by about {factors}"
            f"{', and so on' if len(self.factors) > 5 else ''}."
        )


@dataclass(frozen=True)
class Thinned(Choice):
    comparisons: tuple[str, ...]
    least_kept: float
    with_limits: bool

    def sentence(self) -> str:
        limits = (
            " The table lacks single reads, as after denoising, so thinned counts below each feature's reporting limit "
            "were dropped."
        )
        return (
            f"In {name_some(self.comparisons)}, depth went with the design, so the deeper samples were thinned, to as "
            f"little as {100 * self.least_kept:.2g}% of their reads.{limits if self.with_limits else ''}"
        )


@dataclass(frozen=True)
class Stratified(Choice):
    comparisons: tuple[str, ...]

    def sentence(self) -> str:
        return f"In {name_some(self.comparisons)}, subjects were permuted only among those with similar covariates."


@dataclass(frozen=True)
class WithinSubjects(Choice):
    comparisons: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"In {name_some(self.comparisons)}, subjects were compared with themselves, so each one's own difference "
            "had its sign flipped at random. Any subjects seen in one group only were used too."
        )


@dataclass(frozen=True)
class FewArrangements(Caution):
    comparisons: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"In {name_some(self.comparisons)}, the subjects are so few, for this many comparisons, that even a large "
            "difference can hardly be found. Add subjects, or compare fewer groups."
        )


@dataclass(frozen=True)
class NotResampled(Caution):
    def sentence(self) -> str:
        return (
            "Without resamples, the p-values rest on large-sample formulas, and the global test finds only large "
            "changes. Use them for a first look, and resample for a result to publish."
        )
