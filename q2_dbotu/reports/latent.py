"""The documented name of the report of a model."""

from q2_dbotu.reports.models import write_latent_report

__all__ = ["write_latent_report"]
