"""Reagents go where the blanks can be believed, and real organisms stay whatever the blanks hold."""

import numpy as np
import pytest
from scipy import stats

from q2_dbotu.contaminants.blanks import _chance_of_trend, _upper_share
from q2_dbotu.contaminants.libraries import Libraries
from q2_dbotu.reports.contaminants.prose import summary

REAL, REAGENT = slice(100), slice(100, None)
DILUTION = np.geomspace(0.02, 0.4, 12)


def lost(study, kept, rows=REAL):
    return 1 - kept[rows].sum() / study.counts[rows, : kept.shape[1]].sum()


@pytest.mark.parametrize("seed", range(5))
def test_blanks_that_agree_clear_the_reagents(contaminated, seed):
    study = contaminated(seed=seed)
    kept, samples = study.kept(), study.clean().samples
    assert not kept[REAGENT].any()
    assert lost(study, kept) < 0.002
    assert set(samples["blank-support"]) == {"blanks agree"}
    assert samples["reagent-share"][:15].to_numpy() == pytest.approx(0.2, abs=0.03)
    assert samples["resembles"].tolist() == [""] * 30 + ["reagent"] * 4


def test_one_blank_needs_concentrations_that_bear_it_out(contaminated):
    study = contaminated(DILUTION, n_blanks=1)
    concentration = np.r_[1 / DILUTION, 1]
    assert not study.kept(concentration=concentration)[REAGENT].any()
    assert lost(study, study.kept(), REAGENT) == 0
    (note,) = study.clean().notes
    assert "`concentration`" in note
    rising = study.clean(concentration=np.r_[100 * DILUTION, 0.1])
    assert set(rising.samples["blank-support"]) == {"unconfirmed"}
    assert set(rising.features["verdict"][REAGENT]) <= {"suspect", "kept"}


def test_one_blank_alone_removes_what_is_a_hundred_times_rarer_in_samples(contaminated):
    slight, heavy = (contaminated([share] * 20, n_blanks=1) for share in (0.005, 0.02))
    assert lost(slight, slight.kept(), REAGENT) > 0.9
    assert lost(heavy, heavy.kept(), REAGENT) < 0.05


def test_an_infection_by_a_reagents_organism_stays_in_its_sample(contaminated):
    study = contaminated([0.01] * 30)
    study.counts[100, 7] = 3000
    kept = study.kept()
    assert np.argwhere(kept[REAGENT]).tolist() == [[0, 7]]
    assert study.clean().samples["reagent-share"].iloc[7] < 0.05


def like_the_blanks(contaminated):
    """Two samples, no deeper than the blanks, hold little but what the blanks hold."""
    study = contaminated([0.95] * 2 + [0.02] * 38)
    study.counts[:, :2] //= 4
    return study


def test_samples_that_may_have_filled_the_blanks_are_kept_and_named(contaminated):
    study = like_the_blanks(contaminated)
    kept, cleaning = study.kept(), study.clean()
    assert (kept[REAGENT, :2] == study.counts[REAGENT, :2]).all() and not kept[REAGENT, 2:].any()
    assert cleaning.samples["reagent-share"].isna().tolist() == [True] * 2 + [False] * 42
    assert "samples that look like the blanks: 's0', 's1'." in cleaning.notes[0]
    assert "`concentration`" in cleaning.notes[0]


def test_with_as_little_dna_as_the_blanks_those_samples_are_reagent(contaminated):
    cleaning = like_the_blanks(contaminated).clean(concentration=np.r_[1.5, 1.5, np.full(38, 50), np.ones(4)])
    assert not cleaning.features["kept-reads"][REAGENT].any()
    assert "Most reads were reagent in 2 of the samples: 's0', 's1'." in cleaning.notes[0]


def test_a_sample_whose_own_organisms_are_not_in_the_blanks_did_not_fill_them(contaminated):
    assert not contaminated([0.55] * 2 + [0.02] * 38).kept()[REAGENT].any()


def test_a_rich_mock_that_leaked_into_every_blank_is_kept(contaminated):
    study = contaminated([0.01] * 40, n_reagents=20)
    study.counts[:, :2] = 0
    study.counts[100:110, :2] = 2000
    assert (study.kept()[100:110, :2] == 2000).all()


def test_a_habitat_with_little_dna_is_kept_though_it_splashed_the_blanks(contaminated):
    study = contaminated([0.9] * 8 + [0.001] * 12)  # the "reagents" are here the habitat's organisms
    concentration = np.r_[np.linspace(5, 10, 8), np.linspace(50, 100, 12), np.full(4, 0.3)]
    assert study.kept(concentration=concentration)[REAGENT, :8].sum() == study.counts[REAGENT, :8].sum()


