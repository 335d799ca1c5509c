"""Absolute abundance, from loads or spike-ins, and tables of proportions."""

import biom
import numpy as np
import pandas as pd
import pytest

from q2_dbotu.groups import facts
from q2_dbotu.latent import compare_groups

GROUPS = np.repeat(["a", "b"], 12)
FALLEN = [f"f{number:02}" for number in range(10, 80)]


@pytest.fixture
def cells():
    """Seventy of eighty taxa fall tenfold."""
    rng = np.random.default_rng(3)
    cells = np.exp(rng.normal(0, 1, 80) + rng.normal(0, 0.5, (24, 80))) * 1e8
    cells[12:, 10:] /= 10
    return cells


def scaled(table, total=1.0, digits=12):
    counts = table.matrix_data.toarray()
    return biom.Table((total * counts / counts.sum(axis=0)).round(digits), table.ids("observation"), table.ids())


def profiled(table):
    """Return proportions that are no multiples of a step, and lack the smallest, as a profiler's do."""
    counts = table.matrix_data.toarray()
    values = counts * (counts >= 3) * np.random.default_rng(0).uniform(0.8, 1.2, counts.shape)
    return scaled(biom.Table(values, table.ids("observation"), table.ids()))


def test_loads_tell_the_taxa_that_fell_from_those_that_stayed(cells, study, found, fact):
    results = compare_groups(*study(cells, GROUPS, cells=cells.sum(axis=1)), "group", load="cells", n_resamples=199)
    estimates = results.hypotheses["estimate"].to_numpy()
    assert found(results) == FALLEN
    assert [estimates[:10].mean(), estimates[10:].mean()] == pytest.approx([0, -np.log2(10)], abs=0.2)
    assert (results.settings["scale"], fact(results, facts.Absolute).column) == ("absolute", "cells")
    assert not results.notes


def test_a_table_scaled_to_cells_needs_its_loads_named_where_they_follow_the_groups(cells, study, found):
    table, metadata = study(cells, GROUPS, cells=(loads := cells.sum(axis=1)), reads=10_000)
    with pytest.raises(ValueError, match=r"totals change \d\.\d-fold with 'group'.*`load`.*`total_reads`"):
        compare_groups(scaled(table, loads, 0), metadata[["group"]], "group")
    assert found(compare_groups(scaled(table, loads, 0), metadata, "group", load="cells", n_resamples=199)) == FALLEN

    relative = found(compare_groups(table, metadata[["group"]], "group", n_resamples=199))
    filtered, unrelated = 1e6 * loads / loads.max(), np.tile([1e9, 1e10], 12)
    for totals, reads in [(loads, "reads"), (filtered, None), (unrelated, None)]:
        results = compare_groups(scaled(table, totals), metadata, "group", total_reads=reads, n_resamples=199)
        assert found(results) == relative


def test_totals_that_fall_within_subjects_are_seen_although_subjects_differ_far_more(cells, study):
    rng, who = np.random.default_rng(0), np.arange(24) % 12
    totals = rng.lognormal(25, 1.5, 12)[who] * np.where(GROUPS == "a", 3, 1)
    table, metadata = study(cells, GROUPS, who=who)
    with pytest.raises(ValueError, match=r"totals change 3\.0-fold"):
        compare_groups(scaled(table, totals), metadata, "group", subject="who")


@pytest.mark.parametrize("start", [0, 60, 2015])
def test_totals_change_with_an_interaction_only_over_the_years_observed(cells, study, start):
    years = np.arange(24) % 4
    table, metadata = study(cells, GROUPS, year=start + years)
    slight, large = (scaled(table, 1e9 * fold ** ((GROUPS == "b") * years / 3)) for fold in (1.1, 3))
    options = {"interaction": "year", "continuous": ["year"], "n_resamples": 0}
    assert compare_groups(slight, metadata, "group", **options).fit["n-samples"] == 24
    with pytest.raises(ValueError, match=r"totals change 3\.0-fold"):
        compare_groups(large, metadata, "group", **options)


