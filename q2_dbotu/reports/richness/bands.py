"""Intervals, as a band in a chart and as text in a table."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from q2_dbotu.reports import translucent

BACKGROUND = {"hoverinfo": "skip", "showlegend": False}


def band(x: ArrayLike, lower: ArrayLike, upper: ArrayLike, colour: str) -> dict[str, Any]:
    return {
        "mode": "lines",
        "x": np.append(x, np.flip(np.asarray(x))),
        "y": np.append(lower, np.flip(np.asarray(upper))),
        "fill": "toself",
        "fillcolor": translucent(colour),
        "line": {"width": 0},
        **BACKGROUND,
    }


def interval(lower: float, upper: float, dash: str = "–") -> str:
    if not np.isfinite(lower):
        return ""
    return f"{lower:,.0f}{dash}{upper:,.0f}" if np.isfinite(upper) else f"{lower:,.0f} or more"


def intervals(frame: pd.DataFrame, name: str) -> list[str]:
    return list(map(interval, frame[f"{name}-lower"], frame[f"{name}-upper"]))
