"""The two answers in plain sentences: does the community change, and which features do?"""

from decimal import ROUND_HALF_UP, Context

import numpy as np
import pandas as pd

from q2_dbotu.reports import counted, listed
from q2_dbotu.reports.groups.findings import Effect, Findings
from q2_dbotu.stats.max_test import ALPHA
from q2_dbotu.study.names import names_subjects

_MOST_LISTED = 5
_THREE_DIGITS = Context(3, ROUND_HALF_UP)  # as the tables round


def answers(findings: Findings) -> list[str]:
    if not findings.is_answered:
        return [
            f"This study has too few subjects to answer, so nothing was tested. {_design(findings)}",
            "Four subjects in each group, or six that are each seen in both, would be enough for a test. The effects "
            "below only describe these samples.",
        ]
    return [f"{_headline(findings)} {_design(findings)}", _where(findings)]


def strongest_findings(findings: Findings) -> list[tuple[str, str]]:
    """Return the label of each of the first findings, and what was found."""
    return [(test["label"], _finding(test, findings)) for _, test in findings.found.head(_MOST_LISTED).iterrows()]


def menu(findings: Findings) -> list[str]:
    n_found = findings.found["comparison"].value_counts()
    return [
        f"{name} (too few subjects)" if name in findings.unanswered else f"{name} ({n_found.get(name, 0):,} found)"
        for name in findings.comparisons
    ]


def key_figures(findings: Findings) -> list[tuple[str, str]]:
    fit, use = findings.results.fit, "tested" if findings.is_answered else "described"
    return [
        ("Samples analysed", f"{fit['n-samples']:,} of {fit['n-samples-in-table']:,}"),
        (f"Features {use}", f"{findings.tests['feature-id'].nunique():,} of {fit['n-features-in-table']:,}"),
        ("Their share of reads", f"{fit['share-of-reads-tested']:.1%}"),
        ("Fewest reads in a sample", f"{findings.settings['sampling_depth']:,}"),
    ]


def question(findings: Findings) -> str:
    """Return what was tested, as "the difference by group between Control (39 samples) and Patient (48 samples)"."""
    settings = findings.settings
    text = f"the slope with {settings['group']}"
    if settings["levels"]:
        unit = "sample" if len(findings.results.data) == findings.results.fit["n-samples"] else "subject"
        sizes = findings.results.data[findings.column("group")].value_counts()
        groups = [f"{level} ({counted(sizes[level], unit)})" for level in settings["levels"] if level in sizes]
        text = f"the difference by {settings['group']} between {listed(groups)}"
        if len(groups) > 2:
            text += ", in all pairs" if settings["comparisons"] == "all-pairs" else f", against {settings['reference']}"
    if settings["interaction"] is not None:
        text = f"how {settings['interaction']} changes {text}"
    return text + (f", adjusted for {listed(settings['covariates'])}" if settings["covariates"] else "")


def number(value: float) -> str:
    """Print a number as the tables do."""
    if np.isinf(value):
        return "∞" if value > 0 else "-∞"
    if 0 < abs(value) < 1e-4:
        return f"{value:.1e}".replace("e-0", "e-")
    return (
        f"{value:,.0f}" if abs(value) >= 1000 else f"{_THREE_DIGITS.create_decimal(repr(float(value))).normalize():,f}"
    )


def _headline(findings: Findings) -> str:
    settings, overall = findings.settings, findings.results.global_tests.loc["recommended"]
    claim = "the groups differ" if settings["levels"] else f"the community changes with {settings['group']}"
    if settings["interaction"] is not None:
        claim = f"the effect of {settings['group']} changes with {settings['interaction']}"
    p = f"p = {number(overall['p-value'])}"
    if overall["p-value"] <= ALPHA:
        text = f"{claim[0].upper()}{claim[1:]} ({p})"
    elif len(findings.found):
        text = f"The test of the whole community falls short of showing that {claim} ({p}), but single features do"
    else:
        text = f"There is no evidence that {claim} ({p})"
    if by_shares := settings["by_total_reads"]:
        text += f", {'' if len(by_shares) == len(findings.comparisons) else 'partly '}in shares of all reads"
    if np.isnan(explained := overall["variation-explained"]):
        return f"{text}."
    term = settings["group"] if settings["interaction"] is None else "the interaction"
    return f"{text}. Of the variation in log abundances, {term} explains {number(100 * explained)}%."


