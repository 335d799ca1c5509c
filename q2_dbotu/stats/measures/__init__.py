"""The test of a few numeric outcomes, which comparisons of richness and models share."""
