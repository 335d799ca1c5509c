"""What a random subset of a sample's reads would show, once a cut-off has dropped what it then would."""

from functools import cached_property

import numpy as np
from scipy.special import betainc, betaln

from q2_dbotu.richness.draws import bounded
from q2_dbotu.richness.measures import FEATURES, LOGS, PAIRS, READS, mean_log_after
from q2_dbotu.richness.pipeline import Cutoff
from q2_dbotu.richness.sample import Sample

# The reads left in the table are worked out at fractions of a sample that are these powers of its depth.
_FRACTION_POWERS = -(np.linspace(1, 0, 20)[:-1] ** 2)


class Interpolation:
    """With no cut-off, the expectations are those of Hurlbert (1971) and Chao et al. (2014)."""

    def __init__(self, sample: Sample, cutoff: Cutoff) -> None:
        self._sample, self._cutoff = sample, cutoff
        # A feature that is in the table with too few reads has leaked, and will again.
        self._leak = np.where(sample.counts < cutoff.count, 1, cutoff.leak)

    def expected(self, depths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the four sums at each depth, and the variance of the first."""
        counts, features, reads = self._sample.counts, self._sample.features, self._sample.reads
        drawn = self._reads_to_draw(depths)[:, None]
        fraction = drawn / reads
        # X·ln X has the mean of X times that of ln(1 + X′), where X′ is drawn with one of its reads set aside.
        others = (counts - 1) * (drawn - 1) / (reads - 1)
        failure = (reads - counts) / (reads - 1) * (reads - drawn) / max(reads - 2, 1)
        terms = np.empty((4, depths.size, counts.size))
        terms[FEATURES] = 1 - chance_missed(counts, reads, drawn)
        terms[READS] = expected_reads = fraction * counts
        terms[LOGS] = expected_reads * mean_log_after(others, 1 - failure)
        terms[PAIRS] = expected_reads * others
        if self._cutoff.count > 1:
            terms = self._leak * terms + (1 - self._leak) * self._terms_from_cutoff(fraction)
        # Features would be independent if the depth were random: take away what fixing it explains.
        kept = terms[FEATURES]
        covariance = (terms[READS] - kept * expected_reads) @ features
        explained = covariance**2 / np.maximum(drawn * (1 - fraction), 1e-12)[:, 0]
        return terms @ features, np.maximum((kept * (1 - kept)) @ features - explained, 0)

    def share_lost(self, depths: np.ndarray) -> np.ndarray:
        """Return how much more of the community is unseen at each depth than at the sample's own.

        This is the chance that the other reads show a given read's feature, and that a subset of them doesn't.
        """
        sample = self._sample
        others = sample.counts - 1
        drawn = np.minimum(self._reads_to_draw(depths), sample.reads - 1)[:, None]
        lost = chance_missed(others, sample.reads - 1, drawn)
        if self._cutoff.count > 1:
            cut = 1 - _at_least(self._cutoff.count, others, drawn / (sample.reads - 1))
            lost = np.where(others < self._cutoff.count, lost, self._leak * lost + (1 - self._leak) * cut)
        return (lost * (others > 0)) @ (sample.counts * sample.features) / sample.reads

    def _terms_from_cutoff(self, fraction: np.ndarray) -> np.ndarray:
        """Return what each feature adds to the four sums where it keeps enough reads, from its factorial moments."""
        counts, moments, factor = self._sample.counts, [], np.ones(1)
        for order in range(4):
            moments.append(factor * _at_least(self._cutoff.count - order, counts - order, fraction))
            factor = factor * (counts - order) * fraction
        kept, reads, pairs, triples = moments
        # These are of the count of the feature that a random read belongs to.
        mean = 1 + pairs / (reads + 1e-300)
        variance = (triples + pairs) / (reads + 1e-300) - (mean - 1) ** 2
        return np.array([kept, reads, reads * (np.log(mean) - variance / (2 * mean**2)), pairs])

    def _reads_to_draw(self, depths: np.ndarray) -> np.ndarray:
        """Return how many of the sample's reads leave `depths` in the table, once rare features are dropped."""
        if self._cutoff.count == 1:
            return depths.astype(float)
        return bounded(np.exp(np.interp(np.log(np.maximum(depths, 1)), *self._log_yields)), depths, self._sample.reads)

    @cached_property
    def _log_yields(self) -> tuple[np.ndarray, np.ndarray]:
        """The logs of the reads in the table, and of the reads drawn, at some fractions of the sample."""
        sample = self._sample
        fractions = np.append(float(sample.reads) ** _FRACTION_POWERS, 1)
        kept = _at_least(self._cutoff.count - 1, sample.counts - 1, fractions[:, None])
        in_table = fractions * ((self._leak + (1 - self._leak) * kept) @ (sample.counts * sample.features))
        return np.log(np.maximum(in_table, 1e-6)), np.log(sample.reads * fractions)


def chance_missed(counts: np.ndarray, reads: int, drawn: np.ndarray) -> np.ndarray:
    """Return C(reads − drawn, count) / C(reads, count), through beta functions, which stay accurate at depth."""
    rest, counts = reads - drawn - counts + 1, np.maximum(counts, 1e-9)
    return np.exp(betaln(reads - counts + 1, counts) - betaln(np.maximum(rest, 1e-300), counts)) * (rest > 0)


def _at_least(least: int, trials: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """Return the chance that a binomial count reaches `least`."""
    if least < 1:
        return np.ones((chance.size, trials.size))
    return betainc(least, np.maximum(trials - least + 1, 1), np.minimum(chance, 1)) * (trials >= least)
