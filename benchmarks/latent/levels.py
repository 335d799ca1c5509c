"""False findings at a nominal 5%, and data sets that get no answer, in simulated small studies."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from unittest import mock

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.common import print_table
from benchmarks.latent import data as studies
from q2_dbotu.latent import LatentModelResults, fit_latent_model
from q2_dbotu.stats import max_test

N_RESAMPLES = 99
Analysis = Callable[[pd.DataFrame, int], dict[str, bool]]


def finds(result: LatentModelResults, table: str, column: str, rows: object = slice(None)) -> bool:
    return bool(np.min(getattr(result, table)[column].loc[rows]) <= 0.05)


def shared_covariates(study: pd.DataFrame, seed: int) -> dict[str, bool]:
    """The group's effect on each outcome, in a model of one factor."""
    model = f"{studies.ONE_FACTOR}; {studies.EFFECTS}"
    fit = partial(fit_latent_model, study, model, hypotheses=studies.GROUP_HYPOTHESES, score_tests=False)
    result = fit(n_resamples=N_RESAMPLES, random_seed=seed)
    # Without the correction and resamples, only these data sets can give a finding.
    hotelling = result.global_tests.loc["recommended"]
    close = result.hypotheses["p-value"].min() < 0.1 or stats.f.sf(*hotelling[["statistic", "df1", "df2"]]) < 0.1
    analytic = fit(n_resamples=0, correction=False) if close else None
    return {
        "Wald χ²": finds(result, "global_tests", "p-value", "wald-chi2"),
        "Corrected F": finds(result, "global_tests", "p-value", "wald-f"),
        "**Recommended**": finds(result, "global_tests", "p-value", "recommended"),
        "**Recommended, no resamples**": analytic is not None
        and finds(analytic, "global_tests", "p-value", "recommended"),
        "Uncorrected max-test": analytic is not None and finds(analytic, "hypotheses", "p-max"),
        "**Corrected max-test**": finds(result, "hypotheses", "p-max"),
        "**Resampled max-test**": finds(result, "hypotheses", "p-resampled"),
        "Variance at zero": "boundary" in set(result.paths["status"]),
    }


def effects_on_factors(factors: str, effects: str, study: pd.DataFrame, seed: int) -> dict[str, bool]:
    """Covariates that act through latent variables, which takes refits."""
    result = fit_latent_model(study, f"{factors}; {effects}", score_tests=False, n_resamples=19, random_seed=seed)
    return {
        "Wald χ²": finds(result, "global_tests", "p-value", "wald-chi2"),
        "Corrected F": finds(result, "global_tests", "p-value", "wald-f"),
        "**Recommended**": finds(result, "global_tests", "p-value", "recommended"),
        "**Corrected max-test**": finds(result, "hypotheses", "p-max"),
        "**Resampled max-test**": finds(result, "hypotheses", "p-resampled"),
        "Any refit failed": bool(result.resampling["failed"].any()),
    }


def missing_links(factors: str, study: pd.DataFrame, seed: int) -> dict[str, bool]:
    """Score tests of a model whose covariances are the true ones."""
    model = f"{factors}; {studies.EFFECTS}"
    # The analytic column is only for comparison, and its full precision would take a third of the time.
    with mock.patch.multiple(max_test, _DIRECTIONS=512, _TAIL_DRAWS=8, _MOST_ROTATIONS=16):
        result = fit_latent_model(study, model, hypotheses=[], n_resamples=N_RESAMPLES, random_seed=seed)
    return {
        "Analytic score max-test": finds(result, "links", "p-max"),
        "**Resampled score max-test**": finds(result, "links", "p-resampled"),
        "Any refit failed": bool(result.resampling["failed"].any()),
    }


def analysis_for(part: str, kind: str) -> Analysis:
    factors, latents = (studies.THREE_FACTORS, "a + b + c") if kind == "Three blocks" else (studies.ONE_FACTOR, "eta")
    return {
        "outcomes": shared_covariates,
        "links": partial(missing_links, factors),
        "permutation": partial(effects_on_factors, factors, f"{latents} ~ group"),
        "bootstrap": partial(effects_on_factors, factors, f"{latents} ~ group + gene"),
    }[part]


def rates(kind: str, n: int, analysis: Analysis, replicates: int) -> dict[str, object]:
    rng = np.random.default_rng([studies.KINDS.index(kind), n])
    answers, unanswered, degenerate = [], 0, 0
    while len(answers) + unanswered < replicates:
        try:
            answers.append(analysis(studies.null_study(kind, n, rng), len(answers)))
        except ValueError as error:
            if "is constant" in str(error) or "are collinear" in str(error):
                degenerate += 1
            else:
                unanswered += 1
    shares = {name: f"{100 * share:.1f}" for name, share in pd.DataFrame(answers).mean().items()}
    return {**shares, "No answer": f"{100 * unanswered / replicates:.2f}", "Redrawn": degenerate}


def main() -> None:
    replicates = {"outcomes": 2000, "links": 1000, "permutation": 2000, "bootstrap": 1000}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", default="outcomes", choices=replicates)
    parser.add_argument("--replicates", type=int)
    arguments = parser.parse_args()
    count = arguments.replicates or replicates[arguments.part]
    rows = []
    for kind, n in product(studies.KINDS, studies.GROUP_SIZES):
        rows.append({"Data": kind, "n": n, **rates(kind, n, analysis_for(arguments.part, kind), count)})
        print(rows[-1], file=sys.stderr)
    print_table(f"Share of {count:,} data sets, in %; those with a constant or collinear outcome are redrawn", rows)


if __name__ == "__main__":
    main()
