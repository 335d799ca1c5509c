"""The report of compare-richness."""

from pathlib import Path

import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Caution, Choice, worded
from q2_dbotu.reports import (
    PALETTE,
    Chart,
    Column,
    Download,
    Table,
    cite,
    counted,
    design_methods,
    listed,
    rounded,
    write_page,
)
from q2_dbotu.reports.richness.methods import MEASURE_NAMES, describe_fit, describe_standard, percent, standard_of
from q2_dbotu.richness.comparison import RichnessComparison
from q2_dbotu.richness.effects import name_of
from q2_dbotu.stats.max_test import ALPHA
from q2_dbotu.study.design import Contrast, Design

_MOST_FINDINGS_WORDED = 6
_MOST_ERROR_BARS = 100
_GOLDEN = 0.618  # spreads dots evenly, however many there are


def write_comparison_report(output_dir: Path | str, comparison: RichnessComparison) -> list[str]:
    """Write the page and its downloads, and return its cautions."""
    design, standard = comparison.design, standard_of(comparison.fit)
    level, question = percent(comparison.fit.settings.credible_level), design.question
    samples = comparison.estimates.loc[design.sample_ids]
    charts = {
        measure: _samples_chart(design, samples, measure, f"{name[0].upper()}{name[1:]} at {standard}")
        for measure, name in MEASURE_NAMES.items()
        if measure in comparison.fit.measures
    }
    charts["reads"] = _samples_chart(design, samples, "reads", "Reads")
    with_columns = pd.concat([samples, pd.DataFrame(design.columns, samples.index)], axis="columns")
    downloads = [
        Download("tests.tsv", "Each measure and comparison, with its interval and p-values.", comparison.tests),
        Download("samples.tsv", "The estimates and the metadata of the samples compared.", with_columns),
    ]
    if len(comparison.left_out):
        downloads.append(Download("left-out.tsv", "The samples left out, and why.", comparison.left_out))
    cautions, choices = (list(worded(comparison.facts, kind)) for kind in (Caution, Choice))
    write_page(
        output_dir,
        "richness/comparison.html",
        title=f"Richness by {' and '.join(filter(None, (question.group, question.interaction)))}",
        summary=[*_findings(comparison, level), " ".join(choices)],
        cautions=cautions,
        design=comparison.summary,
        methods=" ".join([_methods(comparison), *design_methods(comparison.summary)]),
        charts=charts,
        tables={"tests": _tests_table(comparison.tests, level)},
        downloads=downloads,
        level=level,
        measures={measure: MEASURE_NAMES[measure] for measure in comparison.fit.measures},
        question=question,
    )
    return cautions


def _findings(comparison: RichnessComparison, level: str) -> list[str]:
    tests, design = comparison.tests, comparison.design
    found = tests[tests["p-adjusted"] <= ALPHA]
    scope = (
        f"{counted(int(tests['p-adjusted'].count()), 'test')} of {counted(len(design.sample_ids), 'sample')} at "
        f"{standard_of(comparison.fit)}"
    )
    question = design.question
    sought = (
        f"change in the effect of {question.group} with {question.interaction}"
        if question.interaction
        else "difference"
    )
    if found.empty:
        return [
            f"No {sought} was found in richness or in either Hill number ({scope}; smallest adjusted p-value "
            f"{tests['p-adjusted'].min():.3g}). That doesn't show that there is none: the intervals say how large one "
            "could be."
        ]
    contrasts = {name_of(contrast): contrast for contrast in design.contrasts}
    return [
        f"Of {scope}, {len(found):,} found a {sought}, with the chance of any false finding (the family-wise error "
        f"rate) held at {ALPHA:.0%}.",
        *(
            f"{_effect(contrasts[test['comparison']], MEASURE_NAMES[test['measure']], test['estimate'])} ({level} "
            f"interval {rounded(test['lower'])} to {rounded(test['upper'])}; adjusted p-value "
            f"{test['p-adjusted']:.3g})."
            for _, test in found.nsmallest(_MOST_FINDINGS_WORDED, "p-adjusted").iterrows()
        ),
    ]


