"""Each sample's load of reagent, as the markers show it, and which features so much reagent could account for."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_dbotu.contaminants.blanks import AGREEMENT, Blanks
from q2_dbotu.contaminants.constants import Constants
from q2_dbotu.contaminants.libraries import Libraries

_LEAST_PART = 0.2  # of the reagents, the least that any markers are taken to be, so that a load stays finite


@dataclass(frozen=True)
class Loads:
    shown: np.ndarray  # each count's reads that show its sample's load
    by_others: np.ndarray  # for each count, the load by the other features, so that no organism vouches for itself
    share: np.ndarray  # each library's load, over its reads
    fits: np.ndarray  # for each feature: the share of the reagents that would explain its reads is near the blanks'


def measure_loads(run: Libraries, blanks: Blanks, constants: Constants) -> Loads:
    """`run` has the counts of the samples that the blanks belong to."""
    # What one blank alone holds may be a splash, and a share beyond that of any blank is more likely the sample's own.
    is_gauge = blanks.is_marker & (blanks.recurs | (blanks.support != AGREEMENT))
    shown = is_gauge[run.feature] * np.minimum(run.reads, blanks.highest[run.feature] * run.depth[run.library])
    # A marker that doesn't fit lives in the samples too, and would overstate their loads.
    fits = _scaled(run, blanks, shown, blanks.is_marker, constants).fits
    return _scaled(run, blanks, shown * fits[run.feature], blanks.is_marker & fits, constants)


def caught(run: Libraries, blanks: Blanks, sizes: np.ndarray) -> float:
    """Return how much of the reagents the blanks caught: as much as another blank, or a sample, catches of theirs."""
    sizes = sizes * blanks.is_marker
    again = max(sizes @ blanks.recurs, run.by_library(sizes[run.feature]).max())
    return max(again / sizes.sum(), _LEAST_PART)


def _scaled(run: Libraries, blanks: Blanks, shown: np.ndarray, is_marker: np.ndarray, constants: Constants) -> Loads:
    """Scale the reads that show a load up by their part of the reagents."""
    total, marked, part = run.by_library(shown), blanks.mean @ is_marker, caught(run, blanks, blanks.mean)
    rest = part * np.maximum(marked - blanks.mean * is_marker, _LEAST_PART)
    by_others = np.minimum((total[run.library] - shown + 0.5) / rest[run.feature], run.depth[run.library])
    in_all = np.clip((total.sum() - run.by_feature(shown)) / rest, 1, run.reads.sum())
    needed = run.by_feature(run.reads) / in_all
    fits = np.sqrt(needed) < np.sqrt(blanks.mean) + constants.feature_slack

    # Blanks of a few molecules may undercount a main reagent. Unlike an organism, it is scarce where the others are.
    is_doubted = (~fits & (needed < constants.undercount * blanks.mean))[run.feature]
    doubted, shares = run.at(is_doubted), pd.Series((by_others / run.depth[run.library])[is_doubted])
    is_high = (shares > shares.groupby(doubted.feature).transform("median")).to_numpy()
    fits |= doubted.by_feature(doubted.share * is_high) > constants.least_fall * doubted.by_feature(
        doubted.share * ~is_high
    )
    share = np.minimum(total / max(marked * part, 1e-12) / np.maximum(run.depth, 1), 1)
    return Loads(shown, by_others, share, fits)
