"""Predict one run of DADA2 from another at a different depth, and compare groups that differ only in depth."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.common import load_table, parser_with_data, print_table
from benchmarks.richness.scoring import (
    as_table,
    by_name,
    has_finding,
    held,
    held_by_measure,
    median_error,
    of_richness,
    predictions,
    random_half,
)
from q2_dbotu.richness import estimate_richness, fit_richness
from q2_dbotu.richness.checks.validation import SCORED_LEVEL
from q2_dbotu.richness.models import denoised
from q2_dbotu.richness.sample import Sample

_POOLED = ("gut-pooled", "mosquito-pseudo")  # only every other sample was thinned
_STEPS = ((25, 50), (50, 100), (100, 50), (100, 25))
_OF_CALLERS = ((100, "mixed"), ("mixed", 100))
_STRAYS = 5


class Run:
    """`counts` has a table of samples × features for each percentage of the reads, and `scored` its thinned samples."""

    def __init__(self, folder: Path) -> None:
        self.name, self.study = folder.name, folder.name.split("-")[0]
        frames = {
            file.stem.removeprefix("reads-"): load_table(folder, file.stem).to_dataframe(dense=True).T
            for file in folder.glob("reads-*.biom")
        }
        together = pd.concat({part: frame.reindex(frames["100"].index) for part, frame in frames.items()}).fillna(0)
        self.counts = {part: together.loc[part].to_numpy(np.int64) for part in frames}
        self.shallow = self.counts.get("mixed", self.counts.get("25"))
        self.scored = np.flatnonzero(self.shallow.sum(axis=1) < self.counts["100"].sum(axis=1) / 2)

    def scores(self, steps: tuple[tuple[int | str, int | str], ...] = _STEPS) -> pd.DataFrame:
        parts = []
        for start, end in steps:
            fit = fit_richness(as_table(self.counts[str(start)]), credible_level=SCORED_LEVEL)
            targets = by_name(self.counts[str(end)])
            parts.append(predictions(fit, {str(row): targets[str(row)] for row in self.scored}))
        return pd.concat(parts)

    def power_ratio(self) -> float:
        """Return the power of depth at which richness grew, over the model's."""
        shallow, deep = ([Sample.of(row) for row in self.counts[part]] for part in ("25", "100"))
        grown = [
            np.log(b.observed / a.observed) / np.log(b.reads / a.reads) for a, b in zip(shallow, deep, strict=True)
        ]
        return float(
            np.mean(grown) / np.mean([denoised.denoised_power(sample, sample.room) for sample in shallow + deep])
        )

    def mixed(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return the run with half of its samples at a quarter of the depth, and which those are."""
        deep = self.counts["100"]
        if len(self.scored) < len(deep):  # called together, so the halves are as they were: take most of each
            chosen = np.sort(rng.permutation(len(deep))[2:])
            return self.shallow[chosen], np.isin(chosen, self.scored)
        is_shallow = random_half(len(deep), rng)
        return np.where(is_shallow[:, None], self.shallow, deep), is_shallow

    def moved_by_strays(self) -> float:
        """Return the largest median change in richness, at half and at twice the median depth."""
        counts, changes = self.counts["100"], []
        for factor in (0.5, 2):
            depth = int(factor * np.median(counts.sum(axis=1)))
            tables = (counts, np.hstack([counts, np.eye(len(counts), _STRAYS)]))
            before, after = (estimate_richness(as_table(each), depth=depth)["richness"] for each in tables)
            changes.append((after / before - 1).abs().median())
        return max(changes)


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--splits", type=int, default=40, help="random halves of each run")
    arguments = parser.parse_args()
    runs = [Run(folder) for folder in (arguments.data / "miseq-sop-dada2", *sorted(arguments.data.glob("denoised/*")))]
    score_intervals(runs)
    callers = [Run(folder) for folder in sorted(arguments.data.glob("pooled-callers/*"))]
    rows = [{"Caller": run.name, "Held; error; width": _of_richness(run.scores(_OF_CALLERS))} for run in callers]
    print_table("Called on all samples at once, fourfold down and up", rows)
    count_findings(runs + callers, arguments.splits)


def score_intervals(runs: list[Run]) -> None:
    ratios = {run: run.power_ratio() for run in runs if run.name not in _POOLED}
    shipped, left_out = {run.name: run.scores() for run in runs}, {}
    for run in runs:
        ratio = np.mean([ratio for other, ratio in ratios.items() if other.study != run.study])
        with patch.object(denoised, "STEEPEST_POWER", denoised.STEEPEST_POWER * ratio):
            left_out[run.name] = run.scores()
    far = {run.name: run.scores(((25, 100),)) for run in runs}
    strays = {run.name: run.moved_by_strays() for run in runs}
    strays["all"] = max(strays.values())
    for scores in (shipped, left_out, far):
        scores["all"] = pd.concat(scores.values())
    rows = [
        {
            "Run": name,
            "Cases": len(of_richness(scores)),
            "Held": held_by_measure(scores),
            "Held; error; width": _of_richness(scores),
            "Study left out": _of_richness(left_out[name]),
            "Fourfold up": _of_richness(far[name]),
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
