"""False findings at a nominal 5% in simulated studies without an effect."""

import argparse
from collections.abc import Iterator
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.common import print_table
from benchmarks.models.designs import DESIGNS, Design
from q2_dbotu.latent import fit_latent_model
from q2_dbotu.models.fit.fitted import Fitted
from q2_dbotu.models.fit.likelihood import Likelihood
from q2_dbotu.models.inference import family, score_tests
from q2_dbotu.models.setup.adjustment import specify_adjusted
from q2_dbotu.models.setup.hypotheses import resolve_hypotheses
from q2_dbotu.models.setup.links import default_links
from q2_dbotu.models.setup.logs import have_short_tails
from q2_dbotu.models.setup.syntax import parse_model
from q2_dbotu.models.setup.variables import Predictor, Variables, find_roles
from q2_dbotu.stats.max_test import ALPHA
from q2_dbotu.study.coding import Term

N_RESAMPLES = 99
REPLICATES = {"spread": 1000, "skew": 1000, "subjects": 400, "paths": 400, "missing": 300, "outcomes": 300}
OTHER_REPLICATES = 150


def by_steps(design: Design, rng: np.random.Generator, effect: float = 0) -> Iterator[dict[str, np.ndarray] | None]:
    """Yield each study's findings, or None if its fit fails.

    Only the steps that decide a resampled p-value are taken, and the model is read only once.
    """
    parsed = parse_model(design.model)
    roles = find_roles(parsed.relations)
    predictors = tuple(Predictor(tuple(map(Term, columns))) for columns in roles.covariates)
    model, _ = specify_adjusted(parsed, Variables(roles.outcomes, roles.latents, predictors))
    tested, links = resolve_hypotheses(design.hypotheses, model), [link.cell for link in default_links(model)]
    no_intervals = mock.patch.object(family, "inverted_intervals", lambda *_: (None, None))
    with no_intervals, mock.patch.object(score_tests, "max_test", lambda *_: None):
        while True:
            study, seed = design.draw(rng, effect), np.random.SeedSequence(rng.integers(2**32))
            outcomes = np.column_stack([study[name] for name in roles.outcomes])
            products = (np.prod([study[name] for name in columns], axis=0) for columns in roles.covariates)
            covariates = np.column_stack([np.ones(len(study)), *products])
            if np.linalg.matrix_rank(both := np.c_[covariates, np.nan_to_num(outcomes)]) < both.shape[1]:
                continue  # a constant or collinear outcome, which is refused by name
            subjects = pd.factorize(study[design.subject])[0] if design.subject else None
            try:
                fitted = Fitted(Likelihood(model.structure, covariates, outcomes), subjects)
            except ValueError:
                yield None
                continue
            if not tested:
                scores = score_tests.score_links(fitted, links, N_RESAMPLES, seed)
                yield {"p-resampled": scores.resampled.adjusted.p_values <= ALPHA}
                continue
            has_short_tail = have_short_tails(roles.outcomes, outcomes, ())
            test, verdict = family.resample(fitted, tested, has_short_tail, N_RESAMPLES, seed)
            found = {"p-resampled": test.adjusted.p_values <= ALPHA, "Global": verdict.overall.p_value <= ALPHA}
            yield found | {"Refused": bool(verdict.too_skewed) and not found["p-resampled"].any()}


def by_calls(design: Design, rng: np.random.Generator) -> Iterator[dict[str, np.ndarray]]:
    """Yield the same for studies with a table of features."""
    while True:
        study = design.draw(rng, 0)
        options = {"table": study.attrs.pop("table"), "n_resamples": N_RESAMPLES, "random_seed": rng.integers(2**32)}
        result = fit_latent_model(study, design.model, score_tests=False, **options)
        overall = result.global_tests["p-value"].iloc[0]
        yield {"p-resampled": result.hypotheses["p-resampled"] <= ALPHA, "Global": overall <= ALPHA}


def rates(part: str, design: Design, replicates: int) -> dict[str, object]:
    rng = np.random.default_rng(list(DESIGNS).index(part))
    studies = by_calls(design, rng) if part == "depth" else by_steps(design, rng)
    answers = filter(None, (next(studies) for _ in range(replicates)))
    found = pd.DataFrame({name: np.any(each) for name, each in answer.items()} for answer in answers)
    studies.close()
    return {name: f"{100 * share:.1f}" for name, share in found.mean().items()} | {"No answer": replicates - len(found)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=DESIGNS)
    parser.add_argument("--replicates", type=int)
    arguments = parser.parse_args()
    for part in arguments.parts:
        count = arguments.replicates or REPLICATES.get(part, OTHER_REPLICATES)
        rows = [{"Design": name, **rates(part, design, count)} for name, design in DESIGNS[part].items()]
        print_table(f"{part}: % of {count:,} studies with a finding", rows)


if __name__ == "__main__":
    main()
