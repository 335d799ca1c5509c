"""What a table's pipeline did to its rarest features, as far as the counts show it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
# With stray ones it is a line in the counts of 2 and 3 over those from 8 to 31, which is up to 0.4 in most runs of
# DADA2, and from 0.46 in other tables. It stops short of 1, so that the intervals also hold if there was no denoiser.
_DENOISING_BY_RISE = ((0.25, 0.42), (0.85, 0.0))
_ONES_FOR_EACH_TWO = 2.4  # usual in the complete tables
# These are set by judgement, and were checked on those tables under fifteen filters.
_FEW_GAPS = 0.4  # empty cells for each count under 10, in a table that nothing was dropped from
_EVEN = 0.6  # the standard deviation of the log counts of an even community
_ALIKE = 0.3  # the mean deviation of the log of each sample's least share, after a cut at a share
_LEAST_FILTER = 5  # a table whose totals start lower has kept what a denoiser found in one sample
_ABRUPT = 0.6  # the density of counts at a cut-off, over that up to four times it, on a logarithmic scale
_HIGH_START = 30  # denoisers report lower counts than this, so a table without any was cut
_CROWDED = 0.05  # the share of the features that lie just past a limit that matters
_LOSE_THE_RAREST = 0.3  # a correlation: near 0 where poor samples lack features at random, and about 0.7 after DADA2
_LOPSIDED = 1.5  # how much further the logs of counts reach above their median than below it, after a cut-off
_STRAY_ONES = 0.12  # the share of a denoised table's counts that may be ones, as from cross-talk
_STRAYS = 0.01  # the share of the counts that may lie below a cut-off, as when tables are merged
_SHARE_EVIDENCE = 30  # up to 27 without a cut at a share, and from 116 with one
_TELLING = 8  # the counts that must be missing for a gap to mean something
_USUAL_SHARE = 0.001  # the commonest cut at a share, which leaves no trace where it is only a read or two
_HARSH_SHARE = 0.01  # a cut this high takes so many reads that those left don't show a sample's depth
DENOISERS_FLOOR = 4  # a denoiser reports some features with fewer reads than this, but not many
USUAL_CUT = 10  # a cut of up to this many reads is far more often made at a count than at a share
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
        The reads in the whole study that a feature needed.
    hides_depths
        Whether samples were denoised at depths that rarefying then hid.
    """

    kind: Kind = Kind.COMPLETE
    cutoff: Cutoff = NO_CUTOFF
    denoising: float = 0.0
    share: float = 0.0
    least_total: int = 0
    hides_depths: bool = False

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
    is_even = np.log(cells).std() < _EVEN and not _crowds_its_start(cells)
    lacks_rare_features = not declared_count and (is_full or is_even)
    least_total = int(totals[int(_STRAYS * totals.size)])

    if is_rarefied:
        return COMPLETE if lacks_rare_features else _rarefied(matrix, cells, is_declared=bool(declared_count))
    if len(samples) > 1 and not gaps and _between(cells, 1, 2) >= _TELLING:
        return Pipeline(Kind.CORE)
    if cut := _cut_in_each_sample(cells, samples, declared_count, may_be_natural=lacks_rare_features):
        return replace(cut, least_total=least_total * (cut.cutoff.count == 2))
    if declared_count or (_lacks_ones(cells) and not lacks_rare_features):
        least_share = min((float(sample.counts[0] / sample.reads) for sample in samples), default=0.0)
        share = least_share * (least_share >= _USUAL_SHARE)
        is_filtered = totals[0] > max(2 * cells[0], _LEAST_FILTER)
        return Pipeline(Kind.DENOISED, denoising=1, share=share, least_total=least_total * is_filtered)
    if lacks_rare_features:
        is_filtered = totals[0] >= _LEAST_FILTER and _crowds_its_start(totals)
        return Pipeline(Kind.POOLED, least_total=least_total) if is_filtered else COMPLETE
    return _chosen_together(cells, totals, least_total, has_loners=bool(1 in np.bincount(matrix.indices)))


def _rarefied(matrix: scipy.sparse.csc_matrix, cells: np.ndarray, *, is_declared: bool) -> Pipeline:
    """Rarefying makes few ones in a denoised sample that it took little from, and that lacks the others' rarest."""
    kind = Kind.RAREFIED if is_declared or _ones(cells) < _ONES_IF_RAREFIED else Kind.COMPLETE
    matrix = matrix[:, np.diff(matrix.indptr) > 0]
    columns = [np.sort(counts) for counts in np.split(matrix.data, matrix.indptr[1:-1])]
    if len(columns) < 2 or np.quantile(list(map(_ones, columns)), 0.25) >= _MANY_ONES:
        return Pipeline(kind)
    order = np.argsort([_between(counts, 1, DENOISERS_FLOOR) / counts.size for counts in columns], kind="stable")
    shallow, deep = (matrix[:, half] for half in np.array_split(order, 2))
    (rows,) = deep.getnnz(axis=1).nonzero()
    usual_counts = np.asarray(deep.sum(axis=1))[rows, 0] / deep.getnnz(axis=1)[rows]
    spreads = np.cov(np.log(usual_counts), shallow.getnnz(axis=1)[rows], bias=True)
    return Pipeline(kind, hides_depths=bool(spreads[0, 1] > _LOSE_THE_RAREST * np.sqrt(spreads.diagonal().prod())))


