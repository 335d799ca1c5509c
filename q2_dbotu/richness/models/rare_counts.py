"""The default model, which fits the rare features alone: only they inform what was missed."""

from functools import cached_property, lru_cache

import numpy as np

from q2_dbotu.richness.draws import N_DRAWS, bounded, count_at_score
from q2_dbotu.richness.measures import FEATURES, LOGS, PAIRS, READS, mean_log_after, terms
from q2_dbotu.richness.models.denoised import NO_ALLOWANCE, Allowance
from q2_dbotu.richness.models.laws import RATES, laws, poisson_chances
from q2_dbotu.richness.models.posterior import Posterior, draw_expected_reads, share_of_reads
from q2_dbotu.richness.models.shared_prior import SharedPrior
from q2_dbotu.richness.pipeline import Cutoff
from q2_dbotu.richness.sample import Sample

# Chosen on held-out reads of bci, global-patterns, lulu and miseq-sop-raw.
_LAW_MISFIT = 0.035  # of the new features
_UNLEARNT_MISFIT = 0.05  # more, where no other samples show which laws suit the study
# By definition, a law bounds the total if this multiple of the effort would find this share of what it says is missing.
_BOUNDING_EFFORT, _BOUNDING_SHARE = 100, 0.8
_EFFORTS = np.exp(12 * np.linspace(0, 1, 41) ** 2)  # the multiples of a sample's sequencing that are tabulated
_UNSEEN = 4  # the row that follows those of the four sums
_SOME_DRAWS = slice(None, None, 20)


