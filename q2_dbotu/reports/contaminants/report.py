"""Put the report on contaminants together."""

from pathlib import Path

import biom
import numpy as np
import pandas as pd
import scipy.sparse

from q2_dbotu.contaminants import Cleaning
from q2_dbotu.contaminants.evidence import (
    EMPTY,
    LIKE_BLANKS,
    MARKER,
    MISSED,
    MIXTURE,
    NO_SAMPLE,
    ONE_SAMPLE,
    REAGENT,
    SUSPECT,
)
from q2_dbotu.reports import PALETTE, Chart, Column, Download, Table, write_page
from q2_dbotu.reports.contaminants import prose
from q2_dbotu.study.taxonomy import Taxonomy, as_taxonomy, feature_labels, taxa_of

_MOST_LISTED = 5000  # features
_MOST_PLOTTED = 400_000  # counts: about 3 MB of the page
_MOST_NAMED = 60  # samples along an axis
_LOOKS = {
    REAGENT: "Mostly features that are scarce in the samples, and confirmed as reagent.",
    ONE_SAMPLE: "Most like one sample: a splash, a swapped label, or a sample that is itself mostly reagent.",
    MIXTURE: "Most like the samples taken together, as cross-talk would make it.",
    NO_SAMPLE: "Unlike the samples, but not confirmed as reagent.",
    EMPTY: "Too few reads to tell, which is what a clean blank looks like.",
}


def write_contaminants_report(output_dir: str | Path, cleaning: Cleaning, taxonomy: Taxonomy | None = None) -> None:
    """Write the report of a cleaning.

    Raises
    ------
    ValueError
        If the two tables are not those that came with the evidence.
    """
    evidence, taxonomy = cleaning.evidence, as_taxonomy(taxonomy)
    kept, removed = _aligned(cleaning.table, cleaning, "cleaned"), _aligned(cleaning.removed, cleaning, "removed")
    samples, blanks = prose.split(evidence.samples)
    features = evidence.features
    if taxonomy is not None:
        features = features.assign(taxon=taxa_of(features.index, taxonomy))
    flagged = features[features["verdict"].isin(list(prose.VERDICTS))]
    flagged = flagged.assign(removed=flagged[list(prose.SOURCES)].sum(axis="columns"))
    shown = flagged.sort_values(["removed", "kept-reads"], ascending=False, kind="stable")[:_MOST_LISTED]
    plotted = shown[(shown["n-samples"] + shown["n-blanks"]).cumsum() <= _MOST_PLOTTED]
    rows = features.index.get_indexer(plotted.index)
    has_removed = bool(flagged["removed"].any())
    write_page(
        output_dir,
        "contaminants/report.html",
        title="Contaminants and cross-talk",
        summary=prose.summary(evidence),
        cautions=evidence.notes,
        methods=prose.methods(evidence),
        charts={"sources": _source_chart(samples)} if has_removed else {},
        tables={
            "samples": _sample_table(samples, has_blanks=not blanks.empty),
            **({"blanks": _blank_table(blanks)} if len(blanks) else {}),
            **({"features": _feature_table(shown, taxonomy, has_blanks=not blanks.empty)} if len(shown) else {}),
        },
        downloads=[
            Download("features.tsv", "Every feature, with its verdict and its reads by source.", features),
            Download("samples.tsv", "Every sample and blank, with its reads by source.", evidence.samples),
        ],
        script="contaminants/report.js" if len(shown) else None,
        data={
            "ids": evidence.samples.index,
            "depths": evidence.samples["input-reads"],
            "isBlank": evidence.samples["role"] == "blank",
            "reagentShares": evidence.samples["reagent-share"].round(6),
            "concentrations": evidence.samples["concentration"],
            "byReagent": plotted["verdict"].isin([MARKER, MISSED, SUSPECT])
            | (plotted["background-reads"] > plotted["cross-talk-reads"]),
            "kept": _by_row(kept[rows]),
            "removed": _by_row(removed[rows]),
        },
        has_removed=has_removed,
        looks=[(look.capitalize(), meaning) for look, meaning in _LOOKS.items() if (blanks["resembles"] == look).any()],
        sources=[words for name, words in prose.SOURCES.items() if samples[name].any()],
        verdicts=[
            (name.capitalize(), text) for name, text in prose.VERDICTS.items() if (shown["verdict"] == name).any()
        ],
        n_flagged=len(flagged),
        n_listed=len(shown),
        n_plotted=len(plotted),
    )


