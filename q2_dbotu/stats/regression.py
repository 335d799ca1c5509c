"""Weighted regressions of many features on one design, each with its own weights and a random intercept by subject.

Arrays are features × samples. Values and residuals are always multiplied by their weights, so that a sample which
lacks a feature needs no value.
"""

from dataclasses import dataclass, replace

import numpy as np

TINY = 1e-9
PRIOR_DF = 4  # the weight of the typical variance in each feature's own

_LEAST_PENALTY = 1e-6  # keeps a fit solvable where a feature's samples leave a column constant
_PRIOR_CORRELATION, _PRIOR_SUBJECTS = 0.5, 2
_MOST_CORRELATION = 0.95
_LEAST_VARIANCE = 1e-4
_MOST_LEVERAGE = 0.9
_LOGISTIC_STEPS, _LONGEST_STEP = 4, 2.0


class Subjects:
    """Which samples belong together. Where none do, each sample is a subject, in its own place."""

    def __init__(self, labels: np.ndarray) -> None:
        _, codes, self.sizes = np.unique(labels, return_inverse=True, return_counts=True)
        self.repeat = len(self.sizes) < len(labels)
        self.codes = codes if self.repeat else np.arange(len(labels))
        self._order = np.argsort(self.codes, kind="stable")
        self._starts = np.cumsum(self.sizes) - self.sizes

    def sum(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values[..., self._order], self._starts, axis=-1) if self.repeat else values

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.sum(values) / self.sizes

    def vary(self, values: np.ndarray) -> np.ndarray:
        """Tell for each subject whether its samples differ in `values`."""
        return self.sum(np.abs(values - self.mean(values)[..., self.codes])) > TINY * np.abs(values).max()


@dataclass(frozen=True)
class Model:
    """A `design` (samples × columns, the intercept first), and the prior precision of each column's coefficient."""

    design: np.ndarray
    penalties: np.ndarray
    subjects: Subjects | None

    @classmethod
    def of(cls, design: np.ndarray, subjects: Subjects | None = None) -> "Model":
        """Standardise the columns after the intercept, none of which may be constant, and give them no prior."""
        columns = design[:, 1:] - design[:, 1:].mean(axis=0)
        return cls(np.column_stack([design[:, 0], columns / columns.std(axis=0)]), np.zeros(design.shape[1]), subjects)

    @property
    def leverages(self) -> np.ndarray:
        return (np.linalg.qr(self.design)[0] ** 2).sum(axis=1)

    def extended(self, column: np.ndarray, penalty: float = 0.0) -> "Model":
        return Model(np.column_stack([self.design, column]), np.append(self.penalties, penalty), self.subjects)

    def penalised(self, penalty: float) -> "Model":
        return replace(self, penalties=self.penalties + penalty)

    def without_subjects(self) -> "Model":
        return replace(self, subjects=None)


@dataclass(frozen=True)
class SubjectScores:
    """What each subject says of a further column of the design; all are features × subjects.

    `squares` are the squared `scores` as one thinning would give them, and `overlaps`, which has a first axis for the
    design's columns, tell how much of the `information` those columns take.
    """

    scores: np.ndarray
    squares: np.ndarray
    information: np.ndarray
    overlaps: np.ndarray

    @property
    def free_information(self) -> np.ndarray:
        return np.maximum(self.information - (self.overlaps**2).sum(axis=0), 0)


