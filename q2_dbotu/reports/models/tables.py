"""The report's tables and downloads."""

import numpy as np
import pandas as pd

from q2_dbotu.reports import Column, Download, Table
from q2_dbotu.reports.models.findings import Findings

_MOST_ROWS = 20_000  # past this a page gets slow, and the download holds the rest
_ADJUSTED = "Adjusted for the family-wise error rate. The download has the other p-values"


def make_tables(findings: Findings, in_full: Findings) -> dict[str, Table]:
    """Return the tables that have rows. `in_full` has the features' whole IDs, to search by."""
    results = findings.results
    tables = {
        "tests": _tests(findings, in_full.tests.index),
        "global-tests": _global_tests(results.global_tests[results.global_tests["method"] != ""]),
        "parameters": _parameters(findings),
        "links": _links(findings),
        "left-out": _left_out(results.left_out),
    }
    return {name: table for name, table in tables.items() if len(table.columns[0].values)}


def make_downloads(findings: Findings) -> list[Download]:
    results = findings.results
    downloads = [
        Download("tests.tsv", "Every test, the strongest first; p-adjusted gives the verdict.", findings.tests),
        Download("global-tests.tsv", "The tests of all hypotheses at once.", results.global_tests),
        Download("parameters.tsv", "The model's parameters.", _all_parameters(findings)),
        Download("score-tests.tsv", "The tests of links missing from the model.", results.links),
        Download("data.tsv", "The data as analysed.", results.data),
        Download("left-out.tsv", "All that was left out, and why.", results.left_out),
    ]
    return [download for download in downloads if len(download.frame)]


def _tests(findings: Findings, full_names: pd.Index) -> Table:
    tests = findings.tests
    columns = [
        Column("Effect", tests["label"]),
        Column("In the model's syntax", tests.index),
        Column("With IDs", full_names, "hidden"),
        Column("Adjusted p", tests["p-adjusted"], "p-value", _ADJUSTED),
        Column("Estimate", tests["estimate"], "number"),
        Column("From", tests["lower"], "number", "The simultaneous 95% interval"),
        Column("To", tests["upper"], "number", "The simultaneous 95% interval"),
        Column("Standard error", tests["se"], "number", "By formula, with every sample counted alike"),
        Column("df", tests["df"], "number", "Degrees of freedom"),
    ]
    return Table(columns, selectable=True)


def _global_tests(tests: pd.DataFrame) -> Table:
    tests = tests[tests["statistic"].notna()]
    return Table(
        [
            Column("Test", tests["method"]),
            Column("Use", np.where(tests.index == "recommended", "Report this one", "For comparison only")),
            Column("p", tests["p-value"], "p-value"),
            Column("Statistic", tests["statistic"], "number"),
            Column("df", tests["df1"], "number"),
            Column("Denominator df", tests["df2"], "number"),
        ]
    )


def _all_parameters(findings: Findings) -> pd.DataFrame:
    paths, parameters = findings.results.paths, findings.results.parameters
    defined = parameters.loc[~parameters.index.isin(paths.index), ["estimate"]]
    defined = defined.assign(kind="defined", source="", target=defined.index, status="defined", origin="written")
    return (pd.concat([paths, defined]) if len(defined) else paths).join(parameters[["se", "df"]])


def _parameters(findings: Findings) -> Table:
    paths = _all_parameters(findings)
    return Table(
        [
            Column("Kind", paths["kind"]),
            Column("From", paths["source"]),
            Column("To", paths["target"]),
            Column("Estimate", paths["estimate"], "number"),
            Column("Standard error", paths["se"], "number"),
            Column("Standardised", paths["standardized"], "number", "With every variable scaled to unit variance"),
            Column("Status", paths["status"] + ", " + paths["origin"]),
        ]
    )


def _links(findings: Findings) -> Table:
    links = findings.results.links.sort_values("statistic", ascending=False)
    columns = [
        Column("Missing link", links.index),
        Column("Adjusted p", links[findings.results.link_verdict_column or "p-max"], "p-value", _ADJUSTED),
        Column("Chi-squared", links["statistic"], "number"),
    ]
    return Table(columns, page_size=5)


def _left_out(left_out: pd.DataFrame) -> Table:
    shown = left_out.head(_MOST_ROWS)
    return Table(
        [Column("Kind", shown["kind"]), Column("Reason", shown["reason"]), Column("ID", shown["id"])], page_size=5
    )
