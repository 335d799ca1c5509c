"""What the report's scripts draw from: each test's numbers, and the samples' reads."""

from typing import Any

import pandas as pd

from q2_dbotu.reports.groups.findings import EFFECT_NAMES, RATIO, Findings
from q2_dbotu.stats.subjects import Subjects
from q2_dbotu.study.names import names_times
from q2_dbotu.study.times import time_order

_MOST_SAMPLES = 5_000
_MOST_VALUES = 500_000


def plot_data(findings: Findings, tests: pd.DataFrame) -> dict[str, Any]:
    """Return the data of the charts, whose tests are the rows of the table."""
    data = findings.results.data
    if len(data) > _MOST_SAMPLES:
        data = data.sample(_MOST_SAMPLES, random_state=0)
    features = pd.Index(tests["feature-id"].drop_duplicates().head(_MOST_VALUES // len(data)))
    reads, load = findings.column("reads"), findings.column("load")
    return {
        "comparisons": [
            {
                "name": name.replace("any", "each group against the others", 1) if findings.is_any else name,
                "unit": findings.unit(test) + findings.scale(test),
                "directions": findings.directions(test["level"], test["interaction-level"]),
                "isTested": name not in findings.unanswered,
            }
            for name, test in findings.exemplars.items()
        ],
        "pName": findings.p_name,
        "effectNames": EFFECT_NAMES,
        "tests": {
            "comparison": pd.Index(findings.comparisons).get_indexer(tests["comparison"]),
            "feature": features.get_indexer(tests["feature-id"]),
            "isFound": tests["differs"] == "yes",
            "isUp": tests["statistic"] > 0,
            "label": tests["label"],
            "effect": pd.Index(EFFECT_NAMES).get_indexer(tests["ratio-of"]),
            "ratios": tests[RATIO].to_numpy(),
            "p": tests["p-value"],
            "adjusted": tests["p-adjusted"],
        },
        "ids": data.index,
        "totals": None if reads is None else data[reads].astype(int),
        "loads": None if load is None else data[load],
        "hasReads": findings.has_reads,
        "dataUnit": findings.settings.get("data_unit"),
        "values": data[features].to_numpy(float if reads is None else int).T,
        "group": _variable(findings, data, "group"),
        "ordination": _ordination(findings, data),
        **_axes(findings, data),
    }


def _ordination(findings: Findings, data: pd.DataFrame) -> list[dict[str, Any]]:
    return [
        {"share": findings.results.fit[f"{name}-share"], "values": places[data.index].round(3)}
        for name, places in findings.results.ordination.items()
    ]


def _axes(findings: Findings, data: pd.DataFrame) -> dict[str, Any]:
    """Choose what a feature is drawn against, what colours it, and which lines go through its samples."""
    across = _variable(findings, data, "group")
    colour, line = (across, None) if across["levels"] else (None, "effect")
    if findings.settings["interaction"] is not None:
        other = _variable(findings, data, "interaction")
        is_turned = other["varies"] if other["varies"] != across["varies"] else bool(across["levels"])
        across, colour = (other, across) if is_turned else (across, other)
        line = None if across["levels"] else "each colour"
    elif across["levels"] and not across["varies"] and (time := _time(findings, data)):
        across, colour = time, across
    if colour and not colour["levels"]:
        median = colour["values"].median()
        levels = [f"{colour['name']} up to {median:g}", f"{colour['name']} above {median:g}"]
        colour = {"levels": levels, "values": [levels[int(value > median)] for value in colour["values"]]}
    subjects = data[findings.column("subject")] if across["varies"] else None
    return {"across": across, "colour": colour, "line": line, "subjects": subjects}


def _time(findings: Findings, data: pd.DataFrame) -> dict[str, Any] | None:
    """Return a covariate that follows subjects over time."""
    for use in findings.results.design.columns if findings.results.design else ():
        if use.role == "covariate" and (use.taken_as == "date" or names_times(use.column)) and use.column in data:
            time = _described(findings, data, use.column, data[use.column], list(use.levels))
            if time["varies"]:
                return time
    return None


def _variable(findings: Findings, data: pd.DataFrame, role: str) -> dict[str, Any]:
    levels = findings.settings["levels"]
    if role == "interaction":
        sides = findings.results.hypotheses[["interaction-reference", "interaction-level"]]
        levels = [level for level in pd.unique(sides.to_numpy().ravel()) if level]
    return _described(findings, data, findings.settings[role], data[findings.column(role)], levels)


def _described(
    findings: Findings, data: pd.DataFrame, name: str, values: pd.Series, levels: list[str]
) -> dict[str, Any]:
    """Give a column's levels, in time order if they have one, and say whether it varies within subjects."""
    subject = findings.column("subject")
    varies = subject in data and Subjects(data[subject].to_numpy()).vary(pd.factorize(values)[0] * 1.0).any()
    return {
        "name": name,
        "values": values,
        "levels": (time_order(levels) or levels) if levels else None,
        "varies": bool(varies),
    }
