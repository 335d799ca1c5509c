"""The cells of a column as users type them: missing, numbers, dates or labels."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from q2_dbotu.common.messages import name_some, suggest
from q2_dbotu.study.facts import MissingWords
from q2_dbotu.study.names import Meaning, meaning_of, names_dates
from q2_dbotu.study.times import date_readings, is_date, is_time_unit, with_times_in_order

LEFT_OUT_COLUMNS = ["kind", "id", "reason"]

_NUMBER_LIKE = re.compile(r"[<>≤≥~+\-−]?=?\s*\d[\d.,\s]*%?|[+-]?\d*\.?\d+([eE][+-]?\d+)?")
# The vocabularies of the INSDC and of Qiita mean missing in any column.
_MISSING_TERM = re.compile(r"missing\s*(:.*)?|not[ _](applicable|collected|provided)|restricted[ _]access|unspecified")
# These mean missing among numbers. Among labels they may name a group, as NA names North America.
_PLACEHOLDER = re.compile(r"n\.?a\.?|#?n/a|<na>|nan|null|unknown|no[ _]data|not[ _]available|missing.*|-+|[?.]")
_BEYOND_LIMIT = re.compile(
    r"n[./]?d\.?|b\.?[dq]\.?l\.?|bl[odq]q?|l?lo[dq]|[<>≤≥].*|(not|non|un)[ _-]?detect\w*|(below|above)\b.*|trace"
)
_MOST_NUMBERED_LABELS = 4
_MOST_TIMES = 100  # more levels are subjects, whose order means nothing


def without_missing_words(data: pd.DataFrame, subject: str | None = None) -> tuple[pd.DataFrame, list[MissingWords]]:
    """Return the columns with NaN for blank cells and for words that mean missing, and a count of those words.

    In the column of the `subject`, ``NA`` is missing too: it must not join unrelated samples.
    """
    cleaned, facts = data.copy(), []
    for name, dtype in zip(data.columns, data.dtypes, strict=True):
        if pd.api.types.is_numeric_dtype(dtype) or pd.api.types.is_datetime64_any_dtype(dtype):
            continue
        column = data[name]
        cells = list(column.dropna().unique())
        words = [cell for cell in cells if looks_missing(str(cell))]
        if (
            words
            and name != subject
            and not (_is_mostly_numbers(column.dropna()) or _are_dates(set(cells) - set(words)))
        ):
            words = [cell for cell in words if _MISSING_TERM.fullmatch(str(cell).strip().casefold())]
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
    return (data[~dropped] if rows else data), left_out_rows(rows)


def left_out_rows(rows: Sequence[tuple[str, str, str]]) -> pd.DataFrame:
    """Return rows of `LatentModelResults.left_out`."""
    return pd.DataFrame(np.array(rows, dtype=object).reshape(-1, 3), columns=LEFT_OUT_COLUMNS)


def numbers(column: pd.Series, remedy: str = "") -> np.ndarray:
    """Return a column without missing cells as finite floats, or raise ValueError naming the cells that aren't."""
    values = parsed(column)
    wrong = ~np.isfinite(values)
    if limits := [cell for cell in column[wrong].unique() if _is_beyond_limit(str(cell))] if wrong.any() else []:
        raise ValueError(
            f"Column {column.name!r} has {name_some(limits)} for {name_some(column.index[column.isin(limits)])}. A "
            "value beyond a limit of detection is not a missing one, and leaving it out would shrink the effects. "
            "Write a number, such as half of a lower limit. Empty a cell only if it was not measured."
        )
    if wrong.any():
        raise ValueError(
            f"Column {column.name!r} must hold finite numbers, but has {name_some(column[wrong].unique())} for "
            f"{name_some(column.index[wrong])}. Write numbers with a decimal point and no unit, and leave missing "
            f"values empty. {remedy}".strip()
        )
    return values


