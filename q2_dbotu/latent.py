"""The documented names for comparing groups and fitting models."""

from q2_dbotu.common.results import LatentModelResults
from q2_dbotu.groups import compare_groups
from q2_dbotu.models import fit_latent_model

__all__ = ["LatentModelResults", "compare_groups", "fit_latent_model"]
