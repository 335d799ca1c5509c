import numpy as np
import pytest
from scipy import linalg, stats

from q2_dbotu.stats.resampling import sign_flips
from q2_dbotu.stats.subjects import correlation_within, decorrelated
from q2_dbotu.stats.wild import RobustFit


def corrections(design, subjects):
    left = np.eye(len(design)) - design @ np.linalg.pinv(design)
    root = np.zeros_like(left)
    for subject in set(subjects):
        block = np.ix_(subjects == subject, subjects == subject)
        values, vectors = np.linalg.eigh(left[block])
        root[block] = vectors @ np.diag([value**-0.5 if value > 1e-9 else 0 for value in values]) @ vectors.T
    return left, root


def plain_cr2(outcomes, design, subjects):
    left, root = corrections(design, subjects)
    weights = np.linalg.pinv(design)[-1]
    spans = np.array([left @ root @ (weights * (subjects == subject)) for subject in set(subjects)])
    values = np.linalg.eigvalsh(spans @ spans.T)
    return weights @ outcomes, np.linalg.norm(spans @ outcomes, axis=0), values.sum() ** 2 / (values**2).sum()


def clustered(seed, with_own_means):
    rng = np.random.default_rng(seed)
    subjects = rng.permutation(np.repeat(2 * np.arange(9), rng.integers(1, 5, 9)))
    means = (subjects[:, None] == np.unique(subjects)) if with_own_means else np.ones(len(subjects))
    return rng.normal(size=(len(subjects), 3)), np.column_stack([means, rng.normal(size=(len(subjects), 2))]), subjects


def test_two_groups_get_welchs_statistic():
    group = np.repeat([0.0, 1], [12, 5])
    outcomes = np.random.default_rng(0).normal(size=(17, 4)) * (1 + 2 * group[:, None])
    fit = RobustFit(outcomes, group, np.ones((17, 1)), np.arange(17))
    np.testing.assert_allclose(fit.statistics, stats.ttest_ind(outcomes[12:], outcomes[:12], equal_var=False)[0])


def test_pairs_get_the_paired_t_test():
    outcomes = np.random.default_rng(0).normal(size=(16, 4))
    fit = RobustFit(outcomes, np.repeat([0.0, 1], 8), np.ones((16, 1)), np.tile(np.arange(8), 2))
    np.testing.assert_allclose(fit.statistics, stats.ttest_rel(outcomes[8:], outcomes[:8])[0])
    assert fit.df == pytest.approx(7)


@pytest.mark.parametrize("with_own_means", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_fit_and_bootstrap_equal_plain_refits(seed, with_own_means):
    outcomes, design, subjects = clustered(seed, with_own_means)
    fit = RobustFit(outcomes, design[:, -1], design[:, :-1], subjects)
    for fast, plain in zip(
        (fit.estimates, fit.standard_errors, fit.df), plain_cr2(outcomes, design, subjects), strict=True
    ):
        np.testing.assert_allclose(fast, plain)
    left, root = corrections(design[:, :-1], subjects)
    (signs,) = sign_flips(18, 5, 1, np.random.default_rng(0))
    refits = [plain_cr2(each[subjects, None] * (root @ left @ outcomes), design, subjects) for each in signs]
    np.testing.assert_allclose(fit.null_statistics(signs), [estimate / error for estimate, error, _ in refits])


def test_signs_do_not_depend_on_the_chunks():
    whole, chunked = (np.vstack(list(sign_flips(7, 9, cells, np.random.default_rng(0)))) for cells in (1, 2**19))
    np.testing.assert_array_equal(whole, chunked)


def test_decorrelating_whitens_a_random_intercept():
    sizes = [1, 2, 4]
    covariance = linalg.block_diag(*(0.6 + 0.4 * np.eye(size) for size in sizes))
    transform = decorrelated(np.eye(7), np.repeat([0, 1, 2], sizes), 0.6)
    np.testing.assert_allclose(transform @ covariance @ transform.T, 0.4 * np.eye(7), atol=1e-12)


def test_the_correlation_within_subjects_is_recovered():
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(3000), rng.integers(1, 5, 3000))
    residuals = rng.normal(size=(3000, 1))[subjects] * [0, 1, 2] + rng.normal(size=(len(subjects), 3))
    np.testing.assert_allclose(correlation_within(residuals, subjects), [0, 0.5, 0.8], atol=0.03)
