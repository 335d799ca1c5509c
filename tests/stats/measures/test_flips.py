import numpy as np
import pytest
from scipy import stats

from q2_dbotu.stats.measures.flips import Evidence, flip_jointly, flip_singly, step_down
from q2_dbotu.stats.measures.scores import linear_scores
from q2_dbotu.stats.resampling import sign_flips

EVERY_FLIP = 1 - 2 * (np.arange(2**12)[:, None] >> np.arange(12) & 1)


def mean_scores(values):
    return linear_scores(np.ones((len(values), 1)), values, np.arange(len(values)))[0]


def difference_scores(values, n_first):
    rows = np.arange(len(values))
    return linear_scores(np.c_[np.ones(len(rows)), rows >= n_first], values, rows)[0]


def symmetric(rng, size, columns=1):
    """Return values with mean zero and no skew, which is then not allowed for."""
    half = rng.normal(size=(size // 2, columns))
    return np.vstack([half, -half])


def exact_sizes(values):
    """Return each pattern's |t| of the values and of their residuals: 2 × patterns × tests."""
    both = (values, values - values.mean(axis=0))
    return np.abs([stats.ttest_1samp(EVERY_FLIP[:, :, None] * each, 0, axis=1).statistic for each in both])


def test_p_values_are_those_of_all_sign_patterns_or_students_whichever_is_larger():
    values = symmetric(np.random.default_rng(1), 12) + 0.35
    found = flip_singly(Evidence(mean_scores(values)), 20_000, np.random.default_rng(0))
    student = stats.ttest_1samp(values[:, 0], 0)
    exact = (exact_sizes(values) >= student.statistic - 1e-9).mean(axis=1).max()
    assert found.statistics[0] == pytest.approx(student.statistic * np.sqrt(11 / 12))
    assert found.adjusted.p_values[0] == pytest.approx(max(exact, student.pvalue), abs=0.025)


def test_the_step_down_matches_a_plain_one_over_all_sign_patterns():
    rng = np.random.default_rng(4)
    values = symmetric(rng, 12, 3) + symmetric(rng, 12) + [0.4, 0.9, 0.65]
    evidence = Evidence(mean_scores(values))
    found = step_down(evidence, 0.95, 20_000, rng)
    observed, null = np.abs(stats.ttest_1samp(values, 0).statistic), exact_sizes(values)
    plain = np.array(
        [(null[:, :, observed <= each].max(axis=2) >= each - 1e-9).mean(axis=1).max() for each in observed]
    )
    expected = [plain[observed >= each].max() for each in observed]
    assert (found.adjusted >= np.array(expected) - 0.01).all()
    assert found.adjusted == pytest.approx(expected, rel=0.2)
    assert found.p_values == pytest.approx(stats.ttest_1samp(values, 0).pvalue, rel=0.3)


def test_no_p_value_is_below_that_of_welch_and_sidak():
    rng = np.random.default_rng(0)
    first, second = symmetric(rng, 40, 3), 30 * symmetric(rng, 6, 3) + 40
    evidence = Evidence(difference_scores(np.vstack([first, second]), 40))
    welch = stats.ttest_ind(first, second, equal_var=False).pvalue
    assert evidence.least_p_values(3) == pytest.approx(1 - (1 - welch) ** 3, rel=0.01)
    adjusted = flip_singly(evidence, 999, rng).adjusted.p_values
    assert (adjusted >= evidence.least_p_values(evidence.n_independent)).all()


def test_four_against_four_with_unequal_spread_hold_their_level():
    rng = np.random.default_rng(0)
    studies = rng.normal(size=(400, 8, 3)) * np.repeat([1, 3], 4)[:, None]
    found = [flip_singly(Evidence(difference_scores(each, 4)), 99, rng).adjusted.p_values.min() for each in studies]
    assert np.mean(np.array(found) <= 0.05) <= 0.075


def test_among_few_subjects_one_out_of_line_does_not_hide_what_welch_finds():
    values = np.array([-1.5, -0.5, 0.5, 1.5, 1.4, 2.4, 3.4, 4.4])[:, None]
    evidence, welch = Evidence(difference_scores(values, 4)), 2 * stats.t.sf(2.9 / np.sqrt(5 / 6), 8)
    assert evidence.n_excused(1280) == 80
    single, stepped = (
        flip_singly(evidence, 999, np.random.default_rng(0)),
        step_down(evidence, 0.95, 999, np.random.default_rng(0)),
    )
    assert [*single.adjusted.p_values, *stepped.adjusted] == pytest.approx([welch] * 2)
    assert stepped.lower > 0


def test_copies_of_a_test_count_once_and_unrelated_ones_fully():
    values = np.random.default_rng(0).normal(size=(500, 4))
    assert Evidence(mean_scores(np.tile(values, 3))).n_independent == pytest.approx(4, abs=0.01)


def test_an_error_that_subjects_share_adds_its_variance():
    rng = np.random.default_rng(0)
    values, errors = symmetric(rng, 400) + 0.5, stats.norm.ppf((np.arange(2000)[:, None] + 0.5) / 2000, 0, 0.25)
    found = step_down(Evidence(mean_scores(values), errors=errors), 0.95, 20_000, rng)
    error = np.hypot(stats.sem(values[:, 0]), 0.25)
    assert [found.lower[0], found.upper[0]] == pytest.approx(stats.norm.interval(0.95, 0.5, error), abs=0.015)
    assert found.p_values[0] == pytest.approx(2 * stats.norm.sf(0.5 / error), abs=0.006)


@pytest.mark.parametrize("n_subjects", [4, 6, 8])
def test_no_p_value_is_rarer_than_the_datas_own_signs(n_subjects):
    rng = np.random.default_rng(0)
    scores = mean_scores(1000 + symmetric(rng, n_subjects, 2))
    single, (_, joint) = flip_singly(Evidence(scores), 99, rng), flip_jointly(scores, 99, rng)
    assert min(*single.adjusted.p_values, *joint.p_values) >= 2 / 2**n_subjects
    assert np.isinf(single.criticals).all() or n_subjects >= 6


def test_the_joint_test_of_many_subjects_is_a_chi_squared_test():
    rng = np.random.default_rng(2)
    values = symmetric(rng, 600, 4) + np.array([0.05, -0.08, 0.06, 0])
    statistic, test = flip_jointly(mean_scores(values), 9999, rng)
    chi_squared = (stats.ttest_1samp(values, 0).statistic ** 2).sum()
    assert 4 * statistic == pytest.approx(chi_squared, rel=0.1)
    assert test.p_values[0] == pytest.approx(stats.chi2.sf(4 * statistic, 4), abs=0.015)


def test_signs_do_not_depend_on_the_chunks():
    whole, chunked = (np.vstack(list(sign_flips(7, 9, cells, np.random.default_rng(0)))) for cells in (1, 2**19))
    np.testing.assert_array_equal(whole, chunked)
