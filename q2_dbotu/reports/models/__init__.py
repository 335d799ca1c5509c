"""The report of a latent variable model."""

from q2_dbotu.reports.models.report import write_model_report

__all__ = ["write_model_report"]
