"""Each subject's share of the evidence on a hypothesis, which is what the test of measures resamples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from q2_dbotu.stats.measures.constants import CLEARLY_SUBTRACTED
from q2_dbotu.stats.subjects import summing_matrix


@dataclass(frozen=True)
class Scores:
    """Efficient scores, subjects × tests. Each column is like a weighted mean of independent values.

    Attributes
    ----------
    values
        Their sum estimates how far the tested quantity is from its value under the hypothesis.
    shares
        Each subject's share of the information, and so of that sum's expected value.
    variances
        Each subject's share of the sum's variance, were the model right.
    leverages
        The share of a value's variance that estimating the other parameters takes away.
    sides
        −1 for a subject whose outcomes are subtracted, as those of a reference group are, and otherwise 1.
    subtracted, subtracted_shares
        The parts of `residuals` and of `shares` that come from subtracted samples, such as the first of each pair.
    """

    values: np.ndarray
    shares: np.ndarray
    variances: np.ndarray
    leverages: np.ndarray
    sides: np.ndarray
    subtracted: np.ndarray
    subtracted_shares: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        return cls(*map(np.hstack, zip(*(vars(each).values() for each in parts), strict=True)))

    @property
    def residuals(self) -> np.ndarray:
        """The values, were each hypothesis placed at its estimate."""
        return self.values - self.shares * self.values.sum(axis=0)

    @property
    def paired_shares(self) -> np.ndarray:
        """How far each test compares subjects with themselves: 1 for pairs, and 0 between groups of subjects."""
        return 2 * np.minimum(self.subtracted_shares, self.shares - self.subtracted_shares).sum(axis=0)

    def unpaired(self) -> "Scores":
        """Return the residuals as if each subject's added samples and its subtracted ones were two subjects."""
        values = np.vstack([self.residuals - self.subtracted, self.subtracted])
        shares = np.vstack([self.shares - self.subtracted_shares, self.subtracted_shares])
        sides, none = np.vstack([np.ones(self.sides.shape), -np.ones(self.sides.shape)]), np.zeros(values.shape)
        return Scores(values, shares, shares, none, sides, none, none)

    def take(self, tests: np.ndarray) -> "Scores":
        return Scores(*(each[:, tests] for each in vars(self).values()))

    def shifted(self, distances: np.ndarray) -> "Scores":
        """Return the scores, to first order, of hypotheses that lie lower by `distances`."""
        return replace(self, values=self.values + self.shares * distances)

    def among(self, subjects: np.ndarray, n_subjects: int) -> "Scores":
        """Return the scores as those of some `subjects` of a larger study, whose others say nothing."""
        padded = np.zeros((len(vars(self)), n_subjects, self.values.shape[1]))
        padded[:, subjects] = list(vars(self).values())
        return Scores(*padded)


def linear_scores(design: np.ndarray, outcomes: np.ndarray, subjects: np.ndarray) -> tuple[Scores, np.ndarray]:
    """Return the scores of the design's last coefficient by least squares, and the samples' weights, as a column."""
    basis, triangle = np.linalg.qr(design)
    nuisance, weights = basis[:, :-1], basis[:, -1:] / triangle[-1, -1]
    summing = summing_matrix(subjects)
    squares = summing @ weights**2
    taken = ((summing @ (weights * nuisance)) ** 2).sum(axis=1, keepdims=True)
    values = summing @ (weights * (outcomes - nuisance @ (nuisance.T @ outcomes)))
    negative = np.minimum(weights, 0)
    subtracted = summing @ (negative * (outcomes - basis @ (basis.T @ outcomes))), summing @ negative**2 / squares.sum()
    shares, leverages = squares / squares.sum(), taken / np.maximum(squares, 1e-12 * squares.sum())
    columns = np.broadcast_arrays(values, shares, shares, leverages, sides_of(summing @ weights, squares), *subtracted)
    return Scores(*columns), weights


def sides_of(sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Return each subject's side, from the sum of its samples' weights and that of their squares."""
    return np.where(sums < -CLEARLY_SUBTRACTED * np.sqrt(squares), -1.0, 1.0)
