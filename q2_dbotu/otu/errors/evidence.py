"""Gathering each feature's origins, an octave of reads at a time, among the features that may yet be OTUs."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import scipy.sparse

from q2_dbotu.otu.errors.model import Model, octaves
from q2_dbotu.otu.errors.origins import Origins, find_origins
from q2_dbotu.otu.errors.samples import Profiles, fit_profiles
from q2_dbotu.otu.errors.shortlist import Pool, new_pool, shortlist
from q2_dbotu.otu.sequences import PackedSequences
from q2_dbotu.otu.settings import Settings
from q2_dbotu.otu.workers import workers
from q2_dbotu.progress import progress_bar

_MIN_POOL = 1000  # features too rare to be parents still show how organisms differ
_SURE = 0.98  # with this score under the priors, a feature is no one's parent
_LETTERS_PER_TASK = 1_000_000

Columns = TypeVar("Columns", Origins, Profiles)


class Evidence(NamedTuple):
    origins: Origins
    profiles: Profiles
    pool_sizes: np.ndarray  # by origin
    kept: np.ndarray  # the features that may be OTUs or twins


def gather_evidence(
    counts: scipy.sparse.csr_matrix, reads: np.ndarray, sequences: PackedSequences, settings: Settings
) -> Evidence:
    """Features are numbered by decreasing reads. No feature or sample is empty."""
    depths, lengths, main_samples = (
        np.asarray(counts.sum(axis=0)).ravel(),
        np.diff(sequences.starts),
        _main_samples(counts),
    )

    def examine(pool: Pool, features: np.ndarray) -> tuple[Origins, Profiles, np.ndarray]:
        eligible = np.searchsorted(-reads[pool.features], -settings.abund_crit * reads[features])
        parents, log_counts = shortlist(sequences, pool, features, main_samples[features], eligible)
        origins, has_twin = find_origins(sequences, features, parents, log_counts)
        return origins, fit_profiles(counts, reads, depths, origins), has_twin

    parts: list[Evidence] = []
    kept = np.zeros(0, np.int64)
    tiers = np.split(np.arange(len(reads)), np.flatnonzero(np.diff(octaves(reads))) + 1)
    with workers(settings.threads) as (threads, _), progress_bar("Calling OTUs", len(reads), "features") as progress:
        for tier in tiers:
            size = max(_MIN_POOL, np.count_nonzero(reads[kept] > settings.abund_crit * reads[tier[-1]]))
            pool = new_pool(sequences, counts, kept[:size])
            found = []
            tasks = np.array_split(tier, lengths[tier].sum() // _LETTERS_PER_TASK + 1)
            for task, result in zip(tasks, threads.map(partial(examine, pool), tasks), strict=True):
                found.append(result)
                progress.update(len(task))
            origins, profiles = _joined(part[0] for part in found), _joined(part[1] for part in found)
            pool_sizes = np.full(len(origins.feature), len(pool.features))
            weights = Model(origins, profiles, pool_sizes, reads, lengths, settings).fit(reads > 0, rounds=0)
            is_doubtful = np.bincount(origins.feature, weights.artefact, len(reads))[tier] < _SURE
            kept = np.append(kept, tier[is_doubtful | np.concatenate([part[2] for part in found])])
            parts.append(Evidence(origins, profiles, pool_sizes, kept))
    return Evidence(
        _joined(part.origins for part in parts),
        _joined(part.profiles for part in parts),
        np.concatenate([part.pool_sizes for part in parts]),
        kept,
    )


def _main_samples(counts: scipy.sparse.csr_matrix) -> np.ndarray:
    """Return the first sample in which each feature has its highest count."""
    starts = counts.indptr[:-1]
    peaks = np.flatnonzero(counts.data == np.repeat(np.maximum.reduceat(counts.data, starts), np.diff(counts.indptr)))
    return counts.indices[peaks[np.searchsorted(peaks, starts)]].astype(np.int64)


def _joined(parts: Iterable[Columns]) -> Columns:
    listed = list(parts)
    return type(listed[0])(*map(np.concatenate, zip(*listed, strict=True)))
