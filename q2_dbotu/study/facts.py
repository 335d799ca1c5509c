"""What is said of the samples, the metadata, the taxonomy and the design."""

from dataclasses import dataclass

from q2_dbotu.common.facts import Caution, Choice
from q2_dbotu.common.messages import name_some


@dataclass(frozen=True)
class MissingWords(Choice):
    column: str
    words: tuple[str, ...]
    n_samples: int

    def sentence(self) -> str:
        return (
            f"In {self.column!r}, {name_some(self.words)} was read as missing, for {self.n_samples:,} of the samples."
        )


@dataclass(frozen=True)
class NotInTable(Choice):
    n_samples: int

    def sentence(self) -> str:
        return f"The table lacks {self.n_samples:,} of the metadata's samples, which played no part."


@dataclass(frozen=True)
class ShallowSamples(Choice):
    """`by_group` holds each group's name, its samples left out, and all of its samples."""

    fewest_reads: int
    n_samples: int
    by_group: tuple[tuple[str, int, int], ...]

    def sentence(self) -> str:
        groups = ", ".join(f"{lost:,} of {size:,} in {level!r}" for level, lost, size in self.by_group if lost)
        return f"Samples with fewer than {self.fewest_reads:,} reads were left out: {groups or f'{self.n_samples:,}'}."


@dataclass(frozen=True)
class NotInMetadata(Caution):
    samples: tuple[str, ...]
    n_samples: int
    fate: str = "were left out"

    def sentence(self) -> str:
        return (
            f"The metadata lacks {len(self.samples):,} of the table's {self.n_samples:,} samples, which {self.fate}: "
            f"{name_some(self.samples)}."
        )


@dataclass(frozen=True)
class WithoutValues(Choice):
    samples: tuple[str, ...]

    def sentence(self) -> str:
        return f"Samples that lack a value in a column used were left out: {name_some(self.samples)}."


@dataclass(frozen=True)
class SamplesChosen(Choice):
    where: str
    n_chosen: int
    n_samples: int

    def sentence(self) -> str:
        return f"Of {self.n_samples:,} samples, {self.n_chosen:,} were chosen, where {self.where}."


@dataclass(frozen=True)
class Collapsed(Choice):
    level: str | int
    n_features: int
    n_taxa: int

    def sentence(self) -> str:
        rank = self.level if isinstance(self.level, str) else f"their first {self.level} names"
        return f"The {self.n_features:,} features were added up into {self.n_taxa:,} taxa, by {rank}."


@dataclass(frozen=True)
class NotInTaxonomy(Caution):
    n_lacking: int
    n_features: int
    were_pooled: bool

    def sentence(self) -> str:
        fate = "were counted as unassigned" if self.were_pooled else "are shown by ID alone"
        return f"The taxonomy lacks {self.n_lacking:,} of the {self.n_features:,} features, which {fate}."


@dataclass(frozen=True)
class ManyLeftOut(Caution):
    n_left_out: int
    n_samples: int
    commonest_reason: str

    def sentence(self) -> str:
        return (
            f"{self.n_left_out:,} of the {self.n_samples:,} samples were left out, most often for this reason: "
            f"{self.commonest_reason}. If that goes with what is studied, the others give a biased result."
        )


@dataclass(frozen=True)
class TakenAsNumber(Choice):
    column: str

    def sentence(self) -> str:
        return f"{self.column!r} was taken as a number: its effects are per unit."


@dataclass(frozen=True)
class TakenAsDate(Choice):
    column: str
    first: str

    def sentence(self) -> str:
        return f"{self.column!r} was taken as dates, in days since {self.first}: its effects are per day."


@dataclass(frozen=True)
class TakenAsLevels(Choice):
    column: str
    reference: str
    were_numbers: bool = False

    def sentence(self) -> str:
        taken = f"{self.column!r} was taken as categorical, with {self.reference!r} as its reference level"
        why = ", since its numbers seem to be labels. For a slope, name it in `continuous`"
        return f"{taken}{why if self.were_numbers else ''}."


@dataclass(frozen=True)
class PlaceholderLevels(Caution):
    column: str
    levels: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"In {self.column!r}, {name_some(self.levels)} was analysed as a group. "
            "If it means missing, empty those cells."
        )


@dataclass(frozen=True)
class LoneLevels(Caution):
    column: str
    levels: tuple[str, ...]

    def sentence(self) -> str:
        return f"In {self.column!r}, only one sample has {name_some(self.levels)}: its effects rest on it alone."


@dataclass(frozen=True)
class GroupsSetAside(Caution):
    levels: tuple[str, ...]

    def sentence(self) -> str:
        return f"Groups left with fewer than two subjects were not compared: {name_some(self.levels)}."


@dataclass(frozen=True)
class UnitOfReplication(Choice):
    subject: str | None
    n_subjects: int

    def sentence(self) -> str:
        if self.subject is None:
            return "The samples were taken as independent."
        return f"The unit of replication is the subject: {self.subject!r} names {self.n_subjects:,} of them."


@dataclass(frozen=True)
class TheseSubjectsAlone(Caution):
    column: str

    def sentence(self) -> str:
        return (
            f"{self.column!r} is a covariate, so the conclusions are about these subjects alone, and each sample "
            "counts as evidence. For conclusions about the population, give it as `subject`."
        )


@dataclass(frozen=True)
class ColumnsIgnored(Choice):
    columns: tuple[str, ...]

    def sentence(self) -> str:
        return f"As asked, the design takes no account of {name_some(self.columns)}."


@dataclass(frozen=True)
class UnitsWithinIgnored(Caution):
    column: str
    n_units: int
    ignored: str

    def sentence(self) -> str:
        return (
            f"{self.column!r} divides the samples into {self.n_units:,} sets within {self.ignored!r}, and was ignored "
            "along with it. If the samples of a set are replicates, findings may be false: give it as `subject`."
        )


@dataclass(frozen=True)
class SpeltInSeveralWays(Caution):
    column: str
    labels: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"{self.column!r} is not offered as a grouping, since its labels {name_some(self.labels)} may be one group "
            "or several. Spell them alike, or give them clearly different names."
        )


@dataclass(frozen=True)
class TooFewSubjects(Caution):
    comparison: str
    n_subjects: int
    subject: str | None

    def sentence(self) -> str:
        cause = (
            f"This study can't answer for {self.comparison}: with {self.n_subjects:,} subjects, divided as they are, "
            "no result could reach a p-value of 0.05."
        )
        way_on = f" With {self.subject!r} as a covariate instead, the conclusions are about these subjects alone."
        return cause + (way_on if self.subject else "")


@dataclass(frozen=True)
class NeededNoAdjustment(Choice):
    comparison: str
    terms: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"In {self.comparison}, {name_some(self.terms)} needed no adjustment: it is constant there, or follows "
            "from the other covariates."
        )


@dataclass(frozen=True)
class NotEstimable(Caution):
    comparisons: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"{name_some(self.comparisons)} could not be tested: it has too few samples, or its effect can't be told "
            "apart from the covariates'."
        )
