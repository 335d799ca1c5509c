"""Normalisation and thinning, which comparisons of groups and models share."""
