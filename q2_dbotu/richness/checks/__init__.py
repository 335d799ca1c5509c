"""Checks of the models, on simulated samples and on held-out reads."""
