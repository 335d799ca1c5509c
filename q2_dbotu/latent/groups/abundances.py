"""Features as normalised log abundances, for models that take one number for each sample."""

import numpy as np
from scipy import sparse

from q2_dbotu.latent.groups.normalisation import normalise
from q2_dbotu.latent.groups.regression import Model
from q2_dbotu.stats.collinearity import independent_columns


def log_abundances(counts: sparse.spmatrix, features: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Return some features' log2 abundances, samples × features, measured as `compare_groups` measures them.

    Parameters
    ----------
    counts : samples × all features
        Every sample must have reads.
    features
        Positions among the columns of `counts`.
    design : samples × columns
        With the intercept. Differences in depth that go with it are thinned away, and each value is the exact mean
        over all thinnings.

    Notes
    -----
    A value is log2(count / size), where the size is the sample's reads times a robust mean of its prevalent
    features' ratios to their typical shares. An undetected feature counts as half a read in a typical sample.

    Examples
    --------
    Samples that differ only in depth have one value, the feature's share.

    >>> counts = sparse.csr_matrix([[100, 300], [200, 600], [300, 900]])
    >>> (2 ** log_abundances(counts, np.array([0]), np.ones((3, 1))).ravel()).round(2)
    array([0.25, 0.25, 0.25])
    """
    by_feature = sparse.csr_matrix(counts.T).astype(np.int64)
    by_feature.eliminate_zeros()
    columns = design[:, independent_columns(design)]
    normalisation = normalise(by_feature, Model.of(np.column_stack([np.ones(len(design)), columns])), columns.shape[1])
    return normalisation.logs(by_feature[np.asarray(features, dtype=int)].toarray()).T / np.log(2)
