"""Tab-separated files to download, safe to open in a spreadsheet."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from q2_dbotu.common.cells import cells_of

_FORMULA = re.compile(r"\s*[=+\-@]")


@dataclass(frozen=True)
class Download:
    """A file's name, what it holds, and its rows. The frame's index is written too, if it has a name."""

    name: str
    description: str
    frame: pd.DataFrame

    def write(self, directory: Path) -> None:
        frame = self.frame.reset_index(drop=not any(self.frame.index.names), allow_duplicates=True)
        columns = [
            cells_of(cells) if pd.api.types.is_numeric_dtype(cells) else map(_inert, cells_of(cells))
            for _, cells in frame.items()
        ]
        with (directory / self.name).open("w", encoding="utf-8", newline="") as file:
            # With CRLF as the line ending, a cell that holds either character is quoted.
            writer = csv.writer(file, delimiter="\t", lineterminator="\r\n")
            writer.writerow(_inert(str(name)) for name in frame.columns)
            writer.writerows(zip(*columns, strict=True))


def _inert(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
