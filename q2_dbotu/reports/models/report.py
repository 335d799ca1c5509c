"""Assemble the report of `FittedModel`."""

from pathlib import Path
from typing import Any

import pandas as pd

from q2_dbotu.models import FittedModel
from q2_dbotu.reports import write_page
from q2_dbotu.reports.models import summary
from q2_dbotu.reports.models.diagram import path_diagram
from q2_dbotu.reports.models.effects import forest_plots, p_value_plot
from q2_dbotu.reports.models.findings import Findings, read_findings
from q2_dbotu.reports.models.labels import with_short_labels
from q2_dbotu.reports.models.methods import methods_paragraph
from q2_dbotu.reports.models.tables import make_downloads, make_tables

_MOST_POINTS = 5_000


def write_model_report(output_dir: str | Path, results: FittedModel) -> None:
    """Write the report of `fit_latent_model` into a folder, to be opened at its index.html.

    Examples
    --------
    >>> import tempfile
    >>> from q2_dbotu.latent import fit_latent_model
    >>> data = pd.DataFrame({"dose": range(10), "weight": [3, 1, 4, 1, 5, 9, 2, 6, 5, 8]})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_model_report(folder, fit_latent_model(data, "weight ~ dose"))
    ...     Path(folder, "index.html").exists()
    True
    """
    in_full, results = read_findings(results), with_short_labels(results)
    findings = read_findings(results)
    charts = {"diagram": path_diagram(findings)}
    forests = forest_plots(findings) if len(findings.tests) else {}
    if forests:
        charts["p-values"] = p_value_plot(findings)
    tables, data = make_tables(findings, in_full), _data_by_group(findings)
    write_page(
        output_dir,
        "models/report.html",
        title="Latent variable model",
        summary=summary.answers(findings),
        cautions=results.notes,
        design=results.design,
        methods=methods_paragraph(results),
        charts=charts,
        tables=tables,
        downloads=make_downloads(in_full),
        script="models/report.js",
        data=data | {"forests": list(forests.values())},
        results=results,
        findings=findings,
        has_short_labels=results is not in_full.results,
        plotted=data,
        n_rows={name: len(table.columns[0].values) for name, table in tables.items()},
        forests=list(forests),
        strongest=summary.strongest_findings(findings),
        remarks=[each for each in (summary.on_samples(results), summary.on_fit(results)) if each],
        figures=summary.key_figures(findings),
        fit_figures=summary.fit_figures(results),
        link_verdict=summary.link_verdict(results),
        diagram_width=int(charts["diagram"].layout["xaxis"]["range"][1]),
    )


def _data_by_group(findings: Findings) -> dict[str, Any]:
    """Return the columns to plot, and for each row of the table of tests the places of its outcome and predictor."""
    results, tests = findings.results, findings.tests
    variables, data = results.variables, results.data
    if len(data) > _MOST_POINTS:
        data = data.sample(_MOST_POINTS, random_state=0)
    outcomes = variables.index[variables["role"] == "outcome"].tolist()
    sources = results.paths["source"][results.paths["kind"] == "regression"]
    predictors = [column for column in variables["column"][sources].unique() if column]
    by = [variables["column"].get(name) for name in tests["predictor"]]
    return {
        "ids": data.index,
        "outcomes": [{"name": name, "values": _shortened(data[name])} for name in outcomes],
        "predictors": [_predictor(data[name], findings) for name in predictors]
        or [{"name": "Samples", "values": ["all"] * len(data), "levels": ["all"]}],
        "outcomeOfTest": pd.Index(outcomes).get_indexer(tests["outcome"]),
        "predictorOfTest": pd.Index(predictors, dtype=object).get_indexer(by),
    }


def _predictor(column: pd.Series, findings: Findings) -> dict[str, Any]:
    if pd.api.types.is_numeric_dtype(column) and column.nunique() > 2:
        return {"name": column.name, "values": _shortened(column), "levels": None}
    labels = column.map(lambda value: value if isinstance(value, str) else f"{value:g}")
    variables = findings.results.variables
    references = set(variables["reference"][variables["column"] == column.name])
    levels = sorted(labels[column.dropna().sort_values().index].unique(), key=lambda level: level not in references)
    return {"name": column.name, "values": labels, "levels": levels}


def _shortened(column: pd.Series) -> list[float]:
    return [float(f"{value:.5g}") for value in column]
