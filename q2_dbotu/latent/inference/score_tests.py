"""Score tests for links missing from a model, adjusted by the max-test."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from q2_dbotu.latent.fit.estimation import Estimator
from q2_dbotu.latent.fit.fitted import Fitted
from q2_dbotu.latent.fit.likelihood import (
    gradient_by_cell,
    information_by_cell,
    invert,
    invert_information,
    matrix_power,
)
from q2_dbotu.latent.inference.resampling import BOOTSTRAP, Resampled, normal_draws
from q2_dbotu.latent.model.structure import Cell, Point, Slopes, Structure, flip
from q2_dbotu.stats.max_test import MaxTest, max_test, resampled_max_test
from q2_dbotu.stats.resampling import chunk_sizes

BOLLEN_STINE = "Bollen-Stine bootstrap"

_IDENTIFIED = 1e-7  # the share of a link's information that the model's parameters must leave
_FEWEST_DF_PER_OUTCOME = 1.25  # below this, the residuals are too few to be given the model's covariance


@dataclass(frozen=True)
class ScoreTests:
    """`identified` has one entry per link; the other arrays have one per identified link."""

    identified: np.ndarray
    statistics: np.ndarray
    adjusted: MaxTest
    resampled: Resampled | None


def score_links(fitted: Fitted, links: Sequence[Cell], n_resamples: int, rng: np.random.Generator) -> ScoreTests:
    """Test each link by its efficient score.

    The analytic max-test is lavaSearch2's, and is far too liberal for small or heavy-tailed data. The resampled one
    divides each covariance's statistic by the kurtosis of its residuals, and bootstraps residuals transformed to obey
    the model (Bollen and Stine 1992). Each step alone leaves sparse counts above the nominal level.
    """
    estimator, outcomes, point = fitted.estimator, fitted.outcomes, fitted.best.point
    scores = _Scores(estimator, estimator.structure.with_cells(links), point, outcomes[None])
    order = np.array([scores.links.positions[link.place] for link in links])
    identified = scores.identified[0, order]
    kept = order[identified]
    statistics = scores.statistics[0, kept]
    if not len(kept):
        return ScoreTests(identified, statistics, MaxTest(statistics, statistics, np.nan), None)
    adjusted = max_test(np.sqrt(statistics), scores.correlation(kept), np.inf, rng)
    if not n_resamples:
        return ScoreTests(identified, statistics, adjusted, None)

    n, p = outcomes.shape
    sizes = chunk_sizes(n_resamples, estimator.cells_per_refit + 4 * len(links) * len(estimator.reduced.owners))
    if n - estimator.design.shape[1] >= _FEWEST_DF_PER_OUTCOME * p:
        method, batches = BOLLEN_STINE, _bollen_stine_draws(point, estimator.design, outcomes, sizes, rng)
    else:
        method, batches = BOOTSTRAP, normal_draws(point, estimator.design, sizes, rng)
    maxima = []
    for batch in batches:
        points, converged = estimator.refit(batch, point)
        maxima.append(_Scores(estimator, scores.links, points, batch[converged]).tempered()[:, kept].max(axis=1))
    null_maxima = np.concatenate(maxima)
    null_maxima = null_maxima[np.isfinite(null_maxima)]
    resampled = resampled_max_test(scores.tempered()[0, kept], null_maxima)
    failed = n_resamples - len(null_maxima)
    return ScoreTests(identified, statistics, adjusted, Resampled(method, n_resamples, failed, resampled))


class _Scores:
    """The links' efficient scores for a batch of fits: what is left of their scores after the model's own."""

    def __init__(self, estimator: Estimator, links: Structure, point: Point, outcomes: np.ndarray) -> None:
        self.links, self._model, self._design, self._point = links, estimator.reduced, estimator.residual_design, point
        n = len(self._design)
        xx = self._design.T @ self._design / n
        self._precision = precision = invert(point.omega)[0]
        self._weighted = (estimator.residualize(outcomes) - self._design @ flip(point.mean)) @ precision
        self._own, self._added = own, added = self._model.slopes(point), links.slopes(point)

        own_u, own_v, added_u = flip(precision @ own.u), flip(precision @ own.v), precision @ added.u
        cross = (own_u @ added.u) * (own_v @ added.v + flip(xx @ own.z) @ added.z) + (own_u @ added.v) * (
            own_v @ added.u
        )
        cross = self._model.pool(flip(cross))
        covariance, _ = invert_information(self._model.pool_both(information_by_cell(own, precision, xx)))
        self._projection = cross @ covariance
        alone = (
            _dots(added_u, added.u) * (_dots(precision @ added.v, added.v) + _dots(xx @ added.z, added.z))
            + _dots(added_u, added.v) ** 2
        )
        left = alone - np.einsum("blk,blk->bl", self._projection, cross)
        self.identified = left > _IDENTIFIED * alone

        by_mean = flip(self._weighted) @ self._design / n
        by_omega = (flip(self._weighted) @ self._weighted / n - precision) / 2
        own_score = self._model.pool(gradient_by_cell(own, by_mean, by_omega))
        score = gradient_by_cell(added, by_mean, by_omega) - np.einsum("blk,bk->bl", self._projection, own_score)
        self.statistics = n * score**2 / np.where(self.identified, left, np.inf)

    def tempered(self) -> np.ndarray:
        """Return the statistics, with those of covariances divided by their variables' kurtosis over the normal's."""
        squares = (self._weighted @ self._point.total[:, : self._point.n_outcomes]) ** 2
        kurtosis = squares.shape[1] * _dots(squares, squares) / np.maximum(squares.sum(axis=1) ** 2, 1e-300) / 3
        split = self.links.n_coefficients
        divisors = np.ones(self.statistics.shape)
        divisors[:, split:] = np.sqrt(kurtosis[:, self.links.rows[split:]] * kurtosis[:, self.links.columns[split:]])
        return self.statistics / np.maximum(divisors, 1)

    def correlation(self, kept: np.ndarray) -> np.ndarray:
        """Return the correlation, over subjects, of the first fit's efficient scores."""
        n = len(self._design)
        products, sums = np.zeros((len(kept), len(kept))), np.zeros(len(kept))
        for rows in np.array_split(np.arange(n), len(chunk_sizes(n, len(self.links.owners) + len(self._model.owners)))):
            own = self._model.pool(self._by_subject(self._own, rows))
            efficient = self._by_subject(self._added, rows)[:, kept] - own @ self._projection[0, kept].T
            products += efficient.T @ efficient
            sums += efficient.sum(axis=0)
        covariance = products - np.outer(sums, sums) / n
        spreads = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
        correlation = covariance / spreads / spreads[:, None]
        np.fill_diagonal(correlation, 1)
        return correlation

    def _by_subject(self, slopes: Slopes, rows: np.ndarray) -> np.ndarray:
        (u,), (v,), (z,) = slopes
        weighted = self._weighted[0, rows]
        return (weighted @ u) * (weighted @ v + self._design[rows] @ z) - _dots(self._precision @ u, slopes.v)


def _bollen_stine_draws(
    point: Point, design: np.ndarray, outcomes: np.ndarray, sizes: list[int], rng: np.random.Generator
) -> Iterator[np.ndarray]:
    fitted, spreads = design @ point.mean[0].T, np.sqrt(np.diag(point.omega[0]))
    residuals = (outcomes - fitted) / spreads
    residuals -= residuals.mean(axis=0)
    whitened = residuals @ matrix_power(residuals.T @ residuals / len(residuals), -0.5)
    obedient = whitened @ matrix_power(point.omega[0] / np.outer(spreads, spreads), 0.5) * spreads
    for size in sizes:
        yield fitted + obedient[rng.integers(len(fitted), size=(size, len(fitted)))]


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the dot products of matching columns."""
    return np.einsum("bij,bij->bj", first, second)
