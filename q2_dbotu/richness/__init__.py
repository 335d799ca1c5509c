"""How many features a sample would show at another depth, and how much of its community is unseen."""

from q2_dbotu.richness.checks.table import RichnessChecks, check_richness
from q2_dbotu.richness.fit import RichnessFit, estimate_richness, fit_richness
from q2_dbotu.richness.sample_fit import SampleFit

__all__ = ["RichnessChecks", "RichnessFit", "SampleFit", "check_richness", "estimate_richness", "fit_richness"]
