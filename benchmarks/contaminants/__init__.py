"""Benchmarks of remove-contaminants. docs/methods/benchmarks-contaminants.md gives their results."""