def _design(findings: Findings) -> str:
    subject, fit = findings.settings["subject"], findings.results.fit
    units = "The samples were taken as independent."
    if any(map(names_subjects, findings.settings["covariates"])):
        units = "The conclusions are about these subjects alone."
    if subject is not None:
        units = f"The unit of replication is the subject, named by {subject}."
    n_lost = int(fit["n-samples-in-table"] - fit["n-samples"])
    lost = f" {counted(n_lost, 'sample')} of {fit['n-samples-in-table']:,} could not be used." if n_lost else ""
    return f"The question is {question(findings)}. {units}{lost}"


def _where(findings: Findings) -> str:
    tests, found = findings.tests, findings.found
    tested = counted(tests["feature-id"].nunique(), "feature")
    rates = {
        "q-value": f"at a false discovery rate of {ALPHA:.0%}",
        "family": f"with at most a {ALPHA:.0%} chance of any false finding (family-wise error rate)",
    }
    rate = rates["q-value" if findings.controls_fdr else "family"]
    n_found = found["feature-id"].nunique()
    text = f"Of the {tested} tested, {n_found:,} {'stands' if n_found == 1 else 'stand'} out {rate}."
    if not n_found:
        text = (
            f"None of the {tested} tested stands out {rate}. That doesn't show them to be unchanged: the intervals "
            "below say how large a change could have been missed."
        )
    elif len(findings.comparisons) > 1:
        counts = found["comparison"].value_counts()
        more = ["more in the menu below"] if len(counts) > _MOST_LISTED else []
        most = [f"{count:,} in {name}" for name, count in counts.head(_MOST_LISTED).items()]
        text += f" They make {counted(len(found), 'finding')}: {listed([*most, *more])}."
    n_by_fdr = tests["feature-id"][tests["q-value"] <= ALPHA].nunique()
    if not findings.controls_fdr and n_by_fdr > n_found:
        text += f" The count {rates['q-value']} is {n_by_fdr:,}."
    is_near = (tests["p-adjusted"] - ALPHA).abs() < tests["p-resampled-error"]
    if findings.results.verdict_column == "p-resampled" and is_near.any():
        text += f" Another seed could move {counted(is_near.sum(), 'test')} across p = {ALPHA}."
        text += " More resamples would settle that."
    return text + (f" The strongest {_MOST_LISTED} are:" if len(found) > _MOST_LISTED else "")


def _finding(test: pd.Series, findings: Findings) -> str:
    direction = test["direction"]
    if findings.shows_ratios:
        direction += f" than in {test['reference']}"
    elif len(findings.comparisons) > 1:
        direction += f", for {test['comparison']}"
    parts = [f"{direction} ({findings.p_name} = {number(test['p-adjusted'])})."]
    is_clear = False
    if test["evidence"] != "presence":
        parts.append(_effect(test, findings, findings.abundance, " where present" if findings.has_presence else ""))
        is_clear |= test["lower"] * test["upper"] > 0
    if test["evidence"] in ("presence", "both"):
        parts.append(_effect(test, findings, findings.presence, " of presence"))
        is_clear |= test["presence-lower"] * test["presence-upper"] > 0
    if not is_clear:
        parts.append("The test shows a change, but these intervals are too wide to show its size.")
    if findings.shows_ratios and findings.has_sightings:
        sides = [f"{_sightings(test, f'-{side}')} samples of {test[side]}" for side in ("level", "reference")]
        parts.append(f"Found in {listed(sides)}.")
    elif findings.has_sightings:
        parts.append(f"Found in {_sightings(test, '')} samples.")
    elif test["detected-in"] != "both groups":
        parts.append(f"Found in {test['detected-in']}.")
    return " ".join(filter(None, parts))


def _sightings(test: pd.Series, side: str) -> str:
    return f"{test[f'n-detected{side}']:,.0f} of {test[f'n-samples{side}']:,.0f}"


def _effect(test: pd.Series, findings: Findings, effect: Effect, where: str) -> str:
    if np.isnan(test[effect.columns[0]]):
        return ""
    estimate, lower, upper = map(number, test[effect.columns])
    unit = "" if findings.shows_ratios else f", {findings.unit(test)},"
    return f"The {effect.name}{where}{unit} is {estimate} (95% interval {lower} to {upper})."
