"""Tests of a fitted model's hypotheses and missing links."""
