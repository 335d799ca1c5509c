from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from q2_dbotu.stats.measures.flips import Evidence, flip_singly
from q2_dbotu.stats.measures.scores import linear_scores


def evidence_of(values, n_first, **options):
    rows = np.arange(len(values))
    return Evidence(linear_scores(np.c_[np.ones(len(rows)), rows >= n_first], values, rows)[0], **options)


def found(studies, n_first, rng, **options):
    tests = (flip_singly(evidence_of(each, n_first, **options), 99, rng) for each in studies)
    return np.array([each.adjusted.p_values <= 0.05 for each in tests])


def correlated(rng, *shape):
    return 0.8 * rng.normal(size=(*shape[:-1], 1)) + 0.6 * rng.normal(size=shape)


def test_the_shape_is_the_l_skewness_by_its_definition():
    values = np.sort(-np.random.default_rng(0).lognormal(size=15))
    second = np.mean([high - low for low, high in combinations(values, 2)]) / 2
    third = np.mean([high - 2 * middle + low for low, middle, high in combinations(values, 3)]) / 3
    both = np.r_[values, 7 + 3 * values][:, None]
    assert evidence_of(both, 15).sides.shapes == pytest.approx([third / second])


def test_a_skewed_outcome_keeps_its_shape_among_normal_ones():
    rng = np.random.default_rng(0)
    sides = evidence_of(np.c_[rng.exponential(size=2000), rng.normal(size=(2000, 8))], 1000).sides
    assert sides.shapes == pytest.approx([1 / 3, *[0] * 8], abs=0.04)
    assert sides.is_marked.tolist() == [True, *[False] * 8]


@pytest.mark.parametrize("n", [4, 8, 20])
def test_turning_some_outcomes_upside_down_changes_no_p_value(n):
    for values in np.exp(correlated(np.random.default_rng(0), 10, 2 * n, 3)) + (np.arange(2 * n) >= n)[:, None]:
        given, turned = (evidence_of(values * signs, n) for signs in (1, [-1, 1, -1]))
        first, second = (flip_singly(each, 99, np.random.default_rng(0)).adjusted.p_values for each in (given, turned))
        assert second == pytest.approx(first)
        assert turned.standard_errors[::-1, 0] == pytest.approx(given.standard_errors[:, 0])


def test_a_small_wide_group_is_not_found_higher_for_its_long_tail():
    rng = np.random.default_rng(0)
    studies = (rng.exponential(size=(300, 38, 5)) - 1) * np.repeat([1, 3], [30, 8])[:, None]
    assert found(studies, 30, rng).any(axis=1).mean() <= 0.05


@pytest.mark.parametrize(("sizes", "sign"), [((30, 8), 1), ((10, 10), [1, -1, 1]), ((20, 20), -1)])
def test_skewed_groups_with_unequal_spread_are_not_found_to_differ(sizes, sign):
    rng = np.random.default_rng(0)
    studies = (
        np.array(sign) * (np.exp(correlated(rng, 250, sum(sizes), 3)) - np.exp(0.5)) * np.repeat([1, 3], sizes)[:, None]
    )
    assert found(studies, sizes[0], rng).any(axis=1).mean() <= 0.08


def test_normal_outcomes_keep_the_power_of_students_test():
    rng = np.random.default_rng(0)
    studies = rng.normal(size=(300, 30, 1)) + 0.9 * (np.arange(30) >= 15)[:, None]
    student = stats.ttest_ind(studies[:, :15], studies[:, 15:], axis=1).pvalue <= 0.05
    assert found(studies, 15, rng).mean() >= 0.88 * student.mean()


def test_a_rise_in_a_sparse_feature_is_not_taken_for_a_larger_spread():
    rng = np.random.default_rng(0)
    studies = np.log1p(rng.poisson(np.exp(2 * (rng.normal(size=(200, 40, 1)) + (np.arange(40) >= 30)[:, None]) - 2.5)))
    welch = stats.ttest_ind(studies[:, :30], studies[:, 30:], axis=1, equal_var=False).pvalue <= 0.05
    assert found(studies, 30, rng, has_short_tail=True).mean() >= 1.5 * welch.mean()


def test_most_of_a_permutation_tests_power_is_kept_in_small_groups_of_sparse_features():
    rng = np.random.default_rng(0)
    logs = correlated(rng, 200, 20, 9) + 1.4 * (np.arange(20) >= 12)[:, None]
    studies = np.log1p(rng.poisson(np.exp(2 * logs - 2.5)))
    assert found(studies, 12, rng, has_short_tail=True).mean() >= 0.22  # a permutation test has 0.34


