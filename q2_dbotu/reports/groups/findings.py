"""The results as a reader meets them: short labels, and the strongest tests first."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_dbotu.latent import LatentModelResults
from q2_dbotu.stats.max_test import ALPHA
from q2_dbotu.taxonomy import feature_labels


@dataclass(frozen=True)
class Findings:
    """`tests` are the hypotheses with a `label`, `p-adjusted` and `found`; `labels` name the variables."""

    results: LatentModelResults
    tests: pd.DataFrame
    labels: dict[str, str]

    @property
    def compares_groups(self) -> bool:
        return _compares_groups(self.results)

    @property
    def group_unit(self) -> str:
        """What one row of a group comparison's data stands for."""
        return "subject" if self.results.settings["subjects_as"] in ("means", "paired-means") else "sample"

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
    if _compares_groups(results):
        taxa = tests.groupby("feature-id", sort=False)["taxon"].first()
        labels |= dict(zip(taxa.index, feature_labels(taxa.index, taxa), strict=True))
        labels |= dict.fromkeys(results.variables.index[results.variables["role"] == "latent"], "latent variable")
        tests["label"] = tests["feature-id"].map(labels)
        if tests["comparison"].nunique() > 1:
            tests["label"] += ", " + tests["comparison"]
    tests["p-adjusted"] = tests[results.verdict_column]
    tests["found"] = tests["p-adjusted"] <= ALPHA
    return Findings(results, tests.iloc[np.lexsort((-tests["statistic"].abs(), tests["p-adjusted"]))], labels)


def _compares_groups(results: LatentModelResults) -> bool:
    return results.settings["analysis"] == "compare_groups"
