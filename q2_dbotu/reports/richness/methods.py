"""The sentences of the methods paragraph that the richness reports share."""

import pandas as pd

from q2_dbotu import __version__
from q2_dbotu.reports import cite, counted
from q2_dbotu.richness import RichnessFit
from q2_dbotu.richness.facts import describe_pipeline
from q2_dbotu.richness.measures import FAITH_PD, RICHNESS, SHANNON, SIMPSON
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
    standard = standard_of(fit) if fit.depth else f"{standard_of(fit)} {cite('chao2012')}"
    sentence = (
        "Richness and the Hill numbers of orders 1 and 2, which are the exponential of Shannon's index and the inverse "
        f"of Simpson's {cite('chao2014')}, were taken at {standard}, by interpolation for "
        f"{counted(len(estimated) - extrapolated, 'sample')} and by extrapolation for {extrapolated:,}; "
        f"{len(estimates) - len(estimated) or 'none'} had no estimate."
    )
    if FAITH_PD in fit.measures:
        sentence += (
            f" Faith's phylogenetic diversity {cite('faith1992')} was predicted from that richness, by how the two "
            f"rose together in subsamples of each sample {cite('nipperess2013')}."
        )
    return sentence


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
    if not model.pipeline.shows_unseen:
        description = "the expected counts in random subsamples" if model.pipeline.reach == 1 else "the counts observed"
    elif model.name == RARE_COUNTS and not model.fits_laws:
        description = "a power of depth set by each sample's share of rare features, with an error common to all"
    sentences = [
        f"Richness of {counted(len(fit.sample_ids), 'sample')} was estimated with q2-dbotu {__version__} "
        f"(model {model.name}, random seed {model.seed}), using {description}."
    ]
    if model.cleaning:
        sentences.append(
            f"Rare features were first deleted at random, with a cleaning parameter of {model.cleaning:g}"
            f"{' (chosen on held-out reads)' if settings.cleaning == AUTO else ''}."
        )
    basis = "As declared" if settings.min_reliable_count else "Judging by its counts"
    sentences.append(f"{basis}, the table was {describe_pipeline(model.pipeline)}.")
    if model.pipeline.drops_features:
        limit = "" if model.name == RARE_COUNTS else ", in interpolation only"
        sentences.append(f"Estimates are of what that pipeline would report{limit}.")
    return " ".join(sentences)
