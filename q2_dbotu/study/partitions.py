"""How a column divides the samples, which is all that the design check needs of it."""

import re
from functools import cached_property

import numpy as np
import pandas as pd

from q2_dbotu.study.columns import label_of, looks_missing, number_in
from q2_dbotu.study.names import Meaning, meaning_of
from q2_dbotu.study.times import time_order

_LEAST_COMPANY = 0.2  # others that share a subject's value, on average. Derived: fewer can't add a fifth to a variance
_MOST_CLEANED = 1_000  # so many texts that all differ are IDs or notes, and not worth reading
_ANSWERS = ("yes", "no", "y", "n", "true", "false", "positive", "negative")
_BODY_SITE = re.compile(
    r"gut|stool|fa?ec(es|al)|skin|\boral|mouth|tongue|saliva|palm|nasal|nose|nares|throat|vagina|lung|ile(um|al)"
    r"|colon(ic)?\b|\bca?ec(um|a|al)\b|rect(um|al)|jejun|duoden|stomach|rumen|intestin|mucosa|gill|digesta|plaque"
    r"|forehead|axilla|\broots?\b|\blea(f|ves)\b|rhizosphere",
    re.IGNORECASE,
)


class Partition:
    """A column's `n_values` as `codes` from zero. A sample without a value has a code of its own, after those."""

    def __init__(self, name: str, values: np.ndarray, is_declared: bool = False) -> None:
        self.name, self.meaning = name, meaning_of(name)
        self._may_be_amount = not (is_declared or self.meaning.is_label)
        codes, self._cells = pd.factorize(values)
        self._cell_codes = codes
        if values.dtype == object and (len(self._cells) < len(values) or len(values) <= _MOST_CLEANED):
            texts, known = (str(cell).strip() for cell in self._cells), dict[str, int]()
            same = [known.setdefault(text, len(known)) if text and not looks_missing(text) else -1 for text in texts]
            codes = np.array([*same, -1])[codes]
        self.is_stated, self.n_values = codes >= 0, int(codes.max()) + 1
        self.codes = np.where(self.is_stated, codes, self.n_values + np.cumsum(~self.is_stated) - 1)
        self.n_codes = int(self.codes.max()) + 1

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """The samples' numbers, if the column is mostly of numbers and may be an amount."""
        cells = self._cells
        if not self._may_be_amount or not len(cells):
            return None
        if cells.dtype.kind not in "fiu":
            if 2 * sum(number_in(cell) == number_in(cell) for cell in cells[:10]) <= len(cells[:10]):
                return None
            cells = np.array([number_in(cell) for cell in cells])
        return np.append(np.where(np.isfinite(cells), cells, np.nan), np.nan)[self._cell_codes]

    @property
    def is_fractional(self) -> bool:
        return self.numbers is not None and bool((self.numbers % 1 > 0).any())

    @property
    def is_yes_or_no(self) -> bool:
        return self.n_values <= 2 and any(str(cell).strip().casefold() in _ANSWERS for cell in self._cells)

    @property
    def is_numbered(self) -> bool:
        """Whether its values have digits, other than 0 and 1 for no and yes."""
        return set(self._cells) != {0, 1} and any(re.search(r"\d", str(cell)) for cell in self._cells)

    @property
    def is_time_or_body_site(self) -> bool:
        texts = [text for cell in self._cells if not looks_missing(text := label_of(cell))]
        are_worded = all(re.search(r"[a-z]{3}|[-/]", text.lower()) for text in texts)  # m1 and t2 may be mice and tanks
        if self.meaning is not Meaning.SOURCE and are_worded and time_order(texts):
            return True
        return 2 * sum(bool(_BODY_SITE.search(text)) and not re.search(r"\d", text) for text in texts) > len(texts)

    def lies_within(self, codes: np.ndarray) -> bool:
        """Tell whether the samples that share a value always share one of the `codes`."""
        return lie_within(self.codes, codes)

    def is_like(self, other: "Partition") -> bool:
        return self.n_codes == other.n_codes and self.lies_within(other.codes)

    def repeats_among(self, subjects: np.ndarray) -> bool:
        is_own = subjects.max() + 1 == len(subjects)
        sizes = np.bincount(self.codes if is_own else self.codes[distinct_rows(self.codes, subjects)])
        return bool(sizes @ sizes / sizes.sum() - 1 >= _LEAST_COMPANY)

    @property
    def loss(self) -> str:
        """What to add to the advice to use this column."""
        n_lacking = int((~self.is_stated).sum())
        advice = "Give a value of its own to one that belongs with no other."
        return f" Fill in its {n_lacking:,} missing values, or those samples are left out. {advice}" * bool(n_lacking)


def partitions_of(metadata: pd.DataFrame, categorical: tuple[str, ...]) -> list[Partition]:
    """Return each column's partition, the coarsest first."""
    found = [
        Partition(name, _plain(column), name in categorical or isinstance(column.dtype, pd.CategoricalDtype))
        for name, column in metadata.items()
    ]
    return sorted(found, key=lambda each: (each.n_codes, each.meaning.value))


def lie_within(smaller: np.ndarray, larger: np.ndarray) -> bool:
    """Tell whether samples that share a code of `smaller` share their value, or their row, of `larger`."""
    of_smaller = np.empty((smaller.max() + 1, *larger.shape[1:]), dtype=larger.dtype)
    of_smaller[smaller] = larger
    return bool((of_smaller[smaller] == larger).all())


def joined(*codes: np.ndarray) -> np.ndarray:
    """Return a code for each combination of the codes."""
    return np.ravel_multi_index(codes, [each.max() + 1 for each in codes])


def distinct_rows(*codes: np.ndarray) -> np.ndarray:
    return np.unique(joined(*codes), return_index=True)[1]


def _plain(column: pd.Series) -> np.ndarray:
    is_number = isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiu"
    return column.to_numpy() if is_number else column.to_numpy(dtype=object)
