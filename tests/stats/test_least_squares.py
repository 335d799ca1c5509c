import numpy as np
import pytest
from scipy import stats

from q2_dbotu.stats.least_squares import fit_least_squares, permutation_maxima, permuted_wilks_statistics, wilks_test
from q2_dbotu.stats.resampling import permutations


def plain_t(design, outcomes, contrast):
    coefficients = np.linalg.lstsq(design, outcomes, rcond=None)[0]
    variances = ((outcomes - design @ coefficients) ** 2).sum(axis=0) / (len(design) - design.shape[1])
    return contrast @ coefficients / np.sqrt(variances * (contrast @ np.linalg.inv(design.T @ design) @ contrast))


def residuals_without(design, outcomes, columns):
    reduced = np.delete(design, columns, axis=1)
    return outcomes - reduced @ np.linalg.lstsq(reduced, outcomes, rcond=None)[0]


def drawn_orders(blocks):
    return np.vstack(list(permutations(blocks, 20, 1, np.random.default_rng(5))))


@pytest.fixture
def arrays():
    rng = np.random.default_rng(0)
    return np.column_stack([np.ones(24), rng.standard_normal((24, 3))]), rng.standard_normal((24, 5)) + 3


def test_permutations_equal_plain_refits_of_each_contrast(arrays):
    design, outcomes = arrays
    fit = fit_least_squares(design, outcomes, np.eye(4)[1:3])
    np.testing.assert_allclose(fit.statistics, [plain_t(design, outcomes, row) for row in np.eye(4)[1:3]])
    expected = [
        max(
            np.abs(plain_t(design, residuals_without(design, outcomes, j)[np.argsort(order)], np.eye(4)[j])).max()
            for j in (1, 2)
        )
        for order in drawn_orders(fit.blocks)
    ]
    np.testing.assert_allclose(permutation_maxima(fit, 20, np.random.default_rng(5)), expected)


def test_blocks_equal_indicator_columns_and_are_never_left(arrays):
    design, outcomes = arrays
    blocks = np.resize([7, 3, 9, 4], 24)
    fit = fit_least_squares(design[:, 1:], outcomes, np.eye(3)[:1], blocks)
    wide = np.column_stack([design[:, 1:], blocks[:, None] == np.unique(blocks)])
    np.testing.assert_allclose(fit.statistics[0], plain_t(wide, outcomes, np.eye(7)[0]))
    orders, residuals = drawn_orders(fit.blocks), residuals_without(wide, outcomes, 0)
    assert (blocks[orders] == blocks).all()
    expected = [np.abs(plain_t(wide, residuals[np.argsort(order)], np.eye(7)[0])).max() for order in orders]
    np.testing.assert_allclose(permutation_maxima(fit, 20, np.random.default_rng(5)), expected)


def test_wilks_test_of_two_groups_is_hotellings(arrays):
    _, outcomes = arrays
    first, second = outcomes[:10], outcomes[10:]
    gap, pooled = first.mean(axis=0) - second.mean(axis=0), (9 * np.cov(first.T) + 13 * np.cov(second.T)) / 22
    f = 10 * 14 / 24 * gap @ np.linalg.solve(pooled, gap) * 18 / (22 * 5)
    test = wilks_test(fit_least_squares(np.column_stack([np.ones(24), np.arange(24) < 10]), outcomes, np.eye(2)[1:]))
    assert (test.statistic, test.df1, test.df2, test.p_value) == pytest.approx((f, 5, 18, stats.f.sf(f, 5, 18)))


def test_wilks_test_of_one_outcome_is_analysis_of_variance(arrays):
    outcome, groups = arrays[1][:, :1], np.arange(24) % 4
    design = np.column_stack([np.ones(24), groups[:, None] == [1, 2, 3]])
    test = wilks_test(fit_least_squares(design, outcome, np.eye(4)[1:]))
    expected = stats.f_oneway(*(outcome[groups == group, 0] for group in range(4)))
    assert (test.statistic, test.p_value) == pytest.approx(tuple(expected))


def test_permuted_wilks_statistics_equal_refits(arrays):
    design, outcomes = arrays
    fit, residuals = fit_least_squares(design, outcomes, np.eye(4)[1:3]), residuals_without(design, outcomes, [1, 2])
    expected = [
        wilks_test(fit_least_squares(design, residuals[np.argsort(order)], np.eye(4)[1:3])).statistic
        for order in drawn_orders(fit.blocks)
    ]
    np.testing.assert_allclose(permuted_wilks_statistics(fit, 20, np.random.default_rng(5)), expected)
