"""CPU time of fit_latent_model beside R's lava and lavaSearch2, and at the limits of a model's size."""

import json
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.common import ROOT, cpu_seconds, print_table
from benchmarks.latent.peer import run_peer
from q2_dbotu.latent import fit_latent_model

CASES = ROOT / "tests" / "latent" / "cases"


def against_peer(job: str, name: str, task: str, **options: object) -> dict[str, object]:
    folder = CASES / name
    hypotheses = json.loads((folder / "expected.json").read_text())["hypotheses"]
    data, model = pd.read_csv(folder / "data.tsv", sep="\t", index_col=0), (folder / "model.txt").read_text()
    ours = cpu_seconds(partial(fit_latent_model, data, model, hypotheses=hypotheses, **options), repeats=10)
    theirs = float(run_peer(job, folder, hypotheses))
    return {
        "Case": name,
        "Task": task,
        "R, s": f"{theirs:.2f}",
        "Ours, s": f"{ours:.4f}",
        "Ratio": f"{theirs / ours:.0f}",
    }


def at_defaults(n: int, p: int, through_factor: bool) -> dict[str, object]:
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.standard_normal((n, p)) + rng.standard_normal((n, 1))).add_prefix("y")
    outcomes = " + ".join(data)
    data = data.assign(group=np.arange(n) % 2, age=rng.standard_normal(n))
    model = f"eta =~ {outcomes}; {'eta' if through_factor else outcomes} ~ group + age"
    seconds = cpu_seconds(partial(fit_latent_model, data, model), repeats=1)
    return {
        "Subjects": n,
        "Outcomes": p,
        "Covariates on": "the factor" if through_factor else "each outcome",
        "s": f"{seconds:.2f}",
    }


def main() -> None:
    analytic = partial(
        against_peer, "time-analysis", task="Fit, correction, max-test", n_resamples=0, score_tests=False
    )
    permutations = "10,000 permutations; R: 100 fits"
    rows = [
        analytic("nine_outcomes"),
        analytic("wide_20_outcomes"),
        against_peer("time-100-fits", "nine_outcomes", permutations, n_resamples=10_000, score_tests=False),
    ]
    print_table("Side by side", rows)
    sizes = [(36, 9, False), (36, 9, True), (100, 20, False), (10_000, 9, False), (200, 45, False), (200, 100, False)]
    print_table(
        "The default call: 999 resamples, and score tests up to 45 outcomes", [at_defaults(*size) for size in sizes]
    )


if __name__ == "__main__":
    main()
