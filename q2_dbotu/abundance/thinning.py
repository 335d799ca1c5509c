"""Thinning away the differences in depth that go with the design.

A thinning keeps each read with some chance, so that a count k becomes X ~ Binomial(k, keep). Samples that were
sequenced to different depths then show a feature equally often. Arrays are features × samples, and a size is the
logarithm of a sample's effective number of reads.

A denoiser reports a sequence only where it has enough reads to tell it from an error, and how many it needs depends on
the sequence. Thinning doesn't imitate that, so a feature near its limit would seem to be missing from shallow samples.
Thinned counts below the limit are therefore dropped too.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from q2_dbotu.abundance import constants
from q2_dbotu.stats.regression import TINY, LinearModel

_GRID_POINTS = 65
_CELLS_AT_ONCE = 2**12


@dataclass(frozen=True)
class Detections:
    """Each count's chance of being detected and, summed over those cases, its log abundance and the square of that."""

    chances: np.ndarray
    logs: np.ndarray
    squares: np.ndarray

    def filled(self, floors: np.ndarray) -> np.ndarray:
        """Return the mean log abundances, where a count that is not detected has its floor."""
        return self.logs + (1 - self.chances) * floors

    def less(self, offsets: np.ndarray) -> "Detections":
        """Subtract something from each log abundance."""
        chances, logs = self.chances, self.logs
        return Detections(chances, logs - chances * offsets, self.squares - 2 * logs * offsets + chances * offsets**2)

    def noise(self, centres: np.ndarray) -> np.ndarray:
        """Return the variance over thinnings of (log abundance − centre), which is zero where undetected."""
        second = self.squares - 2 * centres * self.logs + centres**2 * self.chances
        return np.maximum(second - (self.logs - centres * self.chances) ** 2, 0)


@dataclass(frozen=True)
class Thinning:
    """Each sample's size, and its size once thinned."""

    sizes: np.ndarray
    targets: np.ndarray

    @property
    def keep(self) -> np.ndarray:
        return np.exp(self.targets - self.sizes)

    def averaged(self, counts: np.ndarray, limits: np.ndarray) -> Detections:
        """Return the means over all thinnings. A feature is detected where it has at least its limit of reads."""
        chances, logs, squares = _as_seen(counts, limits)
        cells = np.nonzero((chances > 0) & (self.keep < 1))
        chances[cells], logs[cells], squares[cells] = _moments(counts[cells], self.keep[cells[1]], limits[cells[0]])
        return Detections(chances, logs, squares).less(self.targets)

    def drawn(self, counts: np.ndarray, limits: np.ndarray, rng: np.random.Generator) -> Detections:
        """Return one thinning at random."""
        thinned, cells = counts.copy(), np.nonzero((counts > 0) & (self.keep < 1))
        thinned[cells] = rng.binomial(counts[cells], self.keep[cells[1]])
        return Detections(*_as_seen(thinned, limits)).less(self.targets)

    def responses(self, detections: Detections) -> np.ndarray:
        """Return about what share of a change in each feature's abundance shows in its log counts where detected.

        A rare feature has one read wherever it is seen, however it changes. For Poisson counts, the share is close to
        one less the inverse of their geometric mean.
        """
        chances = detections.chances
        return -np.expm1(-(detections.logs.sum(axis=1) + chances @ self.targets) / (chances.sum(axis=1) + TINY))


def plan_thinning(sizes: np.ndarray, model: LinearModel) -> Thinning:
    """Bring each sample to the size that it would have had at the design's least favourable point.

    Both the mean and the spread of the sizes may follow the design. The rest of their variation is kept, since
    thinning all samples to the shallowest loses up to a third of the findings.
    """
    means = _shrunk_fit(model, sizes)
    deviations = np.abs(sizes - means)
    spreads = np.maximum(_shrunk_fit(model, deviations), constants.LEAST_SPREAD * deviations.mean() + TINY)
    standings = (sizes - means) / spreads
    grid = np.linspace(standings.min(), standings.max(), _GRID_POINTS)
    targets = np.maximum(np.interp(standings, grid, (means + np.outer(grid, spreads)).min(axis=1)), sizes.min())
    return Thinning(sizes, np.where(targets < sizes - constants.NEGLIGIBLE, targets, sizes))


