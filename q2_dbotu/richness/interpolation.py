"""What a random subset of a sample's reads would show."""

import numpy as np
from scipy.special import betaln, ndtr, ndtri

from q2_dbotu.richness.models.detection import Detection
from q2_dbotu.richness.sample import Sample

_RAMP_MISFIT = 0.1  # relative error of the counts at which detection rises
# The reads left in the table are worked out at fractions of a sample that are these powers of its depth.
_FRACTION_POWERS = np.linspace(-1, 0, 40)[:-1, None]


def interpolate_richness(sample: Sample, detection: Detection, depths: np.ndarray, credible_level: float) -> np.ndarray:
    """Return the expected features at each depth up to the sample's own, then the lower and upper limits, as rows.

    Without denoising, the expectation is Hurlbert's rarefaction. The limits are those of a random subset of the reads.
    """
    drawn = _reads_to_draw(sample, detection, depths)
    score = ndtri((1 + credible_level) / 2)
    mean, lower, upper = _mean_and_limits(sample, detection, drawn, score)
    if any(detection.chances[1:]):
        # A gradual rise in detection is placed only roughly, and misplacing it is like drawing fewer or more reads.
        odds = np.exp(_RAMP_MISFIT * score * np.array([[-1], [1]]))
        shifted = (sample.reads * drawn * odds / (sample.reads + drawn * (odds - 1))).round()
        (_, lower, _), (_, _, upper) = (_mean_and_limits(sample, detection, reads, score) for reads in shifted)
    most = np.minimum(sample.observed, depths)
    fewest = np.minimum(depths, 1)  # reads that are in the table belong to some feature
    mean = np.clip(mean.round(6), fewest, most)
    lower = np.clip(lower.round(), fewest, mean)
    return np.array([mean, lower, np.clip(upper.round(), mean, most)])


def share_lost(sample: Sample, detection: Detection, depths: np.ndarray) -> np.ndarray:
    """Return how much more of the community is unseen at each depth than at the sample's own.

    This is the chance that the other reads show a given read's feature, and that a subset of them doesn't.
    """
    others = sample.counts - 1
    shown = detection.chance(others) > 0
    drawn = np.minimum(_reads_to_draw(sample, detection, depths), sample.reads - 1)
    kept, _ = _chance_kept(others[shown], sample.reads - 1, detection, drawn)
    return (1 - kept) @ (sample.counts * sample.features)[shown] / sample.reads


def _mean_and_limits(sample: Sample, detection: Detection, drawn: np.ndarray, score: float) -> np.ndarray:
    """Return the mean of the features reported from `drawn` of the reads, and its quantiles at ± a normal score."""
    kept, covariance = _chance_kept(sample.counts, sample.reads, detection, drawn)
    # Features would be independent if the depth were random: take away what fixing it explains.
    depth_variance = np.maximum(drawn * (1 - drawn / sample.reads), 1e-12)
    each = kept * (1 - kept)
    variance = each @ sample.features
    spread = np.sqrt(np.maximum(variance - (covariance @ sample.features) ** 2 / depth_variance, 0))
    # The Cornish–Fisher term matters where only a few features are in doubt.
    skew = (each * (1 - 2 * kept)) @ sample.features / np.maximum(variance, 1e-12) * np.minimum(3 * spread, 1)
    mean = kept @ sample.features
    centre = mean + skew * (score**2 - 1) / 6
    # Even so it overshoots there, and the limit would rise and fall back: the unlikeliest features can't count.
    within_reach = (np.cumsum(kept * sample.features, axis=1) > ndtr(-score)) @ sample.features
    return np.array([mean, centre - score * spread, np.minimum(centre + score * spread, within_reach)])


def _reads_to_draw(sample: Sample, detection: Detection, depths: np.ndarray) -> np.ndarray:
    """Return how many of the sample's reads leave `depths` in the table, once rare features are dropped."""
    if not detection.is_denoised:
        return depths
    fractions = float(sample.reads) ** _FRACTION_POWERS
    reported = sample.counts * fractions
    for left, chance in enumerate(detection.chances, start=1):
        log_mass = _log_choose(sample.counts, left) + left * np.log(fractions)
        reported -= left * (1 - chance) * np.exp(log_mass + (sample.counts - left) * np.log1p(-fractions))
    in_table = np.append(reported @ (sample.features / detection.chance(sample.counts)), sample.reads)
    log_in_table = np.log(np.maximum.accumulate(np.clip(in_table, 1e-6, sample.reads)))
    drawn = sample.reads * np.exp(
        np.interp(np.log(np.maximum(depths, 1)), log_in_table, np.log(np.append(fractions, 1)))
    )
    return np.clip(drawn.round(), depths, sample.reads)


def _chance_kept(
    counts: np.ndarray, reads: int, detection: Detection, depths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the chance that a reported feature still is at each depth, and that event's covariance with its reads.

    Each feature has a threshold of its own, distributed as `detection` says, and known to be at most its count.
    """
    depth = depths[:, None].astype(float)
    missed = covariance = np.zeros((depths.size, counts.size))
    for left, chance in enumerate(detection.chance(np.arange(detection.reliable_count))):
        log_mass = _log_choose(depth, left) + _log_choose(reads - depth, counts - left) - _log_choose(reads, counts)
        mass = np.exp(log_mass) * (1 - chance)
        missed = missed + mass
        covariance = covariance + mass * (counts * depth / reads - left)
    reported = detection.chance(counts)
    return np.where(depth < reads, np.clip((1 - missed) / reported, 0, 1), 1), covariance / reported


def _log_choose(n: np.ndarray | int, k: np.ndarray | int) -> np.ndarray:
    nearest = np.minimum(np.maximum(k, 0), n)
    return np.where(k == nearest, -np.log1p(n) - betaln(n - nearest + 1.0, nearest + 1.0), -np.inf)
