"""Two independent groups: findings, effects, and the choice of samples and features."""

import biom
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from q2_dbotu.groups import facts
from q2_dbotu.latent import compare_groups
from q2_dbotu.study.facts import ManyLeftOut, PlaceholderLevels, ShallowSamples

TWO = np.repeat(["control", "patient"], 20)
PATIENT = TWO == "patient"
EFFECTS = ["estimate", "lower", "upper", "presence-estimate", "presence-lower", "presence-upper"]


def by_feature(results):
    return results.hypotheses.set_index("feature-id")


def reasons(results, kind):
    return results.left_out[results.left_out["kind"] == kind].set_index("id")["reason"].to_dict()


def test_a_raised_feature_is_found_with_its_fold_change(abundances, study, found):
    truth = abundances(40, seed=1)
    truth[PATIENT, 3] *= 8
    results = compare_groups(*study(truth, TWO), "group")
    test = results.hypotheses.loc["f03~group[patient]"]
    assert found(results) == ["f03"]
    assert 2.3 < test["lower"] < 3 < test["upper"] < 3.7
    assert test[["comparison", "detected-in", "evidence"]].tolist() == ["patient / control", "both groups", "abundance"]
    assert np.isnan(test["presence-estimate"])
    assert test["p-resampled"] == 0.001
    assert results.global_tests.loc["recommended", "p-value"] <= 0.002


def test_a_change_in_presence_has_haldanes_odds_ratio_and_counts_to_check(abundances, study, found):
    truth = abundances(40) + 0.5
    truth[2:20, 0] = truth[38:, 0] = 0
    results = compare_groups(*study(truth, TWO), "group")
    test = by_feature(results).loc["f00"]
    assert found(results) == ["f00"]
    assert (test["evidence"], test["n-detected-level"], test["n-detected-reference"]) == ("presence", 18, 2)
    assert test["presence-estimate"] == pytest.approx(2 * np.log(18.5 / 2.5), abs=1e-3)
    woolf = 1.96 * np.sqrt(2 / 18.5 + 2 / 2.5)
    assert test["presence-upper"] - test["presence-estimate"] == pytest.approx(woolf, rel=0.05)


@pytest.mark.parametrize("size", [4, 5, 6])
@pytest.mark.parametrize("lacking", ["control", "patient"])
def test_an_abundant_feature_that_one_small_group_lacks_is_found(abundances, study, found, size, lacking):
    truth, groups = abundances(2 * size, 100), np.repeat(["control", "patient"], size)
    truth[:, 0] = 5 * (groups != lacking)
    truth[:, 50:] /= 200  # rare features, of which some split as cleanly by chance
    assert found(compare_groups(*study(truth, groups), "group")) == ["f00"]


@pytest.mark.parametrize(("share", "present"), [(1e-4, 1), (0.01, 0.4)], ids=["rare", "patchy"])
@pytest.mark.parametrize("fold", [1 / 16, 16])
def test_fold_changes_of_sparse_features_are_not_shrunk(abundances, study, share, present, fold):
    truth, groups = abundances(600, 15), np.repeat(["a", "b"], 300)
    truth[:, 0] = share * truth.sum(axis=1) * (np.arange(600) % 10 < 10 * present)
    truth[groups == ("b" if fold > 1 else "a"), 0] *= 16
    results = compare_groups(*study(truth, groups, 5_000), "group", features=["f00"], n_resamples=0)
    assert results.hypotheses["estimate"].item() == pytest.approx(np.log2(fold), abs=0.35)


def test_intervals_cover_and_are_finite_for_three_subjects_a_group(abundances, study):
    rng = np.random.default_rng(0)
    truth, folds = abundances(40, 400, 1) * (rng.random((40, 400)) < rng.uniform(0.1, 1, 400)), np.zeros(400)
    folds[:80] = rng.uniform(-3, 3, 80)
    truth[PATIENT] *= 2**folds
    tests = compare_groups(*study(truth, TWO, 10_000), "group", n_resamples=0).hypotheses
    tests = tests[tests[["n-detected-level", "n-detected-reference"]].min(axis=1) >= 3]
    true = folds[tests["feature-id"].str[1:].astype(int)]
    is_given = tests["estimate"].notna()
    assert is_given.mean() > 0.95
    assert 0.93 < ((tests["lower"] < true) & (true < tests["upper"]))[is_given].mean() < 0.995


