"""Blanks and mock communities among the samples, as their IDs or the metadata name them."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from q2_dbotu.common.messages import name_some
from q2_dbotu.study.metadata import id_column, sql_name
from q2_dbotu.study.names import Meaning, meaning_of, names_treatments
from q2_dbotu.study.refusal import FaultError

_STEP = r"(?:extraction|extr?|kit|pcr|reagent|library|sequencing|dna|water|buffer|process|field)"
_CONTROL = r"(?:control|ctrl|ctl)s?"
_SURE = re.compile(
    rf"\b(?:{_STEP}?blanks?|ntc|no ?template|mock ?(?:community|dna|even|staggered)|empty well"
    rf"|(?:extraction|kit|pcr|reagent|sequencing) ?(?:{_CONTROL}|neg|negative))\b"
)
# These also name treatments, as in a mock infection, or the negative control of a feeding trial.
_LIKELY = re.compile(
    rf"\b(?:mocks?|zymo(?:biomics)?|(?:neg|negative|pos|positive) ?{_CONTROL}|{_CONTROL} (?:\w+ )?(?:neg|pos)\w*)\b"
)
_NO_CONTROL = re.compile(
    r"\bmock ?(?:infect|inocul|treat|challeng|vaccin|transplant|fmt|surg)|\b(?:not?|non|left) (?:a )?blank"
    r"|zymo.* (?:kit|\w*prep|shield|quick|magbead)"
)
_AS_ID = re.compile(r"blk\b.*|neg|negative|h o")  # H2O, without its digit
_HINT = re.compile(r"blank|blk|ntc|template|zymo|mock|empty|control|ctrl|ctl|neg|h2o", re.IGNORECASE)
# In a column that exists to tell controls from samples, plainer words will do.
_KIND_COLUMN = re.compile(r"(?:sample|is|library) (?:or )?(?:type|kind|control)|control(?: type| status)?|type")
_KIND_OF_CONTROL = re.compile(r"extraction|kit|pcr|reagent|sequencing|buffer")
_SAMPLE, _BARE_CONTROL = re.compile(r"(?:true |real )?samples?"), re.compile(rf"{_CONTROL}(?: sample)?|neg|negative")
_FLAG_COLUMN = re.compile(rf"(?:is )?(?:blank|ntc|(?:neg|negative|pos|positive) {_CONTROL})|is (?:neg|mock)")
_YES = re.compile(r"true|yes|y|1(\.0)?", re.IGNORECASE)
_EXCEL_EMPTY = "(blank)"
_MOST_CONTROLS = 0.2  # of the samples, a convention; a larger share of "mock" is an arm of the study


@dataclass(frozen=True)
class Controls:
    """The samples that one `column`, or with None their IDs, call controls, and the `values` that say so."""

    column: str | None
    values: tuple[object, ...]
    is_control: np.ndarray


def find_controls(metadata: pd.DataFrame, skipped: Collection[str] = ()) -> list[Controls]:
    """Return what each column that isn't `skipped` says of controls, and lastly what the IDs say."""
    found, is_treated = [], np.zeros(len(metadata), dtype=bool)
    for name, column in metadata.items():
        values, arms = _read_column(name, column, name in skipped)
        if arms:
            is_treated |= column.isin(arms).to_numpy()
        if values and name not in skipped and not column.isin(values).all():
            found.append(Controls(str(name), tuple(dict.fromkeys(values)), column.isin(values).to_numpy()))
    ids = [] if id_column(metadata) in skipped else metadata.index[~is_treated].tolist()
    sure, likely = _named(ids)
    likely += [each for each in ids if _HINT.search(each) and _AS_ID.fullmatch(_spaced(each))]
    sure += likely if len(likely) <= max(1, _MOST_CONTROLS * len(metadata)) else []
    return [*found, *([Controls(None, tuple(sure), metadata.index.isin(sure))] if sure else [])]


