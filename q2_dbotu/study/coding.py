"""Metadata columns coded as the columns of a design."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Fact
from q2_dbotu.common.messages import name_some
from q2_dbotu.study.columns import is_numeric, labels_and_levels, looks_missing, numbers
from q2_dbotu.study.facts import LoneLevels, PlaceholderLevels, TakenAsLevels, TakenAsNumber

MAX_LEVELS = 100


@dataclass(frozen=True)
class Term:
    """One column of a design: a numeric column, or one `level` of a categorical one against its `reference`."""

    column: str
    level: str = ""
    reference: str = ""

    @property
    def name(self) -> str:
        return f"{self.column}[{self.level}]" if self.level else self.column


@dataclass(frozen=True)
class Coded:
    """`matrix` is samples × `terms`, with no intercept; `columns` holds the numbers or labels as they were read."""

    matrix: np.ndarray
    terms: tuple[Term, ...]
    columns: dict[str, np.ndarray]
    facts: tuple[Fact, ...]


def code_columns(data: pd.DataFrame, reference_levels: Mapping[str, str], numbered: Collection[str] = ()) -> Coded:
    """Code every column of `data`, which has no missing cells: numbers as they are, and labels as 0/1 indicators.

    A column is categorical if it has a reference level, is among those whose numbers name levels (`numbered`), is
    boolean or a pandas categorical, or is mostly text.
    """
    coded: list[np.ndarray] = []
    terms: list[Term] = []
    facts: list[Fact] = []
    columns = {}
    for name in data.columns:
        column = data[name]
        if name not in reference_levels and name not in numbered and is_numeric(column):
            columns[name] = numbers(column, "If its values name groups, start each with a letter.")
            coded.append(columns[name])
            terms.append(Term(name))
            facts.append(TakenAsNumber(name))
            continue
        labels, levels = labels_and_levels(column, reference_levels.get(name))
        reference = levels[0] if name in reference_levels else _default_reference(labels, levels)
        others = [level for level in levels if level != reference]
        if len(others) >= min(MAX_LEVELS, max(len(labels) - 1, 2)):
            raise ValueError(
                f"Column {name!r} has {len(others) + 1} different labels for {len(labels)} samples, such as "
                f"{name_some(others)}. A categorical column needs repeated labels, and at most {MAX_LEVELS} "
                "different ones: merge some, or leave the column out."
            )
        columns[name] = labels
        coded += [labels == level for level in others]
        terms += [Term(name, level, reference) for level in others]
        facts += [TakenAsLevels(name, reference, name in numbered), *level_cautions(name, labels)]
    matrix = np.array(coded, dtype=float).reshape(len(terms), len(data)).T
    return Coded(matrix, tuple(terms), columns, tuple(facts))


def _default_reference(labels: np.ndarray, levels: list[str]) -> str:
    """Pass over a lone blank or mock if two other levels remain: nothing could be tested against it."""
    sizes = Counter(labels)
    repeated = [level for level in levels if sizes[level] > 1]
    return repeated[0] if len(repeated) > 1 else levels[0]


def level_cautions(name: str, labels: np.ndarray) -> list[Fact]:
    """Point out the levels that may stand for a missing value, or that have one sample."""
    levels, sizes = np.unique(labels, return_counts=True)
    cautions = (
        PlaceholderLevels(name, tuple(filter(looks_missing, levels))),
        LoneLevels(name, tuple(levels[sizes == 1])),
    )
    return [caution for caution in cautions if caution.levels]
