"""The methods paragraph, filled in from the run."""

from typing import Any

from q2_dbotu import __version__
from q2_dbotu.latent.inference.resampling import PERMUTATION
from q2_dbotu.latent.inference.score_tests import BOLLEN_STINE
from q2_dbotu.latent.results import CENTRE_PREFIX
from q2_dbotu.reports import cite, counted, listed
from q2_dbotu.reports.groups.findings import Findings
from q2_dbotu.reports.groups.summary import group_sizes

_SOURCES = {PERMUTATION: "freedman1983", BOLLEN_STINE: "bollen1992"}


def methods_paragraph(findings: Findings) -> str:
    sentences = _of_groups(findings) if findings.compares_groups else _of_model(findings)
    if n_links := len(findings.results.links):
        sentences.append(f"Score tests checked {counted(n_links, 'missing link')}{_resampling(findings, 'links')}.")
    return " ".join([*sentences, f"The random seed was {findings.results.settings['random_seed']}."])


def _of_groups(findings: Findings) -> list[str]:
    settings: dict[str, Any] = findings.results.settings
    fit, tests = findings.results.fit, findings.tests
    against = "in all pairs" if settings["comparisons"] == "all-pairs" else f"against {settings['reference']}"
    adjusted = f", adjusting for {listed(settings['covariates'])}" if settings["covariates"] else ""
    excluded = "no sample was excluded"
    if n_lost := fit["n-samples-in-table"] - fit["n-samples"]:
        excluded = (
            f"{n_lost:,} of {fit['n-samples-in-table']:,} samples were excluded for too few reads, missing metadata "
            "or the lack of comparable samples"
        )
    chosen = "named in advance"
    if not settings["features"]:
        chosen = f"with a prevalence of at least {100 * settings['min_prevalence']:.3g}% at that depth"
    dropout = ""
    if (highest := tests["reporting-limit"].max()) > 1:
        dropout = (
            "; counts of the deeper group were discounted by their chance of falling below the feature's reporting "
            f"limit (estimated from the table, at most {highest:.0f} reads) at the shallower group's depth"
        )
    null = "computed analytically under a model with one latent variable"
    if findings.resampled:
        null = f"from {settings['n_resamples']:,} permutations of thinned samples {cite('freedman1983')}"
        if settings.get("stratified"):
            null += ", within strata of the propensity score"
    return [
        f"The groups {group_sizes(findings)} were compared {against}{adjusted}, using compare-groups of q2-dbotu "
        f"{__version__}.",
        f"The sampling depth was {settings['sampling_depth']:,} reads, and {excluded}.",
        *_subjects(settings),
        f"Of {fit['n-features-in-table']:,} features, the {tests['feature-id'].nunique():,} {chosen} were tested "
        f"({fit['share-of-reads-tested']:.1%} of reads).",
        f"The samples of each comparison were thinned to equalise {_denominator(findings)}{dropout}.",
        "Each outcome was the exact expected value of log2(1 + count / pseudocount) over all thinnings, with a "
        "pseudocount of about a quarter of the feature's typical count.",
        f"The t statistics of {counted(len(tests), 'test')} were adjusted as one family by the single-step max-test "
        f"{cite('hothorn2008', 'ozenne2022')}, {null}.",
        "Fold changes and their simultaneous 95% intervals were obtained by inverting this test.",
    ]


def _subjects(settings: dict[str, Any]) -> list[str]:
    if settings["subject"] is None:
        return ["Samples were treated as independent."]
    column = f"(column {settings['subject']})"
    sentences = {
        "means": f"Samples were averaged within each subject {column}",
        "blocks": f"Subjects {column} seen in both groups of a comparison were fixed blocks",
        "paired-means": f"Samples were averaged within each subject {column} and group, and these means were paired",
    }
    by_form: dict[str, list[str]] = {}
    for form, _, name in (entry.partition(": ") for entry in settings.get("subject_forms", [])):
        by_form.setdefault(form, []).append(name)
    if len(by_form) < 2:
        return [f"{sentences[settings['subjects_as']]}."]
    return [f"{sentences[form]} (in {listed(names)})." for form, names in by_form.items()]


def _denominator(findings: Findings) -> str:
    settings: dict[str, Any] = findings.results.settings
    fit, by_total = findings.results.fit, "total reads, as the groups shared too few features for a robust denominator"
    if settings["denominator"] == "total-reads":
        return by_total
    at_least = "at least " if findings.tests["comparison"].nunique() > 1 else ""
    text = (
        f"a robust mean of {at_least}{fit['n-anchors']:,} prevalent features (a depth of "
        f"{at_least}{fit['effective-depth']:,.0f} reads), assuming that most shared features are unchanged"
    )
    centres = [f"{fit[key]:.2f} in {key.removeprefix(CENTRE_PREFIX)}" for key in fit if key.startswith(CENTRE_PREFIX)]
    if centres:
        text += f", so that their commonest fold change was also divided out ({listed(centres)})"
    if settings["denominator"] == "mixed":
        text += f"; in {listed(settings['by_total_reads'])} they were thinned to equal {by_total}"
    return text


def _of_model(findings: Findings) -> list[str]:
    results = findings.results
    settings: dict[str, Any] = results.settings
    statements = [line.partition("#")[0].strip().strip(";") for line in results.model.splitlines()]
    n_lost = (results.left_out["kind"] == "sample").sum()
    sentences = [
        f'The model "{"; ".join(filter(None, statements))}" was fitted to {counted(len(results.data), "sample")}, '
        f"taken as independent, by maximum likelihood, using fit-latent-model of q2-dbotu {__version__}.",
        f"Samples with missing values were excluded ({n_lost:,})." if n_lost else "None lacked a value.",
    ]
    if settings["reference_levels"]:
        sentences.append(f"The reference levels were {listed(settings['reference_levels'])}.")
    sentences.append(
        "Variances were corrected for small-sample bias, with Satterthwaite degrees of freedom "
        f"{cite('ozenne2020', 'wei1998')}."
        if settings["correction"]
        else "No small-sample correction was applied."
    )
    if len(findings.tests):
        sentences += [
            f"Wald tests of {counted(len(findings.tests), 'effect')} were adjusted as one family by the single-step "
            f"max-test {cite('hothorn2008', 'ozenne2022')}"
            f"{_resampling(findings, 'hypotheses') if findings.resampled else ''}.",
            "Simultaneous 95% intervals are those of the analytic max-test.",
            f"The global test was: {results.global_tests.loc['recommended', 'method']}.",
        ]
    return sentences


def _resampling(findings: Findings, table: str) -> str:
    if table not in findings.results.resampling.index:
        return ""
    method, resamples, failed = findings.results.resampling.loc[table, ["method", "resamples", "failed"]]
    source = f" {cite(_SOURCES[method])}" if method in _SOURCES else ""
    failures = f", of which {failed:,} failed to refit" if failed else ""
    return f", by {method}{source} with {resamples:,} resamples{failures}"
