"""Latent variable models with small-sample multiple testing."""

from q2_dbotu.models.analysis import fit_latent_model

__all__ = ["fit_latent_model"]
