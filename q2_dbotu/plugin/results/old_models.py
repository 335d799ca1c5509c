"""Results of fit-latent-model in format versions 1 and 2: their columns, and how they were computed."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from q2_dbotu.common.messages import name_some
from q2_dbotu.common.wording import counted
from q2_dbotu.latent import FittedModel
from q2_dbotu.models.fit.measures import MEASURES
from q2_dbotu.plugin.results.files import require, require_rows, typed

_P_VALUES = ("statistic", "p-value", "p-max", "p-resampled", "p-max-error", "p-resampled-error")
FIRST_LAYOUT = {
    "parameters": typed(("estimate", "se", "df")),
    "hypotheses": typed(
        ("estimate", "se", "df", *_P_VALUES, "p-bonferroni", "lower", "upper"), ("outcome", "predictor")
    ),
    "global_tests": typed(("statistic", "df1", "df2", "p-value", "p-error"), ("method",)),
    "links": typed(_P_VALUES),
    "variables": typed(texts=("role", "column", "level", "reference")),
    "paths": typed(("estimate", "standardized"), ("kind", "source", "target", "status", "origin", "label")),
    "resampling": {"method": "text", "resamples": "integer", "failed": "integer"},
    "left_out": typed(texts=("kind", "id", "reason")),
}
_ADDED_IN_SECOND = {
    "hypotheses": typed(("robust-statistic", "analytic-lower", "analytic-upper")),
    "variables": typed(texts=("term",)),
}
_SOURCES = {"Freedman-Lane permutation": "freedman1983", "Bollen-Stine bootstrap": "bollen1992"}


def layout(version: int) -> dict[str, dict[str, str]]:
    added = _ADDED_IN_SECOND if version == 2 else {}
    return {name: types | added.get(name, {}) for name, types in FIRST_LAYOUT.items()}


def migrated(shared: dict[str, Any], of_model: dict[str, Any], version: int) -> FittedModel:
    results = FittedModel(**shared, **of_model)
    if version == 1:
        results = _from_first_version(results)
    require_rows("settings", results.settings, ("subject", "correction"))
    fit = results.fit | {name: np.nan for name in MEASURES if name not in results.fit}
    return replace(results, fit=fit, methods=tuple(_methods(results)))


def _from_first_version(results: FittedModel) -> FittedModel:
    """That version had independent, complete samples, no interactions, and analytic intervals."""
    require_rows("fit", results.fit, ["n-subjects"])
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


def _methods(results: FittedModel) -> Iterator[str]:
    tests, is_corrected = results.hypotheses, results.settings["correction"]
    if results.settings["subject"]:
        yield f"Standard errors were cluster-robust{', by the CR2 formula [@bell2002]' if is_corrected else ''}."
    elif is_corrected:
        yield "Variances and degrees of freedom were corrected for small-sample bias [@ozenne2020; @wei1998]."
    if not is_corrected:
        yield "No small-sample correction was applied."
    if len(tests):
        how = _resampled(results, "hypotheses") if results.verdict_column == "p-resampled" else ""
        yield f"The single-step max-test [@hothorn2008] adjusted for {counted(len(tests), 'effect')}{how}."
        source = "the analytic max-test" if tests["lower"].equals(tests["analytic-lower"]) else "the same test"
        yield f"Simultaneous 95% intervals came from {source}."
        yield f"The global test was: {results.global_tests['method']['recommended']}."
    if len(results.links):
        yield f"Score tests checked {counted(len(results.links), 'missing link')}{_resampled(results, 'links')}."


def _resampled(results: FittedModel, table: str) -> str:
    for method, n_resamples, _ in results.resampling[results.resampling.index == table].to_numpy():
        return f", with {n_resamples:,} resamples by {method} [@{_SOURCES.get(method, 'kline2012')}]"
    return ""
