"""The report of a group comparison or a latent variable model."""

from q2_dbotu.reports.groups.report import write_groups_report

__all__ = ["write_groups_report"]
