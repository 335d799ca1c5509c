"""The metadata as one frame, whatever form it came in, and the rows that `where` picks from it."""

import re
import sqlite3
from collections.abc import Collection, Hashable, Iterable, Mapping
from contextlib import closing
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd

from q2_dbotu.common.messages import name_some, suggest
from q2_dbotu.study.question import Handling


class QiimeMetadata(Protocol):
    """What is used of a `qiime2.Metadata`."""

    columns: Mapping[str, Any]

    def to_dataframe(self) -> pd.DataFrame: ...


Metadata: TypeAlias = pd.DataFrame | QiimeMetadata


def as_frame(metadata: Metadata) -> pd.DataFrame:
    """Return the metadata with IDs of text. A column of numbers that is declared categorical stays so."""
    if isinstance(metadata, pd.DataFrame):
        frame = metadata
    elif hasattr(metadata, "to_dataframe") and hasattr(metadata, "columns"):
        frame = metadata.to_dataframe()
        for name, column in metadata.columns.items():
            # QIIME 2 also calls any column with text in it categorical, so only numbers show a declaration.
            if column.type == "categorical" and _are_numbers(frame[name].dropna().unique()):
                frame[name] = frame[name].astype("category")
    else:
        raise TypeError(f"The metadata is a {type(metadata).__name__}. Give a pandas DataFrame or a qiime2.Metadata.")
    ids = pd.Index([str(each) for each in frame.index.tolist()], dtype=object, name=frame.index.name)
    if ids.has_duplicates:
        raise ValueError(
            f"The metadata has more than one row for {name_some(ids[ids.duplicated()].unique())}. Give each sample "
            "one row and its own ID, and name the column of their subjects in `subject`."
        )
    frame = frame.set_axis(ids)
    for at in np.flatnonzero(frame.dtypes.to_numpy() == np.dtype(object)):
        if pd.api.types.infer_dtype(frame.iloc[:, at]).startswith("mixed"):  # lists can't be counted or compared
            frame.isetitem(at, frame.iloc[:, at].map(lambda cell: cell if isinstance(cell, Hashable) else str(cell)))
    return frame


def require_columns(data: pd.DataFrame, names: Iterable[str], others: Iterable[str] = ()) -> None:
    """Raise ValueError unless each name is exactly one column of `data`. A misspelt one may be among the `others`."""
    columns = list(data.columns)
    for name in names:
        if name not in columns:
            raise ValueError(f"The metadata has no column {name!r}. {suggest(name, [*columns, *others])}")
        if columns.count(name) > 1:
            raise ValueError(f"The metadata has {columns.count(name)} columns named {name!r}. Rename all but one.")


def require_handled_columns(data: pd.DataFrame, handling: Handling, used: Collection[str]) -> None:
    """Raise ValueError if an option names a column that is not there, or ignores one that is `used`."""
    require_columns(data, [*handling.categorical, *handling.continuous])
    require_columns(data, [name for name in handling.ignore if name != id_column(data)])
    if both := [name for name in handling.ignore if name in used]:
        raise ValueError(f"{name_some(both)} is named in `ignore`, and also has a role in the analysis. Choose one.")


def rows_where(data: pd.DataFrame, where: str | None) -> np.ndarray:
    """Tell which rows meet a SQLite clause, as QIIME 2's filters read it."""
    if where is None:
        return np.ones(len(data), dtype=bool)
    # SQLite ignores the case of names and limits their number, so it gets only the columns that the clause spells.
    named = [name for name in data.columns if str(name).casefold() in where.replace('""', '"').casefold()]
    if len({str(name).casefold() for name in named}) < len(named):
        named = [name for name in named if str(name) in where]
    with closing(sqlite3.connect(":memory:")) as database:
        try:
            data[named].to_sql("metadata", database, index_label=id_column(data))
            query = f"SELECT {sql_name(id_column(data))} FROM metadata WHERE ({where}\n)"
            chosen = data.index.isin([row[0] for row in database.execute(query)])
        except (sqlite3.Error, sqlite3.Warning, pd.errors.DatabaseError) as error:
            unknown = re.match(r"no such column: (.*)", str(error))
            raise ValueError(
                f"`where` can't be read ({error}): {where}. Put a column's name in square brackets and text in single "
                f"quotes, as in [body-site]='gut'. {suggest(unknown[1], data.columns) if unknown else ''}".strip()
            ) from None
    if not chosen.any():
        raise ValueError(f"No sample meets `where`: {where}. Check the spelling and the case of its values.")
    return chosen


def id_column(data: pd.DataFrame) -> str:
    """Return the name that the IDs have in `where`."""
    taken = {str(name).casefold() for name in data.columns}
    names = (str(name) for name in (data.index.name, "id", "sample-id", "metadata-row-id") if name)
    return next(name for name in names if name.casefold() not in taken)


def sql_name(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""')) if "]" in name else f"[{name}]"


def _are_numbers(cells: Iterable[object]) -> bool:
    return all(re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", str(cell)) for cell in cells)
