"""Features as normalised log abundances, for models that take one number for each sample."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from q2_dbotu.abundance.normalisation import Normalisation, normalise
from q2_dbotu.abundance.thinning import Thinning
from q2_dbotu.stats.collinearity import independent_columns
from q2_dbotu.stats.regression import LinearModel
from q2_dbotu.stats.subjects import Subjects


def log_abundances(
    counts: sparse.spmatrix, features: np.ndarray, design: np.ndarray, subjects: np.ndarray | None = None
) -> tuple[np.ndarray, bool]:
    """Return some features' log2 abundances, samples × features, and whether they are plain shares of all reads.

    They are measured as `compare_groups` measures them.

    Parameters
    ----------
    counts : samples × all features
        Every sample must have reads.
    features
        Positions among the columns of `counts`.
    design : samples × columns
        With the intercept. Differences in depth that go with it are thinned away, and each value is the exact mean
        over all thinnings.
    subjects
        Whose sample each is. Otherwise the chance differences between subjects would pass for changes in all features.

    Notes
    -----
    A value is log2(count / size), where the size is the sample's reads times a robust mean of its prevalent
    features' ratios to their typical shares. An undetected feature counts as half a read in a typical sample. A
    sample that is alone in its group has no say in the sizes or the thinning of the others.

    Examples
    --------
    Samples that differ only in depth have one value, the feature's share.

    >>> counts = sparse.csr_matrix([[100, 300], [200, 600], [300, 900]])
    >>> (2 ** log_abundances(counts, np.array([0]), np.ones((3, 1)))[0].ravel()).round(2)
    array([0.25, 0.25, 0.25])
    """
    by_feature = sparse.csr_matrix(counts.T).astype(np.int64)
    by_feature.eliminate_zeros()
    subjects = np.arange(len(design)) if subjects is None else subjects
    normalisation = _normalise_without_lone_samples(by_feature, design, subjects)
    logs = normalisation.logs(by_feature[np.asarray(features, dtype=int)].toarray())
    return logs.T / np.log(2), normalisation.by_shares


def _normalise_without_lone_samples(
    counts: sparse.csr_matrix, design: np.ndarray, subjects: np.ndarray
) -> Normalisation:
    """A mock community or a blank has few reads of the references, and all samples would be thinned to those."""
    is_lone = np.isclose(_model(design).leverages, 1)
    used = ~is_lone | is_lone.all()
    normalisation = normalise(counts[:, used], _model(design[used], Subjects(subjects[used])))
    own, totals = normalisation.thinning, np.log(np.ravel(counts.sum(axis=0)))
    sizes = totals + np.median(own.sizes - totals[used])
    targets = np.minimum(sizes, np.median(own.targets))
    sizes[used], targets[used] = own.sizes, own.targets
    return replace(normalisation, thinning=Thinning(sizes, targets))


def _model(design: np.ndarray, subjects: Subjects | None = None) -> LinearModel:
    columns = design[:, independent_columns(design)]
    return LinearModel.of(np.column_stack([np.ones(len(design)), columns]), subjects, columns.shape[1])
