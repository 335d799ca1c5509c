"""The report of a comparison of features."""

from q2_dbotu.reports.groups.report import write_groups_report

__all__ = ["write_groups_report"]
