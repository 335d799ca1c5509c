"""CPU time of fit_latent_model beside R's lavaSearch2 and lavaan, and at the limits of a model's size."""

import argparse
import json
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.common import ROOT, cpu_seconds, print_table
from benchmarks.models import designs
from benchmarks.models.peer import run_lava, run_lavaan
from q2_dbotu.latent import fit_latent_model

CASES = ROOT / "tests" / "models" / "cases"
ANALYTIC = {"n_resamples": 0, "score_tests": False}


def row(task: str, theirs: str, data: pd.DataFrame, model: str, **options: object) -> dict[str, object]:
    ours = cpu_seconds(partial(fit_latent_model, data, model, **options), repeats=10)
    return {
        "Task": task,
        "R, s": f"{float(theirs):.2f}",
        "Ours, s": f"{ours:.3f}",
        "Ratio": round(float(theirs) / ours),
    }


def against_lava(name: str, task: str) -> dict[str, object]:
    folder = CASES / name
    hypotheses = json.loads((folder / "expected.json").read_text())["hypotheses"]
    data, model = pd.read_csv(folder / "data.tsv", sep="\t", index_col=0), (folder / "model.txt").read_text()
    return row(task, run_lava("time", data, model, hypotheses), data, model, hypotheses=hypotheses, **ANALYTIC)


def against_lavaan() -> list[dict[str, object]]:
    rng, model = np.random.default_rng(0), designs.THREE_FACTORS
    study = designs.two_groups(rng, 0, (150, 150), kind="Three blocks").iloc[:, :9]
    holed, mediated = study.mask(rng.random(study.shape) < 0.1), designs.mediated(rng, 0.3, 100, 0, 0)
    fit, bootstrap = run_lavaan("time-fit", holed, model), run_lavaan("time-bootstrap", mediated, designs.MEDIATION)
    return [
        row("lavaan: three factors, 300 samples, 10% missing", fit, holed, model, **ANALYTIC),
        row("lavaan: mediation, 999 resamples", bootstrap, mediated, designs.MEDIATION),
    ]


def at_defaults(n: int, count: int, on_factor: bool, missing: float) -> dict[str, object]:
    data = designs.two_groups(np.random.default_rng(0), 0, (n // 2, n // 2), count, missing=missing)
    model = (designs.on_factor if on_factor else designs.on_outcomes)(count, "group + gene")
    return {
        "Samples": f"{n:,}",
        "Outcomes": count,
        "Covariates on": "the factor" if on_factor else "each outcome",
        "Missing": f"{missing:.0%}",
        "s": f"{cpu_seconds(partial(fit_latent_model, data, model), repeats=1):.1f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["peers", "sizes"])
    if parser.parse_args().part == "peers":
        cases = {"nine_outcomes": "lavaSearch2: 9 outcomes", "wide_20_outcomes": "lavaSearch2: 20 outcomes"}
        print_table("Side by side", [*(against_lava(*each) for each in cases.items()), *against_lavaan()])
    else:
        sizes = [
            (36, 9, True, 0),
            (100, 9, False, 0.1),
            (100, 20, False, 0),
            (100, 20, False, 0.1),
            (100, 40, False, 0),
            (100, 40, False, 0.1),
            (10_000, 9, False, 0),
            (200, 100, False, 0),
        ]
        print_table("The default call", [at_defaults(*size) for size in sizes])


if __name__ == "__main__":
    main()
