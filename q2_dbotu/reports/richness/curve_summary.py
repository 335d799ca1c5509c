"""What the report of visualize-richness says in words. `samples` holds each sample's estimates and forecasts."""

import pandas as pd

from q2_dbotu.common.facts import Caution, Choice, worded
from q2_dbotu.reports import counted
from q2_dbotu.reports.richness import pools
from q2_dbotu.reports.richness.methods import describe_fit, describe_standard, percent, standard_of
from q2_dbotu.reports.richness.sample_detail import NO, UNCLEAR, YES
from q2_dbotu.richness import RichnessFit
from q2_dbotu.richness.settings import RARE_COUNTS


def summarize(fit: RichnessFit, samples: pd.DataFrame, target: str, on_pooling: str) -> list[str]:
    estimated = samples.dropna(subset="richness")
    fitted = estimated.dropna(subset="unseen-share")
    paragraphs = [_on_richness(fit, estimated)] if len(estimated) else []
    if len(fitted):
        paragraphs += [_on_sequencing_deeper(fitted, target), on_pooling, _on_totals(fitted)]
    elif fit.model.pipeline.shows_unseen:
        paragraphs += ["This model says nothing of what these samples missed. Their notes say why.", on_pooling]
    else:
        paragraphs.append(on_pooling)
    choices = worded(fit.facts_about(samples), Choice)
    return paragraphs + [" ".join(choices)] * bool(choices)


def cautions_for(fit: RichnessFit, samples: pd.DataFrame) -> list[str]:
    cautions = list(worded(fit.facts_about(samples), Caution))
    if fit.model.name != RARE_COUNTS:
        cautions.append(f"The model {fit.model.name} can miss on real data. Test it on yours with check-richness.")
    if fit.model.cleaning:
        cautions.append(
            "Reads and features are those left after cleaning, so the estimates are not of the whole community."
        )
    return cautions


def describe_methods(fit: RichnessFit, samples: pd.DataFrame) -> str:
    return (
        f"{describe_fit(fit)} {describe_standard(fit, samples)} Intervals are central "
        f"{percent(fit.settings.credible_level)} intervals for what a sample would show there. Coverage is the share "
        f"of the community that belongs to features seen in the sample. {pools.METHODS}"
    )


def _on_richness(fit: RichnessFit, estimated: pd.DataFrame) -> str:
    richness = estimated["richness"]
    sentence = (
        f"At {standard_of(fit)}, the median sample would show {richness.median():,.0f} features "
        f"(range {richness.min():,.0f} to {richness.max():,.0f})."
    )
    fewest, most = estimated["reads"].agg(["min", "max"])
    return sentence + (fewest < most) * (
        " Compare samples by this number: the features observed also reflect depth, which runs from "
        f"{fewest:,} to {most:,} reads."
    )


def _on_sequencing_deeper(fitted: pd.DataFrame, target: str) -> str:
    verdicts = fitted["sequence-deeper"].value_counts().reindex([NO, YES, UNCLEAR], fill_value=0)
    gain = (fitted["gain-from-doubling"] / fitted["observed"]).median()
    lower, share, upper = (fitted[f"unseen-share{end}"].median() for end in ("-lower", "", "-upper"))
    return (
        f"In the median sample, {share:.2%} of the community ({lower:.2%} to {upper:.2%}) belongs to features that "
        f"were not seen, and sequencing twice as deep would add {gain:.0%} more features. Of the "
        f"{counted(len(fitted), 'sample')} with an estimate, {target} coverage is reached in {verdicts[NO]:,}, needs "
        f"more reads in {verdicts[YES]:,}, and is in doubt in {verdicts[UNCLEAR]:,}."
    )


def _on_totals(fitted: pd.DataFrame) -> str:
    if unbounded := fitted["total-upper"].isna().sum():
        return (
            f"The total number of features is not bounded by these data in {unbounded:,} of "
            f"{counted(len(fitted), 'sample')}, so don't compare totals."
        )
    return (
        "The model bounds each sample's total number of features, but totals rest on its assumptions and can't be "
        "checked against data."
    )
