"""The test of compare-richness on measures that are known exactly: its false findings, its power and its memory."""

import resource
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import biom
import numpy as np
import pandas as pd
from scipy.special import ndtr
from scipy.stats import beta, entropy, lognorm, ttest_ind, ttest_rel, weibull_min

from benchmarks.common import load_table, parser_with_data, print_table
from benchmarks.study.asking import CAGES, simulated
from q2_dbotu.richness import compare_richness
from q2_dbotu.richness.effects import judge_effects
from q2_dbotu.stats.max_test import ALPHA
from q2_dbotu.study.design import Design, build_design
from q2_dbotu.study.question import Question
from q2_dbotu.study.refusal import DesignError

_RESAMPLES = 399
_STUDIES = 1000
_STUDIES_OF_POWER = 2000
_STUDIES_OF_SUBJECTS = 400
_AWKWARD = ((30, 8, 1), (30, 8, 3), (10, 10, 3), (12, 4, 3), (4, 4, 3))
_LOSSES = ((8, 8, 0), (5, 15, 0), (4, 4, 0.5), (8, 8, 0.35), (20, 20, 0.2))
_LOPSIDED = (((30, 30, *[1] * 18), 0), ((20, 1, 1, 1, 1, 1) * 2, 2), ((8, 4, 2, 2, 1, 1) * 2, 2))
_STUDIES_OF_CAGES = 120
_CAGE_EFFECTS = ((0.2, 0), (0.6, 0), (0, 0.05), (0, 0.1), (0, 0.3))
_SHAPES_FROM = ("qin-cirrhosis", "turnbaugh-obesity")
_SKEWED = {
    "lognormal, σ = 1": lognorm(1),
    "lognormal, σ = 1.5": lognorm(1.5),
    "Weibull, shape 0.8": weibull_min(0.8),
    "beta(8, 1)": beta(8, 1),
}
_PAIRS = (
    *(("lognormal, σ = 1", *each, False) for each in ((10, 0), (20, 0), (10, 0.5), (10, 0.8), (6, 0))),
    *((name, 10, 0, False) for name in list(_SKEWED)[1:]),
    ("lognormal, σ = 1", 10, 0.5, True),
)
_READS = 1000
_COPIES = 10  # of each real sample, which lose different features and reads
Law = Callable[[np.random.Generator, int], np.ndarray]  # draws samples × measures


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("part", choices=["levels", "power", "limits", "pairs", "subjects", "cages", "memory"])
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    if arguments.part == "levels":
        laws: dict[str, Law] = {"normal": _normal} | {name: partial(_shaped, law) for name, law in _SKEWED.items()}
        laws["two lognormal, three normal"] = _mixed
        for name in _SHAPES_FROM:
            measures = _real_measures(arguments.data / "case-control" / name, 0, rng)
            laws[name] = partial(_drawn, measures - measures.mean(axis=0))
        rows = [
            {"Law": name} | {"{} + {}; {}×".format(*each): _level(law, *each, rng) for each in _AWKWARD}
            for name, law in laws.items()
        ]
        print_table("% with a finding at equal means / refused (Welch's), by samples and second group's spread", rows)
    elif arguments.part == "power":
        row = {"{} + {}; {:.0%}".format(*each): _power(arguments.data / "cfs", *each, rng) for each in _LOSSES}
        print_table("% with a finding / refused (Welch's), by samples of cfs and features that one group lost", [row])
    elif arguments.part == "limits":
        print_table("% with a finding / refused (Welch's), where the test does worst", [_limits(rng)])
    elif arguments.part == "pairs":
        print_table("% of paired studies with a finding / refused (the paired t-test's)", _pairs(rng))
    elif arguments.part == "subjects":
        print_table(
            "% with a finding, if a few subjects have most samples", [_lopsided(*each, rng) for each in _LOPSIDED]
        )
    elif arguments.part == "cages":
        rows = [_unnamed_cages(*each, rng) for each in _CAGE_EFFECTS]
        print_table("% of studies with cages in a column named x7, once any refusal is followed", rows)
    else:
        print_table("All pairs of 30 groups of 10", [_all_pairs(rng)])


