"""The test of measures: t statistics of subjects' scores, judged by a wild bootstrap (Kline and Santos 2012).

Each resample flips the sign of each subject's scores, in all tests at once. That keeps every subject's own spread,
whatever ties its samples together, and the tests' correlation. Both the scores under the hypotheses and their
residuals are flipped, and a test must pass both. The first are nearly exact where the hypotheses are true. The second
don't depend on the true effects, which makes the intervals cover, and they guard small groups.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from q2_dbotu.common.progress import progress_bar
from q2_dbotu.stats.max_test import ALPHA, MaxTest, resampled_max_test
from q2_dbotu.stats.measures.constants import FEWEST_SUBJECTS, LEAST_LEFT, NEGLIGIBLE, OVERLAP, TIE
from q2_dbotu.stats.measures.scores import Scores
from q2_dbotu.stats.measures.skewness import Sides
from q2_dbotu.stats.resampling import sign_flips

WILD_BOOTSTRAP = "wild bootstrap of scores"


class Evidence:
    """A family's t statistics, and what judges them.

    Parameters
    ----------
    least_variances
        No variance counts as less.
    errors : draws × tests
        Errors of the estimates that the subjects' spread doesn't show, such as one that all samples share.
    has_short_tail
        See `Sides`.

    Attributes
    ----------
    standard_errors : 2 × tests
        For an estimate above the hypothesis, and for one below it. They differ if the outcome is skewed.
    """

    def __init__(
        self,
        scores: Scores,
        least_variances: np.ndarray | float = 0,
        errors: np.ndarray | None = None,
        has_short_tail: np.ndarray | bool = False,
    ) -> None:
        self.scores, self.estimates = scores, scores.values.sum(axis=0)
        self._least, self._errors = least_variances + 1e-300, errors
        self._known = np.zeros(len(self.estimates)) if errors is None else errors.var(axis=0)
        self.sides = Sides(scores, scores.residuals**2 / _left(scores.leverages + scores.shares), has_short_tail)
        self._variances = _Sums.observed(scores).variances()
        self._inflations = np.array([self.sides.inflations, self.sides.pooled_inflations])
        self.standard_errors = self._errors_of((self._variances[:, None] * self._inflations).max(axis=0))
        self.statistics = self.estimates / self._as_signed(self.standard_errors)

    def statistics_of(self, scores: Scores, tests: np.ndarray) -> np.ndarray:
        """Return the statistics of some `tests`, from their scores under other hypotheses."""
        sums = scores.values.sum(axis=0)
        variances = _Sums.observed(scores).variances() * self._inflations[:, 1 * (sums < 0), tests]
        return sums / np.sqrt(variances.max(axis=0) + 1e-300 + self._known[tests])

    def hangs_on_tail(self, criticals: np.ndarray) -> np.ndarray:
        """Mark the tests that would pass `criticals`, but for a right tail so long that no test of means can tell.

        A left tail gets the same allowance, but isn't marked: a logarithm would only lengthen it.
        """
        plain = self._errors_of(self._variances.max(axis=0))
        nearer, further = (self._as_signed(criticals * errors) for errors in (plain, self.standard_errors))
        return (nearer < np.abs(self.estimates)) & (np.abs(self.estimates) <= further) & self.sides.is_extreme

    def least_p_values(self, n_tests: np.ndarray | float) -> np.ndarray:
        """Return the p-values of Welch's t, adjusted by Šidák's rule: flips find too much among few subjects."""
        tails = 2 * special.stdtr(self._df, -np.abs(self.estimates) / self._as_signed(self._welch_errors))
        welch = -np.expm1(n_tests * np.log1p(-np.minimum(tails, 1 - 1e-16)))
        return np.maximum(welch, self._rarest)

    def least_criticals(self, alpha: float, n_tests: float) -> np.ndarray:
        """Return the statistics at which `least_p_values` reach `alpha`, shaped like the standard errors."""
        welch = -special.stdtrit(self._df, (1 - (1 - alpha) ** (1 / n_tests)) / 2)
        return np.where(self._rarest > alpha, np.inf, welch * self._welch_errors / self.standard_errors)

    @cached_property
    def n_independent(self) -> float:
        """About as many independent tests would give a false finding as often."""
        residuals = self.scores.residuals
        units = residuals / (np.linalg.norm(residuals, axis=0) + 1e-300)
        overlaps = ((units.T @ units) ** OVERLAP).sum(axis=0)
        return max(float((1 / overlaps[overlaps > 0.5]).sum()), 1)

    def n_excused(self, n_resamples: int) -> int:
        """Return how many of the largest resamples don't count.

        Among few subjects, flips act as a test of ranks, which one subject out of line defeats. So they are excused as
        many patterns as there are subjects, and Welch's t decides. From 14 subjects on, that is under 0.2% of them.
        """
        n_subjects = int((self.scores.variances > NEGLIGIBLE).sum(axis=0).max())
        return int(n_resamples * n_subjects * 0.5 ** (n_subjects - 1)) * (n_subjects >= FEWEST_SUBJECTS)

    def null_statistics(self, n_resamples: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield the sizes of resampled statistics in chunks, each 2 kinds of flip × resamples × tests."""
        sources = _sources(self.scores, self.sides.is_sparse)
        spreads = np.sqrt(np.maximum(self._variances.max(axis=0), self._least))
        for signs in _signs(self.scores, n_resamples, rng):
            null = np.array([source.singly(signs, self._least) for source in sources])
            if self._errors is not None:
                null *= spreads
                null += self._errors[rng.integers(len(self._errors), size=len(signs))]
                null /= np.sqrt(spreads**2 + self._known)
            yield np.abs(null, out=null)

    @cached_property
    def _rarest(self) -> np.ndarray:
        """The data are themselves two of the patterns of signs, so no p-value is below that share."""
        return 0.5 ** np.maximum((self.scores.variances > NEGLIGIBLE).sum(axis=0) - 1.0, 0)

    @cached_property
    def _welch_errors(self) -> np.ndarray:
        return self._errors_of(self.sides.variances.sum(axis=0) * self.sides.inflations)

    @cached_property
    def _df(self) -> np.ndarray:
        """The degrees of freedom of Welch (1947), from effective numbers of subjects. A known error adds some."""
        shares = self.sides.variances / (self.sides.variances.sum(axis=0) + self._known + 1e-300)
        return np.maximum(1 / ((shares**2 / (self.sides.sizes + 1)).sum(axis=0) + 1e-9) - 2, 1)

    def _errors_of(self, variances: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(variances, self._least) + self._known)

    def _as_signed(self, both_ways: np.ndarray) -> np.ndarray:
        return np.where(self.estimates < 0, both_ways[1], both_ways[0])


