"""The base of every report: a page with a summary, charts, tables, downloads and a methods paragraph."""

from q2_dbotu.reports.charts import GREY, PALETTE, Chart, translucent
from q2_dbotu.reports.downloads import Download
from q2_dbotu.reports.page import write_page
from q2_dbotu.reports.references import cite
from q2_dbotu.reports.tables import Column, Table
from q2_dbotu.reports.wording import counted, listed, rounded

__all__ = [
    "GREY",
    "PALETTE",
    "Chart",
    "Column",
    "Download",
    "Table",
    "cite",
    "counted",
    "listed",
    "rounded",
    "translucent",
    "write_page",
]
