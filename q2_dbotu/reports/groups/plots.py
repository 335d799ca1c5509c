"""What report.js draws from: each test's numbers, and the samples' reads."""

from typing import Any

import pandas as pd

from q2_dbotu.reports.groups.findings import Findings

_MOST_SAMPLES = 5_000
_MOST_VALUES = 500_000


def plot_data(findings: Findings, tests: pd.DataFrame) -> dict[str, Any]:
    """Return the data of the charts, whose tests are the rows of the table."""
    data = findings.results.data
    if len(data) > _MOST_SAMPLES:
        data = data.sample(_MOST_SAMPLES, random_state=0)
    features = pd.Index(tests["feature-id"].drop_duplicates().head(_MOST_VALUES // len(data)))
    firsts = findings.results.hypotheses.drop_duplicates("comparison").set_index("comparison")
    effects = [(findings.abundance, " where present" if findings.has_presence else "")]
    effects += [(findings.presence, " of presence")] if findings.has_presence else []
    reads = findings.column("reads")
    return {
        "comparisons": [
            {"name": name, "unit": findings.unit(test), "isTested": name not in findings.unanswered}
            for name, test in firsts.iterrows()
        ],
        "showsRatios": findings.shows_ratios,
        "pName": findings.p_name,
        "effects": [
            {"name": effect.name + where, "values": tests[effect.columns].to_numpy().T} for effect, where in effects
        ],
        "tests": {
            "comparison": pd.Index(findings.comparisons).get_indexer(tests["comparison"]),
            "feature": features.get_indexer(tests["feature-id"]),
            "isFound": tests["differs"] == "yes",
            "isUp": tests["statistic"] > 0,
            "label": tests["label"],
            "direction": tests["direction"],
            "p": tests["p-value"],
            "adjusted": tests["p-adjusted"],
        },
        "dataUnit": findings.settings.get("data_unit"),
        "ids": data.index,
        "totals": None if reads is None else data[reads].astype(int),
        "values": data[features].to_numpy(float if reads is None else int).T,
        **_axes(findings, data),
    }


def _axes(findings: Findings, data: pd.DataFrame) -> dict[str, Any]:
    """Choose what a feature is drawn against, and what colours it: a number goes on the axis, if there is one."""
    across = _variable(findings, data, "group")
    if findings.settings["interaction"] is None:
        return {"across": across, "colour": across if across["levels"] else None}
    other = _variable(findings, data, "interaction")
    across, colour = (other, across) if across["levels"] else (across, other)
    if not colour["levels"]:
        median = colour["values"].median()
        levels = [f"{colour['name']} up to {median:g}", f"{colour['name']} above {median:g}"]
        colour = {"levels": levels, "values": [levels[int(value > median)] for value in colour["values"]]}
    return {"across": across, "colour": colour}


def _variable(findings: Findings, data: pd.DataFrame, role: str) -> dict[str, Any]:
    sides = ["reference", "level"] if role == "group" else ["interaction-reference", "interaction-level"]
    levels = [level for level in pd.unique(findings.results.hypotheses[sides].to_numpy().ravel()) if level]
    return {"name": findings.settings[role], "values": data[findings.column(role)], "levels": levels or None}
