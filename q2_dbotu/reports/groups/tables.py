"""The report's tables and downloads."""

import numpy as np
import pandas as pd

from q2_dbotu.reports import Column, Download, Table
from q2_dbotu.reports.groups.findings import EFFECT_NAMES, RATIO, Findings

MOST_ROWS = 20_000  # past this a page gets slow, and the downloads hold the rest
_PRINTED_WITHOUT_FINDINGS = 10
_IN_BRIEF = dict(
    zip(EFFECT_NAMES, ("fold change", "fold where present", "fold overall", "odds of presence"), strict=True)
)


def shown_tests(findings: Findings) -> pd.DataFrame:
    """Return the findings, and the strongest other tests of each comparison."""
    tests = findings.tests
    room = max(MOST_ROWS - len(findings.found), 0) // len(findings.comparisons)
    is_found = tests["differs"] == "yes"
    return tests[is_found | ((~is_found).groupby(tests["comparison"]).cumsum() <= max(room, 1))]


def printed_tests(findings: Findings) -> dict[str, pd.DataFrame]:
    """Return each comparison's findings or, if none has any, its share of the strongest tests."""
    tests = findings.found if len(findings.found) else findings.tests.head(_PRINTED_WITHOUT_FINDINGS)
    by_name = dict(list(tests.groupby("comparison")))
    return {name: by_name[name] for name in findings.comparisons if name in by_name}


def make_tables(findings: Findings, tests: pd.DataFrame) -> dict[str, Table]:
    results = findings.results
    overall, left_out = results.global_tests.query("method != ''"), results.left_out.head(MOST_ROWS)
    searched = [Column("ID", tests["feature-id"], "hidden"), Column("Taxon", tests["taxon"], "hidden")]
    taxa = [Column("Taxon", left_out["taxon"])] if "taxon" in left_out and any(left_out["taxon"]) else []
    tables = {
        "tests": Table([*_tests(findings, tests), *searched], selectable=True),
        **{
            f"printed-{place}": Table(_tests(findings, rows), most_printed=len(rows))
            for place, rows in enumerate(printed_tests(findings).values())
        },
        "global-tests": Table(
            [
                Column("Test", overall["method"]),
                Column("p", overall["p-value"], "p-value"),
                Column("Use", np.where(overall.index == "recommended", "Report this one", "For comparison only")),
            ]
        ),
        "left-out": Table(
            [*(Column(name, left_out[name.lower()]) for name in ("Kind", "Reason", "ID")), *taxa], page_size=5
        ),
    }
    if not findings.is_answered:
        del tables["global-tests"]
    return {name: table for name, table in tables.items() if len(table.columns[0].values)}


def make_downloads(findings: Findings) -> list[Download]:
    results = findings.results
    downloads = [
        Download("tests.tsv", "Every test, the strongest first, with all of its p-values and effects.", findings.tests),
        Download("global-tests.tsv", "The tests of the whole community.", results.global_tests),
        Download("ordination.tsv", "Each sample's place in the ordination.", results.ordination),
        Download("spreads.tsv", "The ratio of the spreads of each pair of groups.", results.spreads),
        Download("data.tsv", "The abundances and metadata analysed.", results.data),
        Download("left-out.tsv", "All that was left out, and why.", results.left_out),
    ]
    return [download for download in downloads if len(download.frame)]


def _tests(findings: Findings, tests: pd.DataFrame) -> list[Column]:
    rate = "False discovery rate" if findings.controls_fdr else "Adjusted for the family-wise error rate"
    p_values = tests["p-adjusted"].mask(tests["comparison"].isin(findings.unanswered))
    verdicts = (
        tests["direction"].where(tests["differs"] == "yes", "").mask(tests["n-detected"] == 0, "absent, not tested")
    )
    over = "Over the whole range of the number. " if findings.ranges else ""
    hints = f"{over}Empty where the data give only one limit", "Its 95% interval", "Its 95% interval"
    return [
        Column("Feature", tests["label"]),
        Column("Finding", verdicts),
        Column("q-value" if findings.controls_fdr else "Adjusted p", p_values, "p-value", rate),
        Column("Effect", tests["ratio-of"].map(_IN_BRIEF), hint="The effect that gave the evidence"),
        *(
            Column(heading, tests[name], "number", hint)
            for heading, name, hint in zip(("Size", "From", "To"), RATIO, hints, strict=True)
        ),
        *_sightings(findings, tests),
    ]


def _sightings(findings: Findings, tests: pd.DataFrame) -> list[Column]:
    def column(heading: str, suffix: str, note: str | pd.Series = "") -> Column:
        seen, size = tests[f"n-detected{suffix}"], tests[f"n-samples{suffix}"]
        cells = seen.map("{:,.0f}".format) + " of " + size.map("{:,.0f}".format) + note
        return Column(heading, cells, hint="Samples with any read of the feature", order=(seen / size).round(4))

    if not findings.has_sightings:
        return [Column("Found in", tests["detected-in"])]
    if not findings.is_of_groups:
        return [column("Found in", "")]
    if tests["comparison"].nunique() == 1 and not findings.is_any:
        return [column(f"Found in {tests[side].iloc[0]}", f"-{side}") for side in ("level", "reference")]
    named = {side: " (" + tests[side] + ")" for side in ("level", "reference")}
    against = (
        column("In the others", "-reference")
        if findings.is_any
        else column("Against", "-reference", named["reference"])
    )
    return [column("Found in", "-level", named["level"]), against]