def test_totals_that_change_in_one_small_cell_are_quoted_by_that_change(cells, study):
    is_late = np.isin(np.arange(24), [*np.flatnonzero(GROUPS == "a")[:6], *np.flatnonzero(GROUPS == "b")[:3]])
    table, metadata = study(cells, GROUPS, time=np.where(is_late, "second", "first"))
    with pytest.raises(ValueError, match=r"totals change 10\.0-fold"):
        compare_groups(scaled(table, 1e9 * 10.0 ** (is_late & (GROUPS == "b"))), metadata, "group", interaction="time")


def test_only_the_totals_of_the_samples_analysed_can_refuse_a_scaled_table(cells, study):
    table, metadata = study(cells, GROUPS, site=np.tile(["stool", "stool", "mouth"], 8))
    totals = np.where(metadata["site"] == "stool", 1e9, cells.sum(axis=1))
    results = compare_groups(scaled(table, totals), metadata, "group", where="site = 'stool'", n_resamples=0)
    assert results.fit["n-samples"] == 16


def test_spike_ins_say_what_the_totals_of_a_scaled_table_are(cells, study):
    table, metadata = study(spiked := np.column_stack([cells, np.full(24, 1e9)]), GROUPS, 5_000)
    results = compare_groups(scaled(table, spiked.sum(axis=1)), metadata, "group", spike_ins="f80", n_resamples=0)
    assert results.hypotheses["estimate"].iloc[10:].mean() == pytest.approx(-np.log2(10), abs=0.2)


def test_a_placeholder_among_the_loads_is_pointed_out_and_a_groups_low_loads_are_not(cells, study, fact):
    loads = cells.sum(axis=1) / np.where(GROUPS == "b", 1e4, 1)
    loads[3] = 1
    results = compare_groups(*study(cells, GROUPS, cells=loads), "group", load="cells", n_resamples=0)
    assert fact(results, facts.OutlyingLoads).samples == ("s003",)


def test_a_rare_taxon_that_only_becomes_easier_to_see_is_no_finding(cells, study, found):
    cells[:, :10] = np.random.default_rng(0).lognormal(0, 0.3, (24, 10)) * 1e-4 * cells[:12].sum(axis=1).mean()
    inputs = study(cells, GROUPS, 5_000, cells=cells.sum(axis=1))
    assert min(found(compare_groups(*inputs, "group", load="cells", n_resamples=199))) == "f10"


@pytest.mark.parametrize("level", [None, "phylum"])
def test_spike_ins_give_what_the_loads_give_and_are_not_tested(cells, study, found, level):
    table, metadata = study(np.column_stack([cells, np.full((24, 2), 1e8)]), GROUPS, 50_000)
    ids = table.ids("observation")
    taxonomy = pd.Series([f"k__Bacteria; p__{name}" for name in [*ids[:80], "f00", "Added"]], ids)
    options = {"spike_ins": ["f80", "Added"], "taxonomy": taxonomy, "level": level}
    results = compare_groups(table, metadata, "group", n_resamples=199, **options)
    assert [name[-3:] for name in found(results)] == FALLEN
    assert len(results.hypotheses) == 80
    assert results.hypotheses["estimate"].iloc[10:].mean() == pytest.approx(-np.log2(10), abs=0.2)


