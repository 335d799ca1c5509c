"""What a user asks of the metadata, and the samples that can answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from q2_dbotu.common.messages import name_some, suggest
from q2_dbotu.common.options import require_choice
from q2_dbotu.study.columns import complete_rows, require_columns, without_missing_words
from q2_dbotu.study.facts import MissingWords

COMPARISONS = ("reference", "all-pairs")


@dataclass(frozen=True)
class Question:
    """The role of each column, under the names of the actions' parameters."""

    group: str
    reference: str | None = None
    comparisons: str = "reference"
    covariates: tuple[str, ...] = ()
    interaction: str | None = None
    continuous: tuple[str, ...] = ()
    subject: str | None = None
    independent: bool = False

    def __post_init__(self) -> None:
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

    @property
    def predictors(self) -> list[str]:
        # The interaction's own effect is always adjusted for, so naming it as a covariate too is harmless.
        covariates = [name for name in self.covariates if name != self.interaction]
        return [self.group, *([] if self.interaction is None else [self.interaction]), *covariates]

    @property
    def columns(self) -> list[str]:
        return [*self.predictors, *([] if self.subject is None else [self.subject])]

    @property
    def needs_groups(self) -> bool:
        return self.reference is not None or self.comparisons == "all-pairs"


@dataclass(frozen=True)
class Samples:
    """The question's columns for the samples that have them all, in order of ID, and the samples that don't."""

    frame: pd.DataFrame
    left_out: pd.DataFrame
    facts: list[MissingWords]


def as_names(names: Sequence[str] | None) -> tuple[str, ...]:
    """Return a parameter that lists columns as a tuple, also where it is one name or none."""
    return (names,) if isinstance(names, str) else () if names is None else tuple(names)


def read_samples(metadata: pd.DataFrame, sample_ids: Sequence[str], question: Question) -> Samples:
    """Read the question's columns for some samples, all of which the metadata must have."""
    _refuse_formulas(metadata, question)
    require_columns(metadata, question.columns)
    frame = metadata[question.columns].set_axis(metadata.index.map(str))
    if frame.index.has_duplicates:
        raise ValueError(
            f"The metadata has more than one row for {name_some(frame.index[frame.index.duplicated()].unique())}. "
            "Keep one row per sample."
        )
    stated, facts = without_missing_words(frame.loc[sorted(sample_ids)])
    return Samples(*complete_rows(stated), facts)


def _refuse_formulas(metadata: pd.DataFrame, question: Question) -> None:
    for name in question.columns:
        parts = [part.strip() for part in re.split(r"[:*+~,]", str(name)) if part.strip()]
        if name not in metadata.columns and parts and all(part in metadata.columns for part in parts):
            raise ValueError(
                f"The metadata has no column {name!r}, and formulas are not read. Name each column on its own. To "
                "test whether the group's effect changes with another column, give that column as `interaction`."
            )
