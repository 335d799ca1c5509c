"""Weighted regressions of many features on one design, each with its own weights and a random intercept by subject.

Arrays are features × samples. Values and residuals are always multiplied by their weights, so that a sample which
lacks a feature needs no value.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from q2_dbotu.stats.subjects import Subjects

TINY = 1e-9
PRIOR_DF = 4  # customary in microarrays (Smyth 2004): the weight of the typical variance in each feature's own

_LEAST_PENALTY = 1e-6  # keeps a fit solvable where a feature's samples leave a column constant
_PRIOR_CORRELATION, _PRIOR_SUBJECTS = 0.5, 2  # the middle of the range, with the weight of two subjects
_MOST_CORRELATION = 0.95  # keeps some weight on the differences between subjects
_LEAST_VARIANCE = 1e-4  # a spread of 1% is less than any replicates show
# With more df, the reshuffled scores of a few large changes would hide the smaller ones.
_PRIOR_DFS = np.geomspace(2, 30, 20)
_FEWEST_VARIANCES = 10  # fewer say little of their own spread
_MOST_LEVERAGE = 0.9  # bounds the sandwich's correction at tenfold
_LOGISTIC_STEPS, _LONGEST_STEP = 4, 2.0  # Newton's method, in log odds
_MANY_LEVELS = 6  # measured: with fewer indicators, solving for them with the other columns is as fast


@dataclass(frozen=True)
class Levels:
    """A factor whose indicators are the `columns` of a design. Each subject is in one level, which it has a code for.

    No two levels share a sample, so their effects are plain means, and cost a regression almost nothing.
    """

    columns: np.ndarray
    of_samples: Subjects
    of_subjects: np.ndarray

    @cached_property
    def members(self) -> list[np.ndarray]:
        """Each level's subjects."""
        return [np.flatnonzero(self.of_subjects == level) for level in range(len(self.of_samples.sizes))]

    @classmethod
    def find(cls, design: np.ndarray, subjects: Subjects) -> "Levels | None":
        """Return the longest run of indicators that exclude each other, if it is long."""
        is_indicator = ((design == 0) | (design == 1)).all(axis=0)
        if is_indicator.sum() <= _MANY_LEVELS:
            return None
        is_indicator[is_indicator] = ~subjects.vary(design.T[is_indicator]).any(axis=1)
        runs: list[list[int]] = [[]]
        taken = np.zeros(len(design))
        for column in np.flatnonzero(is_indicator[1:]) + 1:
            if taken @ design[:, column]:
                runs, taken = [*runs, []], 0 * taken
            runs[-1].append(column)
            taken += design[:, column]
        if len(columns := np.array(max(runs, key=len))) < _MANY_LEVELS:
            return None
        codes = (design[:, columns] @ np.arange(1, len(columns) + 1)).astype(int)
        return cls(columns, Subjects(codes), subjects.mean(codes).round().astype(int))


@dataclass(frozen=True)
class LinearModel:
    """A `design` (samples × columns, the intercept first), and the prior precision of each column's coefficient.

    The last `n_tested` columns are those of interest.
    """

    design: np.ndarray
    penalties: np.ndarray
    subjects: Subjects | None
    levels: Levels | None = None
    n_tested: int = 1

    @classmethod
    def of(cls, design: np.ndarray, subjects: Subjects | None = None, n_tested: int = 1) -> "LinearModel":
        """Standardise the columns after the intercept, none of which may be constant, and give them no prior."""
        columns = design[:, 1:] - design[:, 1:].mean(axis=0)
        levels = Levels.find(design[:, : design.shape[1] - n_tested], subjects or Subjects(np.arange(len(design))))
        standard = np.column_stack([design[:, 0], columns / columns.std(axis=0)])
        return cls(standard, np.zeros(design.shape[1]), subjects, levels, n_tested)

    @cached_property
    def basis(self) -> np.ndarray:
        """Orthonormal columns: each is what the design's column adds to those before it."""
        return np.linalg.qr(self.design)[0]

    @cached_property
    def estimator(self) -> np.ndarray:
        """The matrix that turns values into their least-squares coefficients."""
        return np.linalg.solve(self.basis.T @ self.design, self.basis.T)

    @property
    def n_cells(self) -> int:
        """The size of the arrays that a regression needs for each feature."""
        return self.design.size - (0 if self.levels is None else len(self.design) * len(self.levels.columns))

    @property
    def leverages(self) -> np.ndarray:
        return (self.basis**2).sum(axis=1)

    def extended(self, column: np.ndarray, penalty: float = 0.0) -> "LinearModel":
        design, penalties = np.column_stack([self.design, column]), np.append(self.penalties, penalty)
        return replace(self, design=design, penalties=penalties, n_tested=1)

    def penalised(self, penalty: float) -> "LinearModel":
        return replace(self, penalties=self.penalties + penalty)

    def without_subjects(self) -> "LinearModel":
        return replace(self, subjects=None)


