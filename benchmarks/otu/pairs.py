"""Simulated pairs of an OTU and a candidate, and how often each test splits them."""

import itertools
from dataclasses import dataclass

import numpy as np

from q2_dbotu.otu.distribution import Criterion, judge, new_criterion
from q2_dbotu.otu.distribution.pair import Pair
from q2_dbotu.otu.settings import Settings
from q2_dbotu.sequences.numba_import import numba

ONE_EDIT = 0.004  # in 250 nt
_CELLS_AT_ONCE = 500_000
_FIRST_BATCH = 10


@dataclass(frozen=True)
class Scenario:
    """A candidate with `ratio` times its OTU's reads: an error, or an organism with a profile of its own."""

    samples: int
    reads: int
    ratio: float = 0.01
    distance: float = ONE_EDIT
    spread: float = 1.2  # σ of the log-normal profiles
    occupancy: float = 0.3
    dominance: float = 1.0  # one sample is this many times deeper
    error_cv: float = 0.0
    is_error: bool = True

    def draw(self, rng: np.random.Generator, trials: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the counts of OTUs and of their candidates, trials × samples, for eligible pairs only."""
        profiles = self._profiles(rng, trials)
        otus = rng.poisson(profiles * self.reads / self.ratio)
        if not self.is_error:
            return otus, rng.multinomial(self.reads, self._profiles(rng, trials))
        if self.error_cv:
            profiles *= rng.gamma(self.error_cv**-2, self.error_cv**2, profiles.shape)
        errors = rng.poisson(profiles * self.reads)
        is_eligible = errors.any(axis=1) & (otus.sum(axis=1) > Settings.abund_crit * errors.sum(axis=1))
        return otus[is_eligible], errors[is_eligible]

    def _profiles(self, rng: np.random.Generator, trials: int) -> np.ndarray:
        shape = trials, self.samples
        occupied = np.arange(self.samples) < max(2, self.occupancy * self.samples)
        is_present = rng.permuted(np.broadcast_to(occupied, shape), axis=1)
        profiles = rng.lognormal(0, self.spread, shape) * is_present
        profiles[:, 0] *= self.dominance
        return profiles / profiles.sum(axis=1, keepdims=True)


def documented_cv(ratio: float, distance: float) -> float:
    """Return the variation that docs/methods/otu-calling.md promises to tolerate."""
    return max(0.1, (1 + (ratio * (100 + (1000 * distance) ** 2)) ** 2) ** -0.5)


def error_scenarios(is_varying: bool, max_samples: int) -> list[Scenario]:
    grid = itertools.product(
        [samples for samples in (2, 5, 30, 200, 1000) if samples <= max_samples],
        (2, 10, 100, 3000, 100_000),
        ((0.005, ONE_EDIT), (0.06, ONE_EDIT), (0.002, 0.03)),
        ((0.0, 1.0), (1.8, 0.3), (0.0, 1.0, 50_000.0)),
    )
    return [
        Scenario(samples, reads, *kind, *profile, error_cv=documented_cv(*kind) * is_varying)
        for samples, reads, kind, profile in grid
    ]


def split_rate(scenario: Scenario, test: str, trials: int, rng: np.random.Generator, enough: int) -> float:
    """Return the share of pairs that the test keeps apart at its defaults, stopping after `enough` of those."""
    criterion = new_criterion(Settings(test=test), scenario.samples, stop=np.zeros(1, bool))
    split = tested = 0
    while tested < trials and split < enough:
        batch = min(max(_FIRST_BATCH, tested), trials - tested + _FIRST_BATCH, _CELLS_AT_ONCE // scenario.samples)
        otus, candidates = scenario.draw(rng, batch)
        split += _count_splits(otus, candidates, scenario.distance, criterion)
        tested += len(otus)
    return split / tested


@numba.njit
def _count_splits(otus: np.ndarray, candidates: np.ndarray, distance: float, criterion: Criterion) -> int:
    splits = 0
    for trial in range(len(otus)):
        otu, candidate = otus[trial], candidates[trial]
        pair = Pair(candidate[candidate > 0], otu[candidate > 0], otu[otu > 0], candidate.sum(), otu.sum(), distance)
        splits += not judge(pair, criterion, True)[0]
    return splits
