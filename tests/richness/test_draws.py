import numpy as np
import pytest
from scipy import stats

from q2_dbotu.richness.checks.validation import worst_gap
from q2_dbotu.richness.draws import count_at_score, draw_seen_features, quantiles, rank_of_truth

LEVELS = (np.arange(500) + 0.5) / 500
SCORES = stats.norm.ppf(LEVELS)


@pytest.mark.parametrize("mean", [0, 0.01, 0.7, 3, 4.9])
def test_small_poisson_counts_are_scipys_quantiles(mean):
    assert np.array_equal(count_at_score(mean, mean, SCORES), stats.poisson.ppf(LEVELS, mean))


@pytest.mark.parametrize(
    ("trials", "chance"), [(5, 0.9), (500, 0.011), (30, 0.3), (40, 0.5), (20, 0.97), (10**6, 1e-4)]
)
def test_binomial_counts_are_within_one_of_scipys_quantiles(trials, chance):
    exact = stats.binom(trials, chance)
    errors = count_at_score(exact.mean(), exact.var(), SCORES) - exact.ppf(LEVELS)
    assert np.abs(errors).max() <= 1
    assert np.mean(errors != 0) < 0.1


@pytest.mark.parametrize(("shape", "scale"), [(0.1, 30), (2.5, 0.4), (50, 0.1)])
def test_seen_features_follow_the_truncated_negative_binomial(shape, scale):
    counts, _ = draw_seen_features(np.random.default_rng(0), 50_000, shape, scale)
    exact = stats.nbinom(shape, 1 / (1 + scale))
    for count in (1, 2, 5):
        assert np.mean(counts == count) == pytest.approx(exact.pmf(count) / exact.sf(0), abs=0.007)


def test_seen_features_of_shape_zero_follow_the_log_series():
    counts, _ = draw_seen_features(np.random.default_rng(0), 50_000, 0, 9)
    assert np.bincount(counts)[1:4] / 50_000 == pytest.approx(stats.logser.pmf([1, 2, 3], 0.9), abs=0.007)


def test_ranks_of_discrete_truths_are_uniform():
    rng = np.random.default_rng(0)
    draws = stats.poisson.ppf(LEVELS, 0.5)
    assert worst_gap([rank_of_truth(rng, draws, truth) for truth in rng.poisson(0.5, 3000)]) < 0.03


def test_quantiles_allow_infinite_draws():
    assert quantiles(np.append(np.arange(80.0), [np.inf] * 20), 0.75).tolist() == [49, 12, np.inf]