class RareCountsPosterior(Posterior):
    """Draws of a law of abundance and of its scale."""

    def __init__(
        self, sample: Sample, prior: SharedPrior, rng: np.random.Generator, allowance: Allowance = NO_ALLOWANCE
    ) -> None:
        super().__init__(sample, rng)
        self._cutoff, self._growth, self._power = prior.cutoff, growth(prior.cutoff), allowance.power
        self._law, self._ends, features, expected = prior.draw(sample, rng)
        luck = rng.gamma(features + 0.5) / (features + 0.5)
        self._scale = luck * (features + 0.5) / expected * sample.reads / draw_expected_reads(sample, luck, rng)
        # Richness that grows as a power of depth has no bound.
        self._missing = np.where(self._power > 0, np.inf, self._scale * self._growth.missing[self._law])
        law_misfit = np.hypot(_LAW_MISFIT, _UNLEARNT_MISFIT * prior.doubt)
        self._gain = allowance.gain * np.exp(law_misfit * rng.standard_normal(N_DRAWS))
        self.unseen_share = self._draw_unseen_share(rng, allowance.gain)

    @cached_property
    def total(self) -> np.ndarray:  # type: ignore[override]
        total = np.full(N_DRAWS, np.inf)
        is_bounded = np.isfinite(self._missing)
        missing = (self._missing * self._gain)[is_bounded]
        total[is_bounded] = self.sample.observed + count_at_score(missing, missing, self._scores[is_bounded])
        return total

    @property
    def unbounded_chance(self) -> float:
        return float(np.isinf(self._missing).mean())

    def expected_sums(self, further_reads: np.ndarray) -> np.ndarray:
        """Return each draw's expectation of the four sums after further reads, with shape (4, depths, draws)."""
        effort = self._effort(further_reads)
        t, reads = effort[:, None], self.sample.reads
        own = self.sample.sums
        gained = self._changes(slice(_UNSEEN), effort) * self._gain
        gained[READS] = t * (reads + gained[READS])
        # At a fixed depth the counts have one degree of freedom less than Poisson counts.
        logs = t * (own[LOGS] - (own[FEATURES] - 1) / 2 + gained[LOGS]) + (own[FEATURES] - 1 + gained[FEATURES]) / 2
        gained[LOGS] = logs + gained[READS] * np.log(t)
        gained[PAIRS] = t * (t * reads - 1) / (reads - 1) * (own[PAIRS] + gained[PAIRS])
        gained[FEATURES] += own[FEATURES]
        return gained

    def replicate(self, rng: np.random.Generator) -> np.ndarray:
        """Simulate the counts in a fitted window. The model says nothing of the others, which stay as they are."""
        draw = rng.integers(N_DRAWS)
        counts = np.arange(1, self._ends[draw] + 1)
        expected = self._scale[draw] * laws().frequencies[self._law[draw], : counts.size] * self._cutoff.chance(counts)
        observed = self.sample.feature_counts()
        return np.append(np.repeat(counts, rng.poisson(expected)), observed[observed > counts[-1]])

    def _draw_unseen_share(self, rng: np.random.Generator, factor: np.ndarray | float) -> np.ndarray:
        self._expected_unseen = mean = np.maximum(self._scale * self._growth.changes[_UNSEEN, 0, self._law], 1e-30)
        size = np.maximum(self._scale * self._growth.unseen_squares[self._law], 1e-30) / mean
        # Where few features are missing, there may be none.
        any_missing = np.maximum(-np.expm1(-self._missing), 1e-30)
        unseen = rng.gamma(mean / size / any_missing, size) * (rng.random(N_DRAWS) < any_missing)
        dropped = self._scale * self._growth.dropped_reads[self._law]
        return share_of_reads(unseen * factor, mean, self.sample.reads + dropped)

    def _most_new(self) -> float:
        """A draw's total and its new features have one score, so the total needn't be drawn to cap them."""
        return np.inf

    def _new_feature_moments(self, further: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = self._changes(FEATURES, self._effort(further.ravel())).reshape(*further.shape[:-1], N_DRAWS) * self._gain
        mean += (self.sample.observed + mean) * np.expm1(self._power * np.log1p(further / self.sample.reads))
        mean = bounded(mean, 0, further)
        return mean, mean * (1 - mean / np.maximum(further, 1))

    def _share_remaining(self, further: np.ndarray) -> np.ndarray:
        later = self._changes(_UNSEEN, self._effort(further.ravel()))
        return (later / self._expected_unseen).reshape(*further.shape[:-1], N_DRAWS)

    def _changes(self, rows: int | slice, effort: np.ndarray) -> np.ndarray:
        """Return rows of `Growth.changes` at each effort, for each draw."""
        place = np.interp(effort, _EFFORTS, np.arange(_EFFORTS.size))
        below = np.minimum(place.astype(int), _EFFORTS.size - 2)
        table = self._growth.changes[rows]
        cells = below[:, None] * table.shape[-1] + self._law
        flat = table.reshape(*table.shape[:-2], -1)
        low, high = flat.take(cells, axis=-1), flat.take(cells + table.shape[-1], axis=-1)
        return (low + (high - low) * (place - below).astype(np.float32)[:, None]) * self._scale

    def _effort(self, further: np.ndarray) -> np.ndarray:
        """Return the multiple of the sample's sequencing that adds `further` reads to the table.

        Deeper sequencing also brings back the reads of features that were cut off, so it takes a little less.
        """
        multiple = 1 + further / self.sample.reads
        if self._cutoff.count == 1:
            return multiple
        return multiple / np.interp(multiple, _EFFORTS * self._yields, self._yields)

    @cached_property
    def _yields(self) -> np.ndarray:
        """The reads in the table for each unit of effort, over the sample's own, at each tabulated effort."""
        law, scale = self._law[_SOME_DRAWS], self._scale[_SOME_DRAWS]
        return 1 + self._growth.changes[READS][:, law] @ scale / scale.size / self.sample.reads


class Growth:
    """What more sequencing would add to a sample under each law, which is the last axis.

    Attributes
    ----------
    changes : ndarray of shape (5, efforts, laws)
        How much the four sums gain, once scaled by the effort so that abundant features add nothing. The last row is
        the reads, at the sample's own effort, that the features not yet reported expect.
    unseen_squares
        The sum of the squares of those features' expected reads, which is the variance of that row.
    dropped_reads, missing
        The reads and the features that the sample lacks. The latter is infinite where it rests on the law's tail alone.
    """

    def __init__(self, cutoff: Cutoff) -> None:
        effort, counts = _EFFORTS[:, None], np.arange(cutoff.count)
        means = effort * RATES
        dropped = poisson_chances(means, counts) @ (terms(counts) * (1 - cutoff.chance(counts))).T
        complete = np.array([-np.expm1(-means), means, means * mean_log_after(means, 0), means**2])
        sums = complete - np.moveaxis(dropped, -1, 0)
        logs = sums[LOGS] - sums[READS] * np.log(effort) - sums[FEATURES] / 2
        scaled = np.array([sums[FEATURES], sums[READS] / effort, logs / effort, sums[PAIRS] / effort**2])
        missed = np.maximum(1 - sums[FEATURES], 0)
        # A law is fitted to low counts, and may be absurd at rates that can't matter.
        features = laws().features.T * (2 * cutoff.count + 10 > RATES[:, None])
        by_rate = np.concatenate([scaled - scaled[:, :1], [RATES * missed]])
        self.changes = (by_rate.reshape(-1, RATES.size) @ features).reshape(5, _EFFORTS.size, -1).astype(np.float32)
        self.unseen_squares = (RATES**2 * missed[0]) @ features
        self.dropped_reads = dropped[0, :, READS] @ features
        missing = missed[0] @ features
        found = self.changes[FEATURES, _EFFORTS.searchsorted(_BOUNDING_EFFORT)]
        self.missing = np.where(found >= _BOUNDING_SHARE * missing, missing, np.inf)


growth = lru_cache(maxsize=4)(Growth)
