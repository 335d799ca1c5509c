"""compare-richness: false findings where only depth differs, and power beside Welch's test."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import biom
import numpy as np
import pandas as pd
from scipy.stats import ttest_ind

from benchmarks.common import load_table, parser_with_data, print_table
from benchmarks.richness.scoring import as_table, by_name, load_counts, thinned
from q2_dbotu.richness import compare_richness
from q2_dbotu.richness.effects import judge_effects
from q2_dbotu.richness.sums import log_hill_numbers
from q2_dbotu.study.design import build_design
from q2_dbotu.study.question import Question

RUNS = ("denoised/gut-single", "denoised/gut-paired", "denoised/mosquito-single", "miseq-sop-dada2")
LEVEL = 0.05
_RESAMPLES = 1999
_SPLITS = 50
_STUDIES = 100
_EVEN_STUDIES = 20
_NULL_STUDIES = 1000
_AWKWARD = ((30, 8, 1), (30, 8, 3), (10, 10, 3), (12, 4, 3), (4, 4, 3))
_SHAPES_FROM = ("qin-cirrhosis", "turnbaugh-obesity")
_LAW_READS = 1000
Law = Callable[[np.random.Generator, int], np.ndarray]  # draws samples × measures, with mean zero


def main() -> None:
    data = parser_with_data(__doc__).parse_args().data
    rng = np.random.default_rng(0)
    rows = [{"Table": name, "With a finding": f"{_mixed_depths(data / name, rng)} of {_SPLITS}"} for name in RUNS]
    found = sum(_has_finding(as_table(_even_community(rng)), np.arange(12) < 6) for _ in range(_EVEN_STUDIES))
    rows.append({"Table": "an even community", "With a finding": f"{found} of {_EVEN_STUDIES}"})
    print_table("One half of the samples has fewer reads, and nothing else differs", rows)

    counts = load_counts(data / "cfs")
    designs = [(8, 8, 0), (5, 15, 0), (4, 4, 0.5), (8, 8, 0.35), (20, 20, 0.2)]
    print_table(
        "Samples of cfs at one depth, with features taken from one group",
        [_power(counts, *each, rng) for each in designs],
    )
    laws: dict[str, Law] = {"normal": _normal, "lognormal": lambda rng, size: np.exp(_normal(rng, size)) - np.exp(0.5)}
    laws |= {name: _law_of(load_counts(data / "case-control" / name), rng) for name in _SHAPES_FROM}
    rows = [
        {"Law": name} | {"{} + {}; {}×".format(*design): _level(law, *design, rng) for design in _AWKWARD}
        for name, law in laws.items()
    ]
    print_table("% false findings at equal means, by samples and second group's spread; Welch's in brackets", rows)


def _mixed_depths(run: Path, rng: np.random.Generator) -> int:
    shallow, deep = (load_table(run, f"reads-{percent}").to_dataframe(dense=True) for percent in (25, 100))
    found = 0
    for _ in range(_SPLITS):
        is_shallow = rng.permutation(deep.shape[1]) < deep.shape[1] // 2
        mixed = pd.concat([shallow[deep.columns[is_shallow]], deep[deep.columns[~is_shallow]]], axis="columns")
        found += _has_finding(as_table(mixed[deep.columns].fillna(0).to_numpy().T), is_shallow)
    return found


def _even_community(rng: np.random.Generator) -> np.ndarray:
    shares = rng.lognormal(0, 1, (12, 150))
    depths = (np.repeat([20_000, 60_000], 6) * rng.lognormal(0, 0.2, 12)).astype(int)
    return rng.multinomial(depths, shares / shares.sum(axis=1, keepdims=True))


def _power(counts: np.ndarray, first: int, second: int, removed: float, rng: np.random.Generator) -> dict[str, object]:
    is_first, ours, welch = np.arange(first + second) < first, 0, 0
    for _ in range(_STUDIES):
        chosen = rng.choice(counts, first + second, replace=False)
        chosen[is_first] *= rng.random((first, counts.shape[1])) >= removed
        chosen = thinned(chosen, min(2000, chosen.sum(axis=1).min()), rng)
        welch += _welch_finds(_measures(chosen), is_first)
        ours += _has_finding(as_table(chosen), is_first)
    return {
        "Samples": f"{first} + {second}",
        "Features taken": f"{removed:.0%}",
        "compare-richness": f"{ours / _STUDIES:.0%}",
        "Welch, Bonferroni": f"{welch / _STUDIES:.0%}",
    }


def _normal(rng: np.random.Generator, size: int) -> np.ndarray:
    return 0.8 * rng.normal(size=(size, 1)) + 0.6 * rng.normal(size=(size, 3))


def _law_of(counts: np.ndarray, rng: np.random.Generator) -> Law:
    measures = _measures(thinned(counts[counts.sum(axis=1) >= _LAW_READS], _LAW_READS, rng))
    return lambda rng, size: rng.choice(measures, size) - measures.mean(axis=0)


def _level(law: Law, first: int, second: int, spread: float, rng: np.random.Generator) -> str:
    metadata = pd.DataFrame({"group": ["first"] * first + ["second"] * second}).rename(str)
    design = build_design(metadata, Question("group"))
    is_second = design.contrasts[0].tested > 0
    no_errors, ours, welch = np.zeros((first + second, 3, 1)), 0, 0
    for _ in range(_NULL_STUDIES):
        measures = law(rng, first + second)
        measures[is_second] *= spread
        welch += _welch_finds(measures, is_second)
        with suppress(ValueError):  # too skewed
            ours += (
                judge_effects(design, pd.DataFrame(measures), no_errors, 0.95, 399, rng)["p-adjusted"].min() <= LEVEL
            )
    return f"{100 * ours / _NULL_STUDIES:.1f} ({100 * welch / _NULL_STUDIES:.1f})"


def _measures(counts: np.ndarray) -> np.ndarray:
    return np.array([[each.observed, *np.exp(log_hill_numbers(each.sums))] for each in by_name(counts).values()])


def _welch_finds(measures: np.ndarray, is_first: np.ndarray) -> bool:
    return 3 * ttest_ind(measures[is_first], measures[~is_first], equal_var=False).pvalue.min() <= LEVEL


def _has_finding(table: biom.Table, is_first: np.ndarray) -> bool:
    metadata = pd.DataFrame({"group": np.where(is_first, "first", "second")}, table.ids())
    return bool(compare_richness(table, metadata, "group", n_resamples=_RESAMPLES)["p-adjusted"].min() <= LEVEL)


if __name__ == "__main__":
    main()
