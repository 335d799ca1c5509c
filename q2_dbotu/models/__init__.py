"""Latent variable models with small-sample multiple testing."""

from q2_dbotu.models.analysis import fit_latent_model
from q2_dbotu.models.results import FittedModel

__all__ = ["FittedModel", "fit_latent_model"]
