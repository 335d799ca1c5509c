import numpy as np
import pandas as pd
import pytest
from scipy import stats

from q2_dbotu.richness.effects import NeedsRatios, judge_effects
from q2_dbotu.study.design import build_design
from q2_dbotu.study.question import Question


def design_of(subject=None, comparisons="reference", **columns):
    metadata = pd.DataFrame(columns).rename("{:03}".format)
    return build_design(metadata, Question("group", comparisons=comparisons, subject=subject))


def judged(design, outcomes, n_resamples=999, errors=None, **options):
    errors = np.zeros((*outcomes.shape, 1)) if errors is None else errors
    measures = pd.DataFrame(outcomes).add_prefix("m")
    return judge_effects(design, measures, errors, 0.95, n_resamples, np.random.default_rng(0), **options)[0]


def test_pairs_get_about_the_paired_t_test():
    design = design_of("who", group=["a"] * 20 + ["b"] * 20, who=[f"m{at % 20}" for at in range(40)])
    rng = np.random.default_rng(0)
    outcomes = rng.normal(size=(40, 3)) + np.tile(rng.normal(0, 10, (20, 3)), (2, 1))
    expected = stats.ttest_rel(outcomes[20:], outcomes[:20]).pvalue
    assert judged(design, outcomes, 9999)["p-value"].to_numpy() == pytest.approx(expected, abs=0.03)


def test_a_comparison_of_too_few_samples_is_estimated_and_not_tested():
    design, rng = design_of(group=list("aaabbccccc")), np.random.default_rng(0)
    outcomes = rng.normal(size=(10, 3)) + 50 * (np.arange(10) >= 5)[:, None]
    tests = judged(design, outcomes).set_index("comparison")
    assert tests.loc["b - a", "estimate"].to_numpy() == pytest.approx(outcomes[3:5].mean(0) - outcomes[:3].mean(0))
    assert tests.loc["b - a", "p-value"].isna().all()
    assert tests.loc["c - a", "p-adjusted"].between(1 / 128, 0.05).all()


@pytest.mark.parametrize("side", ["lower", "upper"])
def test_a_limit_of_a_skewed_interval_is_where_the_test_turns(side):
    design, is_second = design_of(group=["a"] * 30 + ["b"] * 10), (np.arange(40) >= 30)[:, None]
    outcomes = np.random.default_rng(0).gamma(3, size=(40, 3)) * (1 + 3 * is_second)
    tests = judged(design, outcomes, 1999)
    assert (tests["upper"] - tests["estimate"] > 1.1 * (tests["estimate"] - tests["lower"])).all()
    at_limit = judged(design, outcomes - tests[side].to_numpy() * is_second, 1999)
    assert at_limit["p-value"].to_numpy() == pytest.approx(0.05, abs=0.02)


def test_a_subject_with_many_samples_counts_about_once():
    who, rng = np.repeat(np.arange(12), [20, 1, 1, 1, 1, 1] * 2), np.random.default_rng(0)
    design = design_of("who", group=np.where(who < 6, "a", "b"), who=[f"m{each}" for each in who])
    outcomes = rng.normal(size=(12, 2))[who] + 0.1 * rng.normal(size=(50, 2))
    first, second = pd.DataFrame(outcomes).groupby(who).mean().to_numpy().reshape(2, 6, 2).mean(axis=1)
    tests = judged(design, outcomes)
    assert pytest.approx(np.array([first, second])) == tests[["mean[a]", "mean[b]"]].to_numpy().T
    assert tests["estimate"].to_numpy() == pytest.approx(second - first, abs=0.02)


def test_a_difference_that_a_long_tail_leaves_open_is_refused_and_ratios_settle_it():
    design, quantiles = design_of(group=["a"] * 20 + ["b"] * 20), stats.norm.ppf((np.arange(20) + 0.5) / 20)
    outcomes = (np.exp(np.r_[quantiles, quantiles]) + np.repeat([0, 1.8], 20))[:, None]
    second = stats.gmean(outcomes[20:, 0])
    with pytest.raises(ValueError, match=r"'m0' is too skewed.*Set `ratios`"):
        judged(design, outcomes)
    (test,) = judged(design, outcomes, ratios=True).to_dict("records")
    assert (test["comparison"], test["p-adjusted"] < 0.01) == ("b / a", True)
    assert [test["estimate"], test["mean[a]"], test["mean[b]"]] == pytest.approx([second, 1, second])
    assert 1 < test["lower"] < test["estimate"] < test["upper"]


def test_skew_is_only_pointed_out_if_another_measure_has_a_finding():
    design, quantiles = design_of(group=["a"] * 20 + ["b"] * 20), stats.norm.ppf((np.arange(20) + 0.5) / 20)
    measures = pd.DataFrame(np.exp(np.r_[quantiles, quantiles])[:, None] + np.outer(np.arange(40) >= 20, [1.8, 20]))
    tests, facts = judge_effects(design, measures, np.zeros((40, 2, 1)), 0.95, 999, np.random.default_rng(0))
    assert ((tests["p-adjusted"] <= 0.05).tolist(), facts) == ([False, True], [NeedsRatios((0,))])


def test_a_shared_error_is_relative_for_ratios():
    design, rng = design_of(group=["a"] * 50 + ["b"] * 50), np.random.default_rng(0)
    outcomes = 200 + 0.01 * rng.normal(size=(100, 1))
    errors = np.repeat([0, 20], 50)[:, None, None] * stats.norm.ppf((np.arange(999) + 0.5) / 999)
    tests = judged(design, outcomes, 9999, errors, ratios=True)
    assert np.log(tests["upper"].item()) == pytest.approx(1.96 * 0.1, rel=0.05)


def test_any_difference_is_about_tukeys_test_of_the_widest_pair():
    design, rng = design_of(comparisons="any", group=np.repeat(list("abcd"), 40)), np.random.default_rng(0)
    noise = rng.permuted(np.tile(stats.norm.ppf((np.arange(40) + 0.5) / 40), (2, 4, 1)), axis=2)
    groups = noise + np.array([[0.25, 0, 0.5, 0.2], [0, 0, 0.1, 0]])[:, :, None]
    tests = judged(design, groups.reshape(2, 160).T, 9999)
    expected = stats.studentized_range.sf(0.5 / stats.sem(noise[0, 0]), 4, 156)
    assert tests[["measure", "comparison"]].to_numpy().tolist() == [["m0", "any"], ["m1", "any"]]
    assert expected - 0.01 < tests["p-value"][0] < 1.3 * expected
    assert tests["p-adjusted"][0] == pytest.approx(1 - (1 - tests["p-value"][0]) ** 2, abs=0.02)
    assert tests["estimate"].isna().all() and tests["mean[c]"].tolist() == pytest.approx([0.5, 0.1])
