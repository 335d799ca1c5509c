"""Resampled tests of the hypotheses: permutation where it is valid, and a parametric bootstrap elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from q2_dbotu.latent.fit.correction import uncorrected_estimates
from q2_dbotu.latent.fit.estimation import Estimator
from q2_dbotu.latent.fit.fitted import Fitted
from q2_dbotu.latent.inference.shared_design import SharedDesign
from q2_dbotu.latent.inference.wald import Contrasts, GlobalTest
from q2_dbotu.latent.model.structure import Point
from q2_dbotu.stats.least_squares import permutation_maxima
from q2_dbotu.stats.max_test import MaxTest, resampled_max_test
from q2_dbotu.stats.resampling import chunk_sizes, permutations

PERMUTATION = "Freedman-Lane permutation"
BOOTSTRAP = "parametric bootstrap"


@dataclass(frozen=True)
class Resampled:
    """A max-test by resampling, and the Wald test of all hypotheses if the same resamples gave one."""

    method: str
    resamples: int
    failed: int
    adjusted: MaxTest
    global_test: GlobalTest | None = None


def permute_least_squares(shared: SharedDesign, n_resamples: int, rng: np.random.Generator) -> Resampled:
    maxima = permutation_maxima(shared.fit, n_resamples, rng, shared.tested)
    return Resampled(PERMUTATION, n_resamples, 0, resampled_max_test(shared.fit.statistics[shared.cells], maxima))


def resample_with_refits(fitted: Fitted, contrasts: Contrasts, n_resamples: int, rng: np.random.Generator) -> Resampled:
    """Refit the model to resamples, and compare uncorrected statistics: resampling takes the correction's place.

    The bootstrap draws from the corrected parameters and centres its statistics there. Unlike draws under all
    hypotheses at once, that stays valid for the true ones when others are false.
    """
    estimator, outcomes, corrected = fitted.estimator, fitted.outcomes, fitted.corrected.unit_free_theta
    structure, design = estimator.structure, estimator.design
    cells_each = estimator.cells_per_refit + 4 * len(structure.owners) ** 2
    start = _fit_without_tested_covariate(estimator, contrasts, outcomes)
    if start is not None:
        method, centred = PERMUTATION, contrasts
        means = design @ start.mean[0].T
        orders = permutations(np.zeros(len(design), dtype=int), n_resamples, cells_each, rng)
        batches: Iterator[np.ndarray] = (means + (outcomes - means)[order] for order in orders)
    else:
        method, start = BOOTSTRAP, structure.at(corrected[None])
        centred = replace(contrasts, constants=-contrasts.matrix @ corrected)
        batches = normal_draws(start, design, chunk_sizes(n_resamples, cells_each), rng)

    def refitted(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return centred.statistics(uncorrected_estimates(estimator, estimator.refit(batch, start)[0]))

    null_z, null_squares = (np.concatenate(side) for side in zip(*map(refitted, batches), strict=True))
    usable = np.isfinite(null_squares)
    (z,), square = contrasts.statistics(fitted.uncorrected)
    statistic, df = square[0], len(contrasts.independent)
    if method == PERMUTATION:
        # The data had many starts and each permutation has one. Count no more than that one start finds in the data.
        alike_z, alike_square = refitted(outcomes[None])
        z, square = np.fmin.reduce(np.abs([z, *alike_z])), np.fmin.reduce([square, *alike_square[:, None]])
    overall = resampled_max_test(square, null_squares[usable])
    return Resampled(
        method,
        n_resamples,
        n_resamples - int(usable.sum()),
        resampled_max_test(z, np.abs(null_z[usable]).max(axis=1)),
        GlobalTest(f"Wald test by {method}", statistic, df, np.nan, overall.p_values[0], overall.errors[0]),
    )


def normal_draws(point: Point, design: np.ndarray, sizes: list[int], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield batches of data sets from the model at `point`."""
    fitted, root = design @ point.mean[0].T, np.linalg.cholesky(point.omega[0])
    for size in sizes:
        yield fitted + rng.standard_normal((size, *fitted.shape)) @ root.T


def _fit_without_tested_covariate(estimator: Estimator, contrasts: Contrasts, outcomes: np.ndarray) -> Point | None:
    """Return the fit whose residuals may be permuted, if the hypotheses say that one covariate has no effect at all."""
    structure = estimator.structure
    tested = contrasts.matrix.any(axis=0)
    cells = np.flatnonzero(tested[structure.owners])
    column = structure.columns[cells[0]]
    if (
        column <= structure.n_variables
        or not np.array_equal(cells, np.flatnonzero(structure.columns == column))
        or len(contrasts.independent) < tested.sum()
        or structure.fixed_coefficients[:, column].any()
        or contrasts.constants.any()
        or not estimator.absorbed[0]
    ):
        return None
    without = structure.with_cells([cell for cell in structure.cells if cell.column != column])
    fit = Estimator(without, estimator.design).fit(outcomes)
    return fit.point if fit.converged else None
