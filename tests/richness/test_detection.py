"""Denoisers and filters: recognising them, and predicting what they would report at another depth."""

from dataclasses import replace

import numpy as np
import pytest

from q2_dbotu.richness import estimate_richness, facts, fit_richness
from q2_dbotu.richness.draws import N_SCENARIOS
from q2_dbotu.richness.models.detection import Curve, Detection
from q2_dbotu.richness.models.floor import Floor
from q2_dbotu.richness.models.misfit import Misfit
from q2_dbotu.richness.models.recognition import find_detection
from q2_dbotu.richness.sample import Sample


def denoised(counts, midpoint=6):
    """Give each cell a threshold of its own, which is the same at every depth."""
    level = np.random.default_rng(5).random(counts.shape)
    return counts * (level < Curve(midpoint, 2).chance(counts))


def on_totals(counts, least=10):
    return counts * (counts.sum(axis=0) >= least)


def on_prevalence(counts):
    return counts * ((counts > 0).sum(axis=0) >= 2)


def as_deblur(counts):
    return on_totals(counts * (counts > 1))


@pytest.fixture(scope="module")
def cells(lognormal_study):
    return np.concatenate(list(lognormal_study(20, 10_000).values()))


def test_complete_counts_are_not_denoised(table_of, shared_study):
    assert fit_richness(table_of(shared_study(20, 10_000))).model.detection.denoised_chance == 0


@pytest.mark.parametrize("mean", [3, 10, 15, 60])
def test_an_even_community_without_singletons_is_not_denoised(mean):
    assert not find_detection(Sample.of(np.random.default_rng(0).poisson(mean, 600))).is_denoised


@pytest.mark.parametrize("cut", [2, 3, 8, 25])
def test_a_sharp_cut_off_is_found(cells, cut):
    detection = find_detection(Sample.of(cells[cells >= cut]))
    assert detection.reliable_count == cut
    assert detection.mean_chances[:cut].max() < 0.02


def test_singletons_that_slip_through_are_measured(cells):
    slips = np.random.default_rng(0).random(cells.size) < 0.15
    assert 0.04 <= find_detection(Sample.of(cells[(cells > 1) | slips])).mean_chances[1] <= 0.2


@pytest.mark.parametrize("midpoint", [4, 12])
def test_a_gradual_rise_is_placed(shared_study, midpoint):
    detection = find_detection(Sample.of(denoised(shared_study(20, 30_000), midpoint)))
    assert detection.mean_chances[midpoint] == pytest.approx(0.5, abs=0.17)


@pytest.mark.parametrize(
    "pipeline", [denoised, on_totals, on_prevalence, as_deblur, lambda counts: counts * (counts > 9)]
)
def test_predictions_hold_when_the_pipeline_is_rerun_at_other_depths(table_of, shared_study, pipeline):
    rng = np.random.default_rng(1)
    deepest = shared_study(24, 16_000)
    middle = rng.binomial(deepest, 0.5)
    fit = fit_richness(table_of(pipeline(middle)), credible_level=0.9)
    for other in (pipeline(rng.binomial(middle, 0.25)), pipeline(deepest)):
        estimate, lower, upper = np.hstack([fit[f"s{at}"].richness_at(row.sum()) for at, row in enumerate(other)])
        truth = (other > 0).sum(axis=1)
        assert np.mean((lower <= truth) & (truth <= upper)) >= 0.7  # the samples of one table miss together
        assert np.median(estimate / truth) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("pipeline", "floor", "reliable_count"),
    [
        (np.asarray, None, 1),
        (on_totals, Floor(reads=10), 1),
        (on_prevalence, Floor(samples=2), 1),
        (as_deblur, Floor(reads=10), 2),
    ],
)
def test_a_floor_is_told_from_a_cut_off(table_of, shared_study, pipeline, floor, reliable_count):
    model = fit_richness(table_of(pipeline(shared_study(20, 8000)))).model
    found = model.floor and replace(model.floor, chance=round(model.floor.chance, 1))
    assert (found, model.detection.reliable_count) == (floor, reliable_count)


def test_a_pooling_denoiser_leaves_more_doubt_about_the_hill_numbers():
    alone, pooled = (
        Misfit(Detection((Curve(6, 2, leak),) * N_SCENARIOS), None, np.random.default_rng(0)).reassigned.std()
        for leak in (0, 0.3)
    )
    assert pooled > 1.5 * alone > 0


def test_stray_singletons_hardly_move_a_denoised_table(table_of, shared_study):
    counts = denoised(shared_study(12, 3000))
    with_strays = np.hstack([counts, np.eye(12, 5, dtype=int)])
    for depth in (800, 6000):
        before, after = (estimate_richness(table_of(rows), depth=depth)["richness"] for rows in (counts, with_strays))
        assert (after / before).median() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_a_full_table_of_an_even_community_is_complete(table_of, seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rng.lognormal(0, 1, (12, 150)) * np.repeat([80, 240], 6)[:, None])
    fit = fit_richness(table_of(counts))
    assert fit.facts == []
    assert fit.estimates()["richness"].between(148, 151).all()


def test_the_result_says_what_was_assumed(table_of, lognormal_study):
    table = table_of({name: counts[counts > 2] for name, counts in lognormal_study().items()})
    found, declared = fit_richness(table), fit_richness(table, min_reliable_count=3)
    assert (found.facts, declared.facts) == ([facts.Denoised(3, False)], [facts.Denoised(3, True)])
    row = found.estimates().iloc[0]
    assert row[["min-reliable-count", "detection", "denoised-probability"]].tolist() == [3, "0,0,1", 1]
    assert found.facts[0].sentence() in row["note"]
    assert fit_richness(table, min_reliable_count=1).facts == []


def test_a_rarefied_table_is_pointed_out(table_of, lognormal_study):
    rng = np.random.default_rng(0)
    table = table_of({name: rng.multivariate_hypergeometric(counts, 500) for name, counts in lognormal_study().items()})
    assert fit_richness(table).facts == [facts.LooksRarefied(False)]
    assert facts.LooksRarefied(True) in fit_richness(table, min_reliable_count=9).facts


@pytest.mark.parametrize("cut", [40, 100])
def test_a_high_cut_off_gives_estimates_that_hold(table_of, lognormal_study, cut):
    deep = lognormal_study(20, 400_000)
    halves = {name: np.random.default_rng(0).binomial(counts, 0.5) for name, counts in deep.items()}
    fit = fit_richness(table_of({name: counts[counts >= cut] for name, counts in halves.items()}))
    limits = [fit[name].richness_at(counts[counts >= cut].sum())[1:, 0] for name, counts in deep.items()]
    truths = [(counts >= cut).sum() for counts in deep.values()]
    assert np.mean([lower <= truth <= upper for (lower, upper), truth in zip(limits, truths, strict=True)]) >= 0.8


def test_a_cut_off_too_high_to_allow_for_is_pointed_out(table_of, lognormal_study):
    table = table_of({name: counts[counts >= 150] for name, counts in lognormal_study(20, 100_000).items()})
    assert facts.CutOffTooHigh(150) in fit_richness(table).facts
