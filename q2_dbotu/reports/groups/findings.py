"""The results as a reader meets them: short labels, the strongest tests first, and each one's effect as a ratio."""

import numpy as np
import pandas as pd

from q2_dbotu.groups import GroupComparison
from q2_dbotu.groups.effects import SHOWN
from q2_dbotu.stats.max_test import ALPHA
from q2_dbotu.study.taxonomy import feature_labels

RATIO = ["ratio", "ratio-lower", "ratio-upper"]
EFFECT_NAMES = ("fold change", "fold change where present", "fold change over all samples", "odds ratio of presence")


class Findings:
    """`tests` are the hypotheses with a `label`, `p-adjusted`, `differs`, a `direction`, and the effect's `ratio`.

    The ratio of a number is over its whole range, since that for one unit can be 1.0004.
    """

    def __init__(self, results: GroupComparison) -> None:
        self.results, self.settings = results, results.settings
        self.comparisons: list[str] = list(results.hypotheses["comparison"].unique())
        self.controls_fdr = self.settings["control"] == "fdr"
        self.unanswered: list[str] = self.settings["unanswered"]
        self.is_answered = len(self.unanswered) < len(self.comparisons)
        self.is_of_groups = bool(self.settings["levels"]) and self.settings["interaction"] is None
        self.is_any = self.settings["comparisons"] == "any" and len(self.settings["levels"]) > 2
        self.has_reads = self.settings.get("table_kind") != "proportions"  # or they are only estimates
        self.is_absolute = self.settings.get("scale") == "absolute"
        self.has_sightings = bool(results.hypotheses["n-detected"].notna().any())
        self.ranges = {
            role: (results.data[self.column(role)].min(), results.data[self.column(role)].max())
            for role, side in (("group", "level"), ("interaction", "interaction-level"))
            if self.settings[role] is not None and not results.hypotheses[side].iloc[0]
        }

        tests = results.hypotheses.copy()
        taxa = tests.groupby("feature-id", sort=False)["taxon"].first()
        labels = feature_labels(taxa.index, None if self.settings["level"] else taxa)
        tests.insert(0, "label", tests["feature-id"].map(dict(zip(taxa.index, labels, strict=True))))
        tests.insert(1, "p-adjusted", tests[results.verdict_column])
        tests.insert(2, "differs", np.where(tests["p-adjusted"] <= ALPHA, "yes", "no"))
        up, down = self.directions(tests["level"], tests["interaction-level"])
        tests.insert(3, "direction", np.select([tests["statistic"] > 0, tests["statistic"] < 0], [up, down], ""))
        tests.insert(4, "ratio-of", _effect_names(tests))
        with np.errstate(over="ignore"):
            ratios = np.exp2(tests[SHOWN].to_numpy() * np.prod([high - low for low, high in self.ranges.values()]))
        ratios[np.isinf(tests[SHOWN[0]]), 0] = np.nan
        for place, name in enumerate(RATIO):
            tests.insert(5 + place, name, ratios[:, place])
        self.tests = tests.iloc[np.lexsort((-tests["statistic"].abs(), tests["p-adjusted"]))]
        self.found = self.tests[self.tests["differs"] == "yes"]

    @property
    def p_name(self) -> str:
        return "q" if self.controls_fdr else "adjusted p"

    def column(self, role: str) -> str | None:
        """Return the column of the data that has a role, such as ``reads``."""
        variables = self.results.variables
        return next(iter(variables["column"][variables["role"] == role]), self.settings.get(role))

    @property
    def exemplars(self) -> dict[str, pd.Series]:
        """A test of each comparison, to word it by. In a test of any difference, each feature has its own group."""
        firsts = self.results.hypotheses.drop_duplicates("comparison").set_index("comparison", drop=False)
        return dict((firsts.assign(level="one group") if self.is_any else firsts).iterrows())

    def scale(self, test: pd.Series) -> str:
        """Say what changed, unless it is the usual abundance against the prevalent features."""
        if self.is_absolute:
            return ", in absolute abundance"
        return ", as a share of all reads" if test["comparison"] in self.settings["by_total_reads"] else ""

    def unit(self, test: pd.Series) -> str:
        """Say what a test's ratio compares, as in "Patient / Control" or "as age goes from 20 to 70"."""
        if self.is_of_groups:
            return f"{test['level']} / {test['reference']}"
        return ", its change ".join(self.courses(test))

    def courses(self, test: pd.Series) -> list[str]:
        """Say how the group runs from one side of a test to the other, and then how any interaction does."""
        first = self._course("group", "", "")
        if test["level"]:
            first = f"{self.settings['group']} {test['level']} / {test['reference']}"
        if self.settings["interaction"] is None:
            return [first]
        return [first, self._course("interaction", test["interaction-reference"], test["interaction-level"])]

    def directions(self, level: str | pd.Series, interaction_level: str | pd.Series) -> list[str | pd.Series]:
        """Word a rise and a fall, for one test or for a column of them."""
        group, interaction = self.settings["group"], self.settings["interaction"]
        if interaction is None:
            has_sides, what, side = bool(self.settings["levels"]), "", level
        else:
            has_sides, side = "interaction" not in self.ranges, interaction_level
            what = "ratio of " + level + " " if self.is_any else "ratio " if self.settings["levels"] else "slope "
        if has_sides:
            return [what + f"{way} in " + side for way in ("higher", "lower")]
        return [what + f"{way} with {interaction or group}" for way in ("rises", "falls")]

    def _course(self, role: str, start: str, end: str) -> str:
        if role in self.ranges:
            # Three digits of the span, not of the values, or both ends could be the same year.
            decimals = max(2 - int(np.floor(np.log10(np.ptp(self.ranges[role])))), 0)
            start, end = (f"{round(each, decimals) + 0:.15g}" for each in self.ranges[role])  # + 0 turns -0 into 0
        return f"as {self.settings[role]} goes from {start} to {end}"


def _effect_names(tests: pd.DataFrame) -> np.ndarray:
    """A feature that every sample has needs no word on which samples count."""
    effects, is_patchy = tests["effect"], tests["n-detected"] < tests["n-samples"]
    kinds = [effects == "", effects == "presence", is_patchy & (effects == "overall"), is_patchy]
    return np.select(kinds, ["", *EFFECT_NAMES[:0:-1]], EFFECT_NAMES[0]).astype(object)
