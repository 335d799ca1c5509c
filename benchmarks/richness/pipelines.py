"""Real studies at several depths, and the steps that users chain after a denoiser or an OTU caller."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

from benchmarks.common import load_table
from benchmarks.richness.scoring import as_table, load_counts, predictions, random_half, thinned
from q2_dbotu.richness import fit_richness
from q2_dbotu.richness.checks.validation import SCORED_LEVEL
from q2_dbotu.richness.sample import Sample

DADA2, POOLED, UNDENOISED = FAMILIES = ("DADA2", "Pooled", "Not denoised")
STEPS = {"÷4": (100, 25), "×2": (50, 100), "×4": (25, 100), "×9": (11, 100)}
_UNDENOISED = (
    "bean-rhizosphere",
    "stool-storage",
    "hmp-454",
    "global-patterns",
    "lulu",
    "miseq-sop-raw",
    "case-control/throat-smoking",
    "case-control/turnbaugh-obesity",
)
_MOST_SAMPLES, _MOST_SCORED = 40, 12
_READS = (800, 100_000)  # shallower samples are left out, and deeper ones subsampled
_FEWEST_READS = 20  # after a filter
_GENERA = 0.125, 150  # how readily a feature founds a genus: this for each feature, up to that

Step = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Run:
    """`counts` has a table of samples × features for each percentage of the reads."""

    name: str
    counts: dict[int, np.ndarray]
    feature_ids: Sequence[str] = ()
    is_denoised: bool = True

    @classmethod
    def load(cls, folder: Path) -> "Run":
        parts = {file.stem.removeprefix("reads-"): file.stem for file in folder.glob("reads-*.biom")}
        frames = {part: load_table(folder, stem).to_dataframe(dense=True).T for part, stem in parts.items()}
        together = pd.concat({part: frame.reindex(frames["100"].index) for part, frame in frames.items()}).fillna(0)
        counts = {int(part.replace("mixed", "25")): together.loc[part].to_numpy(int) for part in parts}
        return cls(folder.name, counts, together.columns.tolist())

    @classmethod
    def subsample(cls, folder: Path) -> "Run":
        rng, full = np.random.default_rng(0), load_counts(folder)
        full = rng.permutation(full[full.sum(axis=1) >= _READS[0]])[:_MOST_SAMPLES]
        full = thinned(full, np.minimum(full.sum(axis=1), rng.integers(_READS[1] // 2, _READS[1], len(full))), rng)
        counts = {100: full[:, full.any(axis=0)]}
        for more, fewer in ((100, 50), (50, 25), (25, 11)):
            counts[fewer] = thinned(counts[more], counts[more].sum(axis=1) * fewer // more, rng)
        return cls(folder.name, counts, is_denoised=False)

    @property
    def study(self) -> str:
        return self.name.split("-")[0]

    @property
    def scored(self) -> np.ndarray:
        """The samples that were given fewer reads. Where all were called together, that is half of them."""
        return np.flatnonzero(self.counts[25].sum(axis=1) < self.counts[100].sum(axis=1) / 2)

    @property
    def family(self) -> str:
        return POOLED if len(self.scored) < len(self.counts[100]) else DADA2 if self.is_denoised else UNDENOISED

    def mixed(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return the run with half of its samples at a quarter of the depth, and which those are."""
        shallow, deep = self.counts[25], self.counts[100]
        if self.family == POOLED:  # the halves are as they were: take most of each
            chosen = np.sort(rng.permutation(len(deep))[2:])
            return shallow[chosen], np.isin(chosen, self.scored)
        is_shallow = random_half(len(deep), rng)
        return np.where(is_shallow[:, None], shallow, deep), is_shallow


