"""Samples grouped by their pooled reads, so that a test's cost doesn't grow with their number."""

from typing import NamedTuple

import numpy as np

from q2_dbotu.otu.distribution.pair import Pair
from q2_dbotu.sequences.compiled import compiled
from q2_dbotu.sequences.instructions import leading_zeros

_EXACT_SIZES = 8  # smaller samples are grouped by their exact size, the rest two groups to an octave
MAX_GROUPS = 112  # enough for 2**53 reads


class Groups(NamedTuple):
    copies: np.ndarray  # the number of samples in each group, and their mean pooled reads
    sizes: np.ndarray
    tallied_samples: np.ndarray  # the same by bin, empty bins included
    tallied_reads: np.ndarray


def new_groups() -> Groups:
    return Groups(np.empty(MAX_GROUPS), np.empty(MAX_GROUPS), *np.zeros((2, MAX_GROUPS), np.int64))


@compiled
def group_samples_without_candidate(pair: Pair, groups: Groups) -> int:
    """Group the samples that hold the OTU alone, and return the number of groups."""
    for bin_ in range(_bins(pair)):
        groups.tallied_samples[bin_] = groups.tallied_reads[bin_] = 0
    for size in pair.otu:
        _tally(groups, size, 1)
    for size in pair.otu_beside:
        if size:
            _tally(groups, size, -1)
    return _collect(pair, groups)


@compiled
def add_samples_with_candidate(pair: Pair, groups: Groups) -> int:
    """Add the pair's other samples to those groups, and return the new number of groups."""
    for sample in range(len(pair.candidate)):
        _tally(groups, pair.candidate[sample] + pair.otu_beside[sample], 1)
    return _collect(pair, groups)


@compiled
def _bin_of(size: int) -> int:
    octave = 63 - leading_zeros(size | _EXACT_SIZES)
    return size if size < _EXACT_SIZES else 2 * octave + 2 + (size >> (octave - 1) & 1)


@compiled
def _bins(pair: Pair) -> int:
    return _bin_of(pair.otu_total + pair.candidate_total) + 1


@compiled
def _tally(groups: Groups, size: int, copies: int) -> None:
    bin_ = np.uint64(_bin_of(size))
    groups.tallied_samples[bin_] += copies
    groups.tallied_reads[bin_] += copies * size


@compiled
def _collect(pair: Pair, groups: Groups) -> int:
    n_groups = 0
    for bin_ in range(_bins(pair)):
        samples = groups.tallied_samples[bin_]
        groups.copies[n_groups], groups.sizes[n_groups] = samples, groups.tallied_reads[bin_] / max(samples, 1)
        n_groups += samples > 0
    return n_groups