def test_samples_without_the_spike_in_are_left_out_unless_they_are_many(cells, study):
    spiked = np.column_stack([cells, np.full(24, 1e8)])
    spiked[0, -1] = 0
    results = compare_groups(*study(spiked, GROUPS), "group", spike_ins="f80", n_resamples=0)
    assert results.left_out[["id", "reason"]].to_numpy().tolist() == [["s000", "no reads of the spike-ins"]]
    spiked[:6, -1] = 0
    with pytest.raises(ValueError, match="6 of the 24 samples have no reads of the spike-ins"):
        compare_groups(*study(spiked, GROUPS), "group", spike_ins="f80")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"load": "cells", "spike_ins": ["f00"]}, "Give one of them"),
        ({"load": "cells", "covariates": ["cells"]}, "Give the column one role"),
        ({"load": "logged"}, "like logarithms"),
        ({"load": "log10 copies"}, "like logarithms"),
        ({"load": "added"}, "for every sample"),
        ({"total_reads": "log10 copies"}, "too few for its 80 features"),
        ({"spike_ins": ["f00"], "features": ["f00", "f01"]}, "'f00' is among the `spike_ins`"),
        ({"spike_ins": ["f0O"]}, "no feature 'f0O'"),
    ],
)
def test_mistakes_with_loads_are_named(cells, study, options, message):
    loads = cells.sum(axis=1)
    columns = {"cells": loads, "logged": np.log10(loads), "log10 copies": np.linspace(1, 8, 24), "added": 1e6}
    with pytest.raises(ValueError, match=message):
        compare_groups(*study(cells, GROUPS, **columns), "group", **options)


@pytest.mark.parametrize(("total", "digits"), [(1, 12), (100, 8), (1e6, 0)], ids=["shares", "per cent", "per million"])
@pytest.mark.parametrize("total_reads", ["reads", None])
def test_proportions_of_counts_give_the_result_of_the_counts(abundances, study, fact, total, digits, total_reads):
    depths = np.where(GROUPS == "a", 1_000, 9_000) + 37 * np.arange(24)
    table, metadata = study(abundances(24, 100) ** 2, GROUPS, depths, reads=depths)
    expected = compare_groups(table, metadata[["group"]], "group", n_resamples=19).hypotheses
    metadata = metadata if total_reads else metadata[["group"]]
    results = compare_groups(scaled(table, total, digits), metadata, "group", total_reads=total_reads, n_resamples=19)
    assert results.hypotheses["p-value"].to_numpy() == pytest.approx(expected["p-value"], abs=1e-9 if digits else 0.02)
    assert fact(results, facts.FromProportions) == facts.FromProportions(total_reads, True)


def test_a_profilers_proportions_need_their_reads_only_where_the_depths_differ(abundances, study, found, fact):
    truth = abundances(24, 100) ** 2
    truth[12:, top := truth.sum(axis=0).argsort()[-20]] *= 20
    table, metadata = study(truth, GROUPS, 10_000)
    results = compare_groups(profiled(table), metadata, "group", n_resamples=199)
    assert (found(results), fact(results, facts.FromProportions).are_exact) == ([f"f{top:02}"], False)
    with pytest.raises(ValueError, match="`sampling_depth` can't be applied"):
        compare_groups(profiled(table), metadata, "group", sampling_depth=100)

    depths = np.where(GROUPS == "a", 3_000, 30_000)
    table, metadata = study(truth, GROUPS, depths, reads=1_000 * depths)
    with pytest.raises(ValueError, match=r"smallest shares change \d+\.\d-fold with 'group'.*`total_reads`"):
        compare_groups(profiled(table), metadata[["group"]], "group")
    assert found(compare_groups(profiled(table), metadata, "group", total_reads="reads", n_resamples=199)) == [
        f"f{top:02}"
    ]


def test_the_caution_about_depths_quotes_the_reads_that_were_given(abundances, study, fact):
    depths = np.where(GROUPS == "a", 3_000, 30_000)
    table, metadata = study(abundances(24, 100) ** 2, GROUPS, depths, reads=1_000 * depths)
    results = compare_groups(profiled(table), metadata, "group", total_reads="reads", n_resamples=0)
    assert fact(results, facts.UnevenDepths) == facts.UnevenDepths("a", 3_000_000, "b", 30_000_000)


def test_six_cages_that_happen_to_differ_in_their_totals_are_not_refused(cells, study):
    cages = np.arange(24) // 4
    table, metadata = study(cells, GROUPS, cage=cages)
    totals = 1e9 * np.array([1, 2, 4, 4, 8, 16])[cages]  # a t test of the cages gives p = 0.07
    assert compare_groups(scaled(table, totals), metadata, "group", subject="cage").fit["n-samples"] == 24
