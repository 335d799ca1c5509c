"""What is said of the metadata and the design."""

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
class TakenAsLevels(Choice):
    column: str
    reference: str
    were_numbers: bool = False

    def sentence(self) -> str:
        taken = f"{self.column!r} was taken as categorical, with {self.reference!r} as its reference level"
        why = ", since it holds a few whole numbers, each repeated. For a slope, name it in `continuous`"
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
class PossibleReplicates(Caution):
    column: str
    n_labels: int
    group: str

    def sentence(self) -> str:
        return (
            f"The samples fall into {self.n_labels:,} sets by {self.column!r}, and {self.group!r} is the same within "
            "each. If a set is one site, plot, cage or subject, its samples are not independent, and findings may be "
            f"false: give {self.column!r} as `subject`. If not, set `independent`."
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