@pytest.mark.parametrize("n_changed", [1, 8])
def test_changed_features_don_t_move_the_others(abundances, study, found, n_changed):
    truth = abundances(40)
    changed = np.argsort(-truth.sum(axis=0))[:n_changed]
    truth[np.ix_(PATIENT, changed)] *= 20
    results = compare_groups(*study(truth, TWO), "group")
    assert found(results) == [f"f{number:02}" for number in sorted(changed)]
    assert np.delete(results.hypotheses["estimate"].to_numpy(), changed).mean() == pytest.approx(0, abs=0.15)
    assert not results.notes


def test_the_methods_speak_of_subsampling_only_where_it_was_done(abundances, study):
    truth = np.tile(abundances(20), (2, 1))
    even, uneven = (
        compare_groups(*study(truth, np.repeat(["a", "b"], 20), depths), "group", n_resamples=0).methods[0]
        for depths in (10_000, np.repeat([2_000, 20_000], 20))
    )
    assert "No reads were subsampled" in even
    assert "Reads were subsampled" in uneven


def test_a_loss_of_features_is_not_taken_for_a_change_in_the_others(abundances, study):
    truth = abundances(80, 200) ** 2
    is_lost = np.outer(np.arange(80) >= 40, np.arange(200) % 5 < 2) & (np.random.default_rng(0).random((80, 200)) < 0.4)
    results = compare_groups(*study(truth * ~is_lost, np.repeat(["a", "b"], 40), 3_000), "group", n_resamples=0)
    assert results.hypotheses["estimate"].median() == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("kind", ["nothing in common", "two equal camps"])
def test_without_a_reference_the_result_is_of_shares_and_says_so(abundances, study, fact, kind):
    truth = np.tile(abundances(40, 15, 0.2), 2)
    truth[PATIENT, :15] *= 0 if kind == "nothing in common" else 8
    truth[~PATIENT, 15:] *= kind != "nothing in common"
    results = compare_groups(*study(truth, TWO), "group")
    assert fact(results, facts.ComparedAsShares).comparisons == ("patient / control",)
    logs = np.log2(truth[:, 20] / truth.sum(axis=1) + 1e-12)
    if kind == "two equal camps":
        change = logs[PATIENT].mean() - logs[~PATIENT].mean()
        assert by_feature(results).loc["f20", "estimate"] == pytest.approx(change, abs=0.15)


def test_findings_hold_whichever_reference_is_right_where_patients_lose_taxa(study, fact):
    world, is_ill, signs = np.random.default_rng(0), np.arange(80) >= 40, []
    levels, frailty = world.normal(0, 1.5, (2, 200))
    for seed in range(4, 12):
        rng = np.random.default_rng(seed)
        is_kept = rng.logistic(size=(80, 200)) > np.where(is_ill, rng.normal(2, 2, 80), -2)[:, None] + frailty
        truth = is_kept * np.exp(levels + rng.normal(size=(80, 200)) * np.where(is_ill, 2.5, 1.5)[:, None]) + 1e-9
        results = compare_groups(*study(truth, is_ill, 6_000, seed), "group", n_resamples=0)
        signs += np.sign(results.hypotheses.query("`q-value` <= 0.05")["statistic"]).tolist()
    assert signs.count(1) <= 0.003 * len(signs)
    assert len(signs) > 8 * 120
    assert fact(results, facts.UnsureReference)


def test_the_global_test_finds_many_small_changes_and_says_what_they_explain(abundances, study, found):
    rng = np.random.default_rng(0)
    truth = rng.lognormal(0, 1, (40, 200))
    truth[PATIENT] *= np.exp(0.25 * rng.choice([-1, 1], 200))
    results = compare_groups(*study(truth, TWO, 200_000), "group")
    logs = np.log(truth) - np.log(truth).mean(axis=1, keepdims=True)
    between = ((logs[PATIENT].mean(axis=0) - logs.mean(axis=0)) ** 2).sum()
    overall = results.global_tests.loc["recommended"]
    assert len(found(results)) <= 1
    assert overall["p-value"] <= 0.003
    assert overall["variation-explained"] == pytest.approx(between / logs.var(axis=0).sum(), rel=0.05)


def test_both_rates_are_computed_and_control_chooses_between_them(abundances, study, found):
    truth = abundances(40, 100, 1)
    truth[PATIENT, :30] *= np.resize([0.4, 2.5], 30)
    inputs = study(truth, TWO)
    strict, lenient = (compare_groups(*inputs, "group", control=control) for control in ("fwer", "fdr"))
    pd.testing.assert_frame_equal(strict.hypotheses, lenient.hypotheses)
    assert (strict.verdict_column, lenient.verdict_column) == ("p-resampled", "q-value")
    assert set(found(strict)) < set(found(lenient))
    assert (strict.hypotheses[["p-resampled", "q-value"]].min(axis=1) >= strict.hypotheses["p-value"]).all()