@dataclass(frozen=True)
class Chain:
    """A step on each sample, a filter on the features' totals and prevalences, and another step on each sample."""

    first: Step = np.asarray
    passes: Callable[[np.ndarray, np.ndarray], np.ndarray | bool] = lambda totals, prevalences: True
    last: Step = np.asarray
    every_nth_sample: int = 1
    families: tuple[str, ...] = FAMILIES

    def suits(self, run: Run) -> bool:
        return run.family in self.families

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        counts = self.first(counts)
        counts = self.last(counts * self.passes(counts.sum(axis=0), (counts > 0).sum(axis=0)))
        return counts * (np.arange(len(counts)) % self.every_nth_sample == 0)[:, None]

    def one_at_a_time(self, given: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Return what each sample shows with its counts from `other`, and the rest as given."""
        given, other = self.first(given), self.first(other)
        totals, prevalences = given.sum(axis=0) - given + other, (given > 0).sum(axis=0) - (given > 0) + (other > 0)
        return self.last(other * self.passes(totals, prevalences))


def _total(least: int) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    return lambda totals, _: totals >= least


def _of_study(share: float) -> Chain:
    return Chain(passes=lambda totals, _: totals >= share * totals.sum(axis=-1, keepdims=True))


def _cut(least: int) -> Step:
    return lambda counts: counts * (counts >= least)


def _of_sample(share: float) -> Step:
    return lambda counts: counts * (counts >= share * counts.sum(axis=1, keepdims=True))


@cache
def _genera(n_features: int) -> np.ndarray:
    """Most of these tables have no taxonomy, so features join genera at random, and large ones more often."""
    rng, genera = np.random.default_rng(1), np.arange(n_features)
    readiness = min(_GENERA[0] * n_features, _GENERA[1])
    for feature in range(1, n_features):
        if rng.random() > readiness / (readiness + feature):
            genera[feature] = genera[rng.integers(feature)]
    return np.unique(genera, return_inverse=True)[1]


def _collapsed(counts: np.ndarray) -> np.ndarray:
    genera = _genera(counts.shape[1])
    return counts @ scipy.sparse.csr_matrix((np.ones_like(genera), (np.arange(genera.size), genera)))


def _some_taxa(counts: np.ndarray) -> np.ndarray:
    return counts * (_genera(counts.shape[1]) % 3 > 0)


def _with_leaks(counts: np.ndarray) -> np.ndarray:
    """Leak reads between samples: about one for every twelve features that the table's samples show."""
    rng, prevalences = np.random.default_rng(5), (counts > 0).sum(axis=0)
    return counts + rng.poisson(prevalences / 12 / len(counts), counts.shape)


CHAINS = {
    "Nothing": Chain(),
    "A total of 10": Chain(passes=_total(10)),
    "In 5 samples": Chain(passes=lambda _, prevalences: prevalences >= 5),
    "0.1% of the study": _of_study(0.001),
    "0.5% of the study": _of_study(0.005),
    "1% of the study": _of_study(0.01),
    "As Deblur": Chain(_cut(2), _total(10)),
    "5 in the sample": Chain(_cut(5)),
    "10 in the sample": Chain(_cut(10)),
    "0.1% of the sample": Chain(_of_sample(0.001)),
    "1% of the sample": Chain(_of_sample(0.01)),
    "Two thirds of the genera": Chain(_some_taxa),
    "Collapsed to genera": Chain(_collapsed),
    "A total of 10, then genera": Chain(passes=_total(10), last=_collapsed),
    "A total of 10, then half the samples": Chain(passes=_total(10), every_nth_sample=2),
    "Stray single reads": Chain(_with_leaks, families=(DADA2,)),
}


def load_runs(data: Path) -> list[Run]:
    """Return every study but the 97% clusters, which differ between depths and so can't be filtered alike."""
    folders = [data / "miseq-sop-dada2", *sorted(data.glob("denoised/*"))]
    folders += [data / "pooled-callers" / name for name in ("root-own", "root-unoise")]
    return [*map(Run.load, folders), *(Run.subsample(data / name) for name in _UNDENOISED)]


def score(runs: Iterable[Run], chains: Iterable[str], steps: Iterable[str] = tuple(STEPS)) -> pd.DataFrame:
    """Return the rows of `predictions`, with each one's `run`, `study`, `family`, `chain` and `step`."""
    parts = []
    for run, label, step in ((run, label, step) for run in runs for label in chains for step in steps):
        (start, end), chain = STEPS[step], CHAINS[label]
        if start not in run.counts or not chain.suits(run):
            continue
        given, truth = chain(run.counts[start]), chain.one_at_a_time(run.counts[start], run.counts[end])
        # A cut at a share that has yet to take anything leaves an ordinary table, which is scored as that.
        is_untouched = label.endswith("of the sample") and np.count_nonzero(run.counts[start] - given) < _FEWEST_READS
        rows = np.flatnonzero(given.sum(axis=1) >= _FEWEST_READS)
        if len(rows) < 2 or (is_untouched and run.family != DADA2):
            continue
        places = np.flatnonzero(np.isin(rows, run.scored) & truth[rows].any(axis=1))[:_MOST_SCORED]
        fit = fit_richness(as_table(given[rows][:, given.any(axis=0)]), credible_level=SCORED_LEVEL)
        found = predictions(fit, {str(place): Sample.of(truth[rows[place]]) for place in places})
        parts.append(found.assign(run=run.name, study=run.study, family=run.family, chain=label, step=step))
    return pd.concat(parts, ignore_index=True)
