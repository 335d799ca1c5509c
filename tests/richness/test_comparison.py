import numpy as np
import pandas as pd
import pytest
from scipy import stats

from q2_dbotu.richness import compare_richness
from q2_dbotu.richness.comparison import compare
from q2_dbotu.richness.settings import Settings
from q2_dbotu.study.facts import GroupsSetAside, ShallowSamples, WithoutValues
from q2_dbotu.study.question import Question

GROUPS = np.repeat(["a", "b"], 10)


def communities(sizes, reads=2000, seed=0):
    """Return the counts of samples of one depth, from communities of these sizes."""
    rng = np.random.default_rng(seed)
    shares = rng.lognormal(0, 1.5, (len(sizes), 600)) * (np.arange(600) < np.array(sizes)[:, None])
    return rng.multinomial(reads, shares / shares.sum(axis=1, keepdims=True))


def described(table, **columns):
    return pd.DataFrame(columns, table.ids())


def test_at_equal_depths_it_is_close_to_welchs_test(table_of, measures_of):
    counts = communities(np.linspace(200, 260, 20))
    table = table_of(counts)
    tests = compare_richness(table, described(table, site=GROUPS), "site")
    first, second = np.split(measures_of(counts), 2)
    assert tests["measure"].tolist() == ["richness", "hill-shannon", "hill-simpson"]
    assert set(tests["comparison"]) == {"b - a"}
    assert tests["estimate"].to_numpy() == pytest.approx(second.mean(axis=0) - first.mean(axis=0), rel=1e-4)
    assert tests["p-value"].to_numpy() == pytest.approx(
        stats.ttest_ind(first, second, equal_var=False).pvalue, abs=0.04
    )
    assert (tests["p-adjusted"] >= tests["p-value"]).all()
    assert ((tests["lower"] * tests["upper"] > 0) == (tests["p-value"] < 0.05)).all()


def test_depth_alone_makes_no_difference_after_denoising(table_of, shared_study):
    findings = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        counts = rng.binomial(shared_study(20, 8000, seed), np.where(GROUPS == "a", 0.25, 1)[:, None])
        table = table_of(counts * (rng.random(counts.shape) < (counts > 1) / (1 + (6 / counts.clip(1)) ** 2)))
        findings += (
            compare_richness(table, described(table, site=GROUPS), "site", n_resamples=499)["p-adjusted"].min() <= 0.05
        )
    assert findings <= 1


def test_an_error_that_samples_share_does_not_average_out(table_of, shared_study):
    shares = shared_study(1, 10**7)[0]
    counts = np.random.default_rng(0).multinomial(np.repeat([2000, 8000], 100), shares / shares.sum())
    table = table_of(
        counts * (np.random.default_rng(1).random(counts.shape) < (counts > 1) / (1 + (6 / counts.clip(1)) ** 2))
    )
    metadata = described(table, site=np.repeat(["a", "b"], 100))
    comparison = compare(table, metadata, Question("site"), Settings(), 499)
    richness = comparison.estimates["richness"].groupby(metadata["site"])
    as_if_exact = 4 * np.sqrt((richness.var() / 100).sum())
    assert comparison.tests.loc[0, "upper"] - comparison.tests.loc[0, "lower"] > 3 * as_if_exact


def test_slopes_covariates_and_interactions_are_least_squares(table_of, measures_of):
    dose, age = np.linspace(0, 5, 20), np.random.default_rng(0).normal(size=20)
    is_treated = np.arange(20) % 2
    counts = communities(150 + 60 * dose * is_treated + 10 * age)
    table = table_of(counts)
    metadata = described(table, dose=dose, age=age, arm=np.where(is_treated, "treated", "control"))
    design = np.column_stack([np.ones(20), age, dose, is_treated, dose * is_treated])
    slope = compare_richness(table, metadata, "dose", covariates=["age"], n_resamples=499)
    change = compare_richness(table, metadata, "dose", covariates=["age"], interaction="arm", n_resamples=499)
    for tests, columns in ((slope, design[:, :3]), (change, design)):
        expected = np.linalg.lstsq(columns, measures_of(counts), rcond=None)[0][-1]
        assert tests["estimate"].to_numpy() == pytest.approx(expected, rel=1e-4)
    assert change.loc[0, "p-adjusted"] < 0.05


def test_pairing_finds_what_the_subjects_spread_would_hide(table_of):
    table = table_of(communities(np.tile(np.linspace(60, 500, 10), 2) + 40 * (GROUPS == "b")))
    metadata = described(table, time=GROUPS, subject=list("klmnopqrst") * 2)
    with pytest.raises(ValueError, match="independent"):
        compare_richness(table, metadata, "time")
    paired = compare_richness(table, metadata, "time", subject="subject")
    unpaired = compare_richness(table, metadata, "time", independent=True)
    assert paired.loc[0, "p-adjusted"] < 0.05 < unpaired.loc[0, "p-value"]


