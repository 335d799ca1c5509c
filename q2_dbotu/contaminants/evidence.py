"""What was removed and why, by feature and by sample. docs/reference/contaminants.md lists the columns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_dbotu import __version__
from q2_dbotu.contaminants.blanks import UNCONFIRMED
from q2_dbotu.contaminants.constants import Constants
from q2_dbotu.contaminants.libraries import Libraries
from q2_dbotu.contaminants.reagents import Reagents
from q2_dbotu.contaminants.sources import Source, Verdicts

READS_BY_SOURCE = {
    Source.OWN: "kept-reads",
    Source.REAGENT: "reagent-reads",
    Source.BACKGROUND: "background-reads",
    Source.CROSS_TALK: "cross-talk-reads",
}
# A feature's verdict
MARKER, MISSED, STRAY, SUSPECT, KEPT, BLANKS_ONLY = "reagent", "like reagent", "stray", "suspect", "kept", "blanks only"
# What a blank resembles
EMPTY, REAGENT, NO_SAMPLE, ONE_SAMPLE, MIXTURE = "empty", "reagent", "no sample", "one sample", "a mix of samples"
LIKE_BLANKS = "the blanks"  # and a sample, if it may be what leaked into them


@dataclass(frozen=True)
class Settings:
    blank_column: str | None = None
    blank_values: tuple[str, ...] = ()
    concentration: str | None = None
    run: str | None = None


@dataclass(frozen=True)
class Evidence:
    """A row for each feature and each sample of the input, the settings, the cautions, and the version that ran."""

    features: pd.DataFrame
    samples: pd.DataFrame
    settings: Settings
    notes: tuple[str, ...]
    version: str = __version__


def feature_rows(study: Libraries, verdicts: Verdicts, ids: list[str]) -> pd.DataFrame:
    in_blank = verdicts.sources == Source.BLANK
    is_removed = ~in_blank & (verdicts.sources != Source.OWN)
    is_reagent, is_suspect = verdicts.sources == Source.REAGENT, verdicts.reagents.is_enriched | verdicts.reagents.rises
    signs = {
        MARKER: is_reagent & verdicts.reagents.is_marked,
        MISSED: is_reagent,
        SUSPECT: is_suspect & (verdicts.sources == Source.OWN),
        STRAY: is_removed,
        KEPT: ~in_blank,
        BLANKS_ONLY: in_blank,
    }
    columns = {
        "verdict": np.select([study.by_feature(sign) > 0 for sign in signs.values()], list(signs), KEPT).astype(object),
        **_reads_by_source(study, verdicts, study.by_feature),
        "blank-reads": study.by_feature(study.reads * in_blank).astype(np.int64),
        "n-samples": study.by_feature(~in_blank).astype(np.int64),
        "n-removed": study.by_feature(is_removed).astype(np.int64),
        "n-blanks": study.by_feature(in_blank).astype(np.int64),
        "sample-share": study.sample_share,
        "blank-share": study.mean_share(study.is_blank & (study.depth > 0)),
    }
    return pd.DataFrame(columns, pd.Index(ids, name="feature-id"))


def sample_rows(study: Libraries, verdicts: Verdicts, described: pd.DataFrame) -> pd.DataFrame:
    """Add to what the metadata says of each library."""
    reagents, reads = verdicts.reagents, _reads_by_source(study, verdicts, study.by_library)
    enriched = study.by_library(study.share * reagents.is_enriched)
    removed = reads["reagent-reads"] / np.maximum(study.depth, 1)
    share = np.where(study.is_blank, enriched, np.maximum(reagents.share, removed))
    columns = {
        "input-reads": study.depth.astype(np.int64),
        **reads,
        "reagent-share": np.where(study.depth > 0, share, np.nan),
        "cross-talk-rate": verdicts.rates[study.run],
        "blank-support": reagents.support.astype(object),
        **_likenesses(study, enriched, reagents, described.index),
    }
    return described.assign(**columns)


def _reads_by_source(
    study: Libraries, verdicts: Verdicts, add_up: Callable[[np.ndarray], np.ndarray]
) -> dict[str, np.ndarray]:
    return {
        name: add_up(study.reads * (verdicts.sources == source)).astype(np.int64)
        for source, name in READS_BY_SOURCE.items()
    }


def _likenesses(study: Libraries, enriched: np.ndarray, reagents: Reagents, ids: pd.Index) -> dict[str, np.ndarray]:
    """Say what each blank resembles. Similarity is the share of reads in common: one minus Bray-Curtis."""
    resembles, closest = np.full((2, len(ids)), "", dtype=object)
    resembles[np.isnan(reagents.share)], similarity = LIKE_BLANKS, np.full(len(ids), np.nan)
    shares, pooled = study.matrix(study.share * study.is_sample[study.library]), study.sample_share
    blanks = study.matrix(study.share * study.is_blank[study.library]).tocsc()
    for at in np.flatnonzero(study.is_blank):
        if study.depth[at] < Constants.empty_reads:
            resembles[at] = EMPTY
            continue
        blank = blanks[:, at]
        beside = shares[blank.indices].tocoo()
        common = np.bincount(beside.col, np.minimum(beside.data, blank.data[beside.row]), len(ids))
        closest[at], similarity[at] = ids[common.argmax()] if common.any() else "", common.max()
        if enriched[at] > 0.5:
            resembles[at] = NO_SAMPLE if reagents.support[at] == UNCONFIRMED else REAGENT
        elif max(common.max(), mixed := np.minimum(pooled[blank.indices], blank.data).sum()) < 1 / 3:
            resembles[at] = NO_SAMPLE
        else:
            resembles[at] = ONE_SAMPLE if common.max() > mixed else MIXTURE
    return {"resembles": resembles, "closest-sample": closest, "similarity": similarity}
