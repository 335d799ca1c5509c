"""Each column of a design taken as labels, numbers or dates, and coded for a regression."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Fact
from q2_dbotu.common.messages import name_some
from q2_dbotu.study.columns import (
    days,
    holds_dates,
    is_numeric,
    labels_and_levels,
    looks_missing,
    numbers,
    require_no_short_dates,
)
from q2_dbotu.study.facts import LoneLevels, PlaceholderLevels, TakenAsDate, TakenAsLevels, TakenAsNumber
from q2_dbotu.study.names import Meaning, meaning_of
from q2_dbotu.study.question import Handling
from q2_dbotu.study.refusal import FaultError

Role = Literal["group", "interaction", "covariate", "predictor"]  # the last is a model's

# Conventions, none fitted to data.
MAX_LEVELS = 100
MAX_GROUPS = 30
MOST_NUMBERED_GROUPS = 4  # more doses or days than this give a slope
MOST_NUMBERED_BATCHES = 12  # adjusting for so few levels costs little, and holds a slope as a special case
_MOST_UNREPEATED = 0.2  # the share of samples with a value of their own, in numbers that may be labels
_FEWEST_PER_LEVEL = 3  # on average; levels then leave two thirds of the degrees of freedom


@dataclass(frozen=True, eq=False)
class Column:
    """A column as it was read: `values` are numbers or, if it has `levels` (the reference first), labels."""

    name: str
    values: np.ndarray
    levels: tuple[str, ...]
    facts: tuple[Fact, ...]

    @property
    def taken_as(self) -> str:
        return "labels" if self.levels else "date" if isinstance(self.facts[0], TakenAsDate) else "number"

    @cached_property
    def matrix(self) -> np.ndarray:
        """The numbers, or an indicator for each level but the reference."""
        if not self.levels:
            return self.values[:, None]
        return (pd.Index(self.levels).get_indexer(self.values)[:, None] == np.arange(1, len(self.levels))) * 1.0


@dataclass(frozen=True)
class Tested:
    """A term that is tested: its `columns` (two for an interaction), and the rest of the design, `given`."""

    columns: tuple[Column, ...]
    given: np.ndarray

    @property
    def name(self) -> str:
        return " by ".join(repr(each.name) for each in self.columns)

    @property
    def matrix(self) -> np.ndarray:
        product = np.ones((len(self.given), 1))
        for each in self.columns:
            product = (product[:, :, None] * each.matrix[:, None]).reshape(len(product), -1)
        return product


@dataclass(frozen=True)
class Term:
    """One `level` of a column against its `reference` or, where both are empty, the column's slope."""

    column: str
    level: str = ""
    reference: str = ""

    @property
    def name(self) -> str:
        return f"{self.column}[{self.level}]" if self.level else self.column

    @property
    def comparison(self) -> str:
        return f"{self.level} / {self.reference}" if self.level else self.column


@dataclass(frozen=True)
class Coded:
    """`matrix` is samples × `terms`, with no intercept; `columns` holds the numbers or labels as they were read."""

    matrix: np.ndarray
    terms: tuple[Term, ...]
    columns: dict[str, np.ndarray]
    facts: tuple[Fact, ...]


def columns_of(terms: Iterable[Tested]) -> list[Column]:
    return list(dict.fromkeys(column for term in terms for column in term.columns))


def code_columns(columns: Iterable[Column], n_samples: int) -> Coded:
    columns = list(columns)
    terms = [
        Term(each.name, level, each.levels[0]) if level else Term(each.name)
        for each in columns
        for level in each.levels[1:] or [""]
    ]
    matrix = np.hstack([np.empty((n_samples, 0)), *(each.matrix for each in columns)])
    facts = tuple(fact for each in columns for fact in each.facts)
    return Coded(matrix, tuple(terms), {each.name: each.values for each in columns}, facts)


def read_column(
    column: pd.Series,
    role: Role,
    handling: Handling,
    subjects: np.ndarray | None = None,
    reference: str | None = None,
    needs_levels: bool = False,
) -> Column:
    """Read a column that has no missing cells.

    Raises
    ------
    ValueError
        If its cells can't be read, or nothing says whether its numbers are labels or amounts.
    """
    name = column.name
    is_declared = name in handling.categorical or isinstance(column.dtype, pd.CategoricalDtype)
    if name not in handling.continuous and (is_declared or needs_levels or reference is not None):
        if not is_declared and reference is None and is_numeric(column):
            _refuse_measurements_as_groups(column, subjects)
        return _as_labels(column, reference)
    if holds_dates(column):
        if name not in handling.continuous and _dates_name_levels(column, role, subjects):
            return _as_labels(column, None)
        values, first = days(column)
        return Column(name, values, (), (TakenAsDate(name, first),))
    if name in handling.continuous:
        return Column(name, numbers(column, "Or don't name it in `continuous`."), (), (TakenAsNumber(name),))
    if not is_numeric(column):
        return _as_labels(column, None)
    values = numbers(column, "If it names groups, name it in `categorical`.")
    if _numbers_name_levels(name, values, role, subjects):
        return _as_labels(pd.Series(values, name=name), None, were_numbers=True)
    require_no_short_dates(column, values)
    return Column(name, values, (), (TakenAsNumber(name),))


