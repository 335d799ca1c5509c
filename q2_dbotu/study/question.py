"""What a user asks of the metadata, under the names of the actions' parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from q2_dbotu.common.messages import name_some, suggest
from q2_dbotu.common.options import require_choice

COMPARISONS = ("reference", "all-pairs", "any")
AMOUNT_ROLES = ("load", "total_reads")

_Self = TypeVar("_Self", bound="Handling")


@dataclass(frozen=True, kw_only=True)
class Handling:
    """How the metadata is to be read, in every analysis. These are the options that a refusal can ask for."""

    covariates: tuple[str, ...] = ()
    continuous: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    subject: str | None = None
    independent: bool = False
    ignore: tuple[str, ...] = ()
    where: str | None = None

    def __post_init__(self) -> None:
        if self.subject is not None and self.independent:
            raise ValueError(
                f"`subject` ({self.subject!r}) and `independent` contradict each other. Give `subject` if some samples "
                "are from one subject, and `independent` if none are."
            )
        if both := [name for name in self.categorical if name in self.continuous]:
            raise ValueError(f"{name_some(both)} is named in both `categorical` and `continuous`. Choose one.")

    @classmethod
    def among(cls: type[_Self], arguments: Mapping[str, Any]) -> _Self:
        """Pick the options out of a function's arguments, where a list of columns may also be one name or None."""
        known = {each.name: each for each in fields(cls)}
        given: dict[str, Any] = {
            name: tuple(dict.fromkeys(as_names(value))) if known[name].type == tuple[str, ...] else value
            for name, value in arguments.items()
            if name in known
        }
        if "amounts" in known:
            given["amounts"] = {role: arguments[role] for role in AMOUNT_ROLES if arguments.get(role) is not None}
        return cls(**given)


@dataclass(frozen=True)
class Question(Handling):
    """The role of each column in a comparison. `amounts` names the columns of positive numbers, such as ``load``."""

    group: str
    reference: str | None = None
    comparisons: str = "reference"
    interaction: str | None = None
    baseline: str | None = None
    amounts: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("comparisons", self.comparisons, COMPARISONS)
        if repeated := sorted({name for name in self.columns if self.columns.count(name) > 1}):
            raise ValueError(
                f"The column {name_some(repeated)} is given more than once among the group, the interaction, the "
                "covariates and the subject. Give each column one role."
            )
        for name in self.continuous:
            if name not in self.predictors:
                raise ValueError(
                    f"`continuous` names {name!r}, which is not the group, the interaction or a covariate. "
                    + suggest(name, self.predictors)
                )
        if self.group in self.continuous and self.needs_groups:
            raise ValueError(
                f"{self.group!r} is named in `continuous`, so it has a slope, and no reference group or pairs of "
                "groups. Leave out one or the other."
            )
        if self.baseline is not None and self.interaction in (None, *self.continuous):
            raise ValueError(
                f"`baseline` ({self.baseline!r}) is a level of `interaction`, so give an `interaction` that has "
                "levels. For the group that the others are compared with, give `reference`."
            )

    @property
    def tested(self) -> list[str]:
        return [self.group, *([] if self.interaction is None else [self.interaction])]

    @property
    def predictors(self) -> list[str]:
        # The interaction's own effect is always adjusted for, so naming it as a covariate too is harmless.
        return [*self.tested, *(name for name in self.covariates if name != self.interaction)]

    @property
    def columns(self) -> list[str]:
        named = [*self.predictors, *([] if self.subject is None else [self.subject])]
        return [*named, *(name for name in dict.fromkeys(self.amounts.values()) if name not in named)]

    @property
    def needs_groups(self) -> bool:
        return self.reference is not None or self.comparisons != "reference"


def as_names(names: Sequence[str] | None) -> tuple[str, ...]:
    """Return a parameter that lists columns as a tuple, also where it is one name or none."""
    return (names,) if isinstance(names, str) else () if names is None else tuple(names)
