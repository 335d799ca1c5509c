"""The two answers in plain sentences: is there a difference at all, and where?"""

import pandas as pd

from q2_dbotu.reports import counted, listed
from q2_dbotu.reports.latent.findings import Findings
from q2_dbotu.stats.max_test import ALPHA

_MOST_LISTED = 5


def answers(findings: Findings) -> list[str]:
    if findings.tests.empty:
        return ["The model was fitted, and no hypothesis was tested. Its estimates are under Model."]
    paragraphs = _of_model(findings)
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
    described = [(test["label"], _effect(test, findings)) for test in tests]
    return [
        (label, f"{text}; adjusted {_p(test['p-adjusted'])}.")
        for (label, text), test in zip(described, tests, strict=True)
    ]


def key_figures(findings: Findings) -> list[tuple[str, str]]:
    results = findings.results
    n_lost = results.left_out["id"][results.left_out["kind"] == "sample"].nunique()
    return [
        ("Samples analysed", f"{len(results.data):,}"),
        ("Samples left out", f"{n_lost:,}"),
        ("Hypotheses", f"{len(findings.tests):,}"),
        ("Free parameters", f"{results.fit['n-free-parameters']:,}"),
    ]


def link_verdict(findings: Findings) -> str:
    results = findings.results
    if not results.link_verdict_column:
        return "These tests were not resampled, so they are only hints: in a small study their p-values are too small."
    missing = results.links.index[results.links[results.link_verdict_column] <= ALPHA]
    if missing.empty:
        return f"There is no evidence that the model lacks any of the {counted(len(results.links), 'link')} tested."
    advice = "If the strongest makes sense, add it to the model and fit again: the others may then vanish."
    return f"The data suggest {counted(len(missing), 'link')} that the model lacks. {advice}"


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


def _number(value: float, digits: int) -> str:
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 1000 else f"{rounded:g}"


def _p(value: float) -> str:
    return "p < 0.0001" if value < 1e-4 else f"p = {value:.{3 if 0.045 < value < 0.055 else 2}g}"
