"""The base of every report: a page with a summary, charts, tables, downloads and a methods paragraph."""

from q2_dbotu.common.wording import counted, listed
from q2_dbotu.reports.charts import GREY, PALETTE, Chart, translucent
from q2_dbotu.reports.design import design_methods
from q2_dbotu.reports.downloads import Download
from q2_dbotu.reports.page import write_page
from q2_dbotu.reports.references import cite, release, with_citations
from q2_dbotu.reports.tables import Column, Table, number

__all__ = [
    "GREY",
    "PALETTE",
    "Chart",
    "Column",
    "Download",
    "Table",
    "cite",
    "counted",
    "design_methods",
    "listed",
    "number",
    "release",
    "translucent",
    "with_citations",
    "write_page",
]
