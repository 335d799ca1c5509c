import numpy as np
import pandas as pd
import pytest
from scipy import stats

from q2_dbotu.richness.effects import judge_effects
from q2_dbotu.richness.skewness import estimate_skewness
from q2_dbotu.stats.scores import Scores
from q2_dbotu.study.design import build_design
from q2_dbotu.study.question import Question


def design_of(subject=None, **columns):
    metadata = pd.DataFrame(columns).rename("{:02}".format)
    return build_design(metadata, Question("group", subject=subject))


def judged(design, outcomes, rng, n_resamples=199):
    return judge_effects(design, outcomes, np.zeros((len(outcomes), 3, 1)), 0.95, n_resamples, rng)


def test_a_small_group_of_skewed_values_is_not_found_to_differ():
    design, rng = design_of(group=["a"] * 30 + ["b"] * 8), np.random.default_rng(0)
    found = [judged(design, rng.lognormal(0, 1, (38, 3)), rng)["p-adjusted"].min() <= 0.05 for _ in range(300)]
    assert np.mean(found) <= 0.065


def test_pairs_get_about_the_paired_t_test():
    design = design_of("who", group=["a"] * 20 + ["b"] * 20, who=[f"m{at % 20}" for at in range(40)])
    rng = np.random.default_rng(0)
    outcomes = rng.normal(size=(40, 3)) + np.tile(rng.normal(0, 10, (20, 3)), (2, 1))
    expected = stats.ttest_rel(outcomes[20:], outcomes[:20]).pvalue
    assert judged(design, outcomes, rng, 9999)["p-value"].to_numpy() == pytest.approx(expected, abs=0.03)


def test_a_comparison_of_too_few_samples_is_estimated_and_not_tested():
    design, rng = design_of(group=list("aaabbccccc")), np.random.default_rng(0)
    outcomes = rng.normal(size=(10, 3)) + 50 * (np.arange(10) >= 5)[:, None]
    tests = judged(design, outcomes, rng, 999).set_index("comparison")
    assert tests.loc["b - a", "estimate"].to_numpy() == pytest.approx(outcomes[3:5].mean(0) - outcomes[:3].mean(0))
    assert tests.loc["b - a", "p-value"].isna().all()
    assert tests.loc["c - a", "p-adjusted"].between(1 / 128, 0.05).all()


def test_a_small_group_that_is_skewed_and_more_spread_is_not_found_to_differ():
    design, rng = design_of(group=["a"] * 30 + ["b"] * 8), np.random.default_rng(0)
    studies = (rng.lognormal(0, 0.8, (200, 38, 3)) - np.exp(0.32)) * np.repeat([1, 3], [30, 8])[:, None]
    assert np.mean([judged(design, each, rng)["p-adjusted"].min() <= 0.05 for each in studies]) <= 0.08


def test_the_skewness_is_that_of_a_difference_of_gamma_means():
    sizes, spreads, rng = np.array([30_000, 10_000]), np.array([1, 3]), np.random.default_rng(0)
    weights = np.repeat([-1, 1] / sizes, sizes)[:, None]
    values = weights * np.repeat(spreads, sizes)[:, None] * (rng.gamma(4, size=weights.shape) - 4)
    shares = weights**2 / (weights**2).sum()
    exact = (spreads**3 / sizes**2) @ [-1, 1] / (spreads**2 / sizes).sum() ** 1.5  # this gamma law has skewness 1
    found = estimate_skewness(Scores(values, shares, shares, 0 * shares), np.sign(weights))
    assert found == pytest.approx(4 / 3 * exact, rel=0.08)  # a third more, as small samples need


@pytest.mark.parametrize("side", ["lower", "upper"])
def test_a_limit_of_a_skewed_interval_is_where_the_test_turns(side):
    design, is_second = design_of(group=["a"] * 30 + ["b"] * 10), (np.arange(40) >= 30)[:, None]
    outcomes = np.random.default_rng(0).lognormal(0, 0.7, (40, 3)) * (1 + 3 * is_second)
    tests = judged(design, outcomes, np.random.default_rng(0), 1999)
    assert (tests["upper"] - tests["estimate"] > 1.1 * (tests["estimate"] - tests["lower"])).all()
    at_limit = judged(design, outcomes - tests[side].to_numpy() * is_second, np.random.default_rng(0), 1999)
    assert at_limit["p-value"].to_numpy() == pytest.approx(0.05, abs=0.02)


def test_a_slope_that_two_subjects_decide_has_the_intervals_of_students_t_for_few_subjects():
    sizes = [2] * 10 + [15, 15]
    who, week = np.repeat(np.arange(12), sizes), np.concatenate([np.arange(size) for size in sizes])
    design, rng = design_of("who", group=week, who=[f"m{each}" for each in who]), np.random.default_rng(0)
    squares, outcomes = np.bincount(who, (week - week.mean()) ** 2), rng.normal(size=(50, 3))
    tests = [judge_effects(design, outcomes, np.zeros((50, 3, 1)), level, 999, rng) for level in (0.99, 0.999)]
    quantiles = stats.t.ppf([0.995, 0.9995], squares.sum() ** 2 / (squares**2).sum() - 2)
    narrow, wide = (np.minimum(each["upper"] - each["estimate"], each["estimate"] - each["lower"]) for each in tests)
    assert (wide / narrow).to_numpy() == pytest.approx(quantiles[1] / quantiles[0])