def parsed(column: pd.Series) -> np.ndarray:
    """Return a column as floats, with NaN for each cell that is no number."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
        return column.to_numpy(dtype=float, copy=True)
    if pd.api.types.is_numeric_dtype(column.dtype):
        return column.to_numpy(dtype=float, na_value=np.nan)
    return np.array([number_in(cell) for cell in column.tolist()], dtype=float)


def holds_dates(column: pd.Series) -> bool:
    """Tell whether a column without missing cells is meant as dates, even if a few of its cells aren't."""
    if pd.api.types.is_numeric_dtype(column.dtype):
        return bool(len(column) and 1e7 < column.iloc[0] < 1e8) and all(is_date(label_of(x)) for x in column.unique())
    return _are_dates(column.unique())


def days(column: pd.Series) -> tuple[np.ndarray, str]:
    """Return a column of dates as days since the first, and that date."""
    codes, cells = pd.factorize(column)
    texts = [label_of(cell) for cell in cells]
    readings, remedy = date_readings(texts), "Write each as year-month-day, as in 2021-03-04"
    if not readings:
        wrong = [text for text in texts if not is_date(text)]
        cause = f"has {name_some(wrong)}" if wrong else "has the day first in some, and the month first in others"
        raise ValueError(f"Column {column.name!r} holds dates, but {cause}. {remedy}, and leave missing ones empty.")
    if len(readings) > 1:
        unclear = [text for text, one, other in zip(texts, *readings, strict=True) if one != other]
        raise ValueError(
            f"The dates in column {column.name!r} are ambiguous: day and month can't be told apart in "
            f"{name_some(unclear)}. {remedy}. For a level for each date, name the column in `categorical`."
        )
    first = min(readings[0])
    return np.array([(date - first).total_seconds() / 86_400 for date in readings[0]])[codes], f"{first:%Y-%m-%d}"


def require_no_short_dates(column: pd.Series, values: np.ndarray) -> None:
    """Raise ValueError if a column of numbers is named as dates, and has the digits of ones that can't be read."""
    if names_dates(column.name) and values.min() > 1e5 and values.max() < 1e8 and not (values % 1).any():
        raise ValueError(
            f"Column {column.name!r} seems to hold dates, such as {values[0]:.0f}, but their day, month and year can't "
            "be told. Write each as year-month-day, as in 2021-03-04. If they are amounts, name it in `continuous`."
        )


def labels_and_levels(column: pd.Series, reference: str | None = None) -> tuple[np.ndarray, list[str]]:
    """Return a column without missing cells as text labels, and its levels with the reference first.

    Levels are in the order that a pandas categorical was given, or else in time order if they evidently have one, or
    else by number and alphabet. Labels such as ``NA`` come last. Whole numbers are written without a decimal point.

    Raises
    ------
    ValueError
        If labels differ only in case, spaces or separators, there is one level, or `reference` is not a level.
    """
    codes, cells = pd.factorize(column)
    texts = [label_of(cell) for cell in cells]
    levels = _in_order(column, texts)
    if alike := spelt_alike(levels):
        raise ValueError(
            f"Column {column.name!r} is ambiguous: the labels {name_some(alike)} differ only in case or spaces, or by "
            "a hyphen, an underscore or a stop. Spell them alike if they are one group, or give them clearly "
            "different names."
        )
    if len(levels) < 2:
        raise ValueError(
            f"Column {column.name!r} has only one group, {name_some(levels)}, among the {len(column)} samples "
            "analysed. A comparison needs at least two groups: choose another column, or add samples."
        )
    labels, levels = np.array([text.strip() for text in texts], dtype=object)[codes], [each.strip() for each in levels]
    first = levels[0] if reference is None else label_of(reference).strip()
    if first not in levels:
        raise ValueError(
            f"The reference level {first!r} is not in column {column.name!r} of the samples analysed. "
            + suggest(first, levels)
        )
    return labels, [first, *(level for level in levels if level != first)]


def spelt_alike(levels: Iterable[str]) -> list[str]:
    """Return the first set of labels that seem to be spellings of one, or none."""
    spellings: dict[str, list[str]] = {}
    for level in levels:
        spellings.setdefault(plain_spelling(level), []).append(level)
    return next((alike for alike in spellings.values() if len(alike) > 1), [])


