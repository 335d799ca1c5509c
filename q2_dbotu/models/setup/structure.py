"""The model as matrices, with its mean, its covariance and their derivatives.

The d modelled variables v are the p outcomes and then the latent variables; x holds the intercept and the covariates:

    v = A v + G x + e,   e ~ N(0, S),   T = (I − A)⁻¹.

The outcomes have mean M x and covariance Ω, where M and Ω are the leading rows of T G and the leading block of T S Tᵀ.
The derivative for any one cell of A, G or S has rank one: ∂M = u zᵀ and ∂Ω = u vᵀ + v uᵀ. That turns every trace in
the likelihood's derivatives into a product of small matrices. All arrays have a leading batch axis, so that many
starts or resamples cost one pass through Python.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from q2_dbotu.models.fit.matrices import invert


class Cell(NamedTuple):
    """A cell of S if `symmetric`, else of [A G]. It is free if it has no `value`, and equal to those of its `tie`."""

    symmetric: bool
    row: int
    column: int
    value: float | None = None
    tie: str = ""

    @property
    def place(self) -> tuple[bool, int, int]:
        return self.symmetric, self.row, self.column


class Slopes(NamedTuple):
    """The factors of the free cells' derivatives: `u` and `v` are batch × p × cells, and `z` is batch × q × cells."""

    u: np.ndarray
    v: np.ndarray
    z: np.ndarray


@dataclass(frozen=True)
class Point:
    """Values of [A G] (`coefficients`) and S (`covariances`), and what they imply."""

    coefficients: np.ndarray
    covariances: np.ndarray
    n_outcomes: int

    @cached_property
    def total(self) -> np.ndarray:
        d = self.covariances.shape[1]
        power = self.coefficients[:, :, :d]
        total = np.eye(d) + power
        # Without loops, I + A + A² + … ends after a few terms, which is far quicker than inverting.
        for _ in range(2):
            power = power @ power
            if not power.any():
                return total
            total += total @ power
        return np.linalg.inv(np.eye(d) - self.coefficients[:, :, :d])

    @cached_property
    def joint_mean(self) -> np.ndarray:
        return self.total @ self.coefficients[:, :, self.covariances.shape[1] :]

    @cached_property
    def joint_covariance(self) -> np.ndarray:
        return self.total @ self.covariances @ flip(self.total)

    @property
    def mean(self) -> np.ndarray:
        return self.joint_mean[:, : self.n_outcomes]

    @property
    def omega(self) -> np.ndarray:
        return self.joint_covariance[:, : self.n_outcomes, : self.n_outcomes]

    @cached_property
    def inverted(self) -> tuple[np.ndarray, np.ndarray]:
        """Ω⁻¹ and Ω's Cholesky pivots, which are NaN at an impossible point."""
        return invert(self.omega)

    @property
    def precision(self) -> np.ndarray:
        return self.inverted[0]