def test_reagents_in_the_most_dilute_samples_are_found_by_their_concentration(contaminated):
    study = contaminated([0.9] * 8 + [0.001] * 12)
    concentration = np.r_[np.linspace(0.3, 0.6, 8), np.linspace(50, 100, 12), np.full(4, 0.3)]
    assert not study.kept(concentration=concentration)[REAGENT].any()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["mislabelled", "molecules", "commonest", "cross-talk"])
def test_blanks_made_of_real_organisms_cost_under_one_per_cent(study, kind, seed):
    rng = np.random.default_rng(seed)
    habitats = rng.lognormal(0, 2, (300, 3))[:, np.arange(31) % 3]
    shares = habitats * rng.lognormal(0, 1.5, habitats.shape) * (rng.random(habitats.shape) < 0.3)
    shares /= shares.sum(axis=0)
    mean = np.tile(shares.mean(axis=1, keepdims=True), 4)
    blanks = {
        "mislabelled": 5000 * shares[:, 30:],
        "molecules": 100 * rng.poisson(15 * shares[:, :4]),
        "commonest": 200 * mean + 1800 * (mean == mean.max()),
        "cross-talk": 300 * mean,
    }[kind]
    misled = study(rng.poisson(np.c_[5000 * shares[:, :30], blanks]), blanks.shape[1])
    assert lost(misled, misled.kept(), slice(None)) < 0.01
    assert set(misled.clean().samples["blank-support"]) == {"unconfirmed"}


def sporadic(rng, n_libraries, reads):
    """Each library catches 60 molecules of 150 reagent features."""
    return rng.poisson(rng.multinomial(60, np.full(150, 1 / 150), n_libraries).T * reads / 60)


def test_features_that_the_blanks_missed_go_from_a_simple_community(study):
    rng = np.random.default_rng(0)
    own = np.c_[rng.poisson(2000, (8, 12)), np.zeros((8, 2), int)]
    series = study(np.r_[own, sporadic(rng, 14, np.r_[16000 * DILUTION, 3000, 3000])], 2)
    is_missed = ~series.counts[:, -2:].any(axis=1) & (np.arange(158) >= 8)
    kept = series.kept(concentration=np.r_[1 / DILUTION, 1, 1])
    assert lost(series, kept, is_missed) > 0.8
    assert lost(series, kept, slice(8)) == 0


def test_the_rare_features_of_a_rich_habitat_are_not_taken_for_missed_reagents(study):
    rng = np.random.default_rng(0)
    own = np.c_[rng.poisson(40, (3000, 12)) * (rng.random((3000, 12)) < 0.13), np.zeros((3000, 4), int)]
    soil = study(np.r_[own, sporadic(rng, 16, np.r_[16000 * DILUTION, [3000] * 4])], 4)
    kept = soil.kept()
    assert lost(soil, kept, slice(3000)) < 0.005
    assert lost(soil, kept, slice(3000, None)) > 0.5


def test_an_organism_goes_as_background_only_where_it_is_at_the_blanks_level(contaminated):
    study = contaminated([0.05] * 30)
    study.counts[0] = [3000] * 6 + [25] * 10 + [0] * 14 + [100] * 4
    study.counts[1] = [3000] * 6 + [25] * 10 + [0] * 18
    kept = study.kept()
    assert kept[0].tolist() == [3000] * 6 + [0] * 24
    assert kept[1].tolist() == [3000] * 6 + [25] * 10 + [0] * 14


def test_each_run_is_judged_by_its_own_blanks(contaminated, study):
    first, second = (contaminated([0.05] * 16, seed=seed).counts for seed in (0, 1))
    second[REAGENT] = 0
    second[:5, 16:], second[:5, :16] = 200, 10
    first[:5] = 0
    order = np.r_[:16, 20:36, 16:20, 36:40]
    both, runs = study(np.c_[first, second][:, order], 8), np.repeat(["a", "b"], 20)[order]
    both.counts[100:103, 16:32] = 100  # reagent in the first run, and real in the second
    both.counts[100:103, 32:36] = 500
    kept = both.kept(run=runs)
    assert not kept[REAGENT, :16].any() and not kept[:5, 16:].any()
    assert (kept[100:103, 16:] == 100).all()


def test_a_run_without_blanks_borrows_the_others(contaminated):
    cleaning = contaminated().clean(run=["b"] * 8 + ["a"] * 26)
    assert not cleaning.features["kept-reads"][REAGENT].any()
    assert "judged by the other runs' blanks: 'b'" in summary(cleaning.evidence)[1]
    assert cleaning.notes == ()


