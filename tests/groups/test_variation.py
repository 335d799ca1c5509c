"""The ordination and the groups' spreads, against plain versions on the true abundances."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from q2_dbotu.latent import compare_groups

DEEP = 10_000_000


def centred_logs(truth):
    logs = np.log(truth) - np.log(truth).mean(axis=1, keepdims=True)
    return logs - logs.mean(axis=0)


@pytest.mark.parametrize("n_samples", [20, 120], ids=["exact", "iterative"])
def test_the_ordination_is_the_principal_components_once_covariates_are_taken_out(study, n_samples):
    rng, second, batch = np.random.default_rng(0), np.arange(n_samples) % 2, np.arange(n_samples) // 2 % 2
    logs = rng.normal(0, 0.3, (n_samples, 150)) + np.outer(rng.normal(size=n_samples), rng.normal(0, 0.15, 150))
    logs += np.outer(second, np.resize([0, 0, 1, -1], 150)) + np.outer(batch, rng.normal(size=150))
    table, metadata = study(np.exp(logs), np.where(second, "b", "a"), DEEP)
    metadata["kit"] = np.where(batch, "x", "y")
    results = compare_groups(table, metadata, "group", covariates=["kit"], n_resamples=0)
    plain = centred_logs(np.exp(logs))
    for kit in (0, 1):
        plain[batch == kit] -= plain[batch == kit].mean(axis=0)
    axes, sizes, _ = np.linalg.svd(plain, full_matrices=False)
    for place, (name, values) in enumerate(results.ordination.loc[metadata.index].items()):
        assert abs(values @ axes[:, place]) == pytest.approx(sizes[place], rel=0.02)
        assert results.fit[f"{name}-share"] == pytest.approx(sizes[place] ** 2 / (sizes**2).sum(), rel=0.03)


def test_spreads_are_distances_between_subjects_with_a_jackknifed_t_test(study):
    rng, who = np.random.default_rng(0), np.repeat(np.arange(14), np.resize([1, 2, 3], 14))
    logs = rng.normal(0, 0.5, (14, 200))[who] * np.where(who < 5, 1, 1 + who % 2 / 2)[:, None] + rng.normal(
        0, 0.2, (len(who), 200)
    )
    table, metadata = study(np.exp(logs), np.where(who < 5, "a", "b"), DEEP)
    results = compare_groups(table, metadata.assign(who=who), "group", subject="who", n_resamples=0)
    plain = centred_logs(np.exp(logs))

    def log_spread(subjects):
        pairs = [pair for pair in combinations(np.flatnonzero(np.isin(who, subjects)), 2) if len(set(who[[*pair]])) > 1]
        return np.log(np.mean([((plain[one] - plain[other]) ** 2).sum() for one, other in pairs])) / 2

    groups = np.arange(5), np.arange(5, 14)
    left_out = [np.array([log_spread(group[group != each]) for each in group]) for group in groups]
    variances = np.array([own.var() * len(own) * (len(own) - 1) for own in left_out])  # of one subject
    deviations = np.sqrt(np.maximum(variances, variances @ [4, 8] / 12))
    welch = stats.ttest_ind_from_stats(
        log_spread(groups[0]), deviations[0], 5, log_spread(groups[1]), deviations[1], 9, False
    )
    pair = results.spreads.iloc[0]
    assert (pair["level"], pair["reference"]) == ("b", "a")
    assert np.log(pair["ratio"]) == pytest.approx(log_spread(groups[1]) - log_spread(groups[0]), abs=0.005)
    assert pair["p-bonferroni"] == pytest.approx(welch.pvalue, rel=0.25)


def test_a_deeper_group_does_not_seem_the_tighter(abundances, study):
    depths = np.repeat([300, 30_000], 40)
    results = compare_groups(
        *study(abundances(80, 100, 0.3), np.repeat(["a", "b"], 40), depths), "group", n_resamples=0
    )
    assert results.spreads["ratio"].item() == pytest.approx(1, abs=0.05)
