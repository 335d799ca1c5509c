"""Charts with a row for each test, and the forest plot among them."""

from typing import Any

import numpy as np
import pandas as pd

from q2_dbotu.reports.charts import GREY, PALETTE, Chart
from q2_dbotu.stats.max_test import ALPHA

HOVER = "%{text}<extra></extra>"

_ROW_HEIGHT = 32


def forest_plot(tests: pd.DataFrame, title: str, of_ratios: bool = False) -> Chart:
    """Plot each `label`'s `estimate`, from `lower` to `upper`, coloured by `p-adjusted`. Ratios get a log scale."""
    tests, none = tests.reset_index(drop=True), float(of_ratios)
    sizes = tests[["estimate", "lower", "upper"]].to_numpy(dtype=float)
    shown = np.append(sizes[np.isfinite(sizes) & ((sizes > 0) | (not of_ratios))], none)
    ends = shown.min(), shown.max()
    low, high = np.log10(ends) if of_ratios else ends
    margin = 0.06 * (high - low) or 1
    traces: list[dict[str, Any]] = []
    for found, name, colour in ((True, f"Adjusted p ≤ {ALPHA}", PALETTE[1]), (False, "Could be chance", GREY)):
        rows = tests[(tests["p-adjusted"] <= ALPHA) == found]
        traces += _intervals(rows, name, colour, *ends) if len(rows) else []
    axis = {"range": [low - margin, high + margin], "type": "log" if of_ratios else "linear"}
    return by_row(traces, tests["label"].tolist(), title, axis, none)


def by_row(traces: list[dict[str, Any]], labels: list[str], title: str, axis: dict[str, Any], mark: float) -> Chart:
    """Lay out traces whose y is the place of a label, with a dotted line at `mark`."""
    line = {"type": "line", "x0": mark, "x1": mark, "yref": "paper", "y0": 0, "y1": 1}
    layout = {
        "height": 150 + _ROW_HEIGHT * len(labels),
        "xaxis": axis,
        "yaxis": {
            "tickvals": np.arange(len(labels)),
            "ticktext": labels,
            "tickfont": {"size": 11},
            "range": [len(labels) - 0.5, -0.7],
        },
        "meta": {"hasThinRows": True},
        "shapes": [line | {"line": {"width": 1, "dash": "dot"}}],
        "showlegend": True,
    }
    return Chart(traces, x=title, y="Effect", layout=layout)


def _intervals(rows: pd.DataFrame, name: str, colour: str, low: float, high: float) -> list[dict[str, Any]]:
    """Return the points with their bars, and an arrowhead wherever an interval has no limit."""
    above, below = rows["upper"].clip(upper=high) - rows["estimate"], rows["estimate"] - rows["lower"].clip(lower=low)
    points = {
        "name": name,
        "mode": "markers",
        "x": rows["estimate"],
        "y": rows.index,
        "text": [f"{label}\nAdjusted p = {p:.2g}" for label, p in zip(rows["label"], rows["p-adjusted"], strict=True)],
        "hovertemplate": HOVER,
        "marker": {"color": colour, "size": 9},
        "error_x": {"array": above, "arrayminus": below, "width": 0, "color": colour},
    }
    left, right = rows.index[rows["lower"] < low], rows.index[rows["upper"] > high]
    symbols = ["triangle-left"] * len(left) + ["triangle-right"] * len(right)
    arrows = {
        "mode": "markers",
        "x": [low] * len(left) + [high] * len(right),
        "y": [*left, *right],
        "marker": {"color": colour, "size": 8, "symbol": symbols},
        "hoverinfo": "skip",
        "showlegend": False,
    }
    return [points, arrows]
