"""What the blanks say of the reagents, and which counts of the samples come from them.

Markers are the features that are more common in the blanks than in well-supplied samples. They measure how much
reagent each sample holds, and a count is reagent if that much explains it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from q2_dbotu.contaminants.constants import Constants
from q2_dbotu.contaminants.libraries import Libraries

AGREEMENT, CONCENTRATION, UNCONFIRMED = "blanks agree", "concentration", "unconfirmed"

_ROUNDS = 20
_LOG_LOADS = np.arange(-12, 12, 0.5)  # the bins of a count over its sample's reads in markers


@dataclass(frozen=True)
class Reagents:
    """The first four have a value for each count, and the others for each library.

    Attributes
    ----------
    is_enriched
        The feature is more common in the run's blanks than in samples, whether or not the blanks were believed.
    is_marked, is_missed
        The count is reagent: of a marker, or of a feature that the blanks missed.
    chance
        That of this very count, if it came with whatever else the blanks hold.
    share
        The estimated share of the library's reads that came as the blanks' did.
    support
        Why the blanks were believed for the library's run, or UNCONFIRMED. Empty without blanks.
    """

    is_enriched: np.ndarray
    is_marked: np.ndarray
    is_missed: np.ndarray
    chance: np.ndarray
    share: np.ndarray
    support: np.ndarray


@dataclass(frozen=True)
class _Blanks:
    """The blanks as each run sees them. The first three have a value for each count, the others for each library."""

    mean: np.ndarray  # the feature's mean share of the blanks
    prevalence: np.ndarray  # the share of them that hold it
    is_enriched: np.ndarray
    marked: np.ndarray  # the enriched features' share of the blanks
    repeated: np.ndarray  # the same, without each feature's main blank and without the main feature
    shared: np.ndarray  # the same, of the features that are in several blanks


def find_reagents(study: Libraries, constants: Constants) -> Reagents:
    """Judge every count against the blanks. If all blanks are empty, none is reagent."""
    none = np.zeros(len(study.reads), dtype=bool)
    if not ((study.depth[study.is_blank] >= constants.empty_reads).any() and study.is_sample.any()):
        return Reagents(none, none, none, 0.0 * none, 0.0 * study.depth, np.full(len(study.depth), ""))
    blanks = _read_blanks(study, constants)
    support = _support(study, blanks, constants)
    in_blank = study.is_blank[study.library]
    is_believed = (support != UNCONFIRMED)[study.library]
    is_safe = (blanks.mean > constants.safe_enrichment * study.mean_share(study.is_sample)[study.feature]) & (
        study.by_feature(study.reads * in_blank)[study.feature] >= constants.safe_reads
    )
    is_marker = blanks.is_enriched & (is_believed | is_safe)

    # No share of reagent can give a sample more of a feature than pure reagent has. Such a sample is its source.
    at_most = study.largest_by_feature(study.share * in_blank)[study.feature] * study.depth[study.library]
    level = blanks.mean / np.maximum(blanks.prevalence, 1e-12)  # its share of the blanks that hold it
    rest = np.maximum(blanks.marked[study.library] - blanks.mean, constants.least_rest)
    # A sample that outdoes the average blank must hold much of the blanks' make-up, or it may be what leaked into them.
    claimed = np.where(study.share > blanks.mean, blanks.mean, level)
    votes = _votes(study, is_marker & (study.reads <= at_most), claimed / rest, constants)
    is_real = _in_source(study, votes, constants) | _resident(study, is_marker, votes, level / rest, constants)
    is_marker &= ~is_real
    votes = _votes(study, is_marker & (study.reads <= at_most), claimed / rest, constants)
    load = study.by_library(votes)
    most = np.minimum(
        constants.excess * level / rest * (load[study.library] - votes + 0.5),
        np.maximum(at_most, constants.minor * load[study.library]),
    )
    is_marked = is_marker & (study.reads <= most)
    is_missed = is_believed & ~is_marker & ~is_real & _missed(study, blanks, is_marker, load, constants)

    reads = np.minimum(load / np.maximum(blanks.marked, 0.5), study.depth)
    usual = reads[study.library] * level + 1e-12
    high, low = (np.log((study.reads + half) / usual) / constants.reagent_spread for half in (0.5, -0.5))
    chance = blanks.prevalence * (special.ndtr(-low) - special.ndtr(-high))
    chance *= is_believed & (study.reads < constants.most_background * at_most)
    return Reagents(blanks.is_enriched, is_marked, is_missed, chance, reads / np.maximum(study.depth, 1), support)


def _read_blanks(study: Libraries, constants: Constants) -> _Blanks:
    highest, high = _shares_to_beat(study, constants)
    held = study.among(study.is_blank)
    share = held.reads / (study.depth[held.library] + constants.empty_reads)
    by_count, by_library = np.zeros((3, len(study.reads))), np.zeros((3, len(study.depth)))
    for run, cells in pd.Series(study.library).groupby(study.run[study.library]).indices.items():
        weights = _blank_weights(study, run, constants)[held.library]
        mean = held.by_feature(weights * share)
        repeated = mean - held.largest_by_feature(weights * share)
        # A splash from one sample hits one blank, so only a feature that recurs may be outdone by a few samples.
        is_enriched = (mean > constants.enrichment * highest) | (
            (mean > constants.enrichment * high) & (repeated > high)
        )
        for row, values in zip(by_count, (mean, held.by_feature(weights), is_enriched), strict=True):
            row[cells] = values[study.feature[cells]]
        repeated *= is_enriched
        by_library[:, study.run == run] = [
            [mean @ is_enriched],
            [repeated.sum() - repeated.max()],
            [mean @ (repeated > 0)],
        ]
    return _Blanks(by_count[0], by_count[1], by_count[2] > 0, *by_library)


def _shares_to_beat(study: Libraries, constants: Constants) -> tuple[np.ndarray, np.ndarray]:
    """Return each feature's largest share of a well-supplied sample: of all, and of all but a few.

    Those few may be mostly reagent. But a rich sample that leaked into the blanks, as a mock often does, looks the
    same. So the few hold only a small part of the reads as well, and none of them is far deeper than the blanks.
    """
    is_supplied = _well_supplied(study, constants)
    typical = np.median(study.depth[study.is_blank & (study.depth >= constants.empty_reads)])
    is_deep = is_supplied & (study.depth >= constants.deep * typical)
    highest, of_deep = (study.largest_by_feature(study.share * each[study.library]) for each in (is_supplied, is_deep))
    uppers = [_upper_share(study, weight * is_supplied, constants.exempt) for weight in (1.0, study.depth)]
    return highest, np.max([of_deep, *uppers], axis=0)


def _well_supplied(study: Libraries, constants: Constants) -> np.ndarray:
    """Return the samples that had enough DNA of their own to show what is real."""
    is_supplied = study.is_sample & (study.depth >= constants.shallow * np.median(study.depth[study.is_sample]))
    amounts = _dna_over_blanks(study)
    is_dilute = amounts < min(constants.dilute, amounts[is_supplied].quantile(0.5))
    return is_supplied & ~is_dilute.to_numpy()


def _dna_over_blanks(study: Libraries) -> pd.Series:
    """Return each concentration as a multiple of the blanks', or of the lowest if no blank was measured."""
    stated = pd.Series(study.concentration)
    amounts = np.maximum(stated, stated[stated > 0].min())  # zero means below the assay's limit
    of_blanks = amounts[study.is_blank].dropna()
    return amounts / (of_blanks.median() if len(of_blanks) else amounts.min())


