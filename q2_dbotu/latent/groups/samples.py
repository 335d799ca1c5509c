"""Which samples are analysed: those with complete metadata, enough reads, and a group of some size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import biom
import numpy as np
import pandas as pd
from scipy import sparse

from q2_dbotu.counts import checked_counts, feature_ids, require_metadata_for, sample_ids
from q2_dbotu.facts import Caution, Choice, worded
from q2_dbotu.latent.groups.record import Record
from q2_dbotu.messages import name_some
from q2_dbotu.stats.coding import Coded, code_columns, level_cautions
from q2_dbotu.stats.columns import complete_rows, labels_and_levels, require_columns, without_missing_words
from q2_dbotu.stats.subjects import subject_labels

MAX_GROUPS = 30
SMALLEST_GROUP = 2

_FEW_READS = 500
_FAILED_SHARE = 0.1
_UNEVEN_DEPTHS = 2.0


@dataclass(frozen=True)
class Study:
    """The samples analysed. Samples and features are in order of ID, so that the table's order changes nothing.

    `counts` is samples × features, `levels` are the groups with the reference first, and `subjects` holds each
    sample's subject, or its own ID if none were given.
    """

    counts: sparse.csr_matrix
    feature_ids: np.ndarray
    sample_ids: np.ndarray
    groups: np.ndarray
    levels: list[str]
    subjects: np.ndarray
    covariates: Coded
    sampling_depth: int

    @property
    def reads(self) -> np.ndarray:
        return np.ravel(self.counts.sum(axis=1))

    def subset(self, rows: np.ndarray) -> "Study":
        columns = {name: values[rows] for name, values in self.covariates.columns.items()}
        return replace(
            self,
            counts=self.counts[rows],
            sample_ids=self.sample_ids[rows],
            groups=self.groups[rows],
            subjects=self.subjects[rows],
            covariates=replace(self.covariates, matrix=self.covariates.matrix[rows], columns=columns),
        )


def select_samples(
    table: biom.Table,
    metadata: pd.DataFrame,
    group: str,
    reference: str | None,
    covariates: Sequence[str],
    subject: str | None,
    sampling_depth: int | None,
    record: Record,
) -> Study:
    """Match the table with its metadata, and leave out the samples that can't be compared."""
    counts = checked_counts(table).T.tocsr()
    ids = pd.Index(sample_ids(table))
    frame = _complete_metadata(table, metadata, [group, *covariates, *([] if subject is None else [subject])], record)
    labels, levels = labels_and_levels(frame[group], reference)
    _require_few_groups(group, levels, len(frame))
    groups = pd.Series(labels, frame.index)
    subjects = frame.index.to_series() if subject is None else subject_labels(frame[subject])
    reads = pd.Series(np.ravel(counts.sum(axis=1)), ids)[frame.index]

    deep, depth = _deep_enough(reads, groups, sampling_depth, record)
    levels = _levels_with_subjects(groups[deep], subjects[deep], levels, reference is not None, depth, record)
    kept = frame.index[deep & groups.isin(levels)]
    _note_uneven_depths(reads[kept], groups[kept], record)
    design = code_columns(frame.loc[kept, list(covariates)], {})
    record.choices += worded(design.facts, Choice)
    record.notes += worded([*level_cautions(group, groups[kept].to_numpy()), *design.facts], Caution)

    features = np.array(feature_ids(table), dtype=object)
    by_id = np.argsort(features)
    counts = counts[ids.get_indexer(kept)][:, by_id]
    counts.sort_indices()
    return Study(
        counts,
        features[by_id],
        kept.to_numpy(),
        groups[kept].to_numpy(),
        levels,
        subjects[kept].to_numpy(),
        design,
        depth,
    )


def _complete_metadata(table: biom.Table, metadata: pd.DataFrame, columns: list[str], record: Record) -> pd.DataFrame:
    require_columns(metadata, columns)
    if repeated := sorted({name for name in columns if columns.count(name) > 1}):
        raise ValueError(
            f"The column {name_some(repeated)} is given more than once among the group, the covariates and the "
            "subject. Give each column one role."
        )
    frame = metadata[columns].set_axis(metadata.index.map(str))
    if frame.index.has_duplicates:
        raise ValueError(
            f"The metadata has more than one row for {name_some(frame.index[frame.index.duplicated()].unique())}. "
            "Keep one row per sample."
        )
    require_metadata_for(table, frame.index)
    if absent := len(frame) - table.shape[1]:
        record.choices.append(f"The table lacks {absent:,} of the metadata's samples, which played no part.")
    frame, words = without_missing_words(frame.loc[sorted(sample_ids(table))])
    record.choices += worded(words, Choice)
    frame, incomplete = complete_rows(frame)
    record.left_out += incomplete.itertuples(index=False, name=None)
    if len(incomplete):
        record.choices.append(f"Samples with a missing value in the metadata were left out: {len(incomplete):,}.")
    return frame


