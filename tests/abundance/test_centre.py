"""The change that most features share."""

import numpy as np
import pytest
from scipy import stats

from q2_dbotu.abundance import centre, constants
from q2_dbotu.abundance.centre import estimate_changes
from q2_dbotu.abundance.thinning import Thinning
from q2_dbotu.stats.regression import LinearModel
from q2_dbotu.stats.subjects import Subjects


def centre_posterior(changes, variances, centres, studies, stray_share, stray_spread):
    """Sum the mixture's likelihood over the kinds of study, for each candidate centre."""

    def density(centre, mean, spread):
        return stats.norm.pdf(changes, centre + mean, np.sqrt(variances + spread**2))

    def joint(centre, prior, share, mean, spread):
        changed = (1 - stray_share) * density(centre, mean, spread) + stray_share * density(centre, 0, stray_spread)
        return prior * np.prod((1 - share) * density(centre, 0, 0) + share * changed)

    posterior = np.array([sum(joint(centre, *study) for study in studies) for centre in centres])
    return posterior / posterior.sum()


def test_the_centre_is_the_mean_of_the_plain_posterior():
    rng = np.random.default_rng(0)
    errors = rng.uniform(0.1, 0.4, 25)
    changes = 0.7 + rng.normal(0, errors) + 1.5 * (np.arange(25) < 5)
    grid, variances = np.linspace(0.2, 1.2, 26), errors**2 + constants.SCATTER**2
    posterior = centre_posterior(
        changes, variances, grid, constants.STUDIES, constants.STRAY_SHARE, constants.STRAY_SPREAD
    )
    change, variance = centre.common_change(changes, errors**2)
    assert change == pytest.approx(posterior @ grid, abs=1e-3)
    assert variance == pytest.approx(posterior @ (grid - change) ** 2, rel=0.05)


def test_overlapping_camps_are_told_apart_and_the_stated_error_is_the_real_one():
    rng = np.random.default_rng(1)
    errors = np.linspace(0.25, 0.5, 100)  # the changed features are the precise ones
    draws = rng.normal(0, errors, (100, 100)) + 1.2 * (np.arange(100) < 30)
    changes, variances = np.transpose([centre.common_change(each, errors**2) for each in draws])
    assert np.median(draws, axis=1).mean() > 0.2
    assert abs(changes.mean()) < 0.05
    assert np.mean(changes**2) == pytest.approx(variances.mean(), rel=0.4)


@pytest.mark.parametrize("mean_reads", [0.3, 3, 300])
def test_a_small_change_is_estimated_at_about_its_size_however_rare_the_feature(mean_reads):
    rng, groups = np.random.default_rng(2), np.arange(200) % 2
    counts = rng.poisson(mean_reads * rng.lognormal(0, 0.7, (300, 200)) * np.exp(0.4 * groups))
    model = LinearModel.of(np.column_stack([np.ones(200), groups]))
    changes = estimate_changes(counts, np.ones(300, int), Thinning(np.zeros(200), np.zeros(200)), model, -1)
    assert changes.is_shared.mean() > 0.95
    assert changes.overall[0].mean() == pytest.approx(0.4, rel=0.2)
    assert np.median(changes.where_present[0]) == pytest.approx(0.4, rel=0.3)


def test_the_stated_variances_allow_for_subjects_with_slopes_of_their_own():
    rng, who, months = np.random.default_rng(0), np.repeat(np.arange(20), 8), np.tile(np.arange(8.0) - 3.5, 20)
    counts = rng.poisson(
        1_000 * np.exp(rng.normal(0, 0.3, (200, 20))[:, who] * months + rng.normal(0, 0.3, (200, 160)))
    )
    model = LinearModel.of(np.column_stack([np.ones(160), months]), Subjects(who))
    changes, variances = estimate_changes(counts, np.ones(200, int), Thinning(*np.zeros((2, 160))), model, -1).overall
    assert changes.var() == pytest.approx(variances.mean(), rel=0.25)


@pytest.mark.parametrize(("spread", "expected"), [(0.6, (9 / 8 + 1 / 40) / (1 / 8 + 1 / 40) / (112 / 48)), (0.1, 1)])
def test_the_inflation_is_welchs_variance_over_the_pooled_one_and_at_least_one(spread, expected):
    is_small = np.arange(48) < 8
    counts = np.random.default_rng(0).lognormal(8, np.where(is_small, spread, 0.2), (400, 48)).astype(int)
    model = LinearModel.of(np.column_stack([np.ones(48), is_small]))
    changes = estimate_changes(counts, np.ones(400, int), Thinning(*np.zeros((2, 48))), model, -1)
    assert changes.inflation == pytest.approx(expected, rel=0.07)


@pytest.mark.parametrize(("n_changed", "expected"), [(0, False), (35, False), (100, True)])
def test_only_a_study_in_which_nearly_all_features_change_lacks_an_unchanged_camp(n_changed, expected):
    rng = np.random.default_rng(2)
    draws = 2 + rng.normal(0, 0.25, (10, 100)) + rng.normal(0, 1, (10, 100)) * (np.arange(100) < n_changed)
    assert [centre.lacks_unchanged_camp(each, np.full(100, 0.25**2)) for each in draws] == [expected] * 10
