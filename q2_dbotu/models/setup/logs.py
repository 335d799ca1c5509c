"""Logarithms of columns, written in a model as ``log(y)`` or ``log2(y + 1)``, and the outcomes that need them."""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from q2_dbotu.common.messages import name_some, suggest
from q2_dbotu.models.constants import PILED_UP, STRONG_SKEWNESS
from q2_dbotu.models.facts import NeedLogarithms
from q2_dbotu.models.setup.reader import LOGARITHM, quote
from q2_dbotu.study.columns import numbers, without_missing_words

_FUNCTIONS: dict[str, np.ufunc] = {"log": np.log, "log2": np.log2, "log10": np.log10}


def with_logarithms(data: pd.DataFrame, names: Iterable[str], features: Collection[str]) -> pd.DataFrame:
    """Add a column for each of a model's `names` that is a logarithm."""
    logs = {}
    for name in dict.fromkeys(names):
        if name not in data.columns and (written := re.fullmatch(LOGARITHM, name)):
            column = unlogged(name)
            if column in features and column not in data.columns:
                raise ValueError(f"The feature {column!r} is already a log2 abundance. Write it without {name}.")
            if column not in data.columns:
                raise ValueError(
                    f"The model has {name}, and the metadata no column {column!r}. {suggest(column, data)}"
                )
            logs[name] = _logarithms(data, column, written["function"], float(written["added"] or 0))
    return pd.concat([data, pd.DataFrame(logs, data.index)], axis="columns") if logs else data


def unlogged(name: str) -> str:
    """Return the column that `name` is the logarithm of, or else `name`."""
    return written["of"].strip("`") if (written := re.fullmatch(LOGARITHM, name)) else name


def have_short_tails(names: Sequence[str], outcomes: np.ndarray, features: Collection[str]) -> np.ndarray:
    """Mark the outcomes whose skew comes from a floor or a ceiling, as that of undetected features does."""
    ends = np.nanmin(outcomes, axis=0), np.nanmax(outcomes, axis=0)
    at_end = np.max([(outcomes == end).sum(axis=0) for end in ends], axis=0) / np.isfinite(outcomes).sum(axis=0)
    return np.array([name in features for name in names]) | (at_end >= PILED_UP)


def ask_for_logarithms(outcomes: pd.DataFrame, has_finding: bool) -> list[NeedLogarithms]:
    """Ask for the logarithms of outcomes that left a test open. Without any finding to report, that is a refusal."""
    skewed = tuple(
        name for name in outcomes if not re.fullmatch(LOGARITHM, name) and outcomes[name].skew() > STRONG_SKEWNESS
    )
    if not skewed:
        return []
    fact = NeedLogarithms(skewed, tuple(_positive("log", name, outcomes[name]) for name in skewed))
    if not has_finding:
        raise ValueError(fact.sentence())
    return [fact]


def _logarithms(data: pd.DataFrame, column: str, function: str, added: float) -> np.ndarray:
    stated = without_missing_words(data[[column]])[0][column]
    is_given = stated.notna().to_numpy()
    values = np.full(len(stated), np.nan)
    values[is_given] = numbers(stated[is_given], "Only numbers have logarithms.")
    if (is_low := values + added <= 0).any():
        raise ValueError(
            f"{column!r} is {np.nanmin(values):g} at its lowest, and only positive numbers have logarithms: see the "
            f"samples {name_some(map(str, data.index[is_low]))}. If those values are real, write "
            f"{_positive(function, column, pd.Series(values))}. If they weren't measured, leave their cells empty."
        )
    return _FUNCTIONS[function](values + added)


def _positive(function: str, column: str, values: pd.Series) -> str:
    """Write a logarithm that all values have: the lowest lands about one step of the data above zero."""
    lowest = values.min()
    step = (values[values > lowest] - lowest).min() if lowest == 0 else -lowest / 4
    added = f" + {np.nan_to_num(step, nan=1) - lowest:.2g}" if lowest <= 0 else ""
    return f"{function}({quote(column)}{added})"
