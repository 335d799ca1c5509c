import pickle
import shlex

import biom
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from q2_dbotu.latent import fit_latent_model
from q2_dbotu.stats.association import are_alike, chance_of_imbalance, intraclass_correlation
from q2_dbotu.study.facts import UnitsWithinIgnored
from q2_dbotu.study.names import Meaning, meaning_of
from q2_dbotu.study.refusal import DesignError
from q2_dbotu.study.summary import Association

GROUP = np.repeat(["a", "b"], 24)
CAGE = np.arange(48) // 4
RUN = np.repeat([1, 2, 1, 2], [19, 5, 5, 19])
NAMES = {
    Meaning.SUBJECT: "host_subject_id|Mouse ID|patientNo|original_patient_id|infant_id|pt_id|subject_alias",
    Meaning.HOUSING: "cage|CageID|cage no.|home_cage|Litter|tank_number|household_id|family|housing_group|cage2",
    Meaning.SOURCE: "SiteName|sampling site|plot|event|infant|Sample",
    Meaning.TECHNICAL: "MiSeqRun|seqrun|ExtractGroupNo|run_date|Flow Cell|extractionkit_lot|center_name|PCR.plate|lane",
    Meaning.CLASS: "body-site|sample_type_body_site|biopsy_location|age_group|sample_type|sample_group|genotype",
    Meaning.AMOUNT: "Age|pH|ExtractConcen|library_size|days_in_cage|mice_per_cage|site_elevation|weight (g)|visit",
    Meaning.UNKNOWN: "x7|running|family_history|penicillin|well|kitchen",
}


@pytest.mark.parametrize("meaning", NAMES)
def test_names_are_read_in_any_spelling(meaning):
    names = NAMES[meaning].split("|")
    assert {name: meaning_of(name) for name in names} == dict.fromkeys(names, meaning)


@pytest.mark.parametrize(
    ("meaning", "names"),
    [
        (Meaning.HOUSING, "cage_at_weaning|Tank_replicate|FamID"),
        (Meaning.TECHNICAL, "plate_16S|Batch_ITS2|run.x|date_of_extraction|seq_date|qiita_prep_id|BioProject"),
        (Meaning.AMOUNT, "days_in_hospital|hours_to_extraction|extract_in_ng|No. of cages|age_of_mother"),
        (Meaning.UNKNOWN, "bowel_prep|place_of_birth"),
    ],
)
def test_a_name_of_several_words_is_read_by_its_main_one(meaning, names):
    assert [name for name in names.split("|") if meaning_of(name) is not meaning] == []


