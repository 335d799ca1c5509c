"""The Bayes factor against ratios of normal densities, and what it learns from the other features."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from q2_dbotu.groups.arrangements import Arrangements
from q2_dbotu.groups.evidence import Scores
from q2_dbotu.groups.members import score_members
from q2_dbotu.groups.terms import contrasts_by_test
from q2_dbotu.study.question import Question
from q2_dbotu.study.reading import read_study

STARTING_PRIORS = np.array([0.25, 0.25, 0.5])


def factors_by_kind(presence, abundance, presence_precision, abundance_precision, response):
    of_presence, of_abundance = np.sqrt(0.3 * presence_precision), np.sqrt(0.3 * abundance_precision) * response
    changes = [(of_presence, 0), ((1 - response) * of_presence, of_abundance), (of_presence, of_abundance)]
    densities = [
        stats.multivariate_normal.pdf([presence, abundance], cov=np.eye(2) + np.outer(each, each)) for each in changes
    ]
    return np.array(densities) / stats.norm.pdf([presence, abundance]).prod()


def scores_of(presence, abundance, precisions=(7.0, 30.0), response=0.6):
    presence, abundance = np.atleast_2d(presence * 1.0, abundance * 1.0)
    return Scores(presence, 0 * presence + precisions[0], abundance, 0 * presence + precisions[1], responses=response)


@pytest.mark.parametrize("response", [0.2, 1.0])
def test_the_bayes_factor_is_a_ratio_of_densities(response):
    expected = np.log(STARTING_PRIORS @ factors_by_kind(2.5, -1.0, 7, 30, response))
    assert scores_of(2.5, -1.0, response=response).log_bayes_factors().item() == pytest.approx(expected, abs=1e-3)


def test_the_score_of_all_samples_takes_its_share_of_the_prior():
    of_all = stats.norm.pdf(2, scale=np.sqrt(1 + 0.3 * 12)) / stats.norm.pdf(2)
    expected = 0.2 * STARTING_PRIORS @ factors_by_kind(2.5, -1.0, 7, 30, 0.6) + 0.8 * of_all
    scores = replace(scores_of(2.5, -1.0), overall=np.array(2.0), overall_precision=np.array(12.0), overall_prior=0.8)
    assert scores.log_bayes_factors().item() == pytest.approx(np.log(expected), abs=1e-3)


def test_the_score_of_both_is_stouffers_with_weights():
    weights = np.sqrt([7, 30 * 0.6**2])
    p_value = stats.combine_pvalues(stats.norm.sf([2.5, -1.0]), "stouffer", weights).pvalue
    assert scores_of(2.5, -1.0).both_squared.item() == pytest.approx(stats.norm.isf(p_value) ** 2, rel=1e-3)


@pytest.mark.parametrize("precisions", [(5, 20), (10, 0.5), (0, 20), (8, 0)])
def test_the_unadjusted_p_value_is_uniform_for_normal_scores(precisions):
    p_values = scores_of(*np.random.default_rng(0).normal(size=(2, 10_000)), precisions).p_values()
    assert stats.kstest(p_values[0], "uniform").statistic < 0.02
    assert (p_values <= 0.01).mean() == pytest.approx(0.01, abs=0.003)


def test_each_features_priors_count_the_kinds_that_the_others_show():
    presence, abundance = np.random.default_rng(0).normal(0, 2.5, (2, 12))
    by_kind = STARTING_PRIORS * [factors_by_kind(*each, 7, 30, 0.6) for each in zip(presence, abundance, strict=True)]
    chances = by_kind / (12 + by_kind.sum(axis=1, keepdims=True))
    learnt = scores_of(presence, abundance).with_learnt_priors()
    for feature in range(12):
        counts = np.delete(chances, feature, axis=0).sum(axis=0) + 2 * STARTING_PRIORS
        expected = by_kind[feature] / STARTING_PRIORS @ counts / counts.sum()
        assert learnt.log_bayes_factors()[0, feature] == pytest.approx(np.log(expected), abs=1e-3)
    assert np.array_equal(learnt.p_values(), scores_of(presence, abundance).p_values())


def test_a_lone_change_however_large_leaves_its_own_priors_as_they_were():
    learnt = scores_of(np.eye(100)[0] * 50, np.zeros(100)).with_learnt_priors()
    assert learnt.kind_priors[:, 0] == pytest.approx(STARTING_PRIORS, abs=0.02)
    assert learnt.kind_priors[:, 1] == pytest.approx(np.array([1.5, 0.5, 1]) / 3, abs=0.03)


def test_an_arrangement_that_repeats_the_data_is_ranked_as_they_are(study, monkeypatch):
    rng, groups = np.random.default_rng(0), np.arange(60) % 2
    truth = rng.lognormal(0, 0.5, (60, 200))
    truth[:, -3:] *= rng.random((60, 3)) < np.where(groups, 0.15, 0.95)[:, None]
    read = read_study(*study(truth, groups, 500_000), Question("group"))
    (member,) = score_members(read, np.arange(200), contrasts_by_test(read.design), int)
    monkeypatch.setattr(Arrangements, "draw", lambda self, *_: self.observed[None])
    assert member.observed[0].scores.kind_priors[0, -1] == pytest.approx((2 + 0.5) / (2 + 2), abs=0.1)
    assert member.resampled(1, False, rng, int)[0][0, -3:] == pytest.approx(member.statistics()[0][0, -3:], abs=0.05)


def test_an_arrangement_that_repeats_the_data_ranks_rare_features_as_they_do(study, monkeypatch):
    rng = np.random.default_rng(0)
    table, metadata = study(rng.lognormal(0, 0.5, (40, 100)), np.arange(40) % 2, 200)
    read = read_study(table, metadata, Question("group"))
    (member,) = score_members(read, np.arange(100), contrasts_by_test(read.design), int)
    monkeypatch.setattr(Arrangements, "draw", lambda self, *_: self.observed[None])
    assert np.median(member.observed[0].scores.responses) < 0.6
    assert np.median(np.abs(member.resampled(1, False, rng, int)[0] - member.statistics()[0])) < 0.1
