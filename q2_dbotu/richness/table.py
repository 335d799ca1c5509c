"""A feature table, sample by sample."""

import biom
import numpy as np

from q2_dbotu.richness.sample import Sample
from q2_dbotu.study.table import feature_ids, read_table, sample_ids

_UNSEEN_FOR_EACH_UNIQUE = 5  # fitted to thirteen runs of DADA2, each under five filters and none
_NEAR_LEAST = 4  # a feature is among the rarest with up to this many times the least total


class SampleTable:
    """Checked counts. `matrix` is features × samples."""

    def __init__(self, table: biom.Table) -> None:
        matrix, self.kind = read_table(table)
        self.matrix = matrix.tocsc()
        self.feature_ids = feature_ids(table)
        self._columns = {sample_id: column for column, sample_id in enumerate(sample_ids(table))}
        self.samples = {
            sample_id: Sample.of(self.cells(sample_id)[1], *place)
            for sample_id, *place in zip(self._columns, self._kinships(), self._rooms(), self._marginals(), strict=True)
        }

    def cells(self, sample_id: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of a sample's features, and their reads."""
        column = self._columns[sample_id]
        span = slice(*self.matrix.indptr[column : column + 2])
        return self.matrix.indices[span], self.matrix.data[span]

    def cleaned_cells(self, sample_id: str, cleaning: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the `cells` that cleaning keeps, in the order of `Sample.feature_counts`, and then of their IDs."""
        rows, counts = self.cells(sample_id)
        order = np.lexsort([np.array([self.feature_ids[row] for row in rows], dtype=str), counts])
        kept = order[self.samples[sample_id].survives_cleaning(cleaning, seed)]
        return rows[kept], counts[kept]

    def _kinships(self) -> list[float]:
        shared = self._means(np.bincount(self.matrix.indices)[self.matrix.indices] - 1)
        usual = np.median(shared) / 2
        return (np.minimum(shared / usual, 1) if usual else np.ones(shared.size)).tolist()

    def _marginals(self) -> list[float]:
        rows, counts = self.matrix.indices, self.matrix.data
        totals = np.bincount(rows, counts)[rows]
        is_rare = totals < _NEAR_LEAST * totals.min(initial=np.inf)
        return (self._means(is_rare * counts**2 / totals) / np.maximum(self._means(counts), 1)).tolist()

    def _means(self, of_cells: np.ndarray) -> np.ndarray:
        sizes = np.diff(self.matrix.indptr)
        return np.bincount(np.repeat(np.arange(sizes.size), sizes), of_cells, sizes.size) / np.maximum(sizes, 1)

    def _rooms(self) -> list[float]:
        """A filter leaves few features in just one sample, and so few that any sample could still gain."""
        prevalences = np.bincount(self.matrix.indices)
        possible = np.count_nonzero(prevalences) + _UNSEEN_FOR_EACH_UNIQUE * np.count_nonzero(prevalences == 1)
        return (1 - np.diff(self.matrix.indptr) / (possible + 1)).tolist()
