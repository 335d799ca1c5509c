"""The report of visualize-richness for a table of zeros and ones, which has pooled richness alone."""

from pathlib import Path

from q2_dbotu import __version__
from q2_dbotu.reports import PALETTE, write_page
from q2_dbotu.reports.richness import pools
from q2_dbotu.reports.richness.methods import percent
from q2_dbotu.richness.facts import PresenceOnly
from q2_dbotu.richness.settings import Settings
from q2_dbotu.richness.table import SampleTable
from q2_dbotu.study.groupings import groupings
from q2_dbotu.study.metadata import Metadata


def write_presence_report(
    output_dir: Path | str, table: SampleTable, metadata: Metadata | None, settings: Settings
) -> list[str]:
    """Write the page and its download, and return its cautions."""
    ways_to_group, of_metadata = groupings(metadata, list(table.samples), len(PALETTE))
    pooled = pools.pooled_curves(table.matrix, ways_to_group, settings.credible_level, int(settings.random_seed))
    charts = {grouping.column: chart for grouping, chart in zip(ways_to_group, pooled.charts, strict=True) if chart}
    level, cautions = percent(settings.credible_level), [PresenceOnly().sentence(), *of_metadata]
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
