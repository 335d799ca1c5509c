import numpy as np
from scipy import linalg

from q2_dbotu.stats.subjects import correlation_within, decorrelated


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
