"""The two answers in plain sentences: is there a difference at all, and where?"""

from typing import Any

import numpy as np
import pandas as pd

from q2_dbotu.reports import counted, listed
from q2_dbotu.reports.groups.findings import Findings
from q2_dbotu.stats.max_test import ALPHA

_MOST_LISTED = 5


def answers(findings: Findings) -> list[str]:
    if findings.tests.empty:
        return ["The model was fitted, and no hypothesis was tested. Its estimates are under Model."]
    paragraphs = _of_groups(findings) if findings.compares_groups else _of_model(findings)
    errors = findings.tests[f"{findings.results.verdict_column}-error"]
    if findings.resampled and (near := ((findings.tests["p-adjusted"] - ALPHA).abs() < errors).sum()):
        paragraphs[-1] += (
            f" Another seed could change the verdict on {counted(near, 'test')} near p = {ALPHA}; more resamples would "
            "settle that."
        )
    if not findings.results.settings.get("subject"):
        paragraphs[0] += " The samples were taken as independent, each from a different subject."
    if len(findings.found) > _MOST_LISTED:
        paragraphs[-1] += f" The strongest {_MOST_LISTED} findings are:"
    return paragraphs


def strongest_findings(findings: Findings) -> list[tuple[str, str]]:
    """Return the label of each of the first findings, and what was found."""
    tests = [test for _, test in findings.found.head(_MOST_LISTED).iterrows()]
    if findings.compares_groups:
        described = [(findings.labels[test["feature-id"]], _fold_change(test)) for test in tests]
    else:
        described = [(test["label"], _effect(test, findings)) for test in tests]
    return [
        (label, f"{text}; adjusted {_p(test['p-adjusted'])}.")
        for (label, text), test in zip(described, tests, strict=True)
    ]


def key_figures(findings: Findings) -> list[tuple[str, str]]:
    results = findings.results
    n_lost = results.left_out["id"][results.left_out["kind"] == "sample"].nunique()
    if not findings.compares_groups:
        return [
            ("Samples analysed", f"{len(results.data):,}"),
            ("Samples left out", f"{n_lost:,}"),
            ("Hypotheses", f"{len(findings.tests):,}"),
            ("Free parameters", f"{results.fit['n-free-parameters']:,}"),
        ]
    fit = results.fit
    return [
        ("Samples analysed", f"{fit['n-samples']:,} of {fit['n-samples-in-table']:,}"),
        ("Features tested", f"{findings.tests['feature-id'].nunique():,} of {fit['n-features-in-table']:,}"),
        ("Their share of reads", f"{fit['share-of-reads-tested']:.0%}"),
        ("Sampling depth", f"{results.settings['sampling_depth']:,}"),
    ]


def group_sizes(findings: Findings) -> str:
    """Return "Control (39 samples) and Patient (48 samples)"."""
    settings = findings.results.settings
    sizes = findings.results.data[settings["group"]].value_counts()
    levels = dict.fromkeys(findings.results.hypotheses[["reference", "level"]].to_numpy().ravel())
    return listed([f"{level} ({counted(sizes[level], findings.group_unit)})" for level in levels])


def link_verdict(findings: Findings) -> str:
    results = findings.results
    if not results.link_verdict_column:
        return "These tests were not resampled, so they are only hints: in a small study their p-values are too small."
    missing = results.links.index[results.links[results.link_verdict_column] <= ALPHA]
    if missing.empty:
        return f"There is no evidence that the model lacks any of the {counted(len(results.links), 'link')} tested."
    advice = (
        "Those features vary together more than one latent variable explains, which the permutation test allows for."
        if findings.compares_groups
        else "If the strongest makes sense, add it to the model and fit again: the others may then vanish."
    )
    return f"The data suggest {counted(len(missing), 'link')} that the model lacks. {advice}"


def _of_groups(findings: Findings) -> list[str]:
    settings: dict[str, Any] = findings.results.settings
    tests, found = findings.tests, findings.found
    p = _p(findings.results.global_tests.loc["recommended", "p-value"])
    headline = f"The groups differ ({p})" if len(found) else f"There is no evidence that the groups differ ({p})"
    if settings["denominator"] == "total-reads":
        headline += ", in shares of all reads: they have too few features in common to anchor the comparison"
    elif settings["denominator"] == "mixed":
        headline += ", partly in shares of all reads: some groups have too few features in common to anchor on"
    n_features = tests["feature-id"].nunique()
    if found.empty:
        where = (
            f"None of the {counted(n_features, 'feature')} tested stands out from chance. That doesn't show the groups "
            "to be alike: the intervals below say how large a difference could have been missed."
        )
    else:
        n_found = found["feature-id"].nunique()
        where = (
            f"Of the {counted(n_features, 'feature')} tested, {n_found:,} {'differs' if n_found == 1 else 'differ'}, "
            f"by a test that has at most a {ALPHA:.0%} chance of any false finding."
        )
        if tests["comparison"].nunique() > 1:
            counts = found["comparison"].value_counts()
            where += f" By comparison: {listed([f'{count:,} in {name}' for name, count in counts.items()])}."
    adjusted = f", adjusted for {listed(settings['covariates'])}" if settings["covariates"] else ""
    against = ""
    if tests["comparison"].nunique() > 1:
        against = ", in all pairs" if settings["comparisons"] == "all-pairs" else f", against {settings['reference']}"
    return [f"{headline}. The comparison is of {group_sizes(findings)}{against}{adjusted}.", where]


