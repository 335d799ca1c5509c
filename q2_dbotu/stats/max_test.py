"""The single-step, two-sided max-test of Hothorn, Bretz and Westfall (2008).

Each route tabulates, for normal statistics, the *multiplicity* P(max |Z| > c) / P(|Z₁| > c) on a grid of c. It lies
between one and the number of tests and its logarithm is smooth, so tiny p-values keep their relative precision.
The multivariate t distribution is a scale mixture of that table.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq
from scipy.stats import qmc

ALPHA = 0.05
FEWEST_USEFUL_RESAMPLES = 19  # with fewer, no p-value reaches ALPHA

# The sizes of the integration, chosen for errors of about 0.0002 by quadrature and 0.0015 by simulation.
_GRID = np.concatenate([6.0 * np.linspace(0, 1, 68) ** 2, [6.3, 6.7, 7.2, 8, 9, 10.5, 12.5, 15, 19, 24, 30]])
_GRID_TAIL = 2 * special.ndtr(-_GRID)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(28)
_QUADRATURE_ERROR = 2e-4
_TESTS_PER_CHUNK = 256
_DIRECTIONS = 2**13
_FEWEST_ROTATIONS, _MOST_ROTATIONS = 16, 96
_MOST_PRODUCTS = 3e10
_TARGET_ERROR = 1.5e-3
_RARE = 0.01  # below this, too few directions point at the tail, and importance sampling takes over
_TAIL_DRAWS = 256
_TIE = 1e-9


@dataclass(frozen=True)
class MaxTest:
    """Adjusted p-values and their numerical errors, shaped like the statistics, and the 95% critical value."""

    p_values: np.ndarray
    errors: np.ndarray
    critical_value: float


def two_sided_p(statistics: np.ndarray, df: np.ndarray | float) -> np.ndarray:
    """Return unadjusted p-values from Student's t, or from the normal distribution where `df` is infinite."""
    lower = -np.abs(statistics)
    return 2 * np.where(np.isinf(df), special.ndtr(lower), special.stdtr(np.where(np.isinf(df), 1, df), lower))


def max_test(statistics: np.ndarray, correlation: np.ndarray, df: float, rng: np.random.Generator) -> MaxTest:
    """Adjust m statistics with any m × m correlation matrix, singular or not. Infinite `df` means normal statistics.

    A matrix of factor form is integrated by quadrature, and `rng` is not used. Any other takes randomised
    quasi-Monte Carlo, whose time grows as m² times the rank: about a thousand tests is its practical limit.
    """
    loadings = _factor_loadings(correlation)
    if loadings is not None:
        return factor_max_test(statistics, loadings, df)
    replicates = _simulated_tails(correlation, rng)
    p_values, critical_value = _adjust(statistics, replicates.mean(axis=0), len(correlation), df)
    relative_error = 3 * replicates.std(axis=0, ddof=1) / np.sqrt(len(replicates)) / replicates.mean(axis=0)
    at_same_tail = np.interp(-p_values, -replicates.mean(axis=0), relative_error)
    return MaxTest(p_values, p_values * at_same_tail + _quadrature_error(p_values), critical_value)


def factor_max_test(statistics: np.ndarray, loadings: np.ndarray, df: float) -> MaxTest:
    """Adjust statistics whose correlations are ``loadings[j] * loadings[k]``, in time linear in their number.

    Given the factor the statistics are independent, which leaves an integral over the factor and one over the scale.
    Infinite `df` means normal statistics.
    """
    p_values, critical_value = _adjust(statistics, _factor_tail(loadings), len(loadings), df)
    return MaxTest(p_values, _quadrature_error(p_values), critical_value)


def resampled_max_test(statistics: np.ndarray, null_maxima: np.ndarray) -> MaxTest:
    """Compare the statistics' absolute values with the largest one of each resample.

    The observed data count as one more resample, so the test is exact for permutations and no p-value is zero.
    """
    ordered = np.sort(null_maxima)
    total = len(ordered) + 1
    p_values = (total - np.searchsorted(ordered, np.abs(statistics) * (1 - _TIE))) / total
    allowed = int(ALPHA * total + _TIE)
    critical_value = float(ordered[-allowed]) if allowed else np.inf
    return MaxTest(p_values, 3 * np.sqrt(p_values * (1 - p_values + 1 / total) / total), critical_value)


