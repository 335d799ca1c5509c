"""The methods paragraph, filled in from the run."""

from collections.abc import Iterator

from q2_dbotu.models import FittedModel
from q2_dbotu.reports import counted, design_methods, listed, release, with_citations


def methods_paragraph(results: FittedModel) -> str:
    seed = f"The random seed was {results.settings['random_seed']}."
    return " ".join([*_of_fit(results), *design_methods(results.design), *map(with_citations, results.methods), seed])


def _of_fit(results: FittedModel) -> Iterator[str]:
    settings = results.settings
    statements = [line.partition("#")[0].strip().strip(";") for line in results.model.splitlines()]
    unit = "taken as independent"
    if settings["subject"]:
        unit = f"from {results.fit['n-subjects']:,} subjects (column {settings['subject']})"
    n_missing = results.data.isna().to_numpy().sum()
    yield (
        f'The model "{"; ".join(filter(None, statements))}" was fitted to {counted(len(results.data), "sample")}, '
        f"{unit}, by {'full-information ' if n_missing else ''}maximum likelihood, using fit-latent-model of "
        f"{release(results.version)}."
    )
    if n_missing:
        yield f"Missing outcomes ({n_missing:,}) were taken as missing at random."
    if n_lost := (results.left_out["kind"] == "sample").sum():
        yield f"Samples that lacked a required value were excluded ({n_lost:,})."
    if settings["features"]:
        yield f"Features ({listed(settings['features'])}) entered as log2 abundances, normalised as in compare-groups."
    if settings["reference_levels"]:
        yield f"The reference levels were {listed(settings['reference_levels'])}."
