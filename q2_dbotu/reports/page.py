"""Write a report's folder: the page with its data inlined, its scripts and its downloads."""

from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from importlib.resources import files
from pathlib import Path, PurePosixPath
from typing import Any

import jinja2
import pandas as pd

from q2_dbotu import __version__
from q2_dbotu.reports.charts import GREY, PALETTE, Chart
from q2_dbotu.reports.design import design_section
from q2_dbotu.reports.downloads import Download
from q2_dbotu.reports.references import references_in
from q2_dbotu.reports.tables import Table
from q2_dbotu.study.summary import DesignSummary

_STYLE = "assets/style.css"
_SCRIPTS = ("assets/print.js", "assets/address.js", "assets/charts.js", "assets/tables.js", "assets/page.js")


def write_page(
    output_dir: str | Path,
    template: str,
    *,
    title: str,
    summary: Sequence[str],
    methods: str,
    cautions: Sequence[str] = (),
    design: DesignSummary | None = None,
    charts: Mapping[str, Chart] | None = None,
    tables: Mapping[str, Table] | None = None,
    downloads: Sequence[Download] = (),
    script: str | Sequence[str] | None = None,
    data: object = None,
    **context: object,
) -> None:
    """Write index.html, and all that it needs, into a folder.

    Parameters
    ----------
    template, script
        Paths under q2_dbotu/reports; there may be several scripts. The template extends templates/page.html.
    summary
        The findings, as short paragraphs of plain text.
    methods
        The paragraph to copy. Works named with `cite` are listed under it.
    cautions
        What a reader must know before using the findings.
    design
        The study of a comparison or a model, for a section of its own.
    charts, tables
        By the name that the template gives to `ui.chart` or `ui.table`.
    data
        What the script reads as `Report.data`.
    context
        Further variables for the template.
    """
    directory = Path(output_dir)
    directory.mkdir(parents=True, exist_ok=True)
    scripts = [*_SCRIPTS, *([script] if isinstance(script, str) else script or ())]
    # Bytes, not file copies, which would keep the modes of a read-only install.
    (directory / "plotly.min.js").write_bytes(files("plotly").joinpath("package_data/plotly.min.js").read_bytes())
    for asset in (_STYLE, *scripts):
        (directory / PurePosixPath(asset).name).write_bytes(files(__package__).joinpath(asset).read_bytes())
    for download in downloads:
        download.write(directory)
    page = _environment().get_template(template)
    html = page.render(
        title=title,
        version=__version__,
        summary=summary,
        cautions=cautions,
        design=design and design_section(design),
        methods=methods,
        references=references_in(methods),
        downloads=[(download, (directory / download.name).stat().st_size) for download in downloads],
        scripts=[PurePosixPath(asset).name for asset in scripts],
        inlined={"charts": charts or {}, "tables": tables or {}, "data": data, "palette": PALETTE, "grey": GREY},
        **context,
    )
    (directory / "index.html").write_text(html, encoding="utf-8")


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("q2_dbotu", "reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # The data are read as JavaScript, which has NaN and Infinity.
    environment.policies["json.dumps_kwargs"] = {"default": _plain, "separators": (",", ":")}
    return environment


def _plain(value: Any) -> object:
    if is_dataclass(value):
        return vars(value)
    return None if value is pd.NA else value.tolist()