def _effect(contrast: Contrast, measure: str, estimate: float) -> str:
    group, change = contrast.group, contrast.interaction
    effect = f"difference in {measure}, {group.level} less {group.reference}," if group.level else ""
    effect = effect or f"change in {measure} for each unit of {group.column}"
    if change is None:
        return f"The {effect} is {rounded(estimate)}"
    where = f"from {change.reference} to {change.level}" if change.level else f"with each unit of {change.column}"
    return f"The {effect} changes {where} by {rounded(estimate)}"


def _methods(comparison: RichnessComparison) -> str:
    question = comparison.design.question
    tested = question.group + (f" and its interaction with {question.interaction}" if question.interaction else "")
    return (
        f"{describe_fit(comparison.fit)} {describe_standard(comparison.fit, comparison.estimates)} Each measure was "
        f"regressed on {tested}{f', adjusting for {listed(question.covariates)}' if question.covariates else ''}. "
        "Standard errors combined a jackknife estimate"
        f"{f', clustered by {question.subject},' if question.subject else ''} with the posterior variance of the "
        f"estimates, and the statistics were corrected for skewness {cite('hall1992')}. P-values came from "
        f"{comparison.n_resamples:,} resamples of a wild bootstrap of scores {cite('kline2012')}, and were adjusted "
        f"over all measures and comparisons by the step-down max-test {cite('westfall1993')}."
    )


def _tests_table(tests: pd.DataFrame, level: str) -> Table:
    return Table(
        [
            Column("Measure", tests["measure"].map(MEASURE_NAMES)),
            Column("Comparison", tests["comparison"]),
            Column("Estimate", tests["estimate"], "number", "The first group less the second, or the slope"),
            Column("From", tests["lower"], "number", f"Lower limit of the {level} interval"),
            Column("To", tests["upper"], "number", f"Upper limit of the {level} interval"),
            Column("p-value", tests["p-value"], "p-value"),
            Column("Adjusted p-value", tests["p-adjusted"], "p-value", "Over all rows of this table"),
        ],
        page_size=12,
    )


def _samples_chart(design: Design, samples: pd.DataFrame, column: str, title: str) -> Chart:
    """Plot a column against the group, coloured by the interaction's levels if it has any."""
    group, interaction = design.question.group, design.question.interaction
    coloured_by = interaction if interaction and interaction in design.levels else group
    names = design.levels.get(coloured_by, [""])
    colours = pd.Index(names).get_indexer(design.columns[coloured_by]).clip(0)
    x, layout = design.columns[group], dict[str, object](showlegend=coloured_by != group)
    layout["legend"] = {"title": {"text": coloured_by}}
    if levels := design.levels.get(group):
        within = np.arange(len(x)) * _GOLDEN % 1
        within = (colours + 0.2 + 0.6 * within) / len(names) if coloured_by != group else within
        x = pd.Index(levels).get_indexer(x) + 0.6 * (within - 0.5)
        axis = {"tickvals": list(range(len(levels))), "ticktext": levels, "range": [-0.5, len(levels) - 0.5]}
        layout["xaxis"] = axis | {"showgrid": False}
    traces = []
    for code, name in enumerate(names):
        rows, colour = samples[colours == code], PALETTE[code % len(PALETTE)]
        trace = {"mode": "markers", "name": name, "x": x[colours == code], "y": rows[column], "text": rows.index}
        trace |= {"marker": {"color": colour, "size": 7}, "hovertemplate": "%{text}<br>%{y:,.4~r}<extra></extra>"}
        if f"{column}-lower" in rows and len(samples) <= _MOST_ERROR_BARS:
            above, below = rows[f"{column}-upper"] - rows[column], rows[column] - rows[f"{column}-lower"]
            trace["error_y"] = {"array": above, "arrayminus": below, "color": colour, "thickness": 1, "width": 0}
        traces.append(trace)
    return Chart(
        traces, x=group, y=title, layout=layout | {"yaxis": {"rangemode": "tozero"}}, title=f"{title} by {group}"
    )
