"""The adjusted p-values and the global test, held to their definitions and to their stated rates."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from q2_dbotu.groups.family import adjust
from q2_dbotu.latent import compare_groups


def normal_member(scores, total):
    """A member whose scores are normal, and whose sum is independent of them, so that its null is known exactly."""

    def resampled(size, _, rng, __):
        return np.abs(rng.normal(size=(size, len(scores)))), rng.chisquare(5, size)

    return SimpleNamespace(
        is_tested=np.ones(len(scores), dtype=bool),
        are_few=lambda _: False,
        leniency=1.0,
        p_values=lambda: 2 * stats.norm.sf(np.abs(scores))[None],
        statistics=lambda: (np.abs(scores)[None], np.array([total])),
        resampled=resampled,
    )


def plain_q_values(p_values):
    rates = np.array(
        [min(cut * len(p_values) / (p_values <= cut).sum() for cut in p_values if cut >= p) for p in p_values]
    )
    unchanged = max(min((1 + (p_values > 0.5).sum()) / (len(p_values) / 2), (rates > 0.05).mean()), 0.5)
    return np.maximum(unchanged * rates, np.maximum(p_values, rates.min()))


def test_studies_with_no_change_reach_each_p_value_as_often_as_it_says():
    rng, least = np.random.default_rng(0), []
    for seed in range(600):
        family = adjust([normal_member(rng.normal(size=20), rng.chisquare(5))], [99], seed, int)
        tests = family.global_tests
        least.append([family.resampled.min(), family.q_values.min(), tests.recommended, tests.largest, tests.summed])
    assert (np.array(least) <= 0.05).mean(axis=0) == pytest.approx(0.045, abs=0.022)
    assert (np.array(least) <= 0.2).mean(axis=0) == pytest.approx(0.195, abs=0.045)


def test_a_twentieth_of_the_findings_by_q_value_are_false():
    rng, is_changed, shares = np.random.default_rng(0), np.arange(200) < 70, []
    for seed in range(60):
        is_found = adjust([normal_member(rng.normal(2.8 * is_changed), 5)], [399], seed, int).q_values[0] <= 0.05
        shares.append(is_found[~is_changed].sum() / is_found.sum())
    assert np.mean(shares) == pytest.approx(0.046, abs=0.009)


def test_resampled_values_tend_to_sidaks_and_storeys_for_independent_scores():
    scores = np.random.default_rng(1).normal(2.0 * (np.arange(50) < 15))
    family, p_values = adjust([normal_member(scores, 5)], [9_999], 0, int), 2 * stats.norm.sf(np.abs(scores))
    steps = 1 - (1 - p_values) ** (51 - stats.rankdata(p_values))
    assert family.resampled[0] == pytest.approx([steps[p_values <= p].max() for p in p_values], abs=0.015)
    assert family.q_values[0] == pytest.approx(plain_q_values(p_values), rel=0.05, abs=0.002)


def test_the_q_values_of_a_study_follow_from_its_p_values(abundances, study):
    truth, groups = np.random.default_rng(0).lognormal(size=(60, 80)), np.repeat(["a", "b"], 30)
    truth[30:, :24] *= np.resize([0.5, 2], 24)
    by_formula, resampled = (compare_groups(*study(truth, groups), "group", n_resamples=n).hypotheses for n in (0, 999))
    expected = plain_q_values(by_formula["p-value"].to_numpy())
    assert by_formula["q-value"].to_numpy() == pytest.approx(expected)
    assert np.median((resampled["q-value"] / expected)[expected > 0.02]) == pytest.approx(1, abs=0.15)


def test_features_that_neither_group_of_a_pair_has_are_not_counted_as_tests(abundances, study):
    truth, groups = abundances(30, 40), np.repeat(["a", "b", "c"], 10)
    truth[:20, 30:] = 0
    tests = compare_groups(*study(truth, groups), "group", n_resamples=0).hypotheses.query("`n-detected` > 0")
    assert tests["p-bonferroni"].to_numpy() == pytest.approx(np.minimum(70 * tests["p-value"], 1))


def test_among_few_subjects_both_the_arrangements_and_the_formula_must_pass():
    member = normal_member(np.array([2.0, *np.zeros(9)]), 5.0)
    member.are_few, member.leniency, beaten = lambda _: True, 4.0, 1 - (1 - 2 * stats.norm.sf(2)) ** 10
    for by_formula, expected in ((1e-6, beaten / 4), (0.02, 10 * 0.02)):
        member.p_values = lambda p=by_formula: np.array([[p, *np.ones(9)]])
        assert adjust([member], [4_000], 0, int).resampled[0, 0] == pytest.approx(expected, rel=0.06)
