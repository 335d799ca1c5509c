"""Split a table into what belongs to its samples and what doesn't."""

from collections.abc import Sequence
from dataclasses import dataclass

import biom
import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Caution, worded
from q2_dbotu.contaminants.constants import Constants
from q2_dbotu.contaminants.evidence import Evidence, Settings, feature_rows, sample_rows
from q2_dbotu.contaminants.facts import cautions_about
from q2_dbotu.contaminants.libraries import Libraries
from q2_dbotu.contaminants.reading import describe_libraries
from q2_dbotu.contaminants.sources import Source, judge
from q2_dbotu.study.columns import label_of
from q2_dbotu.study.metadata import Metadata
from q2_dbotu.study.table import checked_counts, feature_ids, table_kind


@dataclass(frozen=True)
class Cleaning:
    """`table` has the samples without the blanks. With `removed`, which has the blanks too, it adds up to the input."""

    table: biom.Table
    removed: biom.Table
    evidence: Evidence

    @property
    def features(self) -> pd.DataFrame:
        return self.evidence.features

    @property
    def samples(self) -> pd.DataFrame:
        return self.evidence.samples

    @property
    def notes(self) -> tuple[str, ...]:
        return self.evidence.notes


def remove_contaminants(
    table: biom.Table,
    metadata: Metadata | None = None,
    *,
    blank_column: str | None = None,
    blank_values: Sequence[str] | None = (),
    concentration: str | None = None,
    run: str | None = None,
) -> Cleaning:
    """Remove the counts that came from reagents or from other samples.

    Each count is kept or removed whole, so a feature can be real in one sample and a stray in another. With the table
    alone, only cross-talk is removed. Where the blanks can't be told from the samples, the reads are kept and
    `notes` says what would settle it.

    Parameters
    ----------
    table
        Read counts of the samples and their blanks, neither rarefied nor filtered.
    metadata
        A frame indexed by sample ID, or a `qiime2.Metadata`.
    blank_column, blank_values
        The column that tells blanks from samples, and its values that mean a blank.
    concentration
        A column of DNA concentrations, measured before the libraries were evened out. Cells may be empty.
    run
        A column of sequencing runs. Each has its own rate of cross-talk and, given three blanks, uses only its own.

    Raises
    ------
    ValueError
        If the table is not of counts, a column can't be read, or the blanks' values match no sample or most of them.

    Examples
    --------
    >>> counts = np.array([[900, 700, 800, 0, 0], [9, 30, 3, 60, 50], [6, 20, 2, 40, 50]])
    >>> table = biom.Table(counts, ["gut", "kit-1", "kit-2"], ["a", "b", "c", "blank-1", "blank-2"])
    >>> metadata = pd.DataFrame({"type": ["stool"] * 3 + ["blank"] * 2}, table.ids())
    >>> cleaning = remove_contaminants(table, metadata, blank_column="type", blank_values=["blank"])
    >>> cleaning.features["kept-reads"].tolist()
    [2400, 0, 0]
    """
    counts = checked_counts(table)
    if (kind := table_kind(counts).values) != "counts":
        raise ValueError(
            f"The table holds {kind}, not read counts. Stray reads are told by how few they are, so give the counts as "
            "they came from the denoiser, before any scaling."
        )
    values = [blank_values] if isinstance(blank_values, str) else () if blank_values is None else blank_values
    settings = Settings(blank_column, tuple(map(label_of, values)), concentration, run)
    described, facts = describe_libraries(table, metadata, settings)
    study = Libraries.of(
        counts,
        is_blank=(described["role"] == "blank").to_numpy(),
        run=pd.factorize(described["run"])[0],
        concentration=described["concentration"].to_numpy(),
    )
    verdicts = judge(study, Constants())
    features, samples = feature_rows(study, verdicts, feature_ids(table)), sample_rows(study, verdicts, described)
    notes = worded([*facts, *cautions_about(features, samples, settings)], Caution)

    is_kept = verdicts.sources == Source.OWN
    has_kept, has_removed = study.by_feature(is_kept) > 0, study.by_feature(~is_kept) > 0
    return Cleaning(
        _part(table, study, is_kept, has_kept | ~has_removed, ~study.is_blank),
        _part(table, study, ~is_kept, has_removed, np.ones_like(study.is_blank)),
        Evidence(features, samples, settings, tuple(map(str, notes))),
    )


def _part(table: biom.Table, study: Libraries, counts: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> biom.Table:
    def annotations(axis: str, kept: np.ndarray) -> list[dict] | None:
        known = table.metadata(axis=axis)
        return None if known is None else [known[at] for at in np.flatnonzero(kept)]

    return biom.Table(
        study.matrix(study.reads * counts)[rows][:, columns],
        table.ids("observation")[rows],
        table.ids()[columns],
        annotations("observation", rows),
        annotations("sample", columns),
    )
