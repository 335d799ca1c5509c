"""What the plugin's formats share."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
import qiime2
from qiime2.plugin import Plugin, TextFileFormat, ValidationError, model

from q2_dbotu.plugin.tsv import as_metadata, read_tsv, write_tsv


@contextmanager
def _as_validation_error() -> Iterator[None]:
    """Pass a reader's complaint on as the error that QIIME 2 shows without a traceback."""
    try:
        yield
    except ValueError as error:
        raise ValidationError(str(error)) from error


class TableFormat(TextFileFormat):
    """One tab-separated file, with a row for each feature or sample."""

    id_header: ClassVar[str]
    metadata_prefix: ClassVar[str]
    distinctive_columns: ClassVar[tuple[str, ...]]  # those that keep their names as metadata

    def read(self) -> pd.DataFrame:
        """Return the rows, or raise ValueError saying what is wrong with them."""
        raise NotImplementedError

    def _validate_(self, level: str) -> None:
        with _as_validation_error():
            if level == "max":
                self.read()
            else:  # asked for at every step of an action, and each view checks all the rows anyway
                read_tsv(self.path, max_rows=1)


class DbOTUFileFormat(TextFileFormat):
    """One file of a `FolderFormat`."""

    def _validate_(self, level: str) -> None:
        """The folder's validator reads the files together."""


class FolderFormat(model.DirectoryFormat):
    """Files that are read together. Saved artifacts record the name of the subclass, so never change that."""

    def read(self) -> object:
        """Return what the files hold, or raise ValueError saying what is wrong with them."""
        raise NotImplementedError

    def _validate_(self, level: str) -> None:
        if level == "max":  # "min" is asked for at every step of an action, and each view checks what it reads
            with _as_validation_error():
                self.read()


def read_json(path: Path) -> dict[str, Any]:
    """Return the values that a file names, or raise ValueError naming the file."""
    try:
        return {**json.loads(path.read_bytes())}
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path.name} is damaged ({error}). Restore the file, or run its action again.") from error


def checked_version(found: object, latest: int, file_name: str) -> int:
    """Return the version of its format that a file states, or raise ValueError if this release can't read that."""
    if str(found) not in map(str, range(1, latest + 1)):
        raise ValueError(
            f"{file_name} has {'no format version' if found is None else f'format version {found}'}, and this release "
            f"of q2-dbotu reads up to version {latest}. If a later release saved it, update the plugin. Otherwise "
            "restore the file."
        )
    return int(str(found))


def register_views(plugin: Plugin, table_format: type[TableFormat]) -> None:
    """Let a format be made from a frame, and be viewed as a frame or as metadata."""

    @plugin.register_transformer
    def from_frame(frame: pd.DataFrame) -> table_format:  # type: ignore[valid-type]
        file = table_format()
        write_tsv(frame.rename_axis(file.id_header), file.path)
        return file

    @plugin.register_transformer
    def to_frame(file: table_format) -> pd.DataFrame:  # type: ignore[valid-type]
        return table_format.read(file)

    @plugin.register_transformer
    def to_metadata(file: table_format) -> qiime2.Metadata:  # type: ignore[valid-type]
        return as_metadata(table_format.read(file), table_format.metadata_prefix, table_format.distinctive_columns)
