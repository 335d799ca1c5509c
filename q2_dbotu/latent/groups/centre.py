"""The change that most features share, which is taken to be no change at all."""

from dataclasses import dataclass

import numpy as np

from q2_dbotu.latent.groups.regression import PRIOR_DF, TINY, Model, Regression, typical_variance
from q2_dbotu.latent.groups.thinning import Detections

_FEWEST_AGREEING, _AMPLY_AGREEING = 4, 20
_AGREEMENT = 2.5  # standard errors
_LEAST_BALANCE = 0.7  # of the information that a feature would give if its samples were spread like all samples
_RIVAL = 0.7  # of the winner's votes
_STEPS = 6


@dataclass(frozen=True)
class ReferenceSlopes:
    """The slopes along one column, and their precisions, of the reference features that both of its ends show."""

    slopes: np.ndarray
    precisions: np.ndarray
    n_features: int

    @classmethod
    def fit(cls, detections: Detections, model: Model, column: int) -> "ReferenceSlopes":
        design, n_seen = model.design, detections.chances.sum(axis=1)
        fit = Regression(detections.chances, detections.logs, model.without_subjects())
        per_sample = 1 / np.linalg.pinv(design.T @ design)[column, column] / len(design)
        is_balanced = 1 / fit.covariances[:, column, column] >= _LEAST_BALANCE * per_sample * np.maximum(n_seen, 1)
        noise = detections.noise(fit.fitted)
        squares, df = (fit.residuals**2 + noise).sum(axis=1), np.maximum(n_seen - design.shape[1], 0)
        variances = (squares + PRIOR_DF * typical_variance(squares / (df + TINY), df)) / (df + PRIOR_DF)
        if model.subjects is not None and model.subjects.repeat:
            fit = Regression(detections.chances, detections.logs, model, noise)
        precisions = 1 / (fit.covariances[:, column, column] * variances * (1 - fit.correlations))
        return cls(fit.coefficients[is_balanced, column], precisions[is_balanced], len(n_seen))

    @property
    def are_enough(self) -> bool:
        return bool(len(self.slopes) >= np.clip(self.n_features / 4, _FEWEST_AGREEING, _AMPLY_AGREEING))

    @property
    def reach(self) -> float:
        """How far from a mode a typical feature may lie by chance."""
        return _AGREEMENT / float(np.sqrt(np.median(self.precisions)))

    def starts(self) -> list[float]:
        """Return the mode near the median and, if many features lie far from it, a slope among them."""
        low, middle, high = np.quantile(self.slopes, [0.1, 0.5, 0.9])
        mode = self.mode(middle)
        return [mode, *(end for end in (low, high) if abs(end - mode) > self.reach)]

    def mode(self, start: float) -> float:
        return commonest(self.slopes, self.precisions, np.array([[start]]))[0].item()

    def agree_on(self, slope: float) -> bool:
        n_agreeing = np.count_nonzero((self.slopes - slope) ** 2 * self.precisions < _AGREEMENT**2)
        return bool(n_agreeing >= np.clip(len(self.slopes) / 2, _FEWEST_AGREEING, _AMPLY_AGREEING))


def commonest(slopes: np.ndarray, precisions: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Climb from a column of `starts` to a mode of each row of slopes, by a kernel as wide as their errors.

    Return the modes and their variances, as columns.
    """
    modes, narrowness = starts, precisions / -4
    for _ in range(_STEPS):
        weights = precisions * np.exp(np.maximum((slopes - modes) ** 2 * narrowness, -30))
        total = weights.sum(axis=1, keepdims=True) + TINY
        modes = (weights * slopes).sum(axis=1, keepdims=True) / total
    return modes, 1 / total


def clear_winner(candidates: list[np.ndarray], design: np.ndarray, column: int) -> int | None:
    """Return the normalisation under which clearly most features look unchanged, given their logs under each."""
    inverse = np.linalg.pinv(design)
    logs = np.array(candidates)
    coefficients = logs @ inverse.T
    variances = (logs - coefficients @ design.T).var(axis=2) * (inverse[column] @ inverse[column])
    likeness = np.exp(-(coefficients[..., column] ** 2) / (variances + TINY) / 4)
    best = int(likeness.sum(axis=1).argmax())
    leads = likeness[best] - likeness  # a feature that can't tell two candidates apart has no vote
    return None if (np.maximum(-leads, 0).sum(axis=1) > _RIVAL * np.maximum(leads, 0).sum(axis=1)).any() else best