def _quadrature_error(p_values: np.ndarray) -> np.ndarray:
    return np.minimum(_QUADRATURE_ERROR, 0.01 * p_values)


def _adjust(statistics: np.ndarray, tail: np.ndarray, n_tests: int, df: float) -> tuple[np.ndarray, float]:
    log_multiplicity = CubicSpline(_GRID, np.log(np.clip(tail / _GRID_TAIL, 1, n_tests)))
    sizes = np.minimum(np.abs(statistics), 1e8)
    bonferroni = -special.ndtri(ALPHA / 2 / n_tests) if np.isinf(df) else -special.stdtrit(df, ALPHA / 2 / n_tests)
    scales, weights = _scale_mixture(df, max(sizes.max(), bonferroni))

    def p_value(size: np.ndarray | float) -> np.ndarray:
        c = np.multiply.outer(size, scales)
        return (2 * special.ndtr(-c) * np.exp(log_multiplicity(np.minimum(c, _GRID[-1])))) @ weights

    unadjusted = two_sided_p(sizes, df)
    p_values = np.clip(p_value(sizes), unadjusted, np.minimum(1, n_tests * unadjusted))
    return p_values, brentq(lambda size: p_value(size) - ALPHA, 1.9, 1.01 * bonferroni, xtol=1e-7)


def _scale_mixture(df: float, largest: float) -> tuple[np.ndarray, np.ndarray]:
    """Return a trapezoid rule, in the logarithm, for the distribution of sqrt(χ² / df)."""
    if np.isinf(df):
        return np.ones(1), np.ones(1)
    spread = 1 / np.sqrt(2 * df)
    lowest = -0.5 * np.log1p(largest**2 / df) - 16 / df - 6 * spread
    logs = np.arange(max(lowest, -745 / df - 40 * spread), min(7 * spread, 2.2), min(0.05, 0.7 * spread))
    weights = np.exp(df * (logs - 0.5 * np.expm1(2 * logs)))
    return np.exp(logs), weights / weights.sum()


def _factor_loadings(correlation: np.ndarray) -> np.ndarray | None:
    """Return the loadings that reproduce the correlations, up to their signs, or None if there are none."""
    apart = correlation - np.diag(np.diag(correlation))
    first, second = np.unravel_index(np.abs(apart).argmax(), apart.shape)
    strongest = apart[first, second]
    if abs(strongest) < 1e-9:
        return np.zeros(len(apart))
    through_third = apart[first] * apart[second]
    third = np.abs(through_third).argmax()
    square = abs(strongest)
    if abs(through_third[third]) > 1e-14:
        square = strongest * apart[first, third] / apart[second, third]
    if square <= 0:
        return None
    loadings = apart[first] / np.sqrt(square)
    loadings[first] = np.sqrt(square)
    misfit = np.outer(loadings, loadings) - np.diag(loadings**2) - apart
    return loadings if np.abs(misfit).max() < 1e-7 and np.abs(loadings).max() < 1 + 1e-7 else None


def _factor_tail(loadings: np.ndarray) -> np.ndarray:
    """Return P(max |Z| > c) on the grid."""
    loadings = np.minimum(np.abs(loadings), 1)
    spreads = np.sqrt(np.maximum(1 - loadings**2, 1e-16))
    # The integrand turns sharply where the strongest loading carries its statistic past c: crowd the nodes there.
    centre, width = _GRID[:, None] * loadings.max(), max(spreads.min(), 2e-3)
    reach = np.hstack([-centre, np.sqrt(_GRID[:, None] ** 2 + 45) - centre])
    extent = np.arcsinh(reach / width)[:, :, None]
    angles = extent * (_NODES + 1) / 2
    factor = (centre[:, :, None] + width * np.sinh(angles)).reshape(len(_GRID), -1)
    weights = (np.abs(extent) * _WEIGHTS / 2 * width * np.cosh(angles)).reshape(factor.shape)

    log_inside = np.zeros(factor.shape)
    c = _GRID[:, None, None]
    for start in range(0, len(loadings), _TESTS_PER_CHUNK):
        chunk = slice(start, start + _TESTS_PER_CHUNK)
        mean = factor[:, :, None] * loadings[chunk]
        outside = special.ndtr((mean - c) / spreads[chunk]) + special.ndtr((-mean - c) / spreads[chunk])
        log_inside += np.log1p(-np.minimum(outside, 1 - 1e-16)).sum(axis=2)
    return np.sqrt(2 / np.pi) * (weights * np.exp(-(factor**2) / 2) * -np.expm1(log_inside)).sum(axis=1)


