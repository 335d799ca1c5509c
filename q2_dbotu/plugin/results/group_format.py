"""What saved results of compare-groups must hold, in each version of the format."""

from dataclasses import replace

import numpy as np

from q2_dbotu.common.messages import name_some
from q2_dbotu.common.results import FIRST_METHOD, LatentModelResults, Setting
from q2_dbotu.plugin.results.layout import FIRST_VERSION, Columns, require, require_rows

_SIDES = ("prevalence-level", "prevalence-reference", "share-level", "share-reference")
_NAMES = ("feature-id", "taxon", "comparison", "level", "reference", "detected-in")
_FIRST_HYPOTHESES = Columns(
    (*FIRST_VERSION["hypotheses"].numbers, *_SIDES, "pseudocount", "reporting-limit", "critical-value"),
    (*FIRST_VERSION["hypotheses"].texts, *_NAMES),
)
_ADDED = Columns(
    (
        *("q-value", "presence-estimate", "presence-lower", "presence-upper", "n-detected", "n-samples"),
        *("n-detected-level", "n-samples-level", "n-detected-reference", "n-samples-reference"),
    ),
    ("evidence", "interaction-level", "interaction-reference"),
)
_SECOND_HYPOTHESES = Columns(
    (
        *("estimate", "se", "df", "lower", "upper", "statistic", "p-value", "p-bonferroni"),
        *("p-resampled", "p-resampled-error", "reporting-limit", *_SIDES, *_ADDED.numbers),
    ),
    (*_NAMES, *_ADDED.texts),
)
_SETTINGS = (
    *("group", "reference", "levels", "comparisons", "covariates", "subject", "features", "by_total_reads"),
    *("min_prevalence", "sampling_depth", "n_resamples", "random_seed"),
)
_ADDED_SETTINGS: dict[str, Setting] = {
    "method": FIRST_METHOD,
    "control": "fwer",
    "interaction": None,
    "level": None,
    "within_subjects": [],
    "unanswered": [],
}
_FIGURES = ("n-subjects", "n-samples", "n-samples-in-table", "n-features-in-table", "share-of-reads-tested")
_VERDICTS = ("p-resampled", "p-bonferroni", "q-value", "p-max")


def required_columns(version: int) -> dict[str, Columns]:
    return FIRST_VERSION | {"hypotheses": _FIRST_HYPOTHESES if version == 1 else _SECOND_HYPOTHESES}


def checked(results: LatentModelResults, version: int) -> LatentModelResults:
    """Return the results as this release gives them, or raise ValueError if their files disagree."""
    require_rows("fit", results.fit, _FIGURES)
    if version == 1:
        results = _migrated(results)
    require_rows("settings", results.settings, (*_SETTINGS, *_ADDED_SETTINGS))
    tests, verdict = results.hypotheses, results.verdict_column
    require(verdict in _VERDICTS and verdict in tests, "about", f"needs a verdict-column among {name_some(_VERDICTS)}")
    require("recommended" in results.global_tests.index, "global_tests", "lacks the recommended test")
    require(len(tests) > 0, "hypotheses", "has no rows")
    unknown = sorted({*tests["feature-id"], *results.variables["column"]} - {"", *results.data.columns})
    require(not unknown, "data", f"lacks the columns {name_some(unknown)}")
    return results


def _migrated(results: LatentModelResults) -> LatentModelResults:
    """Keep every number of version 1, and leave empty what it didn't compute."""
    n_rows = len(results.data)
    require(n_rows == results.fit["n-subjects"], "data", f"has {n_rows:,} rows, unlike n-subjects in fit.tsv")
    require(results.link_verdict_column is not None, "about", "has no link-verdict-column")
    added = dict.fromkeys(_ADDED.numbers, np.nan) | dict.fromkeys(_ADDED.texts, "")
    tests = results.hypotheses
    derived: dict[str, Setting] = {  # the earliest results lack these
        "levels": list(dict.fromkeys(tests[["reference", "level"]].to_numpy().ravel())),
        "by_total_reads": list(tests["comparison"].unique())
        if results.settings.get("denominator") == "total-reads"
        else [],
    }
    return replace(
        results,
        hypotheses=tests.assign(**added),
        global_tests=results.global_tests.assign(**{"variation-explained": np.nan}),
        settings=derived | results.settings | _ADDED_SETTINGS,
    )
