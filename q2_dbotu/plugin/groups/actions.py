"""The actions that compare features."""

import biom
import pandas as pd
import qiime2

from q2_dbotu import latent
from q2_dbotu.latent import GroupComparison
from q2_dbotu.plugin.framework import given_among, in_users_terms, show_cautions


def compare_groups(
    table: biom.Table,
    metadata: qiime2.Metadata,
    group: str,
    taxonomy: pd.Series = None,
    reference: str | None = None,
    comparisons: str = "reference",
    covariates: list | None = None,
    subject: str | None = None,
    features: list | None = None,
    min_prevalence: float | None = None,
    sampling_depth: int | None = None,
    n_resamples: int = 999,
    random_seed: int = 0,
    independent: bool = False,
    interaction: str | None = None,
    continuous: list | None = None,
    level: str | int | None = None,
    control: str = "fwer",
    categorical: list | None = None,
    ignore: list | None = None,
    baseline: str | None = None,
    where: str | None = None,
    load: str | None = None,
    spike_ins: list | None = None,
    total_reads: str | None = None,
) -> GroupComparison:
    with in_users_terms():
        results = latent.compare_groups(**given_among(locals()))
    show_cautions(results.notes)
    return results


def analyze_groups(  # type: ignore[no-untyped-def]  # QIIME 2 2022.11 refuses annotations on a pipeline
    ctx,
    table,
    metadata,
    group,
    taxonomy=None,
    reference=None,
    comparisons="reference",
    covariates=None,
    subject=None,
    features=None,
    min_prevalence=None,
    sampling_depth=None,
    n_resamples=999,
    random_seed=0,
    independent=False,
    interaction=None,
    continuous=None,
    level=None,
    control="fwer",
    categorical=None,
    ignore=None,
    baseline=None,
    where=None,
    load=None,
    spike_ins=None,
    total_reads=None,
):
    arguments = {name: value for name, value in locals().items() if name != "ctx"}
    (results,) = ctx.get_action("dbotu", "compare_groups")(**arguments)
    (visualization,) = ctx.get_action("dbotu", "visualize_latent_model")(results)
    return results, visualization
