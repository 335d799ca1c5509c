"""The path diagram: covariates, outcomes and latent variables in three columns."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from q2_dbotu.reports import GREY, PALETTE, Chart
from q2_dbotu.reports.latent.findings import Findings

_WIDTHS = {"covariate": 0.22, "outcome": 0.32, "latent": 0.22}
_CHARACTERS_ACROSS = 52  # on a phone
_HALF_HEIGHT = 0.4
_ROW_HEIGHT = 46
_MOST_NUMBERED = 24
_ALONG = np.linspace(0, 1, 21)[:, None]


@dataclass(frozen=True)
class _Node:
    role: str
    left: float
    right: float
    y: float


def path_diagram(findings: Findings) -> Chart:
    paths = findings.results.paths
    paths = paths[paths["kind"].isin(["loading", "regression", "covariance"])]
    nodes = _place(findings, paths)
    paths = paths[paths["source"].isin(list(nodes)) & paths["target"].isin(list(nodes))]
    curves = [
        _curve(nodes[source], nodes[target]) for source, target in zip(paths["source"], paths["target"], strict=True)
    ]
    traces = [_arrow(path, curve, findings) for (_, path), curve in zip(paths.iterrows(), curves, strict=True)]
    numbered = [
        _text(curve[14, 0], curve[14, 1], f"{size:.2f}") | {"bgcolor": "white", "borderpad": 0}
        for kind, size, curve in zip(paths["kind"], paths["standardized"], curves, strict=True)
        if np.isfinite(size) and (kind == "loading" or len(paths) <= _MOST_NUMBERED)
    ]
    names = [
        _text((node.left + node.right) / 2, node.y, _fitted(findings.labels[name], node.right - node.left))
        for name, node in nodes.items()
    ]
    centres = {
        "mode": "markers",
        "x": [(node.left + node.right) / 2 for node in nodes.values()],
        "y": [node.y for node in nodes.values()],
        "text": [findings.labels[name] for name in nodes],
        "hovertemplate": "%{text}<extra></extra>",
        "marker": {"opacity": 0},
    }
    reach = np.concatenate([[0, 1], *(curve[:, 0] for curve in curves)])
    last_row = max(node.y for node in nodes.values())
    layout = {
        "height": int(_ROW_HEIGHT * (last_row + 1.2)) + 8,
        "margin": dict.fromkeys("tblr", 4),
        "showlegend": False,
        "dragmode": False,
        "xaxis": {"visible": False, "range": [reach.min() - 0.02, reach.max() + 0.02]},
        "yaxis": {"visible": False, "range": [last_row + 0.6, -0.6]},
        "shapes": [_box(node) for node in nodes.values()],
        "annotations": numbered + names,
    }
    return Chart([*traces, centres], x="", y="", layout=layout)


def _place(findings: Findings, paths: pd.DataFrame) -> dict[str, _Node]:
    roles = findings.results.variables["role"]
    on_latents = ((paths["source"].map(roles) == "covariate") & (paths["target"].map(roles) == "latent")).any()
    order = ("covariate", "latent", "outcome") if on_latents else ("covariate", "outcome", "latent")
    columns = {role: roles.index[roles == role].tolist() for role in order}
    columns = {role: names for role, names in columns.items() if names}
    gap = (1 - sum(_WIDTHS[role] for role in columns)) / max(len(columns) - 1, 1)
    n_rows, left, nodes = max(map(len, columns.values())), 0.0, {}
    for role, names in columns.items():
        for place, name in enumerate(names):
            nodes[name] = _Node(role, left, left + _WIDTHS[role], (place + 0.5) * n_rows / len(names) - 0.5)
        left += _WIDTHS[role] + gap
    return nodes


def _curve(source: _Node, target: _Node) -> np.ndarray:
    """Return points from box to box: a line between columns, and an arc within one."""
    if source.role == target.role:
        start, end = np.array([source.right, source.y]), np.array([target.right, target.y])
        bend = np.array([min(0.06 + 0.02 * abs(source.y - target.y), 0.2), 0])
    else:
        rightwards = source.left < target.left
        start = np.array([source.right if rightwards else source.left, source.y])
        end = np.array([target.left if rightwards else target.right, target.y])
        bend = np.zeros(2)
    return start + _ALONG * (end - start) + 2 * _ALONG * (1 - _ALONG) * bend


def _arrow(path: pd.Series, curve: np.ndarray, findings: Findings) -> dict[str, Any]:
    size, is_covariance = np.nan_to_num(path["standardized"]), path["kind"] == "covariance"
    colour = GREY if is_covariance else PALETTE[0] if size >= 0 else PALETTE[1]
    source, target = findings.labels[path["source"]], findings.labels[path["target"]]
    return {
        "mode": "lines+markers",
        "x": curve[:, 0].round(4),
        "y": curve[:, 1].round(4),
        "line": {"color": colour, "width": 0.6 + 2.6 * min(abs(size), 1), "dash": "dash" if is_covariance else "solid"},
        "marker": {
            "symbol": "arrow",
            "angleref": "previous",
            "size": [0] * (len(curve) - 1) + [0 if is_covariance else 9],
            "color": colour,
            "opacity": 1,
            "line": {"width": 0},
        },
        "text": f"{source} {'↔' if is_covariance else '→'} {target}\n{path['estimate']:.3g}, standardised {size:.2f}",
        "hovertemplate": "%{text}<extra></extra>",
    }


def _box(node: _Node) -> dict[str, Any]:
    return {
        "type": "circle" if node.role == "latent" else "rect",
        "x0": node.left,
        "x1": node.right,
        "y0": node.y - _HALF_HEIGHT,
        "y1": node.y + _HALF_HEIGHT,
        "fillcolor": "#f4f6f8" if node.role == "covariate" else "white",
        "line": {"width": 1, "color": "#566370"},
    }


def _text(x: float, y: float, text: str) -> dict[str, Any]:
    return {"x": x, "y": y, "text": text, "showarrow": False, "font": {"size": 11}}


def _fitted(label: str, width: float) -> str:
    """Break a label into two lines that fit its box, keeping the end, which tells features apart."""
    across = int(width * _CHARACTERS_ACROSS)
    lines = textwrap.wrap(label.replace("[", " [").strip(), across, break_on_hyphens=False)
    return "\n".join(lines if len(lines) <= 2 else [label[:across], f"…{label[1 - across :]}"])
