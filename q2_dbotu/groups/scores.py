"""A feature's two normal scores under any arrangement: of its presence, and of its abundance where present.

The covariates are fitted once, without the tested column. An arrangement's score and information are then products of
its coefficients with arrays of subjects × features.
"""

from dataclasses import dataclass

import numpy as np

from q2_dbotu.abundance.thinning import Detections
from q2_dbotu.groups.arrangements import Arrangements
from q2_dbotu.stats.regression import PRIOR_DF, TINY, LinearModel, Regression, logistic_regression

_PADDING = 0.25  # samples for each column of the design, to keep the log odds finite
_LEAST_DISPERSION = 0.5  # of the binomial's
_NO_PRECISION = 1e-4
_INESTIMABLE = 1e-3  # the share of a column's information that the covariates must leave


@dataclass(frozen=True)
class Slopes:
    """Estimates and their precisions, arrangements × features, each feature's df, and its largest squared score."""

    estimates: np.ndarray
    precisions: np.ndarray
    df: np.ndarray
    ceilings: np.ndarray

    def normal_scores(self) -> np.ndarray:
        squares = (self.df - 0.5) * np.log(1 + self.estimates**2 * self.precisions / self.df)
        return np.copysign(np.sqrt(np.minimum(squares, self.ceilings)), self.estimates)


class _ScoreTest:
    """What both scores share. `dispersions` is the variance of a score for each unit of information."""

    def __init__(self, fit: Regression, arrangements: Arrangements) -> None:
        self.fit, self._arrangements = fit, arrangements
        self._parts = parts = fit.by_subject(arrangements.pattern)
        self._shares = arrangements.moment(2)
        self._free = parts.free_information @ self._shares + TINY
        self.dispersions = parts.squares @ self._shares / self._free

    def share_shown(self) -> np.ndarray:
        """Return the subjects' spread as a share, at most 1, of what the spread of their samples implies."""
        return np.sqrt(np.minimum((self.dispersions + TINY) / (self.fit.dispersion_within() + TINY), 1))

    def share_pooled(self) -> np.ndarray:
        """Return the pooled spread as a share, at most 1, of that of the subjects who weigh most in the data."""
        weights = self._arrangements.residuals**2
        pooled = self.dispersions * (self._parts.free_information @ weights)
        return np.sqrt(np.minimum((pooled + TINY) / (self._parts.squares @ weights + TINY), 1))

    def explained_by_depth(self) -> np.ndarray:
        """Return the variance that the model's last column explains, over the variance that is left."""
        explained = self.fit.coefficients[:, -1] ** 2 / self.fit.covariances[:, -1, -1]
        return explained / (self.dispersions * len(self.fit.model.design) + _NO_PRECISION)

    def _scores(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
            return left @ right.astype(left.dtype).T

        whole = product(coefficients**2, self._parts.information)
        information = whole.copy()
        for overlap in self._parts.overlaps:
            information -= product(coefficients, overlap) ** 2
        if levels := self.fit.model.levels:
            for members in levels.members:
                information -= np.square(
                    np.dot(coefficients[:, members], self._parts.level_overlaps[:, members].T.astype(whole.dtype))
                )
        is_estimable = information > _INESTIMABLE * whole + 1e-5
        return product(coefficients, self._parts.scores) * is_estimable, information * is_estimable + TINY


class PresenceTest(_ScoreTest):
    """The score test of a logistic regression."""

    def __init__(self, detections: Detections, model: LinearModel, arrangements: Arrangements) -> None:
        n_samples, n_columns = model.design.shape
        super().__init__(logistic_regression(detections.chances, model, _PADDING * n_columns / n_samples), arrangements)
        binomial = 1 - self.fit.correlations
        self.dispersions = np.maximum(self.dispersions, _LEAST_DISPERSION * binomial)
        weights, information = self.fit.weights, self._parts.information / binomial[:, None]
        rarity = -(weights * np.tanh(self.fit.fitted / 2)).sum(axis=1) / weights.sum(axis=1)
        self._skews = rarity * (information @ arrangements.moment(3)) / (information @ self._shares + TINY) ** 1.5

    def scores(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return normal scores, and the precisions of the log odds ratios."""
        scores, information = self._scores(coefficients)
        dispersions = self.dispersions.astype(scores.dtype)
        scores /= np.sqrt(information * dispersions)
        if np.abs(self._skews).max() > TINY:
            # A rare feature falls in a small group by chance more often than a normal score allows: use Poisson's tail.
            excess = np.maximum(scores * self._skews.astype(scores.dtype), 0.01)
            scores *= np.sqrt(2 * ((1 + excess) * np.log1p(excess) - excess)) / excess
        return scores, information / dispersions


class AbundanceTest(_ScoreTest):
    """The moderated t test of log abundance, among the samples that show a feature."""

    def __init__(self, detections: Detections, model: LinearModel, arrangements: Arrangements) -> None:
        self._detections = detections
        super().__init__(self._regression(model), arrangements)
        weights = self._parts.information * self._shares
        shown = np.minimum(arrangements.subjects.sum(detections.chances), 1) + TINY
        self.df = self._free * weights.sum(axis=1) / ((weights**2 / shown).sum(axis=1) + TINY)
        # Many arrangements split the few subjects that show a feature as cleanly as the data do, however far apart.
        self._ceilings = (self.df + 1) / np.maximum(1 - shown.mean(axis=1) ** 2, TINY)

    def slopes(self, coefficients: np.ndarray, typical_variance: float) -> Slopes:
        scores, information = self._scores(coefficients)
        estimates = scores / information
        squares = np.maximum((self.dispersions * self.df).astype(scores.dtype) - scores * estimates, 0)
        squares += (PRIOR_DF * typical_variance * (1 - self.fit.correlations)).astype(scores.dtype)
        df = (np.maximum(self.df - 1, 0) + PRIOR_DF).astype(scores.dtype)
        return Slopes(estimates, information * df / squares, df, self._ceilings.astype(scores.dtype))

    @property
    def variances(self) -> np.ndarray:
        """Each feature's variance between samples of different subjects."""
        return self.dispersions / (1 - self.fit.correlations)

    def robust_variances(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the variances of the observed slopes if the spread may follow the design, and their df."""
        return self._regression(self.fit.model.extended(self._arrangements.column)).robust_variance()

    def _regression(self, model: LinearModel) -> Regression:
        chances, logs = self._detections.chances, self._detections.logs
        centres = Regression(chances, logs, model.without_subjects()).fitted
        return Regression(chances, logs, model, self._detections.noise(centres))
