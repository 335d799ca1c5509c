import numpy as np
import pytest
from scipy import sparse, stats

from q2_dbotu.abundance.logs import log_abundances
from q2_dbotu.abundance.thinning import Thinning, plan_thinning
from q2_dbotu.groups.truncation import SPREADS, DetectedLogs
from q2_dbotu.stats.regression import LinearModel

DEEP = np.arange(60) < 30
DESIGN = np.column_stack([np.ones(60), DEEP])
MODEL = LinearModel.of(DESIGN)


@pytest.mark.parametrize("keep", [0.002, 0.1, 0.6, 0.98])
@pytest.mark.parametrize("limit", [1, 7, 50])
def test_averages_are_sums_over_the_binomial(keep, limit):
    counts = np.array([limit, limit + 1, limit + 12, 90, 400, 9_000])
    averaged = Thinning(np.array([-np.log(keep)]), np.zeros(1)).averaged(counts[:, None], np.full(6, limit))
    kept = np.arange(limit, 9_001)
    expected = np.exp(stats.binom.logpmf(kept, counts[:, None], keep)) @ np.log(kept)[:, None] ** np.arange(3)
    assert np.hstack([averaged.chances, averaged.logs, averaged.squares]) == pytest.approx(expected, abs=3e-3)


def test_only_the_depth_that_goes_with_the_design_is_thinned_away():
    noise = np.tile(np.random.default_rng(0).normal(9, 0.5, 30), 2)
    assert (plan_thinning(noise, MODEL).keep == 1).all()
    assert plan_thinning(noise + np.log(10) * DEEP, MODEL).keep == pytest.approx(np.where(DEEP, 0.1, 1), rel=0.03)


def test_a_wider_spread_of_depths_is_thinned_away_too():
    sizes = 9 + np.tile(np.linspace(-1, 1, 30), 2) * np.where(DEEP, 1.5, 0.5)
    targets = plan_thinning(sizes, MODEL).targets
    assert targets[:30] == pytest.approx(targets[30:], abs=0.3)


@pytest.mark.parametrize(("centre", "limit"), [(-2, 1), (1, 1), (2, 10), (8, 1)])
def test_the_law_of_detected_logs_is_that_of_a_simulation(centre, limit):
    rng, spread = np.random.default_rng(0), SPREADS[32]
    counts = rng.poisson(rng.lognormal(centre, spread, 200_000))
    logs = np.log(counts[counts >= limit])
    mean, _, variance = DetectedLogs(np.array([limit])).at(np.array([[centre]]), np.array([spread]))
    assert [mean.item(), variance.item()] == pytest.approx([logs.mean(), logs.var()], abs=0.02)


def test_log_abundances_follow_a_change_and_neither_a_bloom_nor_the_depth(abundances):
    truth = np.tile(abundances(30, 60) ** 2, (2, 1))
    top = truth.sum(axis=0).argmax()
    truth[DEEP, top] *= 16
    counts = np.random.default_rng(0).multinomial(np.where(DEEP, 30_000, 1_000), truth / truth.sum(axis=1)[:, None])
    logs, _ = log_abundances(sparse.csr_matrix(counts), np.arange(60), DESIGN)
    changes = logs[DEEP].mean(axis=0) - logs[~DEEP].mean(axis=0)
    assert changes[top] == pytest.approx(4, abs=0.2)
    assert np.delete(changes, top).mean() == pytest.approx(0, abs=0.08)
    assert np.abs(np.delete(changes, top)).max() < 0.7


@pytest.mark.parametrize(("carried_over", "depth"), [(0.0005, 20_000), (1, 50)], ids=["mock", "blank"])
def test_a_lone_control_does_not_change_the_abundances_of_the_others(abundances, carried_over, depth):
    groups = np.repeat([0, 1, 2], [12, 12, 1])
    truth = abundances(25, 70)
    truth[:, 0] = np.where(groups == 1, 0.8, 0.1)
    truth[:-1, 60:] = 0
    truth[-1, :60] *= carried_over
    counts = np.random.default_rng(0).multinomial([20_000] * 24 + [depth], truth / truth.sum(axis=1, keepdims=True))
    design = np.column_stack([np.ones(25), groups == 1, groups == 2])
    logs, _ = log_abundances(sparse.csr_matrix(counts), np.arange(60), design)
    assert logs[12:24, 0].mean() - logs[:12, 0].mean() == pytest.approx(3, abs=0.3)
    assert logs[:-1] == pytest.approx(log_abundances(sparse.csr_matrix(counts[:-1]), np.arange(60), design[:-1])[0])
    assert np.isfinite(logs).all()


@pytest.mark.parametrize("mean_reads", [0.2, 1, 3, 50])
def test_the_response_of_detected_logs_is_near_that_of_poisson_counts(mean_reads):
    reads = np.arange(1, 200)
    lower, upper = (np.average(np.log(reads), weights=stats.poisson.pmf(reads, mean_reads * by)) for by in (1, 1.01))
    counts, sizes = np.random.default_rng(0).poisson(mean_reads, (1, 5_000)), np.full(5_000, 9.0)
    thinning = Thinning(sizes, sizes)
    response = thinning.responses(thinning.averaged(counts, np.ones(1, dtype=int))).item()
    assert response == pytest.approx((upper - lower) / np.log(1.01), rel=0.3)
