"""Checking a membership, and applying it to a table."""

from collections.abc import Mapping

import biom
import numpy as np
import pandas as pd
import scipy.sparse

from q2_dbotu.common.messages import name_some, suggest_retyped
from q2_dbotu.sequences.packed import require_sequences, reverse_complement
from q2_dbotu.study.table import checked_counts, feature_ids, sample_ids

ID_HEADER = "feature-id"
_TRUTHS = {"true": True, "1": True, "false": False, "0": False, "": False}


def check_otus(membership: pd.DataFrame) -> None:
    """Raise ValueError unless each feature is listed once, with an OTU that is its own representative."""
    if "otu-id" not in membership:
        raise ValueError(
            f"The membership has no column 'otu-id', only {name_some([membership.index.name, *membership.columns])}. "
            f"It needs the columns {ID_HEADER!r} and 'otu-id', separated by tabs, with the header on the first line."
        )
    if not membership.index.is_unique:
        repeated = membership.index[membership.index.duplicated()].unique()
        raise ValueError(f"The membership lists {name_some(repeated)} more than once. Keep one row for each feature.")
    otus = membership["otu-id"]
    rows = membership.index.get_indexer(otus)
    if (rows < 0).any():
        raise ValueError(
            f"The membership puts {name_some(membership.index[rows < 0])} into OTUs that are not among its features: "
            f"{name_some(otus[rows < 0].fillna('').unique())}. Name each OTU after its representative feature."
        )
    is_nested = rows[rows] != rows
    if is_nested.any():
        raise ValueError(
            f"The membership's OTUs {name_some(otus[is_nested].unique())} are themselves members of other OTUs. "
            "A representative must name itself: move its members to its OTU, or run assign-otus again."
        )


def check_membership(table: biom.Table, membership: pd.DataFrame) -> None:
    """Raise ValueError unless the membership is sound and lists exactly the table's features."""
    check_otus(membership)
    features = pd.Index(feature_ids(table))
    unlisted = features[~features.isin(membership.index)]
    if len(unlisted):
        remedy = suggest_retyped(unlisted, membership.index[~membership.index.isin(features)].map(str)) or (
            "Give the table from which it was made, or run assign-otus on this one."
        )
        raise ValueError(
            f"The membership lacks {len(unlisted):,} of the table's features: {name_some(unlisted)}. {remedy}"
        )
    if len(features) < len(membership):
        absent = membership.index[~membership.index.isin(features)]
        cause = "looks already merged" if features.isin(membership["otu-id"]).all() else "doesn't match the membership"
        raise ValueError(
            f"The table {cause}: it lacks {len(absent):,} of the membership's features, {name_some(absent)}. "
            "Give the original table, the one that went into assign-otus."
        )


def merge_table(table: biom.Table, membership: pd.DataFrame) -> biom.Table:
    """Add up the counts of each OTU's members. OTUs come by decreasing reads; samples stay as they are.

    Examples
    --------
    >>> table = biom.Table(np.array([[90, 30], [2, 1]]), ["a", "b"], ["s1", "s2"])
    >>> merge_table(table, pd.DataFrame({"otu-id": ["a", "a"]}, ["a", "b"])).data("a", "observation").tolist()
    [92.0, 31.0]
    """
    return Otus(table, membership).table()


def list_members(table: biom.Table, membership: pd.DataFrame) -> dict[str, list[str]]:
    """List each OTU's members by decreasing reads. OTUs come as in `merge_table`.

    Examples
    --------
    >>> table = biom.Table(np.array([[90], [2]]), ["a", "b"], ["s1"])
    >>> list_members(table, pd.DataFrame({"otu-id": ["a", "a"]}, ["a", "b"]))
    {'a': ['a', 'b']}
    """
    return Otus(table, membership).members()


def list_representatives(table: biom.Table, sequences: Mapping[str, str], membership: pd.DataFrame) -> dict[str, str]:
    """Return each OTU's sequence, reverse-complemented where the membership says `reversed`.

    Examples
    --------
    >>> table = biom.Table(np.array([[90]]), ["a"], ["s1"])
    >>> list_representatives(table, {"a": "AAC"}, pd.DataFrame({"otu-id": ["a"], "reversed": [True]}, ["a"]))
    {'a': 'GTT'}
    """
    return Otus(table, membership).sequences(sequences)


def reversed_features(membership: pd.DataFrame) -> pd.Series:
    """Return the column `reversed`, however a spreadsheet spelt it, as booleans; without it, nothing is reversed."""
    cells = membership["reversed"] if "reversed" in membership else pd.Series(False, membership.index)
    if cells.dtype == bool:
        return cells
    codes, spellings = pd.factorize(cells)  # an empty cell gets the code -1
    truths = [_TRUTHS.get(str(spelling).strip().lower()) for spelling in spellings]
    values = pd.Series(np.array([*truths, False], dtype=object)[codes], cells.index)
    if values.isna().any():
        wrong = cells[values.isna()]
        raise ValueError(
            f"Column 'reversed' has {name_some(wrong.unique())} for {name_some(wrong.index)}. Write True or False."
        )
    return values.astype(bool)


class Otus:
    """A table's features, sorted into the OTUs of a membership. `ids` lists the OTUs by decreasing reads."""

    def __init__(self, table: biom.Table, membership: pd.DataFrame) -> None:
        self._counts, self._features, self._samples = checked_counts(table), feature_ids(table), sample_ids(table)
        check_membership(table, membership)
        otu_rows = pd.Index(self._features).get_indexer(membership["otu-id"].reindex(self._features))
        totals = np.asarray(self._counts.sum(axis=1)).ravel()
        self._turns = turns = order_by_reads(totals, order_by_id(self._features))
        ranked = order_by_reads(np.bincount(otu_rows, totals, len(totals)), turns[otu_rows[turns] == turns])
        places = np.empty(len(totals), np.int64)
        places[ranked] = np.arange(len(ranked))
        self._places = places[otu_rows]  # of each feature's OTU in `ids`
        self.ids = [self._features[row] for row in ranked]
        self._reversed = set(membership.index[reversed_features(membership)])

    def table(self) -> biom.Table:
        rows = np.arange(len(self._features))
        members = scipy.sparse.csr_matrix((np.ones_like(rows), (self._places, rows)))
        return biom.Table((members @ self._counts).astype(float), self.ids, self._samples)

    def sequences(self, sequences: Mapping[str, str]) -> dict[str, str]:
        given = zip(self.ids, require_sequences(self.ids, sequences), strict=True)
        return {otu: reverse_complement(text) if otu in self._reversed else text for otu, text in given}

    def members(self) -> dict[str, list[str]]:
        members: dict[str, list[str]] = {otu: [] for otu in self.ids}
        for row, place in zip(self._turns.tolist(), self._places[self._turns].tolist(), strict=True):
            members[self.ids[place]].append(self._features[row])
        return members


def order_by_id(ids: list[str]) -> np.ndarray:
    """Return the rows by ascending ID."""
    return np.array(sorted(range(len(ids)), key=ids.__getitem__))


def order_by_reads(totals: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `rows` by decreasing total; ties keep their order."""
    return rows[np.argsort(-totals[rows], kind="stable")]
