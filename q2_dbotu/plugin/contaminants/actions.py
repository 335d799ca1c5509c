"""The actions that remove contaminants."""

import biom
import pandas as pd
import qiime2

from q2_dbotu import contaminants
from q2_dbotu.contaminants import Evidence
from q2_dbotu.plugin.framework import given, show_cautions


def remove_contaminants(
    table: biom.Table,
    metadata: qiime2.Metadata = None,
    blank_column: str | None = None,
    blank_values: list | None = None,
    concentration: str | None = None,
    run: str | None = None,
) -> (biom.Table, biom.Table, Evidence):  # type: ignore[syntax]
    cleaning = contaminants.remove_contaminants(
        table,
        metadata,
        blank_column=given(blank_column),
        blank_values=given(blank_values),
        concentration=given(concentration),
        run=given(run),
    )
    show_cautions(cleaning.notes)
    return cleaning.table, cleaning.removed, cleaning.evidence


def visualize_contaminants(
    output_dir: str,
    cleaned_table: biom.Table,
    removed_table: biom.Table,
    evidence: Evidence,
    taxonomy: pd.Series = None,
) -> None:
    from q2_dbotu.reports.contaminants import write_contaminants_report

    write_contaminants_report(output_dir, contaminants.Cleaning(cleaned_table, removed_table, evidence), taxonomy)


def analyze_contaminants(  # type: ignore[no-untyped-def]  # QIIME 2 2022.11 refuses annotations on a pipeline
    ctx, table, metadata=None, taxonomy=None, blank_column=None, blank_values=None, concentration=None, run=None
):
    arguments = {name: value for name, value in locals().items() if name not in ("ctx", "taxonomy")}
    outputs = ctx.get_action("dbotu", "remove_contaminants")(**arguments)
    (visualization,) = ctx.get_action("dbotu", "visualize_contaminants")(*outputs, taxonomy)
    return *outputs, visualization