def _aligned(table: biom.Table, cleaning: Cleaning, name: str) -> scipy.sparse.csr_matrix:
    """Return a table's counts with the evidence's rows and columns, after checking that they belong together."""
    features, samples, cells = cleaning.features, cleaning.samples, table.matrix_data.tocoo()
    rows = features.index.get_indexer(table.ids("observation").astype(str))[cells.row]
    columns = samples.index.get_indexer(table.ids().astype(str))[cells.col]
    reads = samples["kept-reads"] if name == "cleaned" else samples["input-reads"] - samples["kept-reads"]
    if (rows < 0).any() or (columns < 0).any() or (np.bincount(columns, cells.data, len(samples)) != reads).any():
        raise ValueError(
            f"The {name} table is not the one that came with this evidence: their samples, features or reads differ. "
            "Give the three outputs of one run of remove-contaminants, before any filtering."
        )
    return scipy.sparse.csr_matrix((cells.data.astype(np.int64), (rows, columns)), (len(features), len(samples)))


def _by_row(counts: scipy.sparse.csr_matrix) -> dict[str, np.ndarray]:
    return {"starts": counts.indptr, "samples": counts.indices, "reads": counts.data}


def _shares(samples: pd.DataFrame) -> pd.DataFrame:
    """Return each sample's shares of reads by source, the most contaminated first."""
    shares = samples[list(prose.SOURCES)].div(samples["input-reads"].clip(lower=1), axis="index")
    return shares.iloc[np.argsort(-shares.sum(axis="columns").to_numpy(), kind="stable")]


def _source_chart(samples: pd.DataFrame) -> Chart:
    shares = _shares(samples)
    traces = [
        {
            "type": "bar",
            "name": name,
            "x": shares.index,
            "y": (100 * shares[column]).round(4),
            "marker": {"color": colour},
            "hovertemplate": "%{x}: %{y:.3g}%",
        }
        for (column, (name, _)), colour in zip(prose.SOURCES.items(), (PALETTE[1], PALETTE[4], PALETTE[3]), strict=True)
        if shares[column].any()
    ]
    axis = {} if len(shares) <= _MOST_NAMED else {"showticklabels": False, "ticks": "", "showgrid": False}
    layout = {"barmode": "stack", "showlegend": True, "xaxis": axis, "bargap": 0 if axis else 0.15}
    return Chart(traces, "Samples, from the most contaminated", "Reads removed (%)", layout)


def _run_column(libraries: pd.DataFrame) -> list[Column]:
    return [Column("Run", libraries["run"])] if libraries["run"].ne("").any() else []


def _sample_table(samples: pd.DataFrame, has_blanks: bool) -> Table:
    # Those like the blanks lost the least, but need the reader's attention most.
    samples = samples.loc[_shares(samples).index].sort_values("resembles", ascending=False, kind="stable")
    shares = _shares(samples).loc[samples.index]
    sources = list(prose.SOURCES) if has_blanks else ["cross-talk-reads"]
    signs = [samples["resembles"] == LIKE_BLANKS, samples["reagent-share"] > 0.5]
    notes = np.select(signs, ["like the blanks, and kept", "mostly reagent"], "")
    return Table(
        [
            Column("Sample", samples.index),
            *_run_column(samples),
            Column("Reads", samples["input-reads"], "integer"),
            Column("Kept", samples["kept-reads"], "integer"),
            *(Column(prose.SOURCES[name][0], shares[name], "percent", prose.SOURCES[name][1]) for name in sources),
            *([Column("Note", notes)] if (notes != "").any() else []),
        ]
    )


def _blank_table(blanks: pd.DataFrame) -> Table:
    blanks = blanks.sort_values("input-reads", ascending=False, kind="stable")
    return Table(
        [
            Column("Blank", blanks.index),
            *_run_column(blanks),
            Column("Reads", blanks["input-reads"], "integer"),
            Column("Looks like", blanks["resembles"]),
            Column(
                "Scarce in samples",
                blanks["reagent-share"],
                "percent",
                "Its reads in features that samples have little of",
            ),
            Column("Closest sample", blanks["closest-sample"]),
            Column("In common", blanks["similarity"], "percent", "The share of reads that the two have in common"),
        ]
    )


def _feature_table(features: pd.DataFrame, taxonomy: pd.Series | None, has_blanks: bool) -> Table:
    of_blanks = [
        Column("Blanks with it", features["n-blanks"], "integer"),
        Column("Share of blanks", features["blank-share"], "percent", "Its mean share of a blank's reads"),
    ]
    return Table(
        [
            Column("Feature", feature_labels(features.index, taxonomy)),
            Column("Verdict", features["verdict"]),
            Column("Reads removed", features["removed"], "integer"),
            Column("Reads kept", features["kept-reads"], "integer"),
            Column("Samples with it", features["n-samples"], "integer"),
            Column("Removed from", features["n-removed"], "integer"),
            *(of_blanks if has_blanks else []),
            Column("ID", features.index, "hidden"),
            Column("Taxon", taxa_of(features.index, taxonomy), "hidden"),
        ],
        selectable=True,
    )