def test_without_resamples_the_verdict_is_bonferronis(abundances, study):
    results = compare_groups(*study(abundances(40), TWO), "group", n_resamples=0)
    tests = results.hypotheses
    assert results.verdict_column == "p-bonferroni"
    assert tests["p-bonferroni"].to_numpy() == pytest.approx(np.minimum(30 * tests["p-value"], 1))
    assert tests["p-value"].to_numpy() == pytest.approx(2 * stats.norm.sf(tests["statistic"].abs()))


def test_the_order_of_features_and_samples_changes_nothing(abundances, study):
    table, metadata = study(abundances(40), TWO, np.arange(40) * 100 + 2_000)
    rng = np.random.default_rng(0)
    shuffled = table.sort_order(rng.permutation(table.ids("observation")), "observation")
    again = compare_groups(shuffled.sort_order(rng.permutation(table.ids())), metadata[::-1], "group")
    pd.testing.assert_frame_equal(again.hypotheses, compare_groups(table, metadata, "group").hypotheses)


def test_the_seed_moves_only_the_permutations_and_the_reference_only_the_sign(abundances, study):
    inputs = study(abundances(40) ** 2, TWO, np.arange(40) * 100 + 1_000)
    first, second = (compare_groups(*inputs, "group", random_seed=seed).hypotheses for seed in range(2))
    pd.testing.assert_frame_equal(first[[*EFFECTS, "p-value"]], second[[*EFFECTS, "p-value"]], check_exact=True)
    assert 0 < (second["p-resampled"] - first["p-resampled"]).abs().max() < 0.08
    turned = compare_groups(*inputs, "group", reference="patient", n_resamples=0).hypotheses
    signed = ["estimate", "presence-estimate", "statistic"]
    assert turned[signed].to_numpy() == pytest.approx(-first[signed].to_numpy(), abs=1e-4, nan_ok=True)


def test_a_feature_absent_from_a_group_is_tested_and_has_no_fold_change(abundances, study, found):
    truth = abundances(40)
    truth[~PATIENT, 0] = 0
    results = compare_groups(*study(truth, TWO), "group")
    test = by_feature(results).loc["f00"]
    assert found(results) == ["f00"]
    assert test[["estimate", "lower", "upper"]].isna().all()
    assert test[["detected-in", "prevalence-reference", "prevalence-level"]].tolist() == ["patient only", 0, 1]
    assert 0 < test["presence-lower"] < test["presence-upper"] == test["presence-estimate"] == np.inf


def test_the_default_depth_survives_near_empty_samples(abundances, study, fact):
    depths = np.where(PATIENT, 3_000, 30_000)
    depths[[0, 1, 39]] = 2, 0, 250
    results = compare_groups(*study(abundances(40), TWO, depths), "group", n_resamples=0)
    assert results.settings["sampling_depth"] == 3_000
    assert reasons(results, "sample")["s000"] == "too few reads: 2"
    assert fact(results, ShallowSamples).by_group == (("control", 2, 20), ("patient", 1, 20))
    assert fact(results, facts.UnevenDepths).shallowest == "patient"
    assert not fact(results, ManyLeftOut)


def test_a_given_depth_keeps_exactly_the_samples_that_reach_it(abundances, study, fact):
    inputs = study(abundances(40), np.resize(["a", "b"], 40), np.arange(40) + 990)
    results = compare_groups(*inputs, "group", sampling_depth=1_000, n_resamples=0)
    assert list(reasons(results, "sample")) == [f"s{number:03}" for number in range(10)]
    assert fact(results, ManyLeftOut) == ManyLeftOut(10, 40, "too few reads")


def test_prevalence_is_judged_at_equal_depth(abundances, study):
    truth = abundances(40)
    truth[:, 0] = 3e-5 * truth.sum(axis=1)
    table, metadata = study(truth, TWO, np.where(PATIENT, 1_000, 200_000))
    assert np.count_nonzero(table.data("f00", "observation")) >= 20
    assert reasons(compare_groups(table, metadata, "group"), "feature") == {"f00": "in under 10% of the samples"}


