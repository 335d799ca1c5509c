"""How a model's effects were tested, in the sentences that its result keeps."""

from collections.abc import Iterator
from dataclasses import replace

from q2_dbotu.common.wording import counted, listed
from q2_dbotu.models.facts import LatentPredictorsLinked, SubjectsWeighted
from q2_dbotu.models.results import FittedModel


def with_methods(results: FittedModel) -> FittedModel:
    return replace(results, methods=(*_of_links(results), _of_errors(results), *_of_tests(results)))


def _of_links(results: FittedModel) -> Iterator[str]:
    for fact in results.facts:
        if isinstance(fact, LatentPredictorsLinked):
            yield f"Unlike in lavaan, latent predictors were linked to those beside them ({listed(fact.parameters)})."


def _of_errors(results: FittedModel) -> str:
    clustered = results.settings["subject"]
    if not results.settings["correction"]:
        return f"{'Standard errors were cluster-robust. ' if clustered else ''}No small-sample correction was applied."
    if clustered:
        return "Standard errors were cluster-robust (CR2), with Satterthwaite degrees of freedom [@bell2002]."
    return (
        "Variances were corrected for small-sample bias, with Satterthwaite degrees of freedom [@ozenne2020; @wei1998]."
    )


def _of_tests(results: FittedModel) -> Iterator[str]:
    if n_tests := len(results.hypotheses):
        is_resampled = results.verdict_column == "p-resampled"
        sources = "[@hothorn2008; @ozenne2022]" if results.settings["correction"] else "[@hothorn2008]"
        yield (
            f"Tests of {counted(n_tests, 'effect')} were adjusted as one family by the single-step max-test "
            f"{sources}{_resampling(results, 'hypotheses') if is_resampled else ''}."
        )
        if is_resampled:
            yield "The test allowed for unequal spread and for skewness [@hosking1990; @zou2008]."
        if SubjectsWeighted() in results.facts:
            yield "In the tested effects, subjects were weighted to allow for their unequal sampling."
        source = "invert this test" if is_resampled else "are those of the analytic max-test"
        yield f"Simultaneous 95% intervals {source}."
        yield f"The global test was: {results.global_tests.loc['recommended', 'method']}."
    if n_links := len(results.links):
        yield f"Score tests checked {counted(n_links, 'missing link')}{_resampling(results, 'links')}."


def _resampling(results: FittedModel, table: str) -> str:
    if table not in results.resampling.index:
        return ""
    method, resamples, failed = results.resampling.loc[table, ["method", "resamples", "failed"]]
    failures = f" ({counted(failed, 'refit')} failed)" if failed else ""
    return f", by {method} [@kline2012] with {resamples:,} resamples{failures}"
