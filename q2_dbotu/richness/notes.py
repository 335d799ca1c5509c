"""What a reader must know about an estimate, in sentences."""

import numpy as np

from q2_dbotu.counts import looks_rarefied
from q2_dbotu.richness.models.model import MIN_READS, Model
from q2_dbotu.richness.sample import Sample, SampleTable
from q2_dbotu.richness.sample_fit import SampleFit
from q2_dbotu.richness.settings import MAX_RELIABLE_COUNT, RARE_COUNTS

_MIN_FEATURES_AT_FILTER = 10
_MUCH_LOWER = 4


def table_notes(table: SampleTable, model: Model, *, is_declared: bool) -> list[str]:
    """Return what was assumed of the whole table, and what it suggests was done to it."""
    notes = []
    if model.detection.is_denoised:
        count = model.detection.reliable_count
        lost = "singletons" if count == 2 else f"features with fewer than {count} reads"
        how = "Declared" if is_declared else "Recognised as"
        notes.append(f"{how} denoised: the estimates allow for missing {lost}.")
        if model.name != RARE_COUNTS:
            notes.append(f"Beyond a sample's own depth only the model {RARE_COUNTS} does so.")
    if looks_rarefied(sample.reads for sample in table.samples.values()):
        notes.append(
            "All samples have the same depth, so the table looks rarefied, which hides denoising: "
            "use the original table if there is one."
        )
        if is_declared and model.detection.is_denoised:
            notes.append(
                "Rarefying refills the low counts, so if it came after denoising, "
                "min_reliable_count makes estimates beyond a sample's own depth too high."
            )
    if (floor := _abrupt_start(table.pooled)) > MAX_RELIABLE_COUNT:
        notes.append(
            f"No count is under {floor:,}. If lower ones were filtered out, that is more than can be allowed for, and "
            "richness is right only at a sample's own depth: use the unfiltered table."
        )
    elif (floor := _abrupt_start(table.totals)) > max(table.pooled.counts[0], model.detection.reliable_count):
        notes.append(
            f"No feature has under {floor:,} reads in all samples together; "
            "if rarer ones were filtered out, estimates beyond a sample's own depth are too low."
        )
    return notes


def default_depth_notes(depth: int, depths: list[int]) -> list[str]:
    """Return a warning if the shallowest samples pulled the default depth far down."""
    median = np.median(depths)
    if depth >= median / _MUCH_LOWER:
        return []
    return [
        f"The common depth is far below the median of {median:,.0f} reads, to suit the shallowest samples, and so few "
        "reads can hide differences: filter out controls and failed samples, or set depth."
    ]


def sample_notes(fit: SampleFit, depth: int, total: np.ndarray) -> list[str]:
    """Return what is particular to one sample, such as why a value is missing."""
    sample, notes = fit.sample, []
    if fit.model.cleaning and fit.uncleaned.reads:
        notes.append(
            f"Cleaning left {sample.observed:,} of {fit.uncleaned.observed:,} features "
            f"and {sample.reads:,} of {fit.uncleaned.reads:,} reads."
        )
    if sample.reads < MIN_READS:
        return [*notes, f"No estimate: the sample has {'only one read' if sample.reads else 'no reads'}."]
    if not fit.posterior:
        notes.append(
            "The total is not bounded by these data, and this model gives nothing beyond the sample's own depth: "
            "almost every read is a different feature."
        )
    elif np.isnan(total[2]):
        notes.append("The total is not bounded by these data.")
    if fit.is_beyond_validation(depth):
        notes.append(
            f"Extrapolated {depth / sample.reads:,.1f}-fold, "
            f"beyond the {fit.model.detection.validated_extrapolation}-fold that has been validated."
        )
    if fit.is_mostly_singletons:
        notes.append(
            f"{sample.singletons / sample.observed:.0%} of features are singletons: the sample is shallow or, "
            "if these are raw reads, holds sequencing errors, which call-otus folds into their parents."
        )
    return notes


def _abrupt_start(tally: Sample) -> int:
    """Return the lowest count if many lie just above it, as after a filter, and otherwise 0."""
    lowest = int(tally.counts[0])
    return lowest if tally.features[tally.counts < 2 * lowest].sum() >= _MIN_FEATURES_AT_FILTER else 0
