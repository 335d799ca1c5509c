"""How many errors and chimeras a source leaves, by their edits and by their reads against its own.

Each artefact that a source can leave has a ratio to it, about which its reads vary by chance. Rates are held in
cells: error or chimera × bin of edits × ratio. A rate counts the artefacts of one source. But the first column stands
for the countless ones that are too unlikely to be seen twice, and counts them per read of the source.
"""

from functools import cached_property

import numpy as np
from scipy.special import betainc, gammaln

from q2_dbotu.otu.errors import constants
from q2_dbotu.otu.errors.origins import Origins

_EDITS = constants.EDIT_EDGES[:-1, None]


def edit_bins(n_edits: np.ndarray) -> np.ndarray:
    return np.searchsorted(constants.EDIT_EDGES, n_edits, side="right") - 1


class Rates:
    """The rates as learnt so far. Origins that are alike in kind, edits, reads and source make one case."""

    def __init__(self, origins: Origins, sources: np.ndarray, reads: np.ndarray) -> None:
        is_splice = origins.second >= 0
        self._rates = self._prior = prior_rates()
        rows, own, theirs = (
            is_splice * len(_EDITS) + edit_bins(origins.n_edits),
            steps(reads[origins.feature]),
            steps(sources),
        )
        _, firsts, self._case_of = np.unique((own * 1024 + theirs) * 64 + rows, return_index=True, return_inverse=True)
        self._rows = rows[firsts]
        self._chances = _chances(
            np.round(2 ** (own[firsts] / constants.STEPS)), 2 ** (theirs[firsts] / constants.STEPS)
        )
        self._reads, self._parents, self._splice_sources = reads, origins.parent, sources[is_splice]

    @cached_property
    def _exposures(self) -> np.ndarray:
        distinct = self._reads[np.flatnonzero(np.bincount(self._parents))], np.unique(self._splice_sources)
        return np.array([_exposure(each, self._reads) for each in distinct])[:, None]

    def log_expected(self) -> np.ndarray:
        """Return the log of the artefacts expected with each origin's reads and bin of edits."""
        return np.log(self._expected().sum(axis=1))[self._case_of]

    def learn(self, weights: np.ndarray, level: float) -> None:
        """Take the means of the rates' gamma posteriors, given each origin's chance of being an artefact's.

        The priors' means are multiplied by `level`.
        """
        expected, shape = self._expected(), self._prior.shape
        shares = expected / expected.sum(axis=1, keepdims=True) * np.bincount(self._case_of, weights)[:, None]
        cells = self._rows[:, None] * shape[2] + np.arange(shape[2])
        seen = np.bincount(cells.ravel(), shares.ravel(), self._prior.size).reshape(shape)
        nearer, worth = np.pad(seen.sum(axis=2), ((0, 0), (1, 0)))[:, :-1, None], 1 / _EDITS.clip(1)
        doubts = (_EDITS / (constants.EDITS_PER_NEARER * (1 + nearer))) ** constants.STEEPNESS
        self._rates = (worth + seen) / (worth / (level * self._prior) + self._exposures) / (1 + doubts)

    def _expected(self) -> np.ndarray:
        return self._rates.reshape(-1, self._rates.shape[2])[self._rows] * self._chances + np.finfo(float).tiny


def prior_rates() -> np.ndarray:
    by_edits = np.diff(constants.EDIT_EDGES)[:, None] / _EDITS.clip(1) ** 2
    errors = (
        constants.ERRORS * by_edits / (1 + (constants.RATIOS * np.sqrt(_EDITS.clip(1)) / constants.ERROR_RATIO) ** 4)
    )
    chimeras = (
        constants.CHIMERAS
        * constants.CHIMERA_DECAY ** _EDITS.clip(max=100)
        / (1 + (constants.RATIOS / constants.CHIMERA_RATIO) ** 2)
    )
    return np.dstack([[constants.SINGLE_ERRORS * by_edits, constants.SINGLE_CHIMERAS * by_edits], [errors, chimeras]])


def steps(reads: np.ndarray) -> np.ndarray:
    return np.round(constants.STEPS * np.log2(reads)).astype(int)


def count_chances(counts: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Return the negative binomial chance of each count under each of its row of means."""
    counts, shape = counts[:, None], constants.SHAPE
    ways = gammaln(counts + shape) - gammaln(counts + 1) - gammaln(shape)
    return np.exp(ways - counts * np.log1p(shape / means) - shape * np.log1p(means / shape))


def _chances(own: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Return the features with just these reads that a rate of 1 would give in each column."""
    return np.column_stack([(own == 1) * sources, count_chances(own, np.outer(sources, constants.RATIOS))])


def _exposure(sources: np.ndarray, reads: np.ndarray) -> np.ndarray:
    """Return the features that a rate of 1 would give in each column, with at least the reads of the table's rarest."""
    rounded, sizes = np.unique(steps(sources), return_counts=True)
    odds = np.outer(2 ** (rounded / constants.STEPS), constants.RATIOS / constants.SHAPE)
    return np.append(reads.sum() * (reads[-1] == 1), sizes @ betainc(reads[-1], constants.SHAPE, odds / (1 + odds)))
