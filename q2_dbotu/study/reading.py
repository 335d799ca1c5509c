"""A study read once for a comparison: its table, metadata and taxonomy, the samples chosen, and the checked design."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import biom
import numpy as np
import pandas as pd
from scipy import sparse

from q2_dbotu.common.facts import Fact
from q2_dbotu.common.messages import name_some
from q2_dbotu.common.options import checked_whole
from q2_dbotu.stats.subjects import summing_matrix
from q2_dbotu.study import facts as said
from q2_dbotu.study.check import Checked, check_design
from q2_dbotu.study.coding import Column, subject_codes
from q2_dbotu.study.columns import complete_rows, numbers, without_missing_words
from q2_dbotu.study.design import Design, build_design, read_group
from q2_dbotu.study.metadata import Metadata, as_frame, require_columns, require_handled_columns, rows_where
from q2_dbotu.study.question import Question
from q2_dbotu.study.refusal import settled
from q2_dbotu.study.samples import (
    NOT_CHOSEN,
    NOT_IN_METADATA,
    SMALL_GROUP,
    TOO_FEW_READS,
    cause_of,
    failure_limit,
    match_samples,
    small_groups,
)
from q2_dbotu.study.summary import ColumnUse, DesignSummary, summarise
from q2_dbotu.study.table import MAX_READS, TableKind, feature_ids, log_ratios, read_table, sample_ids
from q2_dbotu.study.taxonomy import Taxonomy, are_unassigned, checked_level, collapsed_ids, find_features, taxa_of

_MANY_LEFT_OUT = 0.1


@dataclass(frozen=True)
class _Given:
    """The input. `counts` is samples × features, and both are in order of ID, so the table's order changes nothing."""

    counts: sparse.csr_matrix
    sample_ids: pd.Index
    feature_ids: np.ndarray
    taxa: np.ndarray
    kind: TableKind
    metadata: pd.DataFrame
    sampling_depth: int | None
    enough_reads: int
    facts: list[Fact]
    profiles: Callable[[sparse.csr_matrix], np.ndarray]
    unusable: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Study:
    """The samples analysed.

    Attributes
    ----------
    counts
        Samples × features, each in order of ID. They are whole numbers unless `kind` says proportions.
    taxa
        Each feature's lineage, or "".
    reads
        Each sample's total, or its value in the column `total_reads`.
    amounts
        Each sample's number in the columns that have such a role, as ``load``.
    left_out
        The reason for leaving out each other sample of the table, by ID.
    """

    counts: sparse.csr_matrix
    feature_ids: np.ndarray
    taxa: np.ndarray
    kind: TableKind
    design: Design
    subjects: pd.Series | None
    reads: np.ndarray
    amounts: dict[str, np.ndarray]
    left_out: pd.Series
    facts: list[Fact]
    _given: _Given
    _checked: Checked

    @property
    def groups(self) -> np.ndarray | None:
        """Each sample's group, unless a number is tested."""
        group = self.design.question.group
        return self.design.columns[group] if group in self.design.levels else None

    @property
    def is_unassigned(self) -> np.ndarray:
        """Which features are the sum of all that has no name, in a table of taxa."""
        return are_unassigned(self.feature_ids)

    @cached_property
    def summary(self) -> DesignSummary:
        question, read = self.design.question, self.design.read
        roles = dict(zip(question.tested, ("group", "interaction"), strict=False))
        uses = [
            ColumnUse(name, roles.get(name, "covariate"), each.taken_as, each.levels) for name, each in read.items()
        ]
        uses += [ColumnUse(name, role, "number") for role, name in question.amounts.items()]
        tested = [read[name] for name in question.tested]
        return summarise(
            question, tested, uses, self.design.subjects, self.left_out, self._checked.associated, self.kind
        )

    @property
    def table(self) -> biom.Table:
        """The samples that have metadata and meet `where`, as if the table had been filtered to them."""
        given = self._given
        is_chosen = ~given.sample_ids.isin(self.left_out.index[self.left_out.isin([NOT_IN_METADATA, NOT_CHOSEN])])
        return biom.Table(given.counts[is_chosen].T, given.feature_ids, given.sample_ids[is_chosen], validate=False)

    def without(self, ids: Collection[str], reason: str) -> "Study":
        """Return the study without some samples that a step can't use. Its design is not checked again."""
        given = replace(self._given, unusable=self._given.unusable | dict.fromkeys(ids, reason))
        return _read(given, self.design.question, self._checked) if len(ids) else self

    def find_features(self, names: Sequence[str]) -> np.ndarray:
        """Tell which features are named, by ID, by their label in a report, or by the name of their taxon."""
        return find_features(names, self.feature_ids, self.taxa)


