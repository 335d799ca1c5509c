"""The tables of the report of visualize-richness. `samples` holds each sample's estimates and forecasts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from q2_dbotu.reports import Column, Table
from q2_dbotu.reports.richness.bands import intervals
from q2_dbotu.reports.richness.methods import MEASURE_NAMES
from q2_dbotu.richness.hill import FAITH_PD, SHANNON, SIMPSON
from q2_dbotu.study.groupings import Grouping

_OTHER_MEASURES = {
    SHANNON: ("Hill–Shannon", "Effective features: the exponential of Shannon's index,"),
    SIMPSON: ("Hill–Simpson", "Effective features: the inverse of Simpson's index,"),
    FAITH_PD: ("Faith's PD", "Branch length"),
}


def samples_table(samples: pd.DataFrame, standard: str, level: str, target: str) -> Table:
    """Return the table without its column of groups, which the page's script adds."""
    totals = [
        limits if np.isnan(total) else f"{total:,.0f} ({limits})"
        for total, limits in zip(samples["total"], intervals(samples, "total"), strict=True)
    ]
    return Table(
        [
            Column("Sample", samples.index),
            Column("Reads", samples["reads"], "integer"),
            Column("Observed", samples["observed"], "integer", "Features in the sample"),
            Column("Richness", samples["richness"], "number", f"Features at {standard}"),
            Column(f"{level} interval", intervals(samples, "richness"), hint="Of the richness"),
            Column("Unseen", samples["unseen-share"], "percent", "Share of the community in features not seen"),
            Column("Deeper?", samples["sequence-deeper"], hint=f"Whether {target} coverage needs more reads"),
            Column(f"Reads for {target}", intervals(samples, "reads-needed"), hint=f"The {level} interval"),
            *(
                Column(heading, samples[measure], "number", f"{meaning} at {standard}")
                for measure, (heading, meaning) in _OTHER_MEASURES.items()
                if measure in samples
            ),
            Column("Total", totals, hint="Features in the whole community, where the data bound them"),
            Column("Note", samples["note"], "hidden"),
        ],
        selectable=True,
    )


def group_medians(samples: pd.DataFrame, groupings: Sequence[Grouping]) -> pd.DataFrame:
    """Return the medians of each group's samples that have an estimate."""
    is_estimated = samples["richness"].notna().to_numpy()
    values = samples.loc[is_estimated, ["reads", *samples.columns.intersection(list(MEASURE_NAMES))]]
    parts = []
    for grouping in groupings:
        groups = values.groupby(np.array(grouping.codes)[is_estimated])
        sizes = groups.size()
        names = {"column": grouping.column, "group": [grouping.names[code] for code in sizes.index], "samples": sizes}
        parts.append(pd.DataFrame(names).join(groups.median()))
    return pd.concat(parts, ignore_index=True)


def medians_table(medians: pd.DataFrame) -> Table:
    return Table(
        [
            Column("Column", medians["column"]),
            Column("Group", medians["group"]),
            Column("Samples", medians["samples"], "integer", "Samples with an estimate"),
            Column("Median reads", medians["reads"], "integer"),
            *(
                Column(f"Median {name}", medians[each], "number")
                for each, name in MEASURE_NAMES.items()
                if each in medians
            ),
        ]
    )
