"""Which edits are usual: their places and their kinds. Errors have one such spectrum, and organisms another."""

import numpy as np
import scipy.sparse

from q2_dbotu.otu.errors.origins import Origins
from q2_dbotu.sequences.alignment import CHANGES, PER_POSITION

_FOLDS = 5  # a feature is judged by the edits of the other folds, or its own would vouch for it
_MAX_SITES = 512  # further on, indels have shifted a gene's sites too far to compare
_USUAL_CHANGES = np.array([0.03, 0.2, 0.2, 0.54, 0.03])  # homopolymer, transversions, transition, other indel
# The edits that it takes to outweigh the prior: of the table's changes, of a site, and of the changes at a site.
_CHANGES_PRIOR, _SITE_PRIOR, _SITE_CHANGES_PRIOR = 300.0, 10.0, 20.0


class Edits:
    """The edits of each origin."""

    def __init__(self, origins: Origins, lengths: np.ndarray) -> None:
        """`lengths` are those of each origin's feature."""
        # Most sequences have a site at each place. Further ones are counted from the start again.
        self._sites = min(int(np.median(lengths)) if len(lengths) else 1, _MAX_SITES)
        cells = self._sites * PER_POSITION
        columns = origins.edits % cells + np.repeat(origins.feature % _FOLDS * cells, origins.n_edits)
        self._matrix = scipy.sparse.csr_matrix(
            (np.ones(len(columns)), columns, np.append(0, np.cumsum(origins.n_edits))),
            shape=(len(origins.feature), _FOLDS * cells),
        )

    def log_chances(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Learn a spectrum from the origins, so weighted, and return the log chance of each one's edits in two parts.

        The first is that of their kinds. The second is what their sites add, which is 0 if all sites are alike.
        """
        counts = (self._matrix.T @ weights).reshape(_FOLDS, self._sites, 4, CHANGES)
        counts = counts.sum(axis=0) - counts
        changes = counts.sum(axis=(1, 2), keepdims=True) + _CHANGES_PRIOR * _USUAL_CHANGES
        changes /= changes.sum(axis=3, keepdims=True)
        by_base = counts.sum(axis=3, keepdims=True)
        by_site = by_base.sum(axis=2, keepdims=True) + _SITE_PRIOR
        local = (counts / changes + _SITE_CHANGES_PRIOR) / (by_base + _SITE_CHANGES_PRIOR)
        sites = np.log(local * by_site / by_site.mean(axis=1, keepdims=True))
        return self._matrix @ np.broadcast_to(np.log(changes), sites.shape).ravel(), self._matrix @ sites.ravel()
