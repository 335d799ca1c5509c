"""Features of a table as variables of a model."""

from collections.abc import Sequence

import biom
import numpy as np
import pandas as pd

from q2_dbotu.abundance.logs import log_abundances
from q2_dbotu.common.facts import Fact
from q2_dbotu.common.messages import name_some, suggest, suggest_retyped
from q2_dbotu.models import facts
from q2_dbotu.models.setup.study import Reading, code_predictors, read_predictors, read_references
from q2_dbotu.models.setup.syntax import INTERCEPT, Relation
from q2_dbotu.models.setup.variables import Roles, covariates_among
from q2_dbotu.study.coding import Column, code_columns
from q2_dbotu.study.columns import complete_rows, is_numeric, numbers, without_missing_words
from q2_dbotu.study.metadata import require_columns
from q2_dbotu.study.samples import failure_limit
from q2_dbotu.study.table import TableKind, feature_ids, read_table, sample_ids
from q2_dbotu.study.taxonomy import feature_labels

_SHORTEST_START = 6  # fewer letters can start an ID by chance


def with_features(
    data: pd.DataFrame,
    table: biom.Table,
    relations: Sequence[Relation],
    roles: Roles,
    reading: Reading,
) -> tuple[pd.DataFrame, TableKind, list[Fact]]:
    """Add to the metadata each feature that the relations name, as its normalised log2 abundance.

    It is missing for a sample that the table lacks, or whose sequencing failed.
    """
    (counts, kind), ids = read_table(table), pd.Index(feature_ids(table))
    features = _named_features(relations, roles, data, ids)
    if not features:
        return data, kind, [facts.TableUnused()]
    samples, known = pd.Index(sample_ids(table)), data.index
    columns = samples.get_indexer(known)
    reads = np.ravel(counts.sum(axis=0))[columns] * (columns >= 0)
    sequenced = reads > 0
    if (columns >= 0).any() and not sequenced.any():
        raise ValueError(
            "The table has no reads in any sample of the metadata. Check whether an earlier filter removed them all."
        )
    if not sequenced.any():
        remedy = suggest_retyped(samples, known) or "Give the metadata of the same study."
        raise ValueError(f"The metadata has none of the table's samples, such as {name_some(samples)}. {remedy}")
    design, read = _design(data[sequenced], relations, roles, features, reading)
    rows = data.index.get_indexer(design.index)
    failed = reads[rows] < failure_limit(reads[rows], [each.values for each in read if each.levels])
    rows, design = rows[~failed], design[~failed]
    used = counts[:, columns[rows]].T
    if absent := [name for name in features if not used[:, ids.get_loc(name)].count_nonzero()]:
        raise ValueError(f"No sample analysed has a read of {name_some(absent)}. Remove it from the model.")
    if np.count_nonzero(used.getnnz(axis=0)) < 2:
        raise ValueError(
            f"{features[0]!r} is the table's only feature with reads, so it is 100% of every sample, and its abundance "
            "can't vary. Give the whole table: the other features are what it is measured against."
        )
    values = np.full((len(data), len(features)), np.nan)
    subjects = pd.factorize(data[reading.subject].iloc[rows])[0] if reading.subject in data else None
    values[rows], by_shares = log_abundances(used, ids.get_indexer(features), design.to_numpy(), subjects)
    found = facts.FeaturesAsVariables(tuple(features), int((~sequenced).sum() + failed.sum()))
    said: list[Fact] = [found, facts.FeaturesAsShares()] if by_shares else [found]
    return pd.concat([data, pd.DataFrame(values, data.index, features)], axis="columns"), kind, said


def _named_features(relations: Sequence[Relation], roles: Roles, data: pd.DataFrame, ids: pd.Index) -> list[str]:
    names = dict.fromkeys(name for each in relations for name in (each.left, *each.columns))
    measured = [name for name in names if name not in (*roles.latents, INTERCEPT)]
    for name in measured:
        if name in ids and name in data.columns:
            raise ValueError(
                f"{name!r} is both a feature of the table and a column of the metadata. Rename the column."
            )
        if name not in ids and name not in data.columns:
            raise ValueError(
                f"{name!r} is neither a column of the metadata nor a feature of the table. "
                + (_suggest_id(name, ids) or suggest(name, [*data.columns, *roles.latents, *ids]))
            )
    return [name for name in measured if name in ids]


def _suggest_id(name: str, ids: pd.Index) -> str:
    """Return the remedy if a name is a feature's label in a report, or the start of its ID, and otherwise nothing."""
    meant = [each for each, label in zip(ids, feature_labels(ids), strict=True) if label == name]
    meant = meant or [each for each in ids if len(name) >= _SHORTEST_START and each.startswith(name)]
    return f"Reports shorten IDs, and the model needs them whole: did you mean {meant[0]!r}?" if len(meant) == 1 else ""


def _design(
    data: pd.DataFrame,
    relations: Sequence[Relation],
    roles: Roles,
    features: Sequence[str],
    reading: Reading,
) -> tuple[pd.DataFrame, list[Column]]:
    """Return what sequencing depth must not be mistaken for: the covariates, and the outcomes tied to a feature."""
    every = covariates_among(relations, roles.outcomes, roles.latents)
    covariates = [columns for columns in every if set(columns).isdisjoint(features)]
    names = list(dict.fromkeys(name for columns in covariates for name in columns))
    drawn_from = {*features, *(each.left for each in relations if each.operator == "=~" and each.right in features)}
    tied = [
        name
        for name in roles.outcomes
        if name not in (*features, *names)
        and any(name in (each.left, each.right) and drawn_from & {each.left, *each.columns} for each in relations)
    ]
    require_columns(data, [*names, *tied])
    stated, _ = without_missing_words(data[[*names, *tied]], reading.subject)
    kept, _ = complete_rows(stated[names])
    references = read_references(reading.reference_levels, [name for columns in every for name in columns])
    read = list(read_predictors(kept, list(kept), reading, references).values())
    design = [np.ones(len(kept)), *code_predictors(covariates, code_columns(read, len(kept))).values()]
    for _, column in stated.loc[kept.index, tied].items():
        if column.notna().any() and is_numeric(column.dropna()):
            present = pd.Series(numbers(column.dropna()), column.dropna().index)
            design.append(present.reindex(kept.index, fill_value=present.mean()).to_numpy())
    return pd.DataFrame(np.column_stack(design), kept.index), read
