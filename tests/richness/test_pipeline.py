"""Denoisers, filters and rarefying: telling them apart, and predicting what they would report at another depth."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag

from q2_dbotu.richness import compare_richness, estimate_richness, facts, fit_richness
from q2_dbotu.richness.pipeline import Cutoff, Kind


def denoised(counts):
    """Give each cell a threshold of its own, which is the same at every depth."""
    level = np.random.default_rng(5).random(counts.shape)
    return counts * (counts > 1) * (level < 1 / (1 + (7 / counts.clip(1)) ** 2))


def pseudo_pooled(counts):
    """Features that two samples report alone are then reported wherever they have a read."""
    return np.where(np.count_nonzero(denoised(counts), axis=0) > 1, counts, denoised(counts))


def on_totals(counts):
    return counts * (counts.sum(axis=0) >= 10)


def on_prevalence(counts):
    return counts * (np.count_nonzero(counts, axis=0) >= 4)


def at_share_of_study(counts):
    return counts * (counts.sum(axis=0) >= counts.sum() / 1000)


def at_share_of_sample(counts):
    return counts * (counts >= counts.sum(axis=1, keepdims=True) / 1000)


def as_deblur(counts):
    return on_totals(counts * (counts > 1))


def cut_at(least):
    return lambda counts: counts * (counts >= least)


def in_every_sample(counts):
    return counts * counts.all(axis=0)


def rarefied(counts, reads=None):
    rng = np.random.default_rng(0)
    return np.array([rng.multivariate_hypergeometric(row, reads or counts.sum(axis=1).min()) for row in counts])


@pytest.fixture(scope="module")
def study(shared_study):
    """Sixteen samples of about 40,000 reads, and of a half and a quarter of those."""
    rng, deep = np.random.default_rng(1), shared_study(16, 40_000)
    half = rng.binomial(deep, 0.5)
    return {1: deep, 0.5: half, 0.25: rng.binomial(half, 0.5)}


@pytest.fixture(scope="module")
def mixed(study):
    return np.vstack([study[0.25][:8], study[1][8:]])


@pytest.fixture(scope="module")
def predict(table_of, measures_of):
    def scores(given, other):
        """Return the share of intervals that held and the median estimate over the truth, for each measure."""
        fit = fit_richness(table_of(given), credible_level=0.9)
        limits = [fit[f"s{at}"].diversity_at(row.sum())[..., 0].T for at, row in enumerate(other)]
        estimate, lower, upper = np.stack(limits, axis=1)
        truth = measures_of(other).round(6)
        return ((lower <= truth) & (truth <= upper)).mean(axis=0), np.median(estimate / truth, axis=0)

    return scores


@pytest.mark.parametrize(
    ("pipeline", "kind", "count", "drops_features"),
    [
        (np.asarray, Kind.COMPLETE, 1, False),
        (rarefied, Kind.COMPLETE, 1, False),
        (on_totals, Kind.POOLED, 1, False),
        (on_prevalence, Kind.POOLED, 1, False),
        (pseudo_pooled, Kind.POOLED, 1, True),
        (denoised, Kind.DENOISED, 1, True),
        (lambda counts: on_totals(denoised(counts)), Kind.DENOISED, 1, True),
        (as_deblur, Kind.CUT, 2, True),
        (cut_at(3), Kind.CUT, 3, True),
        (cut_at(25), Kind.CUT, 25, True),
        (at_share_of_sample, Kind.SHARE, 1, True),
        (lambda counts: rarefied(denoised(counts)[8:]), Kind.RAREFIED, 1, False),
        (lambda counts: in_every_sample(counts[:4]), Kind.CORE, 1, False),
    ],
)
def test_pipelines_are_told_apart(table_of, mixed, pipeline, kind, count, drops_features):
    found = fit_richness(table_of(pipeline(mixed))).model.pipeline
    assert (found.kind, found.cutoff.count, found.drops_features) == (kind, count, drops_features)


@pytest.mark.parametrize("mean", [3, 10, 15, 60])
def test_an_even_community_without_singletons_is_complete(table_of, mean):
    assert fit_richness(table_of(np.random.default_rng(0).poisson(mean, (1, 600)))).facts == []


@pytest.mark.parametrize("seed", range(3))
def test_a_full_table_of_an_uneven_community_is_complete(table_of, seed):
    rng = np.random.default_rng(seed)
    fit = fit_richness(table_of(rng.poisson(rng.lognormal(0, 1, (12, 150)) * np.repeat([80, 240], 6)[:, None])))
    assert fit.facts == []
    assert fit.estimates()["richness"].between(148, 151).all()


def test_common_features_with_stray_singletons_are_not_denoised(table_of):
    rng = np.random.default_rng(0)
    common = rng.poisson(rng.lognormal(4, 1.3, 45), (10, 45))
    row = estimate_richness(table_of(np.hstack([common, np.eye(10).repeat(95, axis=1)]))).iloc[0]
    assert row[["pipeline", "denoised-probability"]].tolist() == ["complete", 0]


def test_a_gradual_start_is_not_a_cut_but_a_step_after_strays_is(table_of):
    def kind(lowest):
        counts = np.append(np.repeat([2, 3, 4, 5, 6, 7], lowest), np.geomspace(8, 10**5, 960).round())
        rows = np.array_split(np.random.default_rng(0).permutation(counts), 10)
        return fit_richness(table_of(block_diag(*rows))).model.pipeline.kind

    assert kind([3, 4, 15, 15, 15, 15]) is Kind.CUT
    assert kind([3, 6, 16, 15, 15, 15]) is Kind.DENOISED


def test_singletons_that_slip_through_are_measured(table_of, mixed):
    slips = np.random.default_rng(0).random(mixed.shape) < 0.15
    cutoff = fit_richness(table_of(mixed * ((mixed > 1) | slips))).model.pipeline.cutoff
    assert cutoff == Cutoff(2, pytest.approx(0.15, abs=0.03))


@pytest.mark.parametrize("pipeline", [denoised, cut_at(2), cut_at(10), at_share_of_sample])
@pytest.mark.parametrize(("start", "end"), [(1, 0.25), (0.5, 1)])
def test_predictions_hold_when_the_pipeline_is_rerun(study, predict, pipeline, start, end):
    # Three samples keep another depth, which tells a cut at a share from one at a count.
    given, other = (np.vstack([study[0.25][:3], study[part][3:]]) for part in (start, end))
    held, ratio = predict(pipeline(given), pipeline(other))
    assert held[0] >= 0.8
    assert ratio[0] == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("pipeline", [on_totals, on_prevalence, at_share_of_study])
def test_after_a_filter_on_the_study_the_estimate_is_of_the_same_features(study, predict, pipeline):
    kept = pipeline(study[0.5]).any(axis=0)
    for part in (0.25, 1):
        held, ratio = predict(study[0.5] * kept, study[part] * kept)
        assert held.min() >= 0.75
        assert ratio == pytest.approx(1, abs=0.06)


def test_at_equal_depths_the_interval_holds_for_a_cut_at_a_count_and_at_a_share(study, predict):
    deep = rarefied(study[1], 30_000)
    half = rarefied(deep, 15_000)
    for pipeline in (cut_at(30), at_share_of_sample):
        assert predict(pipeline(deep), pipeline(half))[0][0] >= 0.8


def test_a_cut_at_a_share_that_leaves_no_trace_in_a_shallow_denoised_table_is_allowed_for(table_of, study, predict):
    shallow = np.random.default_rng(0).binomial(study[0.25], 0.15)
    given = at_share_of_sample(denoised(shallow))
    assert "A cut at about 0.1" in estimate_richness(table_of(given))["note"].iloc[0]
    for pipeline in (np.asarray, at_share_of_sample):
        assert predict(given, pipeline(denoised(study[0.25])))[0][0] >= 0.8


def test_a_cut_at_a_count_is_not_taken_for_a_share_because_depths_are_alike(table_of):
    """The least counts agree a little better as shares, as can happen by chance."""
    least = np.array([10] * 9 + [11, 12, 12, 13, 14, 18, 19])
    rare = (least[:, None] * [1, 1.1, 1.3, 1.8, 2.5, 3.5, 6]).round()
    counts = np.column_stack([rare, (1000 * (least / 10) ** 0.3).round() - rare.sum(axis=1)])
    pipeline = fit_richness(
        table_of(np.hstack([counts * (np.arange(16) % 2 == half)[:, None] for half in (0, 1)]))
    ).model.pipeline
    assert (pipeline.kind, pipeline.share) == (Kind.CUT, pytest.approx(0.01, rel=0.1))


def test_a_cut_may_hide_a_rich_community_that_a_denoiser_had_thinned(predict):
    rng = np.random.default_rng(0)
    deep = rng.poisson(rng.lognormal(0, 1, (12, 900)) * np.geomspace(2, 4, 12)[:, None])
    given, other = (cut_at(10)(denoised(each)) for each in (rng.binomial(deep, 0.5), deep))
    multiples = other.sum(axis=1) / given.sum(axis=1)
    order = multiples.argsort()
    assert predict(given[order], other[order][: np.count_nonzero(multiples <= 4)])[0].min() >= 0.8


@pytest.mark.parametrize("share", [0.001, 0.005])
def test_hill_numbers_hold_when_a_samples_own_reads_decide_what_passes_a_filter(predict, share):
    def keep(counts):
        return counts * (counts.sum(axis=0) >= share * counts.sum())

    rng = np.random.default_rng(0)
    abundances = rng.lognormal(0, 1.5, 600) * rng.lognormal(0, 2, (30, 600))
    deep = rng.multinomial(rng.integers(20_000, 60_000, 30), abundances / abundances.sum(axis=1, keepdims=True))
    half = rng.binomial(deep, 0.5)
    truth = np.vstack([keep(np.where(row[:, None], deep, half))[row] for row in np.eye(30, dtype=bool)])
    assert predict(keep(half), truth)[0][1:].min() >= 0.8


def test_in_a_poor_denoised_sample_one_feature_can_move_the_hill_numbers_far(table_of):
    """With twice the reads, a denoiser tells over a quarter of the commonest feature's reads from the rest."""
    counts = np.array([700, 300, 150, 60, 30, 14, 7, 5, 3])
    sample = fit_richness(table_of({"a": counts}), min_reliable_count=2, credible_level=0.9)["a"]
    shares = np.array([500, 200, *counts[1:]]) / counts.sum()
    assert sample.diversity_at(2 * counts.sum())[1, 2, 0] > np.exp(-shares @ np.log(shares))


