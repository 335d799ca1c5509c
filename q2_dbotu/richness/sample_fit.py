"""One sample's estimates, at any depth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from q2_dbotu.richness.draws import N_DRAWS, bounded, count_at_score, normal_scores, quantiles
from q2_dbotu.richness.interpolation import Interpolation
from q2_dbotu.richness.measures import FEATURES, MEASURES, at_other_richness, log_hill_numbers, log_hill_spread
from q2_dbotu.richness.models.denoised import Allowance, DenoisedPosterior, run_scores
from q2_dbotu.richness.models.model import MIN_READS, RichnessModel
from q2_dbotu.richness.models.rare_counts import RareCountsPosterior
from q2_dbotu.richness.phylogeny import PhylogeneticDiversity
from q2_dbotu.richness.pipeline import FEWEST_AT_SHARE, USUAL_CUT, Kind
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.settings import RARE_COUNTS

UNBOUNDED_ABOVE = 0.05  # chance of an infinite total above which it gets no upper limit
_SHARE_DRAWS = 2 * N_DRAWS // 5  # those that take a cut-off for a share, where it could be either
_POWERS_SEARCHED = np.linspace(0, 1, 25)
_STEPS_SEARCHED = np.linspace(0, 1, 8)


@dataclass(frozen=True)
class Diversity:
    """A sample's measures at some depths: the Hill numbers from order 0, which is richness, and then any PD.

    Attributes
    ----------
    expected : ndarray of shape (measures, depths)
        The estimates, where they are not the medians of the draws.
    draws : ndarray of shape (measures, depths, draws)
        An error that a table's samples share has one value in a given draw of them all.
    """

    expected: np.ndarray
    draws: np.ndarray

    @classmethod
    def unknown(cls, n_depths: int, n_measures: int) -> "Diversity":
        return cls(np.full((n_measures, n_depths), np.nan), np.full((n_measures, n_depths, N_DRAWS), np.nan))

    def summary(self, credible_level: float) -> np.ndarray:
        """Return the estimate and its two limits, with shape (measures, 3, depths)."""
        median, lower, upper = quantiles(self.draws, credible_level)
        estimate = np.where(np.isnan(self.expected), median, self.expected)
        summary = np.stack([estimate, np.minimum(lower, estimate), np.maximum(upper, estimate)], axis=1)
        # No Hill number exceeds one of a lower order, but from a few reads their separate estimates might.
        summary[: len(MEASURES)] = np.minimum.accumulate(summary[: len(MEASURES)]).round(6)
        summary[len(MEASURES) :] = summary[len(MEASURES) :].round(10)
        return summary


class SampleFit:
    """Methods return the estimate, the lower limit and the upper limit as rows, with NaN where there is none.

    Attributes
    ----------
    sample : Sample
        The counts as analysed, which is after any cleaning.
    posterior : Posterior or None
        Draws of the total, the unseen share and the new features in further reads.
    """

    def __init__(
        self,
        sample: Sample,
        model: RichnessModel,
        credible_level: float,
        phylogenetic: PhylogeneticDiversity | None = None,
    ) -> None:
        self.uncleaned = sample
        self.sample = model.clean(sample)
        self.model = model
        self.n_measures = len(MEASURES) + (phylogenetic is not None)
        self._allowance = Allowance.of(self.sample, model.pipeline, model.seed)
        self.posterior = model.posterior(self.sample, self._allowance)
        self._interpolation = Interpolation(self.sample, model.pipeline.cutoff)
        self._phylogenetic = phylogenetic
        self._level = credible_level
        self._gains: dict[int, np.ndarray] = {}

    def richness_at(self, depths: ArrayLike) -> np.ndarray:
        """Return the features that the sample would show at each depth."""
        return self.at_depths(depths, richness_only=True).summary(self._level)[0]

    def diversity_at(self, depths: ArrayLike) -> np.ndarray:
        """Return richness, the Hill numbers of orders 1 and 2, and any Faith's PD, with shape (measures, 3, depths)."""
        return self.at_depths(depths).summary(self._level)

    def at_depths(self, depths: ArrayLike, *, richness_only: bool = False) -> Diversity:
        depths = np.atleast_1d(depths).astype(float)
        result = Diversity.unknown(depths.size, 1 if richness_only else self.n_measures)
        pipeline, reads = self.model.pipeline, self.sample.reads
        if reads < MIN_READS:
            return result
        n_hill = min(len(result.draws), len(MEASURES))
        expected, draws = result.expected[:n_hill], result.draws[:n_hill]
        is_in_reach = depths <= pipeline.reach * reads
        within = depths == reads if pipeline.kind is Kind.SHARE else depths <= reads
        if within.any():
            expected[:, within], draws[:, within] = self._interpolate(depths[within], n_hill)
        if self.posterior and (beyond := is_in_reach & ~within).any():
            found = self._extrapolate(depths[beyond], n_hill)
            draws[: len(found), beyond] = found
        least_cut = FEWEST_AT_SHARE if pipeline.kind is Kind.SHARE else 0.5
        is_flat = is_in_reach & (depths != reads) & (pipeline.share * np.minimum(depths, reads) >= least_cut)
        if is_flat.any() and pipeline.kind is not Kind.DENOISED:
            flat = self._at_same_share(depths[is_flat], n_hill)
            if pipeline.kind is Kind.SHARE:
                draws[:, is_flat] = flat
            else:
                at_count = np.where(np.isnan(expected), np.median(draws, axis=-1), expected)[:, is_flat]
                midway = np.sqrt(at_count * np.median(flat, axis=-1))
                expected[:, is_flat] = at_count if pipeline.cutoff.count <= USUAL_CUT else midway
                draws[:, is_flat, :_SHARE_DRAWS] = flat[..., :_SHARE_DRAWS]
        if pipeline.least_total > pipeline.cutoff.count:
            moved = draws[0] * (np.maximum(depths, 1)[:, None] / reads) ** self._allowance.passing
            draws[0] = np.maximum(moved.round(), np.minimum(draws[0], 1))
        if self._phylogenetic and not richness_only:
            self._add_phylogenetic(result, depths, self._phylogenetic)
        return result

    def at_coverage(self, coverage: float) -> tuple[float, Diversity]:
        """Return the depth at which the sample reaches a coverage, and its diversity there, with that depth's doubt."""
        depths = self.depth_for(coverage)
        if not (self.posterior and np.isfinite(depths[0])):
            return np.nan, Diversity.unknown(1, self.n_measures)
        nearby = self.at_depths(np.minimum(depths, self.model.pipeline.reach * self.sample.reads))
        estimates = nearby.summary(self._level)[:, 0]
        # A draw in which more is unseen needs more reads.
        order = [1, 0, 2]
        ratios = estimates[:, order] / np.maximum(estimates[:, :1], 1e-300)
        factors = np.array([np.interp(self.posterior.unseen_share, self.unseen_share[order], row) for row in ratios])
        draws = nearby.draws[:, :1] * factors[:, None]
        draws[: len(MEASURES)] = np.maximum(draws[: len(MEASURES)], 1)
        return float(depths[0]), Diversity(estimates[:, :1], draws)

    @cached_property
    def unseen_share(self) -> np.ndarray:
        """The share of the community that belongs to features not in the sample."""
        return quantiles(self.posterior.unseen_share, self._level) if self.posterior else np.full(3, np.nan)

    def unseen_share_at(self, depths: ArrayLike) -> np.ndarray:
        """Return the share of the community that belongs to features unseen at each depth. Coverage is 1 less this."""
        depths, reads = np.atleast_1d(depths), self.sample.reads
        if not self.posterior:
            return np.full((3, depths.size), np.nan)
        is_subsampled = (depths < reads) & (not isinstance(self.posterior, DenoisedPosterior))
        shares = self.unseen_share[:, None].repeat(depths.size, axis=1)
        if is_subsampled.any():
            shares[:, is_subsampled] += self._interpolation.share_lost(depths[is_subsampled])
        if (others := ~is_subsampled & (depths != reads)).any():
            shares[:, others] = quantiles(self.posterior.unseen_share_after(depths[others] - reads), self._level)
        return np.where(depths > self.model.pipeline.reach * reads, np.nan, np.minimum(shares, 1))

    def depth_for(self, coverage: float) -> np.ndarray:
        """Return the reads at which coverage is reached; infinite if that is further than estimates go."""
        if not self.posterior:
            return np.full(3, np.nan)
        reads = self.sample.reads
        is_reached = self.unseen_share <= 1 - coverage
        fewer = reads**_POWERS_SEARCHED if is_reached.any() else reads
        more = reads if is_reached.all() else reads * self.model.pipeline.reach**_STEPS_SEARCHED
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
        furthest = self.model.pipeline.usual_reach
        is_default = self.model.name == RARE_COUNTS
        # The richness at a validated depth is a lower limit that doesn't rest on the form of the tail.
        if is_default and self.unbounded_chance > min(UNBOUNDED_ABOVE, (1 - self._level) / 2):
            return np.array([np.nan, self.sample.observed + self.gain_at(furthest)[1], np.nan])
        median, lower, upper = quantiles(self.posterior.total, self._level)
        if is_default or np.isinf(median):
            is_further = not is_default and depth > furthest * self.sample.reads and np.isfinite(richness[1])
            lower = min(lower, richness[1] if is_further else self.sample.observed + self.gain_at(furthest)[1])
        is_bounded = self.unbounded_chance <= UNBOUNDED_ABOVE and np.isfinite(upper)
        is_withheld = np.isinf(median) or (is_default and not is_bounded)
        return np.array([np.nan if is_withheld else median, lower, upper if is_bounded else np.nan])

    def gain_at(self, multiple: int) -> np.ndarray:
        """Return the new features that a multiple of the sample's reads would show."""
        if not self.posterior:
            return np.full(3, np.nan)
        return quantiles(self.gain_draws(multiple), self._level)

    def gain_draws(self, multiple: int) -> np.ndarray:
        """Return the draws behind `gain_at`, for a sample with a posterior."""
        assert self.posterior
        if multiple not in self._gains:
            self._gains[multiple] = self.posterior.new_features((multiple - 1) * self.sample.reads)
        return self._gains[multiple]

    def _interpolate(self, depths: np.ndarray, n_hill: int) -> tuple[np.ndarray, np.ndarray]:
        sample, allowance, kind = self.sample, self._allowance, self.model.pipeline.kind
        # Reads that are in the table belong to some feature.
        fewest, most = np.minimum(depths, 1)[:, None], np.minimum(depths, sample.observed)[:, None]
        if kind is Kind.DENOISED:
            sums, variance = sample.sums[:, None].repeat(depths.size, axis=1), np.zeros(depths.size)
        else:
            sums, variance = self._interpolation.expected(depths)
        counted = np.maximum(sums[FEATURES, :, None], fewest)
        # The allowance scales the odds that a feature is lost, so no more can be than there are.
        left = sample.observed * counted / (counted + (sample.observed - counted) * allowance.loss)
        kept = (depths[:, None] / sample.reads) ** allowance.power_below
        means = bounded(left * kept, fewest, most)
        lost = count_at_score(sample.observed - means, variance[:, None] + means * (1 - kept), self._scores[0])
        richness = bounded(sample.observed - lost, fewest, most)
        central = np.abs(run_scores()[0]).argmin() if means.shape[1] > 1 else 0
        if n_hill == 1:
            return means[None, :, central], richness[None]
        log_hill = bounded(log_hill_numbers(sums)[..., None], 0, np.log(np.maximum(counted, 1)))
        expected = [means[:, central], *np.exp(at_other_richness(log_hill, counted, means[:, [central]]))[..., 0]]
        log_hill = at_other_richness(log_hill, counted, richness if kind is Kind.DENOISED else means)
        return np.array(expected), np.concatenate([[richness], self._draw_hill_numbers(log_hill, depths)])

    def _extrapolate(self, depths: np.ndarray, n_hill: int) -> np.ndarray:
        """Return draws of richness and, if the model gives them, of the other Hill numbers."""
        assert self.posterior
        sample, further = self.sample, depths - self.sample.reads
        richness = sample.observed + self.posterior.new_features(further)
        if n_hill > 1 and isinstance(self.posterior, RareCountsPosterior):
            sums = self.posterior.expected_sums(further)
            log_hill = log_hill_numbers(sums)
            if np.ndim(self._allowance.power):
                factor = (depths[:, None] / sample.reads) ** self._allowance.power
                log_hill = at_other_richness(log_hill, sums[FEATURES], sums[FEATURES] * factor)
        elif n_hill > 1 and isinstance(self.posterior, DenoisedPosterior):
            log_hill = at_other_richness(log_hill_numbers(sample.sums)[:, None, None], sample.observed, richness)
        else:
            return richness[None]
        return np.concatenate([[richness], self._draw_hill_numbers(log_hill, depths)])

    def _at_same_share(self, depths: np.ndarray, n_hill: int) -> np.ndarray:
        """Return draws for a cut at a share, which keeps about as many features at any depth."""
        sample, multiples = self.sample, depths[:, None] / self.sample.reads
        cut = self.model.pipeline.share * sample.reads
        noisier = 1 / (cut * multiples) - 1 / cut  # in the variance of the log count of a feature at the cut
        near = (1 + sample.features[sample.counts < np.e * sample.counts[0]].sum()) / (sample.observed + 2)
        steepness = -np.log1p(-near)  # the power at which features thin out above the cut
        # Luck takes features across the cut either way, but more lie below it. Rounding up to a read moves it too.
        of_run = noisier * steepness * (steepness / 2 + run_scores()[2])
        of_run += self._allowance.inflation * steepness**2 * np.log(multiples)
        of_sample = np.sqrt(steepness * np.sqrt(np.abs(noisier)) / sample.observed) * self._scores[0]
        richness = (sample.observed * multiples**self._allowance.power * np.exp(of_run + of_sample)).round()
        richness = bounded(richness, 1, depths[:, None])
        log_hill = at_other_richness(log_hill_numbers(sample.sums)[:, None, None], sample.observed, richness)
        return np.concatenate([[richness], self._draw_hill_numbers(log_hill, depths)])[:n_hill]

    def _draw_hill_numbers(self, log_hill: np.ndarray, depths: np.ndarray) -> np.ndarray:
        depths = np.maximum(depths, 1)
        log_hill = log_hill + log_hill_spread(self.sample, depths)[..., None] * self._scores[1]
        log_hill += self._allowance.reassigned * np.log(depths / self.sample.reads)[:, None]
        # In place, as these are the largest arrays of a curve.
        np.minimum(np.maximum(log_hill, 0, out=log_hill), np.log(depths)[:, None], out=log_hill)
        return np.exp(log_hill, out=log_hill)

    def _add_phylogenetic(self, result: Diversity, depths: np.ndarray, phylogenetic: PhylogeneticDiversity) -> None:
        draws = phylogenetic.draws(result.draws[0], self._scores[2])
        pipeline = self.model.pipeline
        if pipeline.kind is Kind.DENOISED or not pipeline.share:  # more reads then only add features
            own, is_deeper = phylogenetic.branches.lengths.sum(), depths[:, None] > self.sample.reads
            draws = np.where(is_deeper, np.maximum(draws, own), np.minimum(draws, own))
        result.draws[-1] = draws
        richness = np.where(np.isnan(result.expected[0]), quantiles(result.draws[0], 0)[0], result.expected[0])
        result.expected[-1] = phylogenetic.at_richness(richness)
        is_exact = depths == self.sample.reads
        if pipeline.kind in (Kind.COMPLETE, Kind.RAREFIED):
            is_exact = depths <= self.sample.reads
        result.expected[-1, is_exact] = phylogenetic.branches.subsampled(depths[is_exact])[1]

    @cached_property
    def _scores(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Normal scores for the richness of a subset of the reads, for the Hill numbers, and for PD."""
        scores = normal_scores(self.sample.generator(self.model.seed, "subsets"))
        return scores, scores[::-1], np.roll(scores, 1)
