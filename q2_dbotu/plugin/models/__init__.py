"""The actions that fit and show a model."""

from q2_dbotu.plugin.models.registration import register

__all__ = ["register"]
