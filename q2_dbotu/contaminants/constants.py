"""Every constant of the method, with its origin.

"Fitted" ones were chosen on the eleven scored studies of docs/methods/benchmarks-contaminants.md, among values that
did no harm in its misleading cases and implants. `python -m benchmarks.contaminants.constants` repeats the choice with
each study left out, and switches each part off.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    # The blanks, and the features that mark them
    empty_reads: float = 20.0  # a blank with fewer is empty; a convention
    half_weight: float = 100.0  # the reads of a blank that weighs half as much as a deep one; fitted
    enough_blanks: int = 3  # a run with this many needs no others; a convention
    enrichment: float = 1.5  # a marker's share of the blanks, over its share of well-supplied samples; fitted
    exempt: float = 0.1  # of those samples, the share that may be mostly reagent; fitted
    dilute: float = 4.0  # a sample with this many times the blanks' DNA is well supplied; fitted

    # When the blanks are believed
    least_repeated: float = 0.1  # of their reads; twice the most seen in blanks made of samples
    level: float = 0.01  # of the test against concentration; a convention
    least_fall: float = 2.5  # in a reagent's share, from the half of the samples with most reagent to the rest; fitted
    # In blanks that are not believed, a marker must be this much more common than in samples. Whatever the blanks
    # hold, such features make up under 1% of the average sample; derived.
    safe_enrichment: float = 100.0

    # A sample that may be what leaked into the blanks; all fitted
    covered: float = 0.7  # the blanks hold this much of its reads, against what they hold of one another's
    diluted: float = 10.0  # each at no less than its share of the sample over this
    least_marked: float = 0.3  # and its share in markers is this much of theirs
    deep: float = 3.0  # with this many times their reads, it is not mostly reagent
    marked_beside_source: float = 0.6  # the markers' least share of the blanks, if there is such a sample

    # How far the root of a share of the reagents may pass the root of its share of the blanks; both fitted. A share
    # of a few molecules varies, and taking roots makes that variation the same at every level.
    feature_slack: float = 0.15  # over all samples
    count_slack: float = 0.6  # in one
    undercount: float = 4.0  # but a marker that falls with the others may be this many times its share; fitted

    # Features that rise with the load
    rise: float = 3.09  # the score of a rising share: a one-sided p-value of 0.001; a convention
    least_in_blanks: float = 2 / 3  # of the features that rise, or else a habitat goes with the reagents; fitted

    # Reagent features that the blanks missed
    least_explained: float = 0.4  # of the counts like theirs; fitted, and under a half as the estimate runs low
    bandwidth: float = 2.0  # in natural logs: counts within about sevenfold are alike; fitted

    # Stray counts
    reagent_spread: float = 1.5  # of the log of a background count about its prediction; fitted
    most_background: float = 0.25  # of the feature's largest share of a blank; fitted
    # Of the negative binomial law of cross-talk; fitted. A wider law takes low real counts for strays.
    stray_shape: float = 3.0
    own_spread: float = 2.5  # of the log of a feature's share between samples; fitted
    foreign: float = 1 / 3  # a sample with under this share of the usual features is of another kind; fitted
    most_rate: float = 0.02  # of cross-talk; a convention, above which mixing can't be told from ecology
    least_exposed: float = 0.01  # a rate is reported if this much of what strays would be seen; a convention
    least_clear: float = 0.3  # the rate is learnt from counts at least this likely to be cross-talk; fitted
    first_presence: float = 0.7  # where learning starts; fitted, so that simulated rates from none to 4% are found
    first_rate: float = 0.01  # likewise
    prior_strays: float = 2.0  # the weight, in reads, of the run's rate in a sample's own; fitted
