import numpy as np
import pytest
from scipy import stats

from q2_dbotu.richness import estimate_richness, fit_richness
from q2_dbotu.richness.models.rare_law import count_weights


def test_weights_are_the_negative_binomial_and_the_log_series():
    weights = count_weights(np.array([-1.5, 0]), np.array([0.8, 0.8]), 6)
    counts = np.arange(1, 7)
    assert weights[:, 0] == pytest.approx(stats.nbinom.pmf(counts, 1.5, 0.2) / stats.nbinom.pmf(1, 1.5, 0.2))
    assert weights[:, 1] == pytest.approx(stats.logser.pmf(counts, 0.8) / stats.logser.pmf(1, 0.8))


@pytest.mark.parametrize("model", ["rare-counts", "dirichlet-mixture"])
def test_a_large_sample_recovers_a_known_community(table_of, model):
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.ones(5000))
    counts = rng.multinomial(20_000, shares)
    row = estimate_richness(table_of({"a": counts}), model=model, depth=60_000).loc["a"]
    expected_new = (1 - (1 - shares[counts == 0]) ** 40_000).sum()
    assert row["richness"] == pytest.approx(row["observed"] + expected_new, rel=0.025)
    assert row["unseen-share"] == pytest.approx(shares[counts == 0].sum(), rel=0.1)
    assert row["total-lower"] <= 5000 <= 1.1 * row["total-lower"]
    assert row["total"] == pytest.approx(5000, rel=0.1)


def test_an_even_community_has_a_bounded_total(table_of):
    row = estimate_richness(table_of({"a": np.random.default_rng(0).poisson(3, 400)})).loc["a"]
    assert row["total-lower"] <= 400 <= row["total-upper"] < 450
    assert row["note"] == ""


def test_a_power_law_gets_no_total_but_a_lower_limit(table_of):
    counts = np.random.default_rng(0).zipf(1.6, 2000).clip(max=10**5)
    fit = fit_richness(table_of({"a": counts}))
    row = fit.estimates().loc["a"]
    assert row[["total", "total-upper"]].isna().all()
    assert row["total-lower"] == fit["a"].richness_at(10 * counts.sum())[1, 0]
    assert "not bounded by these data" in row["note"]


def test_errors_that_never_repeat_keep_adding_features(table_of, lognormal_study):
    counts = np.append(lognormal_study(1, 5000)["s0"], np.ones(1000))
    row = estimate_richness(table_of({"a": counts}), depth=int(10 * counts.sum())).loc["a"]
    assert row["richness-lower"] < 10_000 + 700 < row["richness-upper"]  # about 700 real features by then
    assert "call-otus" in row["note"]


@pytest.mark.parametrize("model", ["rare-counts", "dirichlet", "dirichlet-mixture"])
def test_the_unseen_share_is_the_slope_of_the_curve(table_of, lognormal_study, model):
    sample = fit_richness(table_of(lognormal_study(1)), model=model)["s0"]
    further = 3 * sample.sample.reads
    before, after = sample.posterior.new_features(np.array([further - 500, further + 500])).mean(axis=1)
    assert sample.posterior.unseen_share_after(further).mean() == pytest.approx((after - before) / 1000, rel=0.05)


@pytest.mark.parametrize("coverage", [0.7, 0.98])
def test_the_depth_for_a_coverage_reaches_it(table_of, lognormal_study, coverage):
    sample = fit_richness(table_of(lognormal_study(1)))["s0"]
    depth, lower, upper = sample.depth_for(coverage)
    assert lower <= depth <= upper
    assert sample.unseen_share_at(int(depth))[0, 0] == pytest.approx(1 - coverage, rel=0.03)


def test_a_coverage_out_of_reach_needs_infinite_reads(table_of):
    assert fit_richness(table_of({"a": [1] * 500 + [2] * 3}))["a"].depth_for(0.999)[0] == np.inf
