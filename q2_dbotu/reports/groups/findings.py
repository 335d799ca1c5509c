"""The results as a reader meets them: short labels, the strongest tests first, and effects on the scale shown."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from q2_dbotu.groups import GroupComparison
from q2_dbotu.stats.max_test import ALPHA
from q2_dbotu.study.taxonomy import feature_labels

ABUNDANCE = ["estimate", "lower", "upper"]
PRESENCE = ["presence-estimate", "presence-lower", "presence-upper"]
_FOLD_CHANGE = ["fold-change", "fold-change-lower", "fold-change-upper"]
_ODDS_RATIO = ["odds-ratio", "odds-ratio-lower", "odds-ratio-upper"]


@dataclass(frozen=True)
class Effect:
    """One of the two effects as it is shown: its name, and the columns of its estimate and bounds."""

    name: str
    columns: list[str]


class Findings:
    """`tests` are the hypotheses with a `label`, a `direction`, `p-adjusted`, `differs` and any effects as ratios."""

    def __init__(self, results: GroupComparison) -> None:
        self.results = results
        self.settings: dict[str, Any] = results.settings
        self.comparisons: list[str] = list(results.hypotheses["comparison"].unique())
        self.has_presence = bool(results.hypotheses["presence-estimate"].notna().any())
        self.has_sightings = bool(results.hypotheses["n-detected"].notna().any())
        self.controls_fdr = self.settings["control"] == "fdr"
        self.unanswered = cast("list[str]", self.settings["unanswered"])
        self.is_answered = len(self.unanswered) < len(self.comparisons)
        # A ratio for each unit of a number can be 1.0004, which says nothing in three digits.
        self.shows_ratios = bool(self.settings["levels"]) and self.settings["interaction"] is None
        self.abundance, self.presence = Effect("log2 fold change", ABUNDANCE), Effect("log odds ratio", PRESENCE)

        tests = results.hypotheses.copy()
        taxa = tests.groupby("feature-id", sort=False)["taxon"].first()
        labels = feature_labels(taxa.index, None if self.settings["level"] else taxa)
        tests.insert(0, "label", tests["feature-id"].map(dict(zip(taxa.index, labels, strict=True))))
        tests.insert(1, "p-adjusted", tests[results.verdict_column])
        tests.insert(2, "differs", np.where(tests["p-adjusted"] <= ALPHA, "yes", "no"))
        tests.insert(3, "direction", self._directions(tests))
        if self.shows_ratios:
            self.abundance, self.presence = Effect("fold change", _FOLD_CHANGE), Effect("odds ratio", _ODDS_RATIO)
            with np.errstate(over="ignore"):
                tests[_FOLD_CHANGE], tests[_ODDS_RATIO] = np.exp2(tests[ABUNDANCE]), np.exp(tests[PRESENCE])
        self.tests = tests.iloc[np.lexsort((-tests["statistic"].abs(), tests["p-adjusted"]))]
        self.found = self.tests[self.tests["differs"] == "yes"]

    @property
    def p_name(self) -> str:
        return "q" if self.controls_fdr else "adjusted p"

    def column(self, role: str) -> str | None:
        """Return the column of the data that has a role, such as ``reads``."""
        variables = self.results.variables
        return next(iter(variables["column"][variables["role"] == role]), self.settings.get(role))

    def unit(self, test: pd.Series) -> str:
        """Say what a test's effects compare, as in "Patient / Control" or "per unit of age"."""
        group, interaction = self.settings["group"], self.settings["interaction"]
        unit = f"{test['level']} / {test['reference']}" if test["level"] else f"per unit of {group}"
        if interaction is None:
            return unit
        unit = f"{group} {unit}" if test["level"] else unit
        if test["interaction-level"]:
            sides = f"{test['interaction-reference']} to {test['interaction-level']}"
            return f"{unit}, its change as {interaction} goes from {sides}"
        return f"{unit}, its change per unit of {interaction}"

    def _directions(self, tests: pd.DataFrame) -> np.ndarray:
        group, interaction = self.settings["group"], self.settings["interaction"]
        up, down = f"rises with {group}", f"falls with {group}"
        if self.shows_ratios:
            up, down = "higher in " + tests["level"], "lower in " + tests["level"]
        elif interaction is not None:
            what = "ratio" if self.settings["levels"] else "slope"
            up, down = f"{what} rises with {interaction}", f"{what} falls with {interaction}"
            if tests["interaction-level"].iloc[0]:
                up, down = (f"{what} {way} in " + tests["interaction-level"] for way in ("higher", "lower"))
        return np.select([tests["statistic"] > 0, tests["statistic"] < 0], [up, down], "").astype(object)
