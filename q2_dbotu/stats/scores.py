"""Each subject's share of the evidence on a hypothesis, which is what the wild bootstrap resamples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np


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
        Each subject's share of the sum's variance, were the model right and the samples independent.
    leverages
        The share of a value's variance that estimating the other parameters takes away.
    """

    values: np.ndarray
    shares: np.ndarray
    variances: np.ndarray
    leverages: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        return cls(*map(np.hstack, zip(*(vars(each).values() for each in parts), strict=True)))

    @property
    def effective_df(self) -> np.ndarray:
        """The effective number of subjects less two, as for two groups: few, if some have most of the samples.

        Flipping signs finds too much there, so no test of repeated samples is surer than Student's t with these.
        """
        return np.maximum(self.variances.sum(axis=0) ** 2 / (self.variances**2).sum(axis=0) - 2, 1)

    def take(self, tests: np.ndarray) -> "Scores":
        return Scores(*(each[:, tests] for each in vars(self).values()))

    def shifted(self, distances: np.ndarray) -> "Scores":
        """Return the scores, to first order, of hypotheses that lie lower by `distances`."""
        return replace(self, values=self.values + self.shares * distances)
