import itertools

import numpy as np
import pytest
import scipy.spatial.distance
import scipy.stats

from q2_dbotu.otu.distribution.tails import chi_squared_tail
from q2_dbotu.otu.settings import TESTS
from tests.otu.reference import score


def random_pair(rng, samples, reads):
    profile = rng.lognormal(0, 0.5, samples)
    profile /= profile.sum()
    return rng.multinomial(30 * reads, profile), rng.multinomial(reads, rng.dirichlet(profile * reads * 2 + 0.1))


@pytest.mark.parametrize("degrees", [1, 2, 3, 19, 20, 1521, 100_000])
def test_the_chi_squared_tail_equals_scipys(degrees):
    for statistic in scipy.stats.chi2.isf([1 - 1e-9, 0.9, 0.5, 0.4, 0.0005, 1e-200], degrees):
        assert chi_squared_tail(statistic, degrees) == pytest.approx(scipy.stats.chi2.sf(statistic, degrees), rel=1e-8)


@pytest.mark.parametrize("test", TESTS[1:])
def test_a_pair_confined_to_one_sample_passes(test):
    assert score([0, 500, 0], [0, 7, 0], test=test) == (0 if test == "jsd" else 1)


@pytest.mark.parametrize("seed", range(10))
def test_dbotu3_jsd_and_pearson_equal_scipys(seed):
    otu, candidate = random_pair(np.random.default_rng(seed), 6, 400)
    g_test = scipy.stats.chi2_contingency([otu, candidate], lambda_="log-likelihood")[1]
    assert score(otu, candidate, test="dbotu3") == pytest.approx(g_test)
    assert score(otu, candidate, test="chi-squared") == pytest.approx(scipy.stats.chi2_contingency([otu, candidate])[1])
    assert score(otu, candidate, test="jsd") == pytest.approx(
        scipy.spatial.distance.jensenshannon(otu, candidate, 2) ** 2
    )


@pytest.mark.parametrize(
    ("otu", "candidate"), [([40, 30, 2, 0], [1, 1, 1, 1]), ([9, 9, 50], [2, 0, 1]), ([900, 700, 3], [45, 52, 1])]
)
def test_simulated_chi_squared_p_values_centre_on_the_exact_one(otu, candidate):
    pooled, reads = np.add(otu, candidate), sum(candidate)
    tables = np.array(
        [row for row in itertools.product(*(range(min(n, reads) + 1) for n in pooled)) if sum(row) == reads]
    )
    is_extreme = (tables**2 / pooled).sum(axis=1) >= (np.square(candidate) / pooled).sum() - 1e-9
    exact = scipy.stats.multivariate_hypergeom.pmf(tables[is_extreme], pooled, reads).sum()
    simulated = [score(otu, candidate, test="chi-squared", random_seed=seed) for seed in range(40)]
    assert np.mean(simulated) == pytest.approx(exact, rel=0.06)
    assert simulated[0] == score(otu, candidate, test="chi-squared", random_seed=0)


def test_chi_squared_gives_its_smallest_p_value_only_where_the_exact_one_is_as_small():
    for reads in range(2, 30):
        for alone in range(reads + 1):
            exact = scipy.stats.hypergeom.sf(alone - 1, 300 + reads, alone + 2, reads)
            if score([298, 2], [reads - alone, alone], test="chi-squared") == 1 / 20_000:
                assert exact < 0.0003
            else:
                assert exact > 1e-6


def test_one_read_gets_the_chance_of_a_sample_as_small():
    assert score([1000, 3, 2, 0], [0, 0, 1, 0]) == pytest.approx((3 + 3) / 1006)


@pytest.mark.parametrize("seed", range(12))
def test_calibrated_p_values_are_valid_over_every_table_of_a_few_reads(seed):
    """Without variation, the tables that share their pooled counts are hypergeometric."""
    rng = np.random.default_rng(seed)
    reads, pooled = 2 + seed % 3, np.ceil(rng.lognormal(1.5, 2, 7)).astype(int) + np.eye(7, dtype=int)[0] * 50
    tables = [np.bincount(picks, minlength=7) for picks in itertools.combinations_with_replacement(range(7), reads)]
    tables = np.array([table for table in tables if (table <= pooled).all()])
    chances = scipy.stats.multivariate_hypergeom.pmf(tables, pooled, reads)
    for distance in (0.004, 0.08):
        p_values = np.array([score(pooled - table, table, distance) for table in tables])
        assert all(chances[p_values <= level].sum() <= 2 * level for level in p_values[p_values > 1e-5])


@pytest.mark.parametrize(("samples", "reads"), [(3, 200), (30, 15), (30, 30_000), (400, 900)])
def test_true_errors_with_the_documented_variation_are_rejected_no_more_than_promised(samples, reads):
    rng = np.random.default_rng(samples)
    p_values = []
    for _ in range(400):
        parent = rng.dirichlet(np.ones(samples)) * reads * 500
        error = rng.poisson(parent / 500 * rng.exponential(size=samples))
        p_values.append(score(rng.poisson(parent), error) if error.any() else 1)
    assert np.mean(np.array(p_values) <= 0.05) <= 0.05


def test_stray_reads_beside_one_dominant_sample_do_not_split_an_error():
    assert score([10**6] + [20] * 30, [150, 1, 1, 1] + [0] * 27, distance=0.03) > 0.0005


def test_calibrated_p_values_are_near_uniform_when_the_variation_is_all_that_is_tolerated():
    rng = np.random.default_rng(0)
    parents = rng.integers(10**6, 10**7, (500, 100))
    p_values = [score(parent, rng.poisson(parent * 1e-4 * rng.gamma(0.5, 2, 100))) for parent in parents]
    assert np.quantile(p_values, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.1)


def test_a_rare_neighbour_with_a_profile_of_its_own_is_told_apart_where_dbotu3_cannot():
    rng = np.random.default_rng(0)
    for _ in range(20):
        profiles = rng.lognormal(0, 1.2, (2, 200)) * (rng.random((2, 200)) < 0.3)
        otu, candidate = rng.multinomial([2000, 20], profiles / profiles.sum(axis=1, keepdims=True))
        assert score(otu, candidate) < 0.0005 < score(otu, candidate, test="dbotu3")


@pytest.mark.parametrize("otu_reads", [51, 200, 1000, 10**6])
@pytest.mark.parametrize("otu_samples", [1, 3])
def test_five_reads_are_told_from_an_otu_with_which_they_share_no_sample(otu_reads, otu_samples):
    assert score([0] + [otu_reads // otu_samples] * otu_samples, [5] + [0] * otu_samples) < 0.0005


def test_the_calibrated_p_value_falls_smoothly_with_distance():
    logs = np.log([score([9000, 4000, 800, 3000], [40, 5, 9, 14], d) for d in np.linspace(0, 0.1, 401)])
    assert logs[-1] < logs[0] - 4
    assert np.abs(np.diff(logs)).max() < 0.1


@pytest.mark.parametrize("samples", [30, 300, 3000])
def test_a_bloom_in_one_sample_is_not_hidden_by_many_quiet_ones(samples):
    rng = np.random.default_rng(samples)
    otu = np.append(2000, rng.poisson(rng.lognormal(7, 1, samples)))
    error = rng.poisson(otu / 1000)
    assert score(otu, np.append(1000, error[1:])) < 0.0005 < score(otu, error)
    thin = rng.integers(1, 3, 10 * samples)
    assert score(np.append(0, thin), np.append(15, 0 * thin)) < 0.0005
