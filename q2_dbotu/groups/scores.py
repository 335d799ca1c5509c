"""A feature's normal scores under any arrangement: of its presence, and of its abundance where present.

The covariates are fitted once, without the tested column. An arrangement's score and information are then products of
its coefficients with arrays of subjects × features.
"""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from q2_dbotu.abundance.thinning import Detections
from q2_dbotu.groups import constants
from q2_dbotu.groups.arrangements import Arrangements
from q2_dbotu.stats.regression import (
    TINY,
    LinearModel,
    Regression,
    Sandwich,
    least_squares_fit,
    logistic_regression,
    variance_prior,
)


@dataclass(frozen=True)
class Slopes:
    """Estimates and their precisions, arrangements × features; and each feature's df and largest squared score."""

    estimates: np.ndarray
    precisions: np.ndarray
    df: np.ndarray
    ceilings: np.ndarray

    def normal_scores(self) -> np.ndarray:
        squares = (self.df - 0.5) * np.log(1 + self.estimates**2 * self.precisions / self.df)
        return np.copysign(np.sqrt(np.minimum(squares, self.ceilings)), self.estimates)


@dataclass(frozen=True)
class Usual:
    """What the features have in common.

    Attributes
    ----------
    variance, df
        The prior of their variances: those within subjects, if every subject is compared with itself.
    whole_variance
        The typical variance between the samples of different subjects.
    spreads
        The variance at each subject's value of the tested column, as a multiple of the pooled one.
    """

    variance: float
    df: float
    whole_variance: float
    spreads: np.ndarray


