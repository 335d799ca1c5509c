"""`LatentModelResults` as a folder of tab-separated files.

This format is permanent. A later release may add columns, rows of settings and figures, and must still read every
earlier version; anything else needs a new `FORMAT_VERSION`.
"""

import json
import os
import re
from pathlib import Path

import pandas as pd

from q2_dbotu.common.messages import name_some
from q2_dbotu.common.results import LatentModelResults, Setting
from q2_dbotu.plugin.results import group_format, model_format
from q2_dbotu.plugin.results.layout import FIRST_VERSION, P_VALUES, Columns, file_name, require
from q2_dbotu.plugin.tsv import read_tsv, write_tsv

FORMAT_VERSION = 2

_ANALYSES = {"compare_groups": group_format, "fit_latent_model": model_format}
_FIRST_HEADERS = {
    **dict.fromkeys(("about", "settings", "fit"), "name"),
    **dict.fromkeys(("parameters", "paths"), "parameter"),
    **dict.fromkeys(("remarks", "left_out"), "row"),
    **dict.fromkeys(("resampling", "contents"), "table"),
    "model": "line",
    "data_columns": "position",
    "hypotheses": "hypothesis",
    "global_tests": "test",
    "links": "link",
    "variables": "variable",
}
_OWN_COLUMNS = {
    "fit": Columns(("value",)),
    "model": Columns(texts=("text",)),
    "remarks": Columns(texts=("kind", "text")),
    "data_columns": Columns(texts=("name", "type")),
    "settings": Columns(texts=("type", "value")),
}
_SETTING_TYPES = {type(None): "none", bool: "boolean", int: "integer", float: "number", str: "text", list: "list"}