@dataclass(frozen=True)
class SubjectScores:
    """What each subject says of a further column of the design; all are features × subjects.

    `squares` are the squared `scores` as one thinning would give them, and `overlaps`, which has a first axis for the
    design's columns, tell how much of the `information` those columns take. `level_overlaps` tell the same of each
    subject's own level, where the model has `Levels`.
    """

    scores: np.ndarray
    squares: np.ndarray
    information: np.ndarray
    overlaps: np.ndarray
    level_overlaps: np.ndarray

    @property
    def free_information(self) -> np.ndarray:
        return np.maximum(self.information - (self.overlaps**2).sum(axis=0) - self.level_overlaps**2, 0)


@dataclass(frozen=True)
class Sandwich:
    """Each subject's part in a robust variance, and its share if the model holds (features × subjects), with the df."""

    parts: np.ndarray
    shares: np.ndarray
    df: np.ndarray

    @property
    def variances(self) -> np.ndarray:
        return self.parts.sum(axis=1)


class Regression:
    """Generalised least squares of `values` / `weights` on a model.

    `noise` is the variance that each residual lost by being averaged over thinnings.

    Attributes
    ----------
    coefficients : features × columns
        Without the intercept and the indicators where the model has `Levels`, so count the columns from the end.
    covariances : features × columns × columns
        Of the coefficients, for a variance of 1 / weight within subjects.
    correlations : features
        Of two samples of one subject.
    """

    def __init__(
        self, weights: np.ndarray, values: np.ndarray, model: LinearModel, noise: np.ndarray | float = 0.0
    ) -> None:
        self.weights, self.model, self.noise = weights, model, noise
        subjects, absorbed = model.subjects, [] if model.levels is None else [0, *model.levels.columns]
        self._design = design = np.delete(model.design, absorbed, axis=1)
        weighted = weights[:, None] * np.ascontiguousarray(design.T)
        gram = (weighted.reshape(-1, len(design)) @ design).reshape(len(weights), *2 * design.shape[1:])
        gram += np.diag(np.delete(model.penalties, absorbed) + _LEAST_PENALTY)
        self._solve(gram, values @ design, values, weighted, 1.0)
        self.correlations = np.zeros(len(weights))
        if subjects is not None and subjects.repeat:
            self.correlations = self._correlations(subjects)
            odds = self.correlations / (1 - self.correlations)
            between = (odds * weights.sum(axis=1) / ((weights**2).sum(axis=1) + TINY))[:, None]
            kept = 1 / (1 + between * subjects.sum(weights))  # of the weight of a subject's mean
            self._shrinkage = between * kept
            totals = subjects.sum(weighted)
            shrunk = totals * self._shrinkage[:, None]
            moments = values @ design - (shrunk @ subjects.sum(values)[..., None])[..., 0]
            self._solve(gram - shrunk @ totals.transpose(0, 2, 1), moments, values, weighted, kept[:, subjects.codes])

    def by_subject(self, column: np.ndarray) -> SubjectScores:
        """Split the score of a `column`, which may differ between features, into each subject's part."""
        subjects = self.model.subjects
        assert subjects is not None
        decorrelated = self._decorrelated(column)
        weighted = decorrelated * self.weights
        scores = subjects.sum(decorrelated * self.residuals)
        whitening = np.linalg.cholesky(self.covariances).transpose(0, 2, 1)
        overlaps, totals = subjects.sum(weighted[:, None] * self._design.T), subjects.sum(weighted)
        level_overlaps = np.zeros((1, 1))
        if levels := self.model.levels:
            overlaps -= totals[:, None] * self._level_means[..., levels.of_subjects]
            level_overlaps = totals / np.sqrt(self._level_weights[:, levels.of_subjects])
        squares = scores**2 + subjects.sum(decorrelated**2 * self.noise)
        information = subjects.sum(weighted * column)
        return SubjectScores(scores, squares, information, (whitening @ overlaps).transpose(1, 0, 2), level_overlaps)

    def fit_of(self, column: np.ndarray) -> np.ndarray:
        """Return the model's fit to another `column`, under each feature's weights and correlation."""
        weighted, means = self._decorrelated(column) * self.weights, np.zeros((1, 1))
        moments = weighted @ self._design
        if levels := self.model.levels:
            totals = levels.of_samples.sum(weighted)
            moments -= (self._level_means @ totals[..., None])[..., 0]
            means = (totals / self._level_weights)[:, levels.of_samples.codes]
        return means + self._within_levels((self.covariances @ moments[..., None])[..., 0])

    def sandwich(self) -> Sandwich:
        """Return the last coefficient's variance by the subjects' own residuals.

        It is corrected for leverage, so that it is unbiased if the model holds. For two groups it is Welch's variance.
        """
        parts = self.by_subject(self._within_levels(self.covariances[:, -1]))
        free = np.maximum(parts.free_information, (1 - _MOST_LEVERAGE) * parts.information)
        total = parts.information.sum(axis=1)
        return Sandwich(
            parts.squares * parts.information / (free + TINY**2),
            parts.information / (total[:, None] + TINY**2),
            total * free.sum(axis=1) / ((parts.information**2).sum(axis=1) + TINY**2),
        )

    def dispersion_within(self) -> np.ndarray:
        """Return the variance of samples around their own subject's mean, for a weight of 1."""
        subjects = self.model.subjects
        assert subjects is not None
        shares = self.weights / (subjects.sum(self.weights) + TINY)[:, subjects.codes]
        deviations = self.residuals - shares * subjects.sum(self.residuals)[:, subjects.codes]
        squares = deviations**2 + (1 - shares) * self.noise
        return squares.sum(axis=1) / ((self.weights * (1 - shares)).sum(axis=1) + TINY)

    def _solve(
        self, gram: np.ndarray, moments: np.ndarray, values: np.ndarray, weighted: np.ndarray, kept: np.ndarray | float
    ) -> None:
        means = np.zeros((1, 1))
        if levels := self.model.levels:
            by_level = levels.of_samples.sum
            self._level_weights = by_level(self.weights * kept) + self.model.penalties[0] + _LEAST_PENALTY
            totals, means = (
                by_level(weighted * np.atleast_2d(kept)[:, None]),
                by_level(values * kept) / self._level_weights,
            )
            self._level_means = totals / self._level_weights[:, None]
            gram, moments = (
                gram - totals @ self._level_means.transpose(0, 2, 1),
                moments - (totals @ means[..., None])[..., 0],
            )
            means = means[:, levels.of_samples.codes]
        inverse = np.linalg.inv(gram)
        self.covariances = (inverse + inverse.transpose(0, 2, 1)) / 2
        self.coefficients = (inverse @ moments[..., None])[..., 0]
        self.fitted = means + self._within_levels(self.coefficients)
        self.residuals = values - self.weights * self.fitted

    def _decorrelated(self, column: np.ndarray) -> np.ndarray:
        subjects = self.model.subjects
        if subjects is None or not subjects.repeat:
            return column
        return column - (self._shrinkage * subjects.sum(self.weights * column))[:, subjects.codes]

    def _within_levels(self, coefficients: np.ndarray) -> np.ndarray:
        """Return each feature's sum of the columns times its `coefficients`, less that sum's mean in each level."""
        sums = coefficients @ self._design.T
        if levels := self.model.levels:
            sums -= (coefficients[:, None] @ self._level_means)[:, 0, levels.of_samples.codes]
        return sums

    def _correlations(self, subjects: Subjects) -> np.ndarray:
        pairs = np.maximum(subjects.sum(self.weights) ** 2 - subjects.sum(self.weights**2), 0)
        products = subjects.sum(self.residuals) ** 2 - subjects.sum(self.residuals**2)
        variances = (self.residuals**2 + self.noise).sum(axis=1) / ((self.weights**2).sum(axis=1) + TINY)
        seen = np.clip(products.sum(axis=1) / (pairs.sum(axis=1) * variances + TINY), 0, _MOST_CORRELATION)
        n_subjects = pairs.sum(axis=1) ** 2 / ((pairs**2).sum(axis=1) + TINY)
        return (n_subjects * seen + _PRIOR_SUBJECTS * _PRIOR_CORRELATION) / (n_subjects + _PRIOR_SUBJECTS)


