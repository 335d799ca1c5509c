"""The default model, which fits the rare features alone: only they inform what was missed."""

from functools import cached_property, lru_cache

import numpy as np

from q2_dbotu.richness.draws import N_DRAWS, bounded, by_draw, count_at_score
from q2_dbotu.richness.models.detection import Detection
from q2_dbotu.richness.models.floor import FRACTIONS, Margin
from q2_dbotu.richness.models.growth import EFFORTS, UNSEEN, growth
from q2_dbotu.richness.models.laws import laws
from q2_dbotu.richness.models.misfit import Misfit
from q2_dbotu.richness.models.posterior import Posterior, draw_expected_reads, share_of_reads
from q2_dbotu.richness.models.shared_prior import SharedPrior
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.sums import FEATURES, LOGS, PAIRS, READS

_LAW_MISFIT = 0.035  # of the new features
_UNLEARNT_MISFIT = 0.05  # more, where no other samples show which laws suit the study
_SOME_DRAWS = slice(None, None, 20)


class RareCountsPosterior(Posterior):
    """Draws of a detection curve, a law of abundance and the law's scale."""

    def __init__(
        self, sample: Sample, prior: SharedPrior, rng: np.random.Generator, margin: Margin | None = None
    ) -> None:
        super().__init__(sample, rng)
        self._detection, self._margin = prior.detection, margin
        self._tables = _tables(prior.detection)
        fitted = margin.secure if margin else sample
        self._law, self._ends, features, expected = prior.draw(fitted, sample.kinship, rng)
        self._column = self._tables.first_column + self._law
        luck = rng.gamma(features + 0.5) / (features + 0.5)
        self._scale = luck * (features + 0.5) / expected * sample.reads / draw_expected_reads(sample, luck, rng)
        self.misfit = Misfit(prior.detection, margin, rng)
        # Behind a floor lie features that no law has been fitted to.
        self._missing = np.where(self.misfit.floor > 0, np.inf, self._scale * self._tables.missing[self._column])
        law_misfit = np.hypot(_LAW_MISFIT, _UNLEARNT_MISFIT * prior.doubt)
        self._gain_misfit = self.misfit.gain * np.exp(law_misfit * rng.standard_normal(N_DRAWS))
        self.unseen_share = self._draw_unseen_share(rng)

    @cached_property
    def total(self) -> np.ndarray:  # type: ignore[override]
        total = np.full(N_DRAWS, np.inf)
        is_bounded = np.isfinite(self._missing)
        missing = (self._missing * self._gain_misfit)[is_bounded]
        total[is_bounded] = self.sample.observed + count_at_score(missing, missing, self._scores[is_bounded])
        return total

    @property
    def unbounded_chance(self) -> float:
        return float(np.isinf(self._missing).mean())

    def expected_sums(self, further_reads: np.ndarray) -> np.ndarray:
        """Return each draw's expectation of the four sums after further reads, with shape (4, depths, draws)."""
        effort = self._effort(further_reads)
        t, reads = effort[:, None], self.sample.reads
        own = self.sample.sums
        gained = self._changes(slice(UNSEEN), effort) * self._gain_misfit
        gained[READS] = t * (reads + gained[READS])
        # At a fixed depth the counts have one degree of freedom less than Poisson counts.
        logs = t * (own[LOGS] - (own[FEATURES] - 1) / 2 + gained[LOGS]) + (own[FEATURES] - 1 + gained[FEATURES]) / 2
        gained[LOGS] = logs + gained[READS] * np.log(t)
        gained[PAIRS] = t * (t * reads - 1) / (reads - 1) * (own[PAIRS] + gained[PAIRS])
        gained[FEATURES] += own[FEATURES]
        return gained + self._admitted(effort)[..., None] * self._floor_misfit_at(effort) if self._margin else gained

    def replicate(self, rng: np.random.Generator) -> Sample:
        """Simulate the counts in a fitted window. The model says nothing of the others, which stay as they are."""
        draw = rng.integers(N_DRAWS)
        counts = np.arange(1, self._ends[draw] + 1)
        curve = self._detection.distinct[by_draw(self._detection.curve_of_scenario)[draw]]
        expected = self._scale[draw] * laws().frequencies[self._law[draw], : counts.size] * curve.chance(counts)
        observed = self.sample.feature_counts()
        return Sample.of(np.append(np.repeat(counts, rng.poisson(expected)), observed[observed > counts[-1]]))

    def _draw_unseen_share(self, rng: np.random.Generator) -> np.ndarray:
        mean = np.maximum(self._scale * self._tables.changes[UNSEEN, 0, self._column], 1e-30)
        size = np.maximum(self._scale * self._tables.unseen_squares[self._column], 1e-30) / mean
        self._expected_unseen = mean + self._filtered_reads[0]
        # Where few features are missing, there may be none.
        any_missing = np.maximum(-np.expm1(-self._missing), 1e-30)
        unseen = rng.gamma(mean / size / any_missing, size) * (rng.random(N_DRAWS) < any_missing)
        unseen = unseen * self.misfit.gain + self._filtered_reads[0] * self.misfit.floor
        dropped = self._scale * self._tables.dropped_reads[self._column] + self._filtered_reads[0]
        return share_of_reads(unseen, self._expected_unseen, self.sample.reads + dropped)

    def _most_new(self) -> float:
        """A draw's total and its new features have one score, so the total needn't be drawn to cap them."""
        return np.inf

    def _new_feature_moments(self, further: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        effort = self._effort(further.ravel())
        mean = self._changes(FEATURES, effort) * self._gain_misfit
        if self._margin:
            mean += self._admitted(effort)[FEATURES, :, None] * self._floor_misfit_at(effort)
        mean = bounded(mean.reshape(*further.shape[:-1], N_DRAWS), 0, further)
        return mean, mean * (1 - mean / np.maximum(further, 1))

    def _share_remaining(self, further: np.ndarray) -> np.ndarray:
        effort = self._effort(further.ravel())
        later = self._changes(UNSEEN, effort) + np.interp(effort, EFFORTS, self._filtered_reads)[:, None]
        return (later / self._expected_unseen).reshape(*further.shape[:-1], N_DRAWS)

    def _floor_misfit_at(self, effort: np.ndarray) -> np.ndarray:
        # The further out, the more the trend in the features let in is in doubt.
        return self.misfit.floor ** (1 + np.log(np.minimum(effort, 10))[:, None] / 3)

    def _changes(self, rows: int | slice, effort: np.ndarray) -> np.ndarray:
        """Return rows of `Growth.changes` at each effort, for each draw."""
        place = np.interp(effort, EFFORTS, np.arange(EFFORTS.size))
        below = np.minimum(place.astype(int), EFFORTS.size - 2)
        table = self._tables.changes[rows]
        cells = below[:, None] * table.shape[-1] + self._column
        flat = table.reshape(*table.shape[:-2], -1)
        low, high = flat.take(cells, axis=-1), flat.take(cells + table.shape[-1], axis=-1)
        return (low + (high - low) * (place - below).astype(np.float32)[:, None]) * self._scale

    def _effort(self, further: np.ndarray) -> np.ndarray:
        """Return the multiple of the sample's sequencing that adds `further` reads to the table.

        Deeper sequencing also brings back the reads of features that were dropped, so it takes a little less.
        """
        multiple = 1 + further / self.sample.reads
        return multiple / np.interp(multiple, EFFORTS * self._yields, self._yields)

    @cached_property
    def _yields(self) -> np.ndarray:
        """The reads in the table for each unit of effort, over the sample's own, at each of `EFFORTS`."""
        recovered = self._filtered_reads[0] - self._filtered_reads
        if self._detection.denoised_chance:
            columns, scales = self._column[_SOME_DRAWS], self._scale[_SOME_DRAWS]
            recovered = recovered + self._tables.changes[READS][:, columns] @ scales / scales.size
        return 1 + recovered / self.sample.reads

    @cached_property
    def _filtered_reads(self) -> np.ndarray:
        """The reads, at the sample's own effort, of the features that a floor still hides at each of `EFFORTS`."""
        if not self._margin:
            return np.zeros(EFFORTS.size)
        recovered = np.maximum.accumulate(self._admitted(np.minimum(EFFORTS, 32))[READS] / np.minimum(EFFORTS, 32))
        return recovered[-1] - recovered

    def _admitted(self, effort: np.ndarray) -> np.ndarray:
        assert self._margin
        return np.array([np.interp(effort, 1 / FRACTIONS, row) for row in self._margin.admitted])


class _Tables:
    """The `Growth` of each distinct curve, side by side along the axis of the laws."""

    def __init__(self, detection: Detection) -> None:
        parts = [growth(curve) for curve in detection.distinct]
        self.first_column = by_draw(detection.curve_of_scenario) * laws().prior.size
        self.changes = np.concatenate([part.changes for part in parts], axis=-1)
        self.unseen_squares = np.concatenate([part.unseen_squares for part in parts])
        self.dropped_reads = np.concatenate([part.dropped_reads for part in parts])
        self.missing = np.concatenate([part.missing for part in parts])


_tables = lru_cache(maxsize=2)(_Tables)
