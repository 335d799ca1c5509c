"""What saved results of fit-latent-model must hold, in each version of the format."""

import numpy as np

from q2_dbotu.latent.results import LatentModelResults
from q2_dbotu.messages import name_some
from q2_dbotu.plugin.latent.layout import FIRST_VERSION, Columns, file_name, require, require_rows


def required_columns(version: int) -> dict[str, Columns]:
    return FIRST_VERSION


def checked(results: LatentModelResults, version: int) -> LatentModelResults:
    """Return the results as this release gives them, or raise ValueError if their files disagree."""
    require_rows("settings", results.settings, ("correction", "reference_levels", "random_seed"))
    require_rows("fit", results.fit, ("n-free-parameters",))
    require_model(results)
    return results


def require_model(results: LatentModelResults) -> None:
    """Raise ValueError unless the data, the variables, the paths and the tests fit together."""
    verdicts = ("p-max", "p-resampled")
    require(results.verdict_column in verdicts, "about", f"needs a verdict-column among {name_some(verdicts)}")
    require(results.link_verdict_column in ("", *verdicts), "about", "has no valid link-verdict-column")
    require("recommended" in results.global_tests.index, "global_tests", "lacks the recommended test")
    n_rows = len(results.data)
    expected = results.fit.get("n-subjects")
    require(expected == n_rows, "data", f"has {n_rows:,} rows, unlike n-subjects in fit.tsv")
    for table, columns, known, where in [
        ("variables", ["column"], results.data.columns, "data"),
        ("paths", ["source", "target"], results.variables.index, "variables"),
        ("hypotheses", ["outcome"], results.variables.index, "variables"),
    ]:
        unknown = sorted(set(np.ravel(getattr(results, table)[columns])) - {"", *known})
        require(not unknown, table, f"names {name_some(unknown)}, which {file_name(where)} lacks")
