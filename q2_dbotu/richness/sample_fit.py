"""One sample's estimates, at any depth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from q2_dbotu.richness.draws import N_DRAWS, bounded, by_draw, count_at_score, normal_scores, quantiles
from q2_dbotu.richness.hill import MEASURES, log_hill_spread
from q2_dbotu.richness.interpolation import Interpolation
from q2_dbotu.richness.models.floor import Margin
from q2_dbotu.richness.models.misfit import Misfit
from q2_dbotu.richness.models.model import MIN_READS, Model
from q2_dbotu.richness.models.rare_counts import RareCountsPosterior
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.sums import FEATURES, log_hill_numbers

UNBOUNDED_ABOVE = 0.05  # chance of an infinite total above which it gets no upper limit
FURTHEST_FORECAST = 100  # multiple of a sample's depth up to which a coverage is sought
_POWERS_SEARCHED = np.linspace(0, 1, 25)
_MULTIPLES_SEARCHED = np.geomspace(1, FURTHEST_FORECAST, 8)


@dataclass(frozen=True)
class Diversity:
    """A sample's `MEASURES` at some depths.

    Attributes
    ----------
    expected : ndarray of shape (measures, depths)
        The estimates, where they are not the medians of the draws.
    draws : ndarray of shape (measures, depths, draws)
        What a table's samples have in common, such as how much was dropped, has one value in a given draw of them all.
    """

    expected: np.ndarray
    draws: np.ndarray

    @classmethod
    def unknown(cls, n_depths: int, n_measures: int = len(MEASURES)) -> "Diversity":
        return cls(np.full((n_measures, n_depths), np.nan), np.full((n_measures, n_depths, N_DRAWS), np.nan))

    def summary(self, credible_level: float) -> np.ndarray:
        """Return the estimate and its two limits, with shape (measures, 3, depths)."""
        median, lower, upper = quantiles(self.draws, credible_level)
        estimate = np.where(np.isnan(self.expected), median, self.expected)
        summary = np.stack([estimate, np.minimum(lower, estimate), np.maximum(upper, estimate)], axis=1)
        # No Hill number exceeds one of a lower order, but from a few reads their separate estimates might.
        return np.minimum.accumulate(summary).round(6)


class SampleFit:
    """Methods return the estimate, the lower limit and the upper limit as rows, with NaN where there is none.

    Attributes
    ----------
    sample : Sample
        The counts as analysed, which is after any cleaning.
    posterior : Posterior or None
        Draws of the total, the unseen share and the new features in further reads.
    """

    def __init__(self, sample: Sample, model: Model, credible_level: float, margin: Margin | None = None) -> None:
        self.uncleaned = sample
        self.sample = model.clean(sample)
        self.model = model
        self.posterior = model.posterior(self.sample, margin)
        self._margin = margin
        self._interpolation = Interpolation(self.sample, model.detection, margin)
        self._level = credible_level
        self._gains: dict[int, np.ndarray] = {}

    def richness_at(self, depths: ArrayLike) -> np.ndarray:
        """Return the features that the sample would show at each depth."""
        return self.at_depths(depths, with_hill_numbers=False).summary(self._level)[0]

    def diversity_at(self, depths: ArrayLike) -> np.ndarray:
        """Return richness and the Hill numbers of orders 1 and 2 at each depth, with shape (3, 3, depths)."""
        return self.at_depths(depths).summary(self._level)

    def at_depths(self, depths: ArrayLike, *, with_hill_numbers: bool = True) -> Diversity:
        depths = np.atleast_1d(depths).astype(float)
        result = Diversity.unknown(depths.size, len(MEASURES) if with_hill_numbers else 1)
        if self.sample.reads < MIN_READS:
            return result
        within = depths <= self.sample.reads
        if within.any():
            result.expected[:, within], result.draws[:, within] = self._interpolate(depths[within], with_hill_numbers)
        if self.posterior and not within.all():
            further = depths[~within] - self.sample.reads
            result.draws[0, ~within] = self.sample.observed + self.posterior.new_features(further)
            if with_hill_numbers and isinstance(self.posterior, RareCountsPosterior):
                sums = self.posterior.expected_sums(further)
                hill_numbers = self._draw_hill_numbers(log_hill_numbers(sums), sums[FEATURES], depths[~within])
                result.draws[1:, ~within] = hill_numbers
        return result

    def at_coverage(self, coverage: float) -> tuple[float, Diversity]:
        """Return the depth at which the sample reaches a coverage, and its diversity there, with that depth's doubt."""
        depths = self.depth_for(coverage)
        if not (self.posterior and np.isfinite(depths[0])):
            return np.nan, Diversity.unknown(1)
        nearby = self.at_depths(np.minimum(depths, FURTHEST_FORECAST * self.sample.reads))
        estimates = nearby.summary(self._level)[:, 0]
        # A draw in which more is unseen needs more reads.
        order = [1, 0, 2]
        ratios = estimates[:, order] / estimates[:, :1]
        factors = np.array([np.interp(self.posterior.unseen_share, self.unseen_share[order], row) for row in ratios])
        return float(depths[0]), Diversity(estimates[:, :1], np.maximum(nearby.draws[:, :1] * factors[:, None], 1))

    @cached_property
    def unseen_share(self) -> np.ndarray:
        """The share of the community that belongs to features not in the sample."""
        return quantiles(self.posterior.unseen_share, self._level) if self.posterior else np.full(3, np.nan)

    def unseen_share_at(self, depths: ArrayLike) -> np.ndarray:
        """Return the share of the community that belongs to features unseen at each depth. Coverage is 1 less this."""
        depths = np.atleast_1d(depths)
        if not self.posterior:
            return np.full((3, depths.size), np.nan)
        within = depths < self.sample.reads
        shares = self.unseen_share[:, None].repeat(depths.size, axis=1)
        if within.any():
            shares[:, within] += self._interpolation.share_lost(depths[within])
        if (beyond := depths > self.sample.reads).any():
            later = self.posterior.unseen_share_after(depths[beyond] - self.sample.reads)
            shares[:, beyond] = quantiles(later, self._level)
        return np.minimum(shares, 1)

    def depth_for(self, coverage: float) -> np.ndarray:
        """Return the reads at which coverage is reached; infinite if that takes over 100 times the sample's depth."""
        if not self.posterior:
            return np.full(3, np.nan)
        reads = self.sample.reads
        is_reached = self.unseen_share <= 1 - coverage
        fewer = reads**_POWERS_SEARCHED if is_reached.any() else reads
        more = reads if is_reached.all() else reads * _MULTIPLES_SEARCHED
        depths = np.unique(np.append(fewer, more).round())
        # Both axes are logarithmic, in which the curves are nearly straight.
        seen = np.maximum.accumulate(-np.log(np.maximum(self.unseen_share_at(depths), 1e-300)), axis=1)
        needed = [np.interp(-np.log1p(-coverage), row, np.log(depths), right=np.inf) for row in seen]
        return np.exp(needed).round()

    @cached_property
    def unbounded_chance(self) -> float:
        return self.posterior.unbounded_chance if self.posterior else np.nan

    def total(self, depth: float, richness: np.ndarray) -> np.ndarray:
        """Return the features in the whole community, where the data bound them, given the richness at some depth."""
        if not self.posterior:
            return np.full(3, np.nan)
        furthest = self.model.validated_extrapolation
        is_default = isinstance(self.posterior, RareCountsPosterior)
        # The richness at a validated depth is a lower limit that doesn't rest on the form of the tail.
        if is_default and self.unbounded_chance > min(UNBOUNDED_ABOVE, (1 - self._level) / 2):
            return np.array([np.nan, self.sample.observed + self.gain_at(furthest)[1], np.nan])
        median, lower, upper = quantiles(self.posterior.total, self._level)
        if is_default or np.isinf(median):
            is_further = not is_default and depth > furthest * self.sample.reads
            lower = min(lower, richness[1] if is_further else self.sample.observed + self.gain_at(furthest)[1])
        is_bounded = self.unbounded_chance <= UNBOUNDED_ABOVE and np.isfinite(upper)
        is_withheld = np.isinf(median) or (is_default and not is_bounded)
        return np.array([np.nan if is_withheld else median, lower, upper if is_bounded else np.nan])

    def gain_at(self, multiple: int) -> np.ndarray:
        """Return the new features that a multiple of the sample's reads would show."""
        if not self.posterior:
            return np.full(3, np.nan)
        if multiple not in self._gains:
            new = self.posterior.new_features((multiple - 1) * self.sample.reads)
            self._gains[multiple] = quantiles(new, self._level)
        return self._gains[multiple]

    def _interpolate(self, depths: np.ndarray, with_hill_numbers: bool) -> tuple[np.ndarray, np.ndarray]:
        observed, detection = self.sample.observed, self.model.detection
        sums, kept, variance = self._interpolation.expected(depths)
        # Reads that are in the table belong to some feature.
        fewest, most = np.minimum(depths, 1)[:, None], np.minimum(depths, observed)[:, None]
        means = bounded(sums[FEATURES] * kept[FEATURES], fewest, most)
        log_hill = bounded(log_hill_numbers(sums * kept), 0, np.log(np.maximum(means, 1)))[: 2 * with_hill_numbers]
        lost = observed - means
        if detection.denoised_chance or self._margin:
            curves = by_draw(detection.curve_of_scenario)
            modelled, filtered = lost[:, curves], (sums[FEATURES] * (1 - kept[FEATURES]))[:, curves]
            # The misfit scales the odds that a feature is lost, so no more can be than there are.
            lost = np.maximum(modelled * self._misfit.loss + filtered * (self._misfit.floor - 1), 0)
            lost *= observed / (observed - modelled + lost + 1e-9)
            variance = variance[:, curves] + filtered * kept[FEATURES]
            own = log_hill_numbers(self.sample.sums)[: len(log_hill), None, None]
            log_hill = np.maximum(own + (log_hill[..., curves] - own) * (lost + 1e-9) / (modelled + 1e-9), 0)
        expected = np.concatenate([[bounded(observed - lost, fewest, most)], np.exp(log_hill)]).mean(axis=-1)
        richness = bounded(observed - count_at_score(lost, variance, self._scores[0]), fewest, most)
        if not with_hill_numbers:
            return expected, richness[None]
        return expected, np.concatenate([[richness], self._draw_hill_numbers(log_hill, observed - lost, depths)])

    def _draw_hill_numbers(self, log_hill: np.ndarray, richness: np.ndarray, depths: np.ndarray) -> np.ndarray:
        log_hill = log_hill + log_hill_spread(self.sample, np.maximum(depths, 1))[..., None] * self._scores[1]
        if self.model.detection.denoised_chance:
            log_hill += self._misfit.reassigned * np.log(np.maximum(richness, 1) / self.sample.observed)
        return np.exp(bounded(log_hill, 0, np.log(np.maximum(depths, 1))[:, None]))

    @cached_property
    def _scores(self) -> tuple[np.ndarray, np.ndarray]:
        """Normal scores for the richness of a subset of the reads, and for the Hill numbers."""
        scores = normal_scores(self.sample.generator(self.model.seed, "subsets"))
        return scores, scores[::-1]

    @cached_property
    def _misfit(self) -> Misfit:
        if isinstance(self.posterior, RareCountsPosterior):
            return self.posterior.misfit
        rng = self.sample.generator(self.model.seed, "misfit")
        return Misfit(self.model.detection, self._margin, rng)
