"""The charts and the table that describe the whole study."""

import numpy as np
import pandas as pd

from q2_dbotu.reports import GREY, PALETTE, Chart, Column, Table, counted
from q2_dbotu.reports.otu.tallies import Tallies

MAX_POINTS = 4_000
_GRID = 60  # cells along each axis, when there are too many merges to draw


def sample_charts(samples: pd.DataFrame) -> dict[str, Chart]:
    points = {"mode": "markers", "text": samples.index, "marker": {"opacity": 0.7}, "cliponaxis": False}
    most = int(samples["features-before"].max())
    unchanged = {"mode": "lines", "x": [0, most], "y": [0, most], "line": {"color": GREY, "dash": "dash", "width": 1}}
    features = {
        "x": samples["features-before"],
        "y": samples["otus-after"],
        "hovertemplate": "%{text}<br>%{x:,} features before, %{y:,} OTUs after<extra></extra>",
    }
    reads = {
        "x": samples["reads-before"],
        "y": (100 * _share_merged(samples)).round(4),
        "hovertemplate": "%{text}<br>%{y:.3~r}% of %{x:,} reads<extra></extra>",
    }
    layout = {"showlegend": False, "height": 340, "xaxis": {"rangemode": "tozero"}, "yaxis": {"rangemode": "tozero"}}
    by_depth = layout | {"xaxis": {"type": "log", "nticks": 3}}  # more ticks would run into each other
    return {
        "sample-features": Chart(
            [points | features, unchanged | {"hoverinfo": "skip"}], "Features before", "OTUs after", layout
        ),
        "sample-reads": Chart([points | reads], "Reads in the sample", "Reads in merged features (%)", by_depth),
    }


def sample_table(samples: pd.DataFrame) -> Table:
    return Table(
        [
            Column("Sample", samples.index),
            Column("Features before", samples["features-before"], "integer"),
            Column("OTUs after", samples["otus-after"], "integer"),
            Column("Reads before", samples["reads-before"], "integer"),
            Column("Reads after", samples["reads-after"], "integer"),
            Column("Reads merged", _share_merged(samples), "percent", "The share of reads that are in merged features"),
        ]
    )


def merges_to_draw(tallies: Tallies) -> pd.Series:
    """Return how many merges each point stands for, by the row of its feature.

    Of very many merges, the most abundant at each spot stands for the others of its kind there.
    """
    features = tallies.features[["distance", "abundance-ratio", "reason", "across-genera"]].reset_index(drop=True)
    merges = features[features["distance"].notna() & features["abundance-ratio"].gt(0) & features["reason"].ne("twin")]
    if len(merges) <= MAX_POINTS:
        return pd.Series(1, index=merges.index, dtype=int)
    spots = merges["distance"].groupby(
        [
            pd.cut(np.log(merges["abundance-ratio"]), _GRID, labels=False),
            pd.cut(merges["distance"], _GRID, labels=False),
            merges["across-genera"],
            merges["reason"].eq("chimera"),
        ]
    )
    return spots.transform("size")[spots.cumcount() == 0]


def merge_chart(tallies: Tallies, drawn: pd.Series) -> Chart:
    """Draw distance against abundance ratio. Each point's `customdata` is its feature's row."""
    is_across = tallies.is_across[drawn.index]
    is_chimera = tallies.features["reason"].eq("chimera").to_numpy()[drawn.index]
    is_other = ~is_across & ~is_chimera
    sizes = (18 * np.sqrt(drawn / drawn.max())).clip(lower=3).round(1) if drawn.max() > 1 else 7 * drawn
    kinds = [
        ("Other merges", is_other, {"color": PALETTE[0], "opacity": 0.6, "size": sizes[is_other]}),
        ("Chimeras", is_chimera, {"color": PALETTE[2], "opacity": 0.5, "symbol": "square", "size": sizes[is_chimera]}),
        ("Across two lineages", is_across, {"color": PALETTE[1], "symbol": "diamond", "size": sizes[is_across] + 3}),
    ]
    traces = [
        {"name": name, "marker": marker | {"line": {"width": 0}}} | _merge_points(tallies, drawn[is_kind])
        for name, is_kind, marker in kinds
        if is_kind.any()
    ]
    layout = {
        "xaxis": {"type": "log"},
        "yaxis": {"rangemode": "tozero"},
        "showlegend": not is_other.all(),
        "legend": {"itemsizing": "constant"},
    }
    return Chart(traces, "Abundance ratio (the OTU's reads / the feature's)", "Sequence distance (%)", layout)


def _merge_points(tallies: Tallies, drawn: pd.Series) -> dict[str, object]:
    labels, merges = tallies.features["label"].to_numpy(), tallies.features.iloc[drawn.index]
    others = [f"\nand {counted(number - 1, 'merge')} like it" if number > 1 else "" for number in drawn]
    return {
        "mode": "markers",
        "cliponaxis": False,
        "x": merges["abundance-ratio"],
        "y": (100 * merges["distance"]).round(3),
        "text": [
            f"{labels[row]}\ninto {labels[tallies.otu_row[row]]}{more}"
            for row, more in zip(drawn.index, others, strict=True)
        ],
        "customdata": drawn.index,
        "hovertemplate": "%{text}<br>%{y:.3~r}% apart, %{x:,.0f} times rarer<extra></extra>",
    }


def _share_merged(samples: pd.DataFrame) -> pd.Series:
    return samples["reads-merged"] / samples["reads-before"]
