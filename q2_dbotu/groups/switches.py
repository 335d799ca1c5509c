"""The evidence that a feature is switched on: present at one end of the tested column, and absent at the other.

Among few subjects, rare features often split so by chance, and the score of presence can't tell them from a taxon with
thousands of reads in every treated mouse and none in any control. What sets that one apart is how few features are
as abundant and yet as patchy. No arrangement changes that, so the permutations stay valid.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

# A clean split then passes the usual threshold if its rivals would give one in under about 2% of arrangements.
_LOG_PRIOR = -2.0


@dataclass(frozen=True)
class Switches:
    """Each tested feature's log Bayes factor for a switch, less its squared score of presence."""

    offsets: np.ndarray

    @classmethod
    def of(cls, counts: sparse.csr_matrix, reads: np.ndarray, n_subjects: int, n_columns: int) -> "Switches":
        """Weigh features (the rows of `counts`) by their rivals: the patchy ones that are as abundant where present."""
        logs, n_seen = counts.astype(float), counts.getnnz(axis=1)
        logs.data = np.log(logs.data / reads[logs.indices])
        levels = (np.ravel(logs.sum(axis=1)) / np.maximum(n_seen, 1)).round(9)
        patchiness = 4 * n_seen * (len(reads) - n_seen) / len(reads) ** 2
        ranks = np.unique(-levels, return_inverse=True)[1]
        rivals = np.maximum(np.cumsum(np.bincount(ranks, patchiness))[ranks], 1)
        # A clean split has a squared score of about the df, and gains half of it. Each stray sample costs about 3.
        df = max(n_subjects - n_columns, n_subjects / 2)
        return cls(_LOG_PRIOR + np.log(len(rivals) / rivals) - df / 2)

    def log_bayes_factors(self, presence: np.ndarray, places: np.ndarray) -> np.ndarray:
        return presence**2 + self.offsets[places].astype(presence.dtype)
