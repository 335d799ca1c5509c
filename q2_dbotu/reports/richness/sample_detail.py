"""The curves and distributions that the report shows for each sample."""

import numpy as np

from q2_dbotu.richness import SampleFit
from q2_dbotu.richness.fit import with_limits
from q2_dbotu.richness.hill import MEASURES

# The depths of a curve suit a logarithmic axis and a linear one.
_STEPS_WITHIN = np.linspace(0, 1, 9)
_STEPS_BEYOND = np.linspace(0, 1, 5)
_FRACTIONS = np.array([0.1, 0.22, 0.6, 0.8])
_BINS = 24
_LANDMARKS = np.array([0, 0.25, 0.75, 0.995])


def sample_curve(fit: SampleFit, common_depth: int | None) -> dict[str, np.ndarray]:
    """Return the measures and the unseen share by depth, as far as is validated or the common depth asks."""
    reads = fit.sample.reads
    end = max(common_depth or 0, reads * fit.model.validated_extrapolation) if fit.posterior else reads
    depths = np.zeros(0, dtype=int)
    if reads:
        steps = [reads**_STEPS_WITHIN, reads * _FRACTIONS, reads * (end / reads) ** _STEPS_BEYOND]
        depths = np.unique(np.concatenate([*steps, [min(common_depth or end, end)]]).round().clip(1)).astype(int)
    curve = {"depth": depths}
    for measure, values in zip(MEASURES, fit.diversity_at(depths), strict=True):
        curve |= with_limits(measure, values)
    return curve | with_limits("unseen-share", fit.unseen_share_at(depths))


def sample_distributions(fit: SampleFit) -> dict[str, dict[str, object]] | None:
    """Return histograms of the total, the unseen share, and the new features in as many reads again."""
    if not fit.posterior:
        return None
    return {
        "total": _histogram(fit.posterior.total, is_whole=True),
        "share": _histogram(100 * fit.posterior.unseen_share, is_whole=False),
        "new": _histogram(fit.posterior.new_features(fit.sample.reads), is_whole=True),
    }


def _histogram(draws: np.ndarray, *, is_whole: bool) -> dict[str, object]:
    """Return bars of equal width, and the percentage of draws that are beyond them or infinite."""
    finite = np.sort(draws[np.isfinite(draws)])
    low, first, third, high = finite[(_LANDMARKS * finite.size).astype(int)] if finite.size else np.zeros(4)
    if third > first:
        high = min(high, third + 4 * (third - first))  # a long tail would squeeze the rest into one bar
    width = np.ceil((high - low + 1) / _BINS) if is_whole else max(high - low, 1e-9) / _BINS
    start = low - 0.5 if is_whole else low
    heights = np.diff(finite.searchsorted(start + width * np.arange(_BINS + 1)))
    return {
        "first": float(start + width / 2),
        "width": float(width),
        "heights": (100 * heights / draws.size).round(1),
        "beyond": round(100 * (finite.size - heights.sum()) / draws.size),
        "infinite": round(100 * (1 - finite.size / draws.size)),
    }
