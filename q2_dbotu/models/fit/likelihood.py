"""The Gaussian likelihood per sample, its derivatives and the information, for batches of points."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from q2_dbotu.models.fit.missing import Loss, Patterns
from q2_dbotu.models.setup.structure import Point, Slopes, Structure, flip


class Moments(NamedTuple):
    """Mean products of the outcomes y (batch × n × p) and the design x (n × q), which all members share."""

    yy: np.ndarray
    yx: np.ndarray
    xx: np.ndarray

    @classmethod
    def of(cls, outcomes: np.ndarray, design: np.ndarray) -> "Moments":
        n = len(design)
        return cls(flip(outcomes) @ outcomes / n, flip(outcomes) @ design / n, design.T @ design / n)

    def around(self, mean: np.ndarray) -> "Moments":
        """Return the moments of the residuals from a batch of coefficients."""
        with_design = self.yx - mean @ self.xx
        return Moments(self.yy - mean @ flip(self.yx) - with_design @ flip(mean), with_design, self.xx)


class Derivatives(NamedTuple):
    """The gradient and Hessian of the discrepancy, and the expected Hessian of complete data."""

    gradient: np.ndarray
    hessian: np.ndarray
    information: np.ndarray


class Likelihood:
    """A model of `outcomes` (n × p, NaN where missing) given a `design` (n × q), using every observed value.

    With missing values, the derivatives are those of the complete data's expected moments, less the missing
    information. If the samples have `weights`, whose mean is one, their rows come multiplied by the roots of those.
    """

    def __init__(
        self, structure: Structure, design: np.ndarray, outcomes: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        self.structure, self.design, self.outcomes = structure, design, outcomes
        self.weights = np.ones(len(design)) if weights is None else weights
        self.is_complete = not np.isnan(outcomes).any()
        self.xx = design.T @ design / len(design)
        self._has_means = bool(self.xx.any())  # none are left once all columns have been regressed out
        self._last: tuple[Point, Loss] | None = None

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns(self.outcomes, self.weights)

    @property
    def cells_per_point(self) -> int:
        """The size of the largest arrays that one member of a batch needs."""
        n_cells = len(self.structure.owners) + 1
        return 16 * n_cells**2 + (0 if self.is_complete else self.outcomes.size + n_cells * self.patterns.n_terms)

    def discrepancy(self, point: Point) -> np.ndarray:
        """Return minus the log-likelihood per sample, without its constant. NaN marks an impossible point."""
        precision, pivots = point.inverted
        if self.is_complete:
            return np.log(pivots).sum(axis=1) + np.einsum("bij,bij->b", precision, self._complete_moments(point).yy) / 2
        loss, residuals = self._loss(point), self._raw_residuals(point)
        squares = np.einsum("bij,bij->b", loss.weigh(residuals), residuals)
        return np.log(pivots).sum(axis=1) + (loss.log_determinants + squares / 2) / len(self.design)

    def logarithm(self, discrepancy: float) -> float:
        """Return the log-likelihood that a discrepancy stands for."""
        return float(-len(self.design) * discrepancy - np.isfinite(self.outcomes).sum() * np.log(2 * np.pi) / 2)

    def residuals(self, point: Point) -> tuple[Loss, np.ndarray]:
        """Return what is missing, and the residuals times their precision: batch × n × p."""
        loss = self._loss(point)
        return loss, loss.weigh(self._raw_residuals(point))

    def expected_residuals(self, point: Point) -> np.ndarray:
        """Return the residuals, with those of missing values at their expectations."""
        if self.is_complete:
            return self.outcomes - self.design @ flip(point.mean)
        return self.residuals(point)[1] @ point.omega

    def derivatives(self, point: Point, missing: np.ndarray | None = None) -> Derivatives:
        """The `missing` information is most of the work. That of a point nearby will do for a step of a search."""
        structure, n = self.structure, len(self.design)
        slopes = structure.slopes(point)
        if self.is_complete:
            return _derivatives(structure, point, slopes, point.precision, self._complete_moments(point))
        loss, weighted = self.residuals(point)
        seen = Moments.of(weighted @ point.omega, self.design)
        expected = seen._replace(yy=seen.yy + point.omega @ loss.total() @ point.omega / n)
        gradient, hessian, information = _derivatives(structure, point, slopes, loss.precision, expected)
        if missing is None:
            missing = structure.pool_both(loss.information(slopes, weighted, self.design)) / n
        return Derivatives(gradient, hessian - missing, information)

    def information(self, point: Point) -> np.ndarray:
        """Return the expected information of complete data, less what is missing given the values observed.

        Unlike an expectation within each pattern, that is right for values missing at random.
        """
        by_cell = information_by_cell(self.structure.slopes(point), point.precision, self.xx)
        return self.structure.pool_both(by_cell) - (0 if self.is_complete else self.missing_information(point))

    def missing_information(self, point: Point) -> np.ndarray:
        loss, weighted = self.residuals(point)
        by_cell = loss.information(self.structure.slopes(point), weighted, self.design)
        return self.structure.pool_both(by_cell) / len(self.design)

    def _loss(self, point: Point) -> Loss:
        """A search asks about one point several times in a row."""
        if self._last is None or self._last[0] is not point:
            self._last = point, self.patterns.loss(point.precision)
        return self._last[1]

    def _raw_residuals(self, point: Point) -> np.ndarray:
        return np.where(self.patterns.absent, 0, self.outcomes - self.design @ flip(point.mean))

    def _complete_moments(self, point: Point) -> Moments:
        coefficients, moments = self._least_squares
        return moments.around(point.mean - coefficients) if self._has_means else moments

    @cached_property
    def _least_squares(self) -> tuple[np.ndarray, Moments]:
        """Moments about a rough fit keep their precision where an outcome's mean is far from zero."""
        coefficients = np.linalg.lstsq(self.design, self.outcomes, rcond=None)[0]
        return coefficients.T, Moments.of((self.outcomes - self.design @ coefficients)[None], self.design)