@pytest.mark.parametrize("reads", [0, 3])
def test_empty_blanks_remove_no_reagent_and_spoil_no_other_blank(contaminated, reads):
    study = contaminated([0.02] * 30)
    study.counts[:, -2:] = 0
    study.counts[100, -2:] = reads
    assert not study.kept()[REAGENT].any()
    study.counts[:, -4:-2] = 0
    cleaning = study.clean()
    assert not cleaning.features["reagent-reads"].any()
    assert set(cleaning.samples["resembles"][-4:]) == {"empty"}
    assert cleaning.notes == ()


def test_a_blank_is_matched_to_the_sample_that_splashed_it(contaminated):
    study = contaminated([0.01] * 30, n_blanks=5)
    study.counts[:, -1] = study.counts[:, 11]
    study.counts[:, -2] = study.counts[:, :30].sum(axis=1) // 30
    samples = study.clean().samples
    assert samples["resembles"][-3:].tolist() == ["reagent", "a mix of samples", "one sample"]
    assert samples[["closest-sample", "similarity"]].iloc[-1].tolist() == ["s11", pytest.approx(1)]


def test_the_trend_is_spearmans_one_sided_test():
    rng = np.random.default_rng(0)
    amounts = rng.integers(0, 9, 30).astype(float)
    shares = rng.normal(-amounts, 5)
    amounts[3] = np.nan
    expected = stats.spearmanr(shares, amounts, nan_policy="omit", alternative="less")[1]
    assert _chance_of_trend(shares, amounts) == pytest.approx(expected)


def test_the_upper_share_passes_over_the_exempt_samples(contaminated):
    study = contaminated(n_blanks=0)
    falling = -np.sort(-study.counts / study.counts.sum(axis=0), axis=1)
    libraries = Libraries.of(study.table.matrix_data, np.zeros(30, bool), np.zeros(30, int), np.full(30, np.nan))
    assert _upper_share(libraries, 0.11) == pytest.approx(falling[:, 3])


def test_the_sample_that_splashed_a_blank_keeps_the_organisms_that_only_it_has(contaminated):
    study = contaminated([0.2] * 30)
    study.counts[:4] = 0
    study.counts[:4, 5], study.counts[:4, -1] = 150, 40
    assert (study.kept()[:4, 5] == 150).all()


def test_a_dilute_sample_keeps_what_it_has_more_of_than_any_blank(contaminated):
    study = contaminated([0.05] * 30)
    study.counts[:4] = 0
    study.counts[:4, 5], study.counts[:4, -1] = 600, 100
    concentration = np.r_[np.where(np.arange(30) == 5, 2, 20), np.ones(4)]
    assert (study.kept(concentration=concentration)[:4, 5] == 600).all()


@pytest.mark.parametrize("reads", [400, 8000])
def test_a_mock_that_fills_the_blanks_is_kept_if_it_is_far_deeper_or_holds_many_of_the_reads(contaminated, reads):
    study = contaminated([0.001] * 40)
    study.counts[:, :2] = 0
    study.counts[REAGENT, :2] = reads
    study.counts[:, -4:] = study.counts[:, -4:] // 8 if reads == 400 else study.counts[:, -4:] * 8
    assert (study.kept()[REAGENT, :2] == reads).all()


def test_a_mock_that_leaked_into_a_few_of_many_blanks_is_kept(contaminated):
    study = contaminated([0.01] * 60, n_blanks=30)
    study.counts[:, :2], study.counts[:5] = 0, 0
    study.counts[:5, :2], study.counts[:5, -3:] = 1000, 5000
    study.counts[:5, -2:] = 100
    study.counts[REAGENT, -3] = 0
    study.counts[0, -3] = 4000
    study.counts[5, :2] = 500
    assert (study.kept()[:5, :2] == 1000).all()


def test_a_feature_that_rises_with_the_reagents_but_is_in_no_blank_is_kept_and_called_suspect(contaminated):
    study = contaminated()
    study.counts[0] = [900] * 15 + [45] * 15 + [0] * 4
    cleaning = study.clean()
    assert cleaning.features.query("verdict == 'suspect'")["kept-reads"].to_dict() == {"f0": 15 * 945}
    assert "1 may be reagent too" in cleaning.notes[0]


@pytest.mark.parametrize("seed", range(3))
def test_an_organism_of_the_reagents_that_also_lives_in_the_samples_is_kept(contaminated, seed):
    study = contaminated(np.geomspace(0.003, 0.02, 30), seed=seed)
    study.counts[100, :30] += np.random.default_rng(seed).integers(100, 300, 30)
    study.counts[100, 30:] = 600
    cleaning = study.clean()
    assert cleaning.features.loc["f100", ["verdict", "n-removed"]].tolist() == ["suspect", 0]
    assert cleaning.features["kept-reads"][101:].sum() < 0.05 * study.counts[101:, :30].sum()
    assert cleaning.samples["reagent-share"][:30].max() < 0.04


