"""Read format versions 1 and 2, in which a comparison and a model had the same files."""

import json
from pathlib import Path
from typing import Any

from q2_dbotu.common.messages import name_some
from q2_dbotu.latent import LatentModelResults
from q2_dbotu.plugin.results import old_comparisons, old_models
from q2_dbotu.plugin.results.files import read_table, require, require_rows, typed

_ANALYSES = {"compare_groups": old_comparisons, "fit_latent_model": old_models}
_OTHER_FILES = ("about", "settings", "fit", "remarks", "model", "data_columns")
_SHARED = ("hypotheses", "global_tests", "variables", "data", "resampling", "left_out")


def contents(folder: Path, version: int, settings: dict[str, Any]) -> tuple[dict[str, int], dict[str, dict[str, str]]]:
    """Return the numbers of rows, which version 1 didn't record, and the types of each file's columns."""
    require(settings.get("analysis") in [*_ANALYSES], "settings", f"needs an analysis among {name_some(_ANALYSES)}")
    layout: dict[str, dict[str, str]] = {name: {} for name in _OTHER_FILES}
    layout |= _ANALYSES[settings["analysis"]].layout(version)
    if version == 1:
        return {}, layout
    listed = read_table(folder, "contents", typed(("rows",), ("numeric-columns",)))
    require_rows("contents", listed.index, [*layout, "data"])
    numeric = listed["numeric-columns"]
    sizes = listed["rows"][[*layout, "data"]].to_dict()
    return sizes, {name: typed(json.loads(numeric[name])) | types for name, types in layout.items()}


def migrated(values: dict[str, Any], version: int) -> LatentModelResults:
    """Return a result as this release gives it. Every number is kept, and what wasn't computed is empty."""
    require_rows("about", values, ("verdict_column", "link_verdict_column"))
    require("recommended" in values["global_tests"].index, "global_tests", "lacks the recommended test")
    shared = {name: values[name] for name in (*_SHARED, "verdict_column", "settings", "fit", "choices", "notes")}
    of_model = {name: values[name] for name in ("model", "parameters", "paths", "links", "link_verdict_column")}
    return _ANALYSES[values["settings"]["analysis"]].migrated(shared | {"version": ""}, of_model, version)