def _simulated_tails(correlation: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return independent estimates of P(max |Z| > c), replicates × grid."""
    values, vectors = np.linalg.eigh(correlation)
    kept = values > 1e-10 * values[-1]
    root = vectors[:, kept] * np.sqrt(values[kept])
    tails = _tails_by_direction(root, rng)
    tails = tails.reshape(_FEWEST_ROTATIONS, -1, len(_GRID)).mean(axis=1)
    rare = tails.mean(axis=0) < _RARE
    cuts = np.union1d(_GRID[rare][::3], _GRID[-3:])
    multiplicities = [_rare_multiplicities(root, correlation, cuts, rng) for _ in tails]
    tails[:, rare] = _GRID_TAIL[rare] * CubicSpline(cuts, multiplicities, axis=1)(_GRID[rare])
    return tails


def _tails_by_direction(root: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Integrate the length of Z exactly, and its direction over random rotations of one Sobol' set."""
    rank = root.shape[1]
    directions = _sobol_directions(rank)

    def log_peaks() -> np.ndarray:
        rotation, triangle = np.linalg.qr(rng.standard_normal((rank, rank)))
        projected = (root @ (rotation * np.sign(np.diag(triangle)))).astype(np.float32) @ directions
        return np.log(np.abs(projected, out=projected).max(axis=0))

    lowest, n_bins = float(log_peaks().min()) - 0.1, 160
    peaks = np.exp(lowest * (1 - (np.arange(n_bins) + 0.5) / n_bins))
    beyond = special.chdtrc(rank, (_GRID / peaks[:, None]) ** 2)
    tails: list[np.ndarray] = []
    while len(tails) < np.clip(_MOST_PRODUCTS / (root.size * _DIRECTIONS), _FEWEST_ROTATIONS, _MOST_ROTATIONS):
        for _ in range(_FEWEST_ROTATIONS):
            bins = np.clip(((1 - log_peaks() / lowest) * n_bins).astype(int), 0, n_bins - 1)
            tails.append(np.bincount(bins, minlength=n_bins) @ beyond / _DIRECTIONS)
        if 3 * np.std(tails, axis=0, ddof=1).max() < _TARGET_ERROR * np.sqrt(len(tails)):
            break
    return np.array(tails)


@lru_cache(maxsize=2)
def _sobol_directions(rank: int) -> np.ndarray:
    points = special.ndtri(qmc.Sobol(rank, scramble=False).random(_DIRECTIONS) + 0.5 / _DIRECTIONS)
    return (points / np.linalg.norm(points, axis=1, keepdims=True)).T.astype(np.float32, order="C")


def _rare_multiplicities(
    root: np.ndarray, correlation: np.ndarray, cuts: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Force one statistic past c, and weight each draw by one over the number that then exceed it."""
    n_tests, rank = root.shape
    forced = (np.arange(_TAIL_DRAWS) * n_tests + rng.integers(n_tests * _TAIL_DRAWS)) // _TAIL_DRAWS % n_tests
    free = rng.standard_normal((_TAIL_DRAWS, rank)) @ root.T
    pull = correlation[forced]
    rest = free - pull * free[np.arange(_TAIL_DRAWS), forced, None]
    depths = 1 - rng.random((_TAIL_DRAWS, 1))
    beyond = special.ndtri(depths * special.ndtr(-cuts))
    exceeding = [(np.abs(rest - pull * beyond[:, [index]]) >= c).sum(axis=1) for index, c in enumerate(cuts)]
    return n_tests * np.mean(1 / np.maximum(exceeding, 1), axis=1)
