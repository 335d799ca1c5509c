"""Every constant of the method, with its origin.

"Fitted" ones were chosen on the eleven scored studies of docs/methods/benchmarks-contaminants.md, among values that
did no harm in its misleading cases and implants. `python -m benchmarks.contaminants.constants` repeats the choice with
each study left out, and switches each part off.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    # Which features mark the reagents
    enrichment: float = 1.5  # a marker's share of the blanks, over its share of well-supplied samples; fitted
    exempt: float = 0.1  # of those samples, the share that may be mostly reagent; fitted
    deep: float = 20.0  # but not one with this many times the reads, or the DNA, of a typical blank; fitted
    shallow: float = 0.25  # a well-supplied sample has this share of the median depth; fitted
    dilute: float = 4.0  # and this many times the blanks' concentration; fitted
    empty_reads: float = 20.0  # a blank with fewer is empty; added to its depth, to damp its shares; a convention
    full_reads: float = 300.0  # deeper blanks weigh no more, so that a mislabelled sample can't outvote them; fitted
    enough_blanks: int = 3  # a run with this many needs no others; a convention

    # When the blanks are believed
    least_marked: float = 0.5  # most of their reads; a convention
    least_repeated: float = 0.1  # of their reads; twice the most seen in blanks made of samples
    level: float = 0.01  # of the test against concentration; a convention
    # In blanks that are not believed, a marker must be this much more common than in samples. Whatever the blanks
    # hold, such features make up under 1% of the average sample; derived.
    safe_enrichment: float = 100.0
    safe_reads: float = 10.0  # and have this many reads there, as fewer say little of its share; a convention

    # How much reagent a sample holds
    vote: float = 6.0  # a marker counts up to this many times what the others predict; fitted
    free_reads: float = 2.0  # and these reads besides: the least count that denoisers report
    excess: float = 50.0  # a marker's count this far above the prediction is the sample's own; fitted
    minor: float = 0.25  # so is one above any blank's share, unless it is under this much of the markers; fitted
    in_step: float = 0.5  # a marker that is often too common must correlate this well with the others; a convention
    least_often: int = 3  # often is in this many samples, and in more than the `exempt` share; a convention
    least_rest: float = 0.1  # the others predict as if they held this much of the blanks at least; a convention
    reagent_spread: float = 1.3  # of the log of a background count about its prediction; fitted
    most_background: float = 0.25  # of the feature's largest share of a blank; fitted

    # Reagent features that the blanks missed
    least_explained: float = 0.3  # of the counts like theirs; fitted, and under a half as the estimate runs low
    least_caught: float = 0.2  # the blanks are taken to hold this much of the reagents at least; a convention
    bandwidth: float = 2.0  # in natural logs: counts within about sevenfold are alike; fitted

    # Stray counts
    # Of the negative binomial law of cross-talk; fitted. A wider law takes low real counts for strays.
    stray_shape: float = 3.0
    own_spread: float = 2.5  # of the log of a feature's share between samples; fitted
    most_rate: float = 0.02  # of cross-talk; a convention, above which mixing can't be told from ecology
    least_exposed: float = 0.01  # a rate is reported if this much of what strays would be seen; a convention
    least_clear: float = 0.3  # the rate is learnt from counts at least this likely to be cross-talk; fitted
    first_presence: float = 0.7  # where learning starts; fitted, so that simulated rates from none to 4% are found
    first_rate: float = 0.01  # likewise
    prior_strays: float = 2.0  # the weight, in reads, of the run's rate in a sample's own; fitted
