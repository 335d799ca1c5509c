"""The actions that remove contaminants, and the type of their evidence."""

from q2_dbotu.plugin.contaminants.registration import register

__all__ = ["register"]