def _level(law: Law, first: int, second: int, spread: float, rng: np.random.Generator) -> str:
    return _rates([(law(rng, first), spread * law(rng, second)) for _ in range(_STUDIES)], rng)


def _power(study: Path, first: int, second: int, lost: float, rng: np.random.Generator) -> str:
    poorer, whole = (_real_measures(study, share, rng) for share in (lost, 0))
    return _rates([(_drawn(poorer, rng, first), _drawn(whole, rng, second)) for _ in range(_STUDIES_OF_POWER)], rng)


def _limits(rng: np.random.Generator) -> dict[str, object]:
    usual, extreme = (partial(_shaped, lognorm(each)) for each in (1, 1.5))
    return {
        "One measure, σ = 1.5; 4 + 4; 3×": _level(partial(extreme, count=1), 4, 4, 3, rng),
        "30 measures, σ = 1; 8 + 8; 3×": _level(partial(usual, count=30), 8, 8, 3, rng),
        "Normal; 4 + 4; 4 SD apart": _rates([(_normal(rng, 4), _normal(rng, 4) + 4) for _ in range(_STUDIES)], rng),
    }


def _pairs(rng: np.random.Generator) -> list[dict[str, object]]:
    """A pair's values have a `correlation` on the normal scale. The second has three times the spread, or the size."""
    rows: list[dict[str, object]] = []
    for name, size, correlation, is_tripled in _PAIRS:
        law, studies = _SKEWED[name], []
        for _ in range(_STUDIES_OF_SUBJECTS if is_tripled else _STUDIES):
            shared = correlation**0.5 * _normal(rng, size)
            normal = [shared + (1 - correlation) ** 0.5 * _normal(rng, size) for _ in range(2)]
            first, second = law.ppf(ndtr(normal)) - (0 if is_tripled else law.mean())
            studies.append((first, 3 * second))
        found = _rates(studies, rng, is_paired=True)
        rows.append({"Law": name, "Pairs": size, "Correlation": correlation, "Tripled": is_tripled, "Found": found})
    return rows


def _rates(studies: list[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator, is_paired: bool = False) -> str:
    sizes = [len(each) for each in studies[0]]
    design = _design(np.repeat(["a", "b"], sizes), np.tile(np.arange(sizes[0]), 2) if is_paired else None)
    first, second = map(np.array, zip(*studies, strict=True))
    if is_paired:
        student = welch = ttest_rel(first, second, axis=1).pvalue.min(axis=1)
    else:
        student, welch = (ttest_ind(first, second, axis=1, equal_var=each).pvalue.min(axis=1) for each in (True, False))
    # No statistic is above Student's, so a study in which that is far from a finding needs no resampling.
    ours = np.ones(len(studies))
    ours[student < 3 * ALPHA] = [
        _smallest_p(design, each, rng) for each in np.hstack([first, second])[student < 3 * ALPHA]
    ]
    welch = first.shape[2] * welch <= ALPHA
    return f"{100 * np.mean(ours <= ALPHA):.1f} / {100 * np.isnan(ours).mean():.1f} ({100 * np.mean(welch):.1f})"


def _lopsided(sizes: tuple[int, ...], effect: float, rng: np.random.Generator) -> dict[str, object]:
    """The second half of the subjects is higher by `effect` times their standard deviation."""
    subjects, is_second = np.repeat(np.arange(len(sizes)), sizes), np.arange(len(sizes)) >= len(sizes) / 2
    groups, p_values = np.where(is_second, "b", "a"), []
    repeated, averaged = _design(groups[subjects], subjects), _design(groups)
    for _ in range(_STUDIES_OF_SUBJECTS):
        own = rng.normal(size=(len(sizes), 3)) + effect * is_second[:, None]
        values = own[subjects] + 0.3 * rng.normal(size=(len(subjects), 3))
        means = pd.DataFrame(values).groupby(subjects).mean().to_numpy()
        p_values.append([_smallest_p(repeated, values, rng), _smallest_p(averaged, means, rng)])
    ours, by_means = 100 * np.mean(np.array(p_values) <= ALPHA, axis=0)
    return {"Samples": sizes, "Effect": effect, "With `subject`": f"{ours:.1f}", "Averaged first": f"{by_means:.1f}"}


def _unnamed_cages(spread: float, most_lost: float, rng: np.random.Generator) -> dict[str, object]:
    """Cages differ in each feature by `spread`, or in the share of features that each of their samples loses."""
    outcomes = []
    for _ in range(_STUDIES_OF_CAGES):
        table, metadata = simulated(rng, {"x7": CAGES}, spread)
        kept = rng.random(table.shape) >= rng.uniform(0, most_lost, CAGES.max() + 1)[CAGES]
        table = biom.Table(table.matrix_data.toarray() * kept, table.ids("observation"), table.ids())
        analyse = partial(compare_richness, table, metadata, "group", n_resamples=_RESAMPLES)
        try:
            tests, is_refused = analyse(), False
        except DesignError as refusal:
            tests, is_refused = analyse(**refusal.options), True
        outcomes.append([is_refused, tests["p-adjusted"].min() <= ALPHA])
    refused, found = 100 * np.mean(outcomes, axis=0)
    return {"Spread": spread, "Most lost": most_lost, "Refused": f"{refused:.1f}", "Finding": f"{found:.1f}"}


def _all_pairs(rng: np.random.Generator) -> dict[str, object]:
    shares = rng.lognormal(0, 2, 1000) * rng.lognormal(0, 1, (300, 1000))
    counts = rng.multinomial(rng.integers(5000, 20_000, 300), shares / shares.sum(axis=1, keepdims=True))
    table = biom.Table(counts.T, [f"f{row}" for row in range(1000)], [f"s{row}" for row in range(300)])
    metadata = pd.DataFrame({"group": [f"g{row % 30:02}" for row in range(300)]}, table.ids())
    start = time.process_time()
    compare_richness(table, metadata, "group", comparisons="all-pairs")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"CPU, s": f"{time.process_time() - start:.1f}", "Peak of the process, MB": round(peak)}


