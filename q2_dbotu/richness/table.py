"""A feature table, sample by sample, and what its counts show of the pipeline that made it."""

import biom
import numpy as np
import pandas as pd

from q2_dbotu.richness.models.detection import DENOISERS, Denoisers, Detection
from q2_dbotu.richness.models.floor import Margin, find_floor, find_margins, secure_counts
from q2_dbotu.richness.models.recognition import Occupancy, find_detection
from q2_dbotu.richness.sample import Sample
from q2_dbotu.study.table import checked_counts, sample_ids

_LOW_CELLS = 0.1  # the share of the cells that stands for those near the limit of detection


class SampleTable:
    """Checked counts. If the user says that nothing was removed, no floor is sought.

    Attributes
    ----------
    matrix : csc_matrix
        Features × samples.
    cells : Sample
        The counts of all samples together.
    secure_samples : dict
        The counts of each sample that no floor has a say in.
    """

    def __init__(self, table: biom.Table, reliable_count: int | None = None) -> None:
        self.matrix = checked_counts(table).tocsc()
        self._feature_ids = table.ids("observation")
        self._columns = {sample_id: column for column, sample_id in enumerate(sample_ids(table))}
        self._reliable_count = reliable_count and int(reliable_count)
        self.samples = {
            sample_id: Sample.of(self.matrix.data[self._span(sample_id)], kinship)
            for sample_id, kinship in zip(self._columns, self._kinships(), strict=True)
        }
        self.cells = Sample.of(self.matrix.data)
        self.floor = None if reliable_count == 1 else find_floor(self.matrix)
        self.secure_samples = self.samples
        if self.floor:
            self.secure_samples = dict(zip(self._columns, secure_counts(self.matrix, self.floor), strict=True))

    def detection(self, denoisers: Denoisers = DENOISERS) -> Detection:
        cells, totals = self.cells, None
        if self.floor and self.floor.is_likely:
            cells = Sample.of(np.concatenate([sample.feature_counts() for sample in self.secure_samples.values()]))
        elif len(self.samples) > 1:
            totals = Sample.of(np.bincount(self.matrix.indices, self.matrix.data))
        return find_detection(cells, totals, self._occupancy(), self._reliable_count, denoisers)

    def margins(self, detection: Detection) -> dict[str, Margin]:
        """Return what the floor means for each sample, which is nothing if there is none."""
        margins = find_margins(self.matrix, self.floor, detection, self.secure_samples.values()) if self.floor else []
        return dict(zip(self._columns, margins, strict=False))

    def named_counts(self, sample_id: str) -> pd.Series:
        """Return a sample's reads by feature ID, in the order of `Sample.feature_counts`."""
        span = self._span(sample_id)
        counts = pd.Series(self.matrix.data[span], index=self._feature_ids[self.matrix.indices[span]].astype(str))
        return counts.sort_index().sort_values(kind="stable")

    def _kinships(self) -> list[float]:
        sizes = np.diff(self.matrix.indptr)
        others = np.bincount(self.matrix.indices)[self.matrix.indices] - 1
        shared = np.bincount(np.repeat(np.arange(sizes.size), sizes), others, sizes.size) / np.maximum(sizes, 1)
        usual = np.median(shared) / 2
        return (np.minimum(shared / usual, 1) if usual else np.ones(sizes.size)).tolist()

    def _occupancy(self) -> Occupancy:
        prevalences = np.bincount(self.matrix.indices)
        n_samples = sum(sample.reads > 0 for sample in self.samples.values())
        empty = np.count_nonzero(prevalences) * n_samples - self.matrix.nnz
        is_low = self.matrix.data <= np.quantile(self.matrix.data, _LOW_CELLS)
        # A dropped cell leaves a gap only if another sample holds its feature.
        shared = np.mean(prevalences[self.matrix.indices[is_low]] > 1)
        return Occupancy(float(empty / shared) if shared else np.inf, empty / self.matrix.nnz)

    def _span(self, sample_id: str) -> slice:
        column = self._columns[sample_id]
        return slice(*self.matrix.indptr[column : column + 2])
