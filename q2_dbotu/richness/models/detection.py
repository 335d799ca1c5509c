"""Which rare features a pipeline reports, learnt from the frequency counts of the whole table."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from q2_dbotu.richness.draws import relative_weights
from q2_dbotu.richness.models.rare_law import EVEN_SIGMA, count_weights, rare_law
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.settings import MAX_RELIABLE_COUNT

_LONGEST_RAMP = 12
_SHARP_CUT_ODDS = 3  # prior odds of a sharp cut-off against any one ramp
_USUAL_DROPPED_SHARE = 0.08  # prior mean of the reads that a pipeline drops, over those it keeps
_CLEARLY_MISSING = 5  # cells
_MIN_CELLS = 10
_TRUSTED_CELLS = 2000  # with more, the law's own misfit would pass for evidence


@dataclass(frozen=True)
class Detection:
    """The chances that a feature with 1, 2, ... reads is in the table. Past the last one listed, it always is."""

    chances: tuple[float, ...] = ()

    @property
    def reliable_count(self) -> int:
        return len(self.chances) + 1

    @property
    def is_denoised(self) -> bool:
        return bool(self.chances)

    @property
    def validated_extrapolation(self) -> int:
        """The multiple of a sample's depth up to which predictions have been checked on real reads."""
        return 2 if self.is_denoised else 10

    def chance(self, counts: np.ndarray) -> np.ndarray:
        return np.array([0, *self.chances, 1.0])[np.minimum(counts, self.reliable_count)]


def find_detection(pooled: Sample, reliable_count: int | None = None, widespread: Sample | None = None) -> Detection:
    """Estimate detection from a table's cells. `reliable_count` is the count from which no feature is missing.

    Detection rises in a straight line from the lowest count in the table to that one. Some pipelines let a few
    singletons through: their chance is the number found over the number that the higher counts imply.
    """
    if reliable_count is None:
        reliable_count = _reliable_count(pooled, widespread or pooled) if _lacks_rare_features(pooled) else 1
    if reliable_count == 1:
        return Detection()
    expected, _ = _extend_downwards(pooled, reliable_count)
    lowest = min(_lowest_repeated_count(pooled), reliable_count)
    ramp = _ramp(np.arange(1, reliable_count), lowest, reliable_count)
    chances = np.clip(pooled.singletons / expected[0], ramp, 1)
    return Detection(tuple(float(f"{chance:.3g}") for chance in chances))


def _lacks_rare_features(pooled: Sample) -> bool:
    if not pooled.observed:
        return False
    # Any community, sampled at random, has 3·f1·f3 ≥ 2·f2² in expectation.
    f1, f2, f3 = pooled.frequencies(3) + 0.5
    if np.log(3 * f1 * f3 / (2 * f2**2)) < -3 * np.sqrt(1 / f1 + 4 / f2 + 1 / f3):
        return True
    # Small tables and high cut-offs escape that test, but their counts start abruptly.
    lowest = _lowest_repeated_count(pooled)
    if pooled.singletons >= 0.1 * f2 + 0.5 or lowest > MAX_RELIABLE_COUNT:
        return False
    if pooled.frequencies(max(10, 2 * lowest))[1:].sum() < _MIN_CELLS:
        return False
    # An even community has few rare features by nature, so there it takes a clear shortfall.
    expected, chance_of_even = _extend_downwards(pooled, lowest)
    return expected.sum() - pooled.singletons > (_CLEARLY_MISSING if chance_of_even > 0.5 else 1)


def _reliable_count(pooled: Sample, widespread: Sample) -> int:
    # A filter on totals, such as Deblur's 10 reads, makes a step that passes for a ramp. Widespread features escape it.
    lowest = _lowest_repeated_count(pooled)
    is_telling = widespread.observed >= _MIN_CELLS and _lowest_repeated_count(widespread) == lowest
    return lowest if is_telling and _end_of_depletion(widespread) == lowest else _end_of_depletion(pooled)


def _end_of_depletion(pooled: Sample) -> int:
    """Return the posterior median of the count at which detection reaches 1."""
    lowest = _lowest_repeated_count(pooled)
    ends = np.arange(lowest, min(lowest + _LONGEST_RAMP, MAX_RELIABLE_COUNT + 1))
    # A short window sees the shape of the onset; a long one sees whether a heavy tail follows it.
    evidence = np.mean([_ramp_evidence(pooled, ends, reach * ends[-1]) for reach in (2, 6)], axis=0)
    cumulative = np.cumsum(relative_weights(evidence) * np.where(ends == lowest, _SHARP_CUT_ODDS, 1))
    return int(ends[np.searchsorted(cumulative, cumulative[-1] / 2)])


def _ramp_evidence(pooled: Sample, ends: np.ndarray, window_end: int) -> np.ndarray:
    """Return the log marginal likelihood of a ramp to each of `ends`, the first of which is the lowest count."""
    lowest = int(ends[0])
    counts = np.arange(1, window_end + 1)
    ramps = _ramp(counts, lowest, ends[:, None])
    cells = pooled.frequencies(window_end) * (counts >= lowest)
    frequencies = _tempered(cells)
    law = rare_law(lowest)
    evidence = []
    for window_sum, dropped_reads in zip(law.sums(ramps), law.sums(counts * (1 - ramps)), strict=True):
        # A hump in the counts also fits a steep power law under a long ramp, but that would drop most of the reads.
        log_prior = -cells.sum() * dropped_reads / window_sum / (_USUAL_DROPPED_SHARE * pooled.reads)
        evidence.append(logsumexp(law.log_posterior(frequencies, np.log(window_sum)) + log_prior))
    return evidence + np.log(ramps[:, lowest - 1 :]) @ frequencies[lowest - 1 :]


def _ramp(counts: np.ndarray, lowest: int, end: np.ndarray | int) -> np.ndarray:
    return np.clip((counts - lowest + 1) / (end - lowest + 1), 0, 1)


def _extend_downwards(pooled: Sample, start: int) -> tuple[np.ndarray, float]:
    """Fit the law from `start` up. Return the cells it implies at each lower count, and the chance that it is even."""
    counts = np.arange(1, 10 * start + 1)
    in_window = (counts >= start).astype(float)
    frequencies = pooled.frequencies(counts[-1]) * in_window
    law = rare_law(start)
    window_sum = law.sums(in_window[None])[0]
    weights = relative_weights(law.log_posterior(_tempered(frequencies), np.log(window_sum)))
    weights /= weights.sum()
    log_expected = np.log(count_weights(law.sigma, law.x, start - 1) * (frequencies.sum() + 0.5) / window_sum)
    return np.exp(log_expected @ weights), float(weights[law.sigma < EVEN_SIGMA].sum())


def _lowest_repeated_count(pooled: Sample) -> int:
    repeated = pooled.counts[pooled.counts > 1]
    return int(repeated[0]) if repeated.size else 2


def _tempered(frequencies: np.ndarray) -> np.ndarray:
    return frequencies * _TRUSTED_CELLS / max(frequencies.sum(), _TRUSTED_CELLS)
