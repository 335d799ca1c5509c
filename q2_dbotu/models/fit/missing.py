"""What missing outcomes take from a sample: precision, and information about the parameters.

With W = Ω⁻¹, a sample's observed outcomes have the precision W − K, padded with zeros. K = ΦᵀΦ has one row of Φ for
each missing outcome, and is the covariance of W e given the observed part of the residual e.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from q2_dbotu.models.setup.structure import Slopes, flip


class Patterns:
    """The distinct sets of missing outcomes in n × p data. Complete data have none.

    Attributes
    ----------
    rows, codes
        The incomplete samples, and the pattern of each.
    sizes
        The weight of the samples with each pattern.
    cells
        The sample, pattern and row of Φ of each missing value.
    pairs
        The pattern and the two rows of Φ of each pair of outcomes that are missing together.
    """

    def __init__(self, outcomes: np.ndarray, weights: np.ndarray) -> None:
        self.absent = np.isnan(outcomes)
        self.rows = np.flatnonzero(self.absent.any(axis=1))
        packed = np.packbits(self.absent[self.rows], axis=1).copy(order="C")
        _, firsts, codes = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
        most_first = np.argsort(-self.absent[self.rows[firsts]].sum(axis=1), kind="stable")
        masks, self.codes = self.absent[self.rows[firsts[most_first]]], np.argsort(most_first)[codes]
        self.sizes = np.bincount(self.codes, weights[self.rows])
        self._columns = np.argsort(~masks, axis=1, kind="stable")[:, : masks.sum(axis=1).max(initial=0)]
        self._filled = filled = np.take_along_axis(masks, self._columns, axis=1)
        places, slots = np.nonzero(filled[self.codes])
        self.cells = self.rows[places], self.codes[places], slots
        self.pairs = np.nonzero(np.triu(filled[:, :, None] & filled[:, None, :]))

    @property
    def n_terms(self) -> int:
        """The number of vectors that the missing information is a sum over."""
        return len(self.cells[0]) + len(self.pairs[0]) + self._columns.size

    def loss(self, precision: np.ndarray) -> "Loss":
        """Eliminate each pattern's missing outcomes from a batch of W, one at a time."""
        roots = precision[:, self._columns] * self._filled[:, :, None]
        log_determinants = np.zeros(len(precision))
        for slot, count in enumerate(self._filled.sum(axis=0)):
            left = roots[:, :count, slot:]  # the patterns that lack most come first
            shared = np.take_along_axis(left, self._columns[None, :count, slot, None, None], axis=3)
            pivots = np.sqrt(shared[:, :, 0])
            left[:, :, 0] /= pivots
            left[:, :, 1:] -= shared[:, :, 1:] * (left[:, :, 0] / pivots)[:, :, None]
            log_determinants += np.log(pivots[:, :, 0]) @ self.sizes[:count]
        return Loss(self, precision, roots, log_determinants)


@dataclass(frozen=True)
class Loss:
    """Φ (`roots`: batch × patterns × most missing × p), and ½ log(|Ω of the observed| / |Ω|) summed over samples."""

    patterns: Patterns
    precision: np.ndarray
    roots: np.ndarray
    log_determinants: np.ndarray

    @cached_property
    def _by_sample(self) -> np.ndarray:
        return self.roots[:, self.patterns.codes]

    def weigh(self, values: np.ndarray) -> np.ndarray:
        """Multiply each sample's row of `values` (batch × n × p) by the precision of its observed outcomes."""
        patterns = self.patterns
        weighted = values @ self.precision
        roots = self._by_sample
        lost = np.einsum("...mp,...p->...m", roots, values[:, patterns.rows])
        weighted[:, patterns.rows] -= np.einsum("...mp,...m->...p", roots, lost)
        return weighted

    def traces(self, matrices: np.ndarray) -> np.ndarray:
        """Return tr((W − K) A) for a batch of matrices A: batch × n."""
        patterns = self.patterns
        traces = (self.precision * matrices).sum(axis=(1, 2))[:, None].repeat(len(patterns.absent), axis=1)
        traces[:, patterns.rows] -= (self.roots @ matrices[:, None] * self.roots).sum(axis=(2, 3))[:, patterns.codes]
        return traces

    def precisions(self, rows: np.ndarray) -> np.ndarray:
        """Return W − K of some samples, for a batch of one."""
        roots = np.zeros((len(rows), *self.roots.shape[2:]))
        incomplete = self.patterns.absent[rows].any(axis=1)
        roots[incomplete] = self.roots[0, self.patterns.codes[np.searchsorted(self.patterns.rows, rows[incomplete])]]
        return self.precision - flip(roots) @ roots

    def total(self) -> np.ndarray:
        """Return the sum of K over the samples."""
        roots = self.roots * np.sqrt(self.patterns.sizes)[:, None, None]
        stacked = roots.reshape(len(roots), -1, roots.shape[-1])
        return flip(stacked) @ stacked

    def information(self, slopes: Slopes, weighted: np.ndarray, design: np.ndarray) -> np.ndarray:
        """Return the missing information between free cells (Louis 1982): the variance of the complete data's score.

        `weighted` are the residuals after `weigh`.
        """
        u, v, z = slopes
        batch, _, n_slots, p = self.roots.shape
        stacked = self.roots.reshape(batch, -1, p)
        rows, codes, slots = self.patterns.cells
        places = codes * n_slots + slots
        lost, seen = stacked[:, places], weighted[:, rows]
        linear = (lost @ u) * (seen @ v + design[rows] @ z) + (lost @ v) * (seen @ u)
        codes, first, second = self.patterns.pairs
        sizes = np.sqrt(self.patterns.sizes[codes] / (1 + (first == second)))[:, None]
        one, other = sizes * stacked[:, codes * n_slots + first], stacked[:, codes * n_slots + second]
        square = (one @ u) * (other @ v) + (one @ v) * (other @ u)
        return flip(linear) @ linear + flip(square) @ square
