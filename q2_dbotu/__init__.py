"""From sequence counts to conclusions: OTU calling, richness and group comparisons."""

__version__ = "2027.2.0"