def _design(groups: np.ndarray, subjects: np.ndarray | None = None) -> Design:
    columns = {"group": groups} | ({} if subjects is None else {"who": [f"m{each}" for each in subjects]})
    question = Question("group", subject=None if subjects is None else "who")
    return build_design(pd.DataFrame(columns).rename("{:03}".format), question)


def _smallest_p(design: Design, measures: np.ndarray, rng: np.random.Generator) -> float:
    """Return NaN if the measures are refused as too skewed."""
    try:
        tests, _ = judge_effects(design, pd.DataFrame(measures), np.zeros((*measures.shape, 1)), 0.95, _RESAMPLES, rng)
    except ValueError:
        return np.nan
    return tests["p-adjusted"].min()


def _normal(rng: np.random.Generator, size: int, count: int = 3) -> np.ndarray:
    return 0.8 * rng.normal(size=(size, 1)) + 0.6 * rng.normal(size=(size, count))


def _shaped(law, rng: np.random.Generator, size: int, count: int = 3) -> np.ndarray:
    return law.ppf(ndtr(_normal(rng, size, count))) - law.mean()


def _mixed(rng: np.random.Generator, size: int) -> np.ndarray:
    values = _normal(rng, size, 5)
    return np.c_[np.exp(values[:, :2]) - np.exp(0.5), values[:, 2:]]


def _drawn(measures: np.ndarray, rng: np.random.Generator, size: int) -> np.ndarray:
    return rng.choice(measures, size)


def _real_measures(study: Path, lost: float, rng: np.random.Generator) -> np.ndarray:
    """Return the three Hill numbers of a study's samples at one depth, after each lost a share of its features."""
    samples = [row.data.astype(int) for row in load_table(study).matrix_data.T.tocsr()] * _COPIES
    left = (counts * (rng.random(len(counts)) >= lost) for counts in samples)
    drawn = (rng.multivariate_hypergeometric(counts, _READS) / _READS for counts in left if counts.sum() >= _READS)
    return np.array([[np.count_nonzero(shares), np.exp(entropy(shares)), 1 / (shares @ shares)] for shares in drawn])


if __name__ == "__main__":
    main()
