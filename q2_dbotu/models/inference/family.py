"""Run the tests of a model's hypotheses."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from q2_dbotu.models.fit.fitted import Fitted
from q2_dbotu.models.inference.intervals import inverted_intervals
from q2_dbotu.models.inference.profile import Profile
from q2_dbotu.models.inference.shared_design import SharedDesign, as_shared_design
from q2_dbotu.models.inference.wald import GlobalTest, SingleTests, chi_squared_test, f_test, single_tests
from q2_dbotu.models.setup.hypotheses import Family, independent_rows
from q2_dbotu.stats.flips import WILD_BOOTSTRAP, Resampled, flip_jointly, flip_singly
from q2_dbotu.stats.max_test import ALPHA, FEWEST_USEFUL_RESAMPLES, MaxTest, two_sided_p


@dataclass(frozen=True)
class Verdict:
    """The simultaneous intervals and the global test to report.

    `failed` counts the hypotheses with an unusable refit, and `untestable` names those that rest on a lone sample.
    """

    is_resampled: bool
    lower: np.ndarray
    upper: np.ndarray
    critical_value: float
    overall: GlobalTest
    failed: int = 0
    untestable: tuple[str, ...] = ()


@dataclass(frozen=True)
class Inference:
    singles: SingleTests
    resampled: Resampled | None
    verdict: Verdict
    chi_squared: GlobalTest
    f: GlobalTest


def infer(
    fitted: Fitted, family: Family, correction: bool, n_resamples: int, seed: np.random.SeedSequence
) -> Inference:
    """Run every test. The global tests don't depend on `correction`: the recommended one must hold its level."""
    integration_seed, resampling_seed = seed.spawn(2)
    singles = single_tests(family, fitted.estimates(correction), integration_seed)
    shared = as_shared_design(fitted.likelihood, family, fitted.best.theta)
    resampled = None
    if n_resamples:
        profile = Profile(fitted, family, is_least_squares=shared is not None)
        scores = profile.singly(np.arange(len(family)), np.zeros(len(family)))
        # Nothing shows a lone sample's spread, and flipping its score would drown the other hypotheses.
        scores = replace(scores, values=scores.values * ~profile.is_untestable)
        resampled = flip_singly(scores, n_resamples, np.random.default_rng(resampling_seed))
        criticals = np.full(len(family), resampled.adjusted.critical_value)
        if fitted.is_clustered:
            resampled, criticals = _held_to_student(resampled, scores.effective_df)
    if resampled and n_resamples >= FEWEST_USEFUL_RESAMPLES:
        lower, upper = inverted_intervals(profile, fitted, resampled, criticals)
        overall = _resampled_overall(fitted, profile, resampled, resampling_seed)
        failed = int((profile.failed & ~profile.is_untestable).sum())
        untestable = tuple(family.members[row].name for row in np.flatnonzero(profile.is_untestable))
        verdict = Verdict(True, lower, upper, resampled.adjusted.critical_value, overall, failed, untestable)
    else:
        corrected = singles if correction else single_tests(family, fitted.corrected, integration_seed)
        overall = _analytic_overall(None if fitted.is_clustered else shared, corrected)
        verdict = Verdict(False, singles.lower, singles.upper, singles.adjusted.critical_value, overall)
    return Inference(
        singles, resampled, verdict, chi_squared_test(family, fitted.uncorrected), f_test(family, fitted.corrected)
    )


def _held_to_student(test: Resampled, df: np.ndarray) -> tuple[Resampled, np.ndarray]:
    """Return a test that is no surer than Student's t, and its critical values."""
    adjusted = replace(test.adjusted, p_values=np.fmax(test.adjusted.p_values, two_sided_p(test.statistics, df)))
    return replace(test, adjusted=adjusted), np.fmax(adjusted.critical_value, -special.stdtrit(df, ALPHA / 2))


def _resampled_overall(
    fitted: Fitted, profile: Profile, singles: Resampled, seed: np.random.SeedSequence
) -> GlobalTest:
    """A sum over the hypotheses needs their covariance, which the model doesn't know for repeated samples."""
    rows = np.flatnonzero(~profile.is_untestable)
    rows = rows[independent_rows(profile.contrasts.matrix[rows])] if len(rows) else rows
    scores = None if fitted.is_clustered or len(rows) < 2 else profile.jointly(rows)
    if scores is None or np.isnan(scores.values).any():
        return _largest(f"Max-test by {WILD_BOOTSTRAP}", singles.statistics, singles.adjusted)
    joint = flip_jointly(scores, singles.resamples, np.random.default_rng(seed))
    (root,), (p_value,), (error,) = joint.statistics, joint.adjusted.p_values, joint.adjusted.errors
    return GlobalTest(f"Joint test by {WILD_BOOTSTRAP}", root**2, len(rows), np.nan, p_value, error)


def _analytic_overall(shared: SharedDesign | None, corrected: SingleTests) -> GlobalTest:
    exact = shared.wilks_test() if shared else None
    return exact or _largest("Max-test with the small-sample correction", corrected.statistics, corrected.adjusted)


def _largest(method: str, statistics: np.ndarray, adjusted: MaxTest) -> GlobalTest:
    top = np.lexsort((-np.abs(statistics), adjusted.p_values))[0]
    return GlobalTest(method, abs(statistics[top]), np.nan, np.nan, adjusted.p_values[top], adjusted.errors[top])
