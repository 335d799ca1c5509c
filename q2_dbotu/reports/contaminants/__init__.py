"""The report of what was removed as contamination."""

from q2_dbotu.reports.contaminants.report import write_contaminants_report

__all__ = ["write_contaminants_report"]
