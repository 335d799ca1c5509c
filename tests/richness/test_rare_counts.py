import numpy as np
import pytest
from scipy import stats
from scipy.linalg import block_diag

from q2_dbotu.richness import estimate_richness, facts, fit_richness
from q2_dbotu.richness.models.laws import laws


def test_the_laws_include_the_log_series_and_the_negative_binomial():
    counts = np.arange(1, 21)
    ratios = laws().frequencies[:, :20] / laws().frequencies[:, :1]
    for law in (stats.logser(0.9), stats.nbinom(1, 0.1)):
        assert np.abs(ratios / (law.pmf(counts) / law.pmf(1)) - 1).max(axis=1).min() < 0.15


def test_the_samples_of_a_study_sharpen_one_another(table_of, shared_study):
    deep = shared_study(30, 5000)
    shallow = np.random.default_rng(0).binomial(deep, 0.1)
    together = fit_richness(table_of(shallow))
    errors = [
        [
            fit.richness_at(row.sum())[0, 0] / np.count_nonzero(row) - 1
            for fit in (together[f"s{at}"], fit_richness(table_of(shallow[[at]]))["s0"])
        ]
        for at, row in enumerate(deep)
    ]
    shared, alone = np.abs(errors).mean(axis=0)
    assert shared < 0.9 * alone


def test_a_sample_unlike_the_rest_keeps_its_own_answer(table_of, shared_study):
    counts = shared_study(20, 3000)
    counts[0] = np.pad(np.random.default_rng(0).poisson(4, 200), (0, 3800))
    _, lower, upper = fit_richness(table_of(counts))["s0"].richness_at(8000)[:, 0]
    assert lower <= 200 <= upper < 225


def test_a_sample_that_shares_no_feature_learns_nothing_from_the_rest(table_of, shared_study, lognormal_study):
    stranger = lognormal_study(1, 300)["s0"]
    among_others = fit_richness(table_of(block_diag(stranger, shared_study(20, 3000))), min_reliable_count=1)
    alone = fit_richness(table_of(stranger[None]), min_reliable_count=1)
    assert among_others["s0"].richness_at(3000) == pytest.approx(alone["s0"].richness_at(3000), rel=0.02)


def test_the_hill_numbers_hold_on_held_out_reads(table_of, shared_study, measures_of):
    deep = shared_study(60, 10_000)
    fit = fit_richness(table_of(np.random.default_rng(0).binomial(deep, 0.1)), credible_level=0.9)
    estimate, lower, upper = np.stack(
        [fit[f"s{at}"].diversity_at(row.sum())[..., 0].T for at, row in enumerate(deep)], axis=1
    )
    assert ((lower <= measures_of(deep)) & (measures_of(deep) <= upper)).mean(axis=0).min() >= 0.8
    errors = np.log(estimate / measures_of(deep))[:, 1:]
    assert np.log(upper / lower)[:, 1:].mean(axis=0) == pytest.approx(3.29 * errors.std(axis=0), rel=0.4)


def test_a_heavy_lognormal_tail_does_not_lift_the_lower_limit_above_the_total(table_of):
    rng = np.random.default_rng(0)
    shares = rng.lognormal(0, 2, 40_000)
    row = estimate_richness(table_of({"a": rng.multinomial(150_000, shares / shares.sum())}), depth=1_500_000).loc["a"]
    assert row["total-lower"] <= 40_000
    assert row["richness-lower"] <= -np.expm1(-1_500_000 * shares / shares.sum()).sum() <= row["richness-upper"]


def test_a_common_coverage_gives_each_sample_its_own_depth(table_of, lognormal_study):
    study = lognormal_study(4) | {"all new": [1] * 500 + [2] * 3}
    fit = fit_richness(table_of(study), coverage=0.9)
    estimates = fit.estimates()
    assert estimates.loc["all new", ["depth", "richness"]].isna().all()
    for name, row in estimates.iloc[:4].iterrows():
        assert fit[name].unseen_share_at(row["depth"])[0, 0] == pytest.approx(0.1, rel=0.02)
        estimate, lower, upper = fit[name].richness_at(row["depth"])[:, 0]
        assert row["richness"] == estimate
        assert row["richness-upper"] - row["richness-lower"] > upper - lower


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
    assert np.median(fit_richness(table_of({"a": counts}), model=model)["a"].posterior.total) == pytest.approx(
        5000, rel=0.1
    )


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
    assert facts.TotalNotBounded().sentence() in row["note"]


def test_errors_that_never_repeat_keep_adding_features(table_of, lognormal_study):
    counts = np.append(lognormal_study(1, 5000)["s0"], np.ones(1000))
    row = estimate_richness(table_of({"a": counts}), depth=int(10 * counts.sum())).loc["a"]
    assert row["richness-lower"] < 10_000 + 700 < row["richness-upper"]  # about 700 real features by then
    assert facts.MostlySingletons(np.sum(counts == 1) / row["observed"]).sentence() in row["note"]


def test_a_few_common_features_with_stray_reads_keep_gaining_strays(table_of):
    rng = np.random.default_rng(1)
    shares = np.hstack([rng.lognormal(0, 0.7, (20, 90)), np.full((20, 3000), 0.0006)])
    deep = rng.multinomial(10_000, shares / shares.sum(axis=1, keepdims=True))
    fit = fit_richness(table_of(rng.binomial(deep, 0.1)), credible_level=0.9)
    _, lower, upper = np.hstack([fit[f"s{at}"].richness_at(10_000) for at in range(20)])
    assert np.mean((lower <= (deep > 0).sum(axis=1)) & ((deep > 0).sum(axis=1) <= upper)) >= 0.8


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


def test_strays_beside_a_few_common_features_go_on_coming(table_of):
    rng = np.random.default_rng(3)
    shares = np.hstack([rng.lognormal(0, 0.8, (20, 110)), np.full((20, 2000), 0.0009)])
    deep = rng.multinomial(10_000, shares / shares.sum(axis=1, keepdims=True))
    estimates = estimate_richness(table_of(rng.binomial(deep, 0.1)), depth=10_000)["richness"]
    assert (estimates / np.count_nonzero(deep, axis=1)).median() == pytest.approx(1, abs=0.1)