class _ScoreTest:
    """What both scores share. `dispersions` is the variance of a score for each unit of information."""

    def __init__(self, fit: Regression, arrangements: Arrangements) -> None:
        self.fit, self._arrangements = fit, arrangements
        pattern, codes = arrangements.pattern, arrangements.subjects.codes
        if arrangements.is_within:
            # Flipped signs take the subjects' parts as independent, so none may share an error of the covariates' fit.
            pattern = pattern - ~arrangements.moves[codes] * fit.fit_of(pattern * arrangements.observed[codes])
        self._parts = parts = fit.by_subject(pattern)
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
        padding = constants.PADDING * min(n_columns, constants.MOST_PADDED) / n_samples
        super().__init__(logistic_regression(detections.chances, model, padding), arrangements)
        self.dispersions = np.maximum(self.dispersions, constants.LEAST_DISPERSION * (1 - self.fit.correlations))

    def scores(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return normal scores, and the precisions of the log odds ratios."""
        scores, information = self._scores(coefficients)
        dispersions = self.dispersions.astype(scores.dtype)
        scores /= np.sqrt(information * dispersions)
        if self._arrangements.skewness:
            scores = self._by_likelihood_ratio(scores)
        return scores, information / dispersions

    def marginal_precisions(self) -> np.ndarray:
        """Return about the precisions that the features' prevalences would give, had the covariates no effect."""
        prevalences = special.expit(self.fit.fitted).mean(axis=1)
        return self._free / self.dispersions * prevalences * (1 - prevalences) / self.fit.weights.mean(axis=1)

    def share_pooled(self) -> np.ndarray:
        """Return the pooled spread as a share, at most 1, of that of the subjects who weigh most in the data."""
        weights = self._arrangements.observed**2
        pooled = self.dispersions * (self._parts.free_information @ weights)
        return np.sqrt(np.minimum((pooled + TINY) / (self._parts.squares @ weights + TINY), 1))

    def _by_likelihood_ratio(self, scores: np.ndarray) -> np.ndarray:
        """Take each score as Pearson's, of a 2 × 2 table of subjects, and limit it to the root of its G statistic.

        Pearson's score overstates a rare feature in a small group. The table's margins are as skewed as the tested
        column and the feature's presence.
        """
        fit, n_subjects = self.fit, len(self._arrangements.moves)
        rarities = -(fit.weights * np.tanh(fit.fitted / 2)).sum(axis=1) / fit.weights.sum(axis=1)
        skewness = rarities / np.sqrt(self._parts.information.mean(axis=1) / (1 - fit.correlations))
        halves, rows = np.zeros_like(scores), _two_values(self._arrangements.skewness)
        for row, column in itertools.product(rows, _two_values(skewness)):
            expected = n_subjects / (1 + row**2) / (1 + column**2)
            ratios = np.maximum(1 + scores * (row * column / n_subjects**0.5).astype(scores.dtype), TINY)
            halves += expected.astype(scores.dtype) * (ratios * np.log(ratios) - (ratios - 1))
        return np.copysign(np.sqrt(np.clip(2 * halves, 0, scores**2)), scores)


class AbundanceTest(_ScoreTest):
    """The moderated t test of log abundance, among the samples that show a feature."""

    def __init__(self, detections: Detections, model: LinearModel, arrangements: Arrangements) -> None:
        self._detections = detections
        super().__init__(self._regression(model), arrangements)
        weights = self._parts.information * arrangements.mean_squares
        # A change within subjects lowers the fitted correlation, and so would raise its own feature's prior.
        share_between = weights @ arrangements.moves / (weights.sum(axis=1) + TINY**2)
        self._unit = 1 - self.fit.correlations * share_between
        shown = np.minimum(arrangements.subjects.sum(detections.chances), 1) + TINY
        self._df = self._free * weights.sum(axis=1) / ((weights**2 / shown).sum(axis=1) + TINY)
        # Many arrangements split the few subjects that show a feature as cleanly as the data do, however far apart.
        self._ceilings = (self._df + 1) / np.maximum(1 - shown.mean(axis=1) ** 2, TINY)

    def slopes(self, coefficients: np.ndarray, prior_variance: float, prior_df: float) -> Slopes:
        estimates, information, squares = self._fitted(coefficients)
        squares += (prior_df * prior_variance * self._unit).astype(squares.dtype)
        df = (np.maximum(self._df - 1, 0) + prior_df).astype(squares.dtype)
        return Slopes(estimates, information * df / squares, df, self._ceilings.astype(squares.dtype))

    def usual(self) -> Usual:
        """Learn what these features have in common, from the data as observed."""
        observed, df, robust = self._arrangements.observed, np.maximum(self._df - 1, TINY), self.sandwich
        within = self._fitted(observed[None])[2][0] / df
        prior = variance_prior(within / self._unit, df)
        weights = np.sqrt(robust.df @ robust.shares + TINY)
        ratios = (robust.df * self.slopes(observed[None], *prior).precisions[0]) @ robust.parts / weights**2
        # A parabola gives two groups a spread each, and lets a number's be widest at either end or both.
        spreads = least_squares_fit(np.vander(observed, 3) * weights[:, None], ratios * weights) / weights
        whole = variance_prior(within / (1 - self.fit.correlations), df)[0]
        return Usual(*prior, whole, np.maximum(spreads, TINY))

    def observed_slopes(self, usual: Usual, added: float) -> Slopes:
        """Allow for unequal spread, and for the `added` variance of the normalisation.

        The pooled variance is raised as far as the feature's own robust one exceeds it, or as the usual spreads of the
        subjects that show it imply. The df are Satterthwaite's: fewer, as far as few subjects then carry the variance.
        Flipped signs keep each subject's own spread, so no more is added than the part of the permuted subjects.
        """
        pooled = self.slopes(self._arrangements.observed[None], usual.variance, usual.df)
        if not self._arrangements.moves.any():
            return replace(pooled, precisions=1 / (1 / pooled.precisions + added))
        robust, unmoderated = self.sandwich, self.slopes(self._arrangements.observed[None], usual.variance, TINY)
        # That a feature varies more than most is no fault of the design, and the arrangements show it too.
        own = robust.parts * np.minimum(pooled.precisions, unmoderated.precisions).T
        parts = np.array([own, robust.shares * usual.spreads])
        ratios = parts.sum(axis=2).max(axis=0).clip(1, 1 + (parts @ self._arrangements.moves).max(axis=0))
        df = pooled.df * usual.spreads.mean() ** 2 / np.mean(usual.spreads**2)
        df = np.maximum(1 / (1 / ratios / df + (1 - 1 / ratios) / np.minimum(robust.df + 1, df)), 1)
        return replace(pooled, precisions=1 / (ratios / pooled.precisions + added), df=df)

    @cached_property
    def sandwich(self) -> Sandwich:
        """The variances of the observed slopes if the spread may follow the design."""
        arrangements = self._arrangements
        column = arrangements.pattern * arrangements.observed[arrangements.subjects.codes]
        return self._regression(self.fit.model.extended(column)).sandwich()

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


def _two_values(skewness: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """Return the values of a standardised yes-or-no variable of that skewness. Each has the chance 1 / (1 + value²)."""
    high = np.exp(np.arcsinh(skewness / 2))
    return high, -1 / high
