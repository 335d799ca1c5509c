"""The report of `LatentModelResults` of either kind."""

from pathlib import Path

from q2_dbotu.latent import FittedModel, GroupComparison, LatentModelResults
from q2_dbotu.reports.groups import write_groups_report
from q2_dbotu.reports.models import write_model_report


def write_latent_report(output_dir: str | Path, results: LatentModelResults) -> None:
    """Write the report of `compare_groups` or `fit_latent_model` into a folder, to be opened at its index.html."""
    if isinstance(results, GroupComparison):
        write_groups_report(output_dir, results)
    elif isinstance(results, FittedModel):
        write_model_report(output_dir, results)
    else:
        raise TypeError(f"Give the result of compare_groups or fit_latent_model, not a {type(results).__name__}.")
