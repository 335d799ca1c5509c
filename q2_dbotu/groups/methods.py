"""How the features were tested, in the sentences that the result keeps."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from q2_dbotu.common.wording import counted, listed
from q2_dbotu.groups.results import GroupComparison


def with_methods(results: GroupComparison) -> GroupComparison:
    sentences = (_normalisation(results), *_tests(results), *_effects(results), *_community(results))
    return replace(results, methods=sentences)


def _normalisation(results: GroupComparison) -> str:
    by_shares, tests = results.settings["by_total_reads"], results.hypotheses
    text = "Counts were normalised by a robust mean of the prevalent features, assuming that most are unchanged"
    if len(by_shares) == tests["comparison"].nunique():
        text = "Counts were taken as shares of all reads, as too few features could serve as a reference"
    elif by_shares:
        text += f" (in {listed(by_shares)}, as shares of all reads)"
    limits = ", allowing for each feature's detection limit" if tests["reporting-limit"].max() > 1 else ""
    return f"{text}, and any difference in depth that went with the design was removed by binomial thinning{limits}."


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
        + (", which also weighed a clean split in presence." if settings["n_resamples"] else ".")
    )
    if settings["subject"] is None:
        yield "Samples were treated as independent."
    else:
        yield (
            f"The {results.fit['n-subjects']:,} subjects (column {settings['subject']}) had random intercepts and were "
            "the unit of resampling."
        )
    yield _adjustment(results, counted(n_tests, "test"))


def _adjustment(results: GroupComparison, tests: str) -> str:
    n_resamples, within = results.settings["n_resamples"], results.settings["within_subjects"]
    if results.settings["control"] == "fdr":
        text = f"The false discovery rate over {tests} was controlled in two stages [@benjamini2006]"
    else:
        rule = "the step-down max-test [@westfall1993]" if n_resamples else "Bonferroni's rule"
        text = f"The family-wise error rate over {tests} was controlled by {rule}"
    if not n_resamples:
        return f"{text}, from large-sample p-values."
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