def subject_labels(column: pd.Series) -> pd.Series:
    """Return each sample's subject as text, or raise ValueError if two subjects could be taken for one."""
    repeated = column[column.duplicated()].unique()
    if decimals := [cell for cell in repeated if isinstance(cell, float) and not cell.is_integer()]:
        raise ValueError(
            f"The subjects in column {column.name!r} were read as numbers, such as {name_some(decimals)}, so that 1.1 "
            "and 1.10 would be one subject. Declare the column categorical in the metadata's #q2:types row, or start "
            "each code with a letter."
        )
    if column.nunique() == 1:
        return column.astype(str)
    return pd.Series(labels_and_levels(column)[0], column.index)


def subject_codes(frame: pd.DataFrame, subject: str | None) -> np.ndarray:
    """Number each sample's subject from zero. Without a column of subjects, each sample has its own."""
    if subject is None:
        return np.arange(len(frame))
    return np.unique(subject_labels(frame[subject]), return_inverse=True)[1]


def _as_labels(column: pd.Series, reference: str | None, were_numbers: bool = False) -> Column:
    name, (labels, levels) = column.name, labels_and_levels(column, reference)
    sizes = Counter(labels)
    repeated = [level for level in levels if sizes[level] > 1]
    # Nothing could be tested against a lone blank or mock, so it is no reference if two other levels remain.
    first = repeated[0] if reference is None and len(repeated) > 1 else levels[0]
    others = [level for level in levels if level != first]
    if len(others) >= min(MAX_LEVELS, max(len(labels) - 1, 2)):
        raise ValueError(
            f"Column {name!r} has {len(levels)} different labels for {len(labels)} samples, such as "
            f"{name_some(others)}. A categorical column needs repeated labels, and at most {MAX_LEVELS} different "
            f"ones: merge some, or leave the column out.{' For a slope, name it in `continuous`.' * were_numbers}"
        )
    cautions = (
        PlaceholderLevels(name, tuple(filter(looks_missing, levels))),
        LoneLevels(name, tuple(level for level in levels if sizes[level] == 1)),
    )
    facts = (TakenAsLevels(name, first, were_numbers), *(each for each in cautions if each.levels))
    return Column(name, labels, (first, *others), facts)


def _refuse_measurements_as_groups(column: pd.Series, subjects: np.ndarray | None) -> None:
    sizes = _distinct(pd.factorize(column)[0], subjects)[1]
    if len(sizes) > MOST_NUMBERED_GROUPS and 2 * (sizes == 1).sum() > len(sizes):
        raise ValueError(
            f"Column {column.name!r} holds {len(sizes)} different numbers, most of them only once, so it has no groups "
            "for `comparisons` to compare. Leave `comparisons` out to test its slope, or make a column of ranges."
        )


def _dates_name_levels(column: pd.Series, role: Role, subjects: np.ndarray | None) -> bool:
    sizes = _distinct(pd.factorize(column)[0], subjects)[1]
    return meaning_of(column.name).is_label or _are_few(sizes, role)


def _numbers_name_levels(name: str, values: np.ndarray, role: Role, subjects: np.ndarray | None) -> bool:
    distinct, sizes = _distinct(values, subjects)
    meaning, repeated = meaning_of(name), distinct[sizes > 1]
    mostly_repeat = (sizes == 1).sum() <= max(1, _MOST_UNREPEATED * sizes.sum())
    # Two values give a model the same fit either way, and as a number they keep the name that the user wrote.
    if len(distinct) <= (2 if role == "predictor" else 1):
        return False
    if meaning.is_label:
        signs = (not (distinct % 1).any(), mostly_repeat)
        return all(signs) if meaning is Meaning.CLASS else any(signs)  # a diet or a condition may be measured
    if role == "predictor" or (repeated % 1).any():
        return False
    if _are_few(sizes, role):
        return True
    if meaning is Meaning.AMOUNT or not mostly_repeat or len(repeated) < MOST_NUMBERED_GROUPS:
        return False
    are_affordable = len(distinct) <= (MAX_LEVELS if role == "covariate" else MAX_GROUPS)
    are_affordable &= len(distinct) * _FEWEST_PER_LEVEL <= sizes.sum()
    if role == "covariate" and are_affordable:
        return True
    raise FaultError(
        f"Column {name!r} holds {len(distinct)} whole numbers that repeat, from {distinct[0]:g} to {distinct[-1]:g}, "
        "and its name doesn't say what they are. If they are labels, name it in `categorical`. If they are amounts, "
        "name it in `continuous`, for a slope.",
        {"categorical" if are_affordable else "continuous": (name,)},
    )


def _are_few(sizes: np.ndarray, role: Role) -> bool:
    """Tell whether there are few values, each repeated. One odd sample, such as a mock, has no say."""
    n_lone, n_repeated = (sizes == 1).sum(), (sizes > 1).sum()
    most = MOST_NUMBERED_BATCHES if role == "covariate" else MOST_NUMBERED_GROUPS
    return bool(1 < n_repeated <= most and n_lone <= (sizes.sum() > _FEWEST_PER_LEVEL * n_repeated))


def _distinct(values: np.ndarray, subjects: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Count each value. A subject's age is not repeated by its giving two samples."""
    if subjects is not None:
        _, first, codes = np.unique(subjects, return_index=True, return_inverse=True)
        values = values[first] if (values == values[first][codes]).all() else values
    return np.unique(values, return_counts=True)
