"""The sentences of the methods paragraph that the richness reports share."""

import pandas as pd

from q2_dbotu import __version__
from q2_dbotu.reports import cite, counted
from q2_dbotu.richness import RichnessFit
from q2_dbotu.richness.hill import FAITH_PD, RICHNESS, SHANNON, SIMPSON
from q2_dbotu.richness.settings import AUTO, DIRICHLET, MIXTURE, RARE_COUNTS

MEASURE_NAMES = {
    RICHNESS: "richness",
    SHANNON: "Hill–Shannon diversity",
    SIMPSON: "Hill–Simpson diversity",
    FAITH_PD: "Faith's PD",
}
MEASURE_UNITS = {
    RICHNESS: "features",
    SHANNON: "effective features",
    SIMPSON: "effective features",
    FAITH_PD: "units of branch length",
}


def percent(share: float) -> str:
    """Return a setting such as 0.975 as "97.5%"."""
    return f"{100 * share:.10g}%"


def standard_of(fit: RichnessFit) -> str:
    """Return "5,000 reads" or "95% coverage"."""
    return counted(fit.depth, "read") if fit.depth else f"{percent(fit.settings.coverage or 0)} coverage"


def describe_standard(fit: RichnessFit, estimates: pd.DataFrame) -> str:
    estimated = estimates.dropna(subset=RICHNESS)
    extrapolated = (estimated["reads"] < estimated["depth"]).sum()
    n_far = fit.is_extrapolated_far(estimates).sum()
    far = f" ({n_far:,} of them more than {fit.model.validated_extrapolation}-fold)" if n_far else ""
    return (
        f"Richness and the Hill numbers of orders 1 and 2 (Shannon and Simpson diversity) {cite('chao2014')} were "
        f"taken at {standard_of(fit)}{'' if fit.depth else ' ' + cite('chao2012')}, by interpolation for "
        f"{len(estimated) - extrapolated:,} samples and by extrapolation for {extrapolated:,}{far}; "
        f"{len(estimates) - len(estimated) or 'none'} had no estimate."
    )


def describe_fit(fit: RichnessFit) -> str:
    model, settings = fit.model, fit.settings
    description = {
        RARE_COUNTS: (
            f"a Bayesian fit of extended negative binomial {cite('engen1974')}, lognormal and Pareto laws to the "
            "rare counts, under a prior learnt from all samples"
        ),
        DIRICHLET: (
            f"a symmetric Dirichlet model {cite('downey2013')} with concentration {model.concentration:g}"
            f"{' (chosen by marginal likelihood)' if settings.concentration == AUTO else ''}, "
            f"{'with' if model.unbias else 'without'} the unbiasing step"
        ),
        MIXTURE: f"a mixture of a rare and a dominant Dirichlet component, after {cite('downey2013')}",
    }[model.name]
    sentences = [
        f"Richness of {counted(len(fit.sample_ids), 'sample')} was estimated with q2-dbotu {__version__} "
        f"(model {model.name}, random seed {model.seed}), using {description}."
    ]
    if model.cleaning:
        sentences.append(
            f"Rare features were first deleted at random, with a cleaning parameter of {model.cleaning:g}"
            f"{' (chosen on held-out reads)' if settings.cleaning == AUTO else ''}."
        )
    limit = "" if model.name == RARE_COUNTS else ", in interpolation only"
    if settings.min_reliable_count == 1:
        sentences.append("Counts were declared complete down to singletons.")
    elif settings.min_reliable_count:
        sentences.append(
            f"Features with fewer than {settings.min_reliable_count} reads in a sample were declared incompletely "
            f"reported{limit}."
        )
    else:
        sentences.append(
            "Estimates were averaged over curves for the chance that a rare feature is reported, weighted by the "
            f"table's counts{limit}; the probability that any were dropped was {model.detection.denoised_chance:.0%}."
        )
    if model.floor:
        sentences.append(
            f"A filter on the features' totals or prevalence was allowed for{limit}; its probability was "
            f"{model.floor.chance:.0%}."
        )
    return " ".join(sentences)
