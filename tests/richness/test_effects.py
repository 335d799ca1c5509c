import numpy as np
import pandas as pd
import pytest
from scipy import stats

from q2_dbotu.richness.effects import judge_effects
from q2_dbotu.stats.design import build_design
from q2_dbotu.stats.question import Question


def design_of(subject=None, **columns):
    metadata = pd.DataFrame(columns).rename("{:02}".format)
    return build_design(metadata, metadata, Question("group", subject=subject))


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
    assert tests.loc["b / a", "estimate"].to_numpy() == pytest.approx(outcomes[3:5].mean(0) - outcomes[:3].mean(0))
    assert tests.loc["b / a", "p-value"].isna().all()
    assert tests.loc["c / a", "p-adjusted"].between(1 / 128, 0.05).all()