def test_a_small_group_is_not_found_higher_in_sparse_features_by_chance():
    rng = np.random.default_rng(0)
    studies = np.log1p(rng.poisson(np.exp(2 * rng.normal(size=(250, 50, 9)) - 2.5)))
    assert found(studies, 40, rng, has_short_tail=True).any(axis=1).mean() <= 0.07


def test_four_against_four_hold_their_level_under_extreme_skew_and_still_find_a_clear_effect():
    rng = np.random.default_rng(0)
    studies = (np.exp(1.5 * correlated(rng, 200, 8, 3)) - np.exp(1.125)) * np.repeat([1, 3], 4)[:, None]
    assert found(studies, 4, rng).any(axis=1).mean() <= 0.12  # Welch's test has 0.3
    studies = correlated(rng, 80, 8, 3) + 7 * (np.arange(8) >= 4)[:, None]
    assert found(studies, 4, rng).any(axis=1).mean() >= 0.85


def test_one_hidden_shape_among_many_skewed_outcomes_counts_as_the_others():
    values = np.random.default_rng(0).lognormal(size=(40, 30))
    values[:, 0] = np.tile(np.linspace(0, 1, 20) ** 1.2, 2)
    among, alone = (evidence_of(each, 20).sides for each in (values, values[:, :1]))
    assert among.inflations[:, 0].min() > 1 == alone.inflations.max()


def test_the_error_is_longer_towards_the_wide_groups_tail():
    values = np.random.default_rng(0).exponential(size=(60, 1)) * np.repeat([1, 5], 30)[:, None]
    if_higher, if_lower = evidence_of(values, 30).standard_errors[:, 0]
    welch = np.hypot(*stats.sem(values.reshape(2, 30), axis=1))
    assert if_higher < 1.05 * welch < if_lower / 1.2


def test_a_small_group_that_seems_narrow_still_has_the_long_tail_of_the_large_one():
    values = np.r_[np.random.default_rng(0).exponential(size=40), np.linspace(0, 0.3, 8)][:, None]
    student = np.sqrt((39 * values[:40].var(ddof=1) + 7 * values[40:].var(ddof=1)) / 46 * (1 / 40 + 1 / 8))
    values[40:] *= 5
    if_higher, if_lower = evidence_of(values, 40).standard_errors[:, 0]
    assert student < if_higher < 1.2 * student < if_lower / 1.3


def paired_evidence(values):
    n = len(values) // 2
    return Evidence(linear_scores(np.c_[np.ones(2 * n), np.repeat([0, 1], n)], values, np.tile(np.arange(n), 2))[0])


def share_found_in_pairs(studies, rng):
    return np.mean([flip_singly(paired_evidence(each), 99, rng).adjusted.p_values.min() <= 0.05 for each in studies])


def test_skewed_pairs_with_unequal_spread_are_not_found_to_differ():
    rng = np.random.default_rng(0)
    studies = (np.exp(correlated(rng, 250, 40, 3)) - np.exp(0.5)) * np.repeat([1, 3], 20)[:, None]
    assert share_found_in_pairs(studies, rng) <= 0.065  # the paired t-test has 0.13


def test_pairs_have_the_allowance_of_two_groups_unless_pairing_removes_the_skew():
    rng = np.random.default_rng(0)
    values = np.exp(stats.norm.ppf((np.arange(12) + 0.5) / 12))[:, None]
    unrelated = np.r_[values, values[::-1]]
    assert paired_evidence(unrelated).sides.inflations == pytest.approx(evidence_of(unrelated, 12).sides.inflations)
    assert paired_evidence(unrelated).sides.inflations.min() > 3
    alike = np.r_[values, values + 0.1 * rng.permutation(np.linspace(-1, 1, 12))[:, None]]
    assert paired_evidence(alike).sides.inflations == pytest.approx(1, abs=0.01)


def test_a_rise_of_the_far_wider_side_of_pairs_needs_no_allowance():
    values = np.exp(stats.norm.ppf((np.arange(12) + 0.5) / 12))[:, None]
    if_higher, if_lower = paired_evidence(np.r_[values, 3 * values[::-1]]).sides.inflations[:, 0]
    assert if_higher < 1 < 3 < if_lower
