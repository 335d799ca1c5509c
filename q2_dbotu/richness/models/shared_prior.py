"""The prior over laws that the samples of a table share, learnt from them by a few smoothed EM steps."""

import numpy as np

from q2_dbotu.richness.draws import N_DRAWS, bounded
from q2_dbotu.richness.models.laws import HIGHEST_COUNT, laws
from q2_dbotu.richness.pipeline import Cutoff
from q2_dbotu.richness.sample import Sample, spread_by_depth

# Chosen on held-out reads of bci, global-patterns, lulu and miseq-sop-raw.
_WINDOW_ENDS = np.array([5, 8, 12, 20, 35, 60, 100])  # of the counts that are fitted, as multiples of the cut-off
_USUAL_WINDOWS = 4  # the first ones, which have equal blocks of the draws
_MIN_FEATURES = 10  # a window with fewer is widened
_EM_STEPS = 10
_FEWEST_TEACHERS = 3
_LEAST_DOUBT = 0.2  # the chance that a sample is unlike all the others
_MOSTLY_STRAYS = 0.75  # of the learnt prior; at a half, very shallow raw reads of miseq-sop-raw passed it by chance
_USUAL_DROPPED_SHARE = 0.15  # the prior mean of the reads that a cut-off drops, over those that it keeps
# These only save time.
_MOST_TEACHERS = 100
_LEAST_LOG = -40  # lower likelihoods would give denormal products, which are slow
_DEPTH_STEP = 0.2  # samples this close in log depth have the same prior
_DRAWS_EACH = N_DRAWS // _USUAL_WINDOWS
_ROWS = np.arange(_USUAL_WINDOWS)


class SharedPrior:
    """A prior for each window of low counts. With no samples it is vague."""

    def __init__(self, cutoff: Cutoff, samples: dict[str, Sample] | None = None) -> None:
        self.cutoff = cutoff
        self._ends = np.minimum(_WINDOW_ENDS * cutoff.count, HIGHEST_COUNT)
        counts = np.arange(1, self._ends[-1] + 1)
        chances, frequencies = cutoff.chance(counts), laws().frequencies[:, : counts.size].T
        self._reported = (chances * (counts <= self._ends[:, None])) @ frequencies
        self._log_reported = np.log(self._reported).astype(np.float32)
        self._dropped_reads = (((1 - chances) * counts) @ frequencies / self._reported).astype(np.float32)
        self._vague = np.tile(laws().prior.astype(np.float32), (_USUAL_WINDOWS, 1))

        telling = {name: sample for name, sample in (samples or {}).items() if sample.observed > 1}
        teachers = list(spread_by_depth(telling, _MOST_TEACHERS).values())
        self._log_depth = float(np.median(np.log([sample.reads for sample in teachers] or [1])))
        # A sample can't vouch for itself, so a few learn nothing, and a few more learn little.
        self.doubt = _LEAST_DOUBT + (1 - _LEAST_DOUBT) * min(_FEWEST_TEACHERS / max(len(teachers), 1), 1) ** 2
        self._of_teachers = {sample: self._likelihood(sample) for sample in teachers}
        self._learnt = self._learn(teachers) if self.doubt < 1 else self._vague
        self._by_depth: dict[int, np.ndarray] = {}

    def draw(self, sample: Sample, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return each draw's law, the end of its window, the features in that, and how many the law expects there."""
        likelihood, window, features = self._of_teachers.get(sample) or self._likelihood(sample)
        prior = self._at_depth(self._depth_steps(sample))
        if sample.kinship < 1:
            prior = sample.kinship * prior + (1 - sample.kinship) * self._vague
        cumulative = (likelihood * prior).astype(float).cumsum()
        n_laws, row = likelihood.shape[1], _ROWS[:, None]
        bounds = np.append(0, cumulative[n_laws - 1 :: n_laws])
        # Evenly spaced levels are less noisy than random ones, and quicker to look up before they are shuffled.
        levels = (np.arange(_DRAWS_EACH) + rng.random(row.shape)) / _DRAWS_EACH
        places = cumulative.searchsorted(bounds[row] + levels * np.diff(bounds)[row])
        law = bounded(places - row * n_laws, 0, n_laws - 1)[:, rng.permutation(_DRAWS_EACH)]
        expected = self._reported[window[row], law]
        return law.ravel(), self._ends[window].repeat(_DRAWS_EACH), features.repeat(_DRAWS_EACH), expected.ravel()

    def _likelihood(self, sample: Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the relative likelihood of each law in each block of draws, the windows, and their features."""
        frequencies = sample.frequencies(self._ends[-1])
        if not self.cutoff.leak:
            frequencies[: self.cutoff.count - 1] = 0  # strays
        features = frequencies.cumsum()[self._ends - 1]
        window = np.maximum(_ROWS, np.count_nonzero(features[:-1] < _MIN_FEATURES))
        features, ends = features[window], self._ends[window]
        (present,) = frequencies[: ends[-1]].nonzero()
        fit = (frequencies[present] * (present < ends[:, None])).astype(np.float32) @ laws().log_frequencies[present]
        weight = features[:, None].astype(np.float32)
        fit -= weight * self._log_reported[window]
        if self.cutoff.count > 1:  # else a few features could imply any number lost
            fit -= self._dropped_reads[window] * ((weight + 0.5) / (_USUAL_DROPPED_SHARE * sample.reads))
        fit -= fit.max(axis=1, keepdims=True)
        return np.exp(np.maximum(fit, _LEAST_LOG, out=fit), out=fit), window, features

    def _learn(self, teachers: list[Sample]) -> np.ndarray:
        """Return the prior for a sample of the median depth."""
        shifted = [
            self._of_teachers[sample][0][:, laws().deepened(self._depth_steps(sample) * _DEPTH_STEP)]
            for sample in teachers
        ]
        likelihoods = np.stack(shifted, axis=1)
        learnt = self._vague
        for _ in range(_EM_STEPS):
            prior = (1 - _LEAST_DOUBT) * learnt + _LEAST_DOUBT * self._vague
            evidence = likelihoods @ prior[..., None]
            sharp = prior * ((1 / evidence).transpose(0, 2, 1) @ likelihoods)[:, 0] / len(teachers)
            learnt = laws().smoothed(sharp)
            # Only the widest window sees where common features end and strays begin. If it does, the others follow it.
            if sharp[-1] @ laws().has_strays > _MOSTLY_STRAYS:
                learnt = np.tile(sharp[-1], (_USUAL_WINDOWS, 1))
        return learnt

    def _depth_steps(self, sample: Sample) -> int:
        return round((np.log(max(sample.reads, 1)) - self._log_depth) / _DEPTH_STEP)

    def _at_depth(self, steps: int) -> np.ndarray:
        if steps not in self._by_depth:
            learnt = self._learnt[:, laws().deepened(-steps * _DEPTH_STEP)]
            learnt /= learnt.sum(axis=1, keepdims=True)
            self._by_depth[steps] = (1 - self.doubt) * learnt + self.doubt * self._vague
        return self._by_depth[steps]
