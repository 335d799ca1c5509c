"""How many errors and chimeras a source leaves, by their edits and by their reads against its own.

Each artefact that a source can leave has a ratio to it, about which its reads vary by chance. Rates are held in
cells: error or chimera × bin of edits × ratio. A rate counts the artefacts of one source. But the first column stands
for the countless ones that are too unlikely to be seen twice, and counts them per read of the source.
"""

import numpy as np
from scipy.special import betainc, gammaln

from q2_dbotu.otu.errors.origins import Origins

EDIT_EDGES = np.append([0, 1, 2, 3], np.round(4 * 1.5 ** np.arange(22)))
RATIOS = 0.5 ** np.arange(20)
SHAPE = 10.0  # of a gamma distribution about each ratio, which fills the gaps between them
STEPS = 4  # reads are rounded to this many steps an octave, so that many origins share one calculation
_EDITS = EDIT_EDGES[:-1, None]

# The priors, each worth 1 / edits features in its cell. They fall with the square of the edits, and fade above a ratio,
# which for errors is the lower the more edits must recur together.
_SINGLE_ERRORS, _SINGLE_CHIMERAS = 0.01, 0.001
_ERRORS, _ERROR_RATIO = 4.0, 0.01
_CHIMERAS, _CHIMERA_RATIO = 0.07, 0.1
_CHIMERA_DECAY = 0.2  # a chimera that recurs falls faster, by this for each further edit, or any organism would be one
# What leaves far artefacts leaves nearer ones too, or a few distant relatives would vouch for each other. Rates fall
# steeply beyond this many edits, and as many more for each artefact in the bin before.
_EDITS_PER_NEARER, _STEEPNESS = 8, 10


def edit_bins(n_edits: np.ndarray) -> np.ndarray:
    return np.searchsorted(EDIT_EDGES, n_edits, side="right") - 1


class Rates:
    """The rates as learnt so far. Origins that are alike in kind, edits, reads and source make one case."""

    def __init__(self, origins: Origins, sources: np.ndarray, reads: np.ndarray) -> None:
        is_splice = origins.second >= 0
        self._rates = self._prior = prior_rates()
        rows, own, steps = (
            is_splice * len(_EDITS) + edit_bins(origins.n_edits),
            _steps(reads[origins.feature]),
            _steps(sources),
        )
        _, firsts, self._case_of = np.unique((own * 1024 + steps) * 64 + rows, return_index=True, return_inverse=True)
        self._rows = rows[firsts]
        self._chances = _chances(np.round(2 ** (own[firsts] / STEPS)), 2 ** (steps[firsts] / STEPS))
        distinct = reads[np.flatnonzero(np.bincount(origins.parent))], np.unique(sources[is_splice])
        self._exposures = np.array([_exposure(each, reads) for each in distinct])[:, None]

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
        doubts = (_EDITS / (_EDITS_PER_NEARER * (1 + nearer))) ** _STEEPNESS
        self._rates = (worth + seen) / (worth / (level * self._prior) + self._exposures) / (1 + doubts)

    def _expected(self) -> np.ndarray:
        return self._rates.reshape(-1, self._rates.shape[2])[self._rows] * self._chances + np.finfo(float).tiny


def prior_rates() -> np.ndarray:
    by_edits = np.diff(EDIT_EDGES)[:, None] / _EDITS.clip(1) ** 2
    errors = _ERRORS * by_edits / (1 + (RATIOS * np.sqrt(_EDITS.clip(1)) / _ERROR_RATIO) ** 4)
    chimeras = _CHIMERAS * _CHIMERA_DECAY ** _EDITS.clip(max=100) / (1 + (RATIOS / _CHIMERA_RATIO) ** 2)
    return np.dstack([[_SINGLE_ERRORS * by_edits, _SINGLE_CHIMERAS * by_edits], [errors, chimeras]])


def _steps(reads: np.ndarray) -> np.ndarray:
    return np.round(STEPS * np.log2(reads)).astype(int)


def _chances(own: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Return the features with just these reads that a rate of 1 would give: at a ratio, a negative binomial chance."""
    own, odds = own[:, None], np.outer(sources, RATIOS / SHAPE)
    ways = gammaln(own + SHAPE) - gammaln(own + 1) - gammaln(SHAPE)
    return np.hstack([(own == 1) * sources[:, None], np.exp(ways - own * np.log1p(1 / odds) - SHAPE * np.log1p(odds))])


def _exposure(sources: np.ndarray, reads: np.ndarray) -> np.ndarray:
    """Return the features that a rate of 1 would give in each column, with at least the reads of the table's rarest."""
    steps, sizes = np.unique(_steps(sources), return_counts=True)
    odds = np.outer(2 ** (steps / STEPS), RATIOS / SHAPE)
    return np.append(reads.sum() * (reads[-1] == 1), sizes @ betainc(reads[-1], SHAPE, odds / (1 + odds)))
