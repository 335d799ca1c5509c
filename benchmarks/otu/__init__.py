"""Benchmarks of the OTU caller."""
