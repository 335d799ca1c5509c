"""Results of compare-groups in format versions 1 and 2: their columns, and how they were computed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from q2_dbotu.common.wording import listed
from q2_dbotu.groups.effects import with_shown_effects
from q2_dbotu.latent import GroupComparison
from q2_dbotu.plugin.results.files import require, require_rows, typed
from q2_dbotu.plugin.results.old_models import FIRST_LAYOUT

_IN_BOTH = typed(
    (
        *("estimate", "se", "df", "lower", "upper", "statistic", "p-value", "p-bonferroni", "p-resampled"),
        *("p-resampled-error", "reporting-limit", "prevalence-level", "prevalence-reference"),
        *("share-level", "share-reference"),
    ),
    ("feature-id", "taxon", "comparison", "level", "reference", "detected-in"),
)
_IN_FIRST = FIRST_LAYOUT["hypotheses"] | typed(("pseudocount", "critical-value"))
_IN_SECOND = typed(
    (
        *("q-value", "presence-estimate", "presence-lower", "presence-upper", "n-detected", "n-samples"),
        *("n-detected-level", "n-samples-level", "n-detected-reference", "n-samples-reference"),
    ),
    ("evidence", "interaction-level", "interaction-reference"),
)
_IMPLIED_IN_FIRST: dict[str, Any] = {
    "method": "thinned-t",
    "control": "fwer",
    "interaction": None,
    "level": None,
    "within_subjects": [],
    "unanswered": [],
    "intervals": "simultaneous",
    "data_unit": "log2(1 + reads / pseudocount)",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelledComparison(GroupComparison):
    """A comparison of version 1, which also fitted a model with one latent variable. See `FittedModel`."""

    model: str
    parameters: pd.DataFrame
    paths: pd.DataFrame
    links: pd.DataFrame
    link_verdict_column: str


def layout(version: int) -> dict[str, dict[str, str]]:
    return FIRST_LAYOUT | {"hypotheses": _IN_BOTH | (_IN_FIRST if version == 1 else _IN_SECOND)}


def migrated(shared: dict[str, Any], of_model: dict[str, Any], version: int) -> GroupComparison:
    require_rows("settings", shared["settings"], ("subject", "n_resamples"))
    require_rows("fit", shared["fit"], ["n-subjects"])
    if version == 1:
        first = _from_first_version(ModelledComparison(**shared, **of_model))
        return replace(
            first, hypotheses=_with_effects(first.hypotheses), methods=(_normalisation(first), *_first_tests(first))
        )
    require_rows("settings", shared["settings"], ("control", "by_total_reads", "within_subjects", "unanswered"))
    second = GroupComparison(**shared)
    return replace(
        second, hypotheses=_with_effects(second.hypotheses), methods=(_normalisation(second), *_second_tests(second))
    )


def _with_effects(tests: pd.DataFrame) -> pd.DataFrame:
    overall = dict.fromkeys(("overall-estimate", "overall-lower", "overall-upper"), np.nan)
    return with_shown_effects(tests.assign(**overall))


def _from_first_version(results: ModelledComparison) -> ModelledComparison:
    n_rows, tests = len(results.data), results.hypotheses
    require(n_rows == results.fit["n-subjects"], "data", f"has {n_rows:,} rows, unlike n-subjects in fit.tsv")
    by_shares = results.settings.get("denominator") == "total-reads"
    derived = {  # the earliest results lack these
        "levels": list(dict.fromkeys(tests[["reference", "level"]].to_numpy().ravel())),
        "by_total_reads": list(tests["comparison"].unique()) if by_shares else [],
    }
    return replace(
        results,
        hypotheses=tests.assign(**{name: "" if kind == "text" else np.nan for name, kind in _IN_SECOND.items()}),
        global_tests=results.global_tests.assign(**{"variation-explained": np.nan}),
        settings=derived | results.settings | _IMPLIED_IN_FIRST,
    )


def _normalisation(results: GroupComparison) -> str:
    by_shares = results.settings["by_total_reads"]
    divisor = "a robust mean of the prevalent features" + (
        f" (total reads in {listed(by_shares)})" if by_shares else ""
    )
    if len(by_shares) == results.hypotheses["comparison"].nunique():
        divisor = "total reads"
    return f"Counts were normalised by {divisor}, and differences in depth were removed by binomial thinning."


def _first_tests(results: GroupComparison) -> Iterator[str]:
    n_resamples, subject = results.settings["n_resamples"], results.settings["subject"]
    null = (
        f"from {n_resamples:,} permutations [@freedman1983]"
        if n_resamples
        else "under a model with one latent variable"
    )
    yield "Samples were treated as independent." if subject is None else f"Samples were grouped by {subject}."
    yield (
        "The t statistics of log2(1 + count / pseudocount), averaged over all thinnings, were adjusted by the "
        f"single-step max-test [@hothorn2008], {null}."
    )
    yield "Fold changes and their simultaneous 95% intervals were obtained by inverting this test."


def _second_tests(results: GroupComparison) -> Iterator[str]:
    settings, n_resamples = results.settings, results.settings["n_resamples"]
    if len(settings["unanswered"]) < results.hypotheses["comparison"].nunique():
        yield (
            "Each feature's presence had a logistic score test, and its log abundance where present a moderated t "
            "test. An approximate Bayes factor [@wakefield2009] joined the two."
        )
        if settings["subject"] is not None:
            yield f"Subjects (column {settings['subject']}) had random intercepts, and were the unit of replication."
        rule = "the step-down max-test [@westfall1993]" if n_resamples else "Bonferroni's rule"
        control = f"family-wise error rate was controlled by {rule}"
        if settings["control"] == "fdr":
            control = "false discovery rate was controlled in two stages [@benjamini2006]"
        yield f"The {control}, with {f'{n_resamples:,} permutations' if n_resamples else 'large-sample p-values'}."
        if n_resamples and settings["within_subjects"]:
            yield f"In {listed(settings['within_subjects'])}, the permutations flipped signs within subjects."
    if settings["unanswered"]:
        yield f"Too few subjects were left to test {listed(settings['unanswered'])}."
    yield "Fold changes where present came from a truncated Poisson-lognormal model. All 95% intervals are pointwise."
