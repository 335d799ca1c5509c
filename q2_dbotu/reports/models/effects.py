"""Charts of the strongest tests: the forest plot, and the p-values side by side."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from q2_dbotu.reports import GREY, PALETTE, Chart
from q2_dbotu.reports.models.findings import Findings
from q2_dbotu.stats.max_test import ALPHA

_FEWEST_ROWS, _MOST_ROWS = 15, 40
_ROW_HEIGHT = 32
_SMALLEST_P = 1e-16
_HOVER = "%{text}<extra></extra>"


def charted_tests(findings: Findings) -> pd.DataFrame:
    """Return every finding, up to a limit, and the nearest misses."""
    return findings.tests.head(int(np.clip(len(findings.found) + 5, _FEWEST_ROWS, _MOST_ROWS)))


def forest_plots(findings: Findings) -> dict[str, Chart]:
    """Return the plot of the strongest tests and, if that isn't the same, one of all tests of each predictor."""
    strongest, order = charted_tests(findings), findings.results.hypotheses.index
    whole = len(strongest) == len(findings.tests)
    choices = {"All effects" if whole else f"The {len(strongest)} strongest of {len(order):,} effects": strongest}
    if len(findings.by_term) > 1 or not whole:
        for term, tests in findings.by_term.items():
            name = f"Effects of {term}" if term else "Contrasts and defined parameters"
            choices[name] = tests.loc[order[order.isin(tests.index)]]
    return {name: replace(_forest_plot(tests), title=name) for name, tests in choices.items()}


def _forest_plot(named: pd.DataFrame) -> Chart:
    tests = named.reset_index()
    sizes = tests[["estimate", "lower", "upper"]].to_numpy()
    finite = np.append(sizes[np.isfinite(sizes)], 0)
    low, high = finite.min(), finite.max()
    margin = 0.06 * (high - low) or 1
    traces: list[dict[str, Any]] = []
    for found, name, colour in ((True, f"Adjusted p ≤ {ALPHA}", PALETTE[1]), (False, "Could be chance", GREY)):
        rows = tests[tests["found"] == found]
        traces += _intervals(rows, name, colour, low, high) if len(rows) else []
    return _by_row(traces, tests, "Estimate, in the units of each outcome", {"range": [low - margin, high + margin]}, 0)


def p_value_plot(findings: Findings) -> Chart:
    tests = charted_tests(findings).reset_index()
    kinds = [
        ("p-value", "Unadjusted", "circle-open", GREY),
        ("p-bonferroni", "Bonferroni", "square-open", PALETTE[2]),
        ("p-max", "Max-test by formula", "x-thin-open", PALETTE[0]),
        ("p-resampled", "Resampled", "circle", PALETTE[1]),
    ]
    traces = [
        {
            "name": name,
            "mode": "markers",
            "x": tests[column].clip(lower=_SMALLEST_P),
            "y": np.arange(len(tests)),
            "text": [
                f"{label}\n{name}: p = {p:.2g}" for label, p in zip(tests["hypothesis"], tests[column], strict=True)
            ],
            "hovertemplate": _HOVER,
            "marker": {"symbol": symbol, "color": colour, "size": 9, "line": {"width": 1.5, "color": colour}},
        }
        for column, name, symbol, colour in kinds
        if tests[column].notna().any()
    ]
    lowest = np.log10(np.clip(tests[["p-value", "p-max", "p-resampled"]].min().min(), _SMALLEST_P, 0.01))
    axis = {
        "type": "log",
        "range": [1.05 * lowest, -0.05 * lowest],
        "exponentformat": "power",
        "tickangle": 0,
        "dtick": int(-lowest // 3) + 1,
    }
    return _by_row(traces, tests, "p-value", axis, ALPHA)


def _intervals(rows: pd.DataFrame, name: str, colour: str, low: float, high: float) -> list[dict[str, Any]]:
    lower, upper = rows["lower"].clip(lower=low), rows["upper"].clip(upper=high)
    points = {
        "name": name,
        "mode": "markers",
        "x": rows["estimate"],
        "y": rows.index,
        "text": [
            f"{label}\nAdjusted p = {p:.2g}" for label, p in zip(rows["hypothesis"], rows["p-adjusted"], strict=True)
        ],
        "hovertemplate": _HOVER,
        "marker": {"color": colour, "size": 9},
        "error_x": {
            "array": upper - rows["estimate"],
            "arrayminus": rows["estimate"] - lower,
            "width": 0,
            "color": colour,
        },
    }
    left, right = rows.index[rows["lower"] < low], rows.index[rows["upper"] > high]
    arrows = {
        "mode": "markers",
        "x": [low] * len(left) + [high] * len(right),
        "y": [*left, *right],
        "marker": {
            "color": colour,
            "size": 8,
            "symbol": ["triangle-left"] * len(left) + ["triangle-right"] * len(right),
        },
        "hoverinfo": "skip",
        "showlegend": False,
    }
    return [points, arrows]


def _by_row(traces: list[dict[str, Any]], tests: pd.DataFrame, title: str, axis: dict[str, Any], mark: float) -> Chart:
    line = {
        "type": "line",
        "x0": mark,
        "x1": mark,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": {"width": 1, "dash": "dot"},
    }
    layout = {
        "height": 150 + _ROW_HEIGHT * len(tests),
        "xaxis": axis,
        "yaxis": {
            "tickvals": np.arange(len(tests)),
            "ticktext": tests["hypothesis"].tolist(),
            "tickfont": {"size": 11},
            "range": [len(tests) - 0.5, -0.7],
        },
        "meta": {"hasThinRows": True},
        "shapes": [line],
        "showlegend": True,
    }
    return Chart(traces, x=title, y="Effect", layout=layout)
