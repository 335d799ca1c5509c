"""Tab-separated text, in which all of the plugin's artifacts are saved."""

import csv
import re
from collections.abc import Collection, Iterable
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import qiime2

from q2_dbotu.common.cells import cells_of
from q2_dbotu.common.messages import name_some

_MISSING = ("", " ", "NA")  # R writes NA


def write_tsv(frame: pd.DataFrame, path: Path | str) -> None:
    """Write a frame with its index first, and missing values as empty cells."""
    header = [frame.index.name, *frame.columns]
    columns = [cells_of(frame.index), *(cells_of(column) for _, column in frame.items())]
    dtypes = [frame.index.dtype, *frame.dtypes]
    # A carriage return ends a line for every reader, yet the writer leaves it unquoted.
    texts = [header, *(cells for cells, dtype in zip(columns, dtypes, strict=True) if dtype.kind == "O")]
    has_return = any("\r" in cell for cells in texts for cell in set(cells) if isinstance(cell, str))
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(
            file, delimiter="\t", lineterminator="\n", quoting=csv.QUOTE_ALL if has_return else csv.QUOTE_MINIMAL
        )
        writer.writerows(chain([header], zip(*columns, strict=True)))


def read_tsv(
    path: Path | str, numeric: Iterable[str] = (), id_header: str | None = None, max_rows: int | None = None
) -> pd.DataFrame:
    """Read a frame whose cells stay text, except in the `numeric` columns that are present.

    It is indexed by its first column or, given `id_header`, by that one; headers may then be typed as "Feature ID".

    Raises
    ------
    ValueError
        If the file is not tab-separated UTF-8 text, or a numeric column holds something else.
    """
    try:
        read = partial(pd.read_csv, path, sep="\t", dtype=object, na_filter=False, encoding="utf-8-sig")
        frame = read(index_col=False, nrows=max_rows)
        headers = read(header=None, nrows=1).iloc[0].to_numpy()  # as written: pandas numbers a repeated one
    except ValueError as error:
        raise ValueError(
            f"The file can't be read ({str(error).strip()}). "
            "Save it as tab-separated UTF-8 text, with the header on the first line."
        ) from error
    is_named = headers != ""
    frame.columns = np.where(is_named, headers, frame.columns).tolist()
    if len(frame) and frame.iat[0, 0] == "#q2:types":  # QIIME 2 puts a row of types under the header of metadata
        frame = frame.iloc[1:]
    # Spreadsheets leave rows and columns of empty cells.
    if not is_named.all() or frame.iloc[:, 0].eq("").any():
        is_filled = frame.ne("")
        frame = frame.loc[is_filled.any(axis="columns"), is_filled.any().to_numpy() | is_named]
    if id_header:
        frame.columns = [re.sub("[ _]", "-", header.strip().lower()) for header in frame.columns]
    if frame.columns.empty:
        raise ValueError("The file has only empty cells. Save it with the header on the first line.")
    if len(repeated := frame.columns[frame.columns.duplicated()]):
        raise ValueError(f"The file repeats the headers {name_some(repeated)}. Give each column a name of its own.")
    frame = frame.set_index(id_header if id_header in frame else frame.columns[0])
    for column in frame.columns.intersection(list(numeric)):
        frame[column] = _numbers(frame[column])
    return frame


def as_metadata(frame: pd.DataFrame, prefix: str, distinctive: Collection[str]) -> qiime2.Metadata:
    """View a frame as metadata, which has no infinite numbers and no empty text: both become missing.

    QIIME 2 refuses to merge metadata that share a column's name, so all but the `distinctive` columns get the prefix.
    They get underscores too, since q2-longitudinal's formulas can't take a hyphen.
    """
    names = {name: f"{prefix}_{name.replace('-', '_')}" for name in frame.columns if name not in distinctive}
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(bool), str))  # nor has it booleans
    return qiime2.Metadata(frame.mask(frame.isin([np.inf, -np.inf, ""])).rename(columns=names))


def _numbers(cells: pd.Series) -> np.ndarray:
    codes, texts = pd.factorize(cells.to_numpy())  # a large file repeats a few numbers
    texts[pd.Index(texts).isin(_MISSING)] = np.nan
    try:
        return texts.astype(float)[codes]  # unlike to_numeric, this reads every digit back exactly
    except ValueError:
        wrong = cells[~cells.isin(_MISSING) & pd.to_numeric(cells, errors="coerce").isna()]
        raise ValueError(
            f"Column {cells.name!r} must hold numbers, but has {name_some(wrong.unique())} "
            f"for {name_some(wrong.index)}. Write numbers with a decimal point, and leave missing ones empty."
        ) from None
