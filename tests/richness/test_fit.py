import biom
import numpy as np
import pandas as pd
import pytest

from q2_dbotu.richness import estimate_richness, facts, fit_richness
from q2_dbotu.richness.settings import MODELS

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

AWKWARD = {
    "no reads": [],
    "one read": [1],
    "two reads": [2],
    "one feature": [5000],
    "only singletons": [1] * 60,
    "no singletons": [2, 2, 3, 4, 6, 9, 30, 200],
    "gaps": [1, 1, 1, 4, 4, 9, 300],
    "rarest seen 35 times": [35, 60, 200, 900],
    "phyla": [48_000, 31_000, 2500, 310, 12, 1],
    "a hundred reads": [50, 20, 10, 5, 3, 3, 2, 2, 1, 1, 1, 1, 1],
    "a hundred million reads": [9 * 10**7, 10**7 - 700, *[1] * 300, *[2] * 110, *[3] * 60],
}


def assert_sound(estimates):
    for name in ("richness", "hill-shannon", "hill-simpson", "unseen-share", "total"):
        assert not (estimates[name] < estimates[f"{name}-lower"]).any()
        assert not (estimates[name] > estimates[f"{name}-upper"]).any()
        assert (estimates.loc[estimates[f"{name}-upper"].isna(), "note"] != "").all()
    assert not (estimates[["richness", "hill-shannon", "hill-simpson"]].diff(axis="columns") > 0).any(axis=None)
    beyond = estimates[estimates["depth"] >= estimates["reads"]]
    assert not (beyond["richness-lower"] < beyond["observed"]).any()
    assert not ((estimates["richness-lower"] < 1) | (estimates["richness-upper"] > estimates["depth"])).any()
    assert not (estimates["total-lower"] < estimates["observed"]).any()
    assert not (estimates["total"] < estimates["richness"]).any()
    assert not ((estimates["unseen-share-lower"] < 0) | (estimates["unseen-share-upper"] > 1)).any()
    assert not np.isinf(estimates.select_dtypes("number")).any(axis=None)


@pytest.mark.parametrize("depth", [None, 1, 100, 10**9])
@pytest.mark.parametrize(
    "settings",
    [
        *({"model": model} for model in MODELS),
        {"min_reliable_count": 9},
        {"model": "dirichlet", "unbias": True, "cleaning": 50},
    ],
    ids=str,
)
def test_awkward_samples_get_a_sound_answer_or_a_note(table_of, settings, depth):
    estimates = estimate_richness(table_of(AWKWARD), depth=depth, **settings)
    assert list(estimates.index) == list(AWKWARD)
    assert_sound(estimates)


def test_a_common_coverage_never_gives_under_one_feature(table_of):
    estimates = estimate_richness(table_of({"a": [3, 1], "b": [3, 1]}), coverage=0.9)
    assert (estimates.filter(regex="(richness|hill-.*)-lower") >= 1).all(axis=None)


def test_only_samples_with_under_two_reads_or_a_hundredth_of_the_depth_go_without(table_of):
    estimates = estimate_richness(table_of(AWKWARD), depth=5000, min_reliable_count=1)
    assert estimates.loc[estimates["richness"].isna(), "note"].str.split(" The total").str[0].to_dict() == {
        "no reads": facts.TooFewReads(0).sentence(),
        "one read": facts.TooFewReads(1).sentence(),
        "two reads": facts.BeyondReach(2500, 100).sentence(),
    }
    assert estimates.loc[["one feature", "rarest seen 35 times"], "richness"].tolist() == [1, 4]


@pytest.mark.parametrize("name", [name for name, counts in AWKWARD.items() if max(counts, default=0) > 1])
def test_an_awkward_sample_can_stand_alone(table_of, name):
    estimates = estimate_richness(table_of({name: AWKWARD[name]}))
    assert_sound(estimates)
    assert estimates.loc[name, ["richness", "richness-lower", "richness-upper"]].tolist() == [len(AWKWARD[name])] * 3


@pytest.mark.parametrize("seed", range(24))
def test_curves_never_fall(table_of, seed):
    rng = np.random.default_rng(seed)
    shares = rng.lognormal(0, rng.uniform(0, 3), rng.integers(1, 800))
    counts = rng.multinomial(int(10 ** rng.uniform(1.5, 5)), shares / shares.sum())
    reliable = rng.choice([1, 2, 9])
    counts = np.append(counts[counts >= rng.integers(min(2, reliable), reliable + 1, counts.size)], 12)
    sample = fit_richness(table_of({"a": counts}), model=MODELS[seed % 3], min_reliable_count=reliable)["a"]
    furthest = sample.model.pipeline.reach * counts.sum()
    depths = np.unique(np.append(np.geomspace(1, furthest, 150), counts.sum() + np.arange(-3, 4)).astype(int))
    assert np.diff(sample.richness_at(depths)).min() >= 0
    assert np.diff(sample.unseen_share_at(depths)).max() <= 1e-9


