"""How a pipeline makes richness depend on depth beyond what the counts explain, and how far that is in doubt.

After a denoiser, richness grows as a power of depth, which the table gives only roughly. All the samples of a run
stray from the estimate together, so their error has one value in a given draw of each.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtri

from q2_dbotu.richness.draws import N_DRAWS, normal_scores
from q2_dbotu.richness.measures import log_hill_numbers
from q2_dbotu.richness.models.posterior import Posterior
from q2_dbotu.richness.pipeline import DENOISERS_FLOOR, Kind, Pipeline
from q2_dbotu.richness.sample import Sample

# Fitted to thirteen runs of DADA2, from seven studies. benchmarks/richness/denoised.py refits the first.
STEEPEST_POWER = 0.73  # that of a sample whose features are all rare, with room for any number more
_HALF_RARE = 80  # a feature of this many reads counts as half a rare one
_UNSEEN_RARE = 4  # rare features that are added to every sample's, since a few abundant ones say little
_POWER_SD = 0.14  # between runs; it was 0.12 with each study left out
_READS_WHEN_FOUND = 7  # of a feature, as it is first reported
_UNSEEN_LOG_SD = (0.6, 0.3)  # between runs, and between samples
# A denoiser gives the reads of dropped features to their relatives, which moves the log Hill numbers by this much
# between samples, for each unit of log depth.
_REASSIGNED_SD = 0.05
_ONE_REASSIGNED_SD = 0.3  # more, over the root of Hill–Shannon. Only the flies of reads.py need it, and they set it
# Set so that intervals hold on the pooled runs, and on the tables of benchmarks/richness/filters.py and reads.py.
_DENOISING_SD = {Kind.POOLED: 0.22, Kind.SHARE: 0.1}  # of `Pipeline.denoising`
_DENOISING_RELATIVE_SD = 0.25  # more, for each unit of it
_CHANGE_LOG_SD = {Kind.POOLED: 0.3, Kind.CUT: 0.1, Kind.CORE: 1.0}  # of the features gained or lost
_GAIN_LOG_SD_OF_CUT = 0.35  # for each unit of log(cut-off / 2): what a cut hides is known only through the law
# Of log richness, for each unit of the arcsine root of a rarefied sample's share of features below the floor. Set on
# the runs of DADA2.
_HIDDEN_DEPTH_SD = 2.3
# benchmarks/richness/widths.py chooses these, with each study left out in turn.
RUN_REASSIGNED_SD = 0.25  # as `_REASSIGNED_SD`, but between runs, and times Hill–Shannon over the richness
# A sample's own reads decide whether some features pass a filter on the study. That moves its log Hill numbers and its
# log richness by this much for each unit of log depth, times the cube root of the filter's least total over its reads.
PASSING_SD = 0.28
PASSING_RICHNESS_SD = 0.25
MARGINAL_SD = 4.0  # more of the log Hill numbers, times `Sample.marginal`
CUT_DENOISING_SD = 0.09  # as `_DENOISING_SD`, under a cut at a count
# A denoiser drops fewer reads from a deeper sample, so the same feature has a lower share. After a cut at a share, that
# moves log richness by this much for each unit of log depth, times the square of how steeply features thin out.
INFLATION_SD = 0.3
CHANCE_OF_CUT = 0.1  # of one at a share, in a denoised table that it would leave as it is


@dataclass(frozen=True)
class Allowance:
    """Draws for one sample, or single values where nothing is in doubt.

    Attributes
    ----------
    gain, loss
        Factors on the features that the counts say would be gained at a higher depth, or lost at a lower.
    power, power_below
        Richness is then multiplied by the ratio of the depths to this power, at a higher depth and at a lower.
    reassigned
        The log Hill numbers change by this much more for each unit of log depth.
    passing
        Log richness does so by this much, as the sample's own reads take features past a filter on the study.
    inflation
        And by this much after a cut at a share, times the square of how steeply features thin out above it.
    last_depth
        The depth from which a denoised sample gains no features.
    """

    gain: np.ndarray | float = 1.0
    loss: np.ndarray | float = 1.0
    power: np.ndarray | float = 0.0
    power_below: np.ndarray | float = 0.0
    reassigned: np.ndarray | float = 0.0
    passing: np.ndarray | float = 0.0
    inflation: np.ndarray | float = 0.0
    last_depth: np.ndarray | float = np.inf

    @classmethod
    def of(cls, sample: Sample, pipeline: Pipeline, seed: int) -> "Allowance":
        if pipeline.kind in (Kind.COMPLETE, Kind.RAREFIED):
            return NO_ALLOWANCE
        of_richness, of_hill, _ = run_scores()
        # On the way down, a sample has more room than it has now.
        central = np.array([[denoised_power(sample, room)] for room in (sample.room, (1 + sample.room) / 2)])
        if pipeline.kind is Kind.DENOISED:
            powers = central + _POWER_SD * of_richness
        else:
            spread = CUT_DENOISING_SD if pipeline.kind is Kind.CUT else _DENOISING_SD.get(pipeline.kind, 0)
            spread += _DENOISING_RELATIVE_SD * pipeline.denoising
            powers = central * (pipeline.denoising + spread * of_richness)
        scores = normal_scores(sample.generator(seed, "reassigned"))
        weight = np.cbrt(min(pipeline.least_total / max(sample.reads, 1), 1))
        is_filtered = pipeline.least_total > 1 and pipeline.kind is not Kind.DENOISED
        of_filter = np.hypot(PASSING_SD * weight, MARGINAL_SD * sample.marginal * is_filtered)
        passing, reassigned = PASSING_RICHNESS_SD * weight * scores, of_filter * scores
        if pipeline.denoising or pipeline.cutoff.count > 2:  # a cut hides whether a denoiser came before it
            hill = np.exp(np.maximum(log_hill_numbers(sample.sums), 0))
            of_sample = np.linalg.norm([_REASSIGNED_SD, _ONE_REASSIGNED_SD / np.sqrt(hill[0]), of_filter])
            of_run = RUN_REASSIGNED_SD * hill[0] / max(sample.observed, 1)
            reassigned = of_run * of_hill + of_sample * scores
        of_loss = _CHANGE_LOG_SD.get(pipeline.kind, 0.0)
        of_gain = max(of_loss, _GAIN_LOG_SD_OF_CUT * np.log(pipeline.cutoff.count / 2))
        # In a pooled table the power alone stands for a greater change, as it needs no singletons to show it.
        scores = np.minimum(of_richness, 0) if pipeline.kind is Kind.POOLED else of_richness
        inflation = INFLATION_SD * of_richness
        above, below = np.maximum(powers, 0)
        last_depth: np.ndarray | float = np.inf
        if pipeline.kind is Kind.DENOISED and pipeline.share:
            # A cut at that share would take all that more reads find, once it is more than two reads.
            last_depth = np.where(of_richness < ndtri(CHANCE_OF_CUT), 2 / pipeline.share, np.inf)
        return cls(
            np.exp(of_gain * scores), np.exp(of_loss * scores), above, below, reassigned, passing, inflation, last_depth
        )


NO_ALLOWANCE = Allowance()


class DenoisedPosterior(Posterior):
    """A sample that was denoised alone. A power has no limit, so the total is never bounded."""

    def __init__(self, sample: Sample, allowance: Allowance, rng: np.random.Generator) -> None:
        super().__init__(sample, rng)
        self._powers, self._power = allowance.power, denoised_power(sample, sample.room)
        self._most_further = np.maximum(allowance.last_depth - sample.reads, 0)
        self.total = np.full(N_DRAWS, np.inf)
        # The features still to be found, each with the share of the reads that it has when it is.
        odds = _READS_WHEN_FOUND * sample.observed / sample.reads * self._power / (1 - self._power)
        self._odds = odds * np.exp(_UNSEEN_LOG_SD[0] * run_scores()[2] + _UNSEEN_LOG_SD[1] * self._scores)
        self.unseen_share = self._odds / (1 + self._odds)

    def _new_feature_moments(self, further: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        further = np.minimum(further, self._most_further)
        mean = self.sample.observed * np.expm1(self._powers * np.log1p(further / self.sample.reads))
        return mean, mean

    def _share_remaining(self, further: np.ndarray) -> np.ndarray:
        """Unlike that of other models, this also takes fewer reads."""
        factor = (1 + further / self.sample.reads) ** (self._power - 1)
        return factor * (1 + self._odds) / (1 + factor * self._odds)


def denoised_power(sample: Sample, room: float) -> float:
    """Return the power of depth at which a denoised sample's richness grows. Only rare features come and go."""
    rare = sample.features @ (1 / (1 + (sample.counts / _HALF_RARE) ** 2))
    return float(STEEPEST_POWER * (rare + _UNSEEN_RARE) / (sample.observed + _UNSEEN_RARE) * np.sqrt(room))


def hidden_depth_errors(samples: list[Sample]) -> np.ndarray:
    """Return draws, for each rarefied sample, of the share of its richness that it owes to its depth before that.

    A denoiser finds more features in a deeper sample. Rarefying keeps most of them, with lower counts.
    """
    rare, observed = np.array(
        [(sample.frequencies(DENOISERS_FLOOR - 1).sum(), sample.observed) for sample in samples]
    ).T
    rarity = np.arcsin(np.sqrt(rare / observed))  # whose variance by luck is 1 / (4 × observed)
    # Only what exceeds the luck of such small counts speaks of depth.
    beyond_luck = max(1 - np.mean(1 / (4 * observed)) / max(rarity.var(), 1e-9), 0)
    return np.outer(beyond_luck * (rarity - np.median(rarity)), _HIDDEN_DEPTH_SD * run_scores()[0])


@cache
def run_scores() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return three sets of normal scores that all samples share. They are evenly spaced, so any seed will do."""
    rng = np.random.default_rng(0)
    return normal_scores(rng), normal_scores(rng), normal_scores(rng)