def require_no_controls(metadata: pd.DataFrame, groups: np.ndarray | None, skipped: Collection[str]) -> None:
    """Raise FaultError if controls would be analysed as real samples. A group of their own is the user's choice."""
    found = find_controls(metadata, skipped)
    if not found:
        return
    is_control = np.any([each.is_control for each in found], axis=0)
    mixed = [""] * bool((~is_control).any()) if groups is None else set(groups[~is_control])
    mixed = [level for level in mixed if not any(_named([level]))]
    is_hidden = is_control & (bool(mixed) if groups is None else np.isin(groups, mixed))
    clauses, sources, left = [], [], is_hidden.copy()
    for each in found:
        if not (each.is_control & left).any():
            continue
        if each.column is None:
            ids = ", ".join(map(_sql_value, metadata.index[each.is_control & left]))
            clauses.append(f"{sql_name(id_column(metadata))} NOT IN ({ids})")
            sources.append("their IDs")
        else:
            values = metadata.loc[each.is_control & left, each.column].unique().tolist()
            listed = ", ".join(map(_sql_value, values))
            clauses.append(f"IFNULL({sql_name(each.column)}, '') NOT IN ({listed})")
            sources.append(f"{name_some(values)} in column {each.column!r}")
        left &= ~each.is_control
    if clauses:
        place = "real samples" if groups is None else f"samples of {name_some(sorted(set(groups[is_hidden])))}"
        raise FaultError(
            f"By {' and '.join(sources)}, {name_some(metadata.index[is_hidden])} seem to be blanks or mocks, yet would "
            f"count as {place}. Leave them out with `where`. Blanks are worth using first: remove-contaminants cleans "
            "the table with them, and takes them out. If they are real samples, name in `ignore` the column that says "
            f"otherwise ({id_column(metadata)!r} for the IDs).",
            {"where": " AND ".join(clauses)},
        )


def _read_column(name: object, column: pd.Series, is_tested: bool) -> tuple[list, list]:
    """Return the values that mark controls, and those that sound so but are arms of the study."""
    if _FLAG_COLUMN.fullmatch(_spaced(name)) and (
        flags := [x for x in column.dropna().unique().tolist() if _YES.fullmatch(str(x))]
    ):
        return flags, []
    if column.dtype.kind in "fiubM" or meaning_of(name) is Meaning.TECHNICAL:
        return [], []
    cells = [cell for cell in dict.fromkeys(column.tolist()) if cell is not pd.NA]
    sure, likely = _named(cells)
    if _KIND_COLUMN.fullmatch(_spaced(name)) and not is_tested:
        return [*sure, *likely, *_plainly_named(name, cells)], []
    if not (sure or likely):
        return [], []
    if names_treatments(name):
        return ([], [*sure, *likely]) if _is_common(column, sure) else (sure, likely)
    return (sure, likely) if is_tested or _is_common(column, likely) else ([*sure, *likely], [])


def _named(cells: list) -> tuple[list, list]:
    """Return the cells that surely name a control, and those that do unless they name a treatment."""
    if not _HINT.search("\n".join(map(str, cells))):
        return [], []
    hinted = (cell for cell in cells if _HINT.search(str(cell)) and cell != _EXCEL_EMPTY)
    texts = {cell: _spaced(cell) for cell in hinted}
    texts = {cell: text for cell, text in texts.items() if not _NO_CONTROL.search(text)}
    sure = [cell for cell, text in texts.items() if _SURE.search(text)]
    return sure, [cell for cell, text in texts.items() if _LIKELY.search(text) and cell not in sure]


def _is_common(column: pd.Series, values: list) -> bool:
    return bool(column.isin(values).sum() > max(1, _MOST_CONTROLS * len(column)))


def _plainly_named(name: object, cells: list) -> list:
    texts = {cell: _spaced(cell) for cell in cells}
    if any(map(_SAMPLE.fullmatch, texts.values())):
        return [cell for cell, text in texts.items() if _BARE_CONTROL.fullmatch(text)]
    return [cell for cell, text in texts.items() if "control" in _spaced(name) and _KIND_OF_CONTROL.fullmatch(text)]


@lru_cache(maxsize=2**12, typed=True)
def _spaced(cell: object) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(cell)).casefold()))


def _sql_value(value: object) -> str:
    return f"{value:g}" if isinstance(value, int | float) else "'{}'".format(str(value).replace("'", "''"))