def prevalences(counts: sparse.csr_matrix, keep: np.ndarray) -> np.ndarray:
    """Return the share of samples that are expected to show each feature after thinning."""
    chances = 1 - (1 - keep[counts.indices]) ** counts.data
    return np.ravel(sparse.csr_matrix((chances, counts.indices, counts.indptr), counts.shape).mean(axis=1))


def lacks_small_counts(counts: np.ndarray) -> bool:
    """Tell whether a table's counts were denoised or filtered: plain sampling gives more ones than twos."""
    return bool(np.count_nonzero(counts == 1) <= np.count_nonzero(counts == 2))


def reporting_limits(counts: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Return a low quantile of each feature's counts (features × samples), where some samples lack it.

    The limit varies between samples, so the least count understates it. That matters only as far as samples are
    thinned: where none is, no count is dropped.
    """
    n_reported = np.count_nonzero(counts, axis=1)
    quantile = constants.LIMIT_QUANTILE * (1 - keep.min())
    places = counts.shape[1] - np.maximum(n_reported, 1) + (quantile * n_reported).astype(int)
    limits = np.clip(np.sort(counts, axis=1)[np.arange(len(counts)), places], 1, constants.HIGHEST_LIMIT)
    return np.where(n_reported < counts.shape[1], limits, 1)


def _shrunk_fit(model: LinearModel, values: np.ndarray) -> np.ndarray:
    """Return a least-squares fit, shrunk by its F statistic. The tested term has its own, lest others dilute it."""
    (n_samples, n_columns), n_tested = model.design.shape, min(model.n_tested, model.design.shape[1] - 1)
    others, tested = (
        part @ (values @ part) for part in np.split(model.basis[:, 1:], [n_columns - 1 - n_tested], axis=1)
    )
    noise = ((values - values.mean() - others - tested) ** 2).sum() / max(n_samples - n_columns, 1)
    by_chance = special.chdtri(max(n_tested, 1), special.chdtrc(1, constants.CHANCE_F))
    parts = (others, constants.CHANCE_F * (n_columns - 1 - n_tested)), (tested, by_chance)
    return values.mean() + sum(part * max(0, 1 - chance * noise / (part @ part + TINY)) for part, chance in parts)


def _as_seen(counts: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    detected = counts >= limits[:, None]
    logs = np.log(np.where(detected, counts, 1))
    return detected.astype(float), logs, logs**2


def _moments(counts: np.ndarray, keep: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Return the means of 1, log X and log² X over X ≥ limit: summed near the limit, and as a series far above it."""
    means = counts * keep
    variances = means * (1 - keep)
    relative = variances / means**2
    logs = np.log(means) - relative / 2 + relative * (1 - 2 * keep) / (3 * means) - 0.75 * relative**2
    log_variances = relative - relative * (1 - 2 * keep) / means + 2.5 * relative**2
    moments = np.array([np.ones(len(counts)), logs, logs**2 + log_variances])

    reach = 4 * np.sqrt(variances) + 3
    near = np.flatnonzero(means - reach < limits)
    near = near[np.argsort(means[near])]  # so that the many small counts need few terms
    for start in range(0, len(near), _CELLS_AT_ONCE):
        cells = near[start : start + _CELLS_AT_ONCE]
        kept = np.arange(1.0, np.minimum(means[cells] + reach[cells] + 3, counts[cells]).max() + 1)[:, None]
        terms = np.maximum(counts[cells] + 1 - kept, 0) / kept * (keep[cells] / (1 - keep[cells]))
        terms[0] *= (1 - keep[cells]) ** counts[cells]
        moments[:, cells] = (np.log(kept) ** np.arange(3)).T @ (np.cumprod(terms, axis=0) * (kept >= limits[cells]))
    moments[0] = np.minimum(moments[0], 1)
    return moments