def read_study(
    table: biom.Table,
    metadata: Metadata,
    question: Question,
    *,
    taxonomy: Taxonomy | None = None,
    level: str | int | None = None,
    sampling_depth: int | None = None,
    enough_reads: int | None = None,
    accept_proportions: bool = False,
    profiles: Callable[[sparse.csr_matrix], np.ndarray] = log_ratios,
) -> Study:
    """Match a table with its metadata, leave out the samples that can't be compared, and check the design.

    With `level`, the features are added up into the taxa of that rank. Samples with fewer reads than `sampling_depth`
    are left out, and by default those that failed. None with `enough_reads` has failed. The design check tells
    by `profiles` of the counts whether samples are alike.

    Raises
    ------
    DesignError
        If the metadata shows something that the question overlooks. It lists the options to add.
    ValueError
        If the input can't be read.
    """
    if sampling_depth is not None:
        sampling_depth = checked_whole("sampling_depth", sampling_depth, 1, MAX_READS)
    level = None if level is None else checked_level(level, taxonomy)
    matrix, kind = read_table(table, accept_proportions)
    samples, features = (np.array(ids(table), dtype=object) for ids in (sample_ids, feature_ids))
    taxa = np.array(taxa_of(features, taxonomy), dtype=object)
    facts: list[Fact] = []
    if level is None:
        by_id = np.argsort(features)
        matrix, features, taxa = matrix[by_id], features[by_id], taxa[by_id]
    else:
        names = collapsed_ids(features, taxa, level)
        matrix = summing_matrix(names).astype(matrix.dtype) @ matrix
        facts.append(said.Collapsed(level, len(names), matrix.shape[0]))
        facts += [said.NotInTaxonomy(int((taxa == "").sum()), len(taxa), True)] if (taxa == "").any() else []
        features = taxa = np.unique(names)
    by_id = np.argsort(samples)
    counts, ids = matrix.T.tocsr()[by_id], pd.Index(samples[by_id], dtype=object)
    counts.sort_indices()
    given = _Given(
        counts,
        ids,
        features,
        taxa,
        kind,
        as_frame(metadata),
        sampling_depth,
        enough_reads or MAX_READS,
        facts,
        profiles,
    )
    return settled(question, lambda asked: _read(given, asked))


def _read(given: _Given, question: Question, checked: Checked | None = None) -> Study:
    frame, reasons, facts = _described_samples(given, question)
    amounts = {role: _amounts(frame[name], role) for role, name in question.amounts.items()}
    rows = given.sample_ids.get_indexer(frame.index)
    totals = np.ravel(given.counts.sum(axis=1))[rows]
    reads = amounts["total_reads"] * (totals > 0) if "total_reads" in amounts else totals
    causes, more = _unusable_samples(given, question, frame, reads)
    is_kept = causes == ""
    reasons |= dict(zip(frame.index[~is_kept], causes[~is_kept], strict=True))
    frame, counts = frame[is_kept], given.counts[rows[is_kept]]

    design = build_design(frame, question)
    if checked is None:
        metadata, terms = given.metadata.loc[frame.index], [design.tested]
        checked = check_design(
            metadata, question, question.columns, terms, design.subjects, lambda: given.profiles(counts)
        )
    lost = [cause_of(reason) for reason in reasons.values() if reason != NOT_CHOSEN]
    is_said = set(lost) == {NOT_IN_METADATA}  # they have a caution of their own
    if len(lost) > max(1, _MANY_LEFT_OUT * (len(lost) + len(frame))) and not is_said:
        more.append(said.ManyLeftOut(len(lost), len(lost) + len(frame), pd.Series(lost).mode()[0]))
    return Study(
        counts,
        given.feature_ids,
        given.taxa,
        given.kind,
        design,
        None if question.subject is None else frame[question.subject],
        reads[is_kept],
        {role: values[is_kept] for role, values in amounts.items()},
        pd.Series(reasons, dtype=object),
        [*facts, *more, *design.facts, *checked.facts, *given.facts],
        given,
        checked,
    )


