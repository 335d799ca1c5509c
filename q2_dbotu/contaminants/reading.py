"""What the metadata says of each library: whether it is a blank, its run, and its concentration."""

import re

import biom
import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Fact
from q2_dbotu.common.messages import name_some, suggest
from q2_dbotu.contaminants.evidence import Settings
from q2_dbotu.contaminants.facts import NoRun, NotInMetadata, UnnamedBlanks
from q2_dbotu.study.columns import label_of, labels_and_levels, numbers, plain_spelling, without_missing_words
from q2_dbotu.study.controls import find_controls
from q2_dbotu.study.metadata import Metadata, as_frame, require_columns
from q2_dbotu.study.samples import match_samples
from q2_dbotu.study.table import sample_ids

MAX_RUNS = 1000
_POSITIVE = re.compile(r"mock|zymo|pos", re.IGNORECASE)


def describe_libraries(
    table: biom.Table, metadata: Metadata | None, settings: Settings
) -> tuple[pd.DataFrame, list[Fact]]:
    """Return the `role`, `run` and `concentration` of each of the table's samples, and any cautions."""
    ids = pd.Index(sample_ids(table), dtype=object, name="sample-id")
    named = [name for name in (settings.blank_column, settings.concentration, settings.run) if name is not None]
    if settings.blank_values and settings.blank_column is None:
        raise ValueError(
            f"`blank_values` is {name_some(settings.blank_values)}, but no column is named. Give the metadata column "
            "that holds these values as `blank_column`."
        )
    if metadata is None and named:
        raise ValueError(f"The columns {name_some(named)} are named, but there is no metadata. Give `metadata` too.")
    whole = pd.DataFrame(index=ids) if metadata is None else as_frame(metadata)
    require_columns(whole, named)
    is_known = match_samples(ids, whole)
    frame = whole.loc[ids[is_known]]
    cells = without_missing_words(frame[list(dict.fromkeys(named))])[0]

    described = pd.DataFrame({"role": "sample", "run": "", "concentration": np.nan}, ids)
    if settings.blank_column is not None:
        described.loc[_blanks(frame[settings.blank_column], whole[settings.blank_column], settings), "role"] = "blank"
    if settings.concentration is not None:
        stated = cells[settings.concentration].dropna()
        described.loc[stated.index, "concentration"] = numbers(stated, "Write 0 for too little to measure.")
    if settings.run is not None:
        stated = cells[settings.run].dropna()
        described.loc[stated.index, "run"] = _runs(stated)
    unnamed = _likely_blanks(frame).difference(ids[described["role"] == "blank"], sort=False)
    no_run = ids[is_known & (described["run"] == "")] if settings.run is not None else ()
    facts = NotInMetadata(tuple(ids[~is_known])), UnnamedBlanks(tuple(unnamed)), NoRun(tuple(no_run))
    return described, [fact for fact in facts if fact.ids]


def _blanks(column: pd.Series, of_all_rows: pd.Series, settings: Settings) -> pd.Index:
    """Return the IDs of the blanks. A value may be that of a blank which gave no reads, and so left the table."""
    labels, known = (cells.dropna().astype(object).map(label_of) for cells in (column, of_all_rows))
    choices = [label for label in known.unique() if label.strip()]
    if not settings.blank_values:
        raise ValueError(
            f"`blank_column` is {column.name!r}, but nothing says which of its values mean a blank. Give them as "
            f"`blank_values`: it has {name_some(choices) or 'none'}."
        )
    spellings = set(map(plain_spelling, choices))
    for value in settings.blank_values:
        if plain_spelling(value) not in spellings:
            raise ValueError(
                f"No sample has {value!r} in column {column.name!r}, so it can't be one of `blank_values`. "
                + suggest(value, choices)
            )
    blanks = labels.index[labels.map(plain_spelling).isin(list(map(plain_spelling, settings.blank_values)))]
    if blanks.empty:
        raise ValueError(
            f"No sample of the table has {name_some(settings.blank_values)} in column {column.name!r}. Give the table "
            "as it was before the blanks were filtered out. If they gave no reads, leave out `blank_column` and "
            "`blank_values`."
        )
    if 2 * len(blanks) > len(column):
        raise ValueError(
            f"{name_some(settings.blank_values)} in column {column.name!r} would make blanks of most of the samples: "
            f"{len(blanks):,} of {len(column):,}. Give only the values of negative controls as `blank_values`, with a "
            "table that holds the real samples too."
        )
    return blanks


def _runs(column: pd.Series) -> np.ndarray:
    labels = column.astype(object).map(label_of)
    n_runs = labels.nunique()
    if n_runs > MAX_RUNS or n_runs > max(1, len(column) / 2):
        raise ValueError(
            f"Column {column.name!r} has {n_runs:,} different values for {len(column):,} samples, such as "
            f"{name_some(labels.unique())}. As `run`, give a column whose values each name several samples that were "
            f"sequenced together, in at most {MAX_RUNS:,} runs."
        )
    return labels_and_levels(column)[0] if n_runs > 1 else labels.to_numpy()


def _likely_blanks(frame: pd.DataFrame) -> pd.Index:
    """Return the controls that the metadata or the IDs name, other than mock communities."""
    is_control, is_positive = np.zeros((2, len(frame)), dtype=bool)
    for controls in find_controls(frame):
        words = frame.index if controls.column is None else frame[controls.column]
        is_control |= controls.is_control
        is_positive |= controls.is_control & [bool(_POSITIVE.search(f"{controls.column} {word}")) for word in words]
    return frame.index[is_control & ~is_positive]
