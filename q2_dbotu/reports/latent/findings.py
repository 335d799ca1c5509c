"""The results as a reader meets them: short labels, and the strongest tests first."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_dbotu.latent import LatentModelResults
from q2_dbotu.stats.max_test import ALPHA


@dataclass(frozen=True)
class Findings:
    """`tests` are the hypotheses with a `label`, `p-adjusted` and `found`; `labels` name the variables."""

    results: LatentModelResults
    tests: pd.DataFrame
    labels: dict[str, str]

    @property
    def found(self) -> pd.DataFrame:
        return self.tests[self.tests["found"]]

    @property
    def resampled(self) -> bool:
        return self.results.verdict_column == "p-resampled"


def read_findings(results: LatentModelResults) -> Findings:
    tests = results.hypotheses.copy()
    labels = {name: name for name in results.variables.index}
    tests["label"] = tests.index
    tests["p-adjusted"] = tests[results.verdict_column]
    tests["found"] = tests["p-adjusted"] <= ALPHA
    return Findings(results, tests.iloc[np.lexsort((-tests["statistic"].abs(), tests["p-adjusted"]))], labels)
