"""The documented names for comparing groups and fitting models."""

from q2_dbotu.common.results import LatentModelResults
from q2_dbotu.groups import GroupComparison, compare_groups
from q2_dbotu.models import FittedModel, fit_latent_model

__all__ = ["FittedModel", "GroupComparison", "LatentModelResults", "compare_groups", "fit_latent_model"]
