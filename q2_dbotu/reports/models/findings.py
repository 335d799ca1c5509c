"""The results as a reader meets them: by predictor, and the strongest tests first."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_dbotu.models import FittedModel
from q2_dbotu.stats.max_test import ALPHA


@dataclass(frozen=True)
class Findings:
    """`tests` are the hypotheses with `p-adjusted`, `found`, and the `term` whose effect each is, if it has one."""

    results: FittedModel
    tests: pd.DataFrame

    @property
    def found(self) -> pd.DataFrame:
        return self.tests[self.tests["found"]]

    @property
    def by_term(self) -> dict[str, pd.DataFrame]:
        """The tests of each predictor in the order of the hypotheses, and last, under no name, all other tests."""
        terms = self.tests.loc[self.results.hypotheses.index, "term"].unique()
        return {term: self.tests[self.tests["term"] == term] for term in sorted(terms, key=lambda term: not term)}

    @property
    def resampled(self) -> bool:
        return self.results.verdict_column == "p-resampled"

    @property
    def has_analytic_intervals(self) -> bool:
        return self.tests["lower"].equals(self.tests["analytic-lower"])


def read_findings(results: FittedModel) -> Findings:
    tests = results.hypotheses.copy()
    terms = results.variables["term"].to_dict()
    tests["term"] = [terms.get(name, "") for name in tests["predictor"]]
    tests["p-adjusted"] = tests[results.verdict_column]
    tests["found"] = tests["p-adjusted"] <= ALPHA
    return Findings(results, tests.iloc[np.lexsort((-tests["statistic"].abs(), tests["p-adjusted"]))])