@pytest.mark.parametrize(
    "settings",
    [*({"model": model} for model in MODELS), {"model": "dirichlet", "concentration": "auto", "cleaning": "auto"}],
    ids=str,
)
def test_the_order_of_samples_and_features_does_not_matter(table_of, lognormal_study, settings):
    table = table_of(lognormal_study(5))
    shuffled = table.sort_order(table.ids()[::-1])
    shuffled = shuffled.sort_order(np.random.default_rng(0).permutation(table.ids("observation")), axis="observation")
    expected = estimate_richness(table, **settings)
    pd.testing.assert_frame_equal(estimate_richness(shuffled, **settings)[::-1], expected, check_exact=True)


def test_the_seed_moves_a_result_only_a_little(table_of, lognormal_study):
    study = lognormal_study()
    first = estimate_richness(table_of(study), depth=9000).loc["s3"]
    reseeded = estimate_richness(table_of(study), depth=9000, random_seed=1).loc["s3"]
    assert reseeded["unseen-share"] != first["unseen-share"]
    assert reseeded["richness"] == pytest.approx(first["richness"], rel=0.01)


@pytest.mark.parametrize(
    ("depths", "reliable", "expected"),
    [
        ([0, 100, 200, 900], 1, 200),
        ([100, 900, 900], 2, 200),
        ([100, *[900] * 9], 2, 900),
        ([20, 30, 40, 50, 9000, 9000], 2, 9000),
        ([1500, 90_000, 90_000], 1, 15_000),
    ],
)
def test_the_common_depth_is_the_median_unless_that_extrapolates_too_far(table_of, depths, reliable, expected):
    table = table_of({f"s{at}": [depth] for at, depth in enumerate(depths)})
    assert fit_richness(table, min_reliable_count=reliable).depth == expected


def test_a_blank_is_listed_and_has_an_estimate_only_at_a_depth_that_the_user_sets(table_of):
    table = table_of({"blank": [3, 2], "a": [900, 100], "b": [1500, 500]})
    fit = fit_richness(table)
    estimates = fit.estimates()
    assert estimates["richness"].isna().tolist() == [True, False, False]
    assert facts.FailedSample(5).sentence() in estimates.loc["blank", "note"]
    assert facts.ManyWithoutEstimate(("blank",), 3) in fit.facts_about(estimates)
    assert estimate_richness(table, depth=40)["richness"].notna().all()


def test_shallow_samples_that_pull_the_default_depth_down_are_pointed_out(table_of):
    table = table_of({"shallow": [1000, 500], "a": [80_000, 10_000], "b": [70_000, 30_000]})
    assert facts.LowDepth(15_000, 90_000) in fit_richness(table, min_reliable_count=1).facts


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"depth": 0}, "depth must be a whole number from 1"),
        ({"depth": 9, "coverage": 0.9}, "one or the other"),
        ({"coverage": 95}, "coverage must lie"),
        ({"depth": 2.5}, "not 2.5"),
        ({"model": "chao1"}, "model can't be 'chao1'. Choose one of 'rare-counts'"),
        ({"credible_level": 95}, "For 95%, write 0.95"),
        ({"random_seed": -1}, "random_seed must be"),
        ({"min_reliable_count": 500}, "from 1 to 100, not 500"),
        ({"model": "dirichlet", "concentration": "best"}, "not 'best'.*write 'auto'"),
        ({"cleaning": 50}, "the model 'rare-counts' has no such setting"),
        ({"model": "dirichlet", "cleaning": 1e-9}, "Cleaning at 1e-09 removed the rest"),
    ],
)
def test_bad_settings_are_named(table_of, settings, message):
    with pytest.raises(ValueError, match=message):
        estimate_richness(table_of({"a": [1, 2, 30]}), **settings)


@pytest.mark.parametrize(("value", "kind"), [(0.5, "fractional"), (-3, "negative")])
def test_bad_counts_are_named(value, kind):
    with pytest.raises(ValueError, match=f"{kind} counts.*'f2'.*'b'"):
        estimate_richness(biom.Table(np.array([[4, 5], [6, value]]), ["f1", "f2"], ["a", "b"]))


def test_a_table_without_a_usable_sample_is_an_error(table_of):
    with pytest.raises(ValueError, match="No sample of the table has the 2 reads"):
        estimate_richness(table_of({"a": [], "b": [1]}))
