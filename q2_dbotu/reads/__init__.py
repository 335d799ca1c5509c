"""From demultiplexed reads to a table, with nothing to set."""

from q2_dbotu.reads.results import DenoisedReads, Denoising
from q2_dbotu.reads.start import denoise

__all__ = ["DenoisedReads", "Denoising", "denoise"]
