"""SampleData[RichnessEstimates]: one row for each sample, with the settings as ordinary columns."""

import numpy as np
import pandas as pd
from q2_types.sample_data import SampleData
from qiime2.plugin import Plugin, SemanticType, model

from q2_dbotu.common.messages import name_some
from q2_dbotu.plugin.formats import TableFormat, register_views
from q2_dbotu.plugin.tsv import read_tsv
from q2_dbotu.richness.fit import ID_HEADER, with_whole_depths
from q2_dbotu.richness.measures import FAITH_PD, MEASURES, SHANNON, SIMPSON

RichnessEstimates = SemanticType("RichnessEstimates", variant_of=SampleData.field["type"])

_ENDS = ("", "-lower", "-upper")
_ESTIMATES = (*MEASURES, FAITH_PD, "unseen-share", "total")
_WHOLE = ["reads", "observed", "min-reliable-count", "random-seed"]
_SHARES = [
    *("unseen-share" + end for end in _ENDS),
    *("unbounded-probability", "credible-level", "common-coverage", "denoised-probability"),
]
_NUMERIC = list(
    dict.fromkeys(
        [*_WHOLE, "depth", *_SHARES, *(name + end for name in _ESTIMATES for end in _ENDS), "concentration", "cleaning"]
    )
)
_TEXT = ["model", "pipeline", "detection", "unbias", "note"]
_WITH_PHYLOGENY = [FAITH_PD + end for end in _ENDS]
# The columns that versions 2 and 3 of the format added, and what an older file gets for them.
_ADDED: tuple[dict[str, object], ...] = (
    dict.fromkeys(
        [*(name + end for name in (SHANNON, SIMPSON) for end in _ENDS), "common-coverage", "denoised-probability"],
        np.nan,
    ),
    {"pipeline": ""},
)
_REMEDY = "Make the file again with `qiime dbotu estimate-richness`."


class RichnessEstimatesFormat(TableFormat):
    """One row per sample; docs/reference/richness.md lists the columns."""

    id_header = ID_HEADER
    metadata_prefix = "richness"
    distinctive_columns = ("richness", *(name for name in _NUMERIC if "-" in name and name != "random-seed"))

    def read(self) -> pd.DataFrame:
        estimates = _migrated(read_tsv(self.path, _NUMERIC, ID_HEADER))
        _check(estimates)
        return with_whole_depths(estimates.astype(dict.fromkeys(_WHOLE, "int64")))


RichnessEstimatesDirectoryFormat = model.SingleFileDirectoryFormat(
    "RichnessEstimatesDirectoryFormat", "richness-estimates.tsv", RichnessEstimatesFormat
)


def register_artifacts(plugin: Plugin) -> None:
    plugin.register_formats(RichnessEstimatesFormat, RichnessEstimatesDirectoryFormat)
    plugin.register_semantic_types(RichnessEstimates)
    plugin.register_artifact_class(
        SampleData[RichnessEstimates],
        RichnessEstimatesDirectoryFormat,
        description="Each sample's richness and diversity, unseen share and total, with intervals and notes.",
    )
    register_views(plugin, RichnessEstimatesFormat)


def _migrated(frame: pd.DataFrame) -> pd.DataFrame:
    """Give a file of an earlier version the columns of the present one, empty."""
    for added in reversed(_ADDED):
        if not frame.columns.intersection(list(added)).empty:
            break
        frame = frame.assign(**added)
    return frame


def _check(frame: pd.DataFrame) -> None:
    if frame.index.name != ID_HEADER:
        raise ValueError(f"The first column must be {ID_HEADER!r}, not {name_some([frame.index.name])}. {_REMEDY}")
    optional = _WITH_PHYLOGENY if frame.columns.intersection(_WITH_PHYLOGENY).empty else []
    if missing := [column for column in _NUMERIC + _TEXT if column not in frame and column not in optional]:
        raise ValueError(f"The file lacks the columns {name_some(missing)}. {_REMEDY}")
    if frame.empty:
        raise ValueError(f"The file has no samples. {_REMEDY}")
    _refuse(frame, frame.index.duplicated() | (frame.index == ""), "The ID is repeated or empty")
    for column in frame.columns.intersection(_NUMERIC):
        _refuse(frame, (frame[column] < 0) | np.isinf(frame[column]), f"{column!r} is negative or infinite")
    for column in _WHOLE:
        _refuse(frame, frame[column] % 1 != 0, f"{column!r} is not a whole number")
    _refuse(frame, frame["depth"] % 1 > 0, "'depth' is not a whole number")
    for column in frame.columns.intersection(_SHARES):
        _refuse(frame, frame[column] > 1, f"{column!r} is above 1")
    for name in frame.columns.intersection(_ESTIMATES):
        is_outside = (frame[name] < frame[f"{name}-lower"]) | (frame[name] > frame[f"{name}-upper"])
        _refuse(frame, is_outside, f"{name!r} lies outside its interval")


def _refuse(frame: pd.DataFrame, is_wrong: pd.Series | np.ndarray, problem: str) -> None:
    if is_wrong.any():
        raise ValueError(f"{problem} for samples {name_some(frame.index[is_wrong])}. {_REMEDY}")