@dataclass(frozen=True)
class Resampled:
    """A max-test by resampling. `statistics` are the robust t statistics that it judges.

    `criticals` (2 × tests) are the sizes that a positive and a negative statistic must exceed to be a finding.
    """

    resamples: int
    statistics: np.ndarray
    adjusted: MaxTest
    criticals: np.ndarray


@dataclass(frozen=True)
class SteppedDown:
    """Each test's own interval and p-value, and its `adjusted` p-value. See `Evidence.hangs_on_tail`."""

    lower: np.ndarray
    upper: np.ndarray
    p_values: np.ndarray
    adjusted: np.ndarray
    hangs_on_tail: np.ndarray


def flip_singly(evidence: Evidence, n_resamples: int, rng: np.random.Generator) -> Resampled:
    """Compare each statistic with the largest of each resample, so that simultaneous intervals can agree."""
    maxima = [null.max(axis=2) for null in evidence.null_statistics(n_resamples, rng)]
    test = resampled_max_test(evidence.statistics, _larger(maxima, evidence.n_excused(n_resamples)))
    n_tests = evidence.n_independent
    adjusted = replace(test, p_values=np.fmax(test.p_values, evidence.least_p_values(n_tests)))
    criticals = np.fmax(test.critical_value, evidence.least_criticals(ALPHA, n_tests))
    return Resampled(n_resamples, evidence.statistics, adjusted, criticals)


def step_down(evidence: Evidence, level: float, n_resamples: int, rng: np.random.Generator) -> SteppedDown:
    """Compare each statistic with the largest of those that are no larger in the data (Westfall and Young 1993)."""
    sizes, n_excused = np.abs(evidence.statistics), evidence.n_excused(n_resamples)
    order, n_beyond = np.argsort(sizes, kind="stable"), max(int((1 - level) * (n_resamples + 1) + TIE), 1) + n_excused
    cuts, (by_own, by_largest) = sizes[order] - TIE * (1 + sizes[order]), np.ones((2, 2, len(sizes)))
    highest, maxima = np.zeros((2, len(sizes), n_beyond), np.float32), []
    for chunk in evidence.null_statistics(n_resamples, rng):
        null = chunk.astype(np.float32)[:, :, order]
        by_own += (null >= cuts).sum(axis=1)
        by_largest += (np.maximum.accumulate(null, axis=2) >= cuts).sum(axis=1)
        highest = np.partition(np.dstack([highest, null.swapaxes(1, 2)]), -n_beyond)[:, :, -n_beyond:]
        maxima.append(null.max(axis=2))
    ranks, n_tests = np.argsort(order), evidence.n_independent
    own, largest = (np.array([by_own, by_largest]).max(axis=1)[:, ranks] - n_excused).clip(1) / (n_resamples + 1)
    largest = np.maximum(largest, evidence.least_p_values(np.minimum(ranks + 1, n_tests)))
    criticals = np.maximum(highest.min(axis=2).max(axis=0)[ranks], evidence.least_criticals(1 - level, 1))
    adjusted = np.maximum.accumulate(largest[order[::-1]])[::-1][ranks]
    hurdles = np.fmax(
        resampled_max_test(sizes, _larger(maxima, n_excused)).critical_value, evidence.least_criticals(ALPHA, n_tests)
    )
    below, above = criticals * evidence.standard_errors
    return SteppedDown(
        evidence.estimates - below,
        evidence.estimates + above,
        np.maximum(own, evidence.least_p_values(1)),
        adjusted,
        evidence.hangs_on_tail(hurdles) & (adjusted > ALPHA),
    )


