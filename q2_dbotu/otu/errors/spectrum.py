"""Which edits are usual: their places and their kinds. Errors have one such spectrum, and organisms another."""

from functools import cached_property

import numpy as np
import scipy.sparse

from q2_dbotu.otu.errors import constants
from q2_dbotu.otu.errors.origins import Origins
from q2_dbotu.sequences.alignment import CHANGES, PER_POSITION


class Edits:
    """The edits of each origin."""

    def __init__(self, origins: Origins, lengths: np.ndarray) -> None:
        """`lengths` are those of each origin's feature."""
        self._origins, self._lengths = origins, lengths

    @cached_property
    def _sites(self) -> int:
        """Most sequences have a site at each place. Further ones are counted from the start again."""
        return min(int(np.median(self._lengths)) if len(self._lengths) else 1, constants.MAX_SITES)

    @cached_property
    def _matrix(self) -> scipy.sparse.csr_matrix:
        origins, cells = self._origins, self._sites * PER_POSITION
        columns = origins.edits % cells + np.repeat(origins.feature % constants.FOLDS * cells, origins.n_edits)
        return scipy.sparse.csr_matrix(
            (np.ones(len(columns)), columns, np.append(0, np.cumsum(origins.n_edits))),
            shape=(len(origins.feature), constants.FOLDS * cells),
        )

    def log_chances(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Learn a spectrum from the origins, so weighted, and return the log chance of each one's edits in two parts.

        The first is that of their kinds. The second is what their sites add, which is 0 if all sites are alike.
        """
        if not weights.any():
            totals = np.append(0, np.cumsum(np.log(constants.USUAL_CHANGES)[self._origins.edits % CHANGES]))
            return np.diff(totals[np.cumsum(self._origins.n_edits)], prepend=0), weights
        counts = (weights @ self._matrix).reshape(constants.FOLDS, self._sites, 4, CHANGES)
        counts = counts.sum(axis=0) - counts
        changes = np.einsum("fsbc->fc", counts) + constants.CHANGES_PRIOR * constants.USUAL_CHANGES
        changes = (changes / changes.sum(axis=1, keepdims=True))[:, None, None]
        by_base = counts @ np.ones((CHANGES, 1))
        by_site = np.einsum("fsbc->fs", by_base)[..., None, None] + constants.SITE_PRIOR
        scales = by_site / by_site.mean(axis=1, keepdims=True) / (by_base + constants.SITE_CHANGES_PRIOR)
        sites = np.log((counts / changes + constants.SITE_CHANGES_PRIOR) * scales)
        return self._matrix @ np.broadcast_to(np.log(changes), sites.shape).ravel(), self._matrix @ sites.ravel()
