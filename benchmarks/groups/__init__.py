"""Benchmarks of compare-groups."""
