"""Simulate samples from a model's own prior, analyse them, and see where the truth falls."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from q2_dbotu.richness.draws import draw_indices, rank_of_truth
from q2_dbotu.richness.models.dirichlet import DirichletPosterior
from q2_dbotu.richness.models.laws import RATES, laws
from q2_dbotu.richness.models.mixture import Components, MixturePosterior
from q2_dbotu.richness.models.model import RichnessModel
from q2_dbotu.richness.models.posterior import Posterior
from q2_dbotu.richness.models.rare_counts import RareCountsPosterior, growth
from q2_dbotu.richness.models.shared_prior import SharedPrior
from q2_dbotu.richness.pipeline import NO_CUTOFF
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.settings import DIRICHLET, MIXTURE, RARE_COUNTS

QUANTITIES = ("total", "unseen-share", "new-features")
FURTHER = 3  # l is for this many times a sample's reads
# The simulated samples are small, so that the checks are quick.
_DIRICHLET_BOUND = 400
_DIRICHLET_READS = 300
_SEEN_FEATURES = (30, 300)
_HIGHEST_SCALE = 100.0


@dataclass(frozen=True)
class _Trial:
    posterior: Posterior
    total: float
    unseen_share: float
    new_features: int


def calibrate(model: RichnessModel, n_simulations: int) -> pd.DataFrame:
    """Return the rank of the true n, q and l among the posterior draws, for each simulation."""
    simulate = {DIRICHLET: _dirichlet_trial, MIXTURE: _mixture_trial, RARE_COUNTS: _rare_counts_trial}[model.name]
    rng = np.random.default_rng(model.seed)
    ranks = []
    for _ in range(n_simulations):
        trial = simulate(model, rng)
        posterior = trial.posterior
        ranks.append(
            (
                rank_of_truth(rng, posterior.total, trial.total),
                rank_of_truth(rng, posterior.unseen_share, trial.unseen_share),
                rank_of_truth(rng, posterior.new_features(FURTHER * posterior.sample.reads), trial.new_features),
            )
        )
    return pd.DataFrame(ranks, columns=QUANTITIES)


def _dirichlet_trial(model: RichnessModel, rng: np.random.Generator) -> _Trial:
    total = int(rng.integers(1, _DIRICHLET_BOUND + 1))
    # A gamma variate, through its logarithm, which doesn't underflow at a low concentration.
    log_masses = (
        np.log(rng.gamma(model.concentration + 1, size=total)) - rng.exponential(size=total) / model.concentration
    )
    masses = np.exp(log_masses - log_masses.max())
    counts = rng.multinomial(_DIRICHLET_READS, masses / masses.sum())
    sample = Sample.of(counts)
    posterior = DirichletPosterior(sample, model.concentration, rng, unbias=model.unbias, bound=_DIRICHLET_BOUND)
    return _sequence_further(posterior, total, masses[counts == 0], masses[counts > 0].sum(), rng)


def _mixture_trial(_: RichnessModel, rng: np.random.Generator) -> _Trial:
    parts = Components.from_prior(rng, _HIGHEST_SCALE)
    expected_seen = rng.uniform(*_SEEN_FEATURES)
    counts, rates = parts.draw_seen(rng, rng.poisson(expected_seen), 0)
    unseen = rng.poisson(expected_seen * parts.share * parts.unseen_per_seen)[:, 0]
    unseen_rates = rng.gamma(np.repeat(parts.shape, unseen), np.repeat(parts.unseen_scale, unseen))
    total = np.inf if parts.is_at_prior_edge[0] else counts.size + unseen.sum()
    posterior = MixturePosterior(Sample.of(counts), rng, highest_scale=_HIGHEST_SCALE)
    return _sequence_further(posterior, total, unseen_rates, rates.sum(), rng)


def _rare_counts_trial(_: RichnessModel, rng: np.random.Generator) -> _Trial:
    law = draw_indices(rng, np.log(laws().prior), 1)[0]
    scale = rng.uniform(*_SEEN_FEATURES)
    features = scale * laws().features[law]
    rates = np.repeat(RATES, rng.poisson(features * -np.expm1(-RATES)))
    # Given that a feature was seen, draw the moment of its first read, and then the reads that follow.
    first_read = -np.log1p(rng.random(rates.size) * np.expm1(-rates))
    sample = Sample.of(1 + rng.poisson(np.maximum(rates - first_read, 0)))

    unseen = rng.poisson(features * np.exp(-RATES))
    total = sample.observed + unseen.sum() if np.isfinite(growth(NO_CUTOFF).missing[law]) else np.inf
    mass = rates.sum() + unseen @ RATES
    further = FURTHER * sample.reads
    hits = rng.multinomial(further, np.append(unseen * RATES, rates.sum()) / mass)[:-1]
    new = sum(np.unique(rng.integers(unseen[rate], size=hits[rate])).size for rate in hits.nonzero()[0])
    return _Trial(RareCountsPosterior(sample, _vague_prior(), rng), total, unseen @ RATES / mass, new)


@cache
def _vague_prior() -> SharedPrior:
    return SharedPrior(NO_CUTOFF)


def _sequence_further(
    posterior: Posterior, total: float, unseen_masses: np.ndarray, seen_mass: float, rng: np.random.Generator
) -> _Trial:
    shares = np.append(unseen_masses, seen_mass) / (unseen_masses.sum() + seen_mass)
    further = rng.multinomial(FURTHER * posterior.sample.reads, shares)
    return _Trial(posterior, total, shares[:-1].sum(), np.count_nonzero(further[:-1]))
