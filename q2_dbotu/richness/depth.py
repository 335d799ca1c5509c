"""The default depth."""

import numpy as np


def default_depth(depths: np.ndarray, furthest: int) -> int:
    """Return the median, lowered until nine samples in ten need at most a `furthest`-fold extrapolation."""
    return int(min(np.median(depths), furthest * np.sort(depths)[depths.size // 10]))
