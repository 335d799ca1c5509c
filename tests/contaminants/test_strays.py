"""Cross-talk, from the table alone."""

import numpy as np
import pytest
import scipy.sparse
from scipy import stats

from q2_dbotu.contaminants.constants import Constants
from q2_dbotu.contaminants.libraries import Libraries
from q2_dbotu.contaminants.strays import _own_chances, _presence, _supplies
from q2_dbotu.reports.contaminants.prose import summary


def with_cross_talk(own, rate, rng):
    return own + rng.poisson(rate * np.outer(own.sum(axis=1), own.sum(axis=0)) / own.sum())


def habitats(rng, n_samples=24, depths=20000):
    """Four habitats with 30 features each, and none in common."""
    shares = rng.lognormal(rng.normal(0, 1, (120, 1)), 0.7, (120, n_samples))
    shares *= np.arange(120)[:, None] % 4 == np.arange(n_samples) % 4
    return rng.poisson(depths * shares / shares.sum(axis=0))


@pytest.mark.parametrize("seed", range(3))
def test_a_community_of_twenty_beside_rich_samples_keeps_about_twenty(study, seed):
    rng = np.random.default_rng(seed)
    shares = np.zeros((320, 20))
    shares[:20, 0], shares[20:, 1:] = 1, rng.lognormal(rng.normal(0, 2, (300, 1)), 1, (300, 19))
    counts = with_cross_talk(rng.poisson(10000 * shares / shares.sum(axis=0)), 0.01, rng)
    kept = study(counts).kept()
    assert np.count_nonzero(counts[:, 0]) > 45
    assert kept[:20, 0].all() and np.count_nonzero(kept[:, 0]) <= 24
    assert kept[20:, 1:].sum() > 0.999 * counts[20:, 1:].sum()


@pytest.mark.parametrize("rate", [0.001, 0.01])
def test_the_rate_is_recovered_and_the_strays_go_at_any_depth(study, rate):
    rng = np.random.default_rng(0)
    own = habitats(rng, depths=np.geomspace(3000, 100000, 24))
    mixed = study(with_cross_talk(own, rate, rng))
    kept = mixed.kept()
    assert mixed.clean().samples["cross-talk-rate"].to_numpy() == pytest.approx(rate, rel=0.15)
    assert np.count_nonzero(kept[own == 0]) < 0.1 * np.count_nonzero(mixed.counts[own == 0])
    assert np.mean(kept[own > 0] > 0) > 0.99


def test_a_table_without_cross_talk_keeps_even_its_single_reads(study):
    counts = habitats(np.random.default_rng(0), depths=500)
    assert (counts == 1).sum() > 20
    assert (study(counts).kept() == counts).all()


def test_one_sample_that_took_more_strays_gets_a_rate_of_its_own(study):
    rng = np.random.default_rng(0)
    own = habitats(rng)
    counts = with_cross_talk(own, np.where(np.arange(24) == 0, 0.018, 0.0005), rng)
    assert study(counts).kept()[own[:, 0] == 0, 0].sum() < 0.2 * counts[own[:, 0] == 0, 0].sum()


def test_reads_stray_only_within_their_run(study):
    rng = np.random.default_rng(0)
    leaky, tight = with_cross_talk(habitats(rng), 0.01, rng), habitats(rng)
    counts = np.block([[leaky, 0 * tight], [0 * leaky, tight]])
    loudest = leaky.sum(axis=1).argmax()
    counts[loudest, 30] = 2
    runs = ["leaky"] * 24 + ["tight"] * 24
    rates = study(counts).clean(run=runs).samples["cross-talk-rate"]
    assert rates.iloc[[0, -1]].tolist() == [pytest.approx(0.01, rel=0.15), pytest.approx(0, abs=1e-5)]
    assert study(counts).kept(run=runs)[loudest, 30] == 2


def test_mixing_beyond_the_limit_is_reported(study):
    rng = np.random.default_rng(0)
    cleaning = study(with_cross_talk(habitats(rng), 0.04, rng)).clean()
    assert set(cleaning.samples["cross-talk-rate"]) == {0.02}
    assert "estimated at 2% or more." in summary(cleaning.evidence)[2]


def test_a_count_is_judged_by_a_logistic_law_about_the_other_samples(study):
    table = study(np.array([[10, 100, 1000], [9990, 9900, 9000]])).table
    cells = Libraries.of(table.matrix_data, np.zeros(3, bool), np.zeros(3, int), np.full(3, np.nan))
    centre = (np.log(0.01) + np.log(0.1) + 0.3 * np.log(cells.share).mean()) / 2.3
    law = stats.logistic(centre, 2.5 / stats.logistic.std())
    of_count, of_any = _own_chances(cells, np.log(cells.share), np.ones(6), 2.5)
    assert of_count[0] == pytest.approx(law.cdf(np.log(0.00105)) - law.cdf(np.log(0.00095)))
    assert of_any[0] == pytest.approx(law.sf(np.log(0.00005)))


def test_strays_come_from_the_rest_of_the_run_in_proportion_to_depth(study):
    table = study(np.array([[10, 50, 7], [90, 250, 0]])).table
    supply, whole = _supplies(Libraries.of(table.matrix_data, np.zeros(3, bool), np.array([0, 0, 1]), np.zeros(3)))
    assert supply == pytest.approx([50 / 4, 10 * 3 / 4, 0, 250 / 4, 90 * 3 / 4])
    assert whole == pytest.approx([300 / 4, 100 * 3 / 4, 0])


def test_samples_of_one_community_lose_nothing_and_show_no_rate(study):
    rng = np.random.default_rng(0)
    shares = rng.lognormal(rng.normal(0, 1.5, (100, 1)), 0.8, (100, 30))
    cleaning = study(rng.poisson(5000 * shares / shares.sum(axis=0))).clean()
    assert cleaning.samples["cross-talk-rate"].isna().all() and cleaning.removed.is_empty()


def test_the_low_counts_of_variable_features_dont_pass_for_cross_talk(study):
    rng = np.random.default_rng(0)
    shares = rng.lognormal(rng.normal(0, 1.5, (100, 1)), 2, (100, 30))
    variable = study(rng.poisson(2000 * shares / shares.sum(axis=0)))
    assert variable.clean().removed.nnz < 0.005 * np.count_nonzero(variable.counts)


def test_very_variable_features_sequenced_deeply_keep_their_low_counts(study):
    rng = np.random.default_rng(0)
    shares = rng.lognormal(rng.normal(0, 1.5, (300, 1)), 2.5, (300, 40))
    variable = study(rng.poisson(50000 * shares / shares.sum(axis=0)))
    assert variable.clean().removed.nnz < 0.02 * np.count_nonzero(variable.counts)


@pytest.mark.parametrize(("n_held", "expected"), [(50, 0.5), (10, 0.03)])
def test_presence_falls_with_a_samples_share_of_the_usual_features_and_faster_under_a_third(n_held, expected):
    counts = np.ones((100, 50))
    counts[n_held:, 0] = 0
    study = Libraries.of(scipy.sparse.csr_matrix(counts), np.zeros(50, bool), np.zeros(50, int), np.zeros(50))
    certain = np.ones(len(study.reads))
    assert _presence(study, certain, certain, Constants())[0] == pytest.approx(expected, rel=0.1)
