"""Whether labels go with other values more than chance would have it."""

import numpy as np
from scipy import linalg, special

from q2_dbotu.stats.subjects import summing_matrix

_NEGLIGIBLE = 1e-8  # of a column's length
_LEAST_SHARE = 0.1  # of the tested variation, for its part between or within subjects to be looked at
_PERMUTATIONS = 499


def basis_of(matrix: np.ndarray, given: np.ndarray | None = None) -> np.ndarray:
    """Return orthonormal columns for what `matrix` adds to the orthonormal columns `given`."""
    scaled = matrix / np.maximum(np.linalg.norm(matrix, axis=0), 1e-300)
    if given is not None:
        scaled = scaled - given @ (given.T @ scaled)
    if not scaled.size:
        return scaled[:, :0]
    vectors, lengths, _ = linalg.svd(scaled, full_matrices=False, check_finite=False)
    return vectors[:, lengths > _NEGLIGIBLE]


def sums_by(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the sums of each column of `values` for each code from zero up."""
    return np.array([np.bincount(codes, column) for column in values.T]).T


def chance_of_share(share: float, n_explaining: int, n_free: int, n_tested: int = 1) -> float:
    """Return the chance that `n_explaining` of `n_free` dimensions hold this share of the tested variance (Pillai)."""
    if not (n_tested and 0 < n_explaining < n_free):
        return 1.0
    unexplained = min(max(1 - share, 0), 1)
    return float(special.betainc(n_tested * (n_free - n_explaining) / 2, n_tested * n_explaining / 2, unexplained))


def intraclass_correlation(codes: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """Return how constant the `values` are within codes, 1 if wholly and about 0 by chance, and its p-value."""
    sizes, centred = np.bincount(codes), values - values.mean(axis=0)
    n, k, total = len(codes), np.count_nonzero(sizes), (centred**2).sum()
    if not (1 < k < n and total):
        return 0.0, 1.0
    share = float((sums_by(codes, centred) ** 2).sum(axis=1) @ (1 / np.maximum(sizes, 1)) / total)
    return 1 - (1 - share) * (n - 1) / (n - k), chance_of_share(share, k - 1, n - 1, values.shape[1])


def chance_of_imbalance(indicators: np.ndarray, tested: np.ndarray, given: np.ndarray, subjects: np.ndarray) -> float:
    """Return the p-value of the `indicators` going with `tested`, allowing for the columns `given` and for subjects.

    Subjects' means and the deviations from them are independent, so each is tested on its own degrees of freedom.
    """
    matrices = [np.column_stack([np.ones(len(given)), given]), indicators]
    matrices.append(basis_of(tested, basis_of(matrices[0])))
    n, n_subjects = len(subjects), int(subjects.max()) + 1
    strata = [(n, matrices)]
    if n_subjects < n:
        summing = summing_matrix(subjects)
        means = [summing @ each / np.bincount(subjects)[:, None] for each in matrices]
        within = [each - mean[subjects] for each, mean in zip(matrices, means, strict=True)]
        within = [
            each * (np.abs(each).max(axis=0) > _NEGLIGIBLE * np.abs(whole).max(axis=0))
            for each, whole in zip(within, matrices, strict=True)
        ]
        share = (within[2] ** 2).sum() / max(matrices[2].shape[1], 1)
        strata = [(n_subjects, means)] * bool(1 - share > _LEAST_SHARE)
        strata += [(n - n_subjects, within)] * bool(share > _LEAST_SHARE)
    chances = []
    for size, (known, labels, values) in strata:
        known = basis_of(known)
        labels, values = basis_of(labels, known), basis_of(values, known)
        share = ((labels.T @ values) ** 2).sum() / max(values.shape[1], 1)
        chances.append(chance_of_share(share, labels.shape[1], size - known.shape[1], values.shape[1]))
    return min(1.0, min(chances) * len(chances))


def are_alike(codes: np.ndarray, strata: np.ndarray, profiles: np.ndarray, known: np.ndarray, level: float) -> bool:
    """Tell whether rows that share a code are more alike than others of their stratum, by a test at this `level`.

    Residuals from the columns `known` are permuted and fitted again (Freedman and Lane 1983). The permutations stop
    once they have decided (Besag and Clifford 1991).
    """
    order = np.lexsort((codes, strata))
    strata = strata[order]
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1) | np.diff(strata, prepend=-1))
    weights = 1 / np.diff(starts, append=len(codes))
    basis = basis_of(np.hstack([strata[:, None] == np.unique(strata), known[order]]))

    def residuals(rows: np.ndarray) -> np.ndarray:
        left = rows - basis @ (basis.T @ rows)
        return left / np.maximum(np.linalg.norm(left, axis=0), _NEGLIGIBLE)

    def between(rows: np.ndarray) -> float:
        return float((np.add.reduceat(rows, starts) ** 2).sum(axis=1) @ weights)

    left, rng, n_larger = residuals(profiles[order]), np.random.default_rng(0), 0
    observed = between(left) * (1 - 1e-9)
    for _ in range(_PERMUTATIONS):
        n_larger += between(residuals(left[np.argsort(strata + rng.random(len(codes)))])) >= observed
        if n_larger + 1 > max(1, level * (_PERMUTATIONS + 1)):
            return False
    return True
