"""The prior over laws that the samples of a table share, learnt from them by a few smoothed EM steps."""

from functools import lru_cache

import numpy as np

from q2_dbotu.richness.draws import N_DRAWS, N_SCENARIOS, bounded, by_draw
from q2_dbotu.richness.models.detection import RELIABLE_CHANCE, Curve, Detection, dropped_reads_penalty
from q2_dbotu.richness.models.laws import HIGHEST_COUNT, laws
from q2_dbotu.richness.sample import Sample, spread_by_depth

# Windows of low counts end at these multiples of the count at which features show. Scenarios take turns with the
# first four, and a thin window is widened.
_WINDOW_ENDS = np.array([5, 8, 12, 20, 35, 60, 100])
_USUAL_WINDOWS = 4
_MIN_FEATURES = 10
_EM_STEPS = 10
_MOST_TEACHERS = 100
_FEWEST_TEACHERS = 3
_LEAST_DOUBT = 0.2  # the chance that a sample is unlike all the others
_LEAST_LOG = -40  # lower likelihoods would give denormal products, which are slow
_DRAWS_EACH = N_DRAWS // N_SCENARIOS
_DEPTH_STEP = 0.2  # samples this close in log depth have the same prior


class SharedPrior:
    """A prior for each distinct scenario, which is a detection curve and a window. With no samples it is vague."""

    def __init__(self, detection: Detection, samples: dict[str, Sample] | None = None) -> None:
        self.detection = detection
        scenarios = np.column_stack([detection.curve_of_scenario, np.arange(N_SCENARIOS) % _USUAL_WINDOWS])
        distinct, inverse = np.unique(scenarios, axis=0, return_inverse=True)
        self._curve, self._window = distinct.T
        self._row_of_scenario = inverse.ravel()
        self._rows = np.arange(len(distinct))
        ends, reported, dropped_reads = map(np.array, zip(*map(_windows, detection.distinct), strict=True))
        self._ends, self._reported = ends[self._curve], reported
        self._log_reported = np.log(reported).astype(np.float32)
        self._dropped_reads = (dropped_reads[:, None] / reported).astype(np.float32)
        vague = np.array([detection.denoisers.law_prior(curve) for curve in detection.distinct], dtype=np.float32)
        self._vague = vague[self._curve]

        telling = {name: sample for name, sample in (samples or {}).items() if sample.observed > 1}
        teachers = list(spread_by_depth(telling, _MOST_TEACHERS).values())
        self._log_depth = float(np.median(np.log([sample.reads for sample in teachers] or [1])))
        # A sample can't vouch for itself, so a few learn nothing, and a few more learn little.
        self.doubt = _LEAST_DOUBT + (1 - _LEAST_DOUBT) * min(_FEWEST_TEACHERS / max(len(teachers), 1), 1) ** 2
        self._of_teachers = {sample: self._likelihood(sample) for sample in teachers}
        self._learnt = self._learn(teachers) if self.doubt < 1 else self._vague
        self._by_depth: dict[int, np.ndarray] = {}

    def draw(
        self, sample: Sample, kinship: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return each draw's law, the end of its window, the features in that, and how many the law expects there."""
        likelihood, window, features = self._of_teachers.get(sample) or self._likelihood(sample)
        prior = self._at_depth(self._depth_steps(sample))
        if kinship < 1:
            prior = kinship * prior + (1 - kinship) * self._vague
        cumulative = (likelihood * prior).astype(float).cumsum()
        n_laws = likelihood.shape[1]
        bounds = np.append(0, cumulative[n_laws - 1 :: n_laws])
        row = self._row_of_scenario[:, None]
        # Evenly spaced levels are less noisy than random ones, and quicker to look up before they are shuffled.
        levels = (np.arange(_DRAWS_EACH) + rng.random(row.shape)) / _DRAWS_EACH
        places = cumulative.searchsorted(bounds[row] + levels * np.diff(bounds)[row])
        law = bounded(places - row * n_laws, 0, n_laws - 1)[:, rng.permutation(_DRAWS_EACH)]
        expected = self._reported[self._curve[row], window[row], law]
        return law.ravel(), by_draw(self._ends[row, window[row]]), by_draw(features[row]), expected.ravel()

    def _likelihood(self, sample: Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the relative likelihood of each law in each scenario, the scenarios' windows, and their features."""
        frequencies = sample.frequencies(self._ends.max())
        features = frequencies.cumsum()[self._ends - 1]
        window = np.maximum(self._window, (features[:, :-1] < _MIN_FEATURES).sum(axis=1))
        features, ends = features[self._rows, window], self._ends[self._rows, window]
        (present,) = frequencies[: ends.max()].nonzero()
        fit = (frequencies[present] * (present < ends[:, None])).astype(np.float32) @ laws().log_frequencies[present]
        weight = features[:, None].astype(np.float32)
        fit -= weight * self._log_reported[self._curve, window]
        if self.detection.denoised_chance:
            fit -= self._dropped_reads[self._curve, window] * dropped_reads_penalty(weight + 0.5, sample.reads)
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
            learnt = laws().smoothed(prior * ((1 / evidence).transpose(0, 2, 1) @ likelihoods)[:, 0] / len(teachers))
        return learnt

    def _depth_steps(self, sample: Sample) -> int:
        return round((np.log(max(sample.reads, 1)) - self._log_depth) / _DEPTH_STEP)

    def _at_depth(self, steps: int) -> np.ndarray:
        if steps not in self._by_depth:
            learnt = self._learnt[:, laws().deepened(-steps * _DEPTH_STEP)]
            learnt /= learnt.sum(axis=1, keepdims=True)
            self._by_depth[steps] = (1 - self.doubt) * learnt + self.doubt * self._vague
        return self._by_depth[steps]


@lru_cache(maxsize=128)
def _windows(curve: Curve) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the windows' ends, the features that each law has reported in each, and the reads that it has dropped."""
    counts = np.arange(1, HIGHEST_COUNT + 1)
    chances = curve.chance(counts)
    ends = np.minimum(_WINDOW_ENDS * counts[np.argmax(chances >= RELIABLE_CHANCE**3)], HIGHEST_COUNT)
    frequencies = laws().frequencies.T
    return ends, (chances * (counts <= ends[:, None])) @ frequencies, ((1 - chances) * counts) @ frequencies