def logistic_regression(chances: np.ndarray, model: LinearModel, padding: np.ndarray | float) -> Regression:
    """Fit the log odds of being detected. Each sample also counts `padding` times as present, and as absent."""
    padded = (chances + padding) / (1 + 2 * padding)
    means = padded.mean(axis=1, keepdims=True)
    log_odds = np.broadcast_to(np.log(means / (1 - means)), chances.shape)

    def step(model: LinearModel) -> Regression:
        fitted = 1 / (1 + np.exp(-log_odds))
        weights = fitted * (1 - fitted)
        return Regression(weights, weights * log_odds + padded - fitted, model, chances * (1 - chances))

    for _ in range(_LOGISTIC_STEPS if model.design.shape[1] > 1 else 0):
        moves = np.clip(step(model.without_subjects()).fitted - log_odds, -_LONGEST_STEP, _LONGEST_STEP)
        log_odds = log_odds + moves
    return step(model)


def typical_variance(variances: np.ndarray, df: np.ndarray) -> float:
    known = variances[df >= 2]
    return max(float(np.median(known)), _LEAST_VARIANCE) if len(known) else 1.0


def variance_prior(variances: np.ndarray, df: np.ndarray) -> tuple[float, float]:
    """Return the scale and df of the prior that many variances share, by the moments of their logs (Smyth 2004)."""
    is_known = df > 1 - _LEAST_VARIANCE
    if is_known.sum() < _FEWEST_VARIANCES:
        return typical_variance(variances, df), PRIOR_DF
    halves = df[is_known] / 2
    logs = np.log(np.maximum(variances[is_known], _LEAST_VARIANCE)) - special.digamma(halves) + np.log(halves)
    excess = logs.var(ddof=1) - special.polygamma(1, halves).mean()
    half = np.interp(-excess, -special.polygamma(1, _PRIOR_DFS / 2), _PRIOR_DFS / 2)
    return float(np.exp(logs.mean() + special.digamma(half)) / half), float(2 * half)


def least_squares_fit(design: np.ndarray, values: np.ndarray) -> np.ndarray:
    return design @ np.linalg.lstsq(design, values, rcond=None)[0]
