"""Downey's model: prevalences are symmetric Dirichlet, and the number of features is uniform up to a bound."""

import numpy as np
from scipy.special import betaln, gammaln

from q2_dbotu.richness.draws import (
    N_DRAWS,
    count_at_score,
    draw_indices,
    draw_seen_features,
    normal_scores,
    relative_weights,
)
from q2_dbotu.richness.models.posterior import Posterior
from q2_dbotu.richness.sample import Sample

_FIRST_BOUND = 1000  # Downey (2013). The rest only set the precision
_MAX_CUT_OFF = 1e-6
_LARGEST_TOTAL = 1e18
_GRID = np.linspace(0, 1, 500)
_COARSE_GRID = np.linspace(0, 1, 100)  # enough for an integral, though not to draw from


def bounds_total(sample: Sample) -> bool:
    """Say whether the posterior of n exists without a bound. The likelihood falls as n^(features − reads)."""
    return sample.reads - sample.observed > 1


def total_posterior(
    sample: Sample, concentration: float, bound: float | None = None, grid: np.ndarray = _GRID
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return values of n, the log of the likelihood summed over the values that each stands for, and the bound.

    Unless given, the bound starts at 1,000 and widens tenfold until it cuts off under 1e-6 of the posterior.
    """
    totals, log_mass = _on_grid(sample, concentration, sample.observed, bound or _LARGEST_TOTAL, grid)
    if bound is None:
        mass = relative_weights(log_mass)
        next_totals = np.append(totals[1:], np.inf)
        bound = _FIRST_BOUND
        # Half the allowance is a margin for the coarse grid.
        while bound < _LARGEST_TOTAL and mass[next_totals > bound].sum() > mass.sum() * _MAX_CUT_OFF / 2:
            bound *= 10
    plausible = np.flatnonzero(log_mass > log_mass.max() - 20)
    low, high = totals[max(plausible[0] - 1, 0)], totals[min(plausible[-1] + 1, totals.size - 1)]
    return *_on_grid(sample, concentration, low, min(high, bound), grid), bound


def log_evidence(sample: Sample, concentration: float) -> float:
    """Return the log marginal likelihood of a concentration α, up to a constant, with a flat prior on nα."""
    _, log_mass, _ = total_posterior(sample, concentration, _LARGEST_TOTAL, _COARSE_GRID)
    seen = (gammaln(concentration + sample.counts) - gammaln(concentration)) @ sample.features
    return float(log_mass.max() + np.log(relative_weights(log_mass).sum()) + seen + np.log(concentration))


class DirichletPosterior(Posterior):
    """The exact posterior or, with `unbias`, Downey's rescaling of it to a share simulated from the prior."""

    def __init__(
        self,
        sample: Sample,
        concentration: float,
        rng: np.random.Generator,
        *,
        unbias: bool = False,
        bound: float | None = None,
    ) -> None:
        super().__init__(sample, rng)
        self._concentration = concentration
        totals, log_mass, self.bound = total_posterior(sample, concentration, bound)
        self.total = rng.permutation(totals[draw_indices(rng, log_mass, N_DRAWS)])
        self._unseen = self.total - sample.observed
        # The Dirichlet parameters of the seen features together, and of the unseen ones together.
        self._seen_weight = np.full(N_DRAWS, sample.reads + sample.observed * concentration)
        self._unseen_weight = self._unseen * concentration
        if unbias:
            weight = self._seen_weight + self._unseen_weight
            share = self._simulate_unseen_share(rng) * (self._unseen > 0)
            self._seen_weight, self._unseen_weight = (1 - share) * weight, share * weight
        self.unseen_share = _draw_share(rng, self._unseen_weight, self._seen_weight)

    def prevalences(self, rng: np.random.Generator) -> np.ndarray:
        """Return draws of the seen features' shares of the community, with shape (draws, features), rarest first."""
        parameters = self._concentration + self.sample.feature_counts()
        masses = rng.gamma(np.outer(self._seen_weight, parameters / parameters.sum()))
        return masses / masses.sum(axis=1, keepdims=True) * (1 - self.unseen_share[:, None])

    def replicate(self, rng: np.random.Generator) -> np.ndarray:
        total = self.total[rng.integers(N_DRAWS)]
        scale = self.sample.reads / (total * self._concentration)
        seen = rng.binomial(int(total), -np.expm1(-self._concentration * np.log1p(scale)))
        return draw_seen_features(rng, seen, self._concentration, scale)[0]

    def _simulate_unseen_share(self, rng: np.random.Generator) -> np.ndarray:
        weight = self.total * self._concentration
        moments = _occupancy_moments(self.total, self._concentration, weight, self.sample.reads)
        seen = np.clip(count_at_score(*moments, normal_scores(rng)), 1, self.total)
        return _draw_share(
            rng, (self.total - seen) * self._concentration, self.sample.reads + seen * self._concentration
        )

    def _new_feature_moments(self, further: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _occupancy_moments(self._unseen, *self._unseen_parameters(), further)

    def _share_remaining(self, further: np.ndarray) -> np.ndarray:
        each, weight = self._unseen_parameters()
        return np.exp(_log_chance_missed(each, weight, further)) * weight / (weight + further)

    def _unseen_parameters(self) -> tuple[np.ndarray, np.ndarray]:
        return self._unseen_weight / np.maximum(self._unseen, 1), self._seen_weight + self._unseen_weight


def _on_grid(
    sample: Sample, concentration: float, low: float, high: float, grid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return whole values of n, evenly spaced in the log of the unseen features, and the log likelihood near each."""
    offset = sample.observed - 1
    totals = offset + np.unique(((low - offset) * ((high - offset) / (low - offset)) ** grid).round())
    widths = np.gradient(totals) if totals.size > 1 else 1
    # n!/(n − S)! · Γ(nα)/Γ(nα + N), through beta functions, which stay accurate for huge n.
    log_likelihood = betaln(totals * concentration, sample.reads) - betaln(totals - offset, sample.observed)
    return totals, log_likelihood + np.log(widths)


def _occupancy_moments(
    features: np.ndarray, each: np.ndarray | float, weight: np.ndarray, reads: np.ndarray | int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and variance of how many of `features`, with a Dirichlet parameter `each`, the reads will hit."""
    log_missed = _log_chance_missed(each, weight, reads)
    mean = -features * np.expm1(log_missed)
    # To second order in `each`, this is the log of P(two are missed) / P(one is missed)².
    rest = np.maximum(weight - each - 0.5, 0.5)
    log_pair_ratio = -(each**2) * reads / (rest * (rest + reads))
    covariance = np.exp(2 * log_missed) * np.expm1(log_pair_ratio)
    return mean, mean * np.exp(log_missed) + features * (features - 1) * covariance


def _log_chance_missed(each: np.ndarray | float, weight: np.ndarray, reads: np.ndarray | int) -> np.ndarray:
    """Return log B(a, A − a + reads) / B(a, A − a), by the midpoint rule for the digamma function."""
    return -each * np.log1p(reads / np.maximum(weight - (each + 1) / 2, 1e-3))


def _draw_share(rng: np.random.Generator, part: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """Draw from Beta(part, rest), which is zero where `part` is."""
    mass = rng.gamma(part)
    return mass / (mass + rng.gamma(rest))
