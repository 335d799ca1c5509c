"""How the features were tested, in the sentences that the result keeps."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from q2_dbotu.common.wording import counted, listed
from q2_dbotu.groups.results import GroupComparison
from q2_dbotu.groups.variation import FEWEST_SUBJECTS


def with_methods(results: GroupComparison, is_thinned: bool) -> GroupComparison:
    sentences = (_normalisation(results, is_thinned), *_tests(results), *_effects(results), *_community(results))
    return replace(results, methods=sentences)


def untested_spreads(results: GroupComparison) -> str:
    """Say which groups' spreads were not compared, and why."""
    levels, spreads = results.settings["levels"], results.spreads
    if not levels or results.settings["interaction"] is not None or results.ordination.empty:
        return ""
    if spreads.empty:
        return f"Spreads were not compared, since that takes two groups of {FEWEST_SUBJECTS} or more subjects."
    small = [level for level in levels if level not in {*spreads["level"], *spreads["reference"]}]
    if not small:
        return ""
    return f"The comparison of spreads leaves out {listed(small)}, with fewer than {FEWEST_SUBJECTS} subjects."


def _normalisation(results: GroupComparison, is_thinned: bool) -> str:
    settings, tests = results.settings, results.hypotheses
    by_shares = settings["by_total_reads"]
    text = "Counts were normalised by a robust mean of the prevalent features, assuming that most are unchanged"
    if settings["load"]:
        text = f"Shares of reads were multiplied by each sample's load (column {settings['load']})"
    elif settings["spike_ins"]:
        text = f"Counts were divided by those of the spike-ins ({listed(settings['spike_ins'])})"
    elif len(by_shares) == tests["comparison"].nunique():
        text = "Counts were taken as shares of all reads, as too few features could serve as a reference"
    elif by_shares:
        text += f" (in {listed(by_shares)}, as shares of all reads)"
    if settings["table_kind"] == "proportions":
        depths = (
            f"in column {settings['total_reads']}" if settings["total_reads"] else "that their smallest values imply"
        )
        text = f"Proportions were turned into counts by the depths {depths}. {text}"
    depth = "reads per unit of load" if settings["scale"] == "absolute" else "effective depth"
    limits = ", allowing for each feature's detection limit" if tests["reporting-limit"].max() > 1 else ""
    if not is_thinned:
        return f"{text}. No reads were subsampled."
    return f"{text}. Reads were subsampled (binomial thinning) to even out the {depth} across the design{limits}."


def _tests(results: GroupComparison) -> Iterator[str]:
    settings = results.settings
    if settings["unanswered"]:
        yield f"There were too few subjects to test {listed(settings['unanswered'])}."
    answered = results.hypotheses[~results.hypotheses["comparison"].isin(settings["unanswered"])]
    if not (n_tests := answered["p-value"].count()):
        return
    yield (
        "For each feature, a logistic score test of presence and a moderated t test of log abundance where present "
        "were combined in an approximate Bayes factor [@wakefield2009]"
        + (", with a second t test that included the zeros." if settings["with_overall_score"] else ".")
        + (" Its prior for each kind of change was learnt from the other features." if settings["n_resamples"] else "")
    )
    if settings["comparisons"] == "any" and len(settings["levels"]) > 2:
        yield "The factors of each group against the rest were averaged with that of a difference among all groups."
    if settings["subject"] is None:
        yield "Samples were treated as independent."
    else:
        yield (
            f"The {results.fit['n-subjects']:,} subjects (column {settings['subject']}) had random intercepts and were "
            "the unit of resampling."
        )
    yield _adjustment(results, counted(n_tests, "test"))
    if settings["n_resamples"] and settings["few_arrangements"]:
        yield (
            f"In {listed(settings['few_arrangements'])}, the subjects allowed few permutations, so a finding had to "
            "exceed most that differ from the data, and to pass the same adjustment of the formula's p-values."
        )


def _adjustment(results: GroupComparison, tests: str) -> str:
    n_resamples, within = results.settings["n_resamples"], results.settings["within_subjects"]
    if results.settings["control"] == "fdr":
        text = f"The false discovery rate over {tests} was controlled by adaptive q-values [@storey2004]"
    else:
        rule = "the step-down max-test [@westfall1993]" if n_resamples else "Bonferroni's rule"
        text = f"The family-wise error rate over {tests} was controlled by {rule}"
    if not n_resamples:
        return f"{text}, from the formula's p-values."
    flips = f" (sign flips within subjects in {listed(within)})" if within else ""
    return (
        f"{text}, with {n_resamples:,} permutations{flips}, which also calibrated a global test that combines the "
        "largest statistic with a sum over all features."
    )


def _effects(results: GroupComparison) -> Iterator[str]:
    yield (
        "Each feature is shown by the effect that gave its evidence: the odds ratio of presence at equal depth; the "
        "fold change where present, from a truncated Poisson-lognormal model; or, where both gave evidence, the ratio "
        "of geometric means over all samples, with zeros at half the detection limit. The 95% intervals are pointwise."
    )
    tests = results.hypotheses
    if (
        results.settings["levels"]
        and not results.settings["interaction"]
        and np.isinf(tests["presence-estimate"]).any()
    ):
        yield "Where a group always or never had a feature, its odds ratio has only one limit [@newcombe2001]."


def _community(results: GroupComparison) -> Iterator[str]:
    yield "The ordination is a principal component analysis of the log abundances."
    if len(results.spreads):
        yield (
            "Each group's spread is the root mean squared Euclidean distance between the samples of different "
            "subjects, and spreads were compared by t tests with jackknife variances"
            + (", under Bonferroni's rule." if len(results.spreads) > 1 else ".")
        )
    if untested := untested_spreads(results):
        yield untested
