"""The report's tables and downloads."""

import numpy as np
import pandas as pd

from q2_dbotu.reports import Column, Download, Table
from q2_dbotu.reports.groups.findings import Effect, Findings

MOST_ROWS = 20_000  # past this a page gets slow, and the downloads hold the rest


def shown_tests(findings: Findings) -> pd.DataFrame:
    """Return the strongest tests of each comparison."""
    return findings.tests.groupby("comparison").head(MOST_ROWS // len(findings.comparisons))


def make_tables(findings: Findings, tests: pd.DataFrame) -> dict[str, Table]:
    overall = findings.results.global_tests.query("method != ''")
    left_out = findings.results.left_out.head(MOST_ROWS)
    tables = {
        "tests": _tests(findings, tests),
        "global-tests": Table(
            [
                Column("Test", overall["method"]),
                Column("p", overall["p-value"], "p-value"),
                Column("Use", np.where(overall.index == "recommended", "Report this one", "For comparison only")),
            ]
        ),
        "left-out": Table([Column(name, left_out[name.lower()]) for name in ("Kind", "Reason", "ID")], page_size=5),
    }
    if not findings.is_answered:
        del tables["global-tests"]
    return {name: table for name, table in tables.items() if len(table.columns[0].values)}


def make_downloads(findings: Findings) -> list[Download]:
    results = findings.results
    downloads = [
        Download("tests.tsv", "Every test, the strongest first, with all of its p-values and effects.", findings.tests),
        Download("global-tests.tsv", "The tests of the whole community.", results.global_tests),
        Download("data.tsv", "The abundances and metadata analysed.", results.data),
        Download("left-out.tsv", "All that was left out, and why.", results.left_out),
    ]
    return [download for download in downloads if len(download.frame)]


def _tests(findings: Findings, tests: pd.DataFrame) -> Table:
    rate = "False discovery rate" if findings.controls_fdr else "Adjusted for the family-wise error rate"
    p_values = tests["p-adjusted"].mask(tests["comparison"].isin(findings.unanswered))
    columns = [
        Column("Feature", tests["label"]),
        Column("ID and taxon", tests["feature-id"] + " " + tests["taxon"], "hidden"),
        Column("Finding", tests["direction"].where(tests["differs"] == "yes", "")),
        Column("q-value" if findings.controls_fdr else "Adjusted p", p_values, "p-value", rate),
    ]
    if not findings.has_sightings:
        return Table([*columns, *_effect(tests, findings.abundance), Column("Found in", tests["detected-in"])], True)
    columns += [
        Column(
            "Evidence", tests["evidence"].where(tests["differs"] == "yes", ""), hint="Which effect gave the evidence"
        ),
        *_effect(tests, findings.abundance),
        Column(
            _heading(findings.presence), tests[findings.presence.columns[0]], "number", "Of presence, at equal depth"
        ),
    ]
    return Table([*columns, *_sightings(findings, tests)], selectable=True)


def _sightings(findings: Findings, tests: pd.DataFrame) -> list[Column]:
    def counts(suffix: str) -> pd.Series:
        seen, size = (tests[f"{name}{suffix}"].map("{:,.0f}".format) for name in ("n-detected", "n-samples"))
        return seen + " of " + size

    if not findings.shows_ratios:
        cells = {"Found in": counts("")}
    elif len(findings.comparisons) == 1:
        cells = {f"Found in {tests[side].iloc[0]}": counts(f"-{side}") for side in ("level", "reference")}
    else:
        sides = {"Found in": "level", "Against": "reference"}
        cells = {heading: counts(f"-{side}") + " (" + tests[side] + ")" for heading, side in sides.items()}
    return [Column(heading, values, hint="Samples with any read of the feature") for heading, values in cells.items()]


def _effect(tests: pd.DataFrame, effect: Effect) -> list[Column]:
    headings = _heading(effect), "From", "To"
    hints = "Of abundance", "Its 95% interval", "Its 95% interval"
    return [
        Column(heading, tests[name], "number", hint)
        for heading, name, hint in zip(headings, effect.columns, hints, strict=True)
    ]


def _heading(effect: Effect) -> str:
    return effect.name.capitalize()
