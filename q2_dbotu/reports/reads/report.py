"""Put the report of denoising together: its charts, tables and downloads."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from q2_dbotu.reads import Denoising
from q2_dbotu.reads.facts import failed_samples
from q2_dbotu.reads.results import LOSS_COLUMNS, READS_GIVEN, READS_KEPT
from q2_dbotu.reports import GREY, PALETTE, Chart, Column, Download, Table, write_page
from q2_dbotu.reports.reads import prose

_MOST_NAMED = 60  # samples on an axis
_COLOURS = dict(zip([READS_KEPT, *LOSS_COLUMNS], [PALETTE[0], *PALETTE[1:5], PALETTE[7], GREY], strict=True))


def write_denoising_report(output_dir: str | Path, record: Denoising) -> None:
    """Write the report of a result of `q2_dbotu.reads.denoise`."""
    stats, found = record.stats, record.findings
    steps = [step for step in LOSS_COLUMNS if stats[step].any()]
    charts = {
        "fates": _fate_chart(stats, steps),
        "lengths": _bars(found["lengths"], "Length of the OTU (bases)", "Reads"),
        "qualities": _quality_chart(found["qualities"]),
    }
    if found["overlaps"]:
        charts["overlaps"] = _bars(found["overlaps"], "Overlap of the mates (bases)", "Pairs")
    tables = {"samples": _sample_table(stats, steps), "kinds": _kind_table(found, stats[READS_KEPT].sum())}
    if failed := failed_samples(stats, found):
        tables["failed"] = _failed_table(stats, failed)
    if found["primers"]:
        tables["primers"] = _primer_table(found["primers"], stats[READS_GIVEN].sum())
    if found["lost"]:
        tables["lost"] = _lost_table(found["lost"])
    if found["neighbours"]:
        tables["neighbours"] = _neighbour_table(found["neighbours"])
    downloads = [Download("stats.tsv", "Each sample's reads, by the step that took them.", stats)]
    if found["lost"]:
        downloads.append(
            Download("lost.tsv", "Abundant sequences that are not in the table.", pd.DataFrame(found["lost"]))
        )
    write_page(
        output_dir,
        "reads/report.html",
        title="From reads to a table",
        summary=prose.summary(stats, found),
        cautions=record.notes,
        methods=prose.methods(stats, found),
        charts=charts,
        tables=tables,
        downloads=downloads,
        shown={*charts, *tables},
        found=found,
        figures=prose.figures(stats, found),
        steps=[prose.steps(found)[step] for step in steps],
    )


def _fate_chart(stats: pd.DataFrame, steps: list[str]) -> Chart:
    stats = stats.sort_values([READS_KEPT, READS_GIVEN], ascending=False, kind="stable")
    traces = [
        {
            "type": "bar",
            "name": prose.LABELS[column],
            "x": stats.index,
            "y": stats[column],
            "marker": {"color": _COLOURS[column]},
            "hovertemplate": "%{x}: %{y:,}",
        }
        for column in (READS_KEPT, *steps)
    ]
    axis = {"showticklabels": False, "ticks": ""} if len(stats) > _MOST_NAMED else {}
    layout = {"barmode": "stack", "bargap": 0 if axis else 0.2, "xaxis": axis, "legend": {"traceorder": "normal"}}
    return Chart(traces, x="Samples, by the reads kept", y="Reads", layout=layout)


def _bars(pairs: list[list[int]], x: str, y: str) -> Chart:
    values, sizes = np.array(pairs).T
    # An outline keeps a bar of one base visible on an axis of a thousand.
    marker = {"color": PALETTE[0], "line": {"color": PALETTE[0], "width": 1}}
    trace = {
        "type": "bar",
        "x": values,
        "y": sizes,
        "width": 0.8,
        "marker": marker,
        "hovertemplate": "%{x}: %{y:,}<extra></extra>",
    }
    return Chart([trace], x=x, y=y, layout={"height": 300, "xaxis": {"range": [values[0] - 10, values[-1] + 10]}})


def _quality_chart(profiles: list[list[list[float]]]) -> Chart:
    traces = [
        {"mode": "lines", "name": name, "x": [at for at, _ in profile], "y": [mean for _, mean in profile]}
        for name, profile in zip(("Forward", "Reverse"), profiles, strict=False)
    ]
    layout = {"height": 300, "yaxis": {"rangemode": "tozero"}}
    return Chart(traces, x="Position in the read", y="Mean quality (Phred)", layout=layout)


def _sample_table(stats: pd.DataFrame, steps: list[str]) -> Table:
    shares = stats[READS_KEPT] / stats[READS_GIVEN].where(stats[READS_GIVEN] > 0)
    stats = stats.assign(share=shares).sort_values("share", kind="stable", na_position="first")
    return Table(
        [
            Column("Sample", stats.index),
            Column("Given", stats[READS_GIVEN], "integer", "Reads, or pairs."),
            *(Column(prose.LABELS[column], stats[column], "integer") for column in (*steps, READS_KEPT)),
            Column("Share kept", stats["share"], "percent"),
        ]
    )


def _failed_table(stats: pd.DataFrame, causes: dict[str, str]) -> Table:
    rows = stats.loc[list(causes)]
    return Table(
        [
            Column("Sample", rows.index),
            Column("Given", rows[READS_GIVEN], "integer"),
            Column("Kept", rows[READS_KEPT], "integer"),
            Column("Likely cause", list(causes.values())),
        ]
    )


def _primer_table(primers: list[dict[str, Any]], n_reads: int) -> Table:
    rows = pd.DataFrame(primers)
    return Table(
        [
            Column("Primer", rows["name"]),
            Column("Sequence, 5′ to 3′", rows["sequence"]),
            Column("Place in the read", rows["at"]),
            Column("Share of reads", rows["reads"] / n_reads, "percent"),
        ]
    )


def _lost_table(lost: list[dict[str, Any]]) -> Table:
    rows = pd.DataFrame(lost)
    return Table(
        [
            Column("First bases", [f"{start[:30]}…" for start in rows["start"]], hint="lost.tsv has more."),
            Column("Sequence", rows["start"], "hidden"),
            Column("Lost as", rows["step"].map(prose.LABELS)),
            Column("Reads", rows["reads"], "integer", "Only reads whose first 150 bases have no error."),
            Column("Commonest in", rows["sample"]),
            Column("Share there", rows["share"], "percent"),
        ]
    )


def _kind_table(found: dict[str, Any], n_kept: int) -> Table:
    kinds = [(prose.KINDS[kind], row["sequences"], row["reads"]) for kind, row in found["called"].items()]
    if not found["is-noisy"]:
        kinds.append((prose.KINDS["others"], None, n_kept - sum(reads for *_, reads in kinds)))
    names, sequences, reads = zip(*kinds, strict=True)
    return Table(
        [
            Column("Kind", names),
            Column("Sequences", sequences, "integer"),
            Column("Reads", reads, "integer"),
            Column("Share of those kept", np.array(reads) / n_kept, "percent"),
        ]
    )


def _neighbour_table(neighbours: list[dict[str, Any]]) -> Table:
    rows = pd.DataFrame(neighbours, dtype=float)
    hint = "Its reads, as a share of its neighbour's."
    return Table(
        [
            Column("Differences", rows["differences"], "integer"),
            Column("Taken for errors", rows["errors"], "integer"),
            Column("Their usual share", rows["usual-error"], "percent", hint),
            Column("Kept as OTUs", rows["otus"], "integer"),
            Column("Their usual share ", rows["usual-otu"], "percent", hint),
        ]
    )
