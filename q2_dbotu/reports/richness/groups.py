"""Metadata columns as ways to group samples."""

from dataclasses import dataclass

import pandas as pd

from q2_dbotu.reports import PALETTE

_MAX_GROUPS = 24


@dataclass(frozen=True)
class Grouping:
    """The names of the groups, and each sample's group by its number."""

    column: str
    names: list[str]
    codes: list[int]


def groupings(metadata: pd.DataFrame | None, sample_ids: list[str]) -> list[Grouping]:
    """Return a grouping for each column that divides the samples, the best to start with first, then one of all."""
    columns = [] if metadata is None else [values for _, values in metadata.loc[sample_ids].items()]
    columns.sort(key=pd.api.types.is_numeric_dtype)
    found = [_grouping(values) for values in columns if values.nunique(dropna=False) > 1]
    found.sort(key=lambda grouping: len(grouping.names) > min(len(PALETTE), len(sample_ids) - 1))
    return [*found, Grouping("(no grouping)", ["all samples"], [0] * len(sample_ids))]


def _grouping(values: pd.Series) -> Grouping:
    if pd.api.types.is_numeric_dtype(values):
        groups = _numeric_groups(values)
    else:
        sizes = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        groups = pd.Categorical(values, categories=sorted(sizes.index[:_MAX_GROUPS]))
    names = list(map(str, groups.categories))
    codes = pd.Series(groups.codes, index=values.index, dtype=int)
    for name, members in (("(other)", (codes < 0) & values.notna()), ("(missing)", values.isna())):
        if members.any():
            codes[members] = len(names)
            names.append(name)
    return Grouping(str(values.name), names, codes.tolist())


def _numeric_groups(values: pd.Series) -> pd.Categorical:
    """Group by value or, where there are many, by quartile."""
    if values.nunique() <= len(PALETTE):
        return pd.Categorical(values).rename_categories(lambda value: f"{value:.15g}")
    quartiles = (4 * (values.rank(method="min") - 1) / values.count()) // 1
    ranges = values.groupby(quartiles).agg(["min", "max"])
    names = [f"{low:.15g}" + (f" to {high:.15g}" if high > low else "") for low, high in ranges.to_numpy()]
    return pd.Categorical(quartiles, categories=ranges.index).rename_categories(names)
