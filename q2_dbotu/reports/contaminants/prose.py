"""The report's summary and methods paragraph, and what its terms mean."""

import pandas as pd

from q2_dbotu.common.messages import name_some
from q2_dbotu.contaminants import Evidence
from q2_dbotu.contaminants.blanks import AGREEMENT, CONCENTRATION, UNCONFIRMED
from q2_dbotu.contaminants.constants import Constants
from q2_dbotu.contaminants.evidence import EMPTY, MARKER, MISSED, STRAY, SUSPECT
from q2_dbotu.reports import cite, counted, listed

SOURCES = {
    "reagent-reads": ("Reagent", "Features that came with the kit or the laboratory, as the blanks show."),
    "background-reads": (
        "Background",
        "Organisms that are real in other samples, at the level that reached the blanks.",
    ),
    "cross-talk-reads": ("Cross-talk", "Reads of the run's other samples, assigned to the wrong one."),
}
VERDICTS = {
    MARKER: "Common in the blanks, or rises with what they hold. Removed wherever the sample's reagent explains it.",
    MISSED: "The blanks hold little or none of it, but most features this scarce are reagents that they missed.",
    STRAY: "Removed from the samples where cross-talk or background explains it better than living there.",
    SUSPECT: "More common in the blanks, or in the samples with more reagent. It may be real, and so was kept.",
}
_SUPPORT = {
    AGREEMENT: "the same features recur in several blanks and are scarce in the samples",
    CONCENTRATION: "their features take a larger share of the samples that had less DNA",
}


def percent(share: float) -> str:
    return "under 0.01%" if 0 < share < 1e-4 else f"{100 * share:.{2 if share < 0.1 else 3}g}%"


def summary(evidence: Evidence) -> list[str]:
    samples, blanks = split(evidence.samples)
    return [_outcome(evidence.features, samples), _use_of_blanks(samples, blanks), _cross_talk(samples)]


def methods(evidence: Evidence) -> str:
    samples, blanks = split(evidence.samples)
    support = set(samples["blank-support"]) if (blanks["resembles"] != EMPTY).any() else set()
    by_run = f", separately for each of {samples['run'].nunique()} runs" if samples["run"].nunique() > 1 else ""
    sentences = [
        f"Contamination was removed with q2-dbotu {evidence.version}, which keeps or removes each count whole."
    ]
    if support:
        sentences.append(
            f"Features that were more abundant in {counted(len(blanks), 'negative control')} than in the samples were "
            f"candidate reagent contaminants{by_run}."
        )
    if signs := [words for sign, words in _SUPPORT.items() if sign in support]:
        sentences.append(
            f"The controls were accepted because {', or '.join(signs)} {cite('davis2018')}. These features measured "
            "each sample's share of reagent. Counts that this share explained were removed, as were scarce features "
            "where most such were estimated to be reagents that the controls missed. Organisms that were real in "
            "other samples were removed as background where they were no more abundant than the controls predicted."
        )
    if UNCONFIRMED in support:
        sentences.append(
            f"{'Where' if signs else 'As'} the controls could not be told from real organisms, only features at least "
            f"{Constants.safe_enrichment:g} times as abundant in them as in the samples were removed as reagent."
        )
    sentences.append(
        f"The rate of cross-talk between samples {cite('edgar2018')} was estimated from the table{by_run}, and a count "
        "was removed where stray reads explained it better than the feature's presence in the sample did."
    )
    return " ".join([*sentences, _outcome(evidence.features, samples)])


def split(libraries: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the samples' rows and the blanks'."""
    is_blank = libraries["role"] == "blank"
    return libraries[~is_blank], libraries[is_blank]


def _outcome(features: pd.DataFrame, samples: pd.DataFrame) -> str:
    total, removed = samples["input-reads"].sum(), samples[list(SOURCES)].sum()
    if not removed.any():
        return f"No reads were removed from the {counted(len(samples), 'sample')}."
    parts = [f"{percent(reads / total)} as {SOURCES[name][0].lower()}" for name, reads in removed.items() if reads]
    touched = features[features["n-removed"] > 0]
    n_gone = (touched["kept-reads"] == 0).sum()
    return (
        f"Of the {total:,} reads in {counted(len(samples), 'sample')}, {removed.sum():,} were removed: "
        f"{listed(parts)}. Of {counted((features['n-samples'] > 0).sum(), 'feature')}, this removed {n_gone:,} from "
        f"every sample and {len(touched) - n_gone:,} from some."
    )


def _use_of_blanks(samples: pd.DataFrame, blanks: pd.DataFrame) -> str:
    if blanks.empty:
        return "No blanks were named, so only cross-talk was looked for. Reagent contaminants, if any, remain."
    n_empty = (blanks["resembles"] == EMPTY).sum()
    given = f"The evidence on reagents is {counted(len(blanks), 'blank')}"
    if n_empty == len(blanks):
        return f"{given} with almost no reads: no sign of contamination."
    given += f" ({n_empty:,} with almost no reads)" if n_empty else ""
    n_measured = samples["concentration"].notna().sum()
    given += f" and the DNA concentrations of {counted(n_measured, 'sample')}." if n_measured else "."
    with_blanks = blanks.loc[blanks["resembles"] != EMPTY, "run"]
    if without := [run for run in samples.loc[~samples["run"].isin(with_blanks), "run"].unique() if run]:
        given += f" Runs that have no blank with reads were judged by the other runs' blanks: {name_some(without)}."
    signs = [words for sign, words in _SUPPORT.items() if (samples["blank-support"] == sign).any()]
    if not signs:
        return f"{given} Nothing confirms that the blanks hold reagent, so most of their features were kept."
    return f"{given} The blanks were believed, because {', or '.join(signs)}."


def _cross_talk(samples: pd.DataFrame) -> str:
    rates = samples.groupby("run")["cross-talk-rate"].first().dropna()
    if rates.empty:
        return "The samples are too few or too alike to show the rate of cross-talk."
    if not samples["cross-talk-reads"].any():
        return "No cross-talk was found. A denoiser that drops single reads hides most of it."
    low, high = percent(rates.min()), percent(rates.max())
    high += " or more" if rates.max() >= Constants.most_rate else ""
    span = high if high.startswith(low) else f"{low} to {high}, by run"
    return (
        f"The rate of cross-talk, the share of reads that strayed to another sample, is estimated at {span}. Those "
        "that strayed to a sample where their organism lives can't be removed."
    )
