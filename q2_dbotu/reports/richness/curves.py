"""The report of visualize-richness."""

from pathlib import Path

import numpy as np
import pandas as pd

from q2_dbotu.common.options import require_level
from q2_dbotu.reports import PALETTE, Download, write_page
from q2_dbotu.reports.richness.curve_summary import cautions_for, describe_methods, summarize
from q2_dbotu.reports.richness.curve_tables import group_medians, medians_table, samples_table
from q2_dbotu.reports.richness.methods import MEASURE_NAMES, percent, standard_of
from q2_dbotu.reports.richness.pools import pooled_curves
from q2_dbotu.reports.richness.sample_detail import forecast, sample_curve, sample_distributions
from q2_dbotu.richness import RichnessFit
from q2_dbotu.richness.fit import as_estimates
from q2_dbotu.richness.hill import MEASURES
from q2_dbotu.richness.sample import spread_by_depth
from q2_dbotu.study.groupings import groupings
from q2_dbotu.study.metadata import Metadata

MOST_CURVES = 1000  # a sample's curves cost several times what its estimates do
_SCALES = ("linear", "logarithmic")
_WIDE_RANGE = 8  # the deepest sample over the median one, above which axes start logarithmic
_DESCRIBING = ["reads", "observed", "note", "advice"]
# Counts of features need few. Branch lengths and shares may be on any scale.
_DECIMALS = {name + end: 2 for name in MEASURES for end in ("", "-lower", "-upper")}


def write_richness_report(
    output_dir: Path | str, fit: RichnessFit, metadata: Metadata | None, target_coverage: float
) -> list[str]:
    """Write the page and its downloads, and return its cautions."""
    require_level("target_coverage", target_coverage)
    with_curves = fit.table.samples
    if len(with_curves) > MOST_CURVES:
        usable = {name: sample for name, sample in with_curves.items() if not fit.is_withheld(sample)}
        with_curves = spread_by_depth(usable, MOST_CURVES)
    rows, forecast_rows, curves, distributions = [], [], {}, {}
    for sample, sample_id in zip(fit.each(), fit.sample_ids, strict=True):
        is_withheld = fit.is_withheld(sample.sample)
        rows.append(fit.row(sample))
        forecast_rows.append(forecast(sample, target_coverage, has_failed=is_withheld))
        if sample_id in with_curves:
            curves[sample_id] = sample_curve(sample, fit.measures, None if is_withheld else fit.depth)
            distributions[sample_id] = sample_distributions(sample)
    estimates = as_estimates(rows, fit.sample_ids)
    forecasts = pd.DataFrame(forecast_rows, index=estimates.index)
    samples = estimates.join(forecasts)
    level, target, standard = percent(fit.settings.credible_level), percent(target_coverage), standard_of(fit)
    ways_to_group, of_metadata = groupings(metadata, fit.sample_ids, len(PALETTE))
    medians = group_medians(samples, ways_to_group)
    pooled = pooled_curves(fit.table.matrix, ways_to_group, fit.settings.credible_level, fit.model.seed)
    cautions = [*cautions_for(fit, samples), *of_metadata]

    plotted = [*_DESCRIBING, *(name + end for name in fit.measures for end in ("", "-lower", "-upper"))]

    write_page(
        output_dir,
        "richness/curves.html",
        title="Richness",
        summary=summarize(fit, samples, target, pooled.sentence(level)),
        methods=describe_methods(fit, samples),
        tables={
            "samples": samples_table(samples, standard, level, target),
            "medians": medians_table(medians),
            "pools": pooled.table(level),
        },
        downloads=[
            Download("richness-estimates.tsv", "Each sample's estimates, as estimate-richness gives them.", estimates),
            Download(
                "sequencing-deeper.tsv",
                f"New features from as many reads again, and the reads that {target} coverage needs "
                f"(inf: over {fit.model.pipeline.reach} times the sample's own).",
                forecasts,
            ),
            Download("group-medians.tsv", "Each group's median reads, and the median of each measure.", medians),
            Download("curves.tsv", "The measures and the unseen share along each curve.", _long(curves, estimates)),
            pooled.download(),
        ],
        script="richness/curves.js",
        data={
            "ids": samples.index,
            "samples": dict(samples[plotted].round(_DECIMALS).items()),
            "curves": [_for_chart(curves.get(sample_id)) for sample_id in fit.sample_ids],
            "distributions": [distributions.get(sample_id) for sample_id in fit.sample_ids],
            "groupings": ways_to_group,
            "pooled": pooled.charts,
            "measures": fit.measures,
            "depth": fit.depth,
            "standard": standard,
            "target": 100 * target_coverage,
        },
        cautions=cautions,
        figures=[
            ("Samples", f"{len(samples):,}"),
            ("Compared at", standard),
            ("Median richness there", _median(samples["richness"], ",.0f")),
            ("Median coverage as sequenced", _median(1 - samples.dropna(subset="richness")["unseen-share"], ".2%")),
        ],
        columns=[grouping.column for grouping in ways_to_group],
        measures=[MEASURE_NAMES[measure] for measure in fit.measures],
        scales=_SCALES[:: -1 if samples["reads"].max() > _WIDE_RANGE * samples["reads"].median() else 1],
        level=level,
        target=target,
        standard=standard,
        has_depth=fit.depth is not None,
        furthest=fit.model.pipeline.reach,
        shows_unseen=fit.model.pipeline.shows_unseen,
        most_curves=f"{len(with_curves):,}",
    )
    return cautions


def _long(curves: dict[str, dict[str, np.ndarray]], estimates: pd.DataFrame) -> pd.DataFrame:
    parts = list(curves.values())
    index = pd.Index(curves, name=estimates.index.name).repeat([part["depth"].size for part in parts])
    return pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, index).round(8)


def _for_chart(curve: dict[str, np.ndarray] | None) -> dict[str, np.ndarray] | None:
    return curve and {name: values.round(_DECIMALS.get(name, 6)) for name, values in curve.items()}


def _median(values: pd.Series, style: str) -> str:
    return format(values.median(), style) if values.notna().any() else "–"