def write_results(results: LatentModelResults, folder: Path) -> None:
    about = {
        "format-version": FORMAT_VERSION,
        "verdict-column": results.verdict_column,
        "link-verdict-column": results.link_verdict_column,
    }
    settings = [
        (_SETTING_TYPES[type(value)], value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for value in results.settings.values()
    ]
    remarks = [*(("choice", text) for text in results.choices), *(("note", text) for text in results.notes)]
    kinds = ["number" if pd.api.types.is_numeric_dtype(dtype) else "text" for dtype in results.data.dtypes]
    tables = {
        "about": pd.Series(about, name="value").to_frame(),
        "settings": pd.DataFrame(settings, list(results.settings), ["type", "value"]),
        "fit": pd.Series(results.fit, name="value", dtype=object).to_frame(),
        "model": pd.DataFrame({"text": re.split(r"\r\n?|\n", results.model)}),
        "remarks": pd.DataFrame(remarks, columns=["kind", "text"]),
        "data_columns": pd.DataFrame({"name": results.data.columns, "type": kinds}),
        **{name: getattr(results, name) for name in FIRST_VERSION},
    }
    contents = {
        name: (len(table), json.dumps(list(table.select_dtypes("number")) if name in FIRST_VERSION else []))
        for name, table in tables.items()
    } | {"data": (len(results.data), "[]")}
    tables["contents"] = pd.DataFrame(list(contents.values()), list(contents), ["rows", "numeric-columns"])
    for name, table in tables.items():
        write_tsv(table.rename_axis(_FIRST_HEADERS[name]), folder / file_name(name))
    write_tsv(results.data.rename_axis("id"), folder / file_name("data"))


def read_results(folder: Path) -> LatentModelResults:
    """Read and check a folder.

    Raises
    ------
    ValueError
        If it is of a later format version, or a file is damaged or disagrees with the others.
    """
    about = _read(folder, "about", Columns(texts=("value",)))["value"]
    if about.get("format-version") not in map(str, range(1, FORMAT_VERSION + 1)):
        raise ValueError(
            f"These results have format version {about.get('format-version')!r}, and this release of q2-dbotu reads "
            f"versions 1 to {FORMAT_VERSION}. If a later release made them, update the plugin."
        )
    version = int(about["format-version"])
    tables = {name: _read(folder, name, columns) for name, columns in _OWN_COLUMNS.items()}
    settings = _settings(tables["settings"])
    analysis = str(settings.get("analysis"))
    require(analysis in _ANALYSES, "settings", f"needs an analysis among {name_some(_ANALYSES)}")
    contents = _read(folder, "contents", Columns(("rows",), ("numeric-columns",))) if version > 1 else None
    required = _ANALYSES[analysis].required_columns(version)
    for name in FIRST_VERSION:
        numeric = [] if contents is None else json.loads(contents["numeric-columns"].get(name, "[]"))
        tables[name] = _read(folder, name, required.get(name, Columns()), numeric)
    tables["data"] = _read_data(folder, tables["data_columns"])
    if contents is not None:
        for name, table in (tables | {"about": about}).items():
            require(name in contents.index, "contents", f"lacks the row {name!r}")
            n_rows = contents.loc[name, "rows"]
            require(len(table) == n_rows, name, f"has {len(table):,} rows, and was saved with {n_rows:,.0f}")
    require(tables["resampling"].notna().all(axis=None), "resampling", "has an empty cell")
    tables["resampling"] = tables["resampling"].astype({"resamples": int, "failed": int})
    tables["left_out"] = tables["left_out"].reset_index(drop=True)
    remarks = tables["remarks"]
    results = LatentModelResults(
        **{name: tables[name] for name in (*FIRST_VERSION, "data")},
        verdict_column=about.get("verdict-column"),
        link_verdict_column=about.get("link-verdict-column"),
        model="\n".join(tables["model"]["text"]),
        settings=settings,
        fit={
            name: int(value) if name.startswith("n-") else value
            for name, value in tables["fit"]["value"].dropna().items()
        },
        choices=tuple(remarks["text"][remarks["kind"] == "choice"]),
        notes=tuple(remarks["text"][remarks["kind"] == "note"]),
    )
    return _ANALYSES[analysis].checked(results, version)


def _read(folder: Path, name: str, columns: Columns, numeric: list[str] | None = None) -> pd.DataFrame:
    path = _whole_file(folder, name)
    try:
        table = read_tsv(path, [*columns.numbers, *(numeric or ())])
    except ValueError as error:
        raise ValueError(f"In {file_name(name)}: {error}") from error
    require(table.index.name == _FIRST_HEADERS[name], name, f"must start with the column {_FIRST_HEADERS[name]!r}")
    missing = [column for column in (*columns.numbers, *columns.texts) if column not in table]
    require(not missing, name, f"lacks the columns {name_some(missing)}")
    require(table.index.is_unique, name, f"repeats the rows {name_some(table.index[table.index.duplicated()])}")
    for column in table.select_dtypes("number").columns.intersection([*P_VALUES, "p-bonferroni", "q-value"]):
        outside = table.index[(table[column] < 0) | (table[column] > 1)]
        require(outside.empty, name, f"has a {column!r} outside 0 to 1 for {name_some(outside)}")
    return table


def _whole_file(folder: Path, name: str) -> Path:
    path = folder / file_name(name)
    require(path.exists() and path.stat().st_size > 0, name, "is missing or empty")
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        require(file.read() == b"\n", name, "is cut short: its last line has no end")
    return path


def _settings(table: pd.DataFrame) -> dict[str, Setting]:
    settings = {}
    for name, kind, text in zip(table.index, table["type"], table["value"], strict=True):
        try:
            settings[name] = text if kind == "text" else json.loads(text)
        except ValueError:
            settings[name] = text
        require(_SETTING_TYPES.get(type(settings[name])) == kind, "settings", f"has no {kind} value for {name!r}")
    return settings


def _read_data(folder: Path, columns: pd.DataFrame) -> pd.DataFrame:
    # By position, since a feature may be named like the ID column, and straight to numbers, since there are millions.
    types = dict(enumerate([str, *(float if kind == "number" else str for kind in columns["type"])]))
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