def _chosen_together(cells: np.ndarray, totals: np.ndarray, least_total: int, *, has_loners: bool) -> Pipeline:
    """Read a table with singletons. `has_loners` says that some feature is in just one sample."""
    if totals[0] >= _HIGH_START:  # a harsh filter leaves too few features for other signs
        return Pipeline(Kind.POOLED, least_total=least_total)
    ones, denoising = _between(cells, 1, 2), 0.0
    if ones <= _STRAY_ONES * cells.size:
        rise = _between(cells, 2, 4) / max(_between(cells, 8, 32), 1)
        denoising = float(np.interp(rise, *_DENOISING_BY_RISE))
    if ones < _TELLING or not _lacks_ones(totals):
        return Pipeline(Kind.POOLED, denoising=denoising, least_total=least_total) if denoising else COMPLETE
    # The study has no singletons. Nor has one sequenced to the end, but few of its features are near the least.
    has_few_ones = _ones(cells) < _MANY_ONES
    is_crowded = least_total < _LEAST_FILTER and _between(totals, 1, 8) >= max(_CROWDED * totals.size, _TELLING)
    if is_crowded and (has_few_ones or (has_loners and least_total > 1)):
        denoising = max(denoising, min(_ONES_UNPOOLED / _ones(cells), 1))
    if denoising or has_few_ones or _cutoff(totals) or _crowds_its_start(totals):
        return Pipeline(Kind.POOLED, denoising=denoising, least_total=least_total)
    return COMPLETE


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

    # A denoiser too reports fewer low counts in deep samples, but its counts start low and gradually.
    looks_denoised = not cutoff and cells[0] < DENOISERS_FLOOR and _lacks_ones(cells)
    deep_lack_low_counts = not looks_denoised and _evidence_of_share(samples) >= _SHARE_EVIDENCE
    is_one_count = cutoff and of_counts <= 2 * of_shares and not deep_lack_low_counts
    if len(samples) > 2 and not may_be_natural and not is_one_count:
        # Each sample's least count is left out, as it lies at the start by definition.
        above = np.sort(np.concatenate([sample.feature_counts()[1:] / sample.counts[0] for sample in samples]))
        agree = of_shares < _ALIKE or share < np.exp(_ALIKE) * shares.min()
        follow_depth = of_shares < of_counts / 2 or np.median(least) >= 2 * FEWEST_AT_SHARE
        if (deep_lack_low_counts or (agree and follow_depth)) and _is_abrupt(above, 1, 1.5, 4):
            return Pipeline(Kind.SHARE, denoising=_denoising_under_cut(above, float(np.median(least))), share=share)
    if not cutoff:
        return None
    depths_may_be_alike = of_shares < of_counts + _ALIKE / 2 or share > _HARSH_SHARE
    could_be_share = cutoff.count > 2 and depths_may_be_alike and not declared_count
    denoising = _denoising_under_cut(cells / cutoff.count, cutoff.count) if cutoff.count > 2 else 0.0
    return Pipeline(Kind.CUT, cutoff, denoising, share * could_be_share)


def _evidence_of_share(samples: Sequence[Sample]) -> float:
    """Return minus the log of the chance that low counts would all fall in the samples that are shallow enough."""
    reads, observed = np.array([(sample.reads, sample.observed) for sample in samples]).T
    lowest = reads * min(sample.counts[0] / sample.reads for sample in samples)
    counts = np.sort(np.concatenate([sample.feature_counts() for sample in samples]))
    values, cells = np.unique(counts[counts < lowest.max()], return_counts=True)
    could_have = (values[:, None] >= lowest - 1e-9) @ observed
    return float(cells @ np.log(observed.sum() / could_have))


def _crowds_its_start(values: np.ndarray) -> bool:
    """Tell whether sorted counts are densest near the least, as they are after a cut-off and not in nature."""
    least, median, most = np.log(np.quantile(values, [0.05, 0.5, 0.95]))
    return bool(most - median > _LOPSIDED * (median - least) and values[-1] > 2 * values[0])


def _cutoff(cells: np.ndarray) -> Cutoff | None:
    """Return the count at which these sorted counts start abruptly, if they do."""
    start = int(cells[int(_STRAYS * cells.size)])
    start = int(cells[0]) if cells[0] > 0.8 * start else start
    if start > 2:
        near = np.ceil(1.25 * start) - 0.5
        # In a small table, the gradual start of a denoiser's counts is few enough to pass for strays.
        is_step = 2 * _between(cells, 1, start) < _between(cells, start, near)
        return Cutoff(start) if is_step and _is_abrupt(cells, start - 0.5, near, 4 * start - 0.5) else None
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
