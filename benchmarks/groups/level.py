"""How often compare-groups reports a difference that isn't there, at nominal 5%."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import load_table, parser_with_data, print_table
from benchmarks.groups.studies import (
    Trial,
    as_study,
    log_normal_abundances,
    rate,
    real_counts,
    real_groups,
    sequence,
    split,
    verdicts,
)

N_RESAMPLES = 99


def denoised_apart(shallow: np.ndarray, deep: np.ndarray, rng: np.random.Generator) -> Trial:
    from_shallow = rng.permutation(len(deep)) < len(deep) // 2
    return np.where(from_shallow[:, None], shallow, deep), from_shallow, {}


def with_dropout(draw: Callable[[np.random.Generator], Trial], rng: np.random.Generator) -> Trial:
    """Drop counts below a limit of 2 to 30 reads for each feature, which varies by a fifth between samples."""
    counts, groups, columns = draw(rng)
    limits = np.exp(rng.uniform(np.log(2), np.log(30), counts.shape[1]))
    return counts * (counts >= limits * rng.lognormal(0, 0.2, counts.shape)), groups, columns


def simulated(sizes: list[int], spread: float, present: float, rng: np.random.Generator) -> Trial:
    groups = np.repeat(np.arange(len(sizes)), sizes)
    abundances = log_normal_abundances(rng, len(groups), 200, spread, present)
    return sequence(rng, abundances, np.where(groups == 0, 2_000, 20_000)), groups, {}


def repeated(paired: bool, rng: np.random.Generator) -> Trial:
    """Subjects seen in both groups, or 8 subjects seen once against 24 seen four times."""
    subjects = np.repeat(np.arange(12), 2) if paired else np.repeat(np.arange(32), [1] * 8 + [4] * 24)
    groups = np.arange(24) % 2 if paired else subjects >= 8
    abundances = log_normal_abundances(rng, subjects.max() + 1, 200, 0.7)[subjects]
    abundances *= np.exp(rng.standard_normal(abundances.shape))
    return sequence(rng, abundances, np.where(groups == 0, 2_000, 20_000)), groups, {"subject": subjects}


def replicated(before: int, after: int, rng: np.random.Generator) -> Trial:
    """Twelve subjects whose state differs by chance between two visits, each of which gave some samples."""
    visits = np.repeat(np.arange(24), [before, after] * 12)
    states = log_normal_abundances(rng, 12, 200, 0.7, 0.7).repeat(2, axis=0) * rng.lognormal(0, 0.5, (24, 200))
    abundances = states[visits] * rng.lognormal(0, 0.5, (len(visits), 200))
    return sequence(rng, abundances, 10_000), visits % 2, {"subject": visits // 2}


def uneven_sites(first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> Trial:
    """Real samples of two body sites. One group has 30 + 10, and the other 0 + 10."""
    counts = np.vstack([rng.permutation(first)[:30], rng.permutation(second)[:20]])
    return counts, np.arange(50) >= 40, {"covariate": np.repeat(["first", "second"], [30, 20])}


def two_runs(rng: np.random.Generator) -> Trial:
    """A shallow run has 90 + 50 samples, and one ten times as deep has 0 + 90. Counts under 10 are dropped."""
    is_deep = np.arange(230) >= 140
    counts = sequence(rng, log_normal_abundances(rng, 230, 200, 1.0), np.where(is_deep, 30_000, 3_000))
    return counts * (counts >= 10), np.arange(230) >= 90, {"covariate": is_deep}


def confounded(sizes: list[int], slope: float, rng: np.random.Generator) -> Trial:
    """A covariate that is 1.5 standard deviations higher in the second group acts on three features in ten."""
    groups = np.repeat([0, 1], sizes)
    covariate = rng.standard_normal(len(groups)) + 1.5 * groups
    effects = np.outer(covariate, rng.normal(0, slope, 200) * (rng.random(200) < 0.3))
    abundances = log_normal_abundances(rng, len(groups), 200, 1.0) * np.exp(effects)
    return sequence(rng, abundances, 10_000), groups, {"covariate": covariate}


def settings(data: Path) -> dict[str, tuple[Callable[[np.random.Generator], Trial], int]]:
    """Return each setting's generator of trials, and its weight in the number of trials."""
    controls = real_groups(data / "cfs", "group", "Control")[0]
    gills, digesta = (
        counts[counts.sum(axis=1) >= 5_000]
        for counts in real_groups(data / "mackerel", "sample_type", "fish gill", "fish digesta")
    )
    soils = real_counts(data / "lulu")
    runs = {
        share: load_table(data / "miseq-sop-dada2", f"reads-{share}").to_dataframe(dense=True).filter(regex="^F3D").T
        for share in (25, 50, 100)
    }
    quarter, half, whole = np.split(pd.concat(runs).fillna(0).to_numpy(int), len(runs))
    cfs_apart = partial(split, controls, 19, 20, 0.25)
    return {
        "cfs controls, 19 thinned to a tenth + 20": (partial(split, controls, 19, 20, 0.1), 4),
        "cfs controls, 19 + 20, not thinned": (partial(split, controls, 19, 20, 1.0), 1),
        "cfs controls, 8 thinned + 31": (partial(split, controls, 8, 31, 0.1), 1),
        "cfs controls, 4 thinned + 35": (partial(split, controls, 4, 35, 0.1), 1),
        "cfs controls, 31 thinned + 8": (partial(split, controls, 31, 8, 0.1), 1),
        "mackerel gills, 10 thinned + 40": (partial(split, gills, 10, 40, 0.1), 1),
        "lulu soils, 20 thinned + 60": (partial(split, soils, 20, 60, 0.1), 1),
        "miseq-sop, 9 denoised from a quarter of the reads + 10": (partial(denoised_apart, quarter, whole), 1),
        "Simulated, little variation, 8 shallow + 40": (partial(simulated, [8, 40], 0.3, 1.0), 1),
        "Simulated, little variation, 20 shallow + 20": (partial(simulated, [20, 20], 0.3, 1.0), 1),
        "Simulated, 20 shallow + 100": (partial(simulated, [20, 100], 1.0, 1.0), 1),
        "Simulated, 70% absent, 8 shallow + 40": (partial(simulated, [8, 40], 1.0, 0.3), 1),
        "Simulated, three groups, 6 shallow + 12 + 24": (partial(simulated, [6, 12, 24], 1.0, 0.7), 1),
        "Simulated, 12 pairs, one side shallow": (partial(repeated, True), 1),
        "Simulated, 8 shallow subjects once + 24 four times": (partial(repeated, False), 1),
        "miseq-sop, 9 denoised from half of the reads + 10": (partial(denoised_apart, half, whole), 1),
        "Dropout, cfs controls, 19 thinned to a quarter + 20": (partial(with_dropout, cfs_apart), 1),
        "Dropout, simulated, 8 shallow + 40": (partial(with_dropout, partial(simulated, [8, 40], 1.0, 1.0)), 1),
        "Dropout, simulated, 100 shallow + 100": (partial(with_dropout, partial(simulated, [100, 100], 1.0, 1.0)), 1),
        "Simulated, 12 pairs of visits, three samples each": (partial(replicated, 3, 3), 1),
        "Simulated, 12 pairs of visits, one sample against four": (partial(replicated, 1, 4), 1),
        "mackerel, adjusted for a body site that one group lacks": (partial(uneven_sites, digesta, gills), 1),
        "Simulated, a confounder, 25 + 25": (partial(confounded, [25, 25], 1.5), 1),
        "Simulated, a confounder, 50 + 6": (partial(confounded, [50, 6], 0.5), 1),
        "Simulated, a very strong confounder, 50 + 6": (partial(confounded, [50, 6], 1.5), 1),
        "Dropout, simulated, adjusted for a deep run that one group lacks": (two_runs, 1),
        "Simulated, 4 shallow + 4": (partial(simulated, [4, 4], 1.0, 1.0), 2),
        "Simulated, 30% absent, 5 shallow + 5": (partial(simulated, [5, 5], 1.0, 0.7), 2),
    }


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--trials", type=int, default=300, help="trials per setting; some have several times as many")
    parser.add_argument("--only", default="", help="run only the settings whose name holds this text")
    arguments = parser.parse_args()
    rows = []
    for seed, (name, (draw, weight)) in enumerate(settings(arguments.data).items()):
        if arguments.only not in name:
            continue
        rng = np.random.default_rng(seed)
        trials = range(weight * arguments.trials)
        found = [verdicts(*as_study(*draw(rng)), N_RESAMPLES, trial).min() <= 0.05 for trial in trials]
        rows.append({"Setting": name, "Trials": len(found), "False findings": rate(found)})
    print_table("Trials with any false finding, in % ± standard error", rows)


if __name__ == "__main__":
    main()
