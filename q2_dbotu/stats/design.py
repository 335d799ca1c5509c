"""Covariates coded as the columns of a design."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_dbotu.messages import name_some
from q2_dbotu.stats.columns import is_numeric, labels_and_levels, numbers, placeholder_notes

MAX_LEVELS = 100


@dataclass(frozen=True)
class Term:
    """One column of a design: a numeric covariate, or one `level` of a categorical one against its `reference`."""

    column: str
    level: str = ""
    reference: str = ""

    @property
    def name(self) -> str:
        return f"{self.column}[{self.level}]" if self.level else self.column


@dataclass(frozen=True)
class Design:
    """Coded covariates: `matrix` is subjects × `terms`, with no intercept; `columns` holds them as they were read."""

    matrix: np.ndarray
    terms: tuple[Term, ...]
    columns: dict[str, np.ndarray]
    choices: tuple[str, ...]
    notes: tuple[str, ...]


def code_covariates(data: pd.DataFrame, reference_levels: Mapping[str, str]) -> Design:
    """Code every column of `data`, which has no missing cells: numbers as they are, and labels as 0/1 indicators.

    A column is categorical if it has a reference level, is boolean or a pandas categorical, or is mostly text.
    """
    coded: list[np.ndarray] = []
    terms: list[Term] = []
    columns, choices, notes = {}, [], []
    for name in data.columns:
        column = data[name]
        if name not in reference_levels and is_numeric(column):
            columns[name] = numbers(column, "If its values name groups, start each with a letter.")
            coded.append(columns[name])
            terms.append(Term(name))
            choices.append(f"{name!r} was taken as a number: its effects are per unit.")
            continue
        labels, (reference, *others) = labels_and_levels(column, reference_levels.get(name))
        if len(others) >= min(MAX_LEVELS, max(len(labels) - 1, 2)):
            raise ValueError(
                f"Column {name!r} has {len(others) + 1} different labels for {len(labels)} samples, such as "
                f"{name_some(others)}. A categorical covariate needs repeated labels, and at most {MAX_LEVELS} "
                "different ones: merge some, or leave the column out."
            )
        columns[name] = labels
        coded += [labels == level for level in others]
        terms += [Term(name, level, reference) for level in others]
        choices.append(f"{name!r} was taken as categorical, with {reference!r} as its reference level.")
        notes += _level_notes(name, labels)
    matrix = np.array(coded, dtype=float).reshape(len(terms), len(data)).T
    return Design(matrix, tuple(terms), columns, tuple(choices), tuple(notes))


def _level_notes(name: str, labels: np.ndarray) -> list[str]:
    levels, sizes = np.unique(labels, return_counts=True)
    notes = placeholder_notes(name, levels)
    if (sizes == 1).any():
        notes.append(f"In {name!r}, only one sample has {name_some(levels[sizes == 1])}: its effects rest on it alone.")
    return notes
