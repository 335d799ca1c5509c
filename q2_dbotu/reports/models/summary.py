"""The answers in plain sentences: what does each predictor do, and does the model fit?"""

import numpy as np
import pandas as pd

from q2_dbotu.models import FittedModel
from q2_dbotu.reports import counted, listed, number
from q2_dbotu.reports.models.findings import Findings
from q2_dbotu.stats.max_test import ALPHA

_MOST_LISTED = 5
_CLOSE_CFI, _CLOSE_SRMR = 0.95, 0.08  # Hu and Bentler's (1999) conventions


def answers(findings: Findings) -> list[str]:
    tests = findings.tests
    if tests.empty:
        return ["The model was fitted, and no hypothesis was tested. Its estimates are under Model."]
    if len(tests) == 1:
        test = tests.iloc[0]
        evidence = "There is evidence" if test["found"] else "There is no evidence"
        return [
            f"{evidence} of the effect tested, {test['label']} ({_p(test['p-adjusted'])}).{_doubt(findings)}",
            f"In these data, {_effect(test, findings.results)}.",
        ]
    found_first = sorted(findings.by_term.items(), key=lambda each: not each[1]["found"].any())
    headline = " ".join(_of_term(term, rows) for term, rows in found_first)
    closing = (
        f"These p-values are adjusted for the {len(tests):,} tests, so that the chance of any false finding is at most "
        f"{ALPHA:.0%}.{_doubt(findings)} {_overall(findings)}"
    )
    if findings.found.empty:
        closing += " The intervals below say how large an effect could have been missed."
    elif len(findings.found) > _MOST_LISTED:
        closing += f" The strongest {_MOST_LISTED} findings are:"
    return [headline, closing]


def strongest_findings(findings: Findings) -> list[tuple[str, str]]:
    """Return the name of each of the first findings, and what was found. A sole test is in the answers already."""
    tests = findings.found.head(_MOST_LISTED if len(findings.tests) > 1 else 0)
    return [
        (test["label"], f"{_effect(test, findings.results)}; adjusted {_p(test['p-adjusted'])}.")
        for _, test in tests.iterrows()
    ]


def on_samples(results: FittedModel) -> str:
    subject, n_samples = results.settings["subject"], len(results.data)
    sentences = [
        f"The {n_samples:,} samples come from {results.fit['n-subjects']:,} subjects ({subject})."
        if subject
        else f"The {n_samples:,} samples were taken as independent."
    ]
    if n_incomplete := results.data.isna().any(axis=1).sum():
        sentences.append(f"Those with missing outcomes ({n_incomplete:,}) count with the values that they have.")
    if n_lost := (results.left_out["kind"] == "sample").sum():
        sentences.append(f"Choices and exclusions lists the {counted(n_lost, 'sample')} left out, and why.")
    return " ".join(sentences)


def on_fit(results: FittedModel) -> str:
    """There is no sentence without measures of fit."""
    fit = results.fit
    if np.isnan(fit["df"]):
        return ""
    if not fit["df"]:
        return "The model leaves no relation among its variables out, so it has no fit to check."
    if np.isnan(fit["chi2"]):
        return "There are too few complete samples, for this many outcomes, to check the model's fit."
    figures = f"CFI {fit['cfi']:.2f}, RMSEA {fit['rmsea']:.2f}, SRMR {fit['srmr']:.2f}"
    if not np.isnan(fit["p-corrected"]):
        figures = f"χ² test of fit, corrected for the sample's size: {_p(fit['p-corrected'])}; {figures}"
    if fit["p-corrected"] > ALPHA:
        return f"The data don't contradict the model ({figures})."
    if fit["cfi"] >= _CLOSE_CFI and fit["srmr"] <= _CLOSE_SRMR:
        return f"The model fits the data closely, if not exactly ({figures})."
    return f"The model misses part of how the variables go together ({figures}). Score tests can say what it lacks."


def key_figures(findings: Findings) -> list[tuple[str, str]]:
    results = findings.results
    return [
        ("Samples analysed", f"{len(results.data):,}"),
        ("Samples left out", f"{(results.left_out['kind'] == 'sample').sum():,}"),
        ("Hypotheses", f"{len(findings.tests):,}"),
        ("Free parameters", f"{results.fit['n-free-parameters']:,}"),
    ]


def fit_figures(results: FittedModel) -> list[tuple[str, str]]:
    formats = {
        "chi2": ("χ²", ",.1f"),
        "df": ("Degrees of freedom", ",.0f"),
        "p-value": ("p, uncorrected", ".2g"),
        **{name: (name.upper(), ".3f") for name in ("cfi", "tli", "rmsea", "srmr")},
        **{name: (name.upper(), ",.1f") for name in ("aic", "bic")},
    }
    fit = results.fit
    # A model that leaves nothing out has a CFI of 1 whatever the data.
    shown = [name for name in (formats if fit["df"] else ("aic", "bic")) if not np.isnan(fit[name])]
    return [(formats[name][0], format(fit[name], formats[name][1])) for name in shown]