def _upper_share(study: Libraries, weights: np.ndarray, exempt: float) -> np.ndarray:
    """Return the largest share of each feature once the top libraries, up to `exempt` of the weight, are passed."""
    order = study.by_falling_share
    passed = np.cumsum(weights[study.library[order]])
    starts = np.r_[0, np.cumsum(study.by_feature(weights[study.library]))][study.feature[order]]
    counts = np.zeros(len(order), dtype=bool)
    counts[order] = passed - starts > exempt * weights.sum()
    return study.largest_by_feature(study.share * counts)


def _blank_weights(study: Libraries, run: int, constants: Constants) -> np.ndarray:
    """Weigh the blanks by the root of their reads. A run that has few borrows those of all other runs, as one more."""
    every = np.sqrt(np.minimum(study.depth, constants.full_reads)) * study.is_blank
    weights, others = every * (study.run == run), every * (study.run != run)
    if others.any() and (study.depth[weights > 0] >= constants.empty_reads).sum() < constants.enough_blanks:
        weights += others * (others @ others) / others.sum() ** 2
    return weights / weights.sum()


def _support(study: Libraries, blanks: _Blanks, constants: Constants) -> np.ndarray:
    """Real organisms get into blanks too, so ask for a second sign that the enriched features are reagent."""
    follows = _chance_of_trend(study, study.by_library(study.share * blanks.is_enriched)) < constants.level
    support = np.where(blanks.repeated > constants.least_repeated, AGREEMENT, CONCENTRATION if follows else UNCONFIRMED)
    return np.where(blanks.marked > constants.least_marked, support, UNCONFIRMED)


