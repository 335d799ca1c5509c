"""The report of visualize-richness for a table of zeros and ones, which has pooled richness alone."""

from pathlib import Path

import pandas as pd

from q2_dbotu import __version__
from q2_dbotu.reports import write_page
from q2_dbotu.reports.richness import pools
from q2_dbotu.reports.richness.groups import groupings
from q2_dbotu.reports.richness.methods import percent
from q2_dbotu.richness.facts import PresenceOnly
from q2_dbotu.richness.settings import Settings
from q2_dbotu.richness.table import SampleTable


def write_presence_report(
    output_dir: Path | str, table: SampleTable, metadata: pd.DataFrame | None, settings: Settings
) -> list[str]:
    """Write the page and its download, and return its cautions."""
    ways_to_group = groupings(metadata, list(table.samples))
    pooled = pools.pooled_curves(table.matrix, ways_to_group, settings.credible_level, int(settings.random_seed))
    charts = {grouping.column: chart for grouping, chart in zip(ways_to_group, pooled.charts, strict=True) if chart}
    level, cautions = percent(settings.credible_level), [PresenceOnly().sentence()]
    write_page(
        output_dir,
        "richness/presence.html",
        title="Pooled richness",
        summary=[pooled.sentence(level)],
        cautions=cautions,
        methods=f"The analysis used q2-dbotu {__version__} (random seed {settings.random_seed}). {pools.METHODS}",
        tables={"pools": pooled.table(level)},
        downloads=[pooled.download()],
        script="richness/menus.js",
        data={"grouping": [{"pooled": chart} for chart in charts.values()]},
        columns=list(charts),
        level=level,
    )
    return cautions
