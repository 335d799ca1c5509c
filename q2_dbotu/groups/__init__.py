"""Tests of each feature of a table of counts, with no model to write."""

from q2_dbotu.groups.compare import compare_groups
from q2_dbotu.groups.results import GroupComparison

__all__ = ["GroupComparison", "compare_groups"]