def _chance_of_trend(study: Libraries, shares: np.ndarray) -> float:
    """Return the one-sided p-value of Spearman's test that the shares fall as the concentration rises."""
    ranks = pd.DataFrame({"share": shares, "amount": study.concentration})[study.is_sample].dropna().rank()
    if len(ranks) < 5 or ranks.nunique().min() < 2:  # four samples fall in order by chance once in 24 times
        return 1.0
    rho, df = ranks["share"].corr(ranks["amount"]), len(ranks) - 2
    return float(special.stdtr(df, rho * np.sqrt(df / max(1 - rho**2, 1e-12))))


def _votes(study: Libraries, is_marker: np.ndarray, ratio: np.ndarray, constants: Constants) -> np.ndarray:
    """Cut each marker's reads down to what the others bear out: a few organisms alone don't make a sample reagent."""
    library, kept, most = study.library[is_marker], study.reads[is_marker], constants.vote * ratio[is_marker]
    for _ in range(_ROUNDS):
        kept = np.minimum(kept, most * (np.bincount(library, kept)[library] - kept) + constants.free_reads)
    votes = np.zeros(len(is_marker))
    votes[is_marker] = kept
    return votes


def _in_source(study: Libraries, votes: np.ndarray, constants: Constants) -> np.ndarray:
    """Find the counts of samples that are full of markers, yet had too much DNA for that: they leaked into blanks."""
    is_rich = (_dna_over_blanks(study) >= constants.deep).to_numpy() & study.is_sample
    return (is_rich & (study.by_library(votes) > constants.minor * study.depth))[study.library]


def _resident(
    study: Libraries, is_marker: np.ndarray, votes: np.ndarray, ratio: np.ndarray, constants: Constants
) -> np.ndarray:
    """Find the counts of markers that also live in the samples, as the organisms of skin do in a study of skin.

    Such a feature is often far more common than the other markers predict, and doesn't rise and fall with them.
    """
    in_sample, n = study.is_sample[study.library], study.is_sample.sum()
    load = study.by_library(votes) * study.is_sample
    others = np.maximum(load[study.library] - votes, 0)
    is_above = study.reads > constants.vote * ratio * (others + 0.5) + constants.free_reads
    n_above = study.by_feature(in_sample & is_marker & is_above)
    is_often = (n_above >= constants.least_often) & (n_above > constants.exempt * n)

    # Pearson's correlation of the roots of the shares. Where the feature is absent, the others are the whole load.
    whole = np.sqrt(load / np.maximum(study.depth, 1))
    x, y = np.sqrt(others / study.depth[study.library]), np.sqrt(study.share) * in_sample
    sum_x, sum_xx = ((whole**k).sum() + study.by_feature(x**k - whole[study.library] ** k) for k in (1, 2))
    sum_y = study.by_feature(y)
    spreads = np.sqrt(np.maximum((sum_xx - sum_x**2 / n) * (study.by_feature(y**2) - sum_y**2 / n), 1e-24))
    is_in_step = study.by_feature(x * y) - sum_x * sum_y / n > constants.in_step * spreads
    return is_marker & (is_often & ~is_in_step)[study.feature]


def _missed(
    study: Libraries, blanks: _Blanks, is_marker: np.ndarray, load: np.ndarray, constants: Constants
) -> np.ndarray:
    """Find the reagents' features that no blank happened to catch.

    How much the blanks miss says how many such counts to expect beside each marker's, in the same sample and at the
    same level. A feature is reagent if that accounts for enough of the counts like its own, and of their reads. In a
    rich habitat the samples' own rare features outnumber them, and all are kept.
    """
    in_sample = study.is_sample[study.library]
    most = study.largest_by_feature(in_sample * study.reads / (load[study.library] + 1))[study.feature]
    bins = np.searchsorted(_LOG_LOADS[:-1], np.log(most + 1e-12))
    kernel = np.exp(-0.5 * ((_LOG_LOADS[:, None] - _LOG_LOADS) / constants.bandwidth) ** 2)

    def alike(weights: np.ndarray) -> np.ndarray:
        counts = np.bincount(study.library * len(kernel) + bins, weights, len(load) * len(kernel))
        return (counts.reshape(len(load), -1) @ kernel)[study.library, bins]

    # A blank catches as much of the reagents as another blank, or a sample, catches of its features.
    recaught = pd.Series(study.by_library(blanks.mean * is_marker * in_sample)).groupby(study.run).transform("max")
    caught = np.maximum(blanks.shared, recaught.to_numpy()) / np.maximum(blanks.marked, 1e-12)
    caught = np.clip(caught, constants.least_caught, 1)
    ratios = (alike(size * is_marker) / (alike(size * ~is_marker) + size) for size in (np.ones(len(bins)), study.reads))
    explained = np.minimum(np.minimum(*ratios) * (1 / caught - 1)[study.library], 1)
    mean = study.by_feature(explained * in_sample) / np.maximum(study.by_feature(in_sample), 1)
    return mean[study.feature] > constants.least_explained
