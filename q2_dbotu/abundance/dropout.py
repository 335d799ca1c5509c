"""The fewest reads with which each feature is reported.

A denoiser reports a sequence only where it has enough reads to tell it from an error, and how many it needs depends on
the sequence. Thinning doesn't imitate that, so a feature near its limit would seem to be missing from shallow samples.
Thinned counts below the limit are therefore dropped too.
"""

import numpy as np

HIGHEST_LIMIT = 50  # DADA2 needs about this many reads to tell a variant from the errors of an abundant neighbour

_LOW_QUANTILE = 0.1


def lacks_small_counts(counts: np.ndarray) -> bool:
    """Tell whether a table's counts were denoised or filtered: plain sampling gives more ones than twos."""
    return bool(np.count_nonzero(counts == 1) <= np.count_nonzero(counts == 2))


def reporting_limits(counts: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Return a low quantile of each feature's counts (features × samples), where some samples lack it.

    The limit varies between samples, so the least count understates it. That matters only as far as samples are
    thinned: where none is, no count is dropped.
    """
    n_reported = np.count_nonzero(counts, axis=1)
    quantile = _LOW_QUANTILE * (1 - keep.min())
    places = counts.shape[1] - np.maximum(n_reported, 1) + (quantile * n_reported).astype(int)
    limits = np.clip(np.sort(counts, axis=1)[np.arange(len(counts)), places], 1, HIGHEST_LIMIT)
    return np.where(n_reported < counts.shape[1], limits, 1)
