"""Pooled richness in a report: its curves for each way to group the samples. A table of presence gets these alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

from q2_dbotu import __version__
from q2_dbotu.reports import PALETTE, Chart, Column, Download, Table, cite, counted, write_page
from q2_dbotu.reports.richness.bands import band, intervals
from q2_dbotu.reports.richness.methods import percent
from q2_dbotu.richness.facts import PresenceOnly
from q2_dbotu.richness.fit import with_limits
from q2_dbotu.richness.pooled import VALIDATED_MULTIPLE, Pool
from q2_dbotu.richness.settings import Settings
from q2_dbotu.richness.table import SampleTable
from q2_dbotu.study.groupings import Grouping, groupings
from q2_dbotu.study.metadata import Metadata

MOST_POOLS = 200  # metadata may have a hundred columns
_STEPS = np.linspace(0, 1, 12)
METHODS = (
    f"Pooled richness was interpolated over subsets of the samples {cite('chao2014')}, and extrapolated to twice their "
    "number from the features found in few of them."
)


@dataclass(frozen=True)
class PooledCurves:
    """`curves` has a row for each `column`, `group` and `n-samples`. `charts` has None for a grouping left out."""

    curves: pd.DataFrame
    charts: list[Chart | None]

    @property
    def ends(self) -> pd.DataFrame:
        """Each group's last row, which is its furthest extrapolation. The last of all is that of all samples."""
        return self.curves.drop_duplicates(["column", "group"], keep="last")

    def download(self) -> Download:
        return Download("pooled-richness.tsv", "Features against the number of samples, for each group.", self.curves)

    def table(self, level: str) -> Table:
        ends = self.ends
        doubled = ends[ends["n-samples"] > ends["samples"]].reindex(ends.index)
        return Table(
            [
                Column("Column", ends["column"]),
                Column("Group", ends["group"]),
                Column("Samples", ends["samples"], "integer", "Samples with reads"),
                Column("Features", ends["observed"], "integer", "Features in any of them"),
                Column("With twice the samples", doubled["richness"], "integer"),
                Column(f"{level} interval", intervals(doubled, "richness")),
            ]
        )

    def sentence(self, level: str) -> str:
        everything = self.ends.iloc[-1]
        held = f"{counted(everything['observed'], 'feature')}"
        if everything["samples"] == 1:
            return f"One sample has reads, with {held}. It can't show what more samples would add."
        gain = everything["richness"] / everything["observed"] - 1
        return (
            f"The {everything['samples']:,} samples with reads hold {held} between them. Twice as many like them would "
            f"hold {everything['richness']:,.0f} ({level} interval {everything['richness-lower']:,.0f} to "
            f"{everything['richness-upper']:,.0f}), which is {gain:.0%} more."
        )


def pooled_curves(
    counts: scipy.sparse.csc_matrix, groupings: Sequence[Grouping], credible_level: float, seed: int
) -> PooledCurves:
    parts, charts = list[pd.DataFrame](), list[Chart | None]()
    for grouping in groupings:
        if len(parts) + len(grouping.names) > MOST_POOLS and grouping is not groupings[-1]:
            charts.append(None)
            continue
        traces = []
        codes = np.array(grouping.codes)
        for code, name in enumerate(grouping.names):
            pool = Pool(counts[:, codes == code], seed)
            if pool.samples:
                curve = _curve(pool, credible_level)
                parts.append(pd.DataFrame({"column": grouping.column, "group": name, **curve}))
                traces += _traces(parts[-1], name, PALETTE[code % len(PALETTE)])
        axis = {"rangemode": "tozero"}
        layout = {"xaxis": axis, "yaxis": axis, "height": 400 + 12 * len(grouping.names)}
        title = f"Pooled richness: {grouping.column if len(grouping.names) > 1 else 'all samples'}"
        charts.append(Chart(traces, x="Samples", y="Features in any of them", layout=layout, title=title))
    return PooledCurves(pd.concat(parts, ignore_index=True), charts)


def _curve(pool: Pool, credible_level: float) -> dict[str, object]:
    end = VALIDATED_MULTIPLE * pool.samples if pool.samples > 1 else 1
    steps = [pool.samples**_STEPS, pool.samples * _STEPS, pool.samples + (end - pool.samples) * _STEPS[1::2]]
    n_samples = np.unique(np.concatenate(steps).round().clip(1)).astype(int)
    richness = with_limits("richness", pool.richness_at(n_samples, credible_level))
    return {"samples": pool.samples, "observed": pool.observed, "n-samples": n_samples, **richness}


def _traces(curve: pd.DataFrame, name: str, colour: str) -> list[dict[str, object]]:
    n_samples, richness, own = curve["n-samples"].to_numpy(), curve["richness"].to_numpy(), curve["samples"].iloc[0]
    parts: list[tuple[np.ndarray, dict[str, object]]] = [
        (n_samples <= own, {"mode": "lines", "line": {"color": colour}}),
        (n_samples >= own, {"mode": "lines", "line": {"color": colour, "dash": "4px,3px"}}),
        (n_samples == own, {"mode": "markers", "marker": {"color": colour, "size": 9}, "showlegend": True}),
    ]
    shared = {"name": name, "legendgroup": name, "showlegend": False, "hovertemplate": "%{y:,.0f} in %{x:,} samples"}
    return [
        band(n_samples, curve["richness-lower"], curve["richness-upper"], colour) | {"legendgroup": name},
        *({"x": n_samples[is_part], "y": richness[is_part].round(1), **shared, **style} for is_part, style in parts),
    ]


def write_presence_report(
    output_dir: Path | str, table: SampleTable, metadata: Metadata | None, settings: Settings
) -> list[str]:
    """Write the page and its download, and return its cautions."""
    ways_to_group, of_metadata = groupings(metadata, list(table.samples), len(PALETTE))
    pooled = pooled_curves(table.matrix, ways_to_group, settings.credible_level, int(settings.random_seed))
    charts = {grouping.column: chart for grouping, chart in zip(ways_to_group, pooled.charts, strict=True) if chart}
    level, cautions = percent(settings.credible_level), [PresenceOnly().sentence(), *of_metadata]
    write_page(
        output_dir,
        "richness/presence.html",
        title="Pooled richness",
        summary=[pooled.sentence(level)],
        cautions=cautions,
        methods=f"The analysis used q2-dbotu {__version__} (random seed {settings.random_seed}). {METHODS}",
        tables={"pools": pooled.table(level)},
        downloads=[pooled.download()],
        script="richness/menus.js",
        data={"grouping": [{"pooled": chart} for chart in charts.values()]},
        columns=list(charts),
        level=level,
    )
    return cautions
