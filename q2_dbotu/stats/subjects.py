"""Sums and means over each subject's samples."""

from functools import cached_property

import numpy as np
from scipy import sparse

_ROUNDING = 1e-9  # of the largest value


class Subjects:
    """Which samples belong together. Where none do, each sample is a subject, in its own place.

    Samples run along the last axis of all values.
    """

    def __init__(self, labels: np.ndarray) -> None:
        _, codes, self.sizes = np.unique(labels, return_inverse=True, return_counts=True)
        self.repeat = len(self.sizes) < len(labels)
        self.codes = codes if self.repeat else np.arange(len(labels))

    def sum(self, values: np.ndarray) -> np.ndarray:
        if not self.repeat:
            return values
        return (self._summing @ values.reshape(-1, len(self.codes)).T).T.reshape(*values.shape[:-1], len(self.sizes))

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.sum(values) / self.sizes

    def vary(self, values: np.ndarray) -> np.ndarray:
        """Tell for each subject whether its samples differ in `values`."""
        return self.sum(np.abs(values - self.mean(values)[..., self.codes])) > _ROUNDING * np.abs(values).max()

    @cached_property
    def _summing(self) -> sparse.csr_matrix:
        return summing_matrix(self.codes)


def summing_matrix(subjects: np.ndarray) -> sparse.csr_matrix:
    """Return the matrix that adds up each subject's samples; its rows are in the order of the subjects' codes."""
    codes = np.unique(subjects, return_inverse=True)[1]
    return sparse.csr_matrix((np.ones(len(codes)), (codes, np.arange(len(codes)))))
