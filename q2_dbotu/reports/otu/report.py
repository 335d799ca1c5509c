"""Put the OTU report together."""

from collections.abc import Callable
from pathlib import Path

import biom
import pandas as pd

from q2_dbotu.common.progress import progress_bar
from q2_dbotu.otu import check_membership
from q2_dbotu.reports import Download, write_page
from q2_dbotu.reports.otu import explorer, learnt, overview, prose
from q2_dbotu.reports.otu.tallies import Tallies, tally, with_labels


def write_otu_report(
    output_dir: str | Path, table: biom.Table, membership: pd.DataFrame, taxonomy: pd.Series | None = None
) -> None:
    """Write the report of a membership, given the table before merging.

    Raises
    ------
    ValueError
        If the membership is not that of the table, as when the table is already merged.
    """
    with progress_bar("Writing the report", 4, "steps") as bar:
        check_membership(table, membership)
        bar.update()
        tallies = tally(table, membership, taxonomy)
        bar.update()
        _write(output_dir, tallies, membership, taxonomy, bar.update)


def _write(
    output_dir: str | Path,
    tallies: Tallies,
    membership: pd.DataFrame,
    taxonomy: pd.Series | None,
    advance: Callable[[], object],
) -> None:
    settings = prose.settings_of(membership)
    drawn = overview.merges_to_draw(tallies)
    pointed_to = explorer.rows_pointed_to(tallies, drawn.index)
    listed = explorer.rows_to_list(tallies, pointed_to)
    tallies = with_labels(tallies, listed, taxonomy)
    charted, has_all_counts = explorer.rows_to_chart(tallies, listed, pointed_to)
    n_by_reason = tallies.features["reason"].value_counts()
    reasons, has_model = prose.reasons(settings), settings.get("test") == "error-model"
    rates = learnt.rate_charts(tallies)
    data = explorer.explorer_data(tallies, listed, charted, reasons)
    advance()
    write_page(
        output_dir,
        "otu/report.html",
        title="Distribution-based OTUs",
        summary=prose.summary(tallies, settings, has_taxonomy=taxonomy is not None),
        cautions=list(prose.cautions(tallies, membership)),
        methods=prose.methods(tallies, settings),
        charts={**rates, **overview.sample_charts(tallies.samples), "merges": overview.merge_chart(tallies, drawn)},
        tables={
            "samples": overview.sample_table(tallies.samples),
            **({"kinds": learnt.kind_table(tallies)} if has_model else {}),
        },
        downloads=_downloads(tallies, reasons, has_taxonomy=taxonomy is not None),
        script="otu/report.js",
        data=data,
        has_model=has_model,
        has_rates=bool(rates),
        test=prose.applied_test(settings),
        reasons=[(*reasons[reason], n_by_reason[reason]) for reason in reasons if reason in n_by_reason],
        n_features=len(tallies.features),
        n_otus=len(tallies.otus),
        n_samples=len(tallies.samples),
        n_reads=tallies.features["reads"].sum(),
        n_merges_drawn=drawn.sum(),
        n_points=len(drawn),
        n_across=tallies.is_across.sum(),
        n_across_listed=tallies.is_across[listed].sum(),
        n_listed=len(listed),
        n_charted=len(charted),
        has_all_counts=has_all_counts,
    )


def _downloads(tallies: Tallies, reasons: prose.Reasons, has_taxonomy: bool) -> list[Download]:
    unused = [] if has_taxonomy else ["taxon", "across-genera", "conflicting-rank", "merges-across-genera"]
    unused += ["edits", "breakpoint", "length", "primer-bases", "reversed"]  # in the membership, and slow to write
    unused += [
        name for name in ("divergence", "artefact-score", "second-parent") if tallies.features[name].isna().all()
    ]
    features, otus = (frame.drop(columns=unused, errors="ignore") for frame in (tallies.features, tallies.otus))
    names = {reason: name for reason, (name, _) in reasons.items()}
    for frame in (features, otus):
        frame["reason-code"], frame["reason"] = frame["reason"], frame["reason"].map(names)
    return [
        Download("features.tsv", "Every feature, with its full ID, its OTU and the reason for the decision.", features),
        Download("otus.tsv", "Every OTU, with its numbers of features, reads and samples.", otus),
        Download("samples.tsv", "Every sample's features and reads, before and after merging.", tallies.samples),
    ]
