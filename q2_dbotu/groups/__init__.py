"""Tests of each feature of a table of counts, with no model to write."""

from q2_dbotu.groups.compare import compare_groups

__all__ = ["compare_groups"]