def plain_spelling(label: str) -> str:
    """Drop case and separators, but not a sign, as in CD4- or day -1, nor what parts two numbers, as in 1_12."""
    text = unicodedata.normalize("NFKC", label).casefold().strip().rstrip(".,;")
    text = re.sub(r"([^\W\d_]+)[\s_]*-(?=\d)", lambda part: part[1] + "−" * is_time_unit(part[1]), text)
    text = re.sub(r"(?<=[^\W\d_])[\s_.\-–]+(?=[^\W_])|(?<=\d)[\s_.\-–]+(?=[^\W\d_])", "", text)
    return "".join(re.sub(r"(?<=\d)[\s_\-–]+(?=\d)", "_", text).split())


def is_numeric(column: pd.Series) -> bool:
    """Tell whether a column without missing cells is meant as numbers, even if some of its cells aren't."""
    if pd.api.types.is_numeric_dtype(column.dtype):
        return not pd.api.types.is_bool_dtype(column.dtype)
    if isinstance(column.dtype, pd.CategoricalDtype) or not _is_mostly_numbers(column):
        return False
    sizes = column.value_counts()
    is_number = np.isfinite(parsed(sizes.index.to_series()))
    if is_number.all():
        return True
    # A few values that repeat, such as <50 and >50, or 1, 2 and pilot, are labels.
    are_few = max(is_number.sum(), (~is_number).sum()) <= _MOST_NUMBERED_LABELS and (sizes == 1).sum() <= 1
    return not (are_few or meaning_of(column.name) not in (Meaning.AMOUNT, Meaning.UNKNOWN))


@lru_cache(maxsize=2**12)
def looks_missing(label: str) -> bool:
    """Tell whether a label is a usual stand-in for a missing value, such as ``NA``."""
    text = label.strip().casefold()
    return bool(_MISSING_TERM.fullmatch(text) or _PLACEHOLDER.fullmatch(text))


def label_of(cell: object) -> str:
    if isinstance(cell, pd.Timestamp):
        return str(cell).removesuffix(" 00:00:00")
    text = str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
    return unicodedata.normalize("NFC", text)  # a Mac may save é as two characters


def _is_beyond_limit(label: str) -> bool:
    return bool(_BEYOND_LIMIT.fullmatch(label.strip().casefold()))


def _are_dates(cells: Iterable[object]) -> bool:
    texts = [text for cell in cells if (text := label_of(cell).strip())]
    return 2 * sum(map(is_date, texts)) > len(texts)


def _is_mostly_numbers(column: pd.Series) -> bool:
    """Count distinct values too, so that one word in half of the cells can't turn ages into groups."""
    sizes = {str(cell).strip(): size for cell, size in column.value_counts().items() if size}
    stated = {cell: size for cell, size in sizes.items() if cell and not looks_missing(cell)}
    numeric = [size for cell, size in stated.items() if _NUMBER_LIKE.fullmatch(cell)]
    n_low = sum(size for cell, size in stated.items() if _is_beyond_limit(cell) and not _NUMBER_LIKE.fullmatch(cell))
    is_most = 2 * sum(numeric) > sum(stated.values()) - n_low
    return is_most or len(numeric) > max(_MOST_NUMBERED_LABELS, len(stated) / 2)


def number_in(cell: object) -> float:
    try:
        return np.nan if "_" in str(cell) else float(str(cell))  # Python reads the label 1_2 as twelve
    except ValueError:
        return np.nan


def _in_order(column: pd.Series, labels: Sequence[str]) -> list[str]:
    present = set(labels)
    if isinstance(column.dtype, pd.CategoricalDtype):
        given = column.cat.categories
        if column.cat.ordered or not given.is_monotonic_increasing:  # pandas sorts them unless told their order
            return [label for label in dict.fromkeys(map(label_of, given)) if label in present]
    levels = sorted(present, key=_level_order)
    if len(levels) > _MOST_TIMES or np.isfinite([number_in(level) for level in levels]).all():
        return levels
    return with_times_in_order(levels)


def _level_order(label: str) -> tuple[bool, float, list[str | int], str]:
    value = number_in(label)
    parts = [
        int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]{1,18})", label.strip().casefold()))
    ]
    return looks_missing(label), (value if np.isfinite(value) else np.inf), parts, label
