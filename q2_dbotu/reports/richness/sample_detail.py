"""What the report shows of each sample: its curves, its distributions, and whether to sequence it deeper."""

import numpy as np

from q2_dbotu.reports.richness.bands import interval
from q2_dbotu.reports.richness.methods import percent
from q2_dbotu.richness import SampleFit
from q2_dbotu.richness.fit import with_limits

YES, NO, UNCLEAR = "yes", "no", "unclear"
# The depths of a curve suit a logarithmic axis and a linear one.
_STEPS_WITHIN = np.array([0, 0.3, 0.5, 0.65, 0.8, 1])
_STEPS_BEYOND = np.linspace(0, 1, 4)
_FRACTIONS = np.array([0.1, 0.3, 0.5, 0.75])
_BINS = 24
_LANDMARKS = np.array([0, 0.25, 0.75, 0.995])


def sample_curve(fit: SampleFit, measures: tuple[str, ...], common_depth: int | None) -> dict[str, np.ndarray]:
    """Return the measures and the unseen share by depth, as far as is usual or the common depth asks."""
    reads, pipeline = fit.sample.reads, fit.model.pipeline
    end = min(max(common_depth or 0, reads * pipeline.usual_reach), reads * pipeline.reach)
    depths = np.zeros(0, dtype=int)
    if reads:
        steps = [reads**_STEPS_WITHIN, reads * _FRACTIONS, reads * (end / reads) ** _STEPS_BEYOND]
        depths = np.unique(np.concatenate([*steps, [min(common_depth or end, end)]]).round().clip(1)).astype(int)
    curve = {"depth": depths}
    for measure, values in zip(measures, fit.diversity_at(depths), strict=True):
        curve |= with_limits(measure, values)
    return curve | with_limits("unseen-share", fit.unseen_share_at(depths))


def sample_distributions(fit: SampleFit) -> dict[str, dict[str, object] | None] | None:
    """Return histograms of the total, the unseen share, and the new features in as many reads again."""
    if not fit.posterior:
        return None
    return {
        "total": _histogram(fit.posterior.total, is_whole=True) if fit.unbounded_chance < 1 else None,
        "share": _histogram(100 * fit.posterior.unseen_share, is_whole=False),
        "new": _histogram(fit.gain_draws(2), is_whole=True),
    }


def forecast(fit: SampleFit, target_coverage: float, *, has_failed: bool) -> dict[str, object]:
    """Return a sample's row of sequencing-deeper.tsv."""
    reads, reach, target = fit.sample.reads, fit.model.pipeline.reach, percent(target_coverage)
    gain = needed = np.full(3, np.nan)
    verdict = advice = ""
    if has_failed and fit.posterior:
        advice = f"With {reads:,} reads, this sample says little. Unless it is a blank, sequence it again."
    elif fit.posterior:
        gain, needed = fit.gain_at(2), fit.depth_for(target_coverage)
        _, least_unseen, most_unseen = fit.unseen_share
        verdict = NO if most_unseen <= 1 - target_coverage else YES if least_unseen > 1 - target_coverage else UNCLEAR
        opening = {
            NO: f"No need to sequence deeper for {target} coverage",
            YES: f"Sequence deeper if you want {target} coverage",
            UNCLEAR: f"This sample may or may not have {target} coverage",
        }[verdict]
        takes = f"about {needed[0]:,.0f} reads" if np.isfinite(needed[0]) else f"over {reach} times its reads"
        limits = f" ({interval(needed[1], needed[2], ' to ')})" if np.isfinite(needed[1]) else ""
        advice = (
            f"{opening}: that takes {takes}{limits}, and it has {reads:,}. Twice its reads would add {gain[0]:,.0f} "
            f"({interval(gain[1], gain[2], ' to ')}) to the {fit.sample.observed:,} features seen."
        )
    return {
        **with_limits("gain-from-doubling", gain),
        "target-coverage": target_coverage,
        **with_limits("reads-needed", needed),
        "sequence-deeper": verdict,
        "advice": advice,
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
