"""The methods paragraph, filled in from the run."""

import re
from collections.abc import Iterator, Sequence

from q2_dbotu.models import FittedModel
from q2_dbotu.reports import counted, design_methods, listed, release, with_citations

_LONGEST_QUOTED = 300  # characters of a model
_MOST_NAMED = 6


def methods_paragraph(results: FittedModel) -> str:
    seed = f"The random seed was {results.settings['random_seed']}."
    tests = map(with_citations, results.methods)
    return " ".join([*_of_fit(results), *design_methods(results.design), *tests, seed, _as_written(results)])


def _as_written(results: FittedModel) -> str:
    statements = (re.split("[#!]", line)[0].strip().strip(";") for line in results.model.splitlines())
    model = "; ".join(filter(None, statements))
    if len(model) > _LONGEST_QUOTED:
        return "The model is given in full, in lavaan's syntax, in this report."
    return f'In lavaan\'s syntax, the model was "{model}".'


def _named(names: Sequence[str], noun: str) -> str:
    return counted(len(names), noun) + (f" ({listed(names)})" if len(names) <= _MOST_NAMED else "")


def _of_fit(results: FittedModel) -> Iterator[str]:
    settings, variables = results.settings, results.variables
    unit = "taken as independent"
    if settings["subject"]:
        unit = f"from {results.fit['n-subjects']:,} subjects (column {settings['subject']})"
    n_missing = results.data.isna().to_numpy().sum()
    used = variables[(variables["role"] != "covariate") | variables.index.isin(results.paths["source"])]
    terms = {role: list(rows["term"].unique()) for role, rows in used.groupby("role")}
    nouns = {"outcome": "outcome", "latent": "latent variable", "covariate": "predictor"}
    yield (
        f"A linear {'latent variable' if 'latent' in terms else 'regression'} model was fitted to "
        f"{counted(len(results.data), 'sample')}, {unit}, by {'full-information ' if n_missing else ''}maximum "
        f"likelihood, using fit-latent-model of {release(results.version)}."
    )
    yield f"It had {listed([_named(terms[role], noun) for role, noun in nouns.items() if role in terms])}."
    if n_missing:
        yield f"Missing outcomes ({n_missing:,}) were taken as missing at random."
    if n_lost := (results.left_out["kind"] == "sample").sum():
        yield f"Samples that lacked a required value were excluded ({n_lost:,})."
    if settings["features"]:
        scale = (
            "shares of all reads" if settings.get("by_total_reads") else "abundances, normalised as in compare-groups"
        )
        yield f"Features ({listed(settings['features'])}) entered as log2 {scale}."
    if settings["reference_levels"]:
        yield f"The reference levels were {listed(settings['reference_levels'])}."
