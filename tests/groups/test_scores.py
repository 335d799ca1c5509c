"""The fast scores against plain matrix algebra, closed forms and SciPy."""

import runpy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from q2_dbotu.abundance.thinning import Detections
from q2_dbotu.groups.amounts import read_amounts
from q2_dbotu.groups.arrangements import arrange
from q2_dbotu.groups.comparison import Comparison
from q2_dbotu.groups.members import score_members
from q2_dbotu.groups.scores import AbundanceTest, PresenceTest
from q2_dbotu.groups.terms import contrasts_by_test
from q2_dbotu.stats.regression import PRIOR_DF, LinearModel, Regression, variance_prior
from q2_dbotu.stats.subjects import Subjects
from q2_dbotu.study.design import build_design
from q2_dbotu.study.question import Question
from q2_dbotu.study.reading import read_study

plain = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("plain.py"))))

QUESTIONS = {
    "groups": Question("arm"),
    "slope": Question("dose", covariates=("arm",)),
    "interaction": Question("arm", interaction="dose"),
    "clustered": Question("arm", covariates=("dose",), subject="who"),
    "partly paired": Question("visit", covariates=("dose",), subject="who"),
    "course": Question("arm", interaction="dose", subject="who"),
    "interaction within": Question("visit", interaction="dose", subject="who"),
}


def laid_out(question, seed=0):
    rng = np.random.default_rng(seed)
    who = rng.permutation(np.repeat(np.arange(16), np.resize([1, 2, 3, 4], 16)))
    frame = pd.DataFrame({"arm": np.where(who < 8, "a", "b"), "dose": rng.normal(size=40), "who": who})
    frame["visit"] = rng.choice(["first", "second"], 40)
    frame.index = frame.index.map(str)
    design = build_design(frame, question)
    (contrast,) = design.contrasts
    arrangements = arrange(design, contrast)
    return (
        contrast,
        arrangements,
        LinearModel(contrast.nuisance, np.zeros(contrast.nuisance.shape[1]), arrangements.subjects),
    )


def detections(seed, prevalence):
    rng = np.random.default_rng(seed)
    seen, logs = (rng.random((5, 40)) < prevalence) * 1.0, rng.normal(size=(5, 40))
    return Detections(seen, seen * logs, seen * logs**2)


@pytest.mark.parametrize("question", QUESTIONS.values(), ids=QUESTIONS)
def test_the_observed_arrangement_is_the_tested_column_given_the_others(question):
    contrast, arrangements, _ = laid_out(question)
    rest = contrast.tested - arrangements.scale * arrangements.column
    assert contrast.nuisance @ np.linalg.lstsq(contrast.nuisance, rest, rcond=None)[0] == pytest.approx(rest)