class Regression:
    """Generalised least squares of `values` / `weights` on a model.

    `noise` is the variance that each residual lost by being averaged over thinnings.

    Attributes
    ----------
    coefficients : features × columns
    covariances : features × columns × columns
        Of the coefficients, for a variance of 1 / weight within subjects.
    correlations : features
        Of two samples of one subject.
    """

    def __init__(self, weights: np.ndarray, values: np.ndarray, model: Model, noise: np.ndarray | float = 0.0) -> None:
        self.weights, self.model, self.noise = weights, model, noise
        design, subjects = model.design, model.subjects
        weighted = weights[:, None] * np.ascontiguousarray(design.T)
        gram = (weighted.reshape(-1, len(design)) @ design).reshape(len(weights), *2 * design.shape[1:])
        gram += np.diag(model.penalties + _LEAST_PENALTY)
        self._solve(gram, values @ design, values)
        self.correlations = np.zeros(len(weights))
        if subjects is not None and subjects.repeat:
            self.correlations = self._correlations(subjects)
            odds = self.correlations / (1 - self.correlations)
            between = (odds * weights.sum(axis=1) / ((weights**2).sum(axis=1) + TINY))[:, None]
            self._shrinkage = between / (1 + between * subjects.sum(weights))
            totals = subjects.sum(weighted)
            shrunk = totals * self._shrinkage[:, None]
            moments = values @ design - (shrunk @ subjects.sum(values)[..., None])[..., 0]
            self._solve(gram - shrunk @ totals.transpose(0, 2, 1), moments, values)

    @property
    def fitted(self) -> np.ndarray:
        return self.coefficients @ self.model.design.T

    def by_subject(self, column: np.ndarray) -> SubjectScores:
        """Split the score of a `column`, which may differ between features, into each subject's part."""
        subjects = self.model.subjects
        assert subjects is not None
        decorrelated = column
        if subjects.repeat:
            decorrelated = column - (self._shrinkage * subjects.sum(self.weights * column))[:, subjects.codes]
        weighted = decorrelated * self.weights
        scores = subjects.sum(decorrelated * self.residuals)
        whitening = np.linalg.cholesky(self.covariances).transpose(0, 2, 1)
        overlaps = whitening @ subjects.sum(weighted[:, None] * self.model.design.T)
        squares = scores**2 + subjects.sum(decorrelated**2 * self.noise)
        return SubjectScores(scores, squares, subjects.sum(weighted * column), overlaps.transpose(1, 0, 2))

    def robust_variance(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the last coefficient's variance by the subjects' own residuals, and its degrees of freedom.

        This is the sandwich, corrected for leverage so that it is unbiased if the model holds. For two groups it is
        Welch's variance.
        """
        parts = self.by_subject(self.covariances[:, -1] @ self.model.design.T)
        free = np.maximum(parts.free_information, (1 - _MOST_LEVERAGE) * parts.information)
        variances = (parts.squares * parts.information / (free + TINY**2)).sum(axis=1)
        return variances, parts.information.sum(axis=1) * free.sum(axis=1) / (
            (parts.information**2).sum(axis=1) + TINY**2
        )

    def dispersion_within(self) -> np.ndarray:
        """Return the variance of samples around their own subject's mean, for a weight of 1."""
        subjects = self.model.subjects
        assert subjects is not None
        shares = self.weights / (subjects.sum(self.weights) + TINY)[:, subjects.codes]
        deviations = self.residuals - shares * subjects.sum(self.residuals)[:, subjects.codes]
        squares = deviations**2 + (1 - shares) * self.noise
        return squares.sum(axis=1) / ((self.weights * (1 - shares)).sum(axis=1) + 1e-3)

    def _solve(self, gram: np.ndarray, moments: np.ndarray, values: np.ndarray) -> None:
        inverse = np.linalg.inv(gram)
        self.covariances = (inverse + inverse.transpose(0, 2, 1)) / 2
        self.coefficients = (inverse @ moments[..., None])[..., 0]
        self.residuals = values - self.weights * self.fitted

    def _correlations(self, subjects: Subjects) -> np.ndarray:
        pairs = np.maximum(subjects.sum(self.weights) ** 2 - subjects.sum(self.weights**2), 0)
        products = subjects.sum(self.residuals) ** 2 - subjects.sum(self.residuals**2)
        variances = (self.residuals**2 + self.noise).sum(axis=1) / ((self.weights**2).sum(axis=1) + TINY)
        seen = np.clip(products.sum(axis=1) / (pairs.sum(axis=1) * variances + TINY), 0, _MOST_CORRELATION)
        n_subjects = pairs.sum(axis=1) ** 2 / ((pairs**2).sum(axis=1) + TINY)
        return (n_subjects * seen + _PRIOR_SUBJECTS * _PRIOR_CORRELATION) / (n_subjects + _PRIOR_SUBJECTS)


def logistic_regression(chances: np.ndarray, model: Model, padding: np.ndarray | float) -> Regression:
    """Fit the log odds of being detected. Each sample also counts `padding` times as present, and as absent."""
    padded = (chances + padding) / (1 + 2 * padding)
    means = padded.mean(axis=1, keepdims=True)
    log_odds = np.broadcast_to(np.log(means / (1 - means)), chances.shape)
    for step in range(_LOGISTIC_STEPS + 1):
        fitted = 1 / (1 + np.exp(-log_odds))
        weights = fitted * (1 - fitted)
        is_last = step == _LOGISTIC_STEPS
        values = weights * log_odds + padded - fitted
        fit = Regression(weights, values, model if is_last else model.without_subjects(), chances * (1 - chances))
        log_odds = log_odds + np.clip(fit.fitted - log_odds, -_LONGEST_STEP, _LONGEST_STEP)
    return fit


def typical_variance(variances: np.ndarray, df: np.ndarray) -> float:
    known = variances[df >= 2]
    return max(float(np.median(known)), _LEAST_VARIANCE) if len(known) else 1.0


def least_squares_fit(design: np.ndarray, values: np.ndarray) -> np.ndarray:
    return design @ np.linalg.lstsq(design, values, rcond=None)[0]
