"""The report of compare-richness."""

from dataclasses import replace
from math import prod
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
    number,
    write_page,
)
from q2_dbotu.reports.forest import forest_plot
from q2_dbotu.reports.richness.methods import (
    MEASURE_NAMES,
    MEASURE_UNITS,
    describe_fit,
    describe_standard,
    percent,
    standard_of,
)
from q2_dbotu.richness.comparison import RichnessComparison
from q2_dbotu.richness.effects import ANY, group_means, name_of
from q2_dbotu.stats.max_test import ALPHA
from q2_dbotu.study.coding import Term
from q2_dbotu.study.design import Contrast, Design

_MOST_FINDINGS_WORDED = 6
_MOST_ERROR_BARS = 100
_MOST_DIFFERENCES_DRAWN = 20  # of each measure
_WIDTH = 0.6  # of a group in a chart, where groups are 1 apart
_GOLDEN = 0.618  # spreads dots evenly, however many there are


def write_comparison_report(output_dir: Path | str, comparison: RichnessComparison) -> list[str]:
    """Write the page and its downloads, and return its cautions."""
    design, standard = comparison.design, standard_of(comparison.fit)
    level, question = percent(comparison.fit.settings.credible_level), design.question
    samples = comparison.estimates.loc[design.sample_ids]
    names = {measure: _capitalised(MEASURE_NAMES[measure]) for measure in comparison.fit.measures}
    means, is_any = _means(comparison, samples), question.comparisons == ANY
    charts = {
        measure: _samples_chart(design, samples, measure, f"{name} at {standard}", means)
        for measure, name in names.items()
    }
    charts["reads"] = _samples_chart(design, samples, "reads", "Reads", means.iloc[:0])
    charts |= {f"{measure}-effects": _effects_chart(comparison, measure) for measure in names if not is_any}
    tables = {"tests": _tests_table(comparison, level)}
    if not means.empty:
        tables["means"] = _means_table(design, means, names)
    with_columns = pd.concat([samples, pd.DataFrame(design.columns, samples.index)], axis="columns")
    downloads = [
        Download(
            "tests.tsv",
            "Each measure and comparison, with its interval, p-values and the groups' means.",
            comparison.tests,
        ),
        Download("samples.tsv", "The estimates and the metadata of the samples compared.", with_columns),
    ]
    if len(comparison.left_out):
        downloads.append(Download("left-out.tsv", "The samples left out, and why.", comparison.left_out))
    cautions, choices = (list(worded(comparison.facts, kind)) for kind in (Caution, Choice))
    write_page(
        output_dir,
        "richness/comparison.html",
        title=f"Richness by {' and '.join(filter(None, (question.group, question.interaction)))}",
        summary=[*_findings(comparison, means, level), " ".join(choices)],
        cautions=cautions,
        design=comparison.summary,
        methods=" ".join([_methods(comparison), *design_methods(comparison.summary)]),
        charts=charts,
        tables=tables,
        downloads=downloads,
        level=level,
        measures=names,
        ratios=comparison.ratios,
        is_any=is_any,
        has_means=not means.empty,
        most_drawn=_MOST_DIFFERENCES_DRAWN if len(design.contrasts) > _MOST_DIFFERENCES_DRAWN else 0,
        question=question,
    )
    return cautions


