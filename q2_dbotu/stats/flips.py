"""The wild bootstrap of scores (Kline and Santos 2012): flip the sign of each subject's, in all tests at once.

That keeps every subject's own spread, whatever ties its samples together, and the tests' correlation.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from q2_dbotu.common.progress import progress_bar
from q2_dbotu.stats.max_test import MaxTest, resampled_max_test
from q2_dbotu.stats.resampling import sign_flips
from q2_dbotu.stats.scores import Scores

WILD_BOOTSTRAP = "wild bootstrap of scores"
FEWEST_SUBJECTS = 6  # with fewer, the signs have under 20 patterns, and no p-value reaches 0.05

_LEAST_LEFT = 0.05  # a subject that alone decides an estimate has no residual to scale up
_UNINFORMATIVE = 1e-12


@dataclass(frozen=True)
class Resampled:
    """A max-test by resampling. `statistics` are the robust t statistics that it judges."""

    resamples: int
    statistics: np.ndarray
    adjusted: MaxTest


def robust_statistics(scores: Scores) -> np.ndarray:
    """Return each test's t statistic."""
    return _Sums.observed(scores).singly(np.ones((1, len(scores.values))), 0)[0]


def flip_singly(
    scores: Scores, n_resamples: int, rng: np.random.Generator, least_variances: np.ndarray | float = 0
) -> Resampled:
    """Compare each t statistic with the largest of each resample. No variance counts as below `least_variances`."""
    return _resample(scores, lambda sums, signs: sums.singly(signs, least_variances), n_resamples, rng)


def flip_jointly(scores: Scores, n_resamples: int, rng: np.random.Generator) -> Resampled:
    """Test scores on one scale all at once, by the root of their mean square over its variance."""
    return _resample(scores, _Sums.jointly, n_resamples, rng)


class FlippedScores:
    """The parts of `flip_singly`, for a caller that adds other errors to the resamples."""

    def __init__(self, scores: Scores, least_variance: float) -> None:
        self._sources, self._least = _sources(scores), least_variance
        _, variances = _Sums.observed(scores).under(np.ones((1, len(scores.values))))
        self.standard_errors = np.sqrt(np.maximum(variances.max(axis=0)[0], least_variance))

    def null_statistics(self, signs: np.ndarray) -> np.ndarray:
        """Return t statistics, 2 × resamples × tests. A test must pass both kinds of flip."""
        return np.array([source.singly(signs, self._least) for source in self._sources])


class _Sums:
    """Sums of signed values, with jackknife variances. `taken` is the share of a residual that the fit took away.

    A variance counts as at least what it would be if all subjects had the same spread. Skewed values need that: a
    small group that happens to lack large ones has both a low mean and a low variance.
    """

    def __init__(self, scores: Scores, values: np.ndarray, taken: np.ndarray) -> None:
        shares, informative = scores.shares, scores.variances > _UNINFORMATIVE
        evenly = informative / (np.maximum(scores.variances, _UNINFORMATIVE) * np.maximum(informative.sum(axis=0), 1))
        gains = 1 / (_left(taken) * _left(shares))
        weights = np.array([gains, gains * evenly])
        # The square of a residual is expanded, so that no array is resamples × subjects × tests.
        self._flipped = np.concatenate([values[None], weights * shares * values])
        self._squares, self._square_shares = ((weights * each**2).sum(axis=1)[:, None] for each in (values, shares))

    @classmethod
    def observed(cls, scores: Scores) -> "_Sums":
        return cls(scores, scores.values, scores.leverages + scores.shares)

    @classmethod
    def under_hypotheses(cls, scores: Scores) -> "_Sums":
        """Take each subject's score as a fit without it would have left it."""
        return cls(scores, scores.values / _left(scores.leverages), scores.shares)

    @classmethod
    def of_residuals(cls, scores: Scores) -> "_Sums":
        residuals = scores.shifted(-scores.values.sum(axis=0)).values
        return cls(scores, residuals / _left(scores.leverages + scores.shares), scores.shares)

    def singly(self, signs: np.ndarray, least_variances: np.ndarray | float) -> np.ndarray:
        sums, variances = self.under(signs)
        return sums / np.sqrt(np.maximum(variances.max(axis=0), least_variances + 1e-300))

    def jointly(self, signs: np.ndarray) -> np.ndarray:
        sums, variances = self.under(signs)
        return np.sqrt((sums**2).sum(axis=1) / np.maximum(variances.sum(axis=2).max(axis=0), 1e-300))[:, None]

    def under(self, signs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        products = signs @ self._flipped
        sums = products[0]
        return sums, self._squares - 2 * sums * products[1:] + sums**2 * self._square_shares


def _resample(
    scores: Scores,
    statistic: Callable[[_Sums, np.ndarray], np.ndarray],
    n_resamples: int,
    rng: np.random.Generator,
) -> Resampled:
    """Flip both the scores under the hypotheses and their residuals, and go by whichever gives the larger maxima.

    The first are nearly exact where the hypotheses are true. The second don't depend on the true effects, which makes
    the intervals cover, and they guard small groups.
    """
    n_subjects, n_tests = scores.values.shape
    sources = _sources(scores)
    maxima = []
    with progress_bar("Resampling", n_resamples, "resamples") as progress:
        for signs in sign_flips(n_subjects, n_resamples, n_subjects + 8 * n_tests, rng):
            maxima.append([np.abs(statistic(source, signs)).max(axis=1) for source in sources])
            progress.update(len(signs))
    null_maxima = np.sort(np.hstack(maxima)).max(axis=0)
    # The data are themselves two of the patterns of signs, so no p-value is below that share.
    null_maxima[n_resamples - int(n_resamples * 0.5 ** (n_subjects - 1)) :] = np.inf
    (statistics,) = statistic(_Sums.observed(scores), np.ones((1, n_subjects)))
    return Resampled(n_resamples, statistics, resampled_max_test(statistics, null_maxima))


def _sources(scores: Scores) -> list[_Sums]:
    return [_Sums.under_hypotheses(scores), _Sums.of_residuals(scores)]


def _left(taken: np.ndarray) -> np.ndarray:
    return np.maximum(1 - taken, _LEAST_LEFT)