def test_samples_with_much_dna_are_not_reagent_though_part_of_them_is_in_every_blank(contaminated):
    study = contaminated([0.4] * 2 + [0.005] * 38)  # the "reagents" are here those two samples' organisms
    rich, poor = (study.kept(concentration=np.r_[dna, dna, np.full(38, 50), np.ones(4)]) for dna in (50, 1.5))
    assert (rich[REAGENT, :2] == study.counts[REAGENT, :2]).all()
    assert not rich[REAGENT, 2:].any() and not poor[REAGENT].any()


def test_the_relatives_of_a_sample_that_filled_the_blanks_keep_their_reads(contaminated):
    study = contaminated([0.02] * 40)
    study.counts[:5] = np.outer([300] * 5, np.r_[0, np.full(39, 5), np.zeros(4)])
    study.counts[:, 0] = 0
    study.counts[:5, [0, -4, -3, -2, -1]], study.counts[REAGENT, [0, -4, -3, -2, -1]] = 120, 60
    assert lost(study, study.kept(), REAGENT) < 0.01


@pytest.mark.parametrize("shares", [np.geomspace(0.002, 0.2, 16), np.repeat([0.008, 0.08], 8)])
def test_an_organism_that_no_blank_holds_is_kept_though_it_keeps_a_fixed_ratio_to_the_reagents(contaminated, shares):
    """As does one that keeps its numbers while others bloom, or one of the group that has less DNA."""
    study = contaminated(shares)
    study.counts[0] = np.r_[np.round(4000 * shares), np.zeros(4)]
    cleaning = study.clean(concentration=np.r_[1 / shares, np.ones(4)])
    assert cleaning.features.loc["f0", ["verdict", "n-removed"]].tolist() == ["suspect", 0]
    assert not cleaning.features["kept-reads"][REAGENT].any()


def test_blanks_whose_concentration_reads_near_zero_dont_stop_the_cleaning(contaminated):
    study = contaminated([0.08] * 15 + [0.01] * 15)
    cleaning = study.clean(concentration=np.r_[np.repeat([1.2, 10], 15), 0, 0, 0.01, 0.02])
    assert not cleaning.features["kept-reads"][REAGENT].any()
    assert cleaning.notes == ()


@pytest.mark.parametrize(("n_in_habitat", "is_removed"), [(0, True), (12, False)])
def test_a_feature_of_the_blanks_that_rises_with_the_load_goes_unless_a_habitat_rises_too(
    contaminated, n_in_habitat, is_removed
):
    study = contaminated()
    study.counts[0] = [15] * 14 + [0] * 16 + [2, 0, 0, 0]
    study.counts[1 : 1 + n_in_habitat] = [15] * 14 + [0] * 20
    assert study.kept()[0].any() != is_removed


@pytest.mark.parametrize(("rises", "is_removed"), [(True, True), (False, False)])
def test_a_marker_at_three_times_its_share_goes_only_if_it_is_scarce_where_the_others_are(
    contaminated, rises, is_removed
):
    study = contaminated([0.03] * 15 + [0.005] * 15)
    study.counts[100, 30:] = 300
    study.counts[100, :30] = np.tile([60, 100, 380], 10) * (np.repeat([1, 1 / 6], 15) if rises else 0.58) * 0.85
    assert (lost(study, study.kept(), 100) > 0.6) == is_removed


@pytest.mark.parametrize("kind", ["a slight trend", "one organism"])
def test_concentrations_dont_confirm_a_blank_by(contaminated, kind):
    shares = np.geomspace(0.02, 0.04, 30) if kind == "a slight trend" else np.geomspace(0.005, 0.2, 30)
    study = contaminated(shares, n_blanks=1, n_reagents=10 if kind == "a slight trend" else 1)
    assert set(study.clean(concentration=np.r_[1 / shares, 1]).samples["blank-support"]) == {"unconfirmed"}


def test_samples_far_deeper_than_the_blanks_that_they_resemble_make_no_markers(contaminated):
    cleaning = contaminated([0.95] * 2 + [0.02] * 38).clean()
    assert not cleaning.features["reagent-reads"].any()
    (note,) = cleaning.notes
    assert "could not be told from real organisms" in note


def test_an_organism_doesnt_vouch_for_its_own_count(contaminated):
    study = contaminated([0.002] * 60)
    study.counts[100, 60:], study.counts[100, 7] = 600, 800
    assert study.kept()[100, 7] == 800
