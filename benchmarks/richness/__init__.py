"""Benchmarks of richness."""
