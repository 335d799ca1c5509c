"""A feature's normal scores under any arrangement: of its presence, and of its abundance where present.

The covariates are fitted once, without the tested column. An arrangement's score and information are then products of
its coefficients with arrays of subjects × features.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from q2_dbotu.abundance.thinning import Detections
from q2_dbotu.groups import constants
from q2_dbotu.groups.arrangements import Arrangements
from q2_dbotu.stats.regression import TINY, LinearModel, Regression, logistic_regression, variance_prior


@dataclass(frozen=True)
class Slopes:
    """Estimates and their precisions, arrangements × features, and each feature's df."""

    estimates: np.ndarray
    precisions: np.ndarray
    df: np.ndarray

    def normal_scores(self) -> np.ndarray:
        squares = (self.df - 0.5) * np.log(1 + self.estimates**2 * self.precisions / self.df)
        return np.copysign(np.sqrt(squares), self.estimates)


@dataclass(frozen=True)
class Usual:
    """What the features have in common: a prior for their variances, and the ratio of robust to pooled ones."""

    variance: float
    df: float
    ratio: float


class _ScoreTest:
    """What both scores share. `dispersions` is the variance of a score for each unit of information."""

    def __init__(self, fit: Regression, arrangements: Arrangements) -> None:
        self.fit, self._arrangements = fit, arrangements
        self._parts = parts = fit.by_subject(arrangements.pattern)
        self._free = parts.free_information @ arrangements.mean_squares + TINY
        self.dispersions = parts.squares @ arrangements.mean_squares / self._free

    def share_shown(self) -> np.ndarray | float:
        """Return the spread of the subjects' differences as a share, at most 1, of what their samples' spread implies.

        One sample less the mean of several is skewed, which flipped signs are not. Where a patchy feature happens to
        miss the lone samples, all subjects' differences are small and alike, and would seem a sure change.
        """
        if not self._arrangements.is_lopsided:
            return 1.0
        return np.sqrt(np.minimum((self.dispersions + TINY) / (self.fit.dispersion_within() + TINY), 1))

    def _scores(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
            return left @ right.astype(left.dtype).T

        parts, levels = self._parts, self.fit.model.levels
        whole = product(coefficients**2, parts.information)
        information = whole.copy()
        for overlap in parts.overlaps:
            information -= product(coefficients, overlap) ** 2
        for members in levels.members if levels else ():
            information -= product(coefficients[:, members], parts.level_overlaps[:, members]) ** 2
        is_estimable = information > constants.INESTIMABLE * whole + 1e-5
        return product(coefficients, parts.scores) * is_estimable, information * is_estimable + TINY


class PresenceTest(_ScoreTest):
    """The score test of a logistic regression."""

    def __init__(self, detections: Detections, model: LinearModel, arrangements: Arrangements) -> None:
        n_samples, n_columns = model.design.shape
        padding = constants.PADDING * n_columns / n_samples
        super().__init__(logistic_regression(detections.chances, model, padding), arrangements)
        self.dispersions = np.maximum(self.dispersions, constants.LEAST_DISPERSION * (1 - self.fit.correlations))

    def scores(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return normal scores, and the precisions of the log odds ratios."""
        scores, information = self._scores(coefficients)
        dispersions = self.dispersions.astype(scores.dtype)
        return scores / np.sqrt(information * dispersions), information / dispersions

    def share_pooled(self) -> np.ndarray:
        """Return the pooled spread as a share, at most 1, of that of the subjects who weigh most in the data."""
        weights = self._arrangements.observed**2
        pooled = self.dispersions * (self._parts.free_information @ weights)
        return np.sqrt(np.minimum((pooled + TINY) / (self._parts.squares @ weights + TINY), 1))


class AbundanceTest(_ScoreTest):
    """The moderated t test of log abundance, among the samples that show a feature: all, if it `is_complete`.

    `responses` are the shares of a true change that each feature's slope shows.
    """

    def __init__(
        self,
        detections: Detections,
        model: LinearModel,
        arrangements: Arrangements,
        responses: np.ndarray | float = 1.0,
        is_complete: bool = False,
    ) -> None:
        self._detections, self._responses = detections, responses
        super().__init__(self._regression(model), arrangements)
        # The prior is for the whole variance or, if every subject is compared with itself, for that within subjects.
        self._unit = 1 - self.fit.correlations * (not is_complete or arrangements.moves.any())
        weights = self._parts.information * arrangements.mean_squares
        shown = np.minimum(arrangements.subjects.sum(detections.chances), 1) + TINY
        self._df = self._free * weights.sum(axis=1) / ((weights**2 / shown).sum(axis=1) + TINY)

    def slopes(self, coefficients: np.ndarray, usual: Usual) -> Slopes:
        estimates, information, squares = self._fitted(coefficients)
        squares += (usual.df * usual.variance * self._unit).astype(squares.dtype)
        df = (np.maximum(self._df - 1, 0) + usual.df).astype(squares.dtype)
        return Slopes(estimates, information * df / squares, df)

    def scores(self, slopes: Slopes) -> tuple[np.ndarray, np.ndarray]:
        """Return normal scores, and the precisions of the true log fold changes."""
        return slopes.normal_scores(), slopes.precisions * np.square(self._responses, dtype=slopes.precisions.dtype)

    def usual(self) -> Usual:
        """Learn what these features have in common, from the data as observed."""
        observed, df = self._arrangements.observed[None], np.maximum(self._df - 1, TINY)
        prior = variance_prior(self._fitted(observed)[2][0] / df / self._unit, df)
        variances, robust_df = self.robust_variances
        ratios = variances * self.slopes(observed, Usual(*prior, 1.0)).precisions[0]
        return Usual(*prior, max(1.0, float(np.average(ratios, weights=robust_df + TINY))))

    def observed_slopes(self, usual: Usual, added: float) -> Slopes:
        """Allow for unequal spread, and for the `added` variance of the normalisation.

        Each ratio of the robust variance to the pooled one is shrunk to the usual ratio, and never falls below it. The
        more it exceeds 1, the more the variance rests on the few samples that weigh most, as Welch's does.
        """
        pooled = self.slopes(self._arrangements.observed[None], usual)
        if not self._arrangements.moves.any():  # flipped signs keep each subject's own spread
            return replace(pooled, precisions=1 / (1 / pooled.precisions + added))
        variances, df = self.robust_variances
        weight = constants.SPREAD_PRIOR_DF
        ratios = np.maximum((df * variances * pooled.precisions[0] + weight * usual.ratio) / (df + weight), usual.ratio)
        left = 1 / (1 / ratios / pooled.df + (1 - 1 / ratios) / np.minimum(df + 1, pooled.df))
        return Slopes(pooled.estimates, 1 / (ratios / pooled.precisions + added), left)

    @cached_property
    def robust_variances(self) -> tuple[np.ndarray, np.ndarray]:
        """The variances of the observed slopes if the spread may follow the design, and their df."""
        arrangements = self._arrangements
        column = arrangements.pattern * arrangements.observed[arrangements.subjects.codes]
        return self._regression(self.fit.model.extended(column)).robust_variance()

    def _fitted(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the slopes, their information, and the sums of squares that they leave."""
        scores, information = self._scores(coefficients)
        estimates = scores / information
        return (
            estimates,
            information,
            np.maximum((self.dispersions * self._df).astype(scores.dtype) - scores * estimates, 0),
        )

    def _regression(self, model: LinearModel) -> Regression:
        chances, logs = self._detections.chances, self._detections.logs
        plain = Regression(chances, logs, model.without_subjects())
        return Regression(chances, logs, model, self._detections.noise(plain.fitted))
