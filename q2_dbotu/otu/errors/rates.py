"""How many errors and chimeras a source leaves, by their edits and by their reads against its own.

Rates are held in cells: error or chimera × bin of edits × bin of abundance. In the first bin of abundance, that of
single reads, a rate is per read of the source. In the others it is per source, and per unit of log reads.
"""

import numpy as np

from q2_dbotu.otu.errors.origins import Origins

EDIT_EDGES = np.append([0, 1, 2, 3], np.round(4 * 1.5 ** np.arange(22)))
_RATIOS = 4.0 ** (1.5 - np.arange(12))  # the middle of each bin: a feature's reads over its source's

# The priors, each worth one feature in its cell. They fall with the square of the edits, and fade above a ratio.
_SINGLE_ERRORS, _SINGLE_CHIMERAS = 0.01, 0.001
_ERRORS, _ERROR_RATIO = 1.0, 0.01
_CHIMERAS, _CHIMERA_RATIO = 0.1, 0.1
_CHIMERA_DECAY = 0.25  # a chimera that recurs falls faster, by this for each further edit, or any organism would be one


def edit_bins(n_edits: np.ndarray) -> np.ndarray:
    return np.searchsorted(EDIT_EDGES, n_edits, side="right") - 1


class Rates:
    """The cell of each origin, and the chances that the table gave each cell."""

    def __init__(self, origins: Origins, sources: np.ndarray, reads: np.ndarray) -> None:
        own, is_splice = reads[origins.feature], origins.second >= 0
        self._prior = _prior()
        cells = is_splice.astype(int), edit_bins(origins.n_edits), _ratio_bins(own, sources)
        self._cells = np.ravel_multi_index(cells, self._prior.shape)
        self._log_scales = np.log(np.where(own > 1, 1 / own, sources))
        distinct = reads[np.flatnonzero(np.bincount(origins.parent))], np.unique(sources[is_splice])
        self._exposures = np.array([_exposure(each, reads) for each in distinct])[:, None]

    def log_expected(self, weights: np.ndarray | None) -> np.ndarray:
        """Return the log of the artefacts expected with each origin's reads and bin of edits.

        Rates are the means of gamma posteriors, given each origin's chance of being one, or else the priors.
        """
        rates = self._prior
        if weights is not None:
            seen = np.bincount(self._cells, weights, rates.size).reshape(rates.shape)
            rates = (1 + seen) / (1 / rates + self._exposures)
        return np.log(rates).ravel()[self._cells] + self._log_scales


def _prior() -> np.ndarray:
    by_edits = (np.diff(EDIT_EDGES) / EDIT_EDGES[:-1].clip(1) ** 2)[:, None]
    errors = _ERRORS * by_edits / (1 + (_RATIOS / _ERROR_RATIO) ** 3)
    chimeras = _CHIMERAS * _CHIMERA_DECAY ** EDIT_EDGES[:-1, None].clip(max=100) / (1 + (_RATIOS / _CHIMERA_RATIO) ** 2)
    errors[:, :1], chimeras[:, :1] = _SINGLE_ERRORS * by_edits, _SINGLE_CHIMERAS * by_edits
    return np.array([errors, chimeras])


def _ratio_bins(own: np.ndarray, sources: np.ndarray) -> np.ndarray:
    return np.where(own > 1, np.clip(np.log2(sources / own) / 2 + 2, 1, len(_RATIOS) - 1).astype(int), 0)


def _exposure(sources: np.ndarray, reads: np.ndarray) -> np.ndarray:
    """Return the features that a rate of 1 would give in each bin of abundance, of those that the table would show."""
    counts = np.unique(np.round(max(2, reads[-1]) * 2 ** np.arange(0, 40, 0.25)))
    sizes, edges = np.histogram(np.log(sources), 40)
    bins = _ratio_bins(counts[:-1], np.exp((edges[1:] + edges[:-1]) / 2)[:, None])
    exposure = np.bincount(bins.ravel(), np.outer(sizes, np.diff(counts) / counts[:-1]).ravel(), len(_RATIOS))
    exposure[0] = reads.sum()
    return exposure
