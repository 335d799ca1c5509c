"""The methods paragraph, filled in from the run."""

from collections.abc import Iterator
from typing import Any

from q2_dbotu import __version__
from q2_dbotu.latent import LatentModelResults
from q2_dbotu.reports import cite, counted, listed
from q2_dbotu.reports.models.findings import Findings
from q2_dbotu.stats.flips import WILD_BOOTSTRAP

# Results of the first format name the other two.
_SOURCES = {
    WILD_BOOTSTRAP: "kline2012",
    "Freedman-Lane permutation": "freedman1983",
    "Bollen-Stine bootstrap": "bollen1992",
}


def methods_paragraph(findings: Findings) -> str:
    results = findings.results
    sentences = [*_of_fit(results), _of_errors(results), *_of_tests(findings)]
    if n_links := len(results.links):
        sentences.append(f"Score tests checked {counted(n_links, 'missing link')}{_resampling(results, 'links')}.")
    return " ".join([*sentences, f"The random seed was {results.settings['random_seed']}."])


def _of_fit(results: LatentModelResults) -> Iterator[str]:
    settings: dict[str, Any] = results.settings
    statements = [line.partition("#")[0].strip().strip(";") for line in results.model.splitlines()]
    unit = "taken as independent"
    if settings["subject"]:
        unit = f"from {results.fit['n-subjects']:,} subjects (column {settings['subject']})"
    n_missing = results.data.isna().to_numpy().sum()
    yield (
        f'The model "{"; ".join(filter(None, statements))}" was fitted to {counted(len(results.data), "sample")}, '
        f"{unit}, by {'full-information ' if n_missing else ''}maximum likelihood, using fit-latent-model of q2-dbotu "
        f"{__version__}."
    )
    if n_missing:
        yield f"Missing outcomes ({n_missing:,}) were taken as missing at random."
    if n_lost := (results.left_out["kind"] == "sample").sum():
        yield f"Samples that lacked a required value were excluded ({n_lost:,})."
    if settings["features"]:
        yield f"Features ({listed(settings['features'])}) entered as log2 abundances, normalised as in compare-groups."
    if settings["reference_levels"]:
        yield f"The reference levels were {listed(settings['reference_levels'])}."


def _of_errors(results: LatentModelResults) -> str:
    clustered = results.settings["subject"]
    if not results.settings["correction"]:
        return f"{'Standard errors were cluster-robust. ' if clustered else ''}No small-sample correction was applied."
    if clustered:
        return f"Standard errors were cluster-robust (CR2), with Satterthwaite degrees of freedom {cite('bell2002')}."
    return (
        "Variances were corrected for small-sample bias, with Satterthwaite degrees of freedom "
        f"{cite('ozenne2020', 'wei1998')}."
    )


def _of_tests(findings: Findings) -> Iterator[str]:
    if findings.tests.empty:
        return
    results = findings.results
    yield (
        f"Tests of {counted(len(findings.tests), 'effect')} were adjusted as one family by the single-step max-test "
        f"{cite('hothorn2008', 'ozenne2022')}{_resampling(results, 'hypotheses') if findings.resampled else ''}."
    )
    source = "are those of the analytic max-test" if findings.has_analytic_intervals else "invert this test"
    yield f"Simultaneous 95% intervals {source}."
    yield f"The global test was: {results.global_tests.loc['recommended', 'method']}."


def _resampling(results: LatentModelResults, table: str) -> str:
    if table not in results.resampling.index:
        return ""
    method, resamples, failed = results.resampling.loc[table, ["method", "resamples", "failed"]]
    source = f" {cite(_SOURCES[method])}" if method in _SOURCES else ""
    failures = f" ({counted(failed, 'refit')} failed)" if failed else ""
    return f", by {method}{source} with {resamples:,} resamples{failures}"
