"""The methods paragraph, filled in from the run."""

from q2_dbotu import __version__
from q2_dbotu.reports import cite, counted, listed
from q2_dbotu.reports.groups.findings import Findings
from q2_dbotu.reports.groups.summary import question


def methods_paragraph(findings: Findings) -> str:
    settings, fit = findings.settings, findings.results.fit
    verb = "tested" if findings.is_answered else "described"
    chosen = "named in advance"
    if not settings["features"]:
        chosen = f"with a prevalence of at least {100 * settings['min_prevalence']:.3g}%"
    units = f"taxa at the rank of {settings['level']}" if settings["level"] else "features"
    release = "" if findings.is_first_method else f" {__version__}"
    return " ".join(
        [
            f"We {verb} {question(findings)}, using compare-groups of q2-dbotu{release}.",
            f"{_exclusions(findings)}, and those analysed had at least {settings['sampling_depth']:,} reads.",
            f"Of {fit['n-features-in-table']:,} {units}, the {findings.tests['feature-id'].nunique():,} {chosen} were "
            f"{verb} ({fit['share-of-reads-tested']:.1%} of reads).",
            _normalisation(findings),
            *(_first_tests(findings) if findings.is_first_method else _tests(findings)),
            f"The random seed was {settings['random_seed']}.",
        ]
    )


def _exclusions(findings: Findings) -> str:
    fit, left_out = findings.results.fit, findings.results.left_out
    if not (n_lost := fit["n-samples-in-table"] - fit["n-samples"]):
        return "No sample was excluded"
    reasons = left_out["reason"][left_out["kind"] == "sample"].str.replace(r": \d.*", "", regex=True)
    why = "; ".join(f"{reason}: {count:,}" for reason, count in reasons.value_counts().sort_index().items())
    return f"We excluded {n_lost:,} of {fit['n-samples-in-table']:,} samples ({why})"


def _normalisation(findings: Findings) -> str:
    by_shares = findings.settings["by_total_reads"]
    text = "Counts were normalised by a robust mean of the prevalent features, assuming that most are unchanged"
    if len(by_shares) == len(findings.comparisons):
        text = "Counts were taken as shares of all reads, as too few features could serve as a reference"
    elif by_shares:
        text += f" (in {listed(by_shares)}, as shares of all reads)"
    limits = ", allowing for each feature's reporting limit" if findings.tests["reporting-limit"].max() > 1 else ""
    return f"{text}, and any difference in depth that went with the design was removed by binomial thinning{limits}."


def _tests(findings: Findings) -> list[str]:
    settings = findings.settings
    untested = [f"There were too few subjects to test {listed(findings.unanswered)}."] if findings.unanswered else []
    effects = (
        "Fold changes where present came from a truncated Poisson-lognormal model. Their 95% intervals, and those of "
        "the odds ratios, are pointwise."
    )
    if not findings.is_answered:
        return [*untested, effects]
    tests = counted((~findings.tests["comparison"].isin(findings.unanswered)).sum(), "test")
    subjects = "Samples were treated as independent."
    if settings["subject"] is not None:
        subjects = (
            f"The {findings.results.fit['n-subjects']:,} subjects (column {settings['subject']}) had random intercepts "
            "and were the unit of resampling."
        )
    if findings.controls_fdr:
        adjustment = f"The false discovery rate over {tests} was controlled in two stages {cite('benjamini2006')}"
    else:
        rule = f"the step-down max-test {cite('westfall1993')}" if settings["n_resamples"] else "Bonferroni's rule"
        adjustment = f"The family-wise error rate over {tests} was controlled by {rule}"
    source = ", from large-sample p-values."
    if settings["n_resamples"]:
        flips = (
            f" (sign flips within subjects in {listed(settings['within_subjects'])})"
            if settings["within_subjects"]
            else ""
        )
        source = (
            f", with {settings['n_resamples']:,} permutations{flips}, which also calibrated a global test that "
            "combines the largest statistic with a sum over all features."
        )
    return [
        "For each feature, a logistic score test of presence and a moderated t test of log abundance where present "
        f"were combined in an approximate Bayes factor {cite('wakefield2009')}"
        + (", which also weighed a clean split in presence." if settings["n_resamples"] else "."),
        subjects,
        adjustment + source,
        *untested,
        effects,
    ]


def _first_tests(findings: Findings) -> list[str]:
    settings = findings.settings
    null = "computed under a model with one latent variable"
    if settings["n_resamples"]:
        null = f"from {settings['n_resamples']:,} permutations {cite('freedman1983')}"
    subjects = (
        "were treated as independent" if settings["subject"] is None else f"were grouped by {settings['subject']}"
    )
    return [
        f"Samples {subjects}. The t statistics of log2(1 + count / pseudocount), averaged over all thinnings, were "
        f"adjusted by the single-step max-test {cite('hothorn2008')}, {null}.",
        "Fold changes and their simultaneous 95% intervals were obtained by inverting this test.",
    ]