def _of_model(findings: Findings) -> list[str]:
    overall, n_found = findings.results.global_tests.loc["recommended"], len(findings.found)
    evidence = "There is evidence" if overall["p-value"] <= ALPHA else "There is no evidence"
    if len(findings.tests) == 1:
        test = findings.tests.iloc[0]
        return [
            f"{evidence} of the effect tested, {test['label']} ({_p(overall['p-value'])}).",
            f"In these data, {_effect(test, findings)}.",
        ]
    where = (
        f"Taken singly, {n_found:,} of them {'stands' if n_found == 1 else 'stand'} out, by a test that has at most a "
        f"{ALPHA:.0%} chance of any false finding."
        if n_found
        else "No single effect stands out from chance, once the number of tests is allowed for. The intervals below "
        "say how large an effect could have been missed."
    )
    p = f"{_p(overall['p-value'])}; {overall['method']}"
    which = "at least one" if overall["p-value"] <= ALPHA else "any"
    headline = f"{evidence} of {which} of the {len(findings.tests):,} effects tested ({p})."
    if (findings.tests["predictor"] != "").all():
        columns = findings.results.variables["column"]
        predictors = sorted({columns[name] or name for name in findings.tests["predictor"]}, key=str.casefold)
        headline += f" The effects tested are those of {listed(predictors)}."
    if abs(overall["p-value"] - ALPHA) < overall["p-error"]:
        headline += " Another seed could change this verdict."
    return [headline, where]


def _fold_change(test: pd.Series) -> str:
    sides, (estimate, lower, upper) = ["level", "reference"], test[["estimate", "lower", "upper"]]
    if test["statistic"] < 0:
        sides, estimate, lower, upper = sides[::-1], -estimate, -upper, -lower
    higher, other = test[sides]
    prevalences = [_percent(test[f"prevalence-{side}"]) for side in sides]
    if test["detected-in"] == f"{higher} only":
        return f"detected in {prevalences[0]} of the samples of {higher}, and in none of {other}"
    shares = [f"{_number(100 * test[f'share-{side}'], 2)}%" for side in sides]
    seen = f"found in {listed(prevalences)} of their samples, with on average {listed(shares)} of the reads"
    if np.isnan(estimate):
        return f"higher in {higher} than in {other}, by a factor that can't be estimated; {seen}"
    interval = f"{_fold(lower)} or more" if np.isinf(upper) else f"{_fold(lower)} to {_fold(upper)}"
    return f"{_fold(estimate)} times as abundant in {higher} as in {other} (95% interval {interval}); {seen}"


def _effect(test: pd.Series, findings: Findings) -> str:
    estimate, lower, upper = (_number(test[column], 3) for column in ("estimate", "lower", "upper"))
    if not test["predictor"]:
        return f"the estimate is {estimate} (95% interval {lower} to {upper})"
    size, way = estimate.removeprefix("-"), "higher" if test["estimate"] >= 0 else "lower"
    level = findings.results.variables.loc[test["predictor"], "level"]
    where = f"in {level} than in {_baseline(test, findings)}" if level else f"for each unit of {test['predictor']}"
    return f"{test['outcome']} is {size} {way} {where} (95% interval of the effect: {lower} to {upper})"


def _baseline(test: pd.Series, findings: Findings) -> str:
    """Name the reference level, and with it any levels that the model gives no effect on this outcome."""
    variables, paths = findings.results.variables, findings.results.paths
    column, reference = variables.loc[test["predictor"], ["column", "reference"]]
    modelled = paths["source"][(paths["kind"] == "regression") & (paths["target"] == test["outcome"])]
    pooled = variables["level"][(variables["column"] == column) & ~variables.index.isin(modelled)]
    return f"{listed([reference, *pooled])} together" if len(pooled) else reference


def _fold(log2: float) -> str:
    return _number(2**log2, 3 if log2 < 0.5 else 2)


def _percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"


def _number(value: float, digits: int) -> str:
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 1000 else f"{rounded:g}"


def _p(value: float) -> str:
    return "p < 0.0001" if value < 1e-4 else f"p = {value:.{3 if 0.045 < value < 0.055 else 2}g}"
