"""Each subject's score in a latent variable model."""

import numpy as np

from q2_dbotu.models.fit.likelihood import Likelihood
from q2_dbotu.models.setup.structure import Point, flip
from q2_dbotu.stats.measures.scores import Scores, sides_of
from q2_dbotu.stats.resampling import chunk_sizes
from q2_dbotu.stats.subjects import summing_matrix


def batches(likelihood: Likelihood, count: int, more_cells: int = 0) -> list[np.ndarray]:
    """Split tests so that memory is bounded, if each needs `more_cells` beside its scores."""
    structure, (n, p) = likelihood.structure, likelihood.outcomes.shape
    cells_each = more_cells + n * (structure.n_coefficients + 2 * p) + p * len(structure.owners)
    return np.array_split(np.arange(count), len(chunk_sizes(count, cells_each)))


@np.errstate(divide="ignore", invalid="ignore")  # a direction without information gives NaN
def subject_scores(
    likelihood: Likelihood, point: Point, directions: np.ndarray, nuisance: np.ndarray, subjects: np.ndarray
) -> Scores:
    """Differentiate each subject's log-likelihood along `directions` (tests × parameters).

    `nuisance` is the covariance matrix of the estimates under the hypothesis. It and `point` are batches, of one or
    with a member for each test.
    """
    structure, design = likelihood.structure, likelihood.design
    u, v, z = structure.slopes(point)
    along = u * directions[:, None, structure.owners]
    mean_rates, omega_rate = design @ (z @ flip(along)), along @ flip(v)
    omega_rate = omega_rate + flip(omega_rate)
    loss, weighted = likelihood.residuals(point)
    spread_rates = weighted @ omega_rate
    values = _dots(mean_rates + spread_rates / 2, weighted) - likelihood.weights * loss.traces(omega_rate) / 2

    # The average of the observed and the expected information, which no subject can have less than none of.
    by_mean, by_spread = loss.weigh(mean_rates), loss.weigh(spread_rates)
    of_mean, of_spread = _dots(by_mean, mean_rates), _dots(by_spread, spread_rates) / 2
    information, expected = of_mean + of_spread, of_mean + likelihood.weights * of_spread.mean(axis=1, keepdims=True)

    # An error in the fitted means reaches a score through its gradient in the outcomes.
    gradients, summing = by_mean + by_spread, summing_matrix(subjects)
    cells = np.flatnonzero(nuisance.any(axis=(0, 1))[structure.owners] & z.any(axis=(0, 1)))
    owners = structure.owners[cells]
    pulls = (gradients @ u[:, :, cells]) * (design @ z[:, :, cells])
    pulls = (summing @ pulls.swapaxes(0, 1).reshape(len(design), -1)).reshape(summing.shape[0], *pulls.shape[::2])
    pulls = pulls.swapaxes(0, 1)
    taken = _dots(pulls @ nuisance[:, owners[:, None], owners], pulls).T
    whole = summing @ _dots(gradients, mean_rates + spread_rates).T
    shares, variances = (summing @ each.T / information.sum(axis=1) for each in (information, expected))

    # A sample's outcomes are added or subtracted as its standardised weights are, taken together.
    spreads = np.sqrt(np.einsum("bii->bi", point.omega))
    pulls = np.sign(by_mean @ spreads[:, :, None])[:, :, 0] * np.sqrt(of_mean.clip(0))
    sides = sides_of(summing @ pulls.T, summing @ np.abs(expected).T)
    negative_shares = (pulls < 0) * information / information.sum(axis=1, keepdims=True)
    negative = (pulls < 0) * values - negative_shares * values.sum(axis=1, keepdims=True)
    leverages = np.clip(np.nan_to_num(taken / whole), 0, 1)
    subtracted = summing @ negative.T, summing @ negative_shares.T
    return Scores(summing @ values.T, shares, variances, leverages, sides, *subtracted)


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("...j,...j->...", first, second)
