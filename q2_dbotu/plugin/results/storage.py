"""`LatentModelResults` as a folder of tab-separated files.

Each table of the result's class is a file, and `contents.tsv` lists its columns and their types. So a step may add
settings, figures, columns and tables with no change here. An added table needs a default, for results that lack it,
and its index is kept only if it has a name. Any other change needs a new `FORMAT_VERSION`, and a migration.
"""

import json
import re
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

import pandas as pd

from q2_dbotu.common.messages import name_some
from q2_dbotu.latent import FittedModel, GroupComparison, LatentModelResults
from q2_dbotu.plugin.formats import checked_version
from q2_dbotu.plugin.results import migrations
from q2_dbotu.plugin.results.agreement import require_agreement
from q2_dbotu.plugin.results.files import ROW, file_name, read_data, read_table, require, require_rows, type_of, typed
from q2_dbotu.plugin.results.old_comparisons import ModelledComparison
from q2_dbotu.plugin.tsv import write_tsv
from q2_dbotu.study.summary import DesignSummary

FORMAT_VERSION = 3
KINDS: dict[str, type[LatentModelResults]] = {
    "group-comparison": GroupComparison,
    "fitted-model": FittedModel,
    "modelled-comparison": ModelledComparison,
}

_REMARKS = {"choices": "choice", "notes": "note", "methods": "method"}
# The files that hold all but the result's tables.
_OWN_FILES = {
    "about": typed(texts=("value",)),
    "settings": typed(texts=("type", "value")),
    "fit": typed(("value",)),
    "remarks": typed(texts=("kind", "text")),
    "model": typed(texts=("text",)),
}
_SETTING_TYPES = {
    type(None): "none",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "text",
    list: "list",
    dict: "mapping",
}


def write_results(results: LatentModelResults, folder: Path) -> None:
    values = {field.name: getattr(results, field.name) for field in fields(results)}
    tables = {name: value for name, value in values.items() if isinstance(value, pd.DataFrame) and len(value.columns)}
    if "model" in values:
        tables["model"] = pd.DataFrame({"text": re.split(r"\r\n?|\n", values.pop("model"))}).rename_axis("line")
    about = {
        "format-version": FORMAT_VERSION,
        "kind": next(name for name, kind in KINDS.items() if type(results) is kind),
        **{name.replace("_", "-"): value for name, value in values.items() if isinstance(value, str)},
    }
    if values.get("design"):
        about["design"] = json.dumps(values["design"].to_dict(), ensure_ascii=False)
    settings = [_setting_row(value) for value in results.settings.values()]
    remarks = [(kind, text) for name, kind in _REMARKS.items() for text in values[name]]
    data_columns = [(name, type_of(column)) for name, column in results.data.items()]
    tables |= {
        "about": pd.Series(about, name="value").rename_axis("name").to_frame(),
        "settings": pd.DataFrame(settings, pd.Index(results.settings, name="name"), ["type", "value"]),
        "fit": pd.Series(results.fit, name="value", dtype=object).rename_axis("name").to_frame(),
        "remarks": pd.DataFrame(remarks, columns=["kind", "text"]),
        "data": results.data.rename_axis("id"),
        "data_columns": pd.DataFrame(data_columns, columns=["name", "type"]).rename_axis("position"),
    }
    contents = [(name, len(table), "" if name == "data" else _types(table)) for name, table in tables.items()]
    tables["contents"] = pd.DataFrame(contents, columns=["table", "rows", "columns"]).set_index("table")
    for name, table in tables.items():
        write_tsv(
            table if table.index.name else table.reset_index(drop=True).rename_axis(ROW), folder / file_name(name)
        )


def read_results(folder: Path) -> LatentModelResults:
    """Read and check a folder, of any format version so far.

    Raises
    ------
    ValueError
        If it is of a later format version, or a file is damaged or disagrees with the others.
    """
    about = read_table(folder, "about", _OWN_FILES["about"])["value"]
    version = checked_version(about.get("format-version"), FORMAT_VERSION, file_name("about"))
    settings = _settings(read_table(folder, "settings", _OWN_FILES["settings"]))
    if version == FORMAT_VERSION:
        contents = read_table(folder, "contents", typed(("rows",), ("columns",)))
        require_rows("contents", contents.index, ("about", "settings", "fit", "remarks", "data", "data_columns"))
        sizes = contents["rows"].to_dict()
        layout = {name: json.loads(types) for name, types in contents["columns"].drop("data").items()}
    else:
        sizes, layout = migrations.contents(folder, version, settings)
    tables = {name: read_table(folder, name, _OWN_FILES.get(name, types)) for name, types in layout.items()}
    tables["data"] = read_data(folder)
    for name, n_rows in sizes.items():
        require(len(tables[name]) == n_rows, name, f"has {len(tables[name]):,} rows, and was saved with {n_rows:,.0f}")
    values = _values(tables) | {"settings": settings}
    results = _built(values) if version == FORMAT_VERSION else migrations.migrated(values, version)
    require_agreement(results)
    return results


def _values(tables: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """Return what the files hold, under the names of a result's attributes."""
    remarks = tables["remarks"]
    return {
        **{name.replace("-", "_"): value for name, value in tables["about"]["value"].items()},
        **tables,
        **{name: tuple(remarks["text"][remarks["kind"] == kind]) for name, kind in _REMARKS.items()},
        **({"model": "\n".join(tables["model"]["text"])} if "model" in tables else {}),
        "fit": {
            name: int(value) if name.startswith("n-") and value.is_integer() else value
            for name, value in tables["fit"]["value"].items()
        },
    }


def _built(values: dict[str, Any]) -> LatentModelResults:
    require(values.get("kind") in KINDS, "about", f"needs a kind among {name_some(KINDS)}")
    require_rows("about", values, ["version"])
    if "design" in values:
        try:
            values["design"] = DesignSummary.from_dict(json.loads(values["design"]))
        except (ValueError, LookupError, TypeError):
            require(False, "about", "has a design that can't be read")
    own = fields(KINDS[values["kind"]])
    require_rows("contents", values, [each.name for each in own if each.default is each.default_factory is MISSING])
    return KINDS[values["kind"]](**{each.name: values[each.name] for each in own if each.name in values})


def _types(table: pd.DataFrame) -> str:
    return json.dumps({name: type_of(column) for name, column in table.items()}, ensure_ascii=False)


def _setting_row(value: object) -> tuple[str, str]:
    if isinstance(value, str):
        return "text", value
    text = json.dumps(value, ensure_ascii=False)
    return _SETTING_TYPES[type(json.loads(text))], text


def _settings(table: pd.DataFrame) -> dict[str, Any]:
    settings = {}
    for name, kind, text in zip(table.index, table["type"], table["value"], strict=True):
        try:
            settings[name] = text if kind == "text" else json.loads(text)
        except ValueError:
            settings[name] = text
        require(_SETTING_TYPES.get(type(settings[name])) == kind, "settings", f"has no {kind} value for {name!r}")
    return settings