def test_under_a_harsh_filter_on_the_study_a_samples_reads_decide_which_features_pass(predict):
    def keep(counts):
        return counts * (counts.sum(axis=0) >= counts.sum() / 100)

    rng = np.random.default_rng(1)
    deep = rng.poisson(rng.lognormal(4, 1.2, 150) * rng.lognormal(0, 0.3, (16, 150)))
    given = rng.binomial(deep, 0.25)
    truth = np.vstack([keep(np.where(row[:, None], deep, given))[row] for row in np.eye(16, dtype=bool)])
    assert (np.count_nonzero(truth, axis=1) != np.count_nonzero(keep(given), axis=1)).mean() > 0.5
    assert predict(keep(given), truth)[0].min() >= 0.85


def test_a_denoised_table_with_leaked_reads_still_grows_as_one(predict):
    def leaky(counts):
        return counts + np.random.default_rng(1).poisson(np.count_nonzero(counts, axis=0) / 150, counts.shape)

    rng = np.random.default_rng(0)
    deep = rng.poisson(rng.lognormal(1, 1.5, 900) * rng.lognormal(0, 1, (12, 900)))
    given, other = (leaky(each * denoised(each // 2).astype(bool)) for each in (rng.binomial(deep, 0.25), deep))
    held, ratio = predict(given, other)
    assert held[0] >= 0.8
    assert ratio[0] == pytest.approx(1, abs=0.3)


def test_a_cut_at_a_share_is_seen_when_it_took_reads_from_the_deep_samples_alone(table_of):
    rng = np.random.default_rng(0)
    abundances = rng.lognormal(0, 2, 1000) * rng.lognormal(0, 1, (16, 1000))
    counts = rng.multinomial(np.geomspace(200, 3000, 16).astype(int), abundances / abundances.sum(axis=1)[:, None])
    kinds = [fit_richness(table_of(each)).model.pipeline.kind for each in (counts, at_share_of_sample(counts))]
    assert kinds == [Kind.COMPLETE, Kind.SHARE]


def test_a_high_cut_that_could_be_of_either_kind_is_estimated_midway(table_of, study):
    table = table_of(cut_at(30)(rarefied(study[1], 30_000)))
    unsure, declared = (estimate_richness(table, depth=8000, min_reliable_count=count) for count in (None, 30))
    midway = np.sqrt(declared["richness"] * declared["observed"])
    assert unsure["richness"].to_numpy() == pytest.approx(midway, rel=0.05)
    assert "set min_reliable_count to 30" in unsure["note"].iloc[0]


def test_rarefying_after_a_denoiser_makes_no_difference_between_groups_of_unequal_depth(table_of, mixed):
    counts = rarefied(denoised(mixed))
    assert np.count_nonzero(counts[8:]) > 1.4 * np.count_nonzero(counts[:8])
    table = table_of(counts)
    metadata = pd.DataFrame({"site": np.repeat(["a", "b"], 8)}, table.ids())
    tests = compare_richness(table, metadata, "site", n_resamples=199)
    assert tests["p-adjusted"].min() > 0.05
    assert tests["upper"][0] < 5 * tests["estimate"][0]
    assert facts.HiddenDepths() in fit_richness(table).facts


def test_rarefied_samples_that_lack_features_at_random_hide_no_depths(table_of):
    rng = np.random.default_rng(0)
    abundances = rng.lognormal(0, 1.2, 300) * (rng.random((16, 300)) < np.repeat([0.4, 0.9], 8)[:, None])
    counts = rng.multinomial(6000, abundances / abundances.sum(axis=1, keepdims=True))
    pipeline = fit_richness(table_of(counts)).model.pipeline
    assert (pipeline.kind, pipeline.hides_depths) == (Kind.RAREFIED, False)


def test_a_real_difference_is_still_found_after_denoising_and_rarefying(table_of, study):
    counts = denoised(study[1])
    counts[:8, 1:] *= np.arange(1, counts.shape[1]) % 2
    counts[:, 0] += denoised(study[1]).sum(axis=1) - counts.sum(axis=1)
    table = table_of(rarefied(counts))
    metadata = pd.DataFrame({"site": np.repeat(["a", "b"], 8)}, table.ids())
    assert compare_richness(table, metadata, "site", n_resamples=199)["p-adjusted"][0] <= 0.05


def test_a_denoised_samples_richness_is_a_power_of_depth_with_an_error_that_the_run_shares(table_of, study):
    fit = fit_richness(table_of(denoised(study[1])), depth=8000, credible_level=0.9)
    sample = fit["s0"]
    reads, observed = sample.sample.reads, sample.sample.observed
    powers = np.log(sample.richness_at([reads / 4, 4 * reads]) / observed) / np.log([1 / 4, 4])
    assert powers[0, 0] == pytest.approx(powers[0, 1], abs=0.04)
    assert np.abs(powers[1:] - powers[0]) == pytest.approx(1.645 * 0.14, rel=0.15)
    assert np.corrcoef(fit.measured(["s0", "s1"]).errors[:, 0])[0, 1] > 0.85


def test_a_denoised_samples_hill_numbers_follow_its_richness_as_closely_as_it_is_even(table_of, study):
    sample = fit_richness(table_of(denoised(study[1])))["s0"]
    fewer, own = sample.diversity_at([0.98 * sample.sample.reads, sample.sample.reads])[:, 0].T
    changes = np.log(fewer / own)
    assert changes / changes[0] == pytest.approx(own / own[0], rel=0.02)


def test_a_denoised_samples_unseen_share_is_that_of_the_features_that_more_reads_find(table_of, study):
    given, deep = denoised(study[0.25]), denoised(study[1])
    fit = fit_richness(table_of(given))
    shares = [fit[f"s{at}"].unseen_share_at([row.sum(), 4 * row.sum()])[0] for at, row in enumerate(given)]
    found = (deep * (given == 0)).sum(axis=1) / deep.sum(axis=1)
    assert np.median(-np.diff(shares)[:, 0] / found) == pytest.approx(1, abs=0.5)


def test_a_denoised_table_that_was_then_cut_loses_more_than_the_cut_explains(table_of, study, predict):
    given, other = (cut_at(5)(denoised(np.vstack([study[0.25][:3], study[part][3:]]))) for part in (1, 0.25))
    assert fit_richness(table_of(given)).model.pipeline.kind is Kind.CUT
    assert predict(given, other)[1][0] == pytest.approx(1, abs=0.08)


def test_stray_singletons_hardly_move_a_denoised_table(table_of, shared_study):
    counts = denoised(shared_study(12, 3000))
    with_strays = np.hstack([counts, np.eye(12, 5, dtype=int)])
    for depth in (800, 6000):
        before, after = (estimate_richness(table_of(rows), depth=depth)["richness"] for rows in (counts, with_strays))
        assert (after / before).median() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("pipeline", [denoised, on_totals, on_prevalence, at_share_of_study, at_share_of_sample])
def test_depth_alone_makes_no_difference_between_groups(table_of, mixed, pipeline):
    table = table_of(pipeline(mixed))
    metadata = pd.DataFrame({"site": np.repeat(["a", "b"], 8)}, table.ids())
    assert compare_richness(table, metadata, "site", n_resamples=199)["p-adjusted"].min() > 0.05


def test_a_comparison_after_a_cut_of_a_few_reads_is_refused(table_of, mixed):
    table = table_of(at_share_of_sample(np.random.default_rng(0).binomial(mixed, 0.25)))
    metadata = pd.DataFrame({"site": np.repeat(["a", "b"], 8)}, table.ids())
    with pytest.raises(ValueError, match=r"samples can't be compared.*Use the table from before that filter"):
        compare_richness(table, metadata, "site")


@pytest.mark.parametrize(
    "pipeline", [cut_at(150), lambda counts: rarefied(denoised(counts), counts.sum() // 22), in_every_sample]
)
def test_a_table_that_hides_what_was_missed_goes_down_in_depth_and_not_up(table_of, study, predict, pipeline):
    deep, half = (study[part][:4] if pipeline is in_every_sample else study[part] for part in (1, 0.5))
    given = pipeline(deep)
    is_rarefied = len(set(given.sum(axis=1))) == 1
    assert predict(given, rarefied(given, given[0].sum() // 2) if is_rarefied else pipeline(half))[0][0] >= 0.75
    fit = fit_richness(table_of(given))
    assert fit.estimates()["richness"].notna().all()
    assert fit.facts[0] == facts.NothingOfUnseen(fit.model.pipeline)
    beyond = estimate_richness(table_of(given), depth=10**5)
    assert beyond.filter(regex="richness|hill|unseen|total").isna().all(axis=None)
    assert beyond["note"].str.contains("use the table from before").all()
    with pytest.raises(ValueError, match="Compare them at one depth, or use the table from before"):
        estimate_richness(table_of(given), coverage=0.9)


def test_the_result_says_what_was_assumed(table_of, mixed):
    table = table_of(cut_at(3)(mixed))
    row = estimate_richness(table).iloc[0]
    assert row[["pipeline", "min-reliable-count", "detection", "denoised-probability"]].tolist() == [
        "cut",
        3,
        "0,0,1",
        1,
    ]
    assert "each sample's features with under 3 reads" in row["note"]
    assert fit_richness(table, min_reliable_count=1).facts == []
