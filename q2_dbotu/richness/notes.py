"""Which facts hold for a table, and for one of its samples."""

import numpy as np

from q2_dbotu.common.facts import Fact
from q2_dbotu.richness import facts
from q2_dbotu.richness.models.model import MIN_READS, Model
from q2_dbotu.richness.models.onset import find_onset
from q2_dbotu.richness.sample_fit import FURTHEST_FORECAST, SampleFit
from q2_dbotu.richness.settings import MAX_RELIABLE_COUNT, RARE_COUNTS, Settings
from q2_dbotu.richness.table import SampleTable
from q2_dbotu.study.table import looks_rarefied


def table_facts(table: SampleTable, model: Model, settings: Settings) -> list[Fact]:
    found: list[Fact] = []
    declared = settings.min_reliable_count
    if model.detection.is_denoised:
        found.append(facts.Denoised(int(declared or model.detection.reliable_count), declared is not None))
    if model.floor and model.floor.is_likely:
        found.append(facts.Filtered(model.floor.reads, model.floor.samples))
    if model.drops_features and model.name != RARE_COUNTS:
        found.append(facts.NoAllowanceBeyond(model.name))
    if looks_rarefied(sample.reads for sample in table.samples.values()):
        found.append(facts.LooksRarefied(declared is not None and model.detection.is_denoised))
    if table.cells.counts[0] > MAX_RELIABLE_COUNT and find_onset(table.matrix.data)[1] > 0.5:
        found.append(facts.CutOffTooHigh(int(table.cells.counts[0])))
    return found


def sample_facts(fit: SampleFit, depth: float, measures: np.ndarray, total: np.ndarray) -> list[Fact]:
    sample, found = fit.sample, list[Fact]()
    if fit.model.cleaning and fit.uncleaned.reads:
        found.append(facts.Cleaned((sample.observed, fit.uncleaned.observed), (sample.reads, fit.uncleaned.reads)))
    if sample.reads < MIN_READS:
        return [*found, facts.TooFewReads(sample.reads)]
    if not fit.posterior:
        found.append(facts.NoPosterior())
    elif np.isnan(measures[0, 0]):
        found.append(
            facts.CoverageOutOfReach(FURTHEST_FORECAST) if np.isnan(depth) else facts.FailedSample(sample.reads)
        )
    else:
        if depth > sample.reads * fit.model.validated_extrapolation:
            found.append(facts.ExtrapolatedFar(depth / sample.reads, fit.model.validated_extrapolation))
        if np.isnan(measures[1, 0]):
            found.append(facts.NoHillNumbers())
    if fit.posterior and np.isnan(total[2]):
        found.append(facts.TotalNotBounded())
    if sample.is_mostly_singletons:
        found.append(facts.MostlySingletons(sample.singletons / sample.observed))
    return found
