"""Tables, which assets/tables.js searches, sorts and pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context
from typing import Any, Literal

import numpy as np
import pandas as pd

_THREE_DIGITS = Context(3, ROUND_HALF_UP)  # as the browser rounds


@dataclass(frozen=True)
class Column:
    """A heading, its values, how to print them, and a hint for whoever points at the heading.

    A `hidden` column is searched, and not shown. A row with a cell that is just what was searched for comes first.
    """

    heading: str
    values: Sequence[Any] | np.ndarray | pd.Series | pd.Index
    format: Literal["text", "integer", "number", "percent", "p-value", "hidden"] = "text"
    hint: str = ""
    order: np.ndarray | pd.Series | None = None  # numbers to sort by, for text such as "3 of 12"


@dataclass(frozen=True)
class Table:
    """Columns of equal length, in the order of rows that the reader sees first. Paper gets `most_printed` of them."""

    columns: Sequence[Column]
    selectable: bool = False
    page_size: int = 10
    most_printed: int = 1000  # some twenty pages

    def __post_init__(self) -> None:
        lengths = {column.heading: len(column.values) for column in self.columns}
        if len(set(lengths.values())) != 1:
            raise ValueError(f"A table needs columns of one length, not {lengths}.")


def number(value: float) -> str:
    """Print a number as the tables do."""
    if np.isinf(value):
        return "∞" if value > 0 else "-∞"
    if 0 < abs(value) < 1e-4:
        return f"{value:.1e}".replace("e-0", "e-")
    return (
        f"{value:,.0f}" if abs(value) >= 1000 else f"{_THREE_DIGITS.create_decimal(repr(float(value))).normalize():,f}"
    )
