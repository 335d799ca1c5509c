import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln, softmax

from q2_dbotu.richness import estimate_richness, fit_richness
from q2_dbotu.richness.models.dirichlet import DirichletPosterior, total_posterior
from q2_dbotu.richness.models.mixture import Components, MixtureLikelihood
from q2_dbotu.richness.sample import Sample

COUNTS = [92, 53, 47, 38, 15, 14, 12, 10, 8, 7, 7, 5, 5, 3, 3, 2, 2, 2, 1, 1, 1, 1, 1, 1]


def plain_posterior(counts, concentration, bound):
    """Evaluate the closed form at every n."""
    totals = np.arange(len(counts), bound + 1)
    orders = gammaln(totals + 1) - gammaln(totals - len(counts) + 1)
    return totals, softmax(orders + gammaln(totals * concentration) - gammaln(totals * concentration + sum(counts)))


@pytest.mark.parametrize("concentration", [0.01, 0.1, 3])
def test_total_and_share_match_the_closed_form(concentration):
    totals, chances = plain_posterior(COUNTS, concentration, 5000)
    posterior = DirichletPosterior(Sample.of(COUNTS), concentration, np.random.default_rng(0))
    assert posterior.total.mean() == pytest.approx(totals @ chances, rel=0.002)
    share = (totals - len(COUNTS)) * concentration / (sum(COUNTS) + totals * concentration)
    assert posterior.unseen_share.mean() == pytest.approx(share @ chances, rel=0.07)


def test_new_features_match_sequencing_the_drawn_communities():
    rng = np.random.default_rng(0)
    posterior = DirichletPosterior(Sample.of(COUNTS), 0.1, rng)
    unseen = posterior.total.astype(int) - len(COUNTS)
    found = [
        np.count_nonzero(rng.multinomial(2000, rng.dirichlet([sum(COUNTS) + 2.4] + [0.1] * n))[1:]) for n in unseen
    ]
    levels = [0.05, 0.5, 0.95]
    assert np.quantile(posterior.new_features(2000), levels) == pytest.approx(np.quantile(found, levels), abs=1)


@pytest.mark.parametrize(("counts", "least"), [(COUNTS, 1000), ([1] * 80 + [2] * 10, 10_000), ([1] * 9 + [5], 100_000)])
def test_the_bound_widens_until_it_cuts_off_under_a_millionth(counts, least):
    _, _, bound = total_posterior(Sample.of(counts), 0.1)
    totals, chances = plain_posterior(counts, 0.1, int(10 * bound))
    assert bound >= least
    assert chances[totals > bound].sum() < 1e-6


def test_an_unbounded_total_gets_no_limit(table_of):
    row = estimate_richness(table_of({"a": [1] * 20 + [2], "b": COUNTS}), model="dirichlet", depth=10).loc["a"]
    assert row[["total", "total-lower", "total-upper"]].isna().all()
    assert "not bounded" in row["note"]
    assert 9 < row["richness"] < 10


def test_unbiasing_takes_the_share_from_forward_simulation():
    rng = np.random.default_rng(0)
    posterior = DirichletPosterior(Sample.of(COUNTS), 0.1, rng, unbias=True)
    communities = [rng.dirichlet(np.full(int(total), 0.1)) for total in posterior.total]
    forward = [shares[rng.multinomial(sum(COUNTS), shares) == 0].sum() for shares in communities]
    assert posterior.unseen_share.mean() == pytest.approx(np.mean(forward), rel=0.06)
    assert posterior.unseen_share.std() > 1.15 * np.std(forward)  # the rescaled Dirichlet adds its own spread


def test_cleaning_deletes_with_the_published_chance():
    sample = Sample.of([1] * 4000 + [3] * 2000)
    cleaned = sample.cleaned(2500, seed=0)
    assert cleaned.features / sample.features == pytest.approx([0.25, 1 - 0.75**3], abs=0.03)
    assert sample.cleaned(10_000, seed=0).observed == sample.observed


def test_prevalences_are_the_dirichlet_posterior(table_of):
    fit = fit_richness(table_of({"a": COUNTS}), model="dirichlet")
    draws = fit.prevalences("a")
    assert (draws.sum(axis="columns") + fit["a"].posterior.unseen_share).to_numpy() == pytest.approx(1)
    expected = np.mean(92.1 / (sum(COUNTS) + 0.1 * fit["a"].posterior.total))
    assert draws["f0"].mean() == pytest.approx(expected, rel=0.01)


def test_prevalences_leave_out_what_cleaning_deleted(table_of):
    fit = fit_richness(table_of({"a": COUNTS}), model="dirichlet", cleaning=50)
    assert fit.prevalences("a").shape[1] == fit.estimates().loc["a", "observed"] < len(COUNTS)
    assert f"of {len(COUNTS)} features" in fit.estimates().loc["a", "note"]


def test_prevalences_need_the_dirichlet_model(table_of):
    with pytest.raises(ValueError, match="need the model 'dirichlet'"):
        fit_richness(table_of({"a": COUNTS})).prevalences("a")


def test_the_mixtures_likelihood_is_that_of_two_truncated_negative_binomials():
    counts, parts = np.array([1, 1, 1, 2, 2, 3, 9, 700]), Components.from_scores(np.eye(5) - 0.3, 1000)
    laws = stats.nbinom(parts.shape[..., None], 1 / (1 + parts.scale[..., None]))
    expected = np.log((parts.share[..., None] * laws.pmf(counts) / laws.sf(0)).sum(axis=0)).sum(axis=1)
    assert MixtureLikelihood(Sample.of(counts)).log(parts) == pytest.approx(expected, rel=1e-5)
