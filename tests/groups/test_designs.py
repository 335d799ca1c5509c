"""Gradients, interactions, covariates and subjects, and designs in which plain permutations give false findings."""

from dataclasses import replace

import biom
import numpy as np
import pandas as pd
import pytest

from q2_dbotu.groups import facts
from q2_dbotu.groups.family import adjust
from q2_dbotu.groups.members import score_members
from q2_dbotu.groups.terms import contrasts_by_test
from q2_dbotu.latent import compare_groups
from q2_dbotu.study.facts import TakenAsLevels, TakenAsNumber, TheseSubjectsAlone, TooFewSubjects
from q2_dbotu.study.question import Question
from q2_dbotu.study.reading import read_study


def test_a_number_gives_a_slope_per_unit(abundances, study, found, fact):
    humidity, truth = np.linspace(10, 90, 30), abundances(30)
    truth[:, 0] *= 2 ** (0.05 * (humidity - 50))
    results = compare_groups(*study(truth, humidity), "group")
    slopes = np.polyfit(humidity, np.log2(truth), 1)[0]
    assert found(results) == ["f00"]
    assert results.hypotheses.loc["f00~group", "estimate"] == pytest.approx(slopes[0] - slopes[1:].mean(), abs=0.002)
    assert fact(results, TakenAsNumber).column == "group"


def test_an_interaction_is_told_from_its_main_effects(abundances, study, found):
    is_b, age, truth = np.arange(60) % 3 == 0, np.linspace(0, 2, 60), abundances(60)
    truth[:, :3] *= 4.0 ** np.column_stack([is_b * age, is_b, age])
    results = compare_groups(*study(truth, np.where(is_b, "b", "a"), age=age), "group", interaction="age")
    assert found(results) == ["f00"]
    assert results.hypotheses.loc["f00~group[b]:age", "estimate"] == pytest.approx(2, abs=0.5)


def test_numbered_runs_are_levels_unless_named_continuous(abundances, study, found, fact):
    runs, truth = np.repeat([1, 2, 3], 16), abundances(48)
    truth[runs == 2, 0] *= 30
    inputs = study(truth, np.arange(48) % 16 < np.where(runs == 2, 14, 2), run=runs)
    results = compare_groups(*inputs, "group", covariates=["run"])
    assert found(results) == []
    assert TakenAsLevels("run", "1", were_numbers=True) in results.facts
    assert found(compare_groups(*inputs, "group", covariates=["run"], continuous=["run"])) == ["f00"]


def test_a_covariate_that_varies_within_subjects_is_adjusted_for_sample_by_sample(abundances, study, found):
    who, rng = np.repeat(np.arange(12), 4), np.random.default_rng(1)
    after = np.tile([0, 0, 1, 1], 12)
    month, truth = 2 * after + rng.normal(size=48), abundances(12)[who] * rng.lognormal(0, 0.3, (48, 30))
    truth[:, :2] *= 2.0 ** np.column_stack([month, 2 * after])
    inputs = study(truth, after, who=who, month=month)
    assert found(compare_groups(*inputs, "group", subject="who")) == ["f00", "f01"]
    assert found(compare_groups(*inputs, "group", subject="who", covariates=["month"])) == ["f01"]


def test_a_crossover_tells_the_diet_from_the_period(study, found):
    rng, who, period = np.random.default_rng(0), np.repeat(np.arange(14), 2), np.tile([1, 2], 14)
    is_fibre = (period == 2) == (who < 10)
    truth = rng.lognormal(0, 1, (14, 30))[who] * rng.lognormal(0, 0.3, (28, 30))
    truth[:, :2] *= 4.0 ** np.column_stack([is_fibre, period == 2])
    inputs = study(truth, np.where(is_fibre, "fibre", "control"), person=who, period=period)
    assert found(compare_groups(*inputs, "group", subject="person", covariates=["period"], n_resamples=199)) == ["f00"]


