"""Gathering each feature's origins, an octave of reads at a time, among the features that may yet be OTUs."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from q2_dbotu.common.progress import progress_bar
from q2_dbotu.otu.errors.model import Model, least_reads, octaves
from q2_dbotu.otu.errors.origins import Origins, find_origins
from q2_dbotu.otu.errors.samples import Profiles, Samples
from q2_dbotu.otu.errors.shortlist import Pool, Pools, shortlist
from q2_dbotu.otu.settings import Settings
from q2_dbotu.sequences.packed import PackedSequences
from q2_dbotu.sequences.workers import workers

_MIN_POOL = 1000  # features too rare to be parents still show how organisms differ
_SURE = 0.98  # with this score under the priors, a feature is no one's parent
_LETTERS_PER_TASK = 1_000_000

Columns = TypeVar("Columns", Origins, Profiles)


class Evidence(NamedTuple):
    origins: Origins
    profiles: Profiles
    pool_sizes: np.ndarray  # by origin
    kept: np.ndarray  # the features that may be OTUs or twins


def gather_evidence(samples: Samples, sequences: PackedSequences, settings: Settings) -> Evidence:
    """Features are numbered by decreasing reads."""
    reads, lengths = samples.reads, np.diff(sequences.starts)

    def examine(pool: Pool, features: np.ndarray) -> tuple[Origins, Profiles, np.ndarray]:
        eligible = np.searchsorted(-reads[pool.features], -settings.abund_crit * least_reads(reads[features]))
        parents, log_counts = shortlist(
            sequences, pool, features, samples.main[features].astype(np.int64), eligible, bool(reads[features[0]] == 1)
        )
        origins, has_twin = find_origins(sequences, features, parents, log_counts)
        return origins, samples.fit_profiles(origins), has_twin

    parts: list[Evidence] = []
    kept, pools = np.zeros(0, np.int64), Pools(sequences, samples.counts)
    tiers = np.split(np.arange(len(reads)), np.flatnonzero(np.diff(octaves(reads))) + 1)
    with workers(settings.threads) as (threads, _), progress_bar("Calling OTUs", len(reads), "features") as progress:
        for tier in tiers:
            size = max(_MIN_POOL, np.count_nonzero(reads[kept] > settings.abund_crit * least_reads(reads[tier[-1]])))
            pool = pools.of(kept[:size])
            found = []
            tasks = np.array_split(tier, min(len(tier), lengths[tier].sum() // _LETTERS_PER_TASK + 1))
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


def _joined(parts: Iterable[Columns]) -> Columns:
    listed = list(parts)
    return type(listed[0])(*map(np.concatenate, zip(*listed, strict=True)))