def flip_jointly(scores: Scores, n_resamples: int, rng: np.random.Generator) -> tuple[float, MaxTest]:
    """Test scores on one scale all at once, by their mean square over its variance, which is returned too."""
    sources, n_subjects = _sources(scores), len(scores.values)
    nulls = _larger([np.array([each.jointly(signs) for each in sources]) for signs in _signs(scores, n_resamples, rng)])
    observed = _Sums.observed(scores).jointly(np.ones((1, n_subjects)))
    test = resampled_max_test(observed, nulls)
    return float(observed[0]), replace(test, p_values=np.maximum(test.p_values, 0.5 ** (n_subjects - 1)))


class _Sums:
    """Sums of signed values, with two jackknife variances: as the subjects are, and were all equally spread.

    The larger counts, since a small group can seem narrow by chance.
    `taken` is the share of a residual that the fit took away.
    """

    def __init__(self, scores: Scores, values: np.ndarray, taken: np.ndarray) -> None:
        shares, informative = scores.shares, scores.variances > NEGLIGIBLE
        evenly = informative / (np.maximum(scores.variances, NEGLIGIBLE) * np.maximum(informative.sum(axis=0), 1))
        gains = 1 / (_left(taken) * _left(shares))
        weights = np.array([gains, gains * evenly])
        # The square of a residual is expanded, so that no array is resamples × subjects × tests.
        self._flipped = np.concatenate([values[None], 2 * weights * shares * values])
        self._squares, self._square_shares = ((weights * each**2).sum(axis=1)[:, None] for each in (values, shares))

    @classmethod
    def observed(cls, scores: Scores) -> "_Sums":
        return cls(scores, scores.values, scores.leverages + scores.shares)

    def variances(self) -> np.ndarray:
        return self._under(np.ones((1, self._flipped.shape[1])))[1][:, 0]

    def singly(self, signs: np.ndarray, least_variances: np.ndarray | float) -> np.ndarray:
        sums, variances = self._under(signs)
        return sums / np.sqrt(np.maximum(variances.max(axis=0), least_variances))

    def jointly(self, signs: np.ndarray) -> np.ndarray:
        sums, variances = self._under(signs)
        return (sums**2).sum(axis=1) / np.maximum(variances.sum(axis=2).max(axis=0), 1e-300)

    def _under(self, signs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        products = signs @ self._flipped
        sums = products[0]
        return sums, self._squares + sums * (sums * self._square_shares - products[1:])


def _sources(scores: Scores, is_sparse: np.ndarray | bool = False) -> list[_Sums]:
    """Return the scores under the hypotheses and their residuals, each as a fit without its subject would leave it.

    A sparse outcome has only the first: its residuals spread as it rises, which would count against the rise.
    """
    held, free = scores.values / _left(scores.leverages), scores.residuals / _left(scores.leverages + scores.shares)
    return [_Sums(scores, each, scores.shares) for each in (held, np.where(is_sparse, held, free))]


def _signs(scores: Scores, n_resamples: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    n_subjects, n_tests = scores.values.shape
    with progress_bar("Resampling", n_resamples, "resamples") as progress:
        for signs in sign_flips(n_subjects, n_resamples, n_subjects + 8 * n_tests, rng):
            yield signs
            progress.update(len(signs))


def _larger(chunks: list[np.ndarray], n_excused: int = 0) -> np.ndarray:
    """Return at each quantile the larger of the two kinds of flip, with zeros for the largest `n_excused`."""
    ordered = np.sort(np.hstack(chunks)).max(axis=0)
    return np.r_[np.zeros(n_excused), ordered[: len(ordered) - n_excused]]


def _left(taken: np.ndarray) -> np.ndarray:
    return np.maximum(1 - taken, LEAST_LEFT)