def link_verdict(results: FittedModel) -> str:
    if not results.link_verdict_column:
        return "These tests were not resampled, so they are only hints: in a small study their p-values are too small."
    missing = results.links.index[results.links[results.link_verdict_column] <= ALPHA]
    if missing.empty:
        return f"There is no evidence that the model lacks any of the {counted(len(results.links), 'link')} tested."
    return (
        f"The data suggest {counted(len(missing), 'link')} that the model lacks. If the strongest makes sense, add it "
        "to the model and fit again: the others may then vanish."
    )


def _of_term(term: str, tests: pd.DataFrame) -> str:
    found = tests[tests["found"]]
    p = f"{'smallest ' if len(tests) > 1 else ''}adjusted {_p(tests['p-adjusted'].min())}"
    if not term:
        if found.empty:
            return f"There is no evidence that {_some(tests.index, 'or')} differs from zero ({p})."
        others = f", and none for {_some(tests.index[~tests['found']], 'or')}" if len(found) < len(tests) else ""
        verb = "differs" if len(found) == 1 else "differ"
        return f"There is evidence that {_some(found.index, 'and')} {verb} from zero ({p}){others}."
    outcomes, affected = tests["outcome"].unique(), found["outcome"].unique()
    among = f"of the {len(outcomes):,} outcomes tested"
    if found.empty:
        which = f"any {among}" if len(outcomes) > 1 else outcomes[0]
        return f"There is no evidence of an effect of {term} on {which} ({p})."
    count = f"{len(affected) if len(affected) < len(outcomes) else 'each'} {among}: " if len(outcomes) > 1 else ""
    return f"There is evidence of an effect of {term} on {count}{_some(affected, 'and')} ({p})."


def _overall(findings: Findings) -> str:
    p_value, error = findings.results.global_tests.loc["recommended", ["p-value", "p-error"]]
    terms = list(findings.by_term)
    which = f"the effects of {terms[0]}" if len(terms) == 1 and terms[0] else "all effects of all predictors"
    verdict = "finds that some are real" if p_value <= ALPHA else "finds no evidence of any"
    doubt = ", which another seed could change" if abs(p_value - ALPHA) < error else ""
    return f"A test of {which} at once {verdict} ({_p(p_value)}{doubt})."


def _doubt(findings: Findings) -> str:
    near = ((findings.tests["p-adjusted"] - ALPHA).abs() < findings.tests["p-resampled-error"]).sum()
    if not (findings.resampled and near):
        return ""
    return f" Another seed could change the verdict on {counted(near, 'test')}; more resamples would settle that."


def _effect(test: pd.Series, results: FittedModel) -> str:
    estimate, lower, upper = (number(test[column]) for column in ("estimate", "lower", "upper"))
    if not test["predictor"]:
        return f"the estimate is {estimate} (95% interval {lower} to {upper})"
    role, column, level = results.variables.loc[test["predictor"], ["role", "column", "level"]]
    if role == "covariate" and not column:
        return f"each predictor changes the other's effect by {estimate} (95% interval {lower} to {upper})"
    size, way = estimate.removeprefix("-"), "higher" if test["estimate"] >= 0 else "lower"
    where = f"in {level} than in {_baseline(test, results)}" if level else f"for each unit of {test['predictor']}"
    if others := _moderators(test, results):
        where += f", with {listed(others)} at zero or the reference level"
    return f"{test['outcome']} is {size} {way} {where} (95% interval of the effect: {lower} to {upper})"


def _predictors(outcome: str, results: FittedModel) -> pd.DataFrame:
    paths = results.paths
    return results.variables.loc[paths["source"][(paths["kind"] == "regression") & (paths["target"] == outcome)]]


def _moderators(test: pd.Series, results: FittedModel) -> list[str]:
    interactions = _predictors(test["outcome"], results).query("role == 'covariate' and column == ''")["term"]
    shared = [names for term in interactions if test["term"] in (names := term.split(":"))]
    return list(dict.fromkeys(name for names in shared for name in names if name != test["term"]))


def _baseline(test: pd.Series, results: FittedModel) -> str:
    """Name the reference level, and with it any levels that the model gives no effect on this outcome."""
    variables = results.variables
    column, reference = variables.loc[test["predictor"], ["column", "reference"]]
    pooled = variables["level"][variables["column"] == column].drop(
        _predictors(test["outcome"], results).index, errors="ignore"
    )
    return f"{listed([reference, *pooled])} together" if len(pooled) else reference


def _some(names: pd.Index | np.ndarray, conjunction: str) -> str:
    *first, last = (
        [*names[:_MOST_LISTED], f"{len(names) - _MOST_LISTED:,} more"] if len(names) > _MOST_LISTED else names
    )
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def _p(value: float) -> str:
    return "p < 0.0001" if value < 1e-4 else f"p = {value:.{3 if 0.045 < value < 0.055 else 2}g}"
