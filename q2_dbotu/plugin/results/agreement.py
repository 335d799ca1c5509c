"""Check that the files of a saved result agree with each other."""

import numpy as np

from q2_dbotu.common.messages import name_some
from q2_dbotu.latent import FittedModel, GroupComparison, LatentModelResults
from q2_dbotu.plugin.results.files import file_name, require, require_rows

_VERDICTS = ("p-resampled", "p-bonferroni", "q-value", "p-max")
_COMPARISON_SETTINGS = (
    *("group", "reference", "levels", "comparisons", "covariates", "interaction", "subject", "features", "level"),
    *("by_total_reads", "unanswered", "control", "min_prevalence", "sampling_depth", "n_resamples", "random_seed"),
)
_COMPARISON_FIGURES = ("n-samples-in-table", "n-features-in-table", "share-of-reads-tested")
_MODEL_SETTINGS = ("hypotheses", "correction", "links", "reference_levels", "random_seed", "subject", "features")


def require_agreement(results: LatentModelResults) -> None:
    verdict = results.verdict_column
    is_known = verdict in _VERDICTS and verdict in results.hypotheses
    require(is_known, "about", f"needs a verdict-column among {name_some(_VERDICTS)}")
    require("recommended" in results.global_tests.index, "global_tests", "lacks the recommended test")
    require_rows("fit", results.fit, ("n-subjects", "n-samples"))
    if isinstance(results, GroupComparison):
        _require_comparison(results)
    elif isinstance(results, FittedModel):
        _require_model(results)


def _require_comparison(results: GroupComparison) -> None:
    require_rows("fit", results.fit, _COMPARISON_FIGURES)
    require_rows("settings", results.settings, _COMPARISON_SETTINGS)
    require(len(results.hypotheses) > 0, "hypotheses", "has no rows")
    unknown = sorted({*results.hypotheses["feature-id"], *results.variables["column"]} - {"", *results.data.columns})
    require(not unknown, "data", f"lacks the columns {name_some(unknown)}")


def _require_model(results: FittedModel) -> None:
    require_rows("fit", results.fit, ["n-free-parameters"])
    require_rows("settings", results.settings, _MODEL_SETTINGS)
    require(results.link_verdict_column in ("", *results.links), "about", "has no valid link-verdict-column")
    n_rows = len(results.data)
    require(results.fit["n-samples"] == n_rows, "data", f"has {n_rows:,} rows, unlike n-samples in fit.tsv")
    for table, columns, known, where in [
        ("variables", ["column"], results.data.columns, "data"),
        ("paths", ["source", "target"], results.variables.index, "variables"),
        ("hypotheses", ["outcome"], results.variables.index, "variables"),
    ]:
        unknown = sorted(set(np.ravel(getattr(results, table)[columns])) - {"", *known})
        require(not unknown, table, f"names {name_some(unknown)}, which {file_name(where)} lacks")
    for table in ("hypotheses", "links"):
        named = results.settings[table] == list(getattr(results, table).index)
        require(named, table, "doesn't hold the rows that settings.tsv names")
