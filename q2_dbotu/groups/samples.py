"""Which samples are analysed: those with complete metadata, enough reads, and a group of some size."""

from dataclasses import dataclass

import biom
import numpy as np
import pandas as pd
from scipy import sparse

from q2_dbotu.common.facts import Fact
from q2_dbotu.groups.facts import NotInTable, ShallowSamples
from q2_dbotu.study.design import SMALLEST_GROUP, Design, build_design
from q2_dbotu.study.facts import GroupsSetAside, ManyLeftOut
from q2_dbotu.study.question import Question, read_samples
from q2_dbotu.study.table import checked_counts, feature_ids, require_metadata_for, sample_ids

_FEW_READS = 500
_FAILED_SHARE = 0.1
_MANY_LEFT_OUT = 0.1


@dataclass(frozen=True)
class Study:
    """The samples analysed. Samples and features are in order of ID, so that the table's order changes nothing.

    `counts` is samples × features. `left_out` holds the reason for each other sample, by ID.
    """

    counts: sparse.csr_matrix
    feature_ids: np.ndarray
    design: Design
    subjects: pd.Series | None
    left_out: pd.Series
    facts: list[Fact]

    @property
    def reads(self) -> np.ndarray:
        return np.ravel(self.counts.sum(axis=1))

    @property
    def groups(self) -> np.ndarray | None:
        """Each sample's group, unless a number is tested."""
        return _groups(self.design)


def select_samples(table: biom.Table, metadata: pd.DataFrame, question: Question, sampling_depth: int | None) -> Study:
    """Match the table with its metadata, and leave out the samples that can't be compared."""
    counts, ids = checked_counts(table).T.tocsr(), pd.Index(sample_ids(table))
    require_metadata_for(table, metadata.index.map(str))
    samples = read_samples(metadata, list(ids), question)
    frame, facts = samples.frame, list[Fact](samples.facts)
    facts += [NotInTable(len(metadata) - len(ids))] if len(metadata) > len(ids) else []
    design = build_design(frame, metadata, question)
    reads, groups = np.ravel(counts.sum(axis=1))[ids.get_indexer(frame.index)], _groups(design)

    fewest = _fewest_reads(reads, groups, sampling_depth)
    is_deep = reads >= fewest
    reasons = np.where(is_deep, "", "too few reads").astype(object)
    facts += [] if is_deep.all() else [_shallow_samples(fewest, is_deep, groups)]
    if groups is not None and (small := _small_groups(design, is_deep, fewest)):
        reasons[is_deep & np.isin(groups, small)] = "its group has too few subjects"
        facts.append(GroupsSetAside(small))
    is_kept = reasons == ""
    if not is_kept.all():
        design = build_design(frame[is_kept], metadata, question)

    causes = [*samples.left_out["reason"], *reasons[~is_kept]]
    if len(causes) > max(1, _MANY_LEFT_OUT * len(ids)):
        facts.append(ManyLeftOut(len(causes), len(ids), pd.Series(causes).mode()[0]))
    reasons[~is_deep] += np.array([f": {count:,}" for count in reads[~is_deep]], dtype=object)
    left_out = pd.Series(
        [*samples.left_out["reason"], *reasons[~is_kept]],
        [*samples.left_out["id"], *frame.index[~is_kept]],
        dtype=object,
    )

    features = np.array(feature_ids(table), dtype=object)
    by_id = np.argsort(features)
    counts = counts[ids.get_indexer(design.sample_ids)][:, by_id]
    counts.sort_indices()
    subjects = None if question.subject is None else frame.loc[is_kept, question.subject]
    return Study(counts, features[by_id], design, subjects, left_out, [*facts, *design.facts])


def _groups(design: Design) -> np.ndarray | None:
    return design.columns[design.question.group] if design.question.group in design.levels else None


def _fewest_reads(reads: np.ndarray, groups: np.ndarray | None, sampling_depth: int | None) -> int:
    if not reads.any():
        raise ValueError("None of the samples has any reads. Check whether an earlier filter removed every feature.")
    if sampling_depth is None:
        # A group that is shallow throughout stays, unless it is near-empty and two others remain.
        medians = np.sort(pd.Series(reads).groupby(np.zeros(len(reads)) if groups is None else groups).median())
        typical = min(np.median(reads[reads > 0]), medians[-2:][0])
        least = _FAILED_SHARE * medians[0] if groups is not None else 0
        return int(np.ceil(max(min(_FEW_READS, typical / 2), least, 1)))
    if reads.max() < sampling_depth:
        raise ValueError(
            f"No sample has the sampling depth of {sampling_depth:,} reads: the deepest has {reads.max():,}. "
            "Give a lower sampling depth, or none."
        )
    return sampling_depth


def _shallow_samples(fewest: int, is_deep: np.ndarray, groups: np.ndarray | None) -> ShallowSamples:
    by_group = [] if groups is None else pd.Series(~is_deep).groupby(groups).agg(["sum", "size"]).itertuples(name=None)
    return ShallowSamples(fewest, int((~is_deep).sum()), tuple(by_group))


def _small_groups(design: Design, is_deep: np.ndarray, fewest: int) -> tuple[str, ...]:
    """Return the groups to set aside. Small ones stay if no comparison would be left, or it would be another one."""
    levels, sizes = design.levels[design.question.group], design.group_sizes(is_deep)
    needed = [] if design.question.reference is None else levels[:1]
    empty = [level for level in levels if not sizes[level]]
    if len(levels) - len(empty) < 2 or set(needed) & set(empty):
        reads, remedy = f"{fewest:,} reads", "Give a lower sampling depth"
        if fewest == 1:
            reads, remedy = "any reads", "Check whether an earlier filter removed them"
        raise ValueError(
            f"No sample of the group {empty[0]!r} has {reads}, so it can't be compared. {remedy}, or sequence its "
            "samples again."
        )
    small = [level for level in levels if sizes[level] < SMALLEST_GROUP and level not in needed]
    return tuple(small if len(levels) - len(small) >= 2 else empty)
