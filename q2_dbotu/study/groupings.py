"""Metadata columns as ways to group samples for a description, read as the tests read them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Caution, Fact, worded
from q2_dbotu.study.columns import (
    is_numeric,
    label_of,
    labels_and_levels,
    parsed,
    spelt_alike,
    without_missing_words,
)
from q2_dbotu.study.facts import NotInMetadata, SpeltInSeveralWays
from q2_dbotu.study.metadata import Metadata, as_frame, require_columns
from q2_dbotu.study.names import meaning_of
from q2_dbotu.study.samples import match_samples

_MAX_GROUPS = 24
_OTHER, _MISSING = "(other)", "(missing)"


@dataclass(frozen=True)
class Grouping:
    """The names of the groups, and each sample's group by its number."""

    column: str
    names: list[str]
    codes: list[int]


def labels_of(metadata: Metadata, sample_ids: Sequence[str], name: str) -> tuple[np.ndarray, list[str]]:
    """Return each sample's label in one column, or "" if it has none, and the levels."""
    frame = as_frame(metadata)
    require_columns(frame, [name])
    is_known = match_samples(sample_ids, frame)
    column = without_missing_words(frame.loc[pd.Index(sample_ids)[is_known], [name]])[0][name].dropna()
    labels, levels = labels_and_levels(column)
    return pd.Series(labels, column.index, dtype=object).reindex(sample_ids, fill_value="").to_numpy(), levels


def groupings(
    metadata: Metadata | None, sample_ids: Sequence[str], n_colours: int
) -> tuple[list[Grouping], tuple[str, ...]]:
    """Return a grouping for each column that divides the samples, the best to start with first, then one of all.

    Also return the cautions. Numbers with more values than there are colours are grouped by quartile.
    """
    found, facts = list[tuple[bool, bool, Grouping]](), list[Fact]()
    if metadata is not None:
        frame = as_frame(metadata)
        is_known = match_samples(sample_ids, frame)
        if len(lacking := pd.Index(sample_ids)[~is_known]):
            facts.append(NotInMetadata(tuple(lacking), len(sample_ids), f"are grouped as {_MISSING}"))
        for name, cells in frame.reindex(sample_ids).items():
            column = without_missing_words(cells.to_frame())[0][name]
            if column[is_known].nunique(dropna=False) < 2:
                continue
            is_amount = is_numeric(column.dropna()) and not meaning_of(name).is_label
            if not is_amount and (alike := spelt_alike(map(label_of, column.dropna().unique()))):
                facts += [SpeltInSeveralWays(str(name), tuple(alike))] * (column.nunique() <= _MAX_GROUPS)
                continue
            grouping = _grouping(column, _by_amount(column, n_colours) if is_amount else _by_label(column))
            found.append((len(grouping.names) > min(n_colours, len(sample_ids) - 1), is_amount, grouping))
    ordered = [grouping for *_, grouping in sorted(found, key=lambda each: each[:2])]
    return [*ordered, Grouping("(no grouping)", ["all samples"], [0] * len(sample_ids))], worded(facts, Caution)


def _grouping(column: pd.Series, groups: pd.Categorical) -> Grouping:
    names, codes = list(map(str, groups.categories)), groups.codes.astype(int)
    is_missing = column.isna().to_numpy()
    for name, members in ((_OTHER, (codes < 0) & ~is_missing), (_MISSING, is_missing)):
        if members.any():
            codes[members] = len(names)
            names.append(name)
    return Grouping(str(column.name), names, codes.tolist())


def _by_label(column: pd.Series) -> pd.Categorical:
    """Group by label, keeping the largest groups if there are many."""
    stated = column.dropna()
    if stated.nunique() == 1:
        return pd.Categorical(column.astype(object).map(label_of, na_action="ignore"))
    labels, levels = labels_and_levels(stated)
    largest = pd.Series(labels).value_counts()[levels].sort_values(ascending=False, kind="stable").index[:_MAX_GROUPS]
    kept = pd.Index([level for level in levels if level in largest], dtype=object)
    codes = pd.Series(kept.get_indexer(labels), stated.index).reindex(column.index, fill_value=-1)
    return pd.Categorical.from_codes(codes, kept)


def _by_amount(column: pd.Series, n_colours: int) -> pd.Categorical:
    """Group by value or, where there are many, by quartile."""
    values = pd.Series(parsed(column))
    if values.nunique() <= n_colours:
        return pd.Categorical(values).rename_categories(lambda value: f"{value:.15g}")
    quartiles = (4 * (values.rank(method="min") - 1) / values.count()) // 1
    ranges = values.groupby(quartiles).agg(["min", "max"])
    names = [f"{low:.15g}" + (f" to {high:.15g}" if high > low else "") for low, high in ranges.to_numpy()]
    return pd.Categorical(quartiles, categories=ranges.index).rename_categories(names)
