"""The results as a reader meets them: by predictor, and the strongest tests first."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_dbotu.models import FittedModel
from q2_dbotu.stats.max_test import ALPHA


@dataclass(frozen=True)
class Findings:
    """`tests` are the hypotheses with `p-adjusted`, `found`, a `label` in words, and their predictor's `term`."""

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
    tests["label"] = [
        f"{_in_words(predictor, results)} on {outcome}" if predictor else name
        for name, outcome, predictor in tests[["outcome", "predictor"]].itertuples()
    ]
    tests["p-adjusted"] = tests[results.verdict_column]
    tests["found"] = tests["p-adjusted"] <= ALPHA
    return Findings(results, tests.iloc[np.lexsort((-tests["statistic"].abs(), tests["p-adjusted"]))])


def _in_words(predictor: str, results: FittedModel) -> str:
    """Return "diet (fat)" for a level, and "diet (fat) × week" for an interaction."""
    role, column, level = results.variables.loc[predictor, ["role", "column", "level"]]
    if role == "covariate" and not column:
        return re.sub(r"\[(.*?)](?=:|$)", r" (\1)", predictor).replace(":", " × ")
    return f"{column} ({level})" if level else predictor
