"""The actions that compare features."""

from q2_dbotu.plugin.groups.registration import register

__all__ = ["register"]
