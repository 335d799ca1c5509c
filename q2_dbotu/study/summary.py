"""The design as it was analysed, in plain values that can be saved and shown."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from q2_dbotu.study.coding import Column
from q2_dbotu.study.question import Handling
from q2_dbotu.study.samples import cause_of
from q2_dbotu.study.table import TableKind


@dataclass(frozen=True)
class GroupSize:
    """One level of a tested column."""

    column: str
    level: str
    n_subjects: int
    n_samples: int


@dataclass(frozen=True)
class ColumnUse:
    """A column's `role`, such as ``group``, and whether it was `taken_as` ``labels``, a ``number`` or a ``date``.

    `levels` has the reference first. A column of subjects lists none.
    """

    column: str
    role: str
    taken_as: str
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Association:
    """A column that has no role, and goes with a `tested` one: they have this `share` of their variation in common."""

    column: str
    tested: str
    share: float


@dataclass(frozen=True)
class DesignSummary:
    """`left_out` holds each reason for which samples were left out, and how many. A model may have no `table`."""

    subject: str | None
    n_subjects: int
    n_samples: int
    groups: tuple[GroupSize, ...]
    columns: tuple[ColumnUse, ...]
    ignored: tuple[str, ...]
    where: str | None
    left_out: tuple[tuple[str, int], ...]
    associated: tuple[Association, ...]
    table: TableKind | None

    def to_dict(self) -> dict[str, Any]:
        """Return the summary as values that JSON can hold."""
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "DesignSummary":
        parts = {
            "groups": tuple(GroupSize(**each) for each in saved["groups"]),
            "columns": tuple(ColumnUse(**{**each, "levels": tuple(each["levels"])}) for each in saved["columns"]),
            "ignored": tuple(saved["ignored"]),
            "left_out": tuple(map(tuple, saved["left_out"])),
            "associated": tuple(Association(**each) for each in saved["associated"]),
            "table": saved["table"] and TableKind(**saved["table"]),
        }
        return cls(**{**saved, **parts})


def summarise(
    handling: Handling,
    tested: Iterable[Column],
    uses: Iterable[ColumnUse],
    subjects: np.ndarray,
    reasons: Iterable[str],
    associated: Sequence[Association],
    table: TableKind | None,
) -> DesignSummary:
    """Gather the summary. `reasons` has one for each sample left out."""
    groups = tuple(
        GroupSize(column.name, level, len(set(members := subjects[column.values == level])), len(members))
        for column in tested
        for level in column.levels
    )
    subject = [] if handling.subject is None else [ColumnUse(handling.subject, "subject", "labels")]
    causes = Counter(map(cause_of, reasons))
    return DesignSummary(
        subject=handling.subject,
        n_subjects=int(subjects.max()) + 1,
        n_samples=len(subjects),
        groups=groups,
        columns=(*uses, *subject),
        ignored=handling.ignore,
        where=handling.where,
        left_out=tuple(causes.most_common()),
        associated=tuple(associated),
        table=table,
    )
