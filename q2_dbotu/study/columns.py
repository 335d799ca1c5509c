"""Metadata columns as users type them, read as numbers or as labels."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

from q2_dbotu.common.messages import name_some, suggest
from q2_dbotu.study.facts import MissingWords

LEFT_OUT_COLUMNS = ["kind", "id", "reason"]

_NUMBER_LIKE = re.compile(r"[<>~+\-−]?\s*\d[\d.,\s]*%?|[+-]?\d*\.?\d+([eE][+-]?\d+)?")
# The vocabularies of the INSDC and of Qiita mean missing in any column.
_MISSING_TERM = re.compile(r"missing\s*(:.*)?|not[ _](applicable|collected|provided)|restricted[ _]access|unspecified")
# These mean missing among numbers. Among labels they may name a group, as NA names North America.
_PLACEHOLDER = re.compile(
    r"n\.?a\.?|#?n/a|<na>|n\.?d\.?|nan|null|unknown|no[ _]data|not[ _]available|missing.*|-+|[?.]"
)
_MOST_NUMBERED_LABELS = 4


def require_columns(data: pd.DataFrame, names: Iterable[str], others: Iterable[str] = ()) -> None:
    """Raise ValueError unless each name is exactly one column of `data`. A misspelt one may be among the `others`."""
    columns = list(data.columns)
    for name in names:
        if name not in columns:
            raise ValueError(f"The metadata has no column {name!r}. {suggest(name, [*columns, *others])}")
        if columns.count(name) > 1:
            raise ValueError(f"The metadata has {columns.count(name)} columns named {name!r}. Rename all but one.")


def without_missing_words(data: pd.DataFrame) -> tuple[pd.DataFrame, list[MissingWords]]:
    """Return the columns with NaN for blank cells and for words that mean missing, and a count of those words."""
    cleaned, facts = data.copy(), []
    for name in data.columns:
        column = data[name]
        if pd.api.types.is_numeric_dtype(column.dtype):
            continue
        stated = column.dropna()
        among_numbers = _is_mostly_numbers(stated)
        cells = list(stated.unique())
        words = [cell for cell in cells if (looks_missing if among_numbers else _is_missing_term)(str(cell))]
        cleaned[name] = column.mask(column.isin([*words, *(cell for cell in cells if not str(cell).strip())]))
        if words:
            facts.append(MissingWords(name, tuple(sorted(map(str, words))), int(column.isin(words).sum())))
    return cleaned, facts


def complete_rows(data: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the rows with no missing cell, and the others as rows of `LatentModelResults.left_out`."""
    missing = data.isna().to_numpy()
    dropped = missing.any(axis=1)
    if len(data) and dropped.all():
        worst = missing.sum(axis=0).argmax()
        raise ValueError(
            f"No sample has a value in every column used: {data.columns[worst]!r} is missing for "
            f"{missing[:, worst].sum()} of {len(data)}. Fill it in, or leave that column out."
        )
    rows = [
        ("sample", str(data.index[row]), f"no value for {name_some(data.columns[missing[row]])}")
        for row in np.flatnonzero(dropped)
    ]
    return (data[~dropped] if rows else data), pd.DataFrame(rows, columns=LEFT_OUT_COLUMNS)


def numbers(column: pd.Series, remedy: str = "") -> np.ndarray:
    """Return a column without missing cells as finite floats, or raise ValueError naming the cells that aren't."""
    values = _parsed(column)
    wrong = ~np.isfinite(values)
    if wrong.any():
        raise ValueError(
            f"Column {column.name!r} must hold finite numbers, but has {name_some(column[wrong].unique())} for "
            f"{name_some(column.index[wrong])}. Write numbers with a decimal point and no unit, and leave missing "
            f"values empty. {remedy}".strip()
        )
    return values


def labels_and_levels(column: pd.Series, reference: str | None = None) -> tuple[np.ndarray, list[str]]:
    """Return a column without missing cells as text labels, and its levels with the reference first.

    The default reference is the first category of a pandas categorical, and otherwise the lowest number or the first
    label in the alphabet. Labels such as ``NA`` come last. Whole numbers are written without a decimal point.

    Raises
    ------
    ValueError
        If labels differ only in case, spaces or a final stop, there is one level, or `reference` is not a level.
    """
    labels = np.array([_label(cell) for cell in column], dtype=object)
    present = set(labels)
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = [label for label in dict.fromkeys(map(_label, column.cat.categories)) if label in present]
    else:
        levels = sorted(present, key=_level_order)
    spellings: dict[str, list[str]] = {}
    for level in levels:
        plain = "".join(unicodedata.normalize("NFKC", level).casefold().split())
        spellings.setdefault(plain.rstrip(".,;"), []).append(level)
    for alike in spellings.values():
        if len(alike) > 1:
            raise ValueError(
                f"Column {column.name!r} is ambiguous: the labels {name_some(alike)} differ only in case or spaces, "
                "or by a stop. Spell them alike if they are one group, or give them clearly different names."
            )
    if len(levels) < 2:
        raise ValueError(
            f"Column {column.name!r} has only one group, {name_some(levels)}, among the {len(column)} samples "
            "analysed. A comparison needs at least two groups: choose another column, or add samples."
        )
    labels, levels = np.array([label.strip() for label in labels], dtype=object), [level.strip() for level in levels]
    first = levels[0] if reference is None else _label(reference).strip()
    if first not in levels:
        raise ValueError(
            f"The reference level {first!r} is not in column {column.name!r} of the samples analysed. "
            + suggest(first, levels)
        )
    return labels, [first, *(level for level in levels if level != first)]


def is_numeric(column: pd.Series) -> bool:
    """Tell whether a column is meant as numbers, even if some of its cells aren't."""
    if pd.api.types.is_numeric_dtype(column.dtype):
        return not pd.api.types.is_bool_dtype(column.dtype)
    if isinstance(column.dtype, pd.CategoricalDtype) and np.isfinite(_parsed(column)).all():
        return False
    return _is_mostly_numbers(column)


def looks_missing(label: str) -> bool:
    """Tell whether a label is a usual stand-in for a missing value, such as ``NA``."""
    return _is_missing_term(label) or bool(_PLACEHOLDER.fullmatch(label.strip().casefold()))


def _is_missing_term(label: str) -> bool:
    return bool(_MISSING_TERM.fullmatch(label.strip().casefold()))


def _is_mostly_numbers(column: pd.Series) -> bool:
    """Count distinct values too, so that one word in half of the cells can't turn ages into groups."""
    cells = column.astype(str).str.strip().value_counts()
    stated = cells[[bool(cell) and not looks_missing(cell) for cell in cells.index]]
    numeric = stated[[bool(_NUMBER_LIKE.fullmatch(cell)) for cell in stated.index]]
    return bool(2 * numeric.sum() > stated.sum() or len(numeric) > max(_MOST_NUMBERED_LABELS, len(stated) / 2))


def _parsed(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column.dtype):
        return column.to_numpy(dtype=float)
    return np.array([_number(cell) for cell in column], dtype=float)


def _number(cell: object) -> float:
    try:
        return np.nan if "_" in str(cell) else float(str(cell))  # Python reads the label 1_2 as twelve
    except ValueError:
        return np.nan


def _label(cell: object) -> str:
    text = str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
    return unicodedata.normalize("NFC", text)  # a Mac may save é as two characters


def _level_order(label: str) -> tuple[bool, float, str, str]:
    value = _number(label)
    return looks_missing(label), (value if np.isfinite(value) else np.inf), label.strip().casefold(), label