class Structure:
    """Which cells are free, fixed or equal. Free cells are kept in the order A, G, S."""

    def __init__(self, n_outcomes: int, n_variables: int, n_columns: int, cells: Sequence[Cell]) -> None:
        self.n_outcomes, self.n_variables, self.n_columns, self.cells = n_outcomes, n_variables, n_columns, cells
        self.fixed_coefficients = np.zeros((n_variables, n_variables + n_columns))
        self.fixed_covariances = np.zeros((n_variables, n_variables))
        for symmetric, row, column, value, _ in cells:
            if value and symmetric:
                self.fixed_covariances[row, column] = self.fixed_covariances[column, row] = value
            elif value:
                self.fixed_coefficients[row, column] = value

        free = sorted((cell for cell in cells if cell.value is None), key=lambda c: (c[0], c.column >= n_variables))
        owners: dict[object, int] = {}
        self.positions = {cell.place: owners.setdefault(cell.tie or cell.place, len(owners)) for cell in free}
        self.n_parameters = len(owners)
        self.owners = np.array(list(self.positions.values()), dtype=int)
        symmetric_cells, self.rows, self.columns = np.array(list(self.positions), dtype=int).reshape(-1, 3).T
        self.n_coefficients = int((symmetric_cells == 0).sum())
        self.n_paths = int((self.columns[: self.n_coefficients] < n_variables).sum())

        diagonal = (symmetric_cells == 1) & (self.rows == self.columns)
        self.is_variance = np.zeros(self.n_parameters, dtype=bool)
        self.is_variance[self.owners[diagonal]] = True
        self._halves = np.where(diagonal, 0.5, 1.0)
        self._sources = self.columns + symmetric_cells * (n_variables + n_columns)
        # [A G S] is filled as one flat array, in which each covariance has two places.
        self._fixed = np.hstack([self.fixed_coefficients, self.fixed_covariances]).reshape(1, -1)
        self._width, turned = 2 * n_variables + n_columns, slice(self.n_coefficients, None)
        mirrored = self.columns * self._width + self.rows + n_variables + n_columns
        self._places = np.concatenate([self.rows * self._width + self._sources, mirrored[turned]])
        self._fillers = np.concatenate([self.owners, self.owners[turned]])
        self._sharing = np.eye(self.n_parameters)[self.owners] if self.n_parameters < len(free) else None

    def with_cells(self, cells: Sequence[Cell]) -> "Structure":
        return Structure(self.n_outcomes, self.n_variables, self.n_columns, cells)

    def at(self, theta: np.ndarray) -> Point:
        """Fill the matrices from parameter vectors, batch × parameters."""
        cells = self._fixed.repeat(len(theta), axis=0)
        cells[:, self._places] = theta.take(self._fillers, 1)
        matrices, d = cells.reshape(len(theta), self.n_variables, self._width), self.n_variables
        return Point(matrices[:, :, :-d], matrices[:, :, -d:], self.n_outcomes)

    def read(self, point: Point) -> np.ndarray:
        """Return the parameter vectors of a point, averaging cells that should be equal."""
        split = self.n_coefficients
        coefficients = point.coefficients[:, self.rows[:split], self.columns[:split]]
        covariances = point.covariances[:, self.rows[split:], self.columns[split:]]
        return self.pool(np.hstack([coefficients, covariances])) / np.bincount(self.owners)

    def pool(self, by_cell: np.ndarray) -> np.ndarray:
        """Sum a last axis of free cells into one of parameters."""
        return by_cell if self._sharing is None else by_cell @ self._sharing

    def pool_both(self, by_cell: np.ndarray) -> np.ndarray:
        return by_cell if self._sharing is None else self._sharing.T @ by_cell @ self._sharing

    def slopes(self, point: Point) -> Slopes:
        batch, p, d, q = len(point.covariances), self.n_outcomes, self.n_variables, self.n_columns
        reach = point.total[:, :p]
        v = np.concatenate([point.joint_covariance[:, :p], np.zeros((batch, p, q)), reach], axis=2)
        z = np.zeros((batch, q, 2 * d + q))
        z[:, :, :d], z[:, :, d : d + q] = flip(point.joint_mean), np.eye(q)
        return Slopes(reach.take(self.rows, 2), v.take(self._sources, 2) * self._halves, z.take(self._sources, 2))

    def curvature(self, point: Point, by_mean: np.ndarray, by_omega: np.ndarray) -> np.ndarray:
        """Return the second derivatives of tr(by_meanᵀ M) + tr(by_omega Ω), batch × cells of A × free cells.

        M and Ω are linear in G and S, so all other second derivatives are zero.
        """
        paths, split, d = self.n_paths, self.n_coefficients, self.n_variables
        total, reach = point.total, point.total[:, : self.n_outcomes]
        means, spreads = flip(reach) @ by_mean, 2 * flip(reach) @ by_omega @ reach
        by_path = means @ flip(point.joint_mean) + spreads @ point.covariances @ flip(total)
        total_rows, spread_rows = total.take(self.columns[:paths], 1), spreads.take(self.rows[:paths], 1)
        onward, across = total_rows.take(self.rows, 2), spread_rows.take(self.rows, 2)

        chained = onward[:, :, :paths] * by_path.take(self.rows[:paths], 1).take(self.columns[:paths], 2)
        between = point.joint_covariance.take(self.columns[:paths], 1).take(self.columns[:paths], 2)
        with_paths = chained + flip(chained) + across[:, :, :paths] * between
        with_effects = onward[:, :, paths:split] * means.take(self.rows[:paths], 1).take(
            self.columns[paths:split] - d, 2
        )
        with_covariances = self._halves[split:] * (
            across[:, :, split:] * total_rows.take(self.columns[split:], 2)
            + onward[:, :, split:] * spread_rows.take(self.columns[split:], 2)
        )
        return np.concatenate([with_paths, with_effects, with_covariances], axis=2)


def flip(matrices: np.ndarray) -> np.ndarray:
    """Transpose each matrix of a batch."""
    return matrices.swapaxes(-1, -2)
