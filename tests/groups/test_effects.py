"""Each test is shown by one effect that agrees with it, and no number is given that the data don't bound."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from q2_dbotu.groups.effects import SHOWN, with_shown_effects
from q2_dbotu.latent import compare_groups

TWO = np.repeat(["control", "patient"], 20)
PATIENT = TWO == "patient"


def score_limit(hits, size):
    """Cornfield's lower limit of the odds ratio of `hits` against none, in two groups of one size."""

    def cells(first):
        return np.array([first, size - first, hits - first, size - hits + first])

    first = optimize.brentq(lambda first: (hits - first) ** 2 * (1 / cells(first)).sum() - 1.96**2, 1e-3, hits - 1e-3)
    return np.log(cells(first)) @ [1, -1, -1, 1]


@pytest.mark.parametrize("hits", [6, 12, 18])
def test_a_feature_that_a_group_lacks_has_only_a_limit_near_the_score_tests(abundances, study, hits):
    truth = abundances(40) + 0.5
    truth[: 40 - hits, 0] = 0
    test = compare_groups(*study(truth, TWO), "group", n_resamples=0).hypotheses.iloc[0]
    assert test["effect"] == "presence"
    assert test[["effect-estimate", "effect-upper", "overall-estimate", "overall-upper"]].eq(np.inf).all()
    assert 0 < score_limit(hits, 20) - test["presence-lower"] < 0.25
    assert test["effect-lower"] == pytest.approx(test["presence-lower"] / np.log(2))


@pytest.mark.parametrize("covariates", [[], ["day"]])
def test_more_samples_of_the_same_subjects_leave_the_limit_of_a_feature_that_a_group_lacks(
    abundances, study, covariates
):
    who = np.repeat(np.arange(40), np.resize([2, 5, 6], 40))
    truth = abundances(40)[who] + 0.5
    truth[who < 28, 0] = 0
    inputs = study(truth, TWO[who], who=who, day=np.random.default_rng(0).normal(size=len(who)))
    test = compare_groups(*inputs, "group", subject="who", covariates=covariates, n_resamples=0).hypotheses.iloc[0]
    assert 0 < score_limit(12, 20) - test["presence-lower"] < 0.25


def test_an_empty_cell_of_an_interaction_leaves_one_limit_and_two_that_disagree_none(abundances, study):
    truth, is_late = abundances(40) + 0.5, np.arange(40) % 2 == 1
    truth[np.arange(40) % 8 < 2, :4] = 0
    truth[PATIENT & is_late, 0] = truth[~PATIENT & is_late, 1] = truth[is_late, 2] = 0
    truth[PATIENT & ~is_late, 3] = 0
    table, metadata = study(truth, TWO)
    metadata["time"] = np.where(is_late, "late", "early")
    tests = compare_groups(table, metadata, "group", interaction="time", n_resamples=0).hypotheses
    np.testing.assert_equal(tests["presence-estimate"].to_numpy()[:4], [-np.inf, np.inf, np.nan, np.inf])


@pytest.mark.parametrize("seed", range(3))
def test_in_sparse_studies_findings_point_one_way_and_no_fold_change_is_unbounded(study, seed):
    rng = np.random.default_rng(seed)
    truth = np.exp(
        rng.normal(0, 2, 300) + rng.normal(0, 2, (40, 300)) + np.outer(PATIENT, rng.choice([-3, 0, 0, 3], 300))
    )
    tests = compare_groups(*study(truth, TWO, 2_000), "group", n_resamples=0).hypotheses
    found = tests[tests["p-value"] < 0.01]
    assert set(found["effect"]) >= {"presence", "overall"}
    assert (np.sign(found[SHOWN]).to_numpy() == np.sign(found[["statistic"]]).to_numpy()).all()
    assert (found["effect"] == found["evidence"].replace("both", "overall")).mean() > 0.8
    assert (tests["upper"] - tests["lower"]).max() <= np.log2(1000)
    assert tests["estimate"].isna().any()


