"""Known changes put into real samples that were split at random."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.groups.studies import Trial, real_study

Source = tuple[str, str, tuple[str, ...]]  # a folder, and any column and values that choose its samples

SHAPED_THE_METHOD: list[Source] = [
    ("mackerel", "sample_type", ("fish gill",)),
    *((name, "", ()) for name in ("cfs", "lulu")),
    *(
        (f"case-control/{name}", "", ())
        for name in ("kim-adenomas", "turnbaugh-obesity", "qin-cirrhosis", "gastrectomy", "ravel-vaginal")
    ),
]
SPARSER: list[Source] = [
    *(("mackerel", "sample_type", (site,)) for site in ("fish digesta", "fish pyloric caeca")),
    *((name, "", ()) for name in ("atacama", "soilrep")),
]
# No changes were put into these samples before the method was settled.
HELD_OUT: list[Source] = [
    ("udca-trial", "visit", ("pre",)),
    ("wirbel", "group", ("CTR",)),
    *((name, "", ()) for name in ("vandeputte", "bean-rhizosphere")),
    *((f"case-control/{name}", "", ()) for name in ("gevers-ileum", "throat-smoking")),
]
_MOST_FEATURES = 300


@dataclass(frozen=True)
class Scenario:
    """A tenth of the features change by `folds`. `kind` names a variation, and the first group keeps `depth`."""

    n_subjects: int
    kind: str = ""
    depth: float = 1.0
    folds: tuple[float, float] = field(default=(2, 10), repr=False)


OF_TWO_GROUPS = [
    Scenario(20),
    Scenario(40),
    *(Scenario(50, kind) for kind in ("presence", "one way", "guild", "confounder")),
]
UNEQUAL_DEPTH = [Scenario(50, depth=0.1)]
OTHER_DESIGNS = [Scenario(50, "gradient"), Scenario(50, "interaction"), Scenario(40, "clusters"), Scenario(20, "pairs")]
FEW_SUBJECTS = {
    name: Scenario(size, kind, folds=(4, 100))
    for name, size, kind in (("3 + 3", 6, ""), ("4 pairs", 4, "pairs"), ("5 pairs", 5, "pairs"))
}
SIX_GROUPS = Scenario(60, "six groups", folds=(4, 100))


@cache
def pool(data: Path, source: Source) -> tuple[np.ndarray, np.ndarray]:
    """Return a study's labels and counts: of up to 300 features of a tenth of its samples, drawn by their abundance."""
    counts, labels = real_study(data / source[0], *source[1:])
    is_deep = counts.sum(axis=1) >= min(750, np.median(counts.sum(axis=1)) / 2)
    counts = _prevalent(counts[is_deep])
    weights = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).sum(axis=0)
    size = min(len(weights), _MOST_FEATURES)
    counts = counts[:, np.random.default_rng(0).choice(len(weights), size, replace=False, p=weights / weights.sum())]
    has_reads = counts.sum(axis=1) >= 100
    return counts[has_reads], labels[is_deep][has_reads]


def implanted(data: Path, sources: list[Source], scenarios: list[Scenario], n_each: int) -> Iterator[Trial]:
    for scenario in scenarios:
        pools = [counts for counts, _ in (pool(data, each) for each in sources) if len(counts) >= scenario.n_subjects]
        for number in range(n_each):
            rng = np.random.default_rng([number, *repr(scenario).encode()])
            trial = _implant(rng.permutation(pools[number % len(pools)]), scenario, rng)
            if trial.counts.shape[1] > 3:  # six very unlike samples may share hardly any feature
                yield trial


def lowered(counts: np.ndarray, log_changes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Make changes (samples × features) by thinning the side that is to be lower."""
    return rng.binomial(counts, np.exp(log_changes - log_changes.max(axis=0)))


def _implant(whole: np.ndarray, scenario: Scenario, rng: np.random.Generator) -> Trial:
    kind, counts, columns = scenario.kind, whole[: scenario.n_subjects], {}
    group = np.arange(len(counts)) % 2
    if kind in ("clusters", "pairs"):
        subjects = np.repeat(np.arange(len(counts)), 2 if kind == "pairs" else rng.integers(1, 5, len(counts)))
        group = np.arange(len(subjects)) % 2 if kind == "pairs" else group[subjects]
        counts = rng.poisson(counts[subjects] * rng.lognormal(0, 0.8, (len(subjects), counts.shape[1])))
        columns["subject"] = subjects
    exposure = group = rng.uniform(-0.85, 0.85, len(group)) if kind == "gradient" else group

    if kind == "six groups":
        group = np.array(list("abcdef"))[np.arange(len(group)) % 6]
        exposure = (group == "c") * 1

    candidates = rng.permutation(np.flatnonzero((counts > 0).mean(axis=0) >= 0.25))
    n_changed = min(counts.shape[1] // 10, len(candidates) // 4 + 1)
    if kind == "guild":
        logs = np.log(whole[:, candidates] / whole.sum(axis=1, keepdims=True) + 1e-4)
        candidates = candidates[np.argsort(-np.corrcoef(logs.T)[0])]
    if kind == "one way":
        candidates = np.array(list(dict.fromkeys([*np.argsort(-counts.sum(axis=0))[:3], *candidates])))

    def folds(chosen: np.ndarray) -> np.ndarray:
        signs = rng.choice([-1, 1], 1 if kind in ("guild", "one way") else counts.shape[1])
        return (
            np.isin(np.arange(counts.shape[1]), chosen) * signs * np.log(rng.uniform(*scenario.folds, counts.shape[1]))
        )

    others = np.zeros(counts.shape)
    if kind == "confounder":
        columns["covariate"] = rng.uniform(-1.7, 1.7, len(group)) + group
        others = np.outer(columns["covariate"] / 3, folds(rng.choice(candidates, len(candidates) // 5)))
    if kind == "interaction":
        columns["interaction"] = ages = rng.uniform(-1, 1, len(group))
        exposure = (group - 0.5) * ages
        others = sum(np.outer(each, folds(rng.choice(candidates, n_changed))) for each in (group, ages / 2))
    changes = np.outer(exposure, log_folds := folds(candidates[:n_changed]))
    if kind == "presence":
        counts = counts * ((changes == changes.max(axis=0)) | (rng.random(counts.shape) < 0.3))
    else:
        counts = lowered(counts, changes + others, rng)
    counts = rng.binomial(counts, np.where(exposure == 0, scenario.depth, 1)[:, None])
    kept, rows = _is_prevalent(counts), counts[:, _is_prevalent(counts)].any(axis=1)
    return Trial(
        counts[rows][:, kept], group[rows], {name: each[rows] for name, each in columns.items()}, log_folds[kept] != 0
    )


def _is_prevalent(counts: np.ndarray) -> np.ndarray:
    return np.count_nonzero(counts, axis=0) >= max(3, len(counts) / 10)


def _prevalent(counts: np.ndarray) -> np.ndarray:
    return counts[:, _is_prevalent(counts)]
