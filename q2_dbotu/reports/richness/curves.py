"""The report of visualize-richness. Throughout, `samples` holds each sample's estimates and forecasts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Caution, Choice, worded
from q2_dbotu.common.options import require_level
from q2_dbotu.reports import PALETTE, Column, Download, Table, counted, number, write_page
from q2_dbotu.reports.richness import pools
from q2_dbotu.reports.richness.bands import intervals
from q2_dbotu.reports.richness.methods import MEASURE_NAMES, describe_fit, describe_standard, percent, standard_of
from q2_dbotu.reports.richness.pools import pooled_curves
from q2_dbotu.reports.richness.sample_detail import NO, UNCLEAR, YES, forecast, sample_curve, sample_distributions
from q2_dbotu.richness import RichnessFit
from q2_dbotu.richness.fit import as_estimates
from q2_dbotu.richness.measures import FAITH_PD, MEASURES, SHANNON, SIMPSON
from q2_dbotu.richness.sample import spread_by_depth
from q2_dbotu.richness.settings import RARE_COUNTS
from q2_dbotu.study.groupings import Grouping, groupings
from q2_dbotu.study.metadata import Metadata

MOST_CURVES = 1000  # a sample's curves cost several times what its estimates do
_SCALES = ("linear", "logarithmic")
_WIDE_RANGE = 8  # the deepest sample over the median one, above which axes start logarithmic
_DESCRIBING = ["reads", "observed", "note", "advice"]
# Counts of features need few. Branch lengths and shares may be on any scale.
_DECIMALS = {name + end: 2 for name in MEASURES for end in ("", "-lower", "-upper")}
_OTHER_MEASURES = {
    SHANNON: ("Hill–Shannon", "Effective features: the exponential of Shannon's index,"),
    SIMPSON: ("Hill–Simpson", "Effective features: the inverse of Simpson's index,"),
    FAITH_PD: ("Faith's PD", "Branch length"),
}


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
    medians = _group_medians(samples, ways_to_group)
    pooled = pooled_curves(fit.table.matrix, ways_to_group, fit.settings.credible_level, fit.model.seed)
    cautions = [*_cautions_for(fit, samples), *of_metadata]

    plotted = [*_DESCRIBING, *(name + end for name in fit.measures for end in ("", "-lower", "-upper"))]

    write_page(
        output_dir,
        "richness/curves.html",
        title="Richness",
        summary=_summarize(fit, samples, target, pooled.sentence(level)),
        methods=_describe_methods(fit, samples),
        tables={
            "samples": _samples_table(samples, standard, level, target),
            "medians": _medians_table(medians),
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


def _summarize(fit: RichnessFit, samples: pd.DataFrame, target: str, on_pooling: str) -> list[str]:
    estimated = samples.dropna(subset="richness")
    fitted = estimated.dropna(subset="unseen-share")
    paragraphs = [_on_richness(fit, estimated)] if len(estimated) else []
    if len(fitted):
        paragraphs += [_on_sequencing_deeper(fitted, target), on_pooling, _on_totals(fitted)]
    elif fit.model.pipeline.shows_unseen:
        paragraphs += ["This model says nothing of what these samples missed. Their notes say why.", on_pooling]
    else:
        paragraphs.append(on_pooling)
    choices = worded(fit.facts_about(samples), Choice)
    return paragraphs + [" ".join(choices)] * bool(choices)


def _cautions_for(fit: RichnessFit, samples: pd.DataFrame) -> list[str]:
    cautions = list(worded(fit.facts_about(samples), Caution))
    if fit.model.name != RARE_COUNTS:
        cautions.append(f"The model {fit.model.name} can miss on real data. Test it on yours with check-richness.")
    if fit.model.cleaning:
        cautions.append(
            "Reads and features are those left after cleaning, so the estimates are not of the whole community."
        )
    return cautions


def _describe_methods(fit: RichnessFit, samples: pd.DataFrame) -> str:
    return (
        f"{describe_fit(fit)} {describe_standard(fit, samples)} Intervals are central "
        f"{percent(fit.settings.credible_level)} intervals for what a sample would show there. Coverage is the share "
        f"of the community that belongs to features seen in the sample. {pools.METHODS}"
    )


def _on_richness(fit: RichnessFit, estimated: pd.DataFrame) -> str:
    richness = estimated["richness"]
    sentence = (
        f"At {standard_of(fit)}, the median sample would show {richness.median():,.0f} features "
        f"(range {richness.min():,.0f} to {richness.max():,.0f})."
    )
    fewest, most = estimated["reads"].agg(["min", "max"])
    sentence += (fewest < most) * (
        " Compare samples by this number: the features observed also reflect depth, which runs from "
        f"{fewest:,} to {most:,} reads."
    )
    if FAITH_PD in estimated:
        median, least, greatest = map(number, estimated[FAITH_PD].agg(["median", "min", "max"]))
        sentence += f" The median of Faith's PD is {median} (range {least} to {greatest})."
    return sentence


def _on_sequencing_deeper(fitted: pd.DataFrame, target: str) -> str:
    verdicts = fitted["sequence-deeper"].value_counts().reindex([NO, YES, UNCLEAR], fill_value=0)
    ends = ("-lower", "", "-upper")
    least, gain, most = ((fitted[f"gain-from-doubling{end}"] / fitted["observed"]).median() for end in ends)
    lower, share, upper = (number(100 * fitted[f"unseen-share{end}"].median()) for end in ends)
    return (
        f"In the median sample, {share}% of the community ({lower}% to {upper}%) belongs to features that "
        f"were not seen. Sequencing twice as deep would add {gain:.0%} more features ({least:.0%} to {most:.0%}). "
        f"Of the {counted(len(fitted), 'sample')} with an estimate, {target} coverage is reached in {verdicts[NO]:,}, "
        f"needs more reads in {verdicts[YES]:,}, and is in doubt in {verdicts[UNCLEAR]:,}."
    )


def _on_totals(fitted: pd.DataFrame) -> str:
    if unbounded := fitted["total-upper"].isna().sum():
        return (
            f"The total number of features is not bounded by these data in {unbounded:,} of "
            f"{counted(len(fitted), 'sample')}, so don't compare totals."
        )
    return (
        "The model bounds each sample's total number of features, but totals rest on its assumptions and can't be "
        "checked against data."
    )


def _samples_table(samples: pd.DataFrame, standard: str, level: str, target: str) -> Table:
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


def _group_medians(samples: pd.DataFrame, groupings: Sequence[Grouping]) -> pd.DataFrame:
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


def _medians_table(medians: pd.DataFrame) -> Table:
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
