"""Assemble the report of a comparison of features."""

from pathlib import Path

from q2_dbotu.groups import GroupComparison
from q2_dbotu.groups.methods import untested_spreads
from q2_dbotu.reports import listed, write_page
from q2_dbotu.reports.groups import summary
from q2_dbotu.reports.groups.findings import Findings
from q2_dbotu.reports.groups.methods import methods_paragraph
from q2_dbotu.reports.groups.plots import plot_data
from q2_dbotu.reports.groups.tables import MOST_ROWS, make_downloads, make_tables, printed_tests, shown_tests


def write_groups_report(output_dir: str | Path, results: GroupComparison) -> None:
    """Write the report of `compare_groups` into a folder, to be opened at its index.html.

    Examples
    --------
    >>> import tempfile
    >>> from q2_dbotu.latent import compare_groups
    >>> from q2_dbotu.demo.simulation import simulate_study
    >>> study = simulate_study()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_groups_report(folder, compare_groups(study.table, study.metadata, "group"))
    ...     Path(folder, "tests.tsv").exists()
    True
    """
    findings = Findings(results)
    tests = shown_tests(findings)
    data = plot_data(findings, tests)
    columns = [name for name in (findings.settings["group"], findings.settings["interaction"]) if name is not None]
    write_page(
        output_dir,
        "groups/report.html",
        title=f"Features by {listed(columns)}",
        summary=summary.answers(findings),
        cautions=results.notes,
        design=results.design,
        methods=methods_paragraph(findings),
        tables=make_tables(findings, tests),
        downloads=make_downloads(findings),
        script=("groups/samples.js", "groups/report.js"),
        data=data,
        results=results,
        findings=findings,
        menu=summary.menu(findings),
        strongest=summary.strongest_findings(findings),
        figures=summary.key_figures(findings),
        n_shown=len(tests),
        plotted=data,
        printed=[data["comparisons"][findings.comparisons.index(name)]["unit"] for name in printed_tests(findings)],
        spread=f"{summary.spread(findings)} {untested_spreads(results)}".strip(),
        is_adjusted=findings.settings["covariates"] and findings.settings["interaction"] is None,
        most_rows=MOST_ROWS,
    )