def _require_few_groups(group: str, levels: list[str], n_samples: int) -> None:
    if len(levels) > MAX_GROUPS:
        raise ValueError(
            f"Column {group!r} has {len(levels):,} different values for {n_samples:,} samples, such as "
            f"{name_some(levels)}, and the limit is {MAX_GROUPS} groups. Choose a column that names groups, or sort "
            "these values into a few classes."
        )


def _deep_enough(
    reads: pd.Series, groups: pd.Series, sampling_depth: int | None, record: Record
) -> tuple[pd.Series, int]:
    """Tell which samples have enough reads, and return the sampling depth."""
    if not reads.any():
        raise ValueError("None of the samples has any reads. Check whether an earlier filter removed every feature.")
    if sampling_depth is None:
        # Near-empty samples would drag all others down to their depth. A group that is shallow throughout stays,
        # unless it is near-empty and two others remain.
        medians = np.sort(reads.groupby(groups).median())
        typical = min(reads[reads > 0].median(), medians[-2])
        fewest = int(np.ceil(max(min(_FEW_READS, typical / 2), _FAILED_SHARE * medians[0], 1)))
        depth = int(reads[reads >= fewest].min())
        how = f"that of the shallowest sample with at least {fewest:,} reads"
    else:
        fewest = depth = sampling_depth
        how = "as given"
    deep = reads >= fewest
    if not deep.any():
        raise ValueError(
            f"No sample has the sampling depth of {depth:,} reads: the deepest has {reads.max():,}. "
            "Give a lower sampling depth, or none."
        )
    record.choices.append(f"The sampling depth is {depth:,} reads, {how}.")
    record.left_out += [
        ("sample", sample, f"too few reads: {count:,}, in group {groups[sample]!r}")
        for sample, count in reads[~deep].items()
    ]
    if not deep.all():
        lost = (~deep).groupby(groups).agg(["sum", "size"])
        per_group = ", ".join(f"{gone:,} of {size:,} in {level!r}" for level, gone, size in lost.itertuples())
        record.notes.append(f"Samples with fewer than {fewest:,} reads were left out: {per_group}.")
    return deep, depth


def _levels_with_subjects(
    groups: pd.Series, subjects: pd.Series, levels: list[str], reference_given: bool, depth: int, record: Record
) -> list[str]:
    """Return the levels that are large enough: counted in subjects, unless a subject is in several groups."""
    within_subjects = groups.groupby(subjects).nunique().max() > 1
    sizes = (groups.value_counts() if within_subjects else subjects.groupby(groups).nunique()).reindex(
        levels, fill_value=0
    )
    small = [level for level in levels if sizes[level] < SMALLEST_GROUP]
    if len(levels) - len(small) < 2 or (reference_given and levels[0] in small):
        raise ValueError(
            f"Too few subjects: a group needs at least {SMALLEST_GROUP}, and at a sampling depth of {depth:,} reads "
            f"{', '.join(f'{level!r} has {sizes[level]}' for level in small)}. "
            "Add subjects, merge groups, or lower the sampling depth if that has left samples out."
        )
    if small:
        record.notes.append(
            f"Groups left with fewer than {SMALLEST_GROUP} subjects were not compared: {name_some(small)}."
        )
        record.leave_out("sample", groups.index[groups.isin(small)], "its group has too few subjects")
    return [level for level in levels if level not in small]


def _note_uneven_depths(reads: pd.Series, groups: pd.Series, record: Record) -> None:
    medians = reads.groupby(groups).median()
    if medians.max() > _UNEVEN_DEPTHS * medians.min():
        record.notes.append(
            f"The groups were sequenced to different depths: a median of {medians.min():,.0f} reads in "
            f"{medians.idxmin()!r} and {medians.max():,.0f} in {medians.idxmax()!r}. The tests allow for that, and "
            "for denoisers that drop rare features from shallow samples, so they may miss a feature that the "
            "shallower group truly lacks. They can't allow for whatever set the depths, such as the sequencing run."
        )
