"""`SampleData[DenoisingStats]`: its format, validation and views."""

import json

import pandas as pd
import qiime2
from q2_types.sample_data import SampleData
from qiime2.plugin import Plugin, SemanticType, model

from q2_dbotu.common.messages import name_some
from q2_dbotu.plugin.formats import DbOTUFileFormat, FolderFormat, checked_version, read_json
from q2_dbotu.plugin.tsv import as_metadata, read_tsv, write_tsv
from q2_dbotu.reads import Denoising
from q2_dbotu.reads.results import FINDINGS, ID_HEADER, LOSS_COLUMNS, READS_GIVEN, READS_KEPT, STATS_COLUMNS

# Another plugin may have, or take, the plain name.
DenoisingStats = SemanticType("DbOTUDenoisingStats", variant_of=SampleData.field["type"])

_VERSION = 2
_STATS, _FINDINGS = "stats.tsv", "findings.json"
_REMEDY = "Use the files as `qiime dbotu denoise` wrote them."


class DbOTUDenoisingDirectoryFormat(FolderFormat):
    stats = model.File(_STATS, format=DbOTUFileFormat)
    findings = model.File(_FINDINGS, format=DbOTUFileFormat)

    def read(self) -> Denoising:
        return _to_record(self)


def register_artifacts(plugin: Plugin) -> None:
    plugin.register_semantic_types(DenoisingStats)
    plugin.register_formats(DbOTUDenoisingDirectoryFormat)
    plugin.register_artifact_class(
        SampleData[DenoisingStats],
        DbOTUDenoisingDirectoryFormat,
        description="Where each sample's reads went in denoising, and what was found in them.",
    )
    for transformer in (_from_record, _to_record, _to_frame, _to_metadata):
        plugin.register_transformer(transformer)


def _from_record(record: Denoising) -> DbOTUDenoisingDirectoryFormat:
    folder = DbOTUDenoisingDirectoryFormat()
    write_tsv(record.stats, folder.path / _STATS)
    saved = {"format-version": _VERSION, "notes": record.notes, **record.findings}
    (folder.path / _FINDINGS).write_text(json.dumps(saved) + "\n", encoding="utf-8")
    return folder


def _to_record(folder: DbOTUDenoisingDirectoryFormat) -> Denoising:
    saved = read_json(folder.path / _FINDINGS)
    if checked_version(saved.pop("format-version", None), _VERSION, _FINDINGS) == 1:
        saved |= {"other-end": 0, "forward-otus": 0}  # its release did neither
    if missing := [name for name in ("notes", *FINDINGS) if saved.get(name) is None]:
        raise ValueError(f"{_FINDINGS} lacks {name_some(missing)}. {_REMEDY}")
    notes, stats = tuple(saved.pop("notes")), _stats(folder)
    if stats[READS_KEPT].sum() != sum(reads for _, reads in saved["lengths"]):
        raise ValueError(f"{_STATS} and {_FINDINGS} differ in the reads kept, so samples may be missing. {_REMEDY}")
    return Denoising(stats, saved, notes)


def _to_frame(folder: DbOTUDenoisingDirectoryFormat) -> pd.DataFrame:
    return _to_record(folder).stats


def _stats(folder: DbOTUDenoisingDirectoryFormat) -> pd.DataFrame:
    stats = read_tsv(folder.path / _STATS, STATS_COLUMNS, ID_HEADER)
    if missing := [name for name in (ID_HEADER, *STATS_COLUMNS) if name not in (stats.index.name, *stats)]:
        raise ValueError(f"{_STATS} lacks the columns {name_some(missing)}. {_REMEDY}")
    parts = [*LOSS_COLUMNS, READS_KEPT]
    if len(wrong := stats.index[stats[parts].sum(axis=1, skipna=False) != stats[READS_GIVEN]]):
        raise ValueError(f"In {_STATS}, the reads lost and kept don't add up for {name_some(wrong)}. {_REMEDY}")
    return stats.astype(dict.fromkeys([READS_GIVEN, *parts], "int64"))


def _to_metadata(folder: DbOTUDenoisingDirectoryFormat) -> qiime2.Metadata:
    return as_metadata(_to_frame(folder), "denoising", ())
