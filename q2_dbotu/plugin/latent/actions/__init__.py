"""The actions that give or show `LatentModelResults`: thin wrappers around the science and its reports."""

from q2_dbotu.plugin.latent.actions.groups import analyze_groups, compare_groups
from q2_dbotu.plugin.latent.actions.models import fit_latent_model, visualize_latent_model

__all__ = ["analyze_groups", "compare_groups", "fit_latent_model", "visualize_latent_model"]
