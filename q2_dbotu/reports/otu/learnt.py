"""What the error model found in the table: the share of each kind of feature, and the rate of errors by edits."""

import pandas as pd

from q2_dbotu.reports import PALETTE, Chart, Column, Table
from q2_dbotu.reports.otu.tallies import Tallies

_KINDS = {"merged": "Errors", "chimera": "Chimeras", "twin": "Copies"}
_COLOURS = {"merged": PALETTE[0], "chimera": PALETTE[2]}
_OTHERS = "Organisms"


def kind_table(tallies: Tallies) -> Table:
    features = tallies.features[tallies.features["reads"].gt(0) & ~tallies.is_edited]
    kinds = features["reads"].groupby(features["reason"].map(_KINDS).fillna(_OTHERS)).agg(["size", "sum"])
    kinds = kinds.reindex([_OTHERS, *_KINDS.values()], fill_value=0)
    return Table(
        [
            Column("Taken for", kinds.index),
            Column("Features", kinds["size"], "integer"),
            Column("Share of features", kinds["size"] / len(features), "percent"),
            Column("Reads", kinds["sum"], "integer"),
            Column("Share of reads", kinds["sum"] / features["reads"].sum(), "percent"),
        ]
    )


def rate_charts(tallies: Tallies) -> dict[str, Chart]:
    """Return the chart of artefacts' reads by their edits, if there are any."""
    features = tallies.features
    traces = [
        _rate_trace(reason, by_edits, features["reads"].sum())
        for reason in _COLOURS
        if len(by_edits := features[features["reason"].eq(reason)].groupby("edits")["reads"].sum())
    ]
    layout = {"yaxis": {"type": "log", "nticks": 6}, "xaxis": {"tickformat": "d", "nticks": 8}, "showlegend": True}
    if features["edits"][features["reason"].isin(_COLOURS)].max() < 8:
        layout["xaxis"] = {"dtick": 1}
    chart = Chart(
        traces, "Differences from the parent, or from a chimera's two parents", "Share of all reads (%)", layout
    )
    return {"rates": chart} if traces else {}


def _rate_trace(reason: str, by_edits: pd.Series, total: int) -> dict[str, object]:
    return {
        "name": _KINDS[reason],
        "mode": "lines+markers",
        "marker": {"color": _COLOURS[reason]},
        "x": by_edits.index,
        "y": 100 * by_edits / total,
        "customdata": by_edits,
        "hovertemplate": "Differences: %{x}<br>%{customdata:,} reads, %{y:.3~r}% of all<extra></extra>",
    }
