"""What a random subset of a sample's reads would show, once the pipeline has dropped what it then would."""

from functools import cached_property

import numpy as np
from scipy.special import betaln

from q2_dbotu.richness.draws import bounded
from q2_dbotu.richness.models.detection import Detection
from q2_dbotu.richness.models.floor import FRACTIONS, Margin
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.sums import FEATURES, LOGS, PAIRS, READS, mean_log_after

# The reads left in the table are worked out at fractions of a sample that are these powers of its depth.
_FRACTION_POWERS = -(np.linspace(1, 0, 14)[:-1] ** 2)


class Interpolation:
    """Results have an axis for the depths, then one for the distinct detection curves.

    With nothing dropped, the expectations are those of Hurlbert (1971) and Chao et al. (2014).
    """

    def __init__(self, sample: Sample, detection: Detection, margin: Margin | None = None) -> None:
        self._sample, self._detection, self._margin = sample, detection, margin

    def expected(self, depths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the four sums before any floor, the share of each that it leaves, and the variance of the features."""
        counts, features, reads = self._sample.counts, self._sample.features, self._sample.reads
        drawn = self._reads_to_draw(depths)[:, None]
        fraction = drawn / reads
        missed = chance_missed(counts, reads, drawn)
        # X·ln X has the mean of X times that of ln(1 + X′), where X′ is drawn with one of its reads set aside.
        others = (counts - 1) * (drawn - 1) / (reads - 1)
        failure = (reads - counts) / (reads - 1) * (reads - drawn) / max(reads - 2, 1)
        complete = np.empty((4, depths.size, 1))
        complete[FEATURES, :, 0] = (1 - missed) @ features
        complete[READS] = drawn
        complete[LOGS, :, 0] = (fraction * mean_log_after(others, 1 - failure)) @ (counts * features)
        complete[PAIRS, :, 0] = (fraction * others) @ (counts * features)
        dropped = self._detection.dropped(counts, fraction, slice(None))
        lost = np.minimum(missed[:, None] + dropped[FEATURES], 1)
        # Features would be independent if the depth were random: take away what fixing it explains.
        covariance = (lost * (counts * fraction)[:, None] - dropped[READS]) @ features
        explained = covariance**2 / np.maximum(drawn * (1 - fraction), 1e-12)
        variance = np.maximum((lost * (1 - lost)) @ features - explained, 0)
        return np.maximum(complete - dropped @ features, 0), self._kept_by_floor(fraction), variance

    def share_lost(self, depths: np.ndarray) -> np.ndarray:
        """Return how much more of the community is unseen at each depth than at the sample's own, over all curves.

        This is the chance that the other reads show a given read's feature, and that a subset of them doesn't.
        """
        sample = self._sample
        others = sample.counts - 1
        drawn = np.minimum(self._reads_to_draw(depths), sample.reads - 1)[:, None]
        dropped = (
            self._detection.weights @ self._detection.dropped(others, drawn / (sample.reads - 1), slice(1))[FEATURES]
        )
        lost = np.minimum(chance_missed(others, sample.reads - 1, drawn) + dropped, 1) * (others > 0)
        share = lost @ (sample.counts * sample.features) / sample.reads
        return 1 - (1 - share) * self._kept_by_floor(drawn / sample.reads)[READS, :, 0]

    def _kept_by_floor(self, fraction: np.ndarray) -> np.ndarray:
        if not self._margin:
            return np.ones((4, *fraction.shape))
        return np.array([np.interp(-np.log(fraction), -np.log(FRACTIONS), row) for row in self._margin.kept])

    def _reads_to_draw(self, depths: np.ndarray) -> np.ndarray:
        """Return how many of the sample's reads leave `depths` in the table, once rare features are dropped."""
        if not (self._detection.denoised_chance or self._margin):
            return depths.astype(float)
        return bounded(np.exp(np.interp(np.log(np.maximum(depths, 1)), *self._log_yields)), depths, self._sample.reads)

    @cached_property
    def _log_yields(self) -> tuple[np.ndarray, np.ndarray]:
        """The logs of the reads in the table, and of the reads drawn, at some fractions of the sample."""
        sample = self._sample
        fractions = float(sample.reads) ** _FRACTION_POWERS[:, None]
        dropped = (
            self._detection.dropped(sample.counts, fractions, slice(READS, READS + 1))[0]
            @ sample.features
            @ self._detection.weights
        )
        drawn = sample.reads * fractions[:, 0]
        in_table = np.maximum((drawn - dropped) * self._kept_by_floor(fractions)[READS, :, 0], 1e-6)
        return np.log(np.maximum.accumulate(np.append(in_table, sample.reads))), np.log(np.append(drawn, sample.reads))


def chance_missed(counts: np.ndarray, reads: int, drawn: np.ndarray) -> np.ndarray:
    """Return C(reads − drawn, count) / C(reads, count), through beta functions, which stay accurate at depth."""
    rest, counts = reads - drawn - counts + 1, np.maximum(counts, 1e-9)
    return np.exp(betaln(reads - counts + 1, counts) - betaln(np.maximum(rest, 1e-300), counts)) * (rest > 0)
