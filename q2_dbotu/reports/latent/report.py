"""Assemble the report of `LatentModelResults`."""

from pathlib import Path
from typing import Any

import pandas as pd

from q2_dbotu.latent import LatentModelResults
from q2_dbotu.reports import write_page
from q2_dbotu.reports.groups import write_groups_report
from q2_dbotu.reports.latent import summary
from q2_dbotu.reports.latent.diagram import path_diagram
from q2_dbotu.reports.latent.effects import charted_tests, forest_plot, p_value_plot
from q2_dbotu.reports.latent.findings import Findings, read_findings
from q2_dbotu.reports.latent.methods import methods_paragraph
from q2_dbotu.reports.latent.tables import make_downloads, make_tables, tabled_tests

_MOST_POINTS = 5_000


def write_latent_report(output_dir: str | Path, results: LatentModelResults) -> None:
    """Write the report of `compare_groups` or `fit_latent_model` into a folder."""
    if results.settings["analysis"] == "compare_groups":
        write_groups_report(output_dir, results)
        return
    findings = read_findings(results)
    charts = {"diagram": path_diagram(findings)}
    if len(findings.tests):
        charts |= {"forest": forest_plot(findings), "p-values": p_value_plot(findings)}
    tables, data = make_tables(findings), _data_by_group(findings)
    write_page(
        output_dir,
        "latent/report.html",
        title="Latent variable model",
        summary=summary.answers(findings),
        cautions=results.notes,
        methods=methods_paragraph(findings),
        charts=charts,
        tables=tables,
        downloads=make_downloads(findings),
        script="latent/report.js",
        data=data,
        results=results,
        findings=findings,
        plotted=data,
        n_rows={name: len(table.columns[0].values) for name, table in tables.items()},
        strongest=summary.strongest_findings(findings) if len(findings.tests) > 1 else [],
        figures=summary.key_figures(findings),
        link_verdict=summary.link_verdict(findings),
        n_charted=len(charted_tests(findings)),
    )


def _data_by_group(findings: Findings) -> dict[str, Any]:
    """Return the columns to plot, and for each row of the table of tests the places of its outcome and predictor."""
    results, tests = findings.results, tabled_tests(findings)
    variables, data = results.variables, results.data
    if len(data) > _MOST_POINTS:
        data = data.sample(_MOST_POINTS, random_state=0)
    outcomes = variables.index[variables["role"] == "outcome"].tolist()
    sources = results.paths["source"][results.paths["kind"] == "regression"]
    predictors = [column for column in variables["column"][sources].unique() if column]
    by = tests["predictor"].map(variables["column"]).tolist()
    return {
        "ids": data.index,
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
