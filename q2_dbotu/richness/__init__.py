"""How many features a sample would show at another depth, how much is unseen, and whether groups differ in that."""

from q2_dbotu.richness.checks.table import RichnessChecks, check_richness
from q2_dbotu.richness.comparison import compare_richness
from q2_dbotu.richness.estimates import estimate_richness, fit_richness
from q2_dbotu.richness.fit import RichnessFit
from q2_dbotu.richness.pooled import pooled_richness
from q2_dbotu.richness.sample_fit import SampleFit

__all__ = [
    "RichnessChecks",
    "RichnessFit",
    "SampleFit",
    "check_richness",
    "compare_richness",
    "estimate_richness",
    "fit_richness",
    "pooled_richness",
]
