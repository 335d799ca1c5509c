"""The semantic type ContaminantEvidence: a table of features, a table of samples, and the settings."""

import json
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import qiime2
from qiime2.plugin import Plugin, SemanticType, model

from q2_dbotu.common.messages import name_some
from q2_dbotu.contaminants.evidence import READS_BY_SOURCE, Evidence, Settings
from q2_dbotu.plugin.formats import DbOTUFileFormat, FolderFormat, checked_version, read_json
from q2_dbotu.plugin.tsv import as_metadata, read_tsv, write_tsv

ContaminantEvidence = SemanticType("ContaminantEvidence")

_FORMAT = 1
_READS = dict.fromkeys(READS_BY_SOURCE.values(), "int64")
_COLUMNS = {
    "features": {"verdict": "object", **_READS}
    | dict.fromkeys(["blank-reads", "n-samples", "n-removed", "n-blanks"], "int64")
    | dict.fromkeys(["sample-share", "blank-share"], "float64"),
    "samples": {"input-reads": "int64", **_READS}
    | dict.fromkeys(["role", "run", "blank-support", "resembles", "closest-sample"], "object")
    | dict.fromkeys(["concentration", "reagent-share", "cross-talk-rate", "similarity"], "float64"),
}
_REMEDY = "Restore the file, or run `qiime dbotu remove-contaminants` again."


class ContaminantEvidenceDirectoryFormat(FolderFormat):
    features = model.File("features.tsv", format=DbOTUFileFormat)
    samples = model.File("samples.tsv", format=DbOTUFileFormat)
    settings = model.File("settings.json", format=DbOTUFileFormat)

    def read(self) -> Evidence:
        return _to_evidence(self)


def register_artifacts(plugin: Plugin) -> None:
    plugin.register_formats(ContaminantEvidenceDirectoryFormat)
    plugin.register_semantic_types(ContaminantEvidence)
    plugin.register_artifact_class(
        ContaminantEvidence,
        ContaminantEvidenceDirectoryFormat,
        description="What was removed from each feature and each sample as contamination, and why.",
    )
    for transformer in (_from_evidence, _to_evidence, _to_frame, _to_metadata):
        plugin.register_transformer(transformer)


def _from_evidence(evidence: Evidence) -> ContaminantEvidenceDirectoryFormat:
    folder = ContaminantEvidenceDirectoryFormat()
    write_tsv(evidence.features, folder.path / "features.tsv")
    write_tsv(evidence.samples, folder.path / "samples.tsv")
    saved = {"format": _FORMAT, "version": evidence.version, **asdict(evidence.settings), "notes": evidence.notes}
    (folder.path / "settings.json").write_text(json.dumps(saved, indent=2) + "\n", encoding="utf-8")
    return folder


def _to_evidence(folder: ContaminantEvidenceDirectoryFormat) -> Evidence:
    saved = read_json(folder.path / "settings.json")
    checked_version(saved.get("format"), _FORMAT, "settings.json")
    try:
        settings = Settings(saved["blank_column"], tuple(saved["blank_values"]), saved["concentration"], saved["run"])
        notes, version = tuple(saved["notes"]), saved["version"]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"settings.json is damaged ({error!r}). {_REMEDY}") from error
    return Evidence(_read(folder.path, "features"), _read(folder.path, "samples"), settings, notes, version)


def _to_frame(folder: ContaminantEvidenceDirectoryFormat) -> pd.DataFrame:
    return _to_evidence(folder).samples


def _to_metadata(folder: ContaminantEvidenceDirectoryFormat) -> qiime2.Metadata:
    return as_metadata(_to_frame(folder), "contaminants", ())


def _read(folder: Path, name: str) -> pd.DataFrame:
    types = _COLUMNS[name]
    try:
        frame = read_tsv(folder / f"{name}.tsv", [column for column, kind in types.items() if kind != "object"])
    except ValueError as error:
        raise ValueError(f"{name}.tsv is damaged. {error}") from error
    if frame.empty:
        raise ValueError(f"{name}.tsv has no rows. {_REMEDY}")
    if missing := [column for column in types if column not in frame]:
        raise ValueError(f"{name}.tsv lacks the columns {name_some(missing)}. {_REMEDY}")
    counts = frame[[column for column, kind in types.items() if kind == "int64"]]
    is_wrong = frame.index.duplicated() | ((counts % 1 != 0) | (counts < 0)).any(axis="columns")
    if is_wrong.any():
        wrong = name_some(frame.index[is_wrong])
        raise ValueError(f"{name}.tsv repeats an ID, or has a count that is no whole number, for {wrong}. {_REMEDY}")
    return frame.astype(types)