def test_the_overall_change_is_the_difference_of_mean_logs_with_welchs_error(abundances, study):
    truth = abundances(40, 200) + 0.2
    truth[PATIENT, 0] *= np.random.default_rng(1).lognormal(1, 1, 20)
    results = compare_groups(*study(truth, TWO, 1_000_000), "group", n_resamples=0)
    logs = np.log2(truth[:, 0]) - np.log2(truth[:, 1:]).mean(axis=1)
    error = np.sqrt((logs[PATIENT].var(ddof=1) + logs[~PATIENT].var(ddof=1)) / 20)
    estimate, upper = results.hypotheses.iloc[0][["overall-estimate", "overall-upper"]]
    assert estimate == pytest.approx(logs[PATIENT].mean() - logs[~PATIENT].mean(), abs=0.05)
    assert upper - estimate == pytest.approx(2.02 * error, rel=0.03)


def test_pairs_of_very_alike_samples_get_the_paired_t_interval(study):
    rng, who = np.random.default_rng(0), np.arange(20) // 2
    truth = np.exp(rng.normal(0, 0.05, (20, 200)))
    truth[:, 0] *= np.exp(rng.normal(0, 1.5, 10)[who] + rng.normal(0, 0.2, 20))
    inputs = study(truth, ["a", "b"] * 10, 10_000_000, who=who)
    test = compare_groups(*inputs, "group", subject="who", n_resamples=0).hypotheses.iloc[0]
    differences = np.log2(truth[1::2, 0] / truth[::2, 0])
    margin = stats.t.ppf(0.975, 9) * stats.sem(differences)
    assert test["upper"] - test["estimate"] == pytest.approx(margin, rel=0.1)
    assert test["overall-upper"] - test["overall-estimate"] == pytest.approx(margin, rel=0.1)


@pytest.mark.parametrize(
    ("evidence", "presence", "abundance", "overall", "expected"),
    [
        ("presence", 2, 2, 2, "presence"),
        ("both", 2, 2, 2, "overall"),
        ("abundance", 2, np.nan, 2, "overall"),
        ("both", 2, -2, 0.5, "presence"),
        ("abundance", 0.5, 0.5, 0.5, "abundance"),
        ("both", -2, -2, -2, ""),
    ],
)
def test_which_effect_shows_a_rise(evidence, presence, abundance, overall, expected):
    row = {"evidence": evidence, "statistic": 3.0}
    for prefix, estimate in {"presence-": presence, "": abundance, "overall-": overall}.items():
        row |= {f"{prefix}estimate": estimate, f"{prefix}lower": estimate - 1, f"{prefix}upper": estimate + 1}
    assert with_shown_effects(pd.DataFrame([row]))["effect"].item() == expected


@pytest.mark.parametrize("covariates", [[], ["warmth"]])
def test_replicates_of_five_pairs_give_the_limit_of_five_pairs(study, covariates):
    limits = []
    for n_replicates, named in ((1, []), (8, covariates)):
        groups, who, _ = np.indices((2, 5, n_replicates)).reshape(3, -1)
        rng = np.random.default_rng(0)
        truth = rng.lognormal(0, 0.4, (len(who), 60))
        truth[:, 0] *= groups
        inputs = study(truth, groups, who=who, warmth=rng.random(len(who)))
        results = compare_groups(*inputs, "group", subject="who", covariates=named, n_resamples=0)
        limits.append(results.hypotheses["presence-lower"].iloc[0])
    assert 0 < limits[0] == pytest.approx(limits[1], rel=1e-4)


@pytest.mark.parametrize("question", [{"group": "year"}, {"group": "group", "interaction": "year"}])
def test_the_limit_from_replicates_is_the_same_wherever_a_number_has_its_zero(study, question):
    groups, years, place, _ = np.indices((2, 4, 6, 2)).reshape(4, -1)
    rng = np.random.default_rng(0)
    truth = rng.lognormal(0, 0.4, (len(years), 60))
    truth[:, 0] *= np.where(groups | ("interaction" not in question), years > 1, place % 2)
    limits = [
        compare_groups(
            *study(truth, groups, year=start + years, who=2 * place + groups),
            **question,
            continuous=["year"],
            subject="who",
            n_resamples=0,
        ).hypotheses["presence-lower"]
        for start in (0, 2015)
    ]
    assert 0 < limits[0].iloc[0] == pytest.approx(limits[1].iloc[0], rel=0.01)