@pytest.mark.parametrize("named", [["f05"], ["f05", "f00", "f02", "f05"]])
def test_named_features_keep_the_normalisation_of_all_and_constant_ones_are_listed(abundances, study, named):
    truth = abundances(40)
    truth[:, 0] = 0
    results = compare_groups(*study(truth, TWO), "group", features=named)
    whole = by_feature(compare_groups(*study(truth, TWO), "group")).loc[sorted({*named} - {"f00"})]
    assert by_feature(results)[["estimate", "p-value"]].to_numpy() == pytest.approx(
        whole[["estimate", "p-value"]].to_numpy()
    )
    assert reasons(results, "feature")["f00"].startswith("constant" if "f00" in named else "not named")


def test_samples_with_missing_values_are_listed(abundances, study):
    table, metadata = study(abundances(40), TWO.astype(object), age=np.arange(40.0) % 7)
    metadata.loc["s001", "age"], metadata.loc["s030", "group"] = np.nan, " "
    results = compare_groups(table, metadata, "group", covariates=["age"], n_resamples=0)
    assert reasons(results, "sample") == {"s001": "no value for 'age'", "s030": "no value for 'group'"}
    assert results.fit["n-samples"] == 38


def test_any_feature_id_is_kept_as_it_is(abundances, study):
    ids = ["k__Bacteria; p__[Thermi];__", "a `b` ~ c # d", "group", "total-reads", "001", "id"]
    taxonomy = pd.Series({"001": "g__Dorea", "other": "g__Blautia"})
    results = compare_groups(*study(abundances(40, 6), TWO, ids=ids), "group", taxonomy=taxonomy, n_resamples=19)
    assert by_feature(results)["taxon"].to_dict() == dict.fromkeys(ids, "") | {"001": "g__Dorea"}
    assert list(results.data.columns) == [*sorted(ids), "group_", "total-reads_"]


@pytest.mark.parametrize("prefixes", [("k__", " p__", " c__"), ("D_0__", "D_1__", "D_2__"), ("", "", "")])
def test_a_level_gives_what_the_collapsed_table_gives(abundances, study, prefixes):
    table, metadata = study(abundances(40), TWO)
    lineages = [("Bacteria", f"P{number % 7}", f"C{number}") for number in range(28)] + [("Bacteria",)]
    taxa = [";".join(map("".join, zip(prefixes, names, strict=False))) for names in lineages]
    names = [";".join([*taxon.replace(" ", "").split(";"), "__"][:2]) for taxon in [*taxa, "Unassigned"]]
    sums = table.to_dataframe(dense=True).groupby(names).sum()
    by_hand = compare_groups(biom.Table(sums.to_numpy(), sums.index, sums.columns), metadata, "group").hypotheses
    taxonomy = pd.Series(taxa, table.ids("observation")[:29])
    by_level = compare_groups(table, metadata, "group", taxonomy=taxonomy, level="phylum").hypotheses
    pd.testing.assert_frame_equal(by_level.drop(columns="taxon"), by_hand.drop(columns="taxon"))


def test_a_group_left_with_one_sample_is_set_aside(abundances, study):
    results = compare_groups(*study(abundances(41), ["blank", *TWO]), "group", n_resamples=0)
    assert results.settings["levels"] == ["control", "patient"]
    assert reasons(results, "sample") == {"s000": "its group has too few subjects"}


def test_a_reference_far_smaller_than_the_other_groups_is_noted(abundances, study, fact):
    inputs = study(abundances(43), np.repeat(["blank", "gut", "skin"], [3, 20, 20]))
    assert fact(compare_groups(*inputs, "group", n_resamples=0), facts.SmallReference).level == "blank"
    assert not fact(compare_groups(*inputs, "group", reference="gut", n_resamples=0), facts.SmallReference)


def test_a_small_groups_own_features_are_tested_by_default(abundances, study, fact):
    groups = np.repeat(["gill", "sediment"], [94, 6])
    truth = abundances(100)
    truth[:, :10] *= 100 * (groups == "sediment")[:, None]
    table, metadata = study(truth, groups)
    results = compare_groups(table, metadata, "group", n_resamples=99)
    assert results.settings["min_prevalence"] == 0.03
    assert (results.hypotheses["p-resampled"].iloc[:10] <= 0.05).all()
    strict = compare_groups(table, metadata, "group", min_prevalence=0.1, n_resamples=0)
    assert fact(strict, facts.LittleTested).levels == ("sediment",)


def test_a_group_named_na_and_a_table_of_a_few_features_are_pointed_out(abundances, study, fact):
    results = compare_groups(*study(abundances(12, 3), ["a", "b", "NA"] * 4), "group", n_resamples=0)
    assert fact(results, PlaceholderLevels).levels == ("NA",)
    assert fact(results, facts.FewFeatures).n_features == 3
