"""The caller's settings, with their defaults and ranges."""

import math
from dataclasses import dataclass

from q2_dbotu.common.options import checked_seed, require_choice, require_number
from q2_dbotu.sequences.workers import thread_count

CHIMERAS = ("merge", "keep")
TESTS = ("error-model", "calibrated", "dbotu3", "chi-squared", "jsd")
MIN_SIMULATED_PVAL_CRIT = 1e-6  # the chi-squared test simulates up to 10 / pval_crit tables for a pair


@dataclass(frozen=True)
class Settings:
    """Checked settings; `assign_otus` describes each."""

    gen_crit: float = 0.1
    abund_crit: float = 10.0
    pval_crit: float = 0.0005
    test: str = "error-model"
    jsd_crit: float = 0.4
    random_seed: int = 0
    n_threads: int = 1
    chimeras: str = "merge"

    def __post_init__(self) -> None:
        require_number("gen_crit", self.gen_crit, 0, 1, "For 97% identity, write 0.03.")
        require_number("abund_crit", self.abund_crit, 0, math.inf, "For tenfold, write 10.")
        require_number("pval_crit", self.pval_crit, 0, 1, "It is a probability, such as 0.0005.")
        require_number("jsd_crit", self.jsd_crit, 0, 1, "It is a divergence in bits, such as 0.4.")
        checked_seed(self.random_seed)
        thread_count(self.n_threads)
        require_choice("test", self.test, TESTS)
        require_choice("chimeras", self.chimeras, CHIMERAS)
        if self.test == "chi-squared" and 0 < self.pval_crit < MIN_SIMULATED_PVAL_CRIT:
            raise ValueError(
                f"pval_crit is {self.pval_crit!r}, smaller than the chi-squared test can simulate. "
                f"Give at least {MIN_SIMULATED_PVAL_CRIT}, or choose another test."
            )

    @property
    def threads(self) -> int:
        return thread_count(self.n_threads)
