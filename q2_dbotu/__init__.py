"""From sequencing reads to conclusions: OTUs, contaminants, richness and group comparisons."""

__version__ = "2027.2.0"
