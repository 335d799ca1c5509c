"""Run the tests of a model's hypotheses."""

from dataclasses import dataclass, replace

import numpy as np

from q2_dbotu.models.fit.fitted import Fitted
from q2_dbotu.models.fit.likelihood import Likelihood
from q2_dbotu.models.inference.profile import Profile, inverted_intervals
from q2_dbotu.models.inference.shared_design import SharedDesign, as_shared_design
from q2_dbotu.models.inference.wald import GlobalTest, SingleTests, chi_squared_test, f_test, single_tests
from q2_dbotu.models.inference.weighting import weigh_subjects
from q2_dbotu.models.setup.hypotheses import Family, independent_rows
from q2_dbotu.stats.max_test import FEWEST_USEFUL_RESAMPLES, MaxTest
from q2_dbotu.stats.measures.flips import WILD_BOOTSTRAP, Evidence, Resampled, flip_jointly, flip_singly

_ROUNDING = 1e-6


@dataclass(frozen=True)
class Verdict:
    """The estimates, simultaneous intervals and global test to report.

    Attributes
    ----------
    failed
        The number of hypotheses with an unusable refit.
    untestable
        The names of those that rest on a lone sample.
    is_weighted
        Whether the estimates weigh the subjects, and so differ from those of the fit.
    too_skewed
        The positions of the outcomes behind a test that their long tail leaves open.
    """

    is_resampled: bool
    estimates: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    critical_value: float
    overall: GlobalTest
    failed: int = 0
    untestable: tuple[str, ...] = ()
    is_weighted: bool = False
    too_skewed: tuple[int, ...] = ()


@dataclass(frozen=True)
class Inference:
    singles: SingleTests
    resampled: Resampled | None
    verdict: Verdict
    chi_squared: GlobalTest
    f: GlobalTest


def infer(
    fitted: Fitted,
    family: Family,
    has_short_tail: np.ndarray,
    correction: bool,
    n_resamples: int,
    seed: np.random.SeedSequence,
) -> Inference:
    """Run every test. The global tests don't depend on `correction`: the recommended one must hold its level.

    `has_short_tail` marks the outcomes that are sparse features, or like them.
    """
    integration_seed, resampling_seed = seed.spawn(2)
    singles = single_tests(family, fitted.estimates(correction), integration_seed)
    resampled, verdict = None, None
    if n_resamples:
        resampled, verdict = resample(fitted, family, has_short_tail, n_resamples, resampling_seed)
    if verdict is None:
        corrected = singles if correction else single_tests(family, fitted.corrected, integration_seed)
        shared = None if fitted.is_clustered else as_shared_design(fitted.likelihood, family, fitted.best.theta)
        overall, critical_value = _analytic_overall(shared, corrected), singles.adjusted.critical_value
        verdict = Verdict(False, singles.estimates, singles.lower, singles.upper, critical_value, overall)
    return Inference(
        singles, resampled, verdict, chi_squared_test(family, fitted.uncorrected), f_test(family, fitted.corrected)
    )


def resample(
    fitted: Fitted, family: Family, has_short_tail: np.ndarray, n_resamples: int, seed: np.random.SeedSequence
) -> tuple[Resampled, Verdict | None]:
    """Return the resampled test, and its verdict if there are resamples enough for one."""
    gradients = family.at(fitted.best.theta).matrix
    is_lone, is_untestable = _find_lone(fitted.likelihood, gradients)
    weighted, moved = weigh_subjects(fitted, gradients), _moved_outcomes(fitted, gradients)
    is_least_squares = as_shared_design(weighted.likelihood, family, weighted.best.theta) is not None
    profile = Profile(weighted, family, is_least_squares, is_lone)
    scores = profile.singly(np.arange(len(family)), np.zeros(len(family)))
    # Nothing shows a lone sample's spread, and flipping its score would drown the other hypotheses.
    evidence = Evidence(replace(scores, values=scores.values * ~is_untestable), has_short_tail=moved @ has_short_tail)
    test = flip_singly(evidence, n_resamples, np.random.default_rng(seed))
    if n_resamples < FEWEST_USEFUL_RESAMPLES:
        return test, None
    # A sum over the hypotheses needs their covariance, which the model doesn't know for repeated samples. Nor can it
    # allow for skew, as the single tests do.
    is_summed = not (fitted.is_clustered or evidence.sides.is_marked.any())
    joint = _joint_test(profile, np.flatnonzero(~is_untestable), n_resamples, seed) if is_summed else None
    return test, Verdict(
        True,
        profile.contrasts.values,
        *inverted_intervals(profile, evidence, test, is_untestable),
        test.adjusted.critical_value,
        joint or _largest(f"Max-test by {WILD_BOOTSTRAP}", test.statistics, test.adjusted),
        int((profile.failed & ~is_untestable).sum()),
        tuple(family.members[row].name for row in np.flatnonzero(is_untestable)),
        weighted is not fitted,
        tuple(np.flatnonzero(evidence.hangs_on_tail(test.criticals) @ moved)),
    )


def _moved_outcomes(fitted: Fitted, gradients: np.ndarray) -> np.ndarray:
    """Mark the outcomes that each hypothesis is about: hypotheses × outcomes."""
    structure = fitted.likelihood.structure
    return (gradients[:, structure.owners] != 0) @ (structure.slopes(fitted.point).u[0] != 0).T


def _joint_test(
    profile: Profile, rows: np.ndarray, n_resamples: int, seed: np.random.SeedSequence
) -> GlobalTest | None:
    rows = rows[independent_rows(profile.contrasts.matrix[rows])] if len(rows) else rows
    if len(rows) < 2 or np.isnan((scores := profile.jointly(rows)).values).any():
        return None
    statistic, test = flip_jointly(scores, n_resamples, np.random.default_rng(seed))
    return GlobalTest(f"Joint test by {WILD_BOOTSTRAP}", statistic, len(rows), np.nan, test.p_values[0], test.errors[0])


def _analytic_overall(shared: SharedDesign | None, corrected: SingleTests) -> GlobalTest:
    exact = shared.wilks_test() if shared else None
    return exact or _largest("Max-test with the small-sample correction", corrected.statistics, corrected.adjusted)


def _largest(method: str, statistics: np.ndarray, adjusted: MaxTest) -> GlobalTest:
    top = np.lexsort((-np.abs(statistics), adjusted.p_values))[0]
    return GlobalTest(method, abs(statistics[top]), np.nan, np.nan, adjusted.p_values[top], adjusted.errors[top])


def _find_lone(likelihood: Likelihood, gradients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark the samples that the covariates fit exactly, and the hypotheses whose estimates those would move."""
    structure = likelihood.structure
    effects = slice(structure.n_paths, structure.n_coefficients)
    used, columns = np.unique(structure.columns[effects] - structure.n_variables, return_inverse=True)
    sizes = np.linalg.norm(likelihood.design[:, used], axis=0)
    design = likelihood.design[:, used] / sizes
    inverse = np.linalg.pinv(design)
    is_lone = np.einsum("nq,qn->n", design, inverse) > 1 - _ROUNDING
    pulls = inverse[:, is_lone][columns]
    weights, targets = gradients[:, structure.owners[effects]] / sizes[columns], structure.rows[effects]
    noise = _ROUNDING * np.abs(weights) @ np.linalg.norm(inverse, axis=1)[columns]
    moves = (np.abs(weights[:, targets == each] @ pulls[targets == each]).sum(axis=1) for each in np.unique(targets))
    return is_lone, sum(moves) > noise
