"""Filtered and rarefied tables: whether intervals hold, and whether depth alone makes groups differ."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.common import parser_with_data, print_table
from benchmarks.richness.denoised import Run
from benchmarks.richness.scoring import (
    adjusted_p_values,
    has_finding,
    held_by_measure,
    load_counts,
    median_error,
    of_richness,
    predict,
    random_half,
    thinned,
)
from q2_dbotu.stats.max_test import ALPHA

Filter = Callable[[np.ndarray], np.ndarray]
STUDIES = ("bean-rhizosphere", "stool-storage", "hmp-454")
OF_STUDY: dict[str, Filter] = {
    "total of 10": lambda counts: counts * (counts.sum(axis=0) >= 10),
    "in 5 samples": lambda counts: counts * ((counts > 0).sum(axis=0) >= 5),
    "0.1% of the study": lambda counts: counts * (counts.sum(axis=0) >= counts.sum() / 1000),
}
OF_SAMPLE: dict[str, Filter] = {
    "0.1% of the sample": lambda counts: counts * (counts >= counts.sum(axis=1, keepdims=True) / 1000),
    "as Deblur": lambda counts: OF_STUDY["total of 10"](counts * (counts > 1)),
    "5 in the sample": lambda counts: counts * (counts >= 5),
    "10 in the sample": lambda counts: counts * (counts >= 10),
    "150 in the sample": lambda counts: counts * (counts >= 150),
}
FILTERS = OF_STUDY | OF_SAMPLE
_RUNS = ("miseq-sop-dada2", "denoised/root-paired", "denoised/mosquito-single")
_STEPS = {"÷4": (100, 25), "×2": (50, 100), "×4": (25, 100)}
_GROUP = 8


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--studies", type=int, default=20, help="comparisons for each table and filter")
    arguments = parser.parse_args()
    rng, tables = np.random.default_rng(0), {}
    for name in STUDIES:
        full = load_counts(arguments.data / name)
        half = thinned(full, full.sum(axis=1) // 2, rng)
        tables[name] = {100: full, 50: half, 25: thinned(half, half.sum(axis=1) // 2, rng)}
    for run in (Run(arguments.data / name) for name in _RUNS):
        tables[run.name] = {int(part): counts for part, counts in run.counts.items()}
    for step, (start, end) in _STEPS.items():
        rows = [
            {"Features kept": label} | {name: _scored(keep, of[start], of[end]) for name, of in tables.items()}
            for label, keep in FILTERS.items()
        ]
        print_table(f"At {step} the depth: 90% intervals that held; median error of richness", rows)
    rows = [
        {"Features kept": label} | {name: _findings(keep, of, arguments.studies, rng) for name, of in tables.items()}
        for label, keep in FILTERS.items()
    ]
    print_table(f"Depths fourfold apart: findings (refusals) in {arguments.studies} studies", rows)
    print_table("Rarefied: held; median error", [_rarefied(name, of[100], rng) for name, of in tables.items()])
    found: dict[str, object] = {name: _power(name, of, arguments.studies, rng) for name, of in tables.items()}
    print_table(f"Twofold richness found, with depths fourfold apart and up to {_GROUP} samples a group", [found])


def _scored(keep: Filter, given: np.ndarray, other: np.ndarray) -> str:
    """The truth is what a sample shows at the other depth, with the others as they are."""
    truth = np.zeros_like(given)
    for changed in np.eye(len(given), dtype=bool):
        truth[changed] = keep(np.where(changed[:, None], other, given))[changed]
    usable = (keep(given).sum(axis=1) > 1) & truth.any(axis=1)
    return _summary(predict(keep(given)[usable], truth[usable])) if usable.any() else "no table"


def _summary(scores: pd.DataFrame) -> str:
    richness = of_richness(scores).dropna()
    if richness.empty:
        return "none given"
    return f"{held_by_measure(scores)} of {len(richness)}; {median_error(richness):.0%}"


def _findings(keep: Filter, counts: dict[int, np.ndarray], n_studies: int, rng: np.random.Generator) -> str:
    found = refused = 0
    for _ in range(n_studies):
        is_shallow = random_half(len(counts[100]), rng)
        try:
            found += has_finding(keep(np.where(is_shallow[:, None], counts[25], counts[100])), is_shallow)
        except ValueError:
            refused += 1
    return f"{found} ({refused})" if refused else str(found)


def _rarefied(name: str, counts: np.ndarray, rng: np.random.Generator) -> dict[str, object]:
    row: dict[str, object] = {"Table": name}
    for label, share in (("To the least depth", 1), ("To a quarter of it", 0.25)):
        reads = int(share * np.quantile(counts.sum(axis=1), 0.1, method="higher"))
        full = counts[counts.sum(axis=1) >= reads]
        rarefied = thinned(full, reads, rng)
        row[f"{label}, then halved"] = _summary(predict(rarefied, thinned(rarefied, reads // 2, rng)))
        is_deeper = full.sum(axis=1) > 1.5 * reads
        if is_deeper.sum() > 2:
            row[f"{label}, and back"] = _summary(predict(rarefied[is_deeper], full[is_deeper]))
        else:
            row[f"{label}, and back"] = ""
    return row


def _power(name: str, counts: dict[int, np.ndarray], n_studies: int, rng: np.random.Generator) -> str:
    """In one group, half of the features give their reads to the commonest. It is the deeper group every other time."""
    keep = OF_STUDY["total of 10"] if name in STUDIES else np.asarray
    size, found = min(_GROUP, len(counts[100]) // 2), 0
    is_poor = np.arange(2 * size) < size
    for study in range(n_studies):
        chosen = rng.permutation(len(counts[100]))[: 2 * size]
        mixed = np.where((is_poor ^ bool(study % 2))[:, None], counts[25][chosen], counts[100][chosen])
        removed = mixed * is_poor[:, None] * (rng.random(mixed.shape[1]) < 0.5)
        mixed -= removed
        mixed[np.arange(2 * size), mixed.argmax(axis=1)] += removed.sum(axis=1)
        found += adjusted_p_values(keep(mixed), is_poor)["richness"] <= ALPHA
    return f"{found} of {n_studies}"


if __name__ == "__main__":
    main()
