import numpy as np
import pytest
from scipy import linalg

from q2_dbotu.stats.measures.flips import Evidence, flip_singly
from q2_dbotu.stats.measures.scores import linear_scores
from q2_dbotu.stats.measures.weights import Whitening, changes_estimates, fit_whitening

LAST = np.array([1])


def has_finding(tested, outcomes, subjects, rng):
    design = np.c_[np.ones(len(tested)), tested]
    whitening = fit_whitening(design, outcomes, subjects, LAST)
    evidence = Evidence(linear_scores(whitening(design), whitening(outcomes), subjects)[0])
    return flip_singly(evidence, 99, rng).adjusted.p_values.min() <= 0.05


def test_whitening_is_the_inverse_root_of_the_covariance():
    rng = np.random.default_rng(0)
    subjects, effects = rng.choice([3, 5, 8, 9], 15), rng.normal(size=(15, 2))
    covariance = np.eye(15) + effects @ effects.T * (subjects[:, None] == subjects)
    whitening = Whitening(effects, subjects)
    np.testing.assert_allclose(whitening(np.eye(15)), linalg.inv(linalg.sqrtm(covariance)), atol=1e-10)
    assert whitening.log_determinant == pytest.approx(np.linalg.slogdet(covariance)[1])


@pytest.mark.parametrize("between", [0.3, 3, 30])
def test_the_variance_between_subjects_is_recovered(between):
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(200), 3)
    outcomes = between**0.5 * rng.normal(size=(200, 2))[subjects] + rng.normal(size=(600, 2))
    whitening = fit_whitening(np.c_[np.ones(600), subjects % 2], outcomes, subjects, LAST)
    assert whitening.log_determinant == pytest.approx(200 * np.log(1 + 3 * between))


def test_weights_matter_only_where_subjects_were_sampled_unequally():
    subjects, time = np.repeat(np.arange(10), 4), np.tile(np.arange(4), 10)
    design, outcomes = np.c_[np.ones(40), time, subjects % 2], np.random.default_rng(0).normal(size=(40, 1))
    for rows, expected in ((slice(None), False), (slice(1, None), True)):
        whitening = fit_whitening(design[rows], outcomes[rows], subjects[rows], LAST)
        assert changes_estimates(whitening, design[rows]) == expected


def test_subjects_with_most_of_the_samples_cost_no_power():
    rng, subjects, found = np.random.default_rng(0), np.repeat(np.arange(12), [20, 1, 1, 1, 1, 1] * 2), []
    for _ in range(40):
        outcomes = (rng.normal(size=(12, 3)) + 2 * (np.arange(12) >= 6)[:, None])[subjects]
        found.append(has_finding(subjects >= 6, outcomes + 0.3 * rng.normal(size=(50, 3)), subjects, rng))
    assert np.mean(found) >= 0.8  # the subjects' means have 0.93


def test_two_long_series_with_slopes_of_their_own_make_no_trend():
    rng, visits, found = np.random.default_rng(0), [15, 15] + [2] * 10, []
    subjects, time = np.repeat(np.arange(12), visits), np.concatenate([np.arange(each) for each in visits])
    for _ in range(100):
        starts, slopes = rng.normal(size=(2, 12, 5))[:, subjects]
        found.append(has_finding(time, starts + slopes * time[:, None] + rng.normal(size=(50, 5)), subjects, rng))
    assert np.mean(found) <= 0.07
