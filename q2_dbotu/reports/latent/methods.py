"""The methods paragraph, filled in from the run."""

from typing import Any

from q2_dbotu import __version__
from q2_dbotu.latent.inference.flips import WILD_BOOTSTRAP
from q2_dbotu.reports import cite, counted, listed
from q2_dbotu.reports.latent.findings import Findings

_SOURCES = {
    WILD_BOOTSTRAP: "kline2012",
    "Freedman-Lane permutation": "freedman1983",
    "Bollen-Stine bootstrap": "bollen1992",
}


def methods_paragraph(findings: Findings) -> str:
    sentences = _of_model(findings)
    if n_links := len(findings.results.links):
        sentences.append(f"Score tests checked {counted(n_links, 'missing link')}{_resampling(findings, 'links')}.")
    return " ".join([*sentences, f"The random seed was {findings.results.settings['random_seed']}."])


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
