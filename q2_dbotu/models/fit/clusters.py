"""Cluster-robust standard errors: the samples of one subject may be related in any way."""

from dataclasses import dataclass

import numpy as np

from q2_dbotu.models.fit.estimates import Estimates
from q2_dbotu.models.fit.likelihood import Likelihood, information_by_cell
from q2_dbotu.models.fit.matrices import square_root
from q2_dbotu.models.setup.structure import flip
from q2_dbotu.stats.resampling import chunk_sizes
from q2_dbotu.stats.subjects import summing_matrix

_FULL_LEVERAGE = 1e-7


@dataclass(frozen=True)
class ClusteredEstimates(Estimates):
    """Bell and McCaffrey's (2002) CR2. Each subject's share of the information has `leverages` along its `axes`.

    The axes are in coordinates that make the whole information the identity: `root` takes a contrast there.
    """

    root: np.ndarray
    leverages: np.ndarray
    axes: np.ndarray

    def df(self, contrasts: np.ndarray) -> np.ndarray:
        """Return Satterthwaite's degrees of freedom of each contrast's variance, were the samples independent."""
        gains = _gains(self.leverages)
        df = []
        for direction in contrasts @ self.root:
            along = direction @ self.axes
            own = (self.leverages * (gains > 0) * along**2).sum(axis=1)
            pulls = np.einsum("gij,gj->gi", self.axes, self.leverages * gains * along)
            crossed = ((pulls.T @ pulls) ** 2).sum() - ((pulls**2).sum(axis=1) ** 2).sum()
            df.append(own.sum() ** 2 / max(own @ own + crossed, 1e-300))
        return np.maximum(df, 1)


def plain_sandwich(likelihood: Likelihood, bread: Estimates, subjects: np.ndarray) -> Estimates:
    """Return the sandwich of G subjects, times G / (G − 1) as in lavaan."""
    influences = _subject_scores(likelihood, bread.theta, subjects) @ bread.covariance
    n_subjects = len(influences)
    return Estimates(bread.theta, influences.T @ influences * n_subjects / (n_subjects - 1), bread.undetermined)


def corrected_sandwich(
    likelihood: Likelihood, bread: Estimates, theta: np.ndarray, subjects: np.ndarray
) -> ClusteredEstimates:
    """Undo the fit's pull on each subject's score, by (I − leverage)^(−½). `theta` is passed on as the estimate."""
    root = square_root(bread.covariance)
    leverages, axes = np.linalg.eigh(root.T @ _subject_information(likelihood, bread.theta, subjects) @ root)
    along = np.einsum("gij,gi->gj", axes, _subject_scores(likelihood, bread.theta, subjects) @ root)
    influences = np.einsum("gij,gj->gi", axes, _gains(leverages) * along) @ root.T
    return ClusteredEstimates(theta, influences.T @ influences, bread.undetermined, root, leverages, axes)


def _gains(leverages: np.ndarray) -> np.ndarray:
    """A direction that one subject alone determines has no residual, and is left out."""
    return (leverages < 1 - _FULL_LEVERAGE) / np.sqrt(np.maximum(1 - leverages, _FULL_LEVERAGE))


def _subject_scores(likelihood: Likelihood, theta: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    structure = likelihood.structure
    point = structure.at(theta[None])
    (u,), (v,), (z,) = structure.slopes(point)
    loss, (weighted,) = likelihood.residuals(point)
    scores = (weighted @ u) * (weighted @ v + likelihood.design @ z) - (loss.precision[0] @ u * v).sum(axis=0)
    scores[loss.patterns.rows] += ((loss.roots[0] @ u) * (loss.roots[0] @ v)).sum(axis=1)[loss.patterns.codes]
    return summing_matrix(subjects) @ structure.pool(scores)


def _subject_information(likelihood: Likelihood, theta: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    structure, n = likelihood.structure, len(subjects)
    point = structure.at(theta[None])
    slopes, (loss, _) = structure.slopes(point), likelihood.residuals(point)
    information = np.zeros((subjects.max() + 1, structure.n_parameters, structure.n_parameters))
    for rows in np.array_split(np.arange(n), len(chunk_sizes(n, 4 * len(structure.owners) ** 2))):
        covariates = likelihood.design[rows, None]
        by_cell = information_by_cell(slopes, loss.precisions(rows), flip(covariates) @ covariates)
        summed = summing_matrix(subjects[rows]) @ structure.pool_both(by_cell).reshape(len(rows), -1)
        information[np.unique(subjects[rows])] += summed.reshape(-1, *information.shape[1:])
    return information
