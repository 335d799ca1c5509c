"""The charts and tables of the report of check-richness."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from q2_dbotu.reports import GREY, PALETTE, Chart, Column, Table
from q2_dbotu.reports.richness.bands import BACKGROUND, band
from q2_dbotu.reports.richness.methods import standard_of
from q2_dbotu.richness import RichnessChecks
from q2_dbotu.richness.checks.validation import LEVELS, interval_score, share_held
from q2_dbotu.richness.settings import MODELS

_COLOURS = dict(zip(MODELS, PALETTE, strict=False))
_SYMBOLS = ("circle", "square", "diamond")


def coverage_chart(
    coverages: Mapping[str, np.ndarray], cases: int, y: str = "Intervals that held (%)", title: str = ""
) -> Chart:
    """Plot each named coverage against the level, over the range that chance allows for this many cases."""
    noise = 2 * np.sqrt(LEVELS * (1 - LEVELS) / cases)
    traces = [
        band(100 * LEVELS, 100 * (LEVELS - noise), 100 * (LEVELS + noise), GREY),
        {"mode": "lines", "x": [0, 100], "y": [0, 100], "line": {"color": GREY, "width": 1}, **BACKGROUND},
    ]
    for place, (name, held) in enumerate(coverages.items()):
        traces.append(
            {
                "mode": "lines+markers",
                "name": name,
                "x": 100 * LEVELS,
                "y": (100 * held).round(1),
                "marker": {"color": _COLOURS.get(name, PALETTE[len(MODELS) + place]), "symbol": _SYMBOLS[place]},
                "hovertemplate": "%{y}% at level %{x:.0f}%",
            }
        )
    layout = {"xaxis": {"range": [0, 100]}, "yaxis": {"range": [-2, 102]}}
    return Chart(traces, x="Level of the interval (%)", y=y, layout=layout, title=title)


def rank_chart(curves: pd.DataFrame, model: str, sample_id: str) -> Chart:
    """Plot one sample's cumulative share of reads by rank, over that of samples simulated from a model."""
    ranks, percent = (
        curves.index.get_level_values("rank").to_numpy(),
        dict(zip(curves, (100 * curves.to_numpy()).round(2).T, strict=True)),
    )
    colour = _COLOURS[model]
    traces = [
        band(ranks, percent["simulated-lower"], percent["simulated-upper"], colour),
        {"mode": "lines", "name": model, "x": ranks, "y": percent["simulated"], "line": {"color": colour}},
        {
            "mode": "markers",
            "name": "your sample",
            "x": ranks,
            "y": percent["observed"],
            "marker": {"color": "#1c2733", "size": 4},
        },
    ]
    return Chart(
        traces,
        x="Features, commonest first",
        y="Cumulative share of reads (%)",
        layout={"xaxis": _log_axis(ranks)},
        title=f"Sample {sample_id} and the model {model}",
    )


def comparison_chart(estimates: pd.DataFrame) -> Chart:
    """Plot each model's unseen share of each sample against the sample's reads."""
    traces = []
    for symbol, model in zip(_SYMBOLS, MODELS, strict=True):
        rows = estimates.loc[model]
        traces.append(
            {
                "mode": "markers",
                "name": model,
                "x": rows["reads"],
                "y": 100 * rows["unseen-share"],
                "text": rows.index,
                "marker": {"color": _COLOURS[model], "symbol": symbol, "opacity": 0.8},
                "hovertemplate": "%{text}<br>%{y:.3~r}% unseen",
            }
        )
    return Chart(
        traces,
        x="Reads",
        y="Unseen share (%)",
        layout={"xaxis": _log_axis(estimates["reads"]), "yaxis": {"rangemode": "tozero"}},
    )


def _log_axis(values: pd.Series | np.ndarray) -> dict[str, Any]:
    # Plotly would label every digit of a short axis, and the labels would collide.
    return {"type": "log", "dtick": "D2" if values.max() < 100 * values.min() else 1}


def scores_table(validation: pd.DataFrame) -> Table:
    scored = validation.assign(
        error=(validation["estimate"] - validation["truth"]).abs(), score=interval_score(validation)
    ).groupby(["split", "model"], sort=False)
    means = scored.mean()
    return Table(
        [
            Column("Kept", means.index.get_level_values("split")),
            Column("Model", means.index.get_level_values("model")),
            Column("Samples", scored.size(), "integer"),
            Column("90% intervals held", [share_held(rows) for _, rows in scored], "percent"),
            Column("Found", means["truth"], "number", "Mean new features in the held-out reads"),
            Column("Predicted", means["estimate"], "number", "Mean of the predictions"),
            Column("Error", means["error"], "number", "Mean absolute error"),
            Column("Width and misses", means["score"], "number", "Mean width, plus 20 times any miss. Lower is better"),
        ]
    )


def folds_table(cross_validation: pd.DataFrame) -> Table:
    folds = cross_validation.groupby("fold")
    return Table(
        [
            Column("Fold", folds.size().index, "integer"),
            Column("Samples scored", folds.size(), "integer"),
            Column("Concentration", folds["concentration"].first(), "number"),
            Column("Cleaning", folds["cleaning"].first(), "number", "0 is none; otherwise, lower deletes more"),
            Column(
                "Better than untuned by",
                folds["log-likelihood-gain"].mean(),
                "number",
                "Mean log likelihood of the scored samples, less that at concentration 0.1",
            ),
        ]
    )


def models_table(checks: RichnessChecks) -> Table:
    rows = pd.concat({sample: checks.estimates.xs(sample, level=1) for sample in checks.closely_studied})
    return Table(
        [
            Column("Sample", rows.index.get_level_values(0)),
            Column("Model", rows.index.get_level_values(1)),
            Column("Reads", rows["reads"], "integer"),
            Column("Observed", rows["observed"], "integer"),
            Column("Richness", rows["richness"], "number", f"Features at {standard_of(checks.fit)}"),
            Column("Unseen", rows["unseen-share"], "percent"),
            Column("Total, from", rows["total-lower"], "integer", "Lower limit of the total"),
            Column("Total, to", rows["total-upper"], "integer", "Upper limit of the total, if the model bounds it"),
        ],
        page_size=12,
    )
