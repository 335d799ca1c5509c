import biom
import numpy as np
import pytest

from q2_dbotu.groups.facts import Thinned
from q2_dbotu.latent import compare_groups

GROUPS = np.repeat(["deep", "shallow"], 25)
DEPTHS = np.where(GROUPS == "deep", 10_000, 1_500)


def denoised(table):
    """Drop each feature's counts below a limit of 2 to 25 reads."""
    counts = table.matrix_data.toarray()
    limits = np.linspace(2, 25, len(counts))[:, None]
    return biom.Table(counts * (counts >= limits), table.ids("observation"), table.ids())


@pytest.mark.parametrize("seed", range(3))
def test_features_that_a_denoiser_drops_from_a_shallow_group_are_not_findings(abundances, study, found, fact, seed):
    table, metadata = study(abundances(50, 80, seed=seed), GROUPS, DEPTHS, seed)
    results = compare_groups(denoised(table), metadata, "group")
    assert found(results) == []
    assert fact(results, Thinned).with_limits
    limited = results.hypotheses["reporting-limit"].to_numpy() > 1
    true_limits = np.linspace(2, 25, 80)[results.hypotheses["feature-id"].str[1:].astype(int)]
    assert (results.hypotheses["reporting-limit"].to_numpy() >= true_limits)[limited].all()


@pytest.mark.parametrize(("side", "fold"), [("deep", 8), ("shallow", 8), ("shallow", 0)])
def test_real_differences_are_found_in_spite_of_dropout(abundances, study, found, side, fold):
    levels = abundances(50, 80)
    levels[:, 20] *= 0.06 * levels.sum(axis=1).mean() / levels[:, 20].mean() / max(fold, 1)
    levels[side == GROUPS, 20] *= fold
    table, metadata = study(levels, GROUPS, DEPTHS)
    assert found(compare_groups(denoised(table), metadata, "group")) == ["f20"]


def test_a_table_filtered_at_a_high_count_is_recognised(abundances, study, found):
    table, metadata = study(abundances(50, 80), GROUPS, np.where(GROUPS == "deep", 3_000, 1_500))
    filtered = table.transform(lambda counts, *_: counts * (counts >= 20))
    results = compare_groups(filtered, metadata, "group")
    assert found(results) == []
    assert results.hypotheses["reporting-limit"].median() >= 20


def test_there_is_no_limit_where_single_reads_are_reported(abundances, study):
    results = compare_groups(*study(abundances(50, 80) ** 2, GROUPS, DEPTHS), "group", n_resamples=0)
    assert (results.hypotheses["reporting-limit"] == 1).all()


def test_a_feature_that_every_sample_shows_has_no_limit(abundances, study):
    table, metadata = study(abundances(50, 80), GROUPS, DEPTHS)
    tests = compare_groups(denoised(table), metadata, "group", n_resamples=0).hypotheses.set_index("feature-id")
    is_everywhere = (denoised(table).to_dataframe(dense=True) > 0).all(axis=1)[tests.index]
    assert 0 < is_everywhere.mean() < 1
    assert ((tests["reporting-limit"] == 1) == is_everywhere).all()


def test_a_deep_run_that_one_group_lacks_gives_no_findings(abundances, study, found):
    groups, is_deep = np.repeat(["a", "b"], [90, 140]), np.arange(230) >= 140
    table, metadata = study(abundances(230, 80) ** 2, groups, np.where(is_deep, 30_000, 3_000), run=is_deep)
    filtered = table.transform(lambda counts, *_: counts * (counts >= 10))
    assert found(compare_groups(filtered, metadata, "group", covariates=["run"], n_resamples=199)) == []
