"""Interactions near the limit of detection, in two groups of subjects that were seen before and after."""

import numpy as np
import pytest

from q2_dbotu.latent import compare_groups


@pytest.fixture
def trial(study):
    """Give a function that analyses abundances of samples ordered by group, time and subject."""

    def analyse(truth, depth=20_000):
        is_treated, is_late, place = np.indices((2, 2, len(truth) // 4)).reshape(3, -1)
        columns = {"time": np.where(is_late, "post", "pre"), "who": 2 * place + is_treated}
        inputs = study(truth, np.where(is_treated, "treated", "control"), depth, **columns)
        return compare_groups(*inputs, "group", interaction="time", subject="who", n_resamples=199)

    return analyse


@pytest.mark.parametrize(("cells", "sign"), [([1, 1, 1, 0], -1), ([0, 0, 0, 1], 1)], ids=["lost", "gained"])
def test_a_taxon_that_only_treatment_removes_or_brings_is_found(trial, found, cells, sign):
    truth = np.random.default_rng(0).lognormal(0, 0.7, (40, 60))
    truth[:, 0] *= np.repeat(cells, 10)
    results = trial(truth)
    assert found(results) == ["f00"]
    assert np.sign(results.hypotheses["statistic"].iloc[0]) == sign


@pytest.mark.parametrize("fewest_reads", [0.1, 0.5, 2])
def test_two_main_effects_that_lift_a_taxon_off_the_limit_are_no_interaction(trial, found, fewest_reads):
    truth = np.random.default_rng(1).lognormal(0, 0.7, (240, 60))
    truth[:, :5] *= fewest_reads * 60 / 200_000 * np.repeat([1, 40, 40, 1_600], 60)[:, None]
    assert not found(trial(truth, 200_000))


def test_a_taxon_near_the_limit_that_rises_only_with_treatment_is_found(trial, found):
    truth = np.random.default_rng(2).lognormal(0, 0.7, (80, 60))
    truth[:, 0] *= 2 * 60 / 20_000 * np.repeat([1, 1, 1, 15], 20)
    assert found(trial(truth)) == ["f00"]


def test_single_reads_in_one_group_alone_may_come_of_main_effects(trial, found):
    truth = np.random.default_rng(3).lognormal(0, 0.7, (40, 60))
    truth[:, :5] *= 60 / 20_000 * np.repeat([0, 0, 0, 1], 10)[:, None]
    assert not found(trial(truth))


@pytest.mark.parametrize(("n_groups", "comparisons"), [(2, "reference"), (3, "any")])
def test_a_bloom_with_age_is_found_wherever_age_has_its_zero(study, found, n_groups, comparisons):
    groups, years, place = np.indices((n_groups, 4, 10)).reshape(3, -1)
    truth = np.random.default_rng(4).lognormal(0, 0.6, (len(years), 60))
    truth[:, 0] *= 30
    truth[:, :6] *= 20 ** ((groups == 1) * years / 3)[:, None]
    options = {"interaction": "age", "continuous": ["age"], "subject": "who", "comparisons": comparisons}
    young, old = (
        compare_groups(*study(truth, groups, age=start + years, who=3 * place + groups), "group", **options)
        for start in (0, 60)
    )
    assert found(old) == [f"f{number:02}" for number in range(6)]
    for column in ("statistic", "estimate"):
        assert old.hypotheses[column].to_numpy() == pytest.approx(young.hypotheses[column].to_numpy(), abs=1e-3)


def test_a_covariate_of_many_levels_leaves_main_effects_on_presence_no_interaction(study):
    rng, (batch, is_treated, is_late, _) = np.random.default_rng(0), np.indices((100, 2, 2, 2)).reshape(4, -1)
    truth = rng.lognormal(0, 0.5, (800, 60))
    truth[:, :20] *= rng.logistic(size=(800, 20)) < 2.5 * (is_treated + is_late)[:, None]
    inputs = study(truth, is_treated, time=np.where(is_late, "post", "pre"), batch=np.char.add("b", batch.astype(str)))
    results = compare_groups(*inputs, "group", interaction="time", covariates=["batch"], n_resamples=0)
    # A level for every eight samples biases the scores by about 1. Padding for each level would triple that.
    assert abs(results.hypotheses["statistic"].iloc[:20].mean()) < 1.5


@pytest.mark.parametrize("comparisons", ["reference", "any"])
def test_a_number_that_counts_down_only_turns_the_signs(study, comparisons):
    groups, years, _ = np.indices((3, 4, 6)).reshape(3, -1)
    truth = np.random.default_rng(4).lognormal(0, 0.6, (len(years), 60))
    truth[:, :6] *= 20 ** ((groups == 1) * years / 3)[:, None]
    options = {"interaction": "year", "continuous": ["year"], "comparisons": comparisons, "n_resamples": 0}
    up, down = (compare_groups(*study(truth, groups, year=each), "group", **options) for each in (years, -years))
    assert down.hypotheses["statistic"].to_numpy() == pytest.approx(-up.hypotheses["statistic"].to_numpy(), abs=1e-3)
    assert down.ordination.to_numpy() == pytest.approx(up.ordination.to_numpy(), abs=1e-3)


@pytest.mark.parametrize("continuous", [["age"], []], ids=["years", "young or old"])
def test_the_reference_only_turns_the_signs_where_one_group_is_older(study, found, continuous):
    rng, groups = np.random.default_rng(0), np.repeat(["a", "b"], 40)
    ages = rng.uniform(np.where(groups == "b", 55, 20), 63)
    truth = rng.lognormal(0, 0.6, (80, 60))
    truth[:, 0] *= 30
    truth[:, :6] *= 40 ** ((groups == "b") * (ages - 55) / 8)[:, None]
    inputs = study(truth, groups, age=ages if continuous else np.where(ages > 58, "old", "young"))
    first, second = (
        compare_groups(*inputs, "group", interaction="age", continuous=continuous, reference=each, n_resamples=199)
        for each in "ab"
    )
    assert found(first) == found(second)
    assert len(found(first)) >= 5
    assert set(found(first)) <= {f"f{number:02}" for number in range(6)}
    assert second.hypotheses["statistic"].to_numpy() == pytest.approx(-first.hypotheses["statistic"], abs=1e-3)
