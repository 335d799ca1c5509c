"""Compare fits with lavaan, and corrected tests with lavaSearch2, on models beyond the stored reference cases."""

import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import print_table
from benchmarks.latent.peer import run_peer
from q2_dbotu.latent import fit_latent_model

TWO = "a =~ y1 + y2 + y3; b =~ y4 + y5 + y6"
THREE = f"{TWO}; c =~ y7 + y8 + y9"
MODELS = {
    "Correlated factors, covariates on both": (f"{TWO}; a + b ~ group + age", ["a~group", "b~group"]),
    "Chain of three factors": (f"{THREE}; a ~ group; b ~ a; c ~ b + age", ["a~group", "b~a", "c~b"]),
    "Second-order factor": (f"{THREE}; g =~ a + b + c; g ~ group + age", ["g~group", "g~age"]),
    "Cross-loading, residual covariance": (f"{TWO} + y3; y1 ~~ y4; a + b ~ group", ["a~group", "b~group"]),
    "Direct effect beside the factor's": ("a =~ y1 + y2 + y3 + y4; a ~ group; y2 ~ group", ["a~group", "y2~group"]),
    "Equal loadings": ("a =~ y1 + l*y2 + l*y3; a ~ group + age", ["a~group", "a~age"]),
    "Unit variance in place of a marker": ("a =~ NA*y1 + y2 + y3; a ~~ 1*a; a ~ group + age", ["a~group", "a~age"]),
    "Mediation, no latent variable": ("y1 ~ group + age; y2 ~ y1 + group", ["y1~group", "y2~y1", "y2~group"]),
    "Different covariates per outcome": ("y1 ~ group; y2 ~ group + age; y3 ~ age", ["y1~group", "y2~group", "y3~age"]),
    "Factor predicts an outcome": ("a =~ y1 + y2 + y3; y7 ~ a + group; a ~ age", ["y7~a", "y7~group"]),
    "One indicator predicts another": ("a =~ y1 + y2 + y3 + y4; y4 ~ y1; a ~ group", ["y4~y1", "a~group"]),
    "Single indicator": ("a =~ y1 + y2 + y3; s =~ y4; s ~ a + group", ["s~a", "s~group"]),
}


def simulate(n: int = 60) -> pd.DataFrame:
    rng = np.random.default_rng(3)
    group, age = np.arange(n) % 2, rng.standard_normal(n)
    factors = (0.6 * group + 0.3 * age + rng.standard_normal(n))[:, None] + 0.8 * rng.standard_normal((n, 3))
    outcomes = np.repeat(factors, 3, axis=1) * rng.uniform(0.7, 1.3, 9) + 0.7 * rng.standard_normal((n, 9))
    data = pd.DataFrame(outcomes, columns=[f"y{number}" for number in range(1, 10)]).rename_axis("id")
    return data.assign(group=group, age=age)


def compare(folder: Path, data: pd.DataFrame, model: str, hypotheses: list[str]) -> dict[str, object]:
    (folder / "model.txt").write_text(model)
    lavaan, corrected = (
        pd.read_csv(io.StringIO(run_peer(job, folder, hypotheses)), sep="\t", index_col=0)
        for job in ("lavaan", "lavaSearch2")
    )
    plain, ours = (
        fit_latent_model(data, model, hypotheses=hypotheses, correction=correction, score_tests=False, n_resamples=0)
        for correction in (False, True)
    )
    if set(lavaan.index) != set(plain.parameters.index):
        raise SystemExit(f"{model}: the parameters {set(lavaan.index) ^ set(plain.parameters.index)} differ.")
    likelihood = {
        "Log-likelihood": f"{plain.fit['log-likelihood'] - lavaan['log_likelihood'].iloc[0]:+.0e}",
        "Estimates": f"{(plain.parameters['estimate'] - lavaan['estimate']).abs().max():.0e}",
        "SE": f"{(plain.parameters['se'] - lavaan['se']).abs().max():.0e}",
    }
    if corrected["se"].isna().all():
        return {**likelihood, "Corrected SE": "lavaSearch2 fails"}
    return {
        **likelihood,
        "Corrected SE": f"{(ours.hypotheses['se'] / corrected['se'] - 1).abs().max():.2%}",
        "df": f"{(ours.hypotheses['df'] / corrected['df'] - 1).abs().max():.2%}",
        "p-max": f"{(ours.hypotheses['p-max'] - corrected['p']).abs().max():.4f}",
    }


def main() -> None:
    data = simulate()
    with tempfile.TemporaryDirectory() as name:
        data.to_csv(Path(name) / "data.tsv", sep="\t")
        rows = [{"Model": title, **compare(Path(name), data, *case)} for title, case in MODELS.items()]
    print_table("Largest differences from lavaan (first three) and lavaSearch2 (last three)", rows)


if __name__ == "__main__":
    main()
