import numpy as np
import pytest

from q2_dbotu.richness import estimate_richness, fit_richness
from q2_dbotu.richness.models.detection import find_detection
from q2_dbotu.richness.sample import Sample


@pytest.fixture(scope="module")
def cells(lognormal_study):
    return np.concatenate(list(lognormal_study(20, 10_000).values()))


def test_complete_counts_are_not_denoised(cells):
    assert not find_detection(Sample.of(cells)).is_denoised


@pytest.mark.parametrize("mean", [3, 10, 15, 60])
def test_an_even_community_without_singletons_is_not_denoised(mean):
    assert not find_detection(Sample.of(np.random.default_rng(0).poisson(mean, 600))).is_denoised


@pytest.mark.parametrize("cut", [2, 3, 8, 25])
def test_a_sharp_cut_off_is_found(cells, cut):
    assert find_detection(Sample.of(cells[cells >= cut])).chances == (0,) * (cut - 1)


def test_a_hump_in_the_counts_is_not_taken_for_gradual_depletion():
    rng = np.random.default_rng(0)
    cells = rng.poisson(np.outer(np.geomspace(1, 30, 20), rng.lognormal(0, 1, 1000)))
    assert find_detection(Sample.of(cells[cells > 1])).reliable_count == 2


def test_singletons_that_slip_through_are_measured(cells):
    slips = np.random.default_rng(0).random(cells.size) < 0.15
    assert find_detection(Sample.of(cells[(cells > 1) | slips])).chances == pytest.approx([0.15], abs=0.03)


def test_gradual_depletion_is_found(cells):
    thresholds = np.random.default_rng(0).integers(2, 10, cells.size)
    assert find_detection(Sample.of(cells[cells >= thresholds])).reliable_count in (8, 9, 10)


def test_predictions_hold_when_the_pipeline_is_rerun_at_other_depths(table_of, lognormal_study):
    rng = np.random.default_rng(1)
    held = {0.25: [], 2: []}
    deepest = lognormal_study(30, 12_000)
    thresholds = rng.integers(2, 10, 1000)
    middle = {name: rng.binomial(counts, 0.5) for name, counts in deepest.items()}
    fit = fit_richness(table_of({name: raw[raw >= thresholds] for name, raw in middle.items()}), credible_level=0.9)
    for name, counts in middle.items():
        for factor, raw in ((0.25, rng.binomial(counts, 0.25)), (2, deepest[name])):
            reported = raw[raw >= thresholds]
            _, lower, upper = fit[name].richness_at(reported.sum())[:, 0]
            held[factor].append(lower <= reported.size <= upper)
    assert min(map(np.mean, held.values())) >= 0.8


def test_the_result_says_what_was_assumed_and_declaring_it_gives_the_same(table_of, lognormal_study):
    table = table_of({name: counts[counts > 2] for name, counts in lognormal_study().items()})
    found, declared = estimate_richness(table), estimate_richness(table, min_reliable_count=3)
    assert found.iloc[0][["min-reliable-count", "detection"]].tolist() == [3, "0,0,1"]
    assert found["note"].str.contains("Recognised as denoised: .* features with fewer than 3 reads").all()
    assert declared["note"].str.contains("Declared denoised").all()
    assert declared.drop(columns="note").equals(found.drop(columns="note"))
    assert not estimate_richness(table, min_reliable_count=1)["note"].str.contains("denoised").any()


def test_rarefied_and_filtered_tables_are_pointed_out(table_of, lognormal_study):
    study = lognormal_study()
    rng = np.random.default_rng(0)
    rarefied = {name: rng.multivariate_hypergeometric(counts, 500) for name, counts in study.items()}
    filtered = {name: counts[sum(study.values()) >= 10] for name, counts in study.items()}
    assert "looks rarefied" in estimate_richness(table_of(rarefied))["note"].iloc[0]
    assert "too high" in estimate_richness(table_of(rarefied), min_reliable_count=9)["note"].iloc[0]
    assert "No feature has under 10 reads" in estimate_richness(table_of(filtered))["note"].iloc[0]
    assert fit_richness(table_of(study)).notes == []


@pytest.mark.parametrize("cut", [40, 100])
def test_a_high_cut_off_gives_estimates_that_hold(table_of, lognormal_study, cut):
    deep = lognormal_study(20, 400_000)
    halves = {name: np.random.default_rng(0).binomial(counts, 0.5) for name, counts in deep.items()}
    fit = fit_richness(
        table_of({name: counts[counts >= cut] for name, counts in halves.items()}), min_reliable_count=cut
    )
    limits = [fit[name].richness_at(counts[counts >= cut].sum())[1:, 0] for name, counts in deep.items()]
    truths = [(counts >= cut).sum() for counts in deep.values()]
    assert np.mean([lower <= truth <= upper for (lower, upper), truth in zip(limits, truths, strict=True)]) >= 0.8


def test_a_cut_off_too_high_to_allow_for_is_pointed_out(table_of, lognormal_study):
    table = table_of({name: counts[counts >= 150] for name, counts in lognormal_study(20, 100_000).items()})
    assert "No count is under 150" in fit_richness(table).notes[-1]


def test_a_filter_on_totals_is_not_taken_for_gradual_depletion(table_of):
    """As in Deblur's output: no singletons, and no feature with under 10 reads in all. Most are in one sample."""
    rng = np.random.default_rng(0)
    means = np.outer(rng.lognormal(1, 1.5, 4000), np.ones(20)) * rng.lognormal(0, 1, (4000, 20))
    is_present = (rng.integers(20, size=(4000, 1)) == np.arange(20)) | (np.arange(4000)[:, None] < 15)
    counts = rng.poisson(means * is_present)
    counts[counts == 1] = 0
    counts = counts[counts.sum(axis=1) >= 10]
    assert find_detection(Sample.of(counts)).reliable_count > 9
    assert (
        fit_richness(table_of({f"s{at}": cells for at, cells in enumerate(counts.T)})).model.detection.reliable_count
        == 2
    )
