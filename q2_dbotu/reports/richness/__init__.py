"""The reports of visualize-richness, compare-richness and check-richness."""

from q2_dbotu.reports.richness.checks import write_checks_report
from q2_dbotu.reports.richness.comparison import write_comparison_report
from q2_dbotu.reports.richness.curves import write_richness_report
from q2_dbotu.reports.richness.pools import write_presence_report

__all__ = ["write_checks_report", "write_comparison_report", "write_presence_report", "write_richness_report"]
