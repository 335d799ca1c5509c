"""The path diagram, with causes to the left of their effects."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd

from q2_dbotu.reports import GREY, PALETTE, Chart
from q2_dbotu.reports.models.findings import Findings
from q2_dbotu.reports.models.layout import BOX_WIDTH, Box, Edge, lay_out
from q2_dbotu.stats.max_test import ALPHA

_MOST_NUMBERED = 120
_LETTERS_ACROSS = 16
_LINE_HEIGHT = 14
_PADDING = 16
_FADED = 0.3
_HIGHLIGHT = "#ffe9a8"


def path_diagram(findings: Findings) -> Chart:
    """Its axes are in pixels, at the least width at which the numbers fit."""
    roles, paths = findings.results.variables["role"], _as_tested(findings)
    paths = paths[paths["kind"].isin(["loading", "regression", "covariance"])]
    paths = paths[(paths["status"] != "fixed") | (paths["estimate"] != 0)]
    edges = [
        Edge(source, target, kind != "covariance")
        for source, target, kind in paths[["source", "target", "kind"]].values
    ]
    shown = roles.index[(roles != "covariate") | roles.index.isin(paths["source"])]
    lines = {name: _wrapped(name) for name in shown}
    is_numbered = len(paths) <= _MOST_NUMBERED
    heights = {name: _PADDING + _LINE_HEIGHT * len(each) for name, each in lines.items()}
    placed = lay_out(heights, roles.index[roles == "latent"], edges, _shared_causes(paths, roles), ports=is_numbered)

    arrows = [_arrow(path, curve) for (_, path), curve in zip(paths.iterrows(), placed.curves, strict=True)]
    numbers = [
        _number(x, y, size, p_value)
        for size, p_value, (x, y) in zip(paths["standardized"], paths["p-adjusted"], placed.numbers, strict=True)
        if is_numbered and np.isfinite(size)
    ]
    centres = {
        "mode": "markers",
        "x": [box.x for box in placed.boxes.values()],
        "y": [box.y for box in placed.boxes.values()],
        "text": list(placed.boxes),
        "hovertemplate": "%{text}<extra></extra>",
        "marker": {"opacity": 0},
    }
    layout = {
        "height": int(placed.height),
        "margin": dict.fromkeys("tblr", 0),
        "showlegend": False,
        "dragmode": False,
        "xaxis": {"visible": False, "range": [0, placed.width]},
        "yaxis": {"visible": False, "range": [placed.height, 0]},
        "shapes": [_outline(box, roles[name]) for name, box in placed.boxes.items()],
        "annotations": [*numbers, *(_text(box.x, box.y, "\n".join(lines[name])) for name, box in placed.boxes.items())],
    }
    return Chart([*arrows, centres], x="", y="", layout=layout)


def _as_tested(findings: Findings) -> pd.DataFrame:
    """Return the paths, with `p-adjusted` for those that were tested. They show the estimate that was tested."""
    paths = findings.results.paths.copy()
    tests = findings.tests.reindex(paths.index)
    tested = tests["estimate"].fillna(paths["estimate"])
    paths["standardized"] *= (tested / paths["estimate"].replace(0, np.nan)).fillna(1)
    return paths.assign(**{"estimate": tested, "p-adjusted": tests["p-adjusted"]})


def _shared_causes(paths: pd.DataFrame, roles: pd.Series) -> list[str]:
    """Return the latent variables that only tie together outcomes with predictors of their own."""
    arrows = paths[paths["kind"] != "covariance"]
    predicted = set(arrows["target"][arrows["kind"] == "regression"])
    return [
        name
        for name, targets in arrows.groupby("source")["target"]
        if roles[name] == "latent" and name not in set(arrows["target"]) and set(targets) <= predicted
    ]


def _arrow(path: pd.Series, curve: np.ndarray) -> dict[str, Any]:
    size, is_covariance = np.nan_to_num(path["standardized"]), path["kind"] == "covariance"
    colour = GREY if is_covariance else PALETTE[0] if size >= 0 else PALETTE[1]
    p_value = path["p-adjusted"]
    verdict = "" if np.isnan(p_value) else f"\nAdjusted p = {p_value:.2g}"
    ends = f"{path['source']} {'↔' if is_covariance else '→'} {path['target']}"
    return {
        "mode": "lines+markers",
        "x": curve[:, 0].round(1),
        "y": curve[:, 1].round(1),
        "opacity": _FADED if p_value > ALPHA else 1,
        "line": {
            "color": colour,
            "width": 0.6 + 2.6 * min(abs(size), 1) + (p_value <= ALPHA),
            "dash": "dot" if is_covariance else "solid",
        },
        "marker": {
            "symbol": "arrow",
            "angleref": "previous",
            "size": [0] * (len(curve) - 1) + [0 if is_covariance else 9],
            "color": colour,
            "opacity": 1,
            "line": {"width": 0},
        },
        "text": f"{ends}\n{path['estimate']:.3g}, standardised {size:.2f}{verdict}",
        "hovertemplate": "%{text}<extra></extra>",
    }


def _outline(box: Box, role: str) -> dict[str, Any]:
    return {
        "type": "circle" if role == "latent" else "rect",
        "x0": box.x - BOX_WIDTH / 2,
        "x1": box.x + BOX_WIDTH / 2,
        "y0": box.y - box.height / 2,
        "y1": box.y + box.height / 2,
        "fillcolor": "#f4f6f8" if role == "covariate" else "white",
        "line": {"width": 1, "color": "#566370"},
    }


def _number(x: float, y: float, size: float, p_value: float) -> dict[str, Any]:
    text, colour = f"{round(size, 2) + 0:.2f}", "white"
    if p_value <= ALPHA:
        text, colour = f"{text}*", _HIGHLIGHT
    return _text(x, y, text) | {"bgcolor": colour, "borderpad": 0, "borderwidth": 0, "height": 12}


def _text(x: float, y: float, text: str) -> dict[str, Any]:
    return {"x": x, "y": y, "text": text, "showarrow": False, "font": {"size": 11}}


def _wrapped(name: str) -> list[str]:
    return textwrap.wrap(name.replace("[", " ["), _LETTERS_ACROSS, break_on_hyphens=False)