def test_repeated_samples_of_a_subject_are_no_new_evidence(abundances, study, found):
    who = np.repeat(np.arange(10), 5)
    inputs = study(abundances(10, spread=1)[who] * abundances(50, spread=0.1), who < 5, who=who)
    assert found(compare_groups(*inputs, "group", ignore=["who"]))
    assert not found(compare_groups(*inputs, "group", subject="who"))


def test_pairs_find_what_differences_between_subjects_hide(abundances, study, found):
    who, after = np.tile(np.arange(14), 2), np.arange(28) >= 14
    truth = abundances(14, spread=2)[who] * abundances(28, spread=0.15)
    truth[after, 0] *= 2
    inputs = study(truth, after, 200_000, who=who)
    assert found(compare_groups(*inputs, "group")) == []
    assert found(compare_groups(*inputs, "group", subject="who")) == ["f00"]


@pytest.mark.parametrize("singles", [[0] * 10 + [1] * 10, [1] * 20], ids=["in both groups", "in one"])
def test_subjects_seen_once_are_used_beside_the_paired(abundances, study, found, singles):
    who, groups = np.r_[np.repeat(np.arange(5), 2), np.arange(5, 25)], np.r_[np.tile([0, 1], 5), singles]
    truth = abundances(25, spread=0.2)[who] * abundances(30, spread=0.3)
    truth[groups == 1, 0] *= 16
    results = compare_groups(*study(truth, groups, who=who), "group", subject="who")
    assert (found(results), results.fit["n-samples"], results.fit["n-subjects"]) == (["f00"], 30, 25)


