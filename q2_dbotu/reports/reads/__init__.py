"""The report of denoising."""

from q2_dbotu.reports.reads.report import write_denoising_report

__all__ = ["write_denoising_report"]
