"""Read one file of a saved result, and say what is wrong with it."""

import os
from collections.abc import Container, Iterable, Mapping
from pathlib import Path

import pandas as pd

from q2_dbotu.common.messages import name_some
from q2_dbotu.plugin.tsv import read_tsv

ROW = "row"  # heads an index that only numbers the rows
_PROBABILITIES = ("p-value", "p-max", "p-resampled", "p-bonferroni", "q-value")


def file_name(table: str) -> str:
    return f"{table.replace('_', '-')}.tsv"


def require(holds: bool, table: str, problem: str) -> None:
    if not holds:
        raise ValueError(
            f"{file_name(table)} {problem}. Restore the file, or run compare-groups or fit-latent-model again."
        )


def require_rows(table: str, present: Container[str], names: Iterable[str]) -> None:
    missing = [name for name in names if name not in present]
    require(not missing, table, f"lacks the rows {name_some(missing)}")


def type_of(column: pd.Series) -> str:
    return {"f": "number", "i": "integer", "u": "integer", "b": "boolean"}.get(column.dtype.kind, "text")


def typed(numbers: Iterable[str] = (), texts: Iterable[str] = ()) -> dict[str, str]:
    return dict.fromkeys(numbers, "number") | dict.fromkeys(texts, "text")


def read_table(folder: Path, name: str, types: Mapping[str, str]) -> pd.DataFrame:
    """Read a table that must have these columns, whose types are named as by `type_of`. Any others are text."""
    path = _whole_file(folder, name)
    try:
        table = read_tsv(path, [column for column, kind in types.items() if kind in ("number", "integer")])
    except ValueError as error:
        raise ValueError(f"In {file_name(name)}: {error}") from error
    missing = [column for column in types if column not in table]
    require(not missing, name, f"lacks the columns {name_some(missing)}")
    require(table.index.is_unique, name, f"repeats the rows {name_some(table.index[table.index.duplicated()])}")
    for column, kind in types.items():
        if kind == "integer":
            require(table[column].notna().all(), name, f"has an empty cell in {column!r}")
            table[column] = table[column].astype(int)
        elif kind == "boolean":
            table[column] = table[column] == "True"
        elif kind == "number" and column in _PROBABILITIES:
            outside = table.index[(table[column] < 0) | (table[column] > 1)]
            require(outside.empty, name, f"has a {column!r} outside 0 to 1 for {name_some(outside)}")
    return table.reset_index(drop=True) if table.index.name == ROW else table


def read_data(folder: Path) -> pd.DataFrame:
    """Read by position, since a feature may be named like the ID column, and straight to numbers, for speed."""
    columns = read_table(folder, "data_columns", typed(texts=("name", "type")))
    readers = {"number": float, "integer": int, "boolean": bool}
    types = dict(enumerate([str, *(readers.get(kind, str) for kind in columns["type"])]))
    path = _whole_file(folder, "data")
    try:
        data = pd.read_csv(
            path,
            sep="\t",
            header=None,
            skiprows=1,
            dtype=types,
            keep_default_na=False,
            na_values={position: [""] for position, kind in types.items() if kind is float},
            float_precision="round_trip",
        ).set_axis(range(len(types)), axis="columns")
    except ValueError as error:
        raise ValueError(f"data.tsv doesn't hold the columns of data-columns.tsv ({error}).") from error
    return data.set_index(0).rename_axis("id").set_axis(list(columns["name"]), axis="columns")


def _whole_file(folder: Path, name: str) -> Path:
    path = folder / file_name(name)
    require(path.exists() and path.stat().st_size > 0, name, "is missing or empty")
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        require(file.read() == b"\n", name, "is cut short: its last line has no end")
    return path
