"""Simulated studies, for the tutorial, the tests and the benchmarks."""
