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
from q2_dbotu.models.setup.hypotheses import resolve_hypotheses
from q2_dbotu.models.setup.links import default_links
from q2_dbotu.models.setup.specification import specify
from q2_dbotu.models.setup.study import Reading, prepare_study
from q2_dbotu.models.setup.syntax import parse_model
from q2_dbotu.models.setup.variables import find_roles
from q2_dbotu.stats.max_test import ALPHA

N_RESAMPLES = 99
REPLICATES = {
    "spread": 1000,
    "subjects": 1000,
    "paths": 600,
    "missing": 400,
    "depth": 500,
    "factors": 400,
    "outcomes": 300,
}
OTHER_REPLICATES = 150
# These steps decide no resampled p-value, and would take half of the time.
SIDE_STEPS = dict.fromkeys(("inverted_intervals", "chi_squared_test", "f_test"), lambda *_: (None, None))


def by_steps(design: Design, rng: np.random.Generator, analytic: bool) -> Iterator[dict[str, float] | None]:
    """Yield each study's smallest p-values, or None if its fit fails. The model is read only once."""
    parsed = parse_model(design.model)
    roles = find_roles(parsed.relations)
    first = prepare_study(design.draw(np.random.default_rng(1), 1), roles, [], Reading(**design.options))
    model = specify(parsed, first.variables)
    tested, links = resolve_hypotheses(design.hypotheses, model), [link.cell for link in default_links(model)]
    steps = SIDE_STEPS if analytic else SIDE_STEPS | {"single_tests": lambda *_: None}
    with mock.patch.multiple(family, **steps), mock.patch.object(score_tests, "max_test", lambda *_: None):
        while True:
            study, seed = design.draw(rng, 0), np.random.SeedSequence(rng.integers(2**32))
            outcomes = np.column_stack([study[name] for name in roles.outcomes])
            products = (np.prod([study[name] for name in columns], axis=0) for columns in roles.covariates)
            covariates = np.column_stack([np.ones(len(study)), *products])
            if np.linalg.matrix_rank(both := np.c_[covariates, np.nan_to_num(outcomes)]) < both.shape[1]:
                continue  # a constant or collinear outcome, which is refused by name
            subjects = pd.factorize(study[design.options["subject"]])[0] if design.options else None
            try:
                fitted = Fitted(Likelihood(model.structure, covariates, outcomes), subjects)
            except ValueError:
                yield None
                continue
            if not tested:
                scores = score_tests.score_links(fitted, links, N_RESAMPLES, seed)
                yield {"p-resampled": scores.resampled.adjusted.p_values.min()}
                continue
            found = family.infer(fitted, tested, True, N_RESAMPLES, seed)
            p_values = {"p-resampled": found.resampled.adjusted.p_values.min(), "Global": found.verdict.overall.p_value}
            yield p_values | ({"p-max": found.singles.adjusted.p_values.min()} if analytic else {})


def by_calls(design: Design, rng: np.random.Generator) -> Iterator[dict[str, float]]:
    """Yield the same for studies with a table of features."""
    while True:
        study = design.draw(rng, 0)
        options = {"table": study.attrs.pop("table"), "n_resamples": N_RESAMPLES, "random_seed": rng.integers(2**32)}
        result = fit_latent_model(study, design.model, score_tests=False, **options)
        yield {"p-resampled": result.hypotheses["p-resampled"].min(), "Global": result.global_tests["p-value"].iloc[0]}


def rates(part: str, design: Design, replicates: int) -> dict[str, object]:
    rng = np.random.default_rng(list(DESIGNS).index(part))
    studies = by_calls(design, rng) if part == "depth" else by_steps(design, rng, analytic=part == "missing")
    answers = pd.DataFrame(filter(None, (next(studies) for _ in range(replicates))))
    studies.close()
    shares = {name: f"{100 * share:.1f}" for name, share in (answers <= ALPHA).mean().items()}
    return {**shares, "No answer": replicates - len(answers)}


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