def _described_samples(given: _Given, question: Question) -> tuple[pd.DataFrame, dict[str, str], list[Fact]]:
    """Return the question's columns for the samples that were chosen and have them all, and why the others are out."""
    metadata, ids = given.metadata, given.sample_ids
    _refuse_formulas(metadata, question)
    require_columns(metadata, question.columns)
    require_handled_columns(metadata, question, question.columns)
    is_known = match_samples(ids, metadata)
    is_chosen = ids.isin(metadata.index[rows_where(metadata, question.where)])
    if not is_chosen.any():
        raise ValueError(f"None of the table's samples meets `where`: {question.where}. Choose some that it has.")
    stated, words = without_missing_words(metadata.loc[ids[is_chosen], question.columns], question.subject)
    frame, incomplete = complete_rows(stated)
    reasons = dict.fromkeys(ids[~is_known], NOT_IN_METADATA) | dict.fromkeys(ids[is_known & ~is_chosen], NOT_CHOSEN)
    reasons |= dict(zip(incomplete["id"], incomplete["reason"], strict=True))
    facts = list[Fact](words)
    facts += [said.WithoutValues(tuple(incomplete["id"]))] if len(incomplete) else []
    facts += [said.NotInTable(len(metadata) - is_known.sum())] if len(metadata) > is_known.sum() else []
    facts += [said.NotInMetadata(tuple(ids[~is_known]), len(ids))] if not is_known.all() else []
    facts += [said.SamplesChosen(question.where, int(is_chosen.sum()), int(is_known.sum()))] if question.where else []
    return frame, reasons, facts


def _unusable_samples(
    given: _Given, question: Question, frame: pd.DataFrame, reads: np.ndarray
) -> tuple[np.ndarray, list[Fact]]:
    """Return for each sample why it can't be compared, or "" if it can."""
    subjects = subject_codes(frame, question.subject)
    group = read_group(frame, question, subjects)
    has_depths = given.kind.values == "counts" or "total_reads" in question.amounts
    has_depths |= given.kind.values == "presence" and given.sampling_depth is not None
    fewest = min(_fewest_reads(reads, group, given.sampling_depth), given.enough_reads) if has_depths else 1
    is_deep = reads >= fewest if has_depths else reads > 0
    causes = np.array([given.unusable.get(each, "") for each in frame.index], dtype=object)
    causes[~is_deep] = [f"{TOO_FEW_READS}: {count:,.0f}" for count in reads[~is_deep]]
    facts: list[Fact] = []
    if not is_deep.all():
        members = ((level, group.values == level) for level in group.levels)
        by_group = tuple((level, int((rows & ~is_deep).sum()), int(rows.sum())) for level, rows in members)
        facts.append(said.ShallowSamples(fewest, int((~is_deep).sum()), by_group))
    if group.levels:
        _require_deep_groups(group, is_deep, fewest, question.reference is not None)
        if small := small_groups(group, subjects, causes == "", question.reference is not None):
            causes[(causes == "") & np.isin(group.values, small)] = SMALL_GROUP
            facts.append(said.GroupsSetAside(small))
    return causes, facts


def _fewest_reads(reads: np.ndarray, group: Column, sampling_depth: int | None) -> int:
    if not reads.any():
        raise ValueError("None of the samples has any reads. Check whether an earlier filter removed every feature.")
    if sampling_depth is None:
        return int(np.ceil(failure_limit(reads, [group.values] if group.levels else [])))
    if reads.max() < sampling_depth:
        raise ValueError(
            f"No sample has the sampling depth of {sampling_depth:,} reads: the deepest has {reads.max():,.0f}. "
            "Give a lower one, or leave it out."
        )
    return sampling_depth


def _require_deep_groups(group: Column, is_deep: np.ndarray, fewest: int, has_reference: bool) -> None:
    deep = set(group.values[is_deep])
    empty = [level for level in group.levels if level not in deep]
    if len(deep) < 2 or (has_reference and group.levels[0] in empty):
        reads, remedy = f"{fewest:,} reads", "Give a lower sampling depth"
        if fewest <= 2:
            reads, remedy = "any reads to speak of", "Check whether an earlier filter removed them"
        raise ValueError(
            f"No sample of the group {empty[0]!r} has {reads}, so it can't be compared. {remedy}, or sequence its "
            "samples again."
        )


def _amounts(column: pd.Series, role: str) -> np.ndarray:
    values = numbers(column)
    if (values <= 0).any():
        raise ValueError(
            f"Column {column.name!r} is given as `{role}`, so it must be above zero, but has {values.min():g} for "
            f"{name_some(column.index[values <= 0])}. Give the amounts themselves, not their logarithms, and leave "
            "missing ones empty."
        )
    return values


def _refuse_formulas(metadata: pd.DataFrame, question: Question) -> None:
    for name in question.columns:
        parts = [part.strip() for part in re.split(r"[:*+~,]", str(name)) if part.strip()]
        if name not in metadata.columns and parts and all(part in metadata.columns for part in parts):
            raise ValueError(
                f"The metadata has no column {name!r}, and formulas are not read. Name each column on its own. To "
                "test whether the group's effect changes with another column, give that column as `interaction`."
            )
