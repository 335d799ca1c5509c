"""SampleData[RichnessEstimates]: one row for each sample, with the settings as ordinary columns."""

import numpy as np
import pandas as pd
from q2_types.sample_data import SampleData
from qiime2.plugin import Plugin, SemanticType, model

from q2_dbotu.common.messages import name_some
from q2_dbotu.plugin.formats import TableFormat, register_views
from q2_dbotu.plugin.tsv import read_tsv
from q2_dbotu.richness.fit import ID_HEADER, with_whole_depths
from q2_dbotu.richness.hill import SHANNON, SIMPSON

RichnessEstimates = SemanticType("RichnessEstimates", variant_of=SampleData.field["type"])

_ESTIMATES = ("richness", "unseen-share", "total")
_WHOLE = ["reads", "observed", "min-reliable-count", "random-seed"]
_SHARES = ["unseen-share", "unseen-share-lower", "unseen-share-upper", "unbounded-probability", "credible-level"]
_NUMERIC = [
    *_WHOLE,
    "depth",
    *_SHARES,
    *(name + end for name in ("richness", "total") for end in ("", "-lower", "-upper")),
    "concentration",
    "cleaning",
]
# The first version of the format lacks these.
_HILL_NUMBERS = [name + end for name in (SHANNON, SIMPSON) for end in ("", "-lower", "-upper")]
_LATER_SHARES = ["common-coverage", "denoised-probability"]
_TEXT = ["model", "detection", "unbias", "note"]
_ALL_NUMERIC = _NUMERIC + _HILL_NUMBERS + _LATER_SHARES
_REMEDY = "Make the file again with `qiime dbotu estimate-richness`."


class RichnessEstimatesFormat(TableFormat):
    """One row per sample; docs/reference/richness.md lists the columns."""

    id_header = ID_HEADER
    metadata_prefix = "richness"
    distinctive_columns = ("richness", *(name for name in _ALL_NUMERIC if "-" in name and name != "random-seed"))

    def read(self) -> pd.DataFrame:
        estimates = read_tsv(self.path, _ALL_NUMERIC, ID_HEADER)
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
        description="Each sample's richness, Hill numbers, unseen share and total, with intervals and notes.",
    )
    register_views(plugin, RichnessEstimatesFormat)


def _check(frame: pd.DataFrame) -> None:
    if frame.index.name != ID_HEADER:
        raise ValueError(f"The first column must be {ID_HEADER!r}, not {name_some([frame.index.name])}. {_REMEDY}")
    has_hill_numbers = not frame.columns.intersection(_HILL_NUMBERS).empty
    if missing := [column for column in _NUMERIC + _TEXT + _HILL_NUMBERS * has_hill_numbers if column not in frame]:
        raise ValueError(f"The file lacks the columns {name_some(missing)}. {_REMEDY}")
    if frame.empty:
        raise ValueError(f"The file has no samples. {_REMEDY}")
    _refuse(frame, frame.index.duplicated() | (frame.index == ""), "The ID is repeated or empty")
    for column in frame.columns.intersection(_ALL_NUMERIC):
        _refuse(frame, (frame[column] < 0) | np.isinf(frame[column]), f"{column!r} is negative or infinite")
    for column in _WHOLE:
        _refuse(frame, frame[column] % 1 != 0, f"{column!r} is not a whole number")
    _refuse(frame, frame["depth"] % 1 > 0, "'depth' is not a whole number")
    for column in frame.columns.intersection(_SHARES + _LATER_SHARES):
        _refuse(frame, frame[column] > 1, f"{column!r} is above 1")
    for name in _ESTIMATES + (SHANNON, SIMPSON) * has_hill_numbers:
        is_outside = (frame[name] < frame[f"{name}-lower"]) | (frame[name] > frame[f"{name}-upper"])
        _refuse(frame, is_outside, f"{name!r} lies outside its interval")


def _refuse(frame: pd.DataFrame, is_wrong: pd.Series | np.ndarray, problem: str) -> None:
    if is_wrong.any():
        raise ValueError(f"{problem} for samples {name_some(frame.index[is_wrong])}. {_REMEDY}")
