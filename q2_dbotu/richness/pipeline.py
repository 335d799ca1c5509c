"""What a table's pipeline did to its rarest features, as far as the counts show it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
import scipy.sparse

from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.settings import MAX_RELIABLE_COUNT

# Each threshold lies between the values that the benchmarks' tables have on either side of it, which follow it.
_FEW_ONES = 0.1  # ones for each count from 2 to 7: up to 0.05 after DADA2, and from 0.2 after pseudo-pooling
_MANY_ONES = 0.45  # the same: up to 0.3 after pseudo-pooling, and from 0.55 where nothing was removed
_ONES_IF_RAREFIED = 0.3  # the same: from about here, intervals held for what rarefying less would give
_MANY_TWOS = 1.15  # twos for each three, or for each one: up to 1.0 after DADA2, and from 1.8 after Deblur
# `Pipeline.denoising`. For pseudo-pooling it is this over the ones, as above; fitted to one run.
_ONES_UNPOOLED = 0.07
# Under a cut-off it is a line in the counts of the first doubling over those of the second, up to the last number over
# the cut-off. Fitted to thirteen runs of DADA2, cut at 3, 5, 10 and 30 reads.
_UNDER_CUT = (1.1, -0.85, 2.5)
_ONES_FOR_EACH_TWO = 2.4  # usual in the complete tables
# These are set by judgement, and were checked on those tables under fifteen filters.
_FEW_GAPS = 0.4  # empty cells for each count under 10, in a table that nothing was dropped from
_EVEN = 0.6  # the standard deviation of the log counts of an even community
_ALIKE = 0.3  # the mean deviation of the log of each sample's least share, after a cut at a share
_LEAST_FILTER = 5  # a table whose totals start lower has kept what a denoiser found in one sample
_ABRUPT = 0.6  # the density of counts at a cut-off, over that up to four times it, on a logarithmic scale
_HIGH_START = 30  # denoisers report lower counts than this, so a table without any was cut
_CROWDED = 0.05  # the share of the features that lie just past a limit that matters
_STRAYS = 0.01  # the share of the counts that may lie below a cut-off, as when tables are merged
_TELLING = 8  # the counts that must be missing for a gap to mean something
_USUAL_SHARE = 0.001  # the commonest cut at a share, which leaves no trace where it is only a read or two
FEWEST_AT_SHARE = 5  # a cut at a share of fewer reads than this keeps features by luck, and so by depth


class Kind(Enum):
    COMPLETE = "complete"
    POOLED = "pooled"  # features were chosen on all samples together: by a pooling denoiser, or by a filter on totals
    DENOISED = "denoised"  # each sample alone
    CUT = "cut"  # at a count, in each sample
    SHARE = "share"  # cut at a share of each sample
    RAREFIED = "rarefied"  # after rare features were dropped
    CORE = "core"  # only the features that every sample holds


# The multiples of a sample's depth up to which intervals held in benchmarks/richness.
_REACH = {Kind.COMPLETE: 100, Kind.POOLED: 10, Kind.DENOISED: 10, Kind.CUT: 4, Kind.SHARE: 10}


@dataclass(frozen=True)
class Cutoff:
    """A sample keeps its features of at least `count` reads, and a share `leak` of the others."""

    count: int = 1
    leak: float = 0.0

    def chance(self, counts: np.ndarray) -> np.ndarray:
        return np.where(counts >= self.count, 1, self.leak) * (counts > 0)


NO_CUTOFF = Cutoff()


@dataclass(frozen=True)
class Pipeline:
    """How a table was made.

    Attributes
    ----------
    denoising
        How much of a denoiser's dependence on depth the table has, from 0 to 1, on top of what its counts explain.
    share
        The share of a sample at which it was cut. With any kind but `Kind.SHARE`, it is one that can't be ruled out.
    least_total
        The reads in the whole study that a feature needed, with `Kind.POOLED`.
    """

    kind: Kind = Kind.COMPLETE
    cutoff: Cutoff = NO_CUTOFF
    denoising: float = 0.0
    share: float = 0.0
    least_total: int = 0

    @property
    def reach(self) -> int:
        """The multiple of a sample's depth beyond which there is no estimate."""
        return _REACH.get(self.kind, 1) if self.cutoff.count <= MAX_RELIABLE_COUNT else 1

    @property
    def usual_reach(self) -> int:
        """The multiple up to which intervals are narrow enough for the default depth to ask for it."""
        return 10 if self.kind is Kind.COMPLETE else min(self.reach, 2)

    @property
    def shows_unseen(self) -> bool:
        """Whether the counts say anything of the features that a sample lacks."""
        return self.reach > 1 and self.kind is not Kind.SHARE

    @property
    def drops_features(self) -> bool:
        """Whether each sample loses rare features, so that subsampling the table isn't what the pipeline would do."""
        return self.denoising > 0 or self.kind in (Kind.CUT, Kind.SHARE)

    @property
    def can_be_tested(self) -> bool:
        """Whether reads that are held out from the table test the extrapolation."""
        return self.shows_unseen and not self.drops_features


