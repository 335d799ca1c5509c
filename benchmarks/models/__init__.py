"""Benchmarks of fit-latent-model."""
