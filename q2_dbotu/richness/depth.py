"""The default depth, and the samples that are too shallow to have a say in it."""

import numpy as np

from q2_dbotu.richness.models.model import MIN_READS

_USABLE_READS = 1000


def failure_limit(depths: np.ndarray) -> float:
    """Return the reads below which a sample is taken for a blank or a failure.

    That is a tenth of a good sample's depth, but a run that is merely shallower than another hasn't failed: from
    1,000 reads up it takes a hundredth. The upper quartile stands for a good sample, as over half may be blanks.
    """
    good = np.quantile(depths[depths >= MIN_READS], 0.75)
    return max(min(good / 10, _USABLE_READS), good / 100, MIN_READS)


def default_depth(depths: np.ndarray, furthest: int) -> int:
    """Return the median, lowered until nine samples in ten need at most a `furthest`-fold extrapolation."""
    return int(min(np.median(depths), furthest * np.sort(depths)[depths.size // 10]))