def gradient_by_cell(slopes: Slopes, by_mean: np.ndarray, by_omega: np.ndarray) -> np.ndarray:
    """Apply the chain rule to a function's derivatives with respect to M and to Ω."""
    return np.einsum("bpe,bpe->be", slopes.u, by_mean @ slopes.z + 2 * by_omega @ slopes.v)


def information_by_cell(
    slopes: Slopes, precision: np.ndarray, xx: np.ndarray, shares: np.ndarray | None = None
) -> np.ndarray:
    """Return the expected information per sample, between free cells.

    `shares` (p) are the effective sample sizes over n, and weigh the covariance term: ½ tr(N W Ω_a W Ω_b). That is
    not symmetric in a and b when they differ, so both orders are averaged.
    """
    products = uu, uv, vv = _products(slopes, precision)
    of_mean = uu * (flip(slopes.z) @ (xx @ slopes.z))
    if shares is None:
        return of_mean + uu * vv + uv * flip(uv)
    half = _half_trace(products, _products(slopes, weigh(precision, shares)))
    return of_mean + half + flip(half)


def weigh(precision: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return (N W + W N) / 2."""
    return precision * (shares + shares[:, None]) / 2


def _derivatives(
    structure: Structure, point: Point, slopes: Slopes, precision: np.ndarray, residuals: Moments
) -> Derivatives:
    u, v, z = slopes
    spread, with_design, xx = residuals
    by_mean = -precision @ with_design
    by_omega = 0.5 * (precision - precision @ spread @ precision)
    products = uu, uv, vv = _products(slopes, precision)
    information = uu * vv + uv * flip(uv)
    # The Hessian is the information plus terms whose expected value is zero.
    excess = _half_trace(products, _products(slopes, -4 * by_omega))
    if xx.any():
        information += uu * (flip(z) @ (xx @ z))
        pull = flip(by_mean @ z)
        excess -= uu * (pull @ v) + uv * (pull @ u)
    curvature = structure.curvature(point, by_mean, by_omega)
    curvature[:, :, : structure.n_paths] /= 2
    excess[:, : structure.n_paths] += curvature
    return Derivatives(
        structure.pool(gradient_by_cell(slopes, by_mean, by_omega)),
        structure.pool_both(information + excess + flip(excess)),
        structure.pool_both(information),
    )


def _products(slopes: Slopes, middle: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    left = flip(middle @ slopes.u)
    return left @ slopes.u, left @ slopes.v, flip(middle @ slopes.v) @ slopes.v


def _half_trace(first: tuple[np.ndarray, ...], second: tuple[np.ndarray, ...]) -> np.ndarray:
    """Return the matrix that, added to its transpose, is ½ tr(H Ω_a W Ω_b), from the products through W and H."""
    return 0.25 * (first[0] * second[2] + first[2] * second[0]) + 0.5 * first[1] * flip(second[1])
