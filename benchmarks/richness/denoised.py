"""Predict one run of DADA2 from another at a different depth, and compare groups that differ only in depth."""

from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.common import parser_with_data, print_table
from benchmarks.richness.peers import peer_results
from benchmarks.richness.pipelines import DADA2, Run
from benchmarks.richness.scoring import (
    LIMITS,
    as_table,
    by_name,
    has_finding,
    held,
    held_by_measure,
    median_error,
    of_richness,
    predictions,
)
from q2_dbotu.richness import estimate_richness, fit_richness
from q2_dbotu.richness.checks.validation import SCORED_LEVEL
from q2_dbotu.richness.measures import RICHNESS
from q2_dbotu.richness.models import denoised
from q2_dbotu.richness.sample import Sample

_STEPS = ((25, 50), (50, 100), (100, 50), (100, 25))
_OF_CALLERS = ((100, 25), (25, 100))
_STRAYS = 5


def scores_of(run: Run, steps: tuple[tuple[int, int], ...] = _STEPS) -> pd.DataFrame:
    parts = []
    for start, end in steps:
        fit = fit_richness(as_table(run.counts[start]), credible_level=SCORED_LEVEL)
        targets = by_name(run.counts[end])
        parts.append(predictions(fit, {str(row): targets[str(row)] for row in run.scored}))
    return pd.concat(parts)


def power_ratio(run: Run) -> float:
    """Return the power of depth at which richness grew, over the model's."""
    shallow, deep = ([Sample.of(row) for row in run.counts[part]] for part in (25, 100))
    grown = [np.log(b.observed / a.observed) / np.log(b.reads / a.reads) for a, b in zip(shallow, deep, strict=True)]
    return float(np.mean(grown) / np.mean([denoised.denoised_power(sample, sample.room) for sample in shallow + deep]))


def moved_by_strays(run: Run) -> float:
    """Return the largest median change in richness, at half and at twice the median depth."""
    counts, changes = run.counts[100], []
    for factor in (0.5, 2):
        depth = int(factor * np.median(counts.sum(axis=1)))
        tables = (counts, np.hstack([counts, np.eye(len(counts), _STRAYS)]))
        before, after = (estimate_richness(as_table(each), depth=depth)["richness"] for each in tables)
        changes.append((after / before - 1).abs().median())
    return max(changes)


def inext_scores(run: Run) -> pd.DataFrame:
    """Score iNEXT's intervals on every fourth sample, as its bootstrap is slow."""
    pairs = [(run.counts[start][row], run.counts[end][row]) for start, end in _STEPS for row in run.scored[::4]]
    limits = peer_results("inext-interval", [(given[given > 0], other.sum()) for given, other in pairs])
    return pd.DataFrame(limits, columns=LIMITS).assign(measure=RICHNESS, truth=[np.count_nonzero(b) for _, b in pairs])


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--splits", type=int, default=40, help="random halves of each run")
    arguments = parser.parse_args()
    folders = [arguments.data / "miseq-sop-dada2", *sorted(arguments.data.glob("denoised/*"))]
    runs = list(map(Run.load, folders))
    score_intervals(runs)
    callers = [Run.load(folder) for folder in sorted(arguments.data.glob("pooled-callers/*"))]
    rows = [{"Caller": run.name, "Held; error; width": _of_richness(scores_of(run, _OF_CALLERS))} for run in callers]
    print_table("Called on all samples at once, fourfold down and up", rows)
    count_findings(runs + callers, arguments.splits)


def score_intervals(runs: list[Run]) -> None:
    ratios = {run: power_ratio(run) for run in runs if run.family == DADA2}
    shipped, left_out = {run.name: scores_of(run) for run in runs}, {}
    for run in runs:
        ratio = np.mean([ratio for other, ratio in ratios.items() if other.study != run.study])
        with patch.object(denoised, "STEEPEST_POWER", denoised.STEEPEST_POWER * ratio):
            left_out[run.name] = scores_of(run)
    far = {run.name: scores_of(run, ((25, 100),)) for run in runs}
    inext = {run.name: inext_scores(run) for run in runs}
    strays = {run.name: moved_by_strays(run) for run in runs}
    strays["all"] = max(strays.values())
    for scores in (shipped, left_out, far, inext):
        scores["all"] = pd.concat(scores.values())
    rows = [
        {
            "Run": name,
            "Cases": len(of_richness(scores)),
            "Held": held_by_measure(scores),
            "Held; error; width": _of_richness(scores),
            "Study left out": _of_richness(left_out[name]),
            "Fourfold up": _of_richness(far[name]),
            "iNEXT": _of_richness(inext[name]),
            "Moved by strays": f"{strays[name]:.1%}",
        }
        for name, scores in shipped.items()
    ]
    print_table("90% intervals that held for the three measures; the rest is of richness", rows)


def count_findings(runs: list[Run], n_splits: int) -> None:
    rng, rows = np.random.default_rng(0), []
    for run in runs:
        found = sum(has_finding(*run.mixed(rng)) for _ in range(n_splits))
        rows.append({"Run": run.name, "With a finding": f"{found} of {n_splits}"})
    print_table("Half of the samples have a quarter of the reads, and nothing else differs", rows)


def _of_richness(scores: pd.DataFrame) -> str:
    richness = of_richness(scores)
    width = ((richness["upper"] - richness["lower"]) / richness["truth"]).median()
    return f"{held(richness):.0%}; {median_error(richness):.1%}; {width:.2f}"


if __name__ == "__main__":
    main()
