"""One sample's estimates, at any depth."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from q2_dbotu.richness.draws import quantiles
from q2_dbotu.richness.interpolation import interpolate_richness, share_lost
from q2_dbotu.richness.models.model import MIN_READS, Model
from q2_dbotu.richness.sample import Sample

UNBOUNDED_ABOVE = 0.05  # chance of an infinite total above which it gets no upper limit
FURTHEST_FORECAST = 100  # multiple of a sample's depth up to which a coverage is sought
_POWERS_SEARCHED = np.linspace(0, 1, 40)
_MULTIPLES_SEARCHED = np.geomspace(1, FURTHEST_FORECAST, 13)


class SampleFit:
    """Each method returns the estimate, the lower limit and the upper limit as rows, with NaN where there is none.

    Attributes
    ----------
    sample : Sample
        The counts as analysed, which is after any cleaning.
    posterior : Posterior or None
        Draws of the total, the unseen share and the new features in further reads.
    """

    def __init__(self, sample: Sample, model: Model, credible_level: float) -> None:
        self.uncleaned = sample
        self.sample = model.clean(sample)
        self.model = model
        self.posterior = model.posterior(self.sample)
        self._level = credible_level

    def richness_at(self, depths: ArrayLike) -> np.ndarray:
        """Return the features that the sample would show at each depth."""
        depths = np.atleast_1d(depths)
        richness = np.full((3, depths.size), np.nan)
        within = depths <= self.sample.reads
        if within.any() and self.sample.reads >= MIN_READS:
            richness[:, within] = interpolate_richness(self.sample, self.model.detection, depths[within], self._level)
        if self.posterior and not within.all():
            new = self.posterior.new_features(depths[~within] - self.sample.reads)
            richness[:, ~within] = self.sample.observed + quantiles(new, self._level)
        return richness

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
            shares[:, within] += share_lost(self.sample, self.model.detection, depths[within])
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
        return float(np.isinf(self.posterior.total).mean()) if self.posterior else np.nan

    def total(self, depth: int) -> np.ndarray:
        """Return the features in the whole community, leaving out what the data don't bound."""
        if not self.posterior:
            return np.full(3, np.nan)
        median, lower, upper = quantiles(self.posterior.total, self._level)
        if np.isinf(median):
            # What is left is that the total is at least the richness at any depth.
            furthest = max(depth, self.sample.reads * self.model.detection.validated_extrapolation)
            return np.array([np.nan, self.richness_at(furthest)[1, 0], np.nan])
        is_bounded = self.unbounded_chance <= UNBOUNDED_ABOVE and np.isfinite(upper)
        return np.array([median, lower, upper if is_bounded else np.nan])

    def is_beyond_validation(self, depth: int) -> bool:
        return bool(self.posterior) and depth > self.sample.reads * self.model.detection.validated_extrapolation

    @property
    def is_mostly_singletons(self) -> bool:
        return self.sample.singletons > max(self.sample.observed / 2, 1)
