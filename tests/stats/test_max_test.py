import numpy as np
import pytest
from scipy import integrate, stats

from q2_dbotu.stats.max_test import factor_max_test, max_test, resampled_max_test

SIZES = np.array([0.0, 0.3, 1.0, 2.0, 2.8, 3.5, 4.2, 6.0, 9.0])


def sidak(sizes, count):
    with np.errstate(divide="ignore"):
        return -np.expm1(count * np.log1p(-2 * stats.norm.sf(sizes)))


@pytest.mark.parametrize("count", [1, 9, 3000])
def test_independent_normal_statistics_give_sidak(count):
    test = factor_max_test(SIZES, np.zeros(count), np.inf)
    assert (np.abs(test.p_values - sidak(SIZES, count)) <= test.errors).all()
    assert sidak(test.critical_value, count) == pytest.approx(0.05, abs=1e-5)


@pytest.mark.parametrize("df", [1, 3, 17, 1e6])
def test_identical_statistics_need_no_adjustment(df):
    test = factor_max_test(SIZES, np.ones(5), df)
    np.testing.assert_allclose(test.p_values, 2 * stats.t.sf(SIZES, df), rtol=1e-3)
    assert test.critical_value == pytest.approx(stats.t.isf(0.025, df), rel=1e-4)


@pytest.mark.parametrize("df", [2, 10, 200])
def test_uncorrelated_t_statistics_share_one_scale(df):
    def exact(size):
        return integrate.quad(lambda u: sidak(size * u / df**0.5, 7) * stats.chi.pdf(u, df), 0, 40, points=[1, 14])[0]

    sizes = [1.0, 3.0, 6.0]
    np.testing.assert_allclose(factor_max_test(sizes, np.zeros(7), df).p_values, list(map(exact, sizes)), rtol=1e-3)


def test_critical_value_matches_dunnetts_table():
    # Dunnett (1964): four treatments against a control, 20 degrees of freedom, two-sided 5%.
    assert factor_max_test(np.zeros(4), np.full(4, 0.5**0.5), 20).critical_value == pytest.approx(2.65, abs=0.005)


@pytest.mark.parametrize("seed", range(4))
def test_independent_blocks_combine_within_the_stated_error(seed):
    rng = np.random.default_rng(seed)
    blocks = rng.uniform(0.3, 0.98, (3, 3))
    correlation = np.zeros((9, 9))
    log_inside = 0
    for index, loadings in enumerate(blocks):
        correlation[3 * index : 3 * index + 3, 3 * index : 3 * index + 3] = np.outer(loadings, loadings)
        log_inside = log_inside + np.log1p(-factor_max_test(SIZES[1:], loadings, np.inf).p_values)
    np.fill_diagonal(correlation, 1)
    test = max_test(SIZES[1:], correlation, np.inf, rng)
    assert (np.abs(test.p_values + np.expm1(log_inside)) <= 1.5 * test.errors).all()
    assert test.errors.max() < 2e-3


def test_all_pairs_with_a_singular_correlation_give_tukeys_test():
    pairs = np.array([np.eye(4)[i] - np.eye(4)[j] for i in range(4) for j in range(i)]) / 2**0.5
    sizes = np.array([0.5, 1.5, 2.5, 3.0, 4.0, 6.0])
    test = max_test(sizes, pairs @ pairs.T, 12, np.random.default_rng(0))
    np.testing.assert_allclose(test.p_values, stats.studentized_range.sf(sizes * 2**0.5, 4, 12), rtol=0.01)


def test_huge_statistics_give_tiny_ordered_p_values():
    p_values = factor_max_test(np.array([20, 50, 1e4, np.inf]), np.full(4, 0.8), 30).p_values
    assert (np.diff(p_values) < 0).all()
    assert 0 < p_values[0] <= 8 * stats.t.sf(20, 30) * (1 + 1e-9)


def test_resampled_p_values_count_ties_and_the_observed_data():
    test = resampled_max_test(np.array([-100.0, 99.0, 95.5, 0.0]), np.arange(1.0, 100))
    assert list(test.p_values) == [0.01, 0.02, 0.05, 1.0]
    assert test.critical_value == 95
