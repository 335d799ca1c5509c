"""Designs in which plain permutations, or one denominator for all groups, give false findings."""

import itertools

import numpy as np
import pytest
from scipy import stats

from q2_dbotu.latent import compare_groups
from q2_dbotu.stats.strata import count_arrangements, propensity_strata


def has_finding(results):
    return results.hypotheses["p-resampled"].min() <= 0.05


def test_features_of_a_batch_that_one_group_hardly_has_are_not_found(abundances, study):
    groups, batches = np.repeat(list("aab"), [60, 10, 10]), np.repeat(list("xy"), [60, 20])
    found = 0
    for seed in range(20):
        truth = abundances(80, 40, spread=1, seed=seed)
        truth[batches == "x", :15] = 0
        inputs = study(truth, groups, seed=seed, batch=batches)
        results = compare_groups(*inputs, "group", covariates=["batch"], n_resamples=39)
        found += has_finding(results)
    assert found <= 3
    assert results.settings["stratified"] == ["b / a"]


def test_strata_are_the_batches_where_the_groups_are_uneven_over_them():
    batches = np.repeat([0, 1, 2], 20)
    design = np.eye(3)[batches]
    uneven = np.arange(60) % 20 < np.array([2, 10, 17])[batches]
    assert len(set(zip(batches, propensity_strata(design, uneven), strict=True))) == 3
    assert len(set(propensity_strata(design, uneven))) == 3
    assert not propensity_strata(design, np.arange(60) % 2).any()


@pytest.mark.parametrize("seed", range(10))
def test_strata_leave_enough_arrangements_and_count_them_right(seed):
    rng = np.random.default_rng(seed)
    in_level = rng.permutation(np.arange(12) < 5)
    strata = propensity_strata(np.column_stack([np.ones(12), rng.normal(size=12) + seed / 3 * in_level]), in_level)
    sizes = sorted(strata[in_level])
    plain = sum(sorted(strata[list(chosen)]) == sizes for chosen in itertools.combinations(range(12), 5))
    assert count_arrangements(in_level, strata) == plain >= 40


@pytest.mark.parametrize("odd_one", ["blank", "mock"])
def test_an_unrelated_group_leaves_the_others_comparison_as_it_was(abundances, study, odd_one):
    groups = np.repeat(["control", "patient", odd_one], [20, 20, 6])
    truth = abundances(46, 40)
    truth[40:, :30] = truth[:40, 30:] = 0
    truth[groups == "patient", truth[:40].sum(axis=0).argmax()] *= 30
    table, metadata = study(truth, groups)
    results = compare_groups(table, metadata, "group", comparisons="all-pairs", n_resamples=0)
    alone = compare_groups(table.filter(metadata.index[:40], inplace=False), metadata, "group", n_resamples=0)
    beside = results.hypotheses.query("comparison == 'patient / control'").head(30)
    assert beside["estimate"].to_numpy() == pytest.approx(alone.hypotheses["estimate"].to_numpy(), abs=0.05)
    assert (beside["p-max"] <= 0.05).sum() == 1
    assert results.settings["denominator"] == "mixed"
    assert [odd_one in name for name in results.settings["by_total_reads"]] == [True, True]


def test_replicates_of_a_visit_are_averaged_before_the_visits_are_paired(abundances, study):
    subjects, groups = np.repeat(np.arange(12), 6), np.tile(np.repeat(["after", "before"], 3), 12)
    truth = abundances(24, 4).repeat(3, axis=0) * abundances(72, 4, 0.1)
    results = compare_groups(*study(truth, groups, person=subjects), "group", subject="person")
    means = results.data.pivot(index="person", columns="group", values="f00")
    assert means.shape == (12, 2)
    assert results.hypotheses["p-value"].iloc[0] == pytest.approx(stats.ttest_rel(*means.T.to_numpy()).pvalue)
    assert results.settings["subjects_as"] == "paired-means"


def test_samples_of_two_subjects_are_permuted_within_each(abundances, study):
    inputs = study(abundances(24), np.resize(["gut", "skin"], 24), person=np.repeat(["p", "q"], 12))
    results = compare_groups(*inputs, "group", subject="person", n_resamples=0)
    assert (results.settings["subjects_as"], set(results.hypotheses["df"])) == ("blocks", {21})
    assert any("each sample counts as independent evidence" in note for note in results.notes)


def test_many_independent_subjects_outweigh_a_few_with_many_samples(abundances, study):
    subjects = np.r_[np.repeat([0, 1, 2], 8), np.arange(3, 25)]
    inputs = study(abundances(46), np.resize(["a", "b"], 46), person=subjects)
    results = compare_groups(*inputs, "group", subject="person", n_resamples=0)
    assert (results.settings["subjects_as"], results.fit["n-subjects"]) == ("means", 22)


def test_a_comparison_with_too_few_subjects_is_named(abundances, study):
    inputs = study(abundances(22), ["a", "b"] * 10 + ["c", "c"], person=np.r_[np.arange(20) // 2, 0, 99])
    with pytest.raises(ValueError, match="In the comparison c / a: Too few subjects"):
        compare_groups(*inputs, "group", subject="person")


@pytest.mark.parametrize("seed", range(3))
def test_rare_features_do_not_hide_a_huge_difference_between_groups_of_four(abundances, study, seed):
    truth, groups = abundances(8, 300, seed=seed) ** 2, np.repeat(["a", "b"], 4)
    common = np.argsort(-truth.sum(axis=0))[20]
    truth[4:, common] *= 100
    inputs = study(truth, groups, np.resize([3_000, 9_000], 8), seed)
    test = compare_groups(*inputs, "group").hypotheses.set_index("feature-id").loc[f"f{common:02}"]
    assert test["p-resampled"] <= 0.05
