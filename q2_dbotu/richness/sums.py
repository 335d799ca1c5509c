"""The four sums over a library's features from which its richness and its Hill numbers follow."""

import numpy as np
from scipy.special import xlogy

FEATURES, READS, LOGS, PAIRS = range(4)

# ln(1 + x) is the integral of (1 − exp(−sx))·exp(−s) over ln s, which the trapezoid rule gets to six digits.
_STEP = 0.6
_NODES = np.exp(np.arange(-17, 3, _STEP))
_WEIGHTS = _STEP * np.exp(-_NODES)


def terms(counts: np.ndarray) -> np.ndarray:
    """Return what a feature of k reads adds to each sum, along a new first axis: 1, k, k·ln k and k·(k − 1)."""
    counts = np.asarray(counts, dtype=float)
    return np.array([counts > 0, counts, xlogy(counts, counts), counts * (counts - 1)])


def mean_log_after(mean: np.ndarray, success: np.ndarray | float) -> np.ndarray:
    """Return E ln(1 + X) for a binomial X with this mean and chance of success. It is Poisson as that nears 0."""
    success = np.clip(success, 1e-9, 1 - 1e-9)
    # For large means the series is as good, and far cheaper.
    result = np.log1p(mean) - mean * (1 - success) / (2 * (1 + mean) ** 2)
    is_small = mean < 30
    chance = np.broadcast_to(success, mean.shape)[is_small][:, None]
    log_generating = mean[is_small][:, None] / chance * np.log1p(chance * np.expm1(-_NODES))
    result[is_small] = -np.expm1(log_generating) @ _WEIGHTS
    return result


def log_hill_numbers(sums: np.ndarray) -> np.ndarray:
    """Return the logs of the Hill numbers of orders 1 and 2, along the first axis."""
    reads = np.maximum(sums[READS], 1e-9)
    log_reads = np.log(reads)
    return np.array([log_reads - sums[LOGS] / reads, 2 * log_reads - np.log(np.maximum(sums[PAIRS], 0) + reads)])
