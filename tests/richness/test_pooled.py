from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from q2_dbotu.richness import estimate_richness, pooled_richness

LIMITS = ["richness-lower", "richness-upper"]


@pytest.mark.parametrize("n_samples", [1, 3, 7, 11, 12])
def test_interpolation_is_over_all_subsets_of_the_samples(table_of, shared_study, n_samples):
    counts = shared_study(12, 300)
    held = [counts[list(subset)].any(axis=0).sum() for subset in combinations(range(12), n_samples)]
    row = pooled_richness(table_of(counts), n_samples=n_samples, credible_level=0.9).loc["all"]
    assert row["richness"] == pytest.approx(np.mean(held))
    width = np.ptp(np.quantile(held, [0.05, 0.95])) if n_samples == 1 else 3.29 * np.std(held)
    assert row["richness-upper"] - row["richness-lower"] == pytest.approx(width, rel=0.15, abs=1)


def test_intervals_hold_for_samples_held_out(table_of, shared_study):
    held = []
    for seed in range(30):
        counts = shared_study(20, 500, seed)
        lower, upper = pooled_richness(table_of(counts[:10]), credible_level=0.9).loc["all", LIMITS]
        held.append(lower <= counts.any(axis=0).sum() <= upper)
    assert np.mean(held) >= 0.8


def test_intervals_hold_where_a_few_samples_bring_most_of_the_features(table_of):
    rng, held = np.random.default_rng(0), []
    for _ in range(40):
        own = rng.lognormal(3, 1, 40).astype(int) + 1
        counts = np.hstack([np.repeat(np.eye(40), own, axis=1), rng.random((40, 100)) < 0.3])
        lower, upper = pooled_richness(table_of(counts[:20]), credible_level=0.9).loc["all", LIMITS]
        held.append(lower <= counts.any(axis=0).sum() <= upper)
    assert np.mean(held) >= 0.75


def test_the_limits_for_one_sample_lie_among_the_samples(table_of):
    sizes = [20, 22, 25, 30, 30, 35, 40, 300, 400]
    row = pooled_richness(table_of({f"s{at}": [1] * size for at, size in enumerate(sizes)}), n_samples=1).loc["all"]
    assert row["richness-lower"] == 20
    assert 300 <= row["richness-upper"] <= 400


def test_groups_are_compared_at_twice_the_smallest(table_of, shared_study):
    counts = shared_study(12, 300)
    counts[11] = 0
    table = table_of(counts)
    metadata = pd.DataFrame({"site": [*"aaaabbbbbc", "not applicable", "b"]}, table.ids())
    result = pooled_richness(table, metadata, "site")
    assert result["samples"].to_dict() == {"all": 11, "a": 4, "b": 5, "c": 1}
    assert set(result["n-samples"]) == {8}
    assert result.loc["a"].equals(pooled_richness(table_of(counts[:4])).loc["all"])
    assert result.loc["c", ["richness", *LIMITS]].isna().all()


def test_a_group_named_all_keeps_its_row(table_of, shared_study):
    table = table_of(shared_study(4, 300))
    metadata = pd.DataFrame({"diet": ["all", "all", "none", "none"]}, table.ids())
    assert pooled_richness(table, metadata, "diet")["samples"].to_dict() == {"all samples": 4, "all": 2, "none": 2}


def test_only_presence_counts_and_order_does_not(table_of, shared_study):
    counts = shared_study(8, 300)
    presence = table_of(counts[::-1, ::-1] > 0)
    pd.testing.assert_frame_equal(pooled_richness(presence), pooled_richness(table_of(counts)))
    with pytest.raises(ValueError, match="Every count in the table is 0 or 1"):
        estimate_richness(presence)


@pytest.mark.parametrize("counts", [np.ones((6, 9)), np.eye(5), np.ones((2, 1)), np.eye(2)])
def test_awkward_tables_get_ordered_limits(table_of, counts):
    row = pooled_richness(table_of(counts)).loc["all"]
    assert row["observed"] <= row["richness-lower"] <= row["richness"] <= row["richness-upper"] < 100


@pytest.mark.parametrize(
    ("settings", "message"), [({"group": "site"}, "no metadata"), ({"n_samples": 0}, "n_samples must be")]
)
def test_bad_settings_are_named(table_of, settings, message):
    with pytest.raises(ValueError, match=message):
        pooled_richness(table_of(np.eye(3)), **settings)
