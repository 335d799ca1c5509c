"""Remove the reads that came from reagents or from other samples, count by count."""

from q2_dbotu.contaminants.evidence import Evidence
from q2_dbotu.contaminants.removal import Cleaning, remove_contaminants

__all__ = ["Cleaning", "Evidence", "remove_contaminants"]
