"""What saved results of compare-groups must hold, in each version of the format."""

from q2_dbotu.latent.results import LatentModelResults
from q2_dbotu.plugin.latent.layout import FIRST_VERSION, Columns, require_rows
from q2_dbotu.plugin.latent.model_format import require_model

_FIRST_HYPOTHESES = Columns(
    (
        *FIRST_VERSION["hypotheses"].numbers,
        *("prevalence-level", "prevalence-reference", "share-level", "share-reference"),
        *("pseudocount", "reporting-limit", "critical-value"),
    ),
    (*FIRST_VERSION["hypotheses"].texts, "feature-id", "taxon", "comparison", "level", "reference", "detected-in"),
)
_FIRST_SETTINGS = (
    *("group", "reference", "comparisons", "covariates", "subject", "subjects_as", "features"),
    *("min_prevalence", "sampling_depth", "denominator", "n_resamples", "random_seed"),
)
_FIRST_FIGURES = (
    *("n-samples", "n-samples-in-table", "n-features-in-table"),
    *("share-of-reads-tested", "n-anchors", "effective-depth"),
)


def required_columns(version: int) -> dict[str, Columns]:
    return FIRST_VERSION | {"hypotheses": _FIRST_HYPOTHESES}


def checked(results: LatentModelResults, version: int) -> LatentModelResults:
    """Return the results as this release gives them, or raise ValueError if their files disagree."""
    require_rows("settings", results.settings, _FIRST_SETTINGS)
    require_rows("fit", results.fit, _FIRST_FIGURES)
    require_model(results)
    return results
