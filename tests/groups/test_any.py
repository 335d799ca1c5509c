"""One test of each feature over all groups."""

import numpy as np
import pytest
from scipy import stats

from q2_dbotu.groups.members import score_members
from q2_dbotu.groups.terms import contrasts_by_test
from q2_dbotu.latent import compare_groups
from q2_dbotu.study.question import Question
from q2_dbotu.study.reading import read_study

SITES = np.repeat(list("abcdef"), 8)


def test_one_row_a_feature_names_the_group_that_stands_out(study, found):
    truth = np.random.default_rng(0).lognormal(0, 0.5, (48, 30))
    truth[SITES == "d", 0] /= 8
    truth[:, 1] *= 1.5 ** (np.arange(48) // 8)
    results = compare_groups(*study(truth, SITES), "group", comparisons="any", n_resamples=199)
    first = results.hypotheses.iloc[0]
    assert (len(results.hypotheses), found(results)) == (30, ["f00", "f01"])
    assert first[["comparison", "level", "reference", "n-samples-reference"]].tolist() == [
        "any",
        "d",
        "the other groups",
        40,
    ]
    assert first["estimate"] == pytest.approx(-3, abs=0.5)


def test_the_resampled_squares_are_those_of_an_analysis_of_variance(study):
    groups = np.repeat(list("abcd"), [10, 20, 30, 60])
    inputs = study(np.random.default_rng(0).lognormal(size=(120, 1 + 40)), groups, 500_000)
    read = read_study(*inputs, Question("group", comparisons="any"))
    (member,) = score_members(read, np.arange(1), contrasts_by_test(read.design), int)
    squares = member.resampled(2_000, False, np.random.default_rng(0), int)[1] / member.comparisons[0].weights
    assert stats.kstest(squares, stats.chi2(3).cdf).statistic < 0.04


def test_each_subject_may_be_seen_in_every_group(abundances, study):
    who, visits = np.repeat(np.arange(10), 3), np.tile(["x", "y", "z"], 10)
    truth = abundances(10, spread=2)[who] * np.random.default_rng(0).lognormal(0, 0.2, (30, 30))
    truth[visits == "y", 0] *= 3
    results = compare_groups(*study(truth, visits, 100_000, who=who), "group", subject="who", comparisons="any")
    tests = results.hypotheses.query("`p-resampled` <= 0.01")
    assert tests[["feature-id", "level"]].to_numpy().tolist() == [["f00", "y"]]
    assert results.settings["within_subjects"] == ["any"]


def test_an_interaction_asks_whether_any_group_has_its_own_trend(abundances, study, found):
    arms, age, truth = np.tile(["p", "q", "r"], 20), np.linspace(0, 2, 60), abundances(60)
    truth[:, :3] *= 5.0 ** np.column_stack([(arms == "p") * age, arms == "q", age])
    results = compare_groups(
        *study(truth, arms, age=age), "group", interaction="age", comparisons="any", n_resamples=199
    )
    assert found(results) == ["f00"]
    assert results.hypotheses.iloc[0][["comparison", "level"]].tolist() == ["any by age", "p"]


def test_two_groups_have_their_one_comparison(abundances, study):
    inputs = study(abundances(16), SITES[:16])
    assert compare_groups(*inputs, "group", comparisons="any").hypotheses.equals(
        compare_groups(*inputs, "group").hypotheses
    )


def test_a_patchy_feature_that_misses_one_site_scores_as_in_the_mantel_haenszel_test(abundances, study):
    who, sites = np.repeat(np.arange(12), 5), np.tile(list("abcde"), 12)
    truth = abundances(60)
    truth[:, 0] = truth.mean() * (sites != "e") * (np.arange(60) % 5 % 2 == who % 2)
    read = read_study(*study(truth, sites, who=who), Question("group", subject="who", comparisons="any"))
    (member,) = score_members(read, np.arange(1), contrasts_by_test(read.design), int)
    # Each subject has it at two of five sites, and never at the last.
    expected = -12 * 0.4 / np.sqrt(12 * 0.4 * 0.6)
    assert member.observed[-1].scores.presence.item() == pytest.approx(expected, rel=0.1)


def test_abundance_that_is_never_high_at_one_site_is_held_back_by_the_spread_within_subjects(abundances, study):
    who, sites = np.repeat(np.arange(20), 5), np.tile(list("abcde"), 20)
    truth, logs = abundances(100), 5.0 * (np.arange(100) % 5 == who % 4)
    truth[:, 0] = truth.mean() * np.exp(logs) / 100
    read = read_study(*study(truth, sites, 10**6, who=who), Question("group", subject="who", comparisons="any"))
    (member,) = score_members(read, np.arange(1), contrasts_by_test(read.design), int)
    # Each subject's last site is 1.25 below the mean of its others, and its samples have a variance of 5.
    share, last, observed = 1.25 / np.sqrt(5 * (1 + 1 / 4)), member.comparisons[-1], member.observed[-1].scores
    (plain,) = last.resampled(last.arrangements.observed[None], observed.kind_priors, np.random.default_rng(0), int)
    assert observed.abundance == pytest.approx(share * plain.abundance, rel=0.15)


@pytest.mark.parametrize("comparisons", ["any", "all-pairs"])
def test_measurements_have_no_groups_to_compare(abundances, study, comparisons):
    with pytest.raises(ValueError, match="Leave `comparisons` out to test its slope"):
        compare_groups(*study(abundances(24), np.linspace(20, 60, 24)), "group", comparisons=comparisons)
