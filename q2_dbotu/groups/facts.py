"""What is said of a comparison of features, and when."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Caution, Choice, Fact
from q2_dbotu.common.messages import name_some
from q2_dbotu.groups import constants
from q2_dbotu.groups.comparison import Comparison
from q2_dbotu.groups.members import Member
from q2_dbotu.study.facts import TooFewSubjects
from q2_dbotu.study.reading import Study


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
            "feature may be in more samples of the deeper group and be no finding. If the groups were extracted or "
            "sequenced apart, give that batch as a covariate."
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
class ConstantFeatures(Choice):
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
            "most of them show was taken as no change. A fold change can therefore differ from the change in a "
            "feature's share of all reads."
        )


@dataclass(frozen=True)
class ComparedAsShares(Caution):
    comparisons: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"In {_tests(self.comparisons)}, too few features stay alike to serve as a reference. The results there "
            "are changes in shares of all reads, and a feature may fall just because others rose. Report them as "
            "such, or give loads or spike-ins."
        )


@dataclass(frozen=True)
class UnsureReference(Choice):
    """`factors` say how far, in each comparison, the reference may be off."""

    factors: tuple[tuple[str, float], ...]

    def sentence(self) -> str:
        return (
            f"In {_tests([name for name, _ in self.factors])}, so many features changed that it is unsure which did "
            f"not. Each finding there also holds if the reference is off by up to "
            f"{max(factor for _, factor in self.factors):.3g}-fold."
        )


@dataclass(frozen=True)
class Absolute(Choice):
    column: str | None

    def sentence(self) -> str:
        source = "the spike-ins, which were not tested" if self.column is None else f"the loads in {self.column!r}"
        return f"The changes are in absolute abundance, as measured by {source}."


@dataclass(frozen=True)
class OutlyingLoads(Caution):
    samples: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"The load of {name_some(self.samples)} is over {np.exp(constants.OUTLYING_LOAD):,.0f} times above or "
            "below the usual one. A load enters every feature, so one wrong value can hide all findings. Check for a "
            "failed measurement, another unit or a placeholder."
        )


@dataclass(frozen=True)
class FromProportions(Choice):
    column: str | None
    are_exact: bool

    def sentence(self) -> str:
        if self.column is not None:
            return f"The table holds proportions. They were turned into reads by the depths in {self.column!r}."
        if self.are_exact:
            return "The table holds proportions. Each sample's are multiples of one step, which gave its reads back."
        return (
            "The table holds proportions. Each sample's depth was judged by its smallest share, and the depths seemed "
            "alike. The reads shown are estimates."
        )


@dataclass(frozen=True)
class Thinned(Choice):
    comparisons: tuple[str, ...]
    least_kept: float
    with_limits: bool
    by_loads: bool

    def sentence(self) -> str:
        limits = (
            " The table lacks single reads, as after denoising, so subsampled counts below each feature's detection "
            "limit were dropped."
        )
        cause = "had more reads for their load"
        if not self.by_loads:
            cause = "gave the prevalent features more reads, by their depth or by their make-up"
        return (
            f"In {_tests(self.comparisons)}, some groups or batches {cause}. They were subsampled to as little as "
            f"{100 * self.least_kept:.2g}% of their reads, so that a feature is as easy to detect in all."
            f"{limits if self.with_limits else ''}"
        )


@dataclass(frozen=True)
class WithinSubjects(Choice):
    comparisons: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"In {_tests(self.comparisons)}, subjects were compared with themselves, so each one's own difference "
            "had its sign flipped at random. Any subjects who could not be compared with themselves were used too."
        )


@dataclass(frozen=True)
class FewArrangements(Caution):
    comparisons: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"In {_tests(self.comparisons)}, the subjects are too few for permutations alone. The p-values also "
            "assume that logarithms of abundance are about normal, and borrow the variance of other features. Only "
            "large changes can be found. Look at each finding's plot: a feature that one group merely lacks can split "
            "so few subjects by chance, and needs confirming in more."
        )


@dataclass(frozen=True)
class NotResampled(Caution):
    def sentence(self) -> str:
        return (
            "Without resamples, the p-values rest on large-sample formulas, and the global test finds only large "
            "changes. Use them for a first look, and resample for a result to publish."
        )


def names_of(members: list[Member], holds: Callable[[Comparison], object]) -> tuple[str, ...]:
    return tuple(member.name for member in members if any(map(holds, member.comparisons)))


def of_resampling(study: Study, members: list[Member], n_resamples: int) -> Iterator[Fact]:
    unanswered: dict[tuple[int, str | None], list[str]] = {}
    for member in members:
        if not member.has_enough_subjects:
            first = member.comparisons[0]
            repeated = study.design.question.subject if first.arrangements.is_within else None
            unanswered.setdefault((first.contrast.n_subjects, repeated), []).append(member.name)
    yield from (TooFewSubjects(name_some(names), *cause) for cause, names in unanswered.items())
    if not n_resamples:
        yield NotResampled()
        return
    if few := tuple(each.name for each in members if each.are_few(len(members))):
        yield FewArrangements(few)
    if within := names_of(members, lambda each: each.arrangements.are_enough and each.arrangements.is_within):
        yield WithinSubjects(within)


def of_normalisation(study: Study, members: list[Member]) -> Iterator[Fact]:
    firsts = {each.name: each.comparisons[0] for each in members}
    normalisations, by_loads = [each.normalisation for each in firsts.values()], "load" in study.amounts
    if shares := names_of(members, lambda each: each.normalisation.by_shares):
        yield ComparedAsShares(shares)
    if by_loads:
        yield Absolute(study.design.question.amounts.get("load"))
    elif referenced := {name: each for name, each in firsts.items() if not each.normalisation.by_shares}:
        yield Normalised(min(len(each.normalisation.references) for each in referenced.values()))
        spans = {
            name: each.normalisation.leeway * np.ptp(each.arrangements.column) for name, each in referenced.items()
        }
        if unsure := [name for name, span in spans.items() if span]:
            yield UnsureReference(tuple((name, float(np.exp(spans[name]))) for name in unsure))
    if thinned := names_of(members, lambda each: (each.normalisation.thinning.keep < 1).any()):
        least = min(float(each.thinning.keep.min()) for each in normalisations)
        yield Thinned(thinned, least, any(each.is_denoised for each in normalisations), by_loads)


def of_groups(study: Study) -> Iterator[Fact]:
    if study.groups is None:
        return
    question, reads = study.design.question, pd.Series(study.reads).groupby(study.groups)
    sizes, medians, reference = reads.size(), reads.median(), study.design.levels[question.group][0]
    if (
        question.comparisons == "reference"
        and len(sizes) > 2
        and sizes[reference] < constants.SMALL_REFERENCE * sizes.median()
    ):
        yield SmallReference(reference, int(sizes[reference]))
    if medians.max() > constants.UNEVEN_DEPTHS * medians.min():
        # The reads that stand for a profiler's shares are far fewer than those that were sequenced.
        given = pd.Series(study.amounts.get("total_reads", study.reads)).groupby(study.groups).median()
        shallowest, deepest = medians.idxmin(), medians.idxmax()
        yield UnevenDepths(shallowest, float(given[shallowest]), deepest, float(given[deepest]))


def of_loads(study: Study) -> Iterator[Fact]:
    if "load" in study.amounts:
        logs = pd.Series(np.log(study.amounts["load"]), study.design.sample_ids)
        usual = logs.median() if study.groups is None else logs.groupby(study.groups).transform("median")
        if len(far := logs.index[(logs - usual).abs() > constants.OUTLYING_LOAD]):
            yield OutlyingLoads(tuple(far))


def _tests(names: Sequence[str]) -> str:
    return "the test of all groups" if list(names) == ["any"] else name_some(names)
