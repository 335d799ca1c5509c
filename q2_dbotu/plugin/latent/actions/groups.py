"""The actions that compare features."""

import biom
import pandas as pd
import qiime2

from q2_dbotu import latent
from q2_dbotu.latent import LatentModelResults
from q2_dbotu.plugin.framework import as_frame, show_cautions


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
    score_tests: bool = True,
    n_resamples: int = 999,
    random_seed: int = 0,
    independent: bool = False,
) -> LatentModelResults:
    # Galaxy sends a field that was left blank as empty text.
    results = latent.compare_groups(
        table,
        as_frame(metadata),
        group,
        reference=reference or None,
        comparisons=comparisons,
        covariates=covariates or (),
        subject=subject or None,
        independent=independent,
        features=features,
        min_prevalence=min_prevalence,
        sampling_depth=sampling_depth,
        taxonomy=taxonomy,
        score_tests=score_tests,
        n_resamples=n_resamples,
        random_seed=random_seed,
    )
    show_cautions(results.notes)
    return results
