"""Assemble the report of `LatentModelResults`."""

from pathlib import Path
from typing import Any

import pandas as pd

from q2_dbotu.latent import LatentModelResults
from q2_dbotu.reports import write_page
from q2_dbotu.reports.groups import summary
from q2_dbotu.reports.groups.diagram import path_diagram, shown_outcomes
from q2_dbotu.reports.groups.effects import charted_tests, forest_plot, p_value_plot
from q2_dbotu.reports.groups.findings import Findings, read_findings
from q2_dbotu.reports.groups.methods import methods_paragraph
from q2_dbotu.reports.groups.tables import make_downloads, make_tables, tabled_tests

_MOST_POINTS = 5_000
_MOST_VALUES = 500_000


def write_groups_report(output_dir: str | Path, results: LatentModelResults) -> None:
    """Write the report of `compare_groups` or `fit_latent_model` into a folder."""
    findings = read_findings(results)
    charts = {"diagram": path_diagram(findings)}
    if len(findings.tests):
        charts |= {"forest": forest_plot(findings), "p-values": p_value_plot(findings)}
    tables, data = make_tables(findings), _data_by_group(findings)
    write_page(
        output_dir,
        "groups/report.html",
        title="Group comparison" if findings.compares_groups else "Latent variable model",
        summary=summary.answers(findings),
        cautions=results.notes,
        methods=methods_paragraph(findings),
        charts=charts,
        tables=tables,
        downloads=make_downloads(findings),
        script="groups/report.js",
        data=data,
        results=results,
        findings=findings,
        plotted=data,
        n_rows={name: len(table.columns[0].values) for name, table in tables.items()},
        strongest=summary.strongest_findings(findings) if findings.compares_groups or len(findings.tests) > 1 else [],
        figures=summary.key_figures(findings),
        link_verdict=summary.link_verdict(findings),
        n_charted=len(charted_tests(findings)),
        n_drawn=len(shown_outcomes(findings)),
    )


def _data_by_group(findings: Findings) -> dict[str, Any]:
    """Return the columns to plot, and for each row of the table of tests the places of its outcome and predictor."""
    results, tests = findings.results, tabled_tests(findings)
    variables, data = results.variables, results.data
    if len(data) > _MOST_POINTS:
        data = data.sample(_MOST_POINTS, random_state=0)
    if findings.compares_groups:
        outcomes = tests["feature-id"].drop_duplicates().head(_MOST_VALUES // len(data)).tolist()
        predictors = data.columns[(variables["role"] == "outcome").sum() :].tolist()
        by = [predictors[0]] * len(tests)
    else:
        outcomes = shown_outcomes(findings)
        sources = results.paths["source"][results.paths["kind"] == "regression"]
        predictors = [column for column in variables["column"][sources].unique() if column]
        by = tests["predictor"].map(variables["column"]).tolist()
    return {
        "ids": data.index,
        "unit": "log2(1 + reads / pseudocount)" if findings.compares_groups else "",
        "outcomes": [{"name": findings.labels[name], "values": _rounded(data[name])} for name in outcomes],
        "predictors": [_predictor(data[name], findings) for name in predictors]
        or [{"name": "Subjects", "values": ["all"] * len(data), "levels": ["all"]}],
        "outcomeOfTest": pd.Index(outcomes).get_indexer(tests["outcome"]),
        "predictorOfTest": pd.Index(predictors, dtype=object).get_indexer(by),
    }


def _predictor(column: pd.Series, findings: Findings) -> dict[str, Any]:
    if pd.api.types.is_numeric_dtype(column) and column.nunique() > 2:
        return {"name": column.name, "values": _rounded(column), "levels": None}
    labels = column.map(lambda value: value if isinstance(value, str) else f"{value:g}")
    variables = findings.results.variables
    references = set(variables["reference"][variables["column"] == column.name])
    levels = sorted(labels[column.sort_values().index].unique(), key=lambda level: level not in references)
    return {"name": column.name, "values": labels, "levels": levels}


def _rounded(column: pd.Series) -> list[float]:
    return [float(f"{value:.5g}") for value in column]
