"""Gathering each feature's origins, an octave of reads at a time, among the features that may yet be OTUs."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from q2_dbotu.common.progress import progress_bar
from q2_dbotu.otu.errors import constants
from q2_dbotu.otu.errors.model import Model, Weights, least_reads, octaves
from q2_dbotu.otu.errors.origins import Origins, find_origins
from q2_dbotu.otu.errors.samples import Profiles, Samples
from q2_dbotu.otu.errors.shortlist import Pool, Pools, shortlist
from q2_dbotu.otu.settings import Settings
from q2_dbotu.sequences.packed import PackedSequences
from q2_dbotu.sequences.workers import workers

_LETTERS_PER_TASK = 1_000_000

Columns = TypeVar("Columns", Origins, Profiles)


class Evidence(NamedTuple):
    origins: Origins
    model: Model
    weights: Weights  # under the priors
    kept: np.ndarray  # the features that may be OTUs or twins


def gather_evidence(samples: Samples, sequences: PackedSequences, settings: Settings) -> Evidence:
    """Features are numbered by decreasing reads."""
    reads, lengths = samples.reads, np.diff(sequences.starts)

    def examine(pool: Pool, features: np.ndarray) -> tuple[Origins, Profiles, np.ndarray]:
        eligible = np.searchsorted(-reads[pool.features], -settings.abund_crit * least_reads(reads[features]))
        most = int(reads[features[0]])
        listed = shortlist(sequences, pool, features, samples.main[features], eligible, most == 1)
        origins, has_twin[features] = find_origins(sequences, features, *listed, most < constants.RARE_READS)
        return origins, samples.fit_profiles(origins), np.full(len(origins.feature), len(pool.features))

    found: list[tuple[Origins, Profiles, np.ndarray]] = []
    kept, has_twin, pools = np.zeros(0, np.int64), np.zeros(len(reads), bool), Pools(sequences, samples.counts)
    tiers = np.split(np.arange(len(reads)), np.flatnonzero(np.diff(octaves(reads))) + 1)
    with workers(settings.threads) as (threads, _), progress_bar("Calling OTUs", len(reads), "features") as progress:
        for tier in tiers:
            n_parents = np.count_nonzero(reads[kept] > settings.abund_crit * least_reads(reads[tier[-1]]))
            pool, first = pools.of(kept[: max(constants.MIN_POOL, n_parents)]), len(found)
            tasks = np.array_split(tier, min(len(tier), lengths[tier].sum() // _LETTERS_PER_TASK + 1))
            for task, result in zip(tasks, threads.map(partial(examine, pool), tasks), strict=True):
                found.append(result)
                progress.update(len(task))
            origins, profiles, pool_sizes = zip(*found[0 if tier is tiers[-1] else first :], strict=True)
            joined = _joined(origins)
            model = Model(joined, _joined(profiles), np.concatenate(pool_sizes), reads, lengths, settings)
            weights = model.under_priors()
            is_doubtful = np.bincount(joined.feature, weights.artefact, tier[-1] + 1)[tier] < constants.SURE
            kept = np.append(kept, tier[is_doubtful | has_twin[tier]])
    return Evidence(joined, model, weights, kept)


def _joined(parts: Iterable[Columns]) -> Columns:
    listed = list(parts)
    return type(listed[0])(*map(np.concatenate, zip(*listed, strict=True)))
