"""A study as the method sees it: its counts that are not zero, and what is known of each library."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse


@dataclass(frozen=True)
class Libraries:
    """A library is a sample or a blank. The first three arrays have a value for each count, the rest for each library.

    Runs are coded from zero, and an unknown concentration is NaN.
    """

    feature: np.ndarray
    library: np.ndarray
    reads: np.ndarray
    depth: np.ndarray
    is_blank: np.ndarray
    run: np.ndarray
    concentration: np.ndarray
    n_features: int

    @classmethod
    def of(
        cls, counts: scipy.sparse.csr_matrix, is_blank: np.ndarray, run: np.ndarray, concentration: np.ndarray
    ) -> "Libraries":
        """Take a matrix of features × libraries that stores no zeros."""
        cells = counts.tocoo()
        feature, library, reads = cells.row.astype(np.intp), cells.col.astype(np.intp), cells.data.astype(float)
        depth = np.bincount(library, reads, counts.shape[1])
        return cls(feature, library, reads, depth, is_blank, run, concentration, counts.shape[0])

    @cached_property
    def is_sample(self) -> np.ndarray:
        """The libraries that are no blanks, and have reads."""
        return ~self.is_blank & (self.depth > 0)

    @cached_property
    def has_counts(self) -> np.ndarray:
        """The libraries that the counts are of."""
        return np.bincount(self.library, minlength=len(self.depth)) > 0

    @cached_property
    def n_holders(self) -> np.ndarray:
        """Each feature's number of counts."""
        return np.bincount(self.feature, minlength=self.n_features)

    @cached_property
    def share(self) -> np.ndarray:
        return self.reads / self.depth[self.library]

    @cached_property
    def sample_share(self) -> np.ndarray:
        """Each feature's mean share of a sample."""
        return self.mean_share(self.is_sample)

    def at(self, kept: np.ndarray) -> "Libraries":
        """Keep some counts, in their order. Features and libraries keep their numbers, and libraries their depths."""
        return replace(self, feature=self.feature[kept], library=self.library[kept], reads=self.reads[kept])

    def by_feature(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.feature, values, self.n_features).astype(float, copy=False)

    def by_library(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.library, values, len(self.depth)).astype(float, copy=False)

    def largest_by_feature(self, values: np.ndarray) -> np.ndarray:
        """Return each feature's largest value, or zero if it has no count."""
        starts = np.flatnonzero(np.diff(self.feature, prepend=-1))
        largest = np.zeros(self.n_features)
        largest[self.feature[starts]] = np.maximum.reduceat(values, starts)
        return largest

    def mean_share(self, is_chosen: np.ndarray) -> np.ndarray:
        """Return each feature's mean share of some libraries."""
        return self.by_feature(self.share * is_chosen[self.library]) / max(is_chosen.sum(), 1)

    def matrix(self, values: np.ndarray) -> scipy.sparse.csr_matrix:
        """Lay a value for each count out as features × libraries."""
        kept = values != 0
        shape = self.n_features, len(self.depth)
        return scipy.sparse.csr_matrix((values[kept], (self.feature[kept], self.library[kept])), shape)
