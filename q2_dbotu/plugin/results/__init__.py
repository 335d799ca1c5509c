"""The artifact in which comparisons of features and models are saved."""

from q2_dbotu.plugin.results.artifacts import register

__all__ = ["register"]