@pytest.mark.parametrize("question", QUESTIONS.values(), ids=QUESTIONS)
def test_both_scores_are_those_of_generalised_least_squares_in_every_arrangement(question):
    _, arrangements, model = laid_out(question)
    coefficients = np.vstack([arrangements.observed, arrangements.draw(3, np.random.default_rng(0))])
    data = detections(1, 0.7)
    for test in (PresenceTest(data, model, arrangements), AbundanceTest(data, model, arrangements)):
        fit, fast = test.fit, np.array(test._scores(coefficients))
        values = fit.fitted + fit.residuals / np.maximum(fit.weights, 1e-12)
        for row, feature in np.ndindex(fast.shape[1:]):
            codes, pattern = arrangements.subjects.codes, arrangements.pattern
            arguments = fit.weights[feature], model.design, model.penalties, codes, fit.correlations[feature]
            if arrangements.is_within:
                shared = plain.fit(pattern * arrangements.observed[codes], *arguments)
                pattern = np.where(arrangements.moves[codes], pattern, pattern - shared)
            slow = plain.score_and_information(values[feature], pattern * coefficients[row, codes], *arguments)
            assert fast[:, row, feature] == pytest.approx(slow, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("samples_each", [1, 3])
def test_a_factor_of_many_levels_gives_the_fit_and_scores_of_its_indicators(samples_each):
    rng, who = np.random.default_rng(0), np.arange(40) // samples_each
    frame = pd.DataFrame({"arm": who % 2 == 0, "dose": rng.normal(size=40), "who": who, "run": who % 9})
    frame = frame.astype({"run": "category"}).rename(index=str)
    design = build_design(frame, Question("arm", covariates=("run", "dose"), subject="who"))
    arrangements = arrange(design, design.contrasts[0])
    fast = LinearModel.of(design.contrasts[0].nuisance, arrangements.subjects)
    coefficients = arrangements.draw(3, rng)
    assert len(fast.levels.columns) == 8
    for kind in (PresenceTest, AbundanceTest):
        tests = [kind(detections(1, 0.8), model, arrangements) for model in (fast, replace(fast, levels=None))]
        np.testing.assert_allclose(*(test._scores(coefficients) for test in tests), rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(*((test.sandwich.variances, test.sandwich.df) for test in tests), rtol=1e-3)
    column = rng.normal(size=40)
    np.testing.assert_allclose(*(test.fit.fit_of(column) * test.fit.weights for test in tests), atol=1e-3)


def test_the_abundance_score_of_two_groups_is_a_moderated_t():
    _, arrangements, model = laid_out(QUESTIONS["groups"])
    data = detections(2, 0.6)
    slopes = AbundanceTest(data, model, arrangements).slopes(arrangements.observed[None], 1.3, PRIOR_DF)
    for feature, seen in enumerate(data.chances > 0):
        slope, t, df = plain.moderated_t(
            data.logs[feature, seen], arrangements.column[seen], model.design[seen], 1.3, PRIOR_DF
        )
        assert slopes.estimates[0, feature] == pytest.approx(slope, abs=1e-5)
        assert slopes.normal_scores()[0, feature] == pytest.approx(stats.norm.ppf(stats.t.cdf(t, df)), abs=2e-3)


def test_the_presence_score_of_two_equal_groups_is_pearsons():
    contrast, arrangements, model = laid_out(QUESTIONS["groups"])
    data = detections(3, 0.5)
    scores = PresenceTest(data, model, arrangements).scores(arrangements.observed[None])[0][0]
    tables = [pd.crosstab(seen, contrast.tested) for seen in data.chances]
    pearson = np.array([stats.chi2_contingency(table, correction=False)[0] for table in tables])
    assert scores**2 == pytest.approx(pearson * 39 / 40, abs=1e-4)


def test_the_robust_variance_of_two_groups_is_welchs():
    values, groups = np.random.default_rng(0).normal(size=(1, 20)), np.arange(20) < 5
    model = LinearModel(np.column_stack([np.ones(20), groups]), np.zeros(2), Subjects(np.arange(20)))
    variance = Regression(np.ones((1, 20)), values, model).sandwich().variances.item()
    assert variance == pytest.approx(values[0, :5].var(ddof=1) / 5 + values[0, 5:].var(ddof=1) / 15, rel=1e-4)


def scores_of(kind, groups, logs, seen=True, subjects=None):
    frame = pd.DataFrame({"arm": groups, "who": subjects}).rename(index=str)
    design = build_design(frame, Question("arm", subject=None if subjects is None else "who"))
    arrangements, seen = arrange(design, design.contrasts[0]), seen * np.ones(logs.shape)
    model = LinearModel.of(design.contrasts[0].nuisance, arrangements.subjects)
    return kind(Detections(seen, seen * logs, seen * logs**2), model, arrangements), arrangements.observed[None]


def test_a_far_wider_spread_leaves_about_the_df_of_the_small_group():
    logs = np.random.default_rng(0).normal(0, np.repeat([1, 30], [60, 8]), (50, 68))
    test, _ = scores_of(AbundanceTest, np.repeat(["a", "b"], [60, 8]), logs)
    assert 7 <= np.median(test.observed_slopes(test.usual(), 0).df) < 12  # Welch's is 7, and the pooled 66


def test_equal_groups_of_unequal_spread_have_satterthwaites_share_of_the_df():
    logs = np.random.default_rng(0).normal(0, np.repeat([1, 3], 20), (200, 40))
    test, observed = scores_of(AbundanceTest, np.repeat(["a", "b"], 20), logs)
    usual = test.usual()
    assert usual.spreads == pytest.approx(np.repeat([1, 9], 20) / 5, rel=0.1)
    shares = test.observed_slopes(usual, 0).df / test.slopes(observed, usual.variance, usual.df).df
    assert shares == pytest.approx((1 + 9) ** 2 / (2 * (1 + 81)), rel=0.1)


def test_a_feature_that_few_of_the_wider_group_show_has_that_groups_variance():
    rng, groups = np.random.default_rng(0), np.repeat(["a", "b"], 20)
    logs, seen = rng.normal(0, np.repeat([1, 3], 20), (200, 40)), np.ones((200, 40))
    logs[0, 20:], seen[0, 22:] = 0, 0  # its own two samples happen to agree
    test, observed = scores_of(AbundanceTest, groups, logs, seen)
    usual = test.usual()
    raised = test.slopes(observed, usual.variance, usual.df).precisions / test.observed_slopes(usual, 0).precisions
    assert raised[0, 0] == pytest.approx((1 / 20 + 9 / 2) / (5 / 20 + 5 / 2), rel=0.1)


def test_a_feature_of_its_own_wide_spread_in_a_small_group_gets_welchs_variance():
    logs, groups = np.random.default_rng(0).normal(size=(200, 38)), np.repeat(["a", "b"], [30, 8])
    logs[0, 30:] *= 4
    logs[1] *= 4
    test, observed = scores_of(AbundanceTest, groups, logs)
    usual = test.usual()
    raised = test.slopes(observed, usual.variance, usual.df).precisions / test.observed_slopes(usual, 0).precisions
    sides = logs[:2, :30], logs[:2, 30:]
    first, second = (np.square(stats.ttest_ind(*sides, axis=1, equal_var=equal)[0]) for equal in (True, False))
    assert raised[0, :2] == pytest.approx(np.maximum(first / second, 1), rel=0.05)


def test_a_patchy_feature_gives_no_more_evidence_than_a_clean_split_of_its_samples():
    groups = np.arange(60) % 2
    logs = np.tile(100.0 * groups, (2, 1)) + np.random.default_rng(0).normal(size=60)
    test, observed = scores_of(AbundanceTest, groups, logs, np.arange(60) < [[10], [60]])
    patchy, complete = test.slopes(observed, 1.0, PRIOR_DF).normal_scores()[0]
    assert patchy == pytest.approx(stats.norm.isf(1 / special.comb(10, 5)), rel=0.25)
    assert complete > 15


@pytest.mark.parametrize("samples_each", [1, 4])
@pytest.mark.parametrize(
    "table", [[[4, 4], [2, 90]], [[2, 90], [4, 4]], [[6, 0], [0, 12]], [[19, 0], [0, 21]], [[1, 7], [38, 2]]]
)
def test_the_presence_score_of_two_groups_is_the_smaller_of_pearsons_and_g_for_their_subjects(table, samples_each):
    who = np.repeat(np.arange(np.sum(table)), samples_each)
    groups, seen = (np.repeat(each, np.ravel(table))[who] for each in (list("bbaa"), [1, 0, 1, 0]))
    test, observed = scores_of(PresenceTest, groups, np.zeros((1, len(groups))), seen[None], who)
    least = min(stats.chi2_contingency(table, False, each)[0] for each in ("pearson", "log-likelihood"))
    for coefficients in (observed, np.tile(observed, (2, 1)).astype(np.float32)):
        scores = test.scores(coefficients)[0]
        assert scores == pytest.approx(np.sign(np.linalg.det(table)) * np.sqrt(least), rel=0.1)


def test_the_ceiling_counts_the_subjects_that_show_a_feature_in_any_sample():
    who = np.arange(120) // 3
    logs = 100.0 * (who % 2) + np.random.default_rng(0).normal(size=(1, 120))
    test, observed = scores_of(AbundanceTest, who % 2, logs, (who < 20) & (np.arange(120) % 3 == 0), who)
    assert test.slopes(observed, 1.0, PRIOR_DF).normal_scores() ** 2 == pytest.approx(20 / (1 - 0.5**2), rel=0.05)


def test_a_moderated_variance_that_already_exceeds_welchs_is_not_raised():
    logs = np.random.default_rng(0).normal(size=(200, 38))
    logs[0] *= np.repeat([0.02, 0.2], [30, 8])
    test, observed = scores_of(AbundanceTest, np.repeat(["a", "b"], [30, 8]), logs)
    usual = test.usual()
    pooled = test.slopes(observed, usual.variance, usual.df).precisions
    assert test.observed_slopes(usual, 0).precisions[0, 0] == pytest.approx(pooled[0, 0], rel=0.1)


def test_an_interactions_presence_score_is_the_same_whichever_way_time_runs():
    frame = pd.DataFrame({"arm": np.arange(40) < 8, "age": np.random.default_rng(0).normal(size=40)}).rename(index=str)
    scores = []
    for each in (frame, frame.assign(age=-frame["age"])):
        design = build_design(each, Question("arm", interaction="age"))
        arrangements = arrange(design, design.contrasts[0])
        model = LinearModel.of(design.contrasts[0].nuisance, arrangements.subjects)
        scores.append(PresenceTest(detections(0, 0.2), model, arrangements).scores(arrangements.observed[None])[0])
    assert scores[0] == pytest.approx(-scores[1])


def test_the_prior_for_pairs_is_of_the_variance_within_them_whatever_a_features_change():
    rng, visits, who = np.random.default_rng(0), np.arange(24) % 2, np.arange(24) // 2
    logs = rng.normal(0, 2, (200, 12))[:, who] + rng.normal(0, 0.5, (200, 24))
    logs[1] = logs[0] + 3 * visits
    test, _ = scores_of(AbundanceTest, visits, logs, subjects=who)
    usual = test.usual()
    assert (usual.variance, usual.whole_variance) == pytest.approx((0.25, 1.4), rel=0.3)
    assert np.divide(*test.observed_slopes(usual, 0).precisions[0, :2]) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("prior_df", [3, 10])
def test_the_prior_of_the_variances_is_recovered(prior_df):
    rng, df = np.random.default_rng(0), np.resize([2.0, 4, 9], 20_000)
    variances = 1.7 * prior_df / rng.chisquare(prior_df, len(df)) * rng.chisquare(df) / df
    assert variance_prior(variances, df) == pytest.approx((1.7, prior_df), rel=0.1)


def test_a_subject_that_was_followed_for_long_weighs_about_as_much_as_two_others():
    who, months = np.repeat(np.arange(11), [3] * 10 + [21]), np.r_[np.tile([-1.0, 0, 1], 10), np.arange(-10, 11)] + 0.5
    frame = pd.DataFrame({"month": months, "who": who}).rename(index=str)
    design = build_design(frame, Question("month", subject="who"))
    arrangements = arrange(design, design.contrasts[0])
    weights = arrangements.subjects.sum(arrangements.pattern * arrangements.column)
    assert weights.max() / weights.min() == pytest.approx(2)


def test_an_unsure_reference_moves_every_effect_towards_none_by_its_leeway(abundances, study):
    read = read_study(*study(abundances(40), np.repeat(["a", "b"], 20), 500_000), Question("group"))
    (member,) = score_members(read, np.arange(30), contrasts_by_test(read.design), int)
    (sure,), (observed,) = member.comparisons, member.observed
    normalisation = replace(sure.normalisation, leeway=0.05)
    unsure = Comparison(sure.counts, sure.features, read.design, sure.contrast, normalisation).observed(int).scores
    expected = np.abs(observed.scores.abundance) - 0.05 * np.sqrt(observed.scores.abundance_precision)
    assert np.abs(unsure.abundance) == pytest.approx(np.maximum(expected, 0), abs=0.1)


def test_a_wide_spread_in_the_large_group_leaves_the_pooled_variance():
    logs = np.random.default_rng(0).normal(0, np.repeat([3, 1], [30, 8]), (100, 38))
    test, observed = scores_of(AbundanceTest, np.repeat(["a", "b"], [30, 8]), logs)
    usual = test.usual()
    pooled = test.slopes(observed, usual.variance, usual.df).precisions
    assert test.observed_slopes(usual, 0).precisions == pytest.approx(pooled, rel=0.01)


def test_a_spread_that_is_widest_at_both_ends_of_a_number_is_learnt():
    doses = np.linspace(-2, 2, 60)
    variances = (1 + doses**2) / np.mean(1 + doses**2)
    test, _ = scores_of(AbundanceTest, doses, np.random.default_rng(0).normal(0, np.sqrt(variances), (300, 60)))
    assert test.usual().spreads == pytest.approx(variances, rel=0.15)


def test_the_prior_for_groups_of_subjects_is_of_the_whole_variance():
    rng, who = np.random.default_rng(0), np.arange(120) // 2
    logs = rng.normal(size=(100, 60))[:, who] + rng.normal(size=(100, 120))
    assert scores_of(AbundanceTest, who % 2, logs, subjects=who)[0].usual().variance == pytest.approx(2, rel=0.15)


def test_the_effects_in_pairs_get_the_whole_variance_as_their_prior(study):
    rng, who = np.random.default_rng(0), np.arange(80) // 2
    truth = rng.lognormal(0, 0.5, (40, 60))[who] * rng.lognormal(0, 0.5, (80, 60))
    read = read_study(*study(truth, np.arange(80) % 2, 500_000, who=who), Question("group", subject="who"))
    (member,) = score_members(read, np.arange(2), contrasts_by_test(read.design), int)
    assert member.observed[0].typical_variance == pytest.approx(0.5, rel=0.2)


def test_subjects_seen_once_keep_welchs_variance_beside_a_few_pairs():
    who, groups = np.r_[np.arange(102), 100, 101], np.r_[np.arange(100) < 20, 0, 0, 1, 1]
    logs = np.random.default_rng(0).normal(0, 1 + groups, (200, 104))
    test, observed = scores_of(AbundanceTest, groups, logs, subjects=who)
    usual = test.usual()
    raised = test.slopes(observed, usual.variance, usual.df).precisions / test.observed_slopes(usual, 0).precisions
    welch, pooled = 4 / 22 + 1 / 82, (4 * 22 + 82) / 104 * (1 / 22 + 1 / 82)
    assert np.median(raised) == pytest.approx(welch / pooled, rel=0.15)


def scored(inputs, **options):
    read = read_amounts(*inputs, Question.among({"group": "group", **options}), [], None, None, None)
    (member,) = score_members(read, np.arange(10), contrasts_by_test(read.design), int)
    return member.comparisons[0], member.observed[0].scores


@pytest.mark.parametrize(
    ("n_subjects", "samples_each", "load", "is_adjusted"),
    [(40, 1, None, True), (40, 2, None, True), (16, 2, None, False), (40, 1, "cells", False)],
)
def test_the_size_is_a_covariate_among_many_subjects_without_loads(study, n_subjects, samples_each, load, is_adjusted):
    rng, who = np.random.default_rng(0), np.arange(n_subjects * samples_each) // samples_each
    truth, sizes = rng.lognormal(0, 0.3, (len(who), 200)), np.where(who // 2 % 2, 1, 4)
    truth[:, 0] *= sizes**2 / 16
    inputs = study(truth, who % 2, 10**6 * sizes, who=who, cells=truth.sum(axis=1))
    precisions = scored(inputs, subject="who", load=load)[1].abundance_precision[0]
    # Unless the size explains it, the first feature's variance is 0.09 + log(4)², or 22 times the others'.
    assert (precisions[0] > np.median(precisions) / 5) == is_adjusted


@pytest.mark.parametrize("n_pairs", [5, 8, 20])
def test_the_observed_arrangement_of_pairs_has_the_bayes_factors_of_the_data(study, n_pairs):
    rng, who = np.random.default_rng(0), np.arange(2 * n_pairs) // 2
    truth = rng.lognormal(size=(len(who), 50)) * (rng.random((len(who), 50)) < 0.7)
    inputs = study(truth, np.arange(len(who)) % 2, who=who, cells=1.0 + who)
    comparison, observed = scored(inputs, subject="who", load="cells")
    (again,) = comparison.resampled(comparison.arrangements.observed[None], observed.kind_priors, rng, int)
    assert again.log_bayes_factors() == pytest.approx(observed.log_bayes_factors(), abs=1e-3)