COMPLETE = Pipeline()


def read_pipeline(
    matrix: scipy.sparse.csc_matrix, samples: Sequence[Sample], is_rarefied: bool, declared_count: int | None
) -> Pipeline:
    """Tell how a table of features × samples was made. `samples` are those that didn't fail."""
    if declared_count == 1:
        return COMPLETE
    cells = np.sort(matrix.data)
    totals = np.bincount(matrix.indices, matrix.data)
    totals = np.sort(totals[totals > 0])
    gaps = totals.size * np.count_nonzero(np.diff(matrix.indptr)) - cells.size
    # Dropping features leaves gaps. An even community has no rare features either, but leaves none.
    is_full = len(samples) > 1 and gaps <= _FEW_GAPS * _between(cells, 1, 10)
    lacks_rare_features = not declared_count and (is_full or np.log(cells).std() < _EVEN)

    if is_rarefied:
        is_complete = lacks_rare_features or (not declared_count and _ones(cells) >= _ONES_IF_RAREFIED)
        return Pipeline(Kind.COMPLETE if is_complete else Kind.RAREFIED)
    if len(samples) > 1 and not gaps and _between(cells, 1, 2) >= _TELLING:
        return Pipeline(Kind.CORE)
    if cut := _cut_in_each_sample(cells, samples, declared_count, may_be_natural=lacks_rare_features):
        return cut
    if declared_count or (_lacks_ones(cells) and not lacks_rare_features):
        least_share = min((float(sample.counts[0] / sample.reads) for sample in samples), default=0.0)
        return Pipeline(Kind.DENOISED, denoising=1, share=least_share * (least_share >= _USUAL_SHARE))
    if not lacks_rare_features and totals[0] >= _HIGH_START:  # a harsh filter leaves too few features for other signs
        return Pipeline(Kind.POOLED, least_total=int(totals[0]))
    return _chosen_together(cells, totals, np.bincount(matrix.indices)) or COMPLETE


def _chosen_together(cells: np.ndarray, totals: np.ndarray, prevalences: np.ndarray) -> Pipeline | None:
    """Samples have singletons but the study has none, and many features only just made it into the table."""
    if _between(cells, 1, 2) < _TELLING or not _lacks_ones(totals):
        return None
    has_many_ones, many = _ones(cells) >= _MANY_ONES, max(_CROWDED * totals.size, _TELLING)
    start, fewest = totals[int(_STRAYS * totals.size)], prevalences[prevalences > 0].min()
    at_fewest, at_next = (np.count_nonzero(prevalences == fewest + more) for more in (0, 1))
    starts_at_prevalence = fewest > 1 and at_fewest >= max(many, _ABRUPT * at_next)
    may_be_denoised = not has_many_ones or (start > 1 and not starts_at_prevalence)
    filtered = Pipeline(Kind.POOLED, least_total=int(start))
    if _cutoff(totals):  # a filter on totals makes them start abruptly, and a denoiser gradually
        return filtered
    if may_be_denoised and start < _LEAST_FILTER and _between(totals, 1, 8) >= many:
        return Pipeline(Kind.POOLED, denoising=min(_ONES_UNPOOLED / _ones(cells), 1))
    is_crowded = _between(totals, start, 2 * start) >= 3 * many  # as when a caller adds reads to what passed its limit
    return filtered if starts_at_prevalence or is_crowded else None