def _means(comparison: RichnessComparison, samples: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each group, or with an interaction for each group at each of its levels. A number has none.

    Beside the measures are the subjects' `count`, and the `left` and `right` ends of the bar that marks the mean.
    """
    design, measures = comparison.design, samples[list(comparison.fit.measures)]
    if design.question.group not in design.levels:
        return measures.iloc[:0]
    columns = [name for name in design.question.tested if name in design.levels]
    names = pd.MultiIndex.from_product([design.levels[name] for name in columns])
    codes = names.get_indexer(pd.MultiIndex.from_arrays([design.columns[name] for name in columns]))
    means = group_means(measures, codes, design.subjects, comparison.ratios)
    n_parts = prod(names.levshape[1:])
    places, parts = np.divmod(means.index.to_numpy(), n_parts)
    left, right = (places + _WIDTH * ((parts + end) / n_parts - 0.5) for end in (0, 1))
    means = means.assign(count=pd.Series(design.subjects).groupby(codes).nunique(), left=left, right=right)
    return means.set_axis([", ".join(each) for each in names[means.index]])


def _findings(comparison: RichnessComparison, means: pd.DataFrame, level: str) -> list[str]:
    tests, design, question = comparison.tests, comparison.design, comparison.design.question
    found = tests[tests["p-adjusted"] <= ALPHA]
    scope = (
        f"{counted(int(tests['p-adjusted'].count()), 'test')} of {counted(len(design.sample_ids), 'sample')} at "
        f"{standard_of(comparison.fit)}"
    )
    sought = "difference" if question.group in design.levels else f"change with {question.group}"
    if question.interaction:
        sought = f"change in the effect of {question.group} with {question.interaction}"
    if found.empty:
        how_large = "comparing the groups in pairs would" if question.comparisons == ANY else "the intervals"
        return [
            f"No {sought} was found in richness or diversity ({scope}; smallest adjusted p-value "
            f"{tests['p-adjusted'].min():.3g}). That doesn't show that there is none: {how_large} say how large one "
            "could be."
        ]
    contrasts = {name_of(contrast, comparison.ratios): contrast for contrast in design.contrasts}
    sentences = [
        f"Of {scope}, {len(found):,} found a {sought}, with the chance of any false finding (the family-wise error "
        f"rate) held at {ALPHA:.0%}."
    ]
    for _, test in found.nsmallest(_MOST_FINDINGS_WORDED, "p-adjusted").iterrows():
        name, p_value = _capitalised(MEASURE_NAMES[test["measure"]]), f"adjusted p-value {test['p-adjusted']:.3g}"
        if question.comparisons != ANY:
            effect, interval = _effect(contrasts[test["comparison"]], test, comparison.ratios)
            sentences.append(f"{name}: {effect} ({level} interval {interval}; {p_value}).")
        elif question.interaction:
            sentences.append(f"{name}: the groups change differently with {question.interaction} ({p_value}).")
        else:
            own = means[test["measure"]]
            sentences.append(
                f"{name} differs among the groups ({p_value}). Their means run from {number(own.min())} "
                f"{MEASURE_UNITS[test['measure']]} in {own.idxmin()} to {number(own.max())} in {own.idxmax()}."
            )
    return sentences


def _effect(contrast: Contrast, test: pd.Series, ratios: bool) -> tuple[str, str]:
    """Word a finding, as in "32 more features in palm than in gut", and its interval."""
    group, change, unit = contrast.group, contrast.interaction, MEASURE_UNITS[test["measure"]]
    values = test[["estimate", "lower", "upper"]].to_numpy(dtype=float)
    way = "fewer" if values[0] < 0 else "more"
    size, lower, upper = map(number, -values[[0, 2, 1]] if values[0] < 0 and change is None else values)
    if change is None:
        amount, than = (f"{size} times as many {unit}", "as") if ratios else (f"{size} {way} {unit}", "than")
        where = f"in {group.level} {than} in {group.reference}" if group.level else f"for each unit of {group.column}"
        return f"{amount} {where}", f"{lower} to {upper}"
    effect = f"the effect of {group.level} against {group.reference}" if group.level else f"the slope of {group.column}"
    amount = f"a factor of {size}" if ratios else f"{size} {unit}"
    return f"{effect} changes {_along(change)} by {amount}", f"{lower} to {upper}"


def _methods(comparison: RichnessComparison) -> str:
    question = comparison.design.question
    tested = question.group + (f" and its interaction with {question.interaction}" if question.interaction else "")
    sentences = [
        describe_fit(comparison.fit),
        describe_standard(comparison.fit, comparison.estimates),
        f"{'The logarithm of each' if comparison.ratios else 'Each'} measure was regressed on {tested}"
        f"{f', adjusting for {listed(question.covariates)}' if question.covariates else ''}.",
        f"The samples of each subject ({question.subject}) were weighted as in a mixed model, and resampled together."
        if question.subject
        else "",
        "Standard errors combined a jackknife estimate with the posterior variance of the estimates, and allowed for "
        f"skewness {cite('hosking1990', 'zou2008')}.",
        "Each measure was tested by the largest statistic among all pairs of groups."
        if question.comparisons == ANY
        else "",
        f"P-values came from {comparison.n_resamples:,} resamples of a wild bootstrap of scores {cite('kline2012')}, "
        f"and were adjusted over all measures and comparisons by the step-down max-test {cite('westfall1993')}.",
    ]
    return " ".join(filter(None, sentences))


def _tests_table(comparison: RichnessComparison, level: str) -> Table:
    tests, how = comparison.tests, "divided by" if comparison.ratios else "minus"
    effects = [
        Column("Comparison", tests["comparison"].map(_labels(comparison))),
        Column("Estimate", tests["estimate"], "number", f"The first group {how} the second, or the slope"),
        Column("From", tests["lower"], "number", f"Lower limit of the {level} interval"),
        Column("To", tests["upper"], "number", f"Upper limit of the {level} interval"),
    ]
    return Table(
        [
            Column("Measure", tests["measure"].map(MEASURE_NAMES).map(_capitalised)),
            *([] if comparison.design.question.comparisons == ANY else effects),
            Column("p-value", tests["p-value"], "p-value"),
            Column("Adjusted p-value", tests["p-adjusted"], "p-value", "Over all rows of this table"),
        ],
        page_size=12,
    )


def _means_table(design: Design, means: pd.DataFrame, names: dict[str, str]) -> Table:
    sizes = Column("Subjects" if design.question.subject else "Samples", means["count"], "integer")
    columns = (Column(name, means[measure], "number") for measure, name in names.items())
    return Table([Column("Group", means.index), sizes, *columns])


def _labels(comparison: RichnessComparison) -> dict[str, str]:
    """Word each comparison's name, as in "drug - placebo: change from before to after"."""
    labels = {}
    for contrast in comparison.design.contrasts:
        alone, change = name_of(replace(contrast, interaction=None), comparison.ratios), contrast.interaction
        labels[name_of(contrast, comparison.ratios)] = f"{alone}: change {_along(change)}" if change else alone
    return labels


def _along(change: Term) -> str:
    return f"from {change.reference} to {change.level}" if change.level else f"with each unit of {change.column}"


def _effects_chart(comparison: RichnessComparison, measure: str) -> Chart:
    tests = comparison.tests[comparison.tests["measure"] == measure].dropna(subset="p-adjusted")
    shown = tests.sort_values(["p-adjusted", "p-value"]).head(_MOST_DIFFERENCES_DRAWN).sort_index()
    group = comparison.design.question.group
    title = "Ratio" if comparison.ratios else f"Difference in {MEASURE_UNITS[measure]}"
    title += "" if group in comparison.design.levels else f" for each unit of {group}"
    return forest_plot(shown.assign(label=shown["comparison"].map(_labels(comparison))), title, comparison.ratios)


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def _samples_chart(design: Design, samples: pd.DataFrame, column: str, title: str, means: pd.DataFrame) -> Chart:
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
        x = pd.Index(levels).get_indexer(x) + _WIDTH * (within - 0.5)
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
    layout["shapes"] = [
        {"type": "line", "x0": row["left"], "x1": row["right"], "y0": row[column], "y1": row[column]}
        for _, row in means.iterrows()
    ]
    return Chart(
        traces, x=group, y=title, layout=layout | {"yaxis": {"rangemode": "tozero"}}, title=f"{title} by {group}"
    )