@pytest.mark.parametrize("n_resamples", [0, 99])
@pytest.mark.parametrize(
    ("groups", "who"),
    [
        ("aaabbb" * 3, np.arange(18) // 6),
        ("aaabb", np.arange(5)),
        ("a" * 6 + "b" * 6, np.arange(12) // 6),
        ("a" * 50 + "b", np.arange(51)),
        ("bbb" + "a" * 20, np.r_[0, 0, 0, 0:20]),
    ],
    ids=["three pairs", "three against two", "two subjects", "a group of one", "one pair"],
)
def test_too_few_subjects_give_no_finding_and_a_caution(abundances, study, found, fact, groups, who, n_resamples):
    truth = abundances(len(who))
    truth[np.array(list(groups)) == "b", 0] *= 100
    results = compare_groups(*study(truth, list(groups), who=who), "group", subject="who", n_resamples=n_resamples)
    assert found(results) == []
    assert results.global_tests.loc["recommended", "p-value"] == 1
    assert fact(results, TooFewSubjects).n_subjects == who.max() + 1


@pytest.mark.parametrize(
    ("groups", "who"),
    [
        ("a" * 12 + "b" * 12, np.arange(24) // 4),
        ("aaabbb", np.arange(6)),
        ("ab" * 4, np.arange(8) // 2),
        ("ab" * 5, np.arange(10) // 2),
    ],
    ids=["three cages a group", "triplicates", "four pairs", "five pairs"],
)
def test_large_changes_are_found_among_a_few_subjects(abundances, study, found, fact, groups, who):
    rng, is_b = np.random.default_rng(0), np.array(list(groups)) == "b"
    truth = rng.lognormal(0, 0.3, (len(who), 60))[who] * rng.lognormal(0, 0.4, (len(who), 60))
    truth[is_b, :3] *= [30, 1 / 30, 0]
    results = compare_groups(*study(truth, list(groups), who=who), "group", subject="who")
    assert found(results) == ["f00", "f01", "f02"]
    assert results.hypotheses["p-bonferroni"].min() <= results.global_tests.loc["recommended", "p-value"] <= 0.05
    assert (results.hypotheses["p-resampled"] >= results.hypotheses["p-bonferroni"]).all()
    assert fact(results, facts.FewArrangements).comparisons == ("b / a",)


def test_subjects_as_a_covariate_give_conclusions_about_them_alone(abundances, study, found, fact):
    truth, groups = abundances(24), np.resize(["gut", "skin"], 24)
    truth[1::2, 0] *= 16
    results = compare_groups(*study(truth, groups, donor=np.repeat(["p", "q"], 12)), "group", covariates=["donor"])
    assert found(results) == ["f00"]
    assert fact(results, TheseSubjectsAlone).column == "donor"


def null_study(kind, abundances, seed):
    """Return abundances, groups, depths and other columns where plain tests find something nearly every time."""
    rng = np.random.default_rng(seed)
    if kind == "a small shallow group":
        return abundances(36, 40, 0.1, seed) ** 2, np.arange(36) < 6, np.repeat([600, 12_000], [6, 30]), {}
    if kind == "a small group with twice the spread":
        return rng.lognormal(0, np.repeat([1.0, 0.5], [10, 40])[:, None], (50, 60)), np.arange(50) < 10, 50_000, {}
    if kind == "a batch that one group hardly has":
        truth = abundances(80, 40, 1, seed)
        truth[:60, :15] = 0
        return truth, np.arange(80) >= 70, 20_000, {"batch": np.arange(80) >= 60}
    if kind == "slopes of their own":
        visits = [2, 2, 2, 3, 3, 3, 3, 3, 4, 4, 4, 4, 5, 5, 5, 6, 6, 8, 12, 12]
        who, months = np.repeat(np.arange(20), visits), np.concatenate(list(map(np.arange, visits))) + 0.5
        logs = rng.normal(0, 0.2, (20, 40))[who] * months[:, None] + rng.normal(0, 0.5, (len(who), 40))
        return np.exp(logs), months, 50_000, {"who": who}
    if kind == "triplicates":
        return abundances(6, 60, 1, seed) ** 2, np.arange(6) < 3, 5_000, {}
    visits = np.repeat(np.arange(24), [1, 4] * 12)
    truth = abundances(24, 40, 1, seed)[visits] * (rng.random((60, 40)) < 0.4)
    return truth, visits % 2, 5_000, {"who": visits // 2}


@pytest.mark.parametrize(
    "kind",
    [
        "a small shallow group",
        "a small group with twice the spread",
        "a batch that one group hardly has",
        "slopes of their own",
        "triplicates",
        "replicates",
    ],
)
def test_hard_designs_keep_their_level(abundances, study, kind):
    least = []
    for seed in range(50):
        truth, groups, depths, columns = null_study(kind, abundances, seed)
        question = Question("group", **({"subject": "who"} if "who" in columns else {"covariates": tuple(columns)}))
        read = read_study(*study(truth, groups, depths, seed, **columns), question)
        members = score_members(
            read, np.flatnonzero(read.counts.getnnz(axis=0) > 1), contrasts_by_test(read.design), int
        )
        least.append(adjust(members, [99], seed, int).resampled.min())
    # The second bound tells a doubled rate from the stated one, which 50 studies can hardly do at 5%.
    assert np.mean(np.array(least) <= 0.05) <= 0.06
    assert np.mean(np.array(least) <= 0.25) <= 0.36


def test_an_odd_reference_group_doesn_t_count_once_for_each_comparison(study):
    groups, p_values = np.repeat(np.arange(8), 5).astype(str), []
    for seed in range(15):
        inputs = study(np.random.default_rng(seed).lognormal(size=(40, 12)), np.char.add("g", groups), seed=seed)
        results = compare_groups(*inputs, "group", n_resamples=39)
        p_values.append(results.global_tests.loc["sum-of-changes", "p-value"])
    assert sum(p <= 0.05 for p in p_values) <= 1


@pytest.mark.parametrize("odd_one", ["blank", "mock"])
def test_an_unrelated_group_leaves_the_others_comparison_as_it_was(abundances, study, odd_one):
    groups = np.repeat(["control", "patient", odd_one], [20, 20, 6])
    truth = abundances(46, 40)
    truth[40:, :30] = truth[:40, 30:] = 0
    truth[groups == "patient", truth[:40].sum(axis=0).argmax()] *= 30
    table, metadata = study(truth, groups)
    results = compare_groups(table, metadata, "group", comparisons="all-pairs")
    alone = compare_groups(table.filter(metadata.index[:40], inplace=False), metadata, "group", n_resamples=0)
    beside, same = results.hypotheses.query("comparison == 'patient / control'"), ["estimate", "p-value"]
    assert beside[same].head(30).to_numpy() == pytest.approx(alone.hypotheses[same].to_numpy())
    assert (beside["p-resampled"] <= 0.05).sum() == 1
    assert beside.iloc[-1][["detected-in", "evidence", "effect"]].tolist() == ["neither group", "", ""]
    assert beside.iloc[-1][["statistic", "p-value", "p-resampled", "q-value"]].isna().all()
    assert [odd_one in name for name in results.settings["by_total_reads"]] == [True, True]
    assert results.hypotheses.index[-1].count("~") == 2


@pytest.mark.parametrize("seed", range(3))
def test_rare_features_do_not_hide_a_huge_difference_between_groups_of_four(abundances, study, seed):
    truth, groups = abundances(8, 300, seed=seed) ** 2, np.repeat(["a", "b"], 4)
    common = np.argsort(-truth.sum(axis=0))[20]
    truth[4:, common] *= 100
    inputs = study(truth, groups, np.resize([3_000, 9_000], 8), seed)
    test = compare_groups(*inputs, "group").hypotheses.set_index("feature-id").loc[f"f{common:02}"]
    assert test["p-resampled"] <= 0.05


@pytest.mark.parametrize("seed", range(40))
def test_any_small_table_gets_an_answer_or_a_plain_refusal(seed):
    rng = np.random.default_rng(seed)
    n_samples, n_features = rng.integers(4, 24), rng.integers(1, 9)
    counts = rng.poisson(10 ** rng.uniform(-1, 2, (n_features, 1)), (n_features, n_samples)) * 5 ** rng.integers(2)
    samples = list(map(str, range(n_samples)))
    columns = {
        name: rng.integers(most, size=n_samples) for name, most in [("group", 2 + seed % 2), ("x", 2), ("who", 9)]
    }
    options = {"covariates": ["x"] * (seed % 3 == 0), "interaction": "x" if seed % 7 == 1 else None}
    inputs = biom.Table(counts, list(map(str, range(n_features))), samples), pd.DataFrame(columns, samples)
    try:
        outcome = compare_groups(*inputs, "group", n_resamples=19, subject="who" if seed % 5 < 2 else None, **options)
    except ValueError as error:
        outcome = error
    if isinstance(outcome, ValueError):
        assert str(outcome).startswith(("Too few", "Column", "The covariate", "'", "No"))
    else:
        p_values = outcome.hypotheses.query("`n-detected` > 0")[["p-value", "q-value", "p-resampled"]].to_numpy()
        assert ((p_values > 0) & (p_values <= 1)).all()


def test_where_every_feature_changes_the_result_is_in_shares(study, fact):
    rng, is_b = np.random.default_rng(0), np.arange(40) >= 20
    truth = rng.lognormal(0, 0.7, (40, 80)) * rng.lognormal(0, 1, 80) ** is_b[:, None]
    assert fact(compare_groups(*study(truth, is_b), "group", n_resamples=0), facts.ComparedAsShares)


def test_a_small_group_that_varies_more_is_not_taken_for_a_change_in_every_feature(study, fact):
    is_b = np.arange(48) >= 42
    for seed in range(4):
        truth = np.random.default_rng(seed).lognormal(0, np.where(is_b, 1.5, 0.4)[:, None], (48, 100))
        results = compare_groups(*study(truth, is_b), "group", features=["f00"], n_resamples=0)
        assert not fact(results, facts.ComparedAsShares)


def scored(inputs, **design):
    read = read_study(*inputs, Question("group", **design))
    return score_members(read, np.arange(read.counts.shape[1]), contrasts_by_test(read.design), int)[0]


@pytest.mark.parametrize(
    ("n_each", "subject", "may_beat", "overall_weight"),
    [(3, None, 0.1, 0.5), (4, None, 0.05, 0.5), (4, "who", 0.2, 1), (5, "who", 0.2, 1), (6, "who", 0.05, 0.5)],
)
def test_only_the_smallest_designs_get_their_own_rules(abundances, study, n_each, subject, may_beat, overall_weight):
    who = {"who": np.arange(2 * n_each) // 2} if subject else {}
    member = scored(study(abundances(2 * n_each), list("ab" * n_each), **who), subject=subject)
    assert 0.05 * member.leniency == pytest.approx(may_beat)
    assert member.observed[0].scores.overall_prior == pytest.approx(overall_weight, abs=0.01)


def test_the_usual_variance_is_not_learnt_from_features_of_a_read_or_two(study):
    truth = np.random.default_rng(0).lognormal(0, 1, (20, 200)) * np.repeat([1, 0.001], 100)
    assert scored(study(truth, np.arange(20) % 2)).observed[0].typical_variance == pytest.approx(1, rel=0.2)


def test_a_chance_difference_in_depth_does_not_lift_all_rare_features(study):
    truth = np.random.default_rng(0).lognormal(0, 0.3, (40, 200)) * np.repeat([1, 0.003], 100)
    depths = 20_000 * np.exp(np.repeat(np.linspace(-2, 2, 20), 2) + 0.5 * (np.arange(40) % 2))
    member = scored(study(truth, np.arange(40) % 2, depths.astype(int), ids=[f"{each:03}" for each in range(200)]))
    assert (member.comparisons[0].normalisation.thinning.keep == 1).all()
    assert abs(member.observed[0].scores.presence[0, 100:].mean()) < 0.4


def test_the_whole_uncertainty_of_the_reference_is_added_to_each_variance(study):
    truth = np.random.default_rng(0).lognormal(0, 0.5, (40, 6))
    member = scored(study(truth, np.arange(40) % 2))
    unsure = member.comparisons[0]
    assert unsure.normalisation.variance > 0.5**2 / 40 / 6  # that of the mean of six features
    unsure.normalisation, added = replace(unsure.normalisation, variance=0.0), unsure.normalisation.variance
    with_it, without = (1 / each.scores.abundance_precision for each in (member.observed[0], unsure.observed(int)))
    assert with_it - without == pytest.approx(added, rel=0.01)


def test_a_single_read_says_nothing_of_abundance_and_many_say_much(study):
    truth = np.random.default_rng(0).lognormal(0, 0.5, (40, 40)) * np.repeat([1, 0.001], 20)
    member = scored(study(truth, np.arange(40) % 2, 5_000))
    scores = member.observed[0].scores
    abundant, rare = np.split((scores.responses**2 * scores.abundance_precision)[0], 2)
    assert np.median(abundant) == pytest.approx(40 / 0.5**2, rel=0.25)
    assert np.median(rare) < 5


def test_rare_features_leave_four_pairs_most_of_the_power_of_a_known_variance(study, found):
    rng, who, n_found, n_known = np.random.default_rng(0), np.arange(8) // 2, 0, 0
    for seed in range(4):
        truth = np.repeat([1, 0.0005], 100) * rng.lognormal(0, 0.6, (8, 200))
        truth[1::2, :16] *= np.resize([6, 1 / 6], 16)
        results = compare_groups(*study(truth, list("ab" * 4), seed=seed, who=who), "group", subject="who")
        differences = np.log(truth[1::2, :16] / truth[::2, :16]).mean(axis=0)
        n_found += len(found(results))
        n_known += (np.abs(differences) / (0.6 / np.sqrt(2)) > 4.3).sum()
    assert n_found >= 0.8 * n_known


@pytest.mark.parametrize("sizes", [(20, 5), (30, 4)])
def test_a_taxon_that_all_of_a_small_group_have_and_no_other_is_found(sizes, study, found):
    rng, groups = np.random.default_rng(0), np.repeat(["a", "b"], sizes)
    truth = rng.lognormal(size=(len(groups), 200))
    truth[groups == "a", 0] = 0
    assert found(compare_groups(*study(truth, groups), "group")) == ["f00"]


@pytest.mark.parametrize("n_treated", [4, 9])
def test_a_clean_split_is_found_among_many_changes_in_abundance(study, found, n_treated):
    rng, who = np.random.default_rng(0), np.arange(90) // 5
    truth, is_treated = rng.lognormal(size=(18, 300))[who] * rng.lognormal(0, 0.6, (90, 300)), who < n_treated
    truth[:, 1:21] *= np.where(is_treated[:, None] == np.arange(20) % 2, 30, 1)
    truth[:, 0] = 10 * is_treated
    assert "f00" in found(compare_groups(*study(truth, is_treated, 200_000, who=who), "group", subject="who"))


def followed(rng, visits, trend):
    """Subjects with slopes of their own, and ten features with a common trend."""
    who, months = np.repeat(np.arange(len(visits)), visits), np.concatenate([np.arange(each) for each in visits]) + 0.5
    slopes = rng.normal(0, 0.2, (len(visits), 100)) + trend * np.r_[np.tile([-1, 1], 5), np.zeros(90)]
    logs = rng.normal(0, 0.7, slopes.shape)[who] + slopes[who] * months[:, None] + rng.normal(0, 0.5, (len(who), 100))
    return np.exp(logs), months, who


def test_a_subject_with_one_visit_takes_little_power_from_the_others(study, found):
    n_found = np.zeros(2)
    for seed in range(3):
        truth, months, who = followed(np.random.default_rng(seed), [2, 3, 3, 4, 5, 12] * 4 + [1], 0.3)
        for index, rows in enumerate([slice(-1), slice(None)]):
            inputs = study(truth[rows], months[rows], 100_000, who=who[rows])
            n_found[index] += len(found(compare_groups(*inputs, "group", subject="who", n_resamples=199)))
    assert n_found[1] >= 0.8 * n_found[0] >= 10


def test_one_factor_in_presence_and_another_in_abundance_are_no_interaction(study, found):
    is_treated, is_late, place = np.indices((2, 2, 60)).reshape(3, -1)
    truth = np.random.default_rng(0).lognormal(0, 0.5, (240, 100))
    truth[:, 0] *= (place < np.where(is_treated, 54, 6)) * np.where(is_late, 10, 0.01)
    inputs = study(truth, is_treated, 200_000, season=np.where(is_late, "late", "early"))
    assert "f00" not in found(compare_groups(*inputs, "group", interaction="season"))


def test_the_sum_of_changes_in_triplicates_is_no_surer_than_their_ten_splits_allow(study):
    groups, p_values = np.repeat(["a", "b"], 3), []
    for seed in range(8):
        truth = np.random.default_rng(seed).lognormal(0, 0.7, (6, 60)) * np.where(groups == "a", 1, 10)[:, None]
        results = compare_groups(*study(truth, groups, 600, cells=truth.sum(axis=1)), "group", load="cells")
        p_values.append(results.global_tests.loc["sum-of-changes", "p-value"])
    assert p_values == pytest.approx([1 / 10] * 8, abs=0.03)


def test_pairs_are_said_to_be_compared_with_themselves_and_cages_are_not(abundances, study, fact):
    paired, caged = (
        compare_groups(*study(abundances(24), np.arange(24) // 12, who=who), "group", subject="who", n_resamples=19)
        for who in (np.arange(24) % 12, np.arange(24) // 2)
    )
    assert "Any subjects who could not be compared with themselves" in fact(paired, facts.WithinSubjects).sentence()
    assert not fact(caged, facts.WithinSubjects)