@pytest.mark.parametrize("cages", [CAGE, CAGE * 1.0, [f"c{each}" for each in CAGE], np.arange(48) // 12])
def test_cages_are_asked_for_until_they_are_the_subject_or_ignored(simulate, asked, cages):
    inputs = simulate(group=GROUP, cage=cages)
    assert asked(inputs) == {"subject": "cage"}
    assert asked(inputs, ignore=["cage"]) == asked(inputs, independent=True) == {}


def test_the_largest_unit_is_asked_for_whatever_the_subject(simulate, asked):
    inputs = simulate(group=GROUP, mouse_id=np.arange(48) // 2, cage=CAGE, shelf=CAGE + 100)
    assert asked(inputs) == asked(inputs, subject="mouse_id") == {"subject": "cage"}
    assert asked(inputs, ignore=["cage"]) == {"subject": "mouse_id"}


def test_smaller_sets_are_ignored_with_a_larger_one_and_pointed_out(simulate, read):
    study = read(simulate(group=GROUP, site=CAGE, bottle=np.arange(48) // 2), ignore=["site"])
    assert UnitsWithinIgnored("bottle", 24, "site") in study.facts


def test_cages_are_not_ignored_with_a_run_or_a_donor_that_is_the_group(simulate, asked):
    assert asked(simulate(group=GROUP, run=GROUP, plot=CAGE)) == {"ignore": ("run",), "subject": "plot"}
    assert asked(simulate(group=GROUP, donor=CAGE // 6, cage=CAGE, mouse=np.arange(48) // 2)) == {"subject": "cage"}


def test_the_subjects_are_the_mice_unless_their_donors_lie_within_groups(simulate, asked):
    columns = {"donor": CAGE // 2, "mouse": CAGE, "sample": np.arange(48) // 2}
    assert asked(simulate(group=np.arange(48) // 2 % 2, **columns)) == {"subject": "mouse"}
    assert asked(simulate(group=GROUP, **columns)) == {"subject": "donor"}


def test_a_few_mixed_cages_change_nothing_and_all_mixed_ones_are_no_units(simulate, asked):
    assert asked(simulate(group=np.roll(GROUP, 2), cage=CAGE)) == {"subject": "cage"}
    assert asked(simulate(CAGE, group=["a", "b"] * 24, cage=CAGE)) == {}


@pytest.mark.parametrize("name", ["cage", "plot", "Replicate", "block"])
def test_units_numbered_afresh_in_each_group_are_asked_for(simulate, asked, name):
    assert asked(simulate(CAGE, group=GROUP, **{name: CAGE % 6})) == {"subject": name}
    assert asked(simulate(CAGE % 6, group=GROUP, **{name: CAGE % 6})) == {}


def test_mice_numbered_afresh_in_each_cage_give_way_to_the_cage(simulate, asked):
    assert asked(simulate(group=GROUP, cage=CAGE, mouse=np.arange(48) % 4), subject="mouse") == {"subject": "cage"}


def test_litters_that_cut_across_cages_are_not_called_confounded(simulate, read):
    with pytest.raises(DesignError, match="cuts across 'cage'"):
        read(simulate(group=GROUP, cage=CAGE, litter=np.arange(48) % 6 + CAGE // 6 * 6), subject="cage")


def test_na_among_cages_is_missing_and_no_reason_to_ignore_them(simulate, read, asked):
    inputs = simulate(group=GROUP, cage=["NA", *(f"c{each}" for each in CAGE[2:]), "NA"], y=np.sin(np.arange(48)))
    assert asked(inputs) == {"subject": "cage"}
    assert list(read(inputs, subject="cage").left_out.index) == ["s000", "s047"]
    assert list(fit_latent_model(inputs[1], "y ~ group", subject="cage", n_resamples=0).left_out["id"]) == [
        "s000",
        "s047",
    ]


def test_one_subject_is_not_offered_as_the_subject(simulate, asked):
    assert asked(simulate(group=GROUP, host_subject_id=["me"] * 48)) == {"ignore": ("host_subject_id",)}


@pytest.mark.parametrize("cages", [CAGE, [f"k{each}" for each in CAGE]])
def test_a_unit_without_a_name_may_hold_a_few_samples_of_another_group(simulate, asked, cages):
    assert asked(simulate(CAGE, group=np.roll(GROUP, 2), x7=cages)) == {"subject": "x7"}
    assert asked(simulate(group=np.roll(GROUP, 2), x7=cages)) == {}


def test_sites_that_recruited_unevenly_are_asked_for_if_they_differ(simulate, asked):
    assert asked(simulate(RUN, group=GROUP, site=RUN)) == {"covariates": ("site",)}
    assert asked(simulate(group=GROUP, site=RUN)) == {}


@pytest.mark.parametrize("group", [GROUP, np.sin(CAGE)], ids=["groups", "gradient"])
def test_a_unit_without_a_name_is_asked_for_if_its_samples_are_alike(simulate, asked, group):
    assert asked(simulate(CAGE, group=group, x7=CAGE)) == {"subject": "x7"}
    assert asked(simulate(group=group, x7=CAGE)) == {}


def test_sets_that_differ_in_nothing_or_only_in_depth_are_seldom_asked_for(simulate, asked):
    (table, metadata), n_asked = simulate(group=GROUP, x7=[f"k{each}" for each in CAGE]), 0
    for rng in map(np.random.default_rng, range(12)):
        counts = rng.poisson(rng.lognormal(0, 2, (40, 1)) * np.where(CAGE % 2, 2, 8) * rng.lognormal(0, 0.7, (40, 48)))
        n_asked += bool(asked((biom.Table(counts, table.ids("observation"), table.ids()), metadata)))
    assert n_asked <= 1


def test_a_unit_without_a_name_is_judged_by_its_subjects_not_their_samples(simulate, asked):
    mouse = np.arange(48) // 2
    assert asked(simulate(mouse, group=GROUP, x7=CAGE, mouse=mouse), subject="mouse") == {}


@pytest.mark.parametrize(
    "columns",
    [
        {"elevation": CAGE * 100},
        {"x7": CAGE + 0.5},
        {"x7": [f"day {each}" for each in CAGE]},
        {"x7": CAGE // 3},
        {"x7": CAGE, "drug": CAGE % 6},
        {"x7": CAGE, "drug": CAGE % 2, "sex": CAGE % 3},
        {"site": np.repeat(["gut", "stool", "left palm", "skin"], 12)},
        {"site": GROUP},
        {"subject": np.repeat(["Patient", "Control"], 24)},
        {"farm": np.repeat(["yes", "no"], [22, 26])},
        {"patient": CAGE // 6},
        {"cdiff_pcr": np.where(RUN == 1, "negative", "positive")},
        {"medication": [f"k{each}" for each in CAGE]},
        {"x7": ["p", "q", *["none"] * 22, *np.repeat(list("pqrstu"), 4)]},
        {"notes": CAGE // 3, "tags": [["x"]] * 48},
    ],
    ids=[
        "amount",
        "fractions",
        "times",
        "two a group",
        "crossed",
        "crossed twice",
        "body sites",
        "renamed",
        "kinds",
        "answers",
        "flags",
        "test results",
        "medications",
        "of one group",
        "lists",
    ],
)
def test_what_is_no_unit_is_not_asked_for_however_alike(simulate, asked, columns):
    assert asked(simulate(next(iter(columns.values())), group=GROUP, **columns)) == {}


def test_a_score_that_the_groups_were_cut_from_is_listed_and_not_asked_for(simulate, read):
    table, metadata = simulate(group=GROUP, hbi=CAGE, age=np.arange(48) % 7)
    steep = biom.Table(
        np.ceil(table.matrix_data.toarray() * 1.3 ** np.outer(np.arange(40) % 2, CAGE)),
        table.ids("observation"),
        table.ids(),
    )
    share = round(np.corrcoef(CAGE, GROUP == "a")[0, 1] ** 2, 2)
    assert read((steep, metadata)).summary.associated == (Association("hbi", "group", share),)


def test_a_run_that_goes_with_the_group_is_asked_for_once(simulate, asked):
    inputs = simulate(group=GROUP, run=RUN, flow_cell=RUN + 5, age=np.arange(48) % 5 + 0.5)
    assert asked(inputs, covariates=["age"]) == {"covariates": ("age", "run")}
    assert asked(inputs, independent=True) == {"covariates": ("run",)}
    assert asked(inputs, ignore=["run"]) == asked(simulate(group=GROUP, run=np.arange(48) % 4)) == {}


def test_chance_is_allowed_for_over_all_the_runs(simulate, asked):
    slight, clear = (np.repeat([1, 2, 1, 2], [n, 24 - n, 24 - n, n]) for n in (15, 17))  # p = 0.09 and 0.003
    balanced = {f"batch{size}": np.arange(48) % 24 % size for size in range(2, 9)}
    assert asked(simulate(group=GROUP, run=slight)) == asked(simulate(group=GROUP, run=clear, **balanced)) == {}
    assert asked(simulate(group=GROUP, run=clear)) == {"covariates": ("run",)}


def test_plates_that_go_with_the_group_only_through_their_run_follow_it(simulate, asked):
    inputs = simulate(group=GROUP, run=RUN, plate=2 * RUN + np.arange(48) % 2)
    assert asked(inputs) == {"covariates": ("run",)}
    assert asked(inputs, ignore=["run"]) == {}


def test_a_run_is_weighed_by_subjects(simulate, asked):
    run = np.repeat([1, 2, 1, 2], [16, 8, 8, 16])
    inputs = simulate(group=np.tile(GROUP, 3), run=np.tile(run, 3), cage=np.tile(CAGE, 3))
    assert asked(inputs, independent=True) == {"covariates": ("run",)}
    assert asked(inputs, subject="cage") == {}


def test_a_run_that_goes_with_the_visit_is_asked_for_unless_it_cancels_out(simulate, asked):
    person = np.tile(np.arange(24), 2)
    inputs = simulate(group=GROUP, run=RUN, person=person, arm=person % 2)
    assert asked(inputs, subject="person") == {"covariates": ("run",)}
    assert asked(inputs, group="arm", interaction="group", subject="person") == {}


def test_a_run_that_is_the_group_cannot_be_told_from_it(simulate, read, asked):
    inputs = simulate(group=GROUP, run=GROUP)
    with pytest.raises(DesignError, match="can't tell them apart"):
        read(inputs)
    assert asked(inputs) == {"ignore": ("run",)}


def test_a_remedy_that_would_fail_is_not_offered(simulate, read):
    with pytest.raises(DesignError, match=r"can't be done.*'C0', 'c0'.*leaves the risk") as refusal:
        read(simulate(group=GROUP, cage=["C0", *(f"c{each}" for each in CAGE[1:])]))
    assert refusal.value.options == {"ignore": ("cage",)}


@pytest.mark.parametrize(
    "columns",
    [
        {"ids": ["Blank1", "PCR.neg", *(f"s{number}" for number in range(46))]},
        {"ids": ["Mock_even", "kit's NTC", *(f"s{number}" for number in range(46))]},
        {"ids": ["H2O", "h2o_2", *(f"s{number}" for number in range(46))]},
        {"sample_type": ["mock", "extraction blank", None, *["stool"] * 45]},
        {"Sample_or_Control": ["Control Sample"] * 2 + ["True Sample"] * 46},
        {"control": ["extraction", "pcr", *[None] * 46]},
        {"is.neg": [True] * 2 + [False] * 46},
    ],
)
def test_controls_in_a_real_group_are_left_out_by_the_clause_offered(simulate, read, columns):
    inputs = simulate(group=GROUP, **columns)
    with pytest.raises(DesignError, match=r"blanks or mocks.*remove-contaminants") as refusal:
        read(inputs)
    assert set(read(inputs, **refusal.value.options).left_out.index) == set(inputs[1].index[:2])
    assert read(inputs, ignore=["id" if "ids" in columns else next(iter(columns))]).left_out.empty


@pytest.mark.parametrize(
    "columns",
    [
        {"group": np.repeat(["mock", "virus"], 24), "ids": [f"{'mock' * (n < 5)}{n}" for n in range(48)]},
        {"group": ["blank"] * 3 + ["control", "case", "case"] * 15, "kind": ["blank"] * 3 + ["stool"] * 45},
        {"group": GROUP, "infection": ["mock", *["flu"] * 5] * 8},
        {"group": GROUP, "x": ["mock", "flu"] * 24},
        {"group": GROUP, "kit": ["ZymoBIOMICS", *["PowerSoil"] * 7] * 6, "race": ["blk", *["other"] * 11] * 4},
    ],
)
def test_treatments_and_groups_of_controls_are_no_hidden_controls(simulate, asked, columns):
    assert asked(simulate(**columns)) == {}


def test_one_refusal_lists_all_faults_in_each_interfaces_words(simulate, read):
    cage = np.arange(96) // 4
    run = np.where((cage < 12) ^ (cage % 12 == 0), 1, 2)
    inputs = simulate(group=cage < 12, cage=cage, kind=["blank", *["gut"] * 95], **{"seq run": run})
    with pytest.raises(DesignError) as caught:
        read(inputs)
    refusal, where = pickle.loads(pickle.dumps(caught.value)), "IFNULL([kind], '') NOT IN ('blank')"
    assert f"where={where!r}, subject='cage', covariates=['seq run']" in str(refusal)
    typed = refusal.worded("command line").split("give:")[1].split("\n")[0]
    assert shlex.split(typed) == ["--p-where", where, "--p-subject", "cage", "--p-covariates", "seq run"]
    assert '"subject": cage\n"covariates": seq run' in refusal.worded("galaxy")


def test_a_model_is_checked_for_what_it_tests(simulate):
    _, data = simulate(group=GROUP, run=RUN, y=np.random.default_rng(0).normal(size=48), age=np.arange(48) % 7)
    with pytest.raises(DesignError, match="model, after a semicolon:  y ~ run"):
        fit_latent_model(data, "y ~ group + age")
    for model, tested in [("y ~ group + age; y ~ run", None), ("y ~ group + age", ["age"])]:
        assert len(fit_latent_model(data, model, hypotheses=tested, n_resamples=0).hypotheses)


def test_the_measures_of_association_are_those_of_an_analysis_of_variance():
    rng = np.random.default_rng(0)
    values = rng.normal(size=48) + rng.normal(size=12)[CAGE]
    expected, indicators = stats.f_oneway(*values.reshape(12, 4)).pvalue, pd.get_dummies(CAGE).to_numpy(float)
    correlation = 1 - values.reshape(12, 4).var(axis=1, ddof=1).mean() / values.var(ddof=1)
    assert intraclass_correlation(CAGE, values[:, None]) == pytest.approx((correlation, expected))
    assert chance_of_imbalance(indicators, values[:, None], np.empty((48, 0)), np.arange(48)) == pytest.approx(expected)
    by_cage = stats.ttest_ind(*values.reshape(2, 6, 4).mean(axis=2)).pvalue
    means = values.reshape(12, 4).mean(axis=1)[CAGE, None]
    assert chance_of_imbalance((GROUP == "a")[:, None] * 1.0, means, np.empty((48, 0)), CAGE) == pytest.approx(by_cage)


def test_sets_that_do_not_differ_are_taken_to_be_alike_at_the_stated_rate():
    rng, strata = np.random.default_rng(0), np.arange(48) // 24
    profiles = rng.normal(size=(100, 48, 30)) + 5 * strata[:, None] + CAGE[:, None]
    assert 3 <= sum(are_alike(CAGE, strata, each, CAGE[:, None], 0.1) for each in profiles) <= 18


def test_blocks_as_a_covariate_leave_the_plots_unheeded(simulate, asked):
    blocks = np.tile(np.arange(24) // 4, 2)
    plots = simulate(alike=CAGE, group=GROUP, block=blocks)
    assert asked(plots, covariates=["block"]) == {"subject": "block", "covariates": ()}
    assert asked(plots, covariates=["block"], independent=True) == {}
    assert asked(simulate(alike=blocks, group=GROUP, block=blocks), covariates=["block"]) == {}


@pytest.mark.parametrize("name", ["cohort", "Study_name", "experiment no"])
def test_cohorts_are_batches_if_they_cut_across_the_groups_unevenly(simulate, asked, name):
    assert asked(simulate(group=GROUP, **{name: RUN})) == {"covariates": (name,)}
    assert asked(simulate(group=GROUP, **{name: np.arange(48) % 2})) == {}
    assert asked(simulate(group=GROUP, **{name: np.repeat(["healthy", "mild", "severe"], [24, 12, 12])})) == {}
    assert asked(simulate(group=np.repeat(list("abc"), 16), **{name: np.repeat(["healthy", "ill"], [16, 32])})) == {}


def test_a_model_with_blocks_is_asked_for_them_too():
    rng, blocks = np.random.default_rng(0), np.tile(np.arange(24) // 4, 2)
    data = pd.DataFrame({"y": 3 * rng.normal(size=12)[CAGE] + rng.normal(size=48), "group": GROUP, "block": blocks})
    with pytest.raises(DesignError) as refusal:
        fit_latent_model(data, "y ~ group + block", hypotheses="y ~ group")
    assert refusal.value.options == {"subject": "block"}


def test_runs_are_checked_even_if_there_are_as_many_as_subjects(simulate, asked):
    site, rng = np.arange(48) // 6, np.random.default_rng(0)
    apart = np.where(site < 4, rng.integers(0, 4, 48), rng.integers(3, 8, 48))
    assert asked(simulate(group=GROUP, site=site, run=apart), subject="site") == {"covariates": ("run",)}
    mixed = (simulate(group=GROUP, site=site, run=rng.integers(0, 8, 48)) for _ in range(40))
    assert sum(bool(asked(inputs, subject="site")) for inputs in mixed) <= 2
