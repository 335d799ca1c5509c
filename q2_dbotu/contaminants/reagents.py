"""Which counts come from the reagents: those that their sample's load, with the blanks' make-up, explains."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from q2_dbotu.contaminants.blanks import UNCONFIRMED, Blanks, read_blanks
from q2_dbotu.contaminants.constants import Constants
from q2_dbotu.contaminants.libraries import Libraries
from q2_dbotu.contaminants.loads import caught, measure_loads

_LOG_LOADS = np.arange(-14, 8, 0.5)  # the bins of a count over its sample's reads in markers


@dataclass(frozen=True)
class Reagents:
    """The first five have a value for each count, and the others for each library.

    Attributes
    ----------
    is_enriched
        The feature is more common in the run's blanks than in samples, whether or not the blanks were believed.
    rises
        The feature takes a larger share of the run's samples that hold more reagent.
    is_marked, is_missed
        The count is reagent: of a feature that the blanks show to be, or of one that they missed.
    chance
        That of this very count, if it came with whatever else the blanks hold.
    share
        The estimated share of the library's reads that is reagent, or NaN if it may be what leaked into the blanks.
    support
        Why the blanks were believed for the library's run, or UNCONFIRMED. Empty without blanks.
    """

    is_enriched: np.ndarray
    rises: np.ndarray
    is_marked: np.ndarray
    is_missed: np.ndarray
    chance: np.ndarray
    share: np.ndarray
    support: np.ndarray


def find_reagents(study: Libraries, constants: Constants) -> Reagents:
    """Judge every count against its run's blanks. If all blanks are empty, none is reagent."""
    is_enriched, rises, is_marked, is_missed = np.zeros((4, len(study.reads)), dtype=bool)
    chance, share, support = np.zeros(len(study.reads)), 0.0 * study.depth, np.full(len(study.depth), "", dtype=object)
    for cells, blanks in read_blanks(study, constants):
        support[study.run == study.run[study.library[cells[0]]]] = blanks.support
        is_enriched[cells], share[blanks.is_source] = blanks.is_marker[study.feature[cells]], np.nan
        judged = cells[(study.is_sample & ~blanks.is_source)[study.library[cells]]]
        run = study.at(judged)
        if blanks.support == UNCONFIRMED:
            is_safe = blanks.mean > constants.safe_enrichment * study.sample_share
            is_marked[judged] = is_safe[run.feature] & (run.share < 1 / constants.safe_enrichment)
        elif len(judged):
            rises[judged], is_marked[judged], is_missed[judged], chance[judged], shares = _judge(run, blanks, constants)
            share += shares
    return Reagents(is_enriched, rises, is_marked, is_missed, chance, share, support)


def _judge(run: Libraries, blanks: Blanks, constants: Constants) -> tuple[np.ndarray, ...]:
    """Return the `rises`, `is_marked`, `is_missed`, `chance` and `share` of a run whose blanks are believed."""
    feature, loads = run.feature, measure_loads(run, blanks, constants)
    is_known, rises = blanks.is_marker & loads.fits, _rise(run, loads.share) > constants.rise
    is_missed = _explained(run, blanks, is_known, loads.shown, constants) > constants.least_explained
    in_blanks = rises & (blanks.mean > 0)
    # The organisms of a habitat with little DNA rise too, but most are not in the blanks.
    if in_blanks.sum() > constants.least_in_blanks * rises.sum():
        is_known |= in_blanks & loads.fits
    is_low = np.sqrt(run.reads / loads.by_others) < np.sqrt(blanks.level[feature]) + constants.count_slack
    is_reagent = (is_known | is_missed & loads.fits)[feature] & is_low

    usual = loads.by_others * blanks.level[feature] + 1e-12
    high, low = (np.log((run.reads + half) / usual) / constants.reagent_spread for half in (0.5, -0.5))
    chance = blanks.recurrence[feature] * (special.ndtr(-low) - special.ndtr(-high))
    chance *= run.share < constants.most_background * blanks.highest[feature]
    return rises[feature], is_reagent & is_known[feature], is_reagent & ~is_known[feature], chance, loads.share


def _rise(run: Libraries, reagent_shares: np.ndarray) -> np.ndarray:
    """Return each feature's score for a trend of its share with the ranks of the samples' shares of reagent."""
    ranks = pd.Series(reagent_shares).where(run.has_counts).rank()
    scores, n = (ranks - ranks.mean()).fillna(0).to_numpy(), max(run.has_counts.sum(), 2)
    roots = run.share**0.25  # so that presence counts for much, and one large share for little
    spread = np.maximum(run.by_feature(roots**2) - run.by_feature(roots) ** 2 / n, 1e-12)
    return run.by_feature(roots * scores[run.library]) / np.sqrt(spread * (scores @ scores) / (n - 1) + 1e-24)


def _explained(
    run: Libraries, blanks: Blanks, is_known: np.ndarray, shown: np.ndarray, constants: Constants
) -> np.ndarray:
    """Return, for each feature, the share of the counts like its own that are reagents which no blank caught.

    How much the blanks miss says how many such counts to expect beside each known one, in the same sample and at the
    same level. They must account for the reads too. In a rich habitat the samples' own rare features outnumber them.
    """
    most = run.largest_by_feature(run.reads / (run.by_library(shown)[run.library] + 1))
    bins = run.library, np.searchsorted(_LOG_LOADS[:-1], np.log(most + 1e-12))[run.feature]
    kernel = np.exp(-0.5 * ((_LOG_LOADS[:, None] - _LOG_LOADS) / constants.bandwidth) ** 2)

    def alike(weights: np.ndarray) -> np.ndarray:
        counts = np.bincount(bins[0] * len(kernel) + bins[1], weights, len(run.depth) * len(kernel))
        return (counts.reshape(len(run.depth), -1) @ kernel)[bins]

    known, sizes = is_known[run.feature], (np.ones(len(run.reads)), run.reads)
    ratio = np.minimum(*(alike(size * known) / (alike(size * ~known) + size) for size in sizes))
    explained = np.minimum(ratio * (1 / caught(run, blanks, blanks.prevalence) - 1), 1)
    return run.by_feature(explained) / np.maximum(run.n_holders, 1)