def test_unnamed_cages_that_share_only_their_richness_are_asked_for(table_of):
    rng, cages = np.random.default_rng(0), np.arange(48) // 4
    kept = rng.random((48, 300)) > np.tile([0, 0.05, 0.1], 4)[cages, None]
    table = table_of(rng.poisson(rng.lognormal(3, 0.7, (48, 300))) * kept)
    with pytest.raises(ValueError, match="subject='x7'"):
        compare_richness(table, described(table, diet=np.where(cages < 6, "a", "b"), x7=cages), "diet")


def test_blanks_and_samples_without_a_value_are_left_out_and_named(table_of):
    counts = communities([200] * 20)
    counts[0] = communities([200], reads=12)[0]
    table = table_of(counts)
    metadata = described(table, site=[*GROUPS[:-1], None])
    comparison = compare(table, metadata, Question("site"), Settings(depth=2000), 99)
    assert set(comparison.left_out.index) == {"s0", "s19"}
    assert {ShallowSamples, WithoutValues} <= set(map(type, comparison.facts))


def test_identical_samples_do_not_differ(table_of):
    table = table_of(np.tile([500, 300, 200], (20, 1)))
    assert (compare_richness(table, described(table, site=GROUPS), "site")["p-adjusted"] == 1).all()


def test_the_order_of_the_samples_does_not_matter_at_a_common_coverage(table_of):
    table = table_of(communities(np.linspace(200, 300, 20)))
    metadata = described(table, site=GROUPS)
    expected, reordered = (
        compare_richness(each, metadata, "site", coverage=0.95, n_resamples=499)
        for each in (table, table.sort_order(table.ids()[::-1]))
    )
    pd.testing.assert_frame_equal(reordered, expected, check_exact=True)
    assert expected.loc[0, "lower"] > 0


def test_too_few_subjects_are_refused(table_of):
    table = table_of(communities([200] * 20))
    with pytest.raises(ValueError, match=r"has 4 subjects.*visualize-richness"):
        compare_richness(table, described(table, site=GROUPS, cage=np.repeat(list("wxyz"), 5)), "site", subject="cage")
    with pytest.raises(ValueError, match=r"has 2 subjects.*'cage' as a covariate"):
        compare_richness(table, described(table, site=GROUPS, cage=list("wx") * 10), "site", subject="cage")


@pytest.mark.parametrize("lone", ["Mock", "mock"])
def test_a_group_of_one_is_set_aside_unless_the_question_needs_it(table_of, measures_of, lone):
    counts = communities([20, *np.linspace(200, 260, 20)])
    table = table_of(counts)
    metadata = described(table, site=[lone, *GROUPS])
    comparison = compare(table, metadata, Question("site"), Settings(), 99)
    first, second = np.split(measures_of(counts[1:]), 2)
    assert comparison.tests["estimate"].to_numpy() == pytest.approx(second.mean(axis=0) - first.mean(axis=0), rel=1e-4)
    assert GroupsSetAside((lone,)) in comparison.facts
    assert list(comparison.left_out.index) == ["s0"]
    for frame, reference in ((metadata, lone), (metadata.replace("b", "a"), None)):
        with pytest.raises(ValueError, match=f"only one subject has '{lone}'"):
            compare_richness(table, frame, "site", reference=reference)


def test_on_a_star_tree_faiths_pd_differs_as_richness_does(table_of):
    skbio = pytest.importorskip("skbio")
    table = table_of(communities(np.linspace(200, 260, 20)))
    first, *others = (f"{name}:2" for name in table.ids("observation"))
    tree = skbio.TreeNode.read([f"({first},({','.join(others)}):0);"])
    tests = compare_richness(table, described(table, site=GROUPS), "site", phylogeny=tree, n_resamples=199)
    estimates = tests.set_index("measure")["estimate"]
    assert estimates["faith-pd"] == pytest.approx(2 * estimates["richness"], rel=1e-3)


def test_ratios_and_any_difference_are_options(table_of, measures_of):
    counts = communities(np.linspace(200, 300, 20))
    table = table_of(counts)
    ratios, overall = (
        compare_richness(table, described(table, site=GROUPS), "site", n_resamples=199, **options)
        for options in ({"ratios": True}, {"comparisons": "any"})
    )
    first, second = map(stats.gmean, np.split(measures_of(counts), 2))
    assert ratios["estimate"].to_numpy() == pytest.approx(second / first, rel=1e-4)
    assert set(overall["comparison"]) == {"any"} and overall["p-adjusted"][0] <= 0.05
