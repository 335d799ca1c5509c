"""What each run's blanks hold, which of it marks the reagents, and whether to believe them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from q2_dbotu.contaminants.constants import Constants
from q2_dbotu.contaminants.libraries import Libraries

AGREEMENT, CONCENTRATION, UNCONFIRMED = "blanks agree", "concentration", "unconfirmed"


@dataclass(frozen=True)
class Blanks:
    """A run's blanks. `is_source` has a value for each library, and the other arrays for each feature."""

    mean: np.ndarray  # its mean share of a blank
    highest: np.ndarray  # its largest
    level: np.ndarray  # its mean share of those that hold it
    prevalence: np.ndarray  # the share of them that do
    recurrence: np.ndarray  # the chance that one more would: a feature seen once is rarer than it seems
    recurs: np.ndarray
    is_marker: np.ndarray
    is_source: np.ndarray  # the sample may be what leaked into them
    support: str


def read_blanks(study: Libraries, constants: Constants) -> Iterator[tuple[np.ndarray, Blanks]]:
    """Yield the positions of each run's counts, and its blanks. A run that has few uses those of every run."""
    has_reads = study.is_blank & (study.depth >= constants.empty_reads)
    if not (has_reads.any() and study.is_sample.any()):
        return
    dna = _dna_over_blanks(study)
    # Well-supplied samples show what is real. The quarter with most DNA always count.
    is_supplied = study.is_sample & ~(dna < min(constants.dilute, pd.Series(dna[study.is_sample]).quantile(0.75)))
    # Cross-talk gives every blank the samples' pooled make-up, in which the organisms of a few samples stand out.
    pooled = study.by_feature(study.reads * is_supplied[study.library]) / (study.depth @ is_supplied)
    supplied = study.at(is_supplied[study.library])
    of_most = np.maximum(_upper_share(supplied, constants.exempt), constants.enrichment * pooled)
    upper = supplied.largest_by_feature(supplied.share), of_most
    in_blanks = study.at(study.is_blank[study.library])
    for run, cells in pd.Series(study.library).groupby(study.run[study.library]).indices.items():
        in_run = study.run == run
        is_used = study.is_blank & (in_run | ((has_reads & in_run).sum() < constants.enough_blanks))
        blanks, samples = (
            in_blanks.at(is_used[in_blanks.library]),
            study.at(cells[study.is_sample[study.library[cells]]]),
        )
        yield cells, _read_run(blanks, samples, dna, upper, constants)


def _read_run(
    blanks: Libraries, samples: Libraries, dna: np.ndarray, upper: tuple[np.ndarray, np.ndarray], constants: Constants
) -> Blanks:
    """`upper` is each feature's largest share of a well-supplied sample: of all, and of all but a few."""
    weights = blanks.has_counts * blanks.depth / (blanks.depth + constants.half_weight)
    weight = weights[blanks.library] / weights.sum()
    mean, prevalence = blanks.by_feature(weight * blanks.share), blanks.by_feature(weight)
    level, repeated = mean / np.maximum(prevalence, 1e-12), mean - blanks.largest_by_feature(weight * blanks.share)
    recurs = repeated > 0

    # A sample that leaked into the blanks has little that they lack. But so has one that is nearly all reagent.
    covered = samples.by_library(samples.share * (samples.share < constants.diluted * level[samples.feature]))
    is_alike = (covered > constants.covered * (mean @ recurs or 1)) & ~(dna < constants.dilute)
    is_real = is_alike & (samples.depth > constants.deep * np.average(blanks.depth, weights=weights))
    of_all, of_most = upper
    of_most = np.maximum(of_most, samples.largest_by_feature(samples.share * is_real[samples.library]))
    # A splash hits one blank, so only a feature that recurs may be outdone by a few samples.
    is_marker = mean > constants.enrichment * np.where(repeated > of_most, of_most, of_all)
    shares = samples.by_library(samples.share * is_marker[samples.feature])
    has_too_much_dna = shares * dna > constants.dilute  # to hold so much reagent
    is_source = (is_alike | has_too_much_dna) & (shares > constants.least_marked * (mean @ is_marker))

    # Real organisms get into blanks too, so ask for a second sign that the markers are reagent.
    def is_enough(parts: np.ndarray) -> bool:  # one organism alone is no sign
        return parts @ is_marker - (parts * is_marker).max() > constants.least_repeated

    follows_dna = is_enough(mean) and _falls(shares[samples.has_counts], dna[samples.has_counts], constants)
    support = AGREEMENT if is_enough(repeated) else CONCENTRATION if follows_dna else UNCONFIRMED
    if is_source.any() and mean @ is_marker < constants.marked_beside_source:
        support = UNCONFIRMED  # the markers are only that part of the source which the other samples have least of
    return Blanks(
        mean=mean,
        highest=blanks.largest_by_feature(blanks.share),
        level=level,
        prevalence=prevalence,
        recurrence=prevalence - blanks.largest_by_feature(weight) / 2,
        recurs=recurs,
        is_marker=is_marker,
        is_source=is_source & (support != UNCONFIRMED),
        support=support,
    )


def _dna_over_blanks(study: Libraries) -> np.ndarray:
    """Return each concentration as a multiple of the blanks', or of the lowest if no blank was measured."""
    stated = pd.Series(study.concentration)
    amounts = np.maximum(stated, stated[stated > 0].min())  # zero means below the assay's limit
    of_blanks = amounts[study.is_blank].dropna()
    return (amounts / (of_blanks.median() if len(of_blanks) else amounts.min())).to_numpy()


def _upper_share(samples: Libraries, exempt: float) -> np.ndarray:
    """Return each feature's largest share of a sample, once its top samples, `exempt` of them all, are passed over."""
    place = pd.Series(samples.share).groupby(samples.feature).rank(method="first", ascending=False).to_numpy()
    return samples.largest_by_feature(samples.share * (place > exempt * samples.has_counts.sum()))


def _falls(shares: np.ndarray, amounts: np.ndarray, constants: Constants) -> bool:
    """Tell whether the shares fall as the amounts of DNA rise, as surely and as steeply as a reagent's would."""
    if _chance_of_trend(shares, amounts) >= constants.level:
        return False
    middle = np.nanmedian(amounts)
    return shares[amounts <= middle].mean() > constants.least_fall * shares[amounts >= middle].mean()


def _chance_of_trend(shares: np.ndarray, amounts: np.ndarray) -> float:
    """Return the one-sided p-value of Spearman's test that the shares fall as the amounts rise."""
    ranks = pd.DataFrame({"share": shares, "amount": amounts}).dropna().rank()
    if len(ranks) < 5 or ranks.nunique().min() < 2:  # four samples fall in order by chance once in 24 times
        return 1.0
    rho, df = ranks["share"].corr(ranks["amount"]), len(ranks) - 2
    return float(special.stdtr(df, rho * np.sqrt(df / max(1 - rho**2, 1e-12))))
