"""What saved results of fit-latent-model must hold, in each version of the format."""

from dataclasses import replace

import numpy as np

from q2_dbotu.common.messages import name_some
from q2_dbotu.common.results import LatentModelResults
from q2_dbotu.models.fit.measures import MEASURES
from q2_dbotu.plugin.results.layout import FIRST_VERSION, Columns, file_name, require, require_rows

_ADDED_IN_SECOND_VERSION = {
    "hypotheses": Columns(("robust-statistic", "analytic-lower", "analytic-upper")),
    "variables": Columns(texts=("term",)),
}
_FIRST_SETTINGS = ("hypotheses", "correction", "links", "reference_levels", "random_seed")


def required_columns(version: int) -> dict[str, Columns]:
    added = _ADDED_IN_SECOND_VERSION if version > 1 else {}
    return FIRST_VERSION | {
        name: Columns(FIRST_VERSION[name].numbers + more.numbers, FIRST_VERSION[name].texts + more.texts)
        for name, more in added.items()
    }


def checked(results: LatentModelResults, version: int) -> LatentModelResults:
    """Return the results as this release gives them, or raise ValueError if their files disagree."""
    require_rows("settings", results.settings, _FIRST_SETTINGS)
    require_rows("fit", results.fit, ("n-subjects", "n-free-parameters"))
    if version == 1:
        results = _from_first_version(results)
    require_rows("settings", results.settings, ("subject", "missing", "features"))
    _require_model(results)
    for table in ("hypotheses", "links"):
        named = results.settings[table] == list(getattr(results, table).index)
        require(named, table, "doesn't hold the rows that settings.tsv names")
    # A measure that doesn't apply is saved as an empty cell.
    return replace(results, fit=results.fit | {name: np.nan for name in MEASURES if name not in results.fit})


def _require_model(results: LatentModelResults) -> None:
    """Raise ValueError unless the data, the variables, the paths and the tests fit together."""
    verdicts = ("p-max", "p-resampled")
    require(results.verdict_column in verdicts, "about", f"needs a verdict-column among {name_some(verdicts)}")
    require(results.link_verdict_column in ("", *verdicts), "about", "has no valid link-verdict-column")
    require("recommended" in results.global_tests.index, "global_tests", "lacks the recommended test")
    n_rows = len(results.data)
    require(results.fit.get("n-samples") == n_rows, "data", f"has {n_rows:,} rows, unlike n-samples in fit.tsv")
    for table, columns, known, where in [
        ("variables", ["column"], results.data.columns, "data"),
        ("paths", ["source", "target"], results.variables.index, "variables"),
        ("hypotheses", ["outcome"], results.variables.index, "variables"),
    ]:
        unknown = sorted(set(np.ravel(getattr(results, table)[columns])) - {"", *known})
        require(not unknown, table, f"names {name_some(unknown)}, which {file_name(where)} lacks")


def _from_first_version(results: LatentModelResults) -> LatentModelResults:
    """That version had independent, complete samples, no interactions, and analytic intervals."""
    lost = results.parameters.index.difference(results.paths.index)
    require(lost.empty, "paths", f"lacks {name_some(lost)}, which parameters.tsv has")
    hypotheses, variables = results.hypotheses, results.variables
    added = {"robust-statistic": np.nan, "analytic-lower": hypotheses["lower"], "analytic-upper": hypotheses["upper"]}
    return replace(
        results,
        hypotheses=hypotheses.assign(**added),
        variables=variables.assign(term=variables["column"].where(variables["column"] != "", variables.index)),
        settings=results.settings | {"subject": None, "missing": "drop", "features": []},
        fit=results.fit | {"n-samples": results.fit["n-subjects"]},
    )
