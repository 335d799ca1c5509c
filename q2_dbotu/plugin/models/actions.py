"""The actions that fit and show a model."""

import biom
import qiime2

from q2_dbotu import latent
from q2_dbotu.latent import FittedModel, LatentModelResults
from q2_dbotu.plugin.framework import given_among, in_users_terms, show_cautions


def fit_latent_model(
    metadata: qiime2.Metadata,
    model: str,
    hypotheses: list | None = None,
    reference_levels: list | None = None,
    correction: bool = True,
    score_tests: bool = True,
    links: list | None = None,
    n_resamples: int = 999,
    random_seed: int = 0,
    subject: str | None = None,
    independent: bool = False,
    missing: str = "fiml",
    table: biom.Table = None,
    categorical: list | None = None,
    ignore: list | None = None,
    continuous: list | None = None,
    where: str | None = None,
) -> FittedModel:
    arguments = given_among(locals())
    arguments["model"] = model  # an empty one is a mistake, not a default
    with in_users_terms():
        results = latent.fit_latent_model(arguments.pop("metadata"), **arguments)
    show_cautions(results.notes)
    return results


def visualize_latent_model(output_dir: str, results: LatentModelResults) -> None:
    from q2_dbotu.reports.latent import write_latent_report

    write_latent_report(output_dir, results)
