"""A test of one coefficient that survives unequal spread and repeated samples.

The standard error is the cluster-robust CR2 of Bell and McCaffrey (2002), which is Welch's for two groups. The wild
bootstrap flips the sign of each subject's null-model residuals, in all outcomes at once, and so keeps both every
subject's own spread and the outcomes' correlation.
"""

import numpy as np

from q2_dbotu.stats.subjects import summing_matrix

FEWEST_SUBJECTS = 6  # with fewer, the signs have under 20 patterns, and no p-value reaches 0.05

_FULL_LEVERAGE = 1e-9


class RobustFit:
    """The coefficient of `tested` (n) given `nuisance` (n × k, independent columns) in each of `outcomes` (n × p).

    Attributes
    ----------
    estimates, standard_errors, statistics : p
    df
        Satterthwaite's degrees of freedom, were the errors independent and alike.
    weights : n
        The estimates are ``weights @ outcomes``.
    subjects
        The distinct codes of the subjects given, which are the columns of the signs that `null_statistics` reads.
    """

    def __init__(self, outcomes: np.ndarray, tested: np.ndarray, nuisance: np.ndarray, subjects: np.ndarray) -> None:
        basis, triangle = np.linalg.qr(np.column_stack([nuisance, tested]))
        summing = summing_matrix(subjects)
        self.subjects = np.unique(subjects)
        self.weights = basis[:, -1] / triangle[-1, -1]
        inflated = leverage_corrected(self.weights[:, None], basis, subjects)
        self.estimates = self.weights @ outcomes
        scores = summing @ (inflated * (outcomes - basis @ (basis.T @ outcomes)))
        self.standard_errors = np.sqrt((scores**2).sum(axis=0))
        self.statistics = _ratio(self.estimates, self.standard_errors)

        self._pull = summing @ (inflated * basis)
        own, shared = summing @ inflated[:, 0] ** 2, (self._pull**2).sum(axis=1)
        squares = own @ own - 2 * own @ shared + ((self._pull.T @ self._pull) ** 2).sum()
        self.df = float((own - shared).sum() ** 2 / squares) if squares > 0 else 0.0

        null_basis = basis[:, :-1]
        residuals = leverage_corrected(outcomes - null_basis @ (null_basis.T @ outcomes), null_basis, subjects)
        self._scale = triangle[-1, -1]
        self._scores = summing @ (inflated * residuals)
        self._effects = np.array([summing @ (column[:, None] * residuals) for column in basis.T])

    @property
    def cells_per_resample(self) -> int:
        return 3 * self._effects.shape[0] * self._effects.shape[2] + len(self.subjects)

    def null_statistics(self, signs: np.ndarray) -> np.ndarray:
        """Return the t statistics, resamples × p, under `signs`: resamples × all subjects of the study.

        Giving every contrast of a family the same signs keeps their correlation.
        """
        signs = signs[:, self.subjects]
        effects = signs @ self._effects
        # A subject's score is its flipped one less the refit's pull on it. The square is expanded, so that no array
        # is resamples × subjects × outcomes.
        crossed = (signs * self._pull.T[:, None]) @ self._scores
        pulled = np.tensordot(self._pull.T @ self._pull, effects, axes=1)
        variances = (self._scores**2).sum(axis=0) + (effects * (pulled - 2 * crossed)).sum(axis=0)
        return _ratio(effects[-1] / self._scale, np.sqrt(np.maximum(variances, 0)))


def leverage_corrected(values: np.ndarray, basis: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Multiply each subject's rows of `values` by (I − H)^(−1/2), where H is its block of the hat matrix of `basis`.

    Directions that the fit reproduces exactly have no residual, and are left out.
    """
    _, codes, sizes = np.unique(subjects, return_inverse=True, return_counts=True)
    by_subject = np.argsort(codes, kind="stable")
    corrected = np.array(values, dtype=float)
    for size in np.unique(sizes):
        rows = by_subject[sizes[codes[by_subject]] == size].reshape(-1, size)
        vectors, roots, _ = np.linalg.svd(basis[rows], full_matrices=False)
        left = 1 - roots**2
        gains = (left > _FULL_LEVERAGE) / np.sqrt(np.maximum(left, _FULL_LEVERAGE)) - 1
        corrected[rows] += (vectors * gains[:, None]) @ (vectors.transpose(0, 2, 1) @ values[rows])
    return corrected


def _ratio(estimates: np.ndarray, errors: np.ndarray) -> np.ndarray:
    return np.divide(estimates, errors, out=np.zeros_like(estimates), where=errors > 0)
