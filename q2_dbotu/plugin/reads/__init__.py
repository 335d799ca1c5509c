"""The actions that start from reads, and the type of their record."""

from q2_dbotu.plugin.reads.registration import register

__all__ = ["register"]
