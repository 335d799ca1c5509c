"""Filtered and rarefied tables: whether intervals hold, and whether depth alone makes groups differ."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind

from benchmarks.common import parser_with_data, print_table
from benchmarks.richness.pipelines import CHAINS, DADA2, FAMILIES, POOLED, Run, Step, load_runs, score
from benchmarks.richness.scoring import (
    adjusted_p_values,
    has_finding,
    held,
    held_by_measure,
    median_error,
    of_richness,
    predict,
    thinned,
)
from q2_dbotu.richness.measures import MEASURES
from q2_dbotu.stats.max_test import ALPHA

_FOR_POWER = ("miseq-sop-dada2", "gut-single", "mosquito-single", "root-paired", "lake-paired")
_FOR_POWER += ("bean-rhizosphere", "stool-storage", "hmp-454")
_GROUP = 8
_FEWEST_CASES = 10


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--studies", type=int, default=20, help="comparisons for each table and filter")
    parser.add_argument("--only", choices=["intervals", "findings", "power"])
    arguments = parser.parse_args()
    runs = load_runs(arguments.data)
    if arguments.only in (None, "intervals"):
        score_intervals(runs)
    if arguments.only in (None, "findings"):
        count_findings(runs, arguments.studies)
    if arguments.only in (None, "power"):
        rows = [_power(run, arguments.studies) for run in runs if run.name in _FOR_POWER]
        print_table(f"Twofold richness found, with depths fourfold apart and up to {_GROUP} samples a group", rows)


def score_intervals(runs: list[Run]) -> None:
    scores, rows = score(runs, CHAINS), []
    for label, of_chain in scores.groupby("chain", sort=False):
        near = of_chain[of_chain["step"] != "×9"].dropna()
        by_run = near.groupby(["run", "measure"]).filter(lambda part: len(part) >= _FEWEST_CASES)
        shares = by_run.groupby(["run", "measure"]).apply(held)
        row = {"Then": label} | {family: _summary(near[near["family"] == family]) for family in FAMILIES}
        row["Least"] = f"{shares.min():.0%} ({', '.join(shares.idxmin())})"
        rows.append(row | {"Ninefold": _summary(of_chain[of_chain["step"] == "×9"])})
    print_table("90% intervals that held at a quarter, twice and four times the depth; error of richness", rows)
    print_table("Rarefied: held; error", [_rarefied_intervals(run) for run in runs if run.family != POOLED])


def count_findings(runs: list[Run], n_studies: int) -> None:
    steps: dict[str, Step] = {**CHAINS}
    steps |= {f"Rarefied to {share:.0%} of a shallow sample": partial(_rarefied, share=share) for share in (1, 0.5)}
    rows = []
    for label, step in steps.items():
        outcomes = {
            run: _findings(step, run, n_studies) for run in runs if label not in CHAINS or CHAINS[label].suits(run)
        }
        row: dict[str, object] = {"Then": label}
        for family in FAMILIES:
            found, tested = np.sum([(0, 0), *(each for run, each in outcomes.items() if run.family == family)], axis=0)
            row[family] = f"{found} of {tested}"
        rows.append(row | {"By run": ", ".join(f"{run.name} {found}" for run, (found, _) in outcomes.items() if found)})
    print_table(f"Depths fourfold apart: findings among those of {n_studies} studies a run that weren't refused", rows)


def _summary(scores: pd.DataFrame) -> str:
    richness = of_richness(scores).dropna()
    if richness.empty:
        return "none given"
    return f"{held_by_measure(scores)} of {len(richness)}; {median_error(richness):.0%}"


def _findings(step: Step, run: Run, n_studies: int) -> tuple[int, int]:
    rng, found = np.random.default_rng(0), []
    for _ in range(n_studies):
        counts, is_shallow = run.mixed(rng)
        order = is_shallow.argsort(kind="stable")  # so that a step that drops samples takes from both groups
        counts = step(counts[order])
        try:
            found.append(has_finding(counts[counts.any(axis=1)], is_shallow[order][counts.any(axis=1)]))
        except ValueError:
            continue
    return sum(found), len(found)


def _rarefied(counts: np.ndarray, share: float) -> np.ndarray:
    reads = int(share * np.quantile(counts.sum(axis=1), 0.1, method="higher"))
    return thinned(counts, reads * (counts.sum(axis=1) >= reads), np.random.default_rng(0))


def _rarefied_intervals(run: Run) -> dict[str, object]:
    row: dict[str, object] = {"Table": run.name}
    for label, share in (("To the least depth", 1), ("To a quarter of it", 0.25)):
        rarefied = _rarefied(run.counts[100], share)
        full, rarefied = run.counts[100][rarefied.any(axis=1)], rarefied[rarefied.any(axis=1)]
        halved = thinned(rarefied, rarefied.sum(axis=1) // 2, np.random.default_rng(1))
        row[f"{label}, then halved"] = _summary(predict(rarefied, halved))
    return row | {"And back": _summary(predict(rarefied, full))}


def _power(run: Run, n_studies: int) -> dict[str, object]:
    """In one group, half of the features give their reads to the commonest. It is the deeper group every other time.

    The yardstick is Welch's test on the richness of the same samples, were they all deep.
    """
    rng, keep = np.random.default_rng(0), CHAINS["Nothing" if run.family == DADA2 else "A total of 10"]
    size, p_values, n_refused = min(_GROUP, len(run.scored) // 2), [], 0
    is_poor = np.arange(2 * size) < size
    for study in range(n_studies):
        chosen = rng.permutation(run.scored)[: 2 * size]
        is_removed = is_poor[:, None] & (rng.random(run.counts[100].shape[1]) < 0.5)
        shallow, deep = (_without(run.counts[part][chosen], is_removed) for part in (25, 100))
        try:
            ours = adjusted_p_values(keep(np.where((is_poor ^ bool(study % 2))[:, None], shallow, deep)), is_poor)
        except ValueError:  # a refusal finds nothing
            ours, n_refused = pd.Series({"richness": 1.0}), n_refused + 1
        richness = np.count_nonzero(keep(deep), axis=1)
        welch = ttest_ind(richness[is_poor], richness[~is_poor], equal_var=False).pvalue
        p_values.append([ours["richness"], ours.min(), welch, len(MEASURES) * welch])
    labels = ("Richness", "Any measure", "Welch, at equal depths", "The same, adjusted for three measures")
    shares = np.mean(np.array(p_values) <= ALPHA, axis=0)
    return {"Table": run.name, "Refused": n_refused} | dict(zip(labels, map("{:.0%}".format, shares), strict=True))


def _without(counts: np.ndarray, is_removed: np.ndarray) -> np.ndarray:
    left = counts * ~is_removed
    left[np.arange(len(left)), left.argmax(axis=1)] += (counts - left).sum(axis=1)
    return left


if __name__ == "__main__":
    main()