def _cut_in_each_sample(
    cells: np.ndarray, samples: Sequence[Sample], declared_count: int | None, *, may_be_natural: bool
) -> Pipeline | None:
    """Tell a cut at a count from one at a share, by which of the two the samples' least counts agree on."""
    least = np.array([sample.counts[0] for sample in samples])
    shares = least / [sample.reads for sample in samples]
    share = float(np.median(shares))
    of_counts, of_shares = (np.abs(logs - np.median(logs)).mean() for logs in (np.log(least), np.log(shares)))
    cutoff = _cutoff(cells)
    if not cutoff and declared_count and cells[0] >= declared_count > 2:
        cutoff = Cutoff(declared_count)
    if not (cutoff or may_be_natural) and cells[0] >= _HIGH_START and _between(cells, 1, 4 * cells[0]) >= _TELLING:
        cutoff = Cutoff(int(cells[0]))

    if len(samples) > 2 and not may_be_natural and not (cutoff and of_counts <= 2 * of_shares):
        # Each sample's least count is left out, as it lies at the start by definition.
        above = np.sort(np.concatenate([sample.feature_counts()[1:] / sample.counts[0] for sample in samples]))
        agree = of_shares < _ALIKE or share < np.exp(_ALIKE) * shares.min()
        follow_depth = of_shares < of_counts / 2 or np.median(least) >= 2 * FEWEST_AT_SHARE
        if agree and follow_depth and _is_abrupt(above, 1, 1.5, 4):
            return Pipeline(Kind.SHARE, denoising=_denoising_under_cut(above, float(np.median(least))), share=share)
    if not cutoff:
        return None
    could_be_share = cutoff.count > 2 and of_shares < of_counts + _ALIKE / 2 and not declared_count
    denoising = _denoising_under_cut(cells / cutoff.count, cutoff.count) if cutoff.count > 2 else 0.0
    return Pipeline(Kind.CUT, cutoff, denoising, share * could_be_share)


def _cutoff(cells: np.ndarray) -> Cutoff | None:
    """Return the count at which these sorted counts start abruptly, if they do."""
    start = int(cells[int(_STRAYS * cells.size)])
    start = int(cells[0]) if cells[0] > 0.8 * start else start
    if start > 2:
        is_abrupt = _is_abrupt(cells, start - 0.5, np.ceil(1.25 * start) - 0.5, 4 * start - 0.5)
        return Cutoff(start) if is_abrupt else None
    # Deblur drops singletons, and then takes reads off what is left, which makes a few again.
    ones, twos, threes = (_between(cells, count, count + 1) for count in (1, 2, 3))
    beside = max(ones, threes)
    if twos - _MANY_TWOS * beside < 2 * np.sqrt(twos + beside + 1):
        return None
    return Cutoff(2, round(ones / (_ONES_FOR_EACH_TWO * twos), 2))


def _is_abrupt(values: np.ndarray, start: float, near: float, far: float) -> bool:
    if_even = _between(values, start, far) * np.log(near / start) / np.log(far / start)
    return bool(_between(values, start, near) >= max(_TELLING, _ABRUPT * if_even))


def _denoising_under_cut(multiples: np.ndarray, count: float) -> float:
    """Return `Pipeline.denoising`, given the sorted counts as multiples of their cut-off."""
    intercept, slope, most = _UNDER_CUT
    ratio = _between(multiples, 1, 2) / max(_between(multiples, 2, 4), 1)
    return float(np.clip(intercept + slope * ratio, 0, most / count))


def _lacks_ones(values: np.ndarray) -> bool:
    allowed = _FEW_ONES * _between(values, 2, 8)
    return bool(_between(values, 1, 2) <= allowed + np.sqrt(allowed))


def _ones(values: np.ndarray) -> float:
    return _between(values, 1, 2) / max(_between(values, 2, 8), 1)


def _between(values: np.ndarray, low: float, high: float) -> int:
    """Count the sorted values from `low` up to, but not including, `high`."""
    return int(values.searchsorted(high) - values.searchsorted(low))
