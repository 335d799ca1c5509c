"""The default model beside iNEXT on real reads: held out from four tables, and processed afresh at other depths."""

from pathlib import Path

import biom
import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks.common import load_table, parser_with_data, print_table
from benchmarks.otu.measures import load_sequences
from benchmarks.richness.peers import inext_intervals
from q2_dbotu.otu import assign_otus, merge_table
from q2_dbotu.richness import fit_richness
from q2_dbotu.richness.checks.validation import (
    HALF,
    HUNDRED,
    SCORED_LEVEL,
    TENTH,
    Holdout,
    Split,
    coverage,
    interval_score,
    score_holdout,
)
from q2_dbotu.richness.models.model import Model
from q2_dbotu.richness.sample import Sample, SampleTable

STUDIES = ("bci", "global-patterns", "lulu", "miseq-sop-raw")
_CASES_PER_STUDY = 200  # samples are split again until there are about this many
_READS_PER_STUDY = 2_000_000  # or until this many reads are kept, for iNEXT's time grows with them
_LIMITS = ["estimate", "lower", "upper"]


def main() -> None:
    data = parser_with_data(__doc__).parse_args().data
    studies = {name: list(SampleTable(load_table(data / name)).samples.values()) for name in STUDIES}
    for split in (TENTH, HALF, HUNDRED):
        compare_on_held_out_reads(studies, split)
    compare_on_dada2(data / "miseq-sop-dada2")
    compare_on_otus(data / "miseq-sop-raw")


def holdouts(samples: list[Sample], split: Split) -> list[Holdout]:
    rng = np.random.default_rng(0)
    kept_in_all = sum(split.kept_reads(sample.reads) for sample in samples)
    repeats = max(1, round(min(_CASES_PER_STUDY / len(samples), _READS_PER_STUDY / kept_in_all)))
    return [holdout for sample in samples * repeats if (holdout := split.hold_out(sample, rng))]


def compare_on_held_out_reads(studies: dict[str, list[Sample]], split: Split) -> None:
    ours, theirs, ratios = {}, {}, {}
    for name, samples in studies.items():
        cases = holdouts(samples, split)
        ours[name] = pd.DataFrame([score_holdout(case, Model()) for case in cases])
        richness = inext_intervals([(case.kept, case.kept.reads + case.further_reads) for case in cases])
        new = richness - [[case.kept.observed] for case in cases]
        theirs[name] = pd.DataFrame(new, columns=_LIMITS).assign(truth=ours[name]["truth"])
        ratios[name] = _losses(ours[name]) / _losses(theirs[name])
    ours["all"], theirs["all"], ratios["all"] = pd.concat(ours), pd.concat(theirs), gmean(list(ratios.values()))
    rows = [
        {
            "Table": name,
            "Cases": len(scores),
            "Held": f"{_held(scores).mean():.0%}",
            "Held, ties split": f"{coverage(scores['new-features'])[-1]:.0%}",
            "iNEXT held": f"{_held(theirs[name]).mean():.0%}",
            "Error ÷ iNEXT's": f"{ratios[name][0]:.2f}",
            "Score ÷ iNEXT's": f"{ratios[name][1]:.2f}",
        }
        for name, scores in ours.items()
    ]
    print_table(f"90% intervals for new features, from {split.name}", rows)


def compare_on_dada2(study: Path) -> None:
    tables = {percent: load_table(study, f"reads-{percent}") for percent in (25, 50, 100)}
    rows = []
    for start, end in ((50, 100), (25, 50), (100, 25), (100, 50)):
        targets = SampleTable(tables[end]).samples
        fits = {
            "default": fit_richness(tables[start], credible_level=SCORED_LEVEL),
            "no allowance": fit_richness(tables[start], credible_level=SCORED_LEVEL, min_reliable_count=1),
        }
        intervals = {
            label: [fit[name].richness_at(target.reads)[:, 0] for name, target in targets.items()]
            for label, fit in fits.items()
        }
        samples = fits["default"].table.samples
        intervals["iNEXT"] = inext_intervals([(samples[name], target.reads) for name, target in targets.items()])
        row: dict[str, object] = {"Reads": f"{start}% to {end}%"}
        for label, limits in intervals.items():
            scores = pd.DataFrame(limits, columns=_LIMITS).assign(truth=[one.observed for one in targets.values()])
            error = (scores["estimate"] / scores["truth"] - 1).abs().median()
            row[label] = f"{_held(scores).sum()} of {len(scores)}; {error:.0%}"
        rows.append(row)
    print_table("DADA2 run afresh at another depth: 90% intervals that held; median error of the richness", rows)


def compare_on_otus(study: Path) -> None:
    raw, sequences = load_table(study), load_sequences(study / "seqs.fasta")
    rng = np.random.default_rng(0)
    halves = [rng.multivariate_hypergeometric(counts.astype(int), int(counts.sum()) // 2) for counts in raw.iter_data()]
    half = biom.Table(np.transpose(halves), raw.ids("observation"), raw.ids())
    of_half, of_all = (merge_table(table, assign_otus(table, sequences)) for table in (half, raw))
    fit, targets = fit_richness(of_half, credible_level=SCORED_LEVEL), SampleTable(of_all).samples
    limits = [fit[name].richness_at(target.reads)[:, 0] for name, target in targets.items()]
    scores = pd.DataFrame(limits, columns=_LIMITS).assign(truth=[target.observed for target in targets.values()])
    row: dict[str, object] = {
        "90% intervals that held": f"{_held(scores).sum()} of {len(scores)}",
        "Found ÷ predicted, median": f"{(scores['truth'] / scores['estimate']).median():.2f}",
    }
    print_table("call-otus run afresh on twice the reads", [row])


def _held(scores: pd.DataFrame) -> pd.Series:
    return scores["truth"].between(scores["lower"], scores["upper"])


def _losses(scores: pd.DataFrame) -> np.ndarray:
    return np.array([(scores["estimate"] - scores["truth"]).abs().mean(), interval_score(scores).mean()])


if __name__ == "__main__":
    main()
