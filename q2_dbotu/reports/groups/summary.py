"""The two answers in plain sentences: does the community change, and which features do?"""

import numpy as np
import pandas as pd

from q2_dbotu.reports import counted, listed, number
from q2_dbotu.reports.design import group_size
from q2_dbotu.reports.groups.findings import RATIO, Findings
from q2_dbotu.stats.max_test import ALPHA
from q2_dbotu.study.names import names_subjects

_MOST_LISTED = 5


def answers(findings: Findings) -> list[str]:
    if not findings.is_answered:
        return [
            f"This study has too few subjects to answer, so nothing was tested. {_design(findings)}",
            "Three subjects in each group, or four that are each seen in both, would be enough for a test. The effects "
            "below only describe these samples.",
        ]
    spreads = findings.results.spreads
    differing = [spread(findings)] if len(spreads) and spreads["p-bonferroni"].min() <= ALPHA else []
    return [f"{_headline(findings)} {_design(findings)}", *differing, _where(findings)]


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
        *([("Fewest reads in a sample", f"{findings.settings['sampling_depth']:,}")] if findings.has_reads else []),
    ]


def question(findings: Findings, with_sizes: bool = True) -> str:
    """Return what was tested, as "the difference by group between Control (39 samples) and Patient (48 samples)"."""
    settings = findings.settings
    text = f"the slope with {settings['group']}"
    if settings["levels"]:
        groups = [f"{level} ({size})" if with_sizes else level for level, size in _group_sizes(findings).items()]
        text = f"the difference by {settings['group']} between {listed(groups)}"
        if len(groups) > 2:
            ways = {"all-pairs": "in all pairs", "any": "all at once", "reference": f"against {settings['reference']}"}
            text += f", {ways[settings['comparisons']]}"
    if settings["interaction"] is not None:
        text = f"how {settings['interaction']} changes {text}"
    return text + (f", adjusted for {listed(settings['covariates'])}" if settings["covariates"] else "")


def _group_sizes(findings: Findings) -> dict[str, str]:
    results, settings = findings.results, findings.settings
    if results.design:
        return {each.level: group_size(each) for each in results.design.groups if each.column == settings["group"]}
    unit = "sample" if len(results.data) == results.fit["n-samples"] else "subject"
    sizes = results.data[findings.column("group")].value_counts()
    return {level: counted(sizes[level], unit) for level in settings["levels"] if level in sizes}


def spread(findings: Findings) -> str:
    """Say whether the groups differ in how alike their samples are, if that was tested."""
    if not len(pairs := findings.results.spreads):
        return ""
    pair = pairs.iloc[np.lexsort((-np.log(pairs["ratio"]).abs(), pairs["p-bonferroni"]))[0]]
    wider, tighter, (ratio, lower, upper) = pair["level"], pair["reference"], pair[["ratio", "lower", "upper"]]
    if ratio < 1:
        wider, tighter, ratio, lower, upper = tighter, wider, 1 / ratio, 1 / upper, 1 / lower
    claim = "The groups differ" if pair["p-bonferroni"] <= ALPHA else "There is no evidence that the groups differ"
    start = "In the clearest pair, the" if len(pairs) > 1 else "The"
    return (
        f"{claim} in spread (p = {number(pair['p-bonferroni'])}). {start} "
        f"samples of {wider} lie {number(ratio)} times as far from each other as those of {tighter} (95% interval "
        f"{number(lower)} to {number(upper)})."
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
    if findings.is_absolute:
        text += ", in absolute abundance"
    elif by_shares := settings["by_total_reads"]:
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
        units = f"The samples come from {fit['n-subjects']:,} subjects ({subject}), which are the unit of replication."
    n_lost = int(fit["n-samples-in-table"] - fit["n-samples"])
    lost = (
        f" The analysis leaves out {n_lost:,} of the table's {fit['n-samples-in-table']:,} samples." if n_lost else ""
    )
    return f"The question is {question(findings, with_sizes=not findings.results.design)}. {units}{lost}"


def _where(findings: Findings) -> str:
    tests, found = findings.tests, findings.found
    tested = counted(tests["feature-id"].nunique(), "feature")
    few = findings.settings.get("few_arrangements", [])
    rates = {
        "q-value": f"at a false discovery rate of {ALPHA:.0%}",
        "family": f"with {'about' if few else 'at most'} a {ALPHA:.0%} chance of any false finding "
        "(family-wise error rate)",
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
        more = ["more in the other comparisons"] if len(counts) > _MOST_LISTED else []
        most = [f"{count:,} in {name}" for name, count in counts.head(_MOST_LISTED).items()]
        text += f" They make {counted(len(found), 'finding')}: {listed([*most, *more])}."
    n_by_fdr = tests["feature-id"][tests["q-value"] <= ALPHA].nunique()
    if not findings.controls_fdr and n_by_fdr > n_found:
        text += f" The count {rates['q-value']} is {n_by_fdr:,}."
    is_near = (tests["p-adjusted"] - ALPHA).abs() < tests["p-resampled-error"]
    is_near &= ~tests["comparison"].isin(few)  # all were drawn already
    if findings.results.verdict_column == "p-resampled" and is_near.any():
        text += f" More resamples would settle {counted(is_near.sum(), 'borderline result')}."
    return text + (f" The strongest {_MOST_LISTED} are:" if len(found) > _MOST_LISTED else "")


def _finding(test: pd.Series, findings: Findings) -> str:
    direction = test["direction"]
    if findings.is_of_groups:
        direction += f" than in {test['reference']}"
    elif len(findings.comparisons) > 1:
        direction += f", for {test['comparison']}"
    parts = [
        f"{direction}{findings.scale(test)} ({findings.p_name} = {number(test['p-adjusted'])}).",
        _effect(test, findings),
    ]
    if not test["effect-lower"] * test["effect-upper"] > 0:
        parts.append("The test shows a change, but the data leave its size open.")
    if test["lower"] > 0 > test["presence-upper"] or test["upper"] < 0 < test["presence-lower"]:
        parts.append("Its presence and its abundance where present change in opposite directions.")
    if not findings.has_sightings:
        parts.append(f"Found in {test['detected-in']}.")
    elif findings.is_of_groups:
        sides = [f"{_sightings(test, f'-{side}')} samples of {test[side]}" for side in ("level", "reference")]
        parts.append(f"Found in {listed(sides)}.")
    else:
        parts.append(f"Found in {_sightings(test, '')} samples.")
    return " ".join(filter(None, parts))


def _sightings(test: pd.Series, side: str) -> str:
    return f"{test[f'n-detected{side}']:,.0f} of {test[f'n-samples{side}']:,.0f}"


def _effect(test: pd.Series, findings: Findings) -> str:
    if not test["effect"]:
        return ""
    estimate, lower, upper = test[RATIO]
    start = f"The {test['ratio-of']}{'' if findings.is_of_groups else f', {findings.unit(test)},'} is"
    if findings.settings["interaction"] is not None:
        of_group, change = findings.courses(test)
        start = f"A{change[1:]}, the {test['ratio-of']} ({of_group}) is multiplied by"
    if np.isnan(estimate):
        limit, other = (f"least {number(lower)}", "upper") if lower else (f"most {number(upper)}", "lower")
        return f"{start} at {limit} (95% limit); the data set no {other} limit."
    text = f"{start} {number(estimate)} (95% interval {number(lower)} to {number(upper)})."
    if len(findings.ranges) == 1:
        name = findings.settings[next(iter(findings.ranges))]
        text += f" In log2, that is {number(test['effect-estimate'])} per unit of {name}."
    return text
