"""What compare-groups and its peers find, rightly and wrongly, in real samples."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.common import parser_with_data, print_table
from benchmarks.groups import implants
from benchmarks.groups.peers import peer_verdicts
from benchmarks.groups.studies import Trial, Verdicts, rate, verdicts

N_RESAMPLES = 199
ZICOSEQ_SHARE = 4  # it is slow, so it gets this many times fewer trials, and compare-groups is run on those too


def scores(trials: list[Trial], found: list[Verdicts]) -> dict[str, object]:
    changed = np.concatenate([trial.changed for trial in trials])
    by_fdr, by_fwer = (np.concatenate([getattr(each, name) for each in found]) for name in ("q_values", "p_values"))
    fwer, fdr = np.transpose([each.errors(trial.changed) for trial, each in zip(trials, found, strict=True)])
    return {
        "Trials": len(trials),
        "Power at FDR": f"{100 * np.mean(by_fdr[changed] <= 0.05):.1f}",
        "Power at FWER": f"{100 * np.mean(by_fwer[changed] <= 0.05):.1f}",
        "FDR": rate(fdr),
        "FWER": rate(fwer),
    }


def by_method(method: str, trials: list[Trial]) -> list[Verdicts]:
    if method != "compare-groups":
        return peer_verdicts(method, trials)
    return [verdicts(trial, seed, N_RESAMPLES) for seed, trial in enumerate(trials)]


def among_few_subjects(data: Path, n_each: int) -> None:
    rows = []
    for name, scenario in implants.FEW_SUBJECTS.items():
        n_trials = n_each if scenario.kind else 8 * n_each  # three against three is quick, and nearest its limit
        trials = list(implants.implanted(data, implants.SHAPED_THE_METHOD + implants.SPARSER, [scenario], n_trials))
        rows += [
            {"Design": name, "Method": each, **scores(trials, by_method(each, trials))}
            for each in ("compare-groups", "limma")
        ]
    print_table("Implants of 4- to 100-fold among few subjects", rows)


def among_six_groups(data: Path, n_trials: int) -> None:
    trials = list(
        implants.implanted(data, implants.SHAPED_THE_METHOD + implants.SPARSER, [implants.SIX_GROUPS], n_trials)
    )
    rows = [
        {
            "Comparisons": each,
            **scores(trials, by_method("compare-groups", [replace(trial, comparisons=each) for trial in trials])),
        }
        for each in ("any", "all-pairs")
    ]
    print_table("Implants of 4- to 100-fold in one of six groups of ten", rows)


def run(data: Path, n_each: int = 32) -> None:
    tables = {
        "Implants in the studies that shaped the method": (implants.SHAPED_THE_METHOD, implants.OF_TWO_GROUPS),
        "Implants in sparser studies, which also shaped it": (implants.SPARSER, implants.OF_TWO_GROUPS),
        "Implants in studies held out": (implants.HELD_OUT, implants.OF_TWO_GROUPS),
        "Implants with a tenfold difference in depth": (implants.SHAPED_THE_METHOD, implants.UNEQUAL_DEPTH),
    }
    for title, (sources, scenarios) in tables.items():
        many, few = (list(implants.implanted(data, sources, scenarios, n)) for n in (n_each, n_each // ZICOSEQ_SHARE))
        runs = [
            ("compare-groups", many),
            ("LinDA", many),
            ("ANCOM-BC", many),
            ("compare-groups", few),
            ("ZicoSeq", few),
        ]
        print_table(title, [{"Method": name, **scores(trials, by_method(name, trials))} for name, trials in runs])

    rows = []
    for scenario in implants.OTHER_DESIGNS:
        trials = list(implants.implanted(data, implants.SHAPED_THE_METHOD + implants.SPARSER, [scenario], 16 * n_each))
        rows.append({"Design": scenario.kind, **scores(trials, by_method("compare-groups", trials))})
    print_table("Implants in other designs", rows)
    among_few_subjects(data, 4 * n_each)
    among_six_groups(data, 2 * n_each)


if __name__ == "__main__":
    parser = parser_with_data(__doc__)
    parser.add_argument("--trials", type=int, default=32, help="trials for each scenario")
    arguments = parser.parse_args()
    run(arguments.data, arguments.trials)
