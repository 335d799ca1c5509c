"""Sums and means over each subject's samples."""

import numpy as np
from scipy import sparse


def summing_matrix(subjects: np.ndarray) -> sparse.csr_matrix:
    """Return the matrix that adds up each subject's samples; its rows are in the order of the subjects' codes."""
    codes = np.unique(subjects, return_inverse=True)[1]
    return sparse.csr_matrix((np.ones(len(codes)), (codes, np.arange(len(codes)))))


def subject_means(values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Return for each row of `values` the mean of its subject's rows."""
    summing = summing_matrix(subjects)
    return (summing.T @ sparse.diags(1 / np.diff(summing.indptr))) @ (summing @ values)
