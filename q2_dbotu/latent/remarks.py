"""What a result tells its user in sentences: the choices made, and the cautions."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from q2_dbotu.latent.fit.fitted import Fitted
from q2_dbotu.latent.inference.family import Inference
from q2_dbotu.latent.inference.resampling import PERMUTATION, Resampled
from q2_dbotu.latent.inference.score_tests import BOLLEN_STINE, ScoreTests
from q2_dbotu.latent.model.hypotheses import Hypothesis
from q2_dbotu.latent.model.links import MAX_LINKS
from q2_dbotu.latent.model.specification import Specification
from q2_dbotu.latent.model.syntax import ParsedModel, parameter_name
from q2_dbotu.messages import name_some
from q2_dbotu.stats.max_test import ALPHA, FEWEST_USEFUL_RESAMPLES

_MANY_FAILURES = 0.05
_WEAK_MARKER = 3  # a loading's t statistic, which no test on that indicator's scale can much exceed


def model_choices(model: Specification) -> Iterator[str]:
    yield "Samples were taken as independent subjects."
    implied = [each for each in model.parameters if each.origin == "implied"]
    if covariances := [each.name for each in implied if each.kind == "covariance"]:
        yield f"These covariances were added, as lavaan's sem() adds them: {name_some(covariances)}."
    if exact := [each.target for each in implied if each.kind == "variance" and each.cell.value == 0]:
        yield f"A latent variable's only indicator was taken to measure it without error: {name_some(exact)}."


def model_notes(parsed: ParsedModel, model: Specification) -> Iterator[str]:
    if parsed.swallowed:
        yield (
            f"A comment runs to the end of its line, past any semicolon, so none of {name_some(parsed.swallowed)} is "
            "in the model."
        )
    dependent = {each.target for each in model.parameters if each.kind in ("loading", "regression")}
    predictors = {each.source for each in model.parameters if each.kind == "regression"}
    if modelled := [name for name in model.variables.outcomes if name in predictors - dependent]:
        yield (
            f"The model gives {name_some(modelled)} a variance, covariance or intercept, which makes a predictor an "
            "outcome, unrelated to the other predictors unless the model says so. Covariates need no such statement."
        )
    levels = {term.name: term for term in model.variables.terms if term.level}
    effects = {(each.target, each.source) for each in model.parameters if each.kind == "regression"}
    reached = sorted({(target, levels[source].column) for target, source in effects if source in levels})
    if pooled := [
        parameter_name(target, "~", column, term.level)
        for target, column in reached
        for term in model.variables.by_column[column]
        if (target, term.name) not in effects
    ]:
        yield (
            f"The model leaves out {name_some(pooled)}, so those samples count as part of the reference level: the "
            "other levels are compared with all of them together."
        )


def confounding_notes(model: Specification) -> Iterator[str]:
    """Point out a latent predictor that the model keeps unrelated to a covariate which has the same target."""
    columns = {term.name: term.column for term in model.variables.terms}
    effects = [(each.target, each.source) for each in model.parameters if each.kind == "regression"]
    related = {(target, columns[source]) for target, source in effects if source in columns}
    missing = {
        parameter_name(latent, "~", column)
        for target, latent in effects
        if latent in model.variables.latents
        for other, column in related
        if other == target and (latent, column) not in related
    }
    if missing:
        yield (
            "The model takes a latent predictor to be unrelated to a covariate beside it. If they are related, neither "
            f"effect is adjusted for the other, and false findings are likely. To adjust, add "
            f"{name_some(sorted(missing))}."
        )


def fit_notes(model: Specification, fitted: Fitted) -> Iterator[str]:
    structure, fit, corrected = model.structure, fitted.best, fitted.corrected
    if boundary := model.names(np.flatnonzero(structure.is_variance & (structure.read(fit.point)[0] == 0))):
        yield (
            f"The variance {name_some(boundary)} is at its boundary: it was estimated as zero. That is common with few "
            "subjects or weakly correlated outcomes, and can also mean that the model is wrong."
        )
    covariances = fit.point.covariances[0]
    spreads = np.sqrt(np.diag(covariances) + 1e-12 * np.diag(fit.point.joint_covariance[0]).clip(0) + 1e-100)
    if np.linalg.eigvalsh(covariances / np.outer(spreads, spreads))[0] < -1e-6:
        yield (
            "The estimated covariances imply a correlation beyond 1 among the latent variables or residuals. Don't "
            "interpret them; a model with fewer latent variables or covariances may fit as well."
        )
    if undetermined := model.names(np.flatnonzero(corrected.undetermined)):
        yield f"These data don't determine {name_some(undetermined)}: they have no standard errors, and mean nothing."
    if fit.stray_gain > 0.01:
        yield (
            "From some starting values the likelihood kept rising without converging. The best fit that converged is "
            "reported; the model may be too complex for these data."
        )
    if corrected.pooled:
        yield "The outcomes' effective sample sizes were unstable, so the small-sample correction used their mean."


def marker_notes(model: Specification, tested: Sequence[Hypothesis], paths: pd.DataFrame, n: int) -> Iterator[str]:
    """Point out a tested latent variable whose unit comes from an indicator that says little about it."""
    names = set(model.names(position for each in tested for position in np.flatnonzero(each.weights)))
    involved = {name for each in model.parameters if each.name in names for name in (each.source, each.target)}
    for latent in (name for name in model.variables.latents if name in involved):
        loadings = [each for each in model.parameters if each.kind == "loading" and each.source == latent]
        fixed = [each for each in loadings if each.cell.value]
        sizes = paths["standardized"].abs()
        best = max(loadings, key=lambda each: sizes[each.name])
        weak = _WEAK_MARKER / np.sqrt(n + _WEAK_MARKER**2)
        if len(fixed) == 1 and sizes[fixed[0].name] < weak < sizes[best.name]:
            yield (
                f"{latent!r} takes its unit from {fixed[0].target!r}, which says little about it (standardised loading "
                f"{sizes[fixed[0].name]:.2f}), so its effects have an uncertain size and sign, and their tests can "
                f"miss real ones. Its strongest indicator is {best.target!r}: put that first."
            )


def inference_choices(inference: Inference | None, by_default: bool, least_squares: bool) -> Iterator[str]:
    if inference is None:
        yield "No hypothesis was tested" + (": the model has no free regression coefficient." if by_default else ".")
        return
    if by_default:
        yield "Every regression coefficient was tested, as one family. Name the hypotheses to test fewer."
    if inference.resampled and least_squares:
        yield (
            "Every outcome has the same covariates, so the resampled p-values permute least-squares t statistics: "
            "they need no refits, and hold even if the model's covariances are wrong."
        )
    elif inference.resampled and inference.resampled.method == PERMUTATION:
        yield "The hypotheses remove one covariate from the model, so the resampled p-values refit it to permutations."
    elif inference.resampled:
        yield "Permutation isn't valid for these hypotheses, so the resampled p-values use a parametric bootstrap."


def inference_notes(inference: Inference | None, correction: bool) -> Iterator[str]:
    if inference and not correction:
        yield "The small-sample correction is off: with few subjects, p-value, p-bonferroni and p-max are too small."
    if inference and inference.resampled and not inference.trusts_resampling:
        yield (
            f"With fewer than {FEWEST_USEFUL_RESAMPLES} successful resamples, p-resampled can't reach {ALPHA}, so the "
            "verdicts use p-max."
        )


def interval_notes(hypotheses: pd.DataFrame) -> Iterator[str]:
    """Name the resampled verdicts that their analytic intervals contradict."""
    found = hypotheses["p-resampled"] <= ALPHA
    excludes_zero = (hypotheses["lower"] > 0) | (hypotheses["upper"] < 0)
    for differing, contradiction in [
        (found & ~excludes_zero, f"is at most {ALPHA} although the interval includes zero"),
        (~found & excludes_zero, f"is above {ALPHA} although the interval excludes zero"),
    ]:
        if differing.any():
            yield (
                f"For {name_some(hypotheses.index[differing])}, p-resampled {contradiction}. The intervals follow the "
                "analytic p-max, which assumes more: go by p-resampled, and report that the two differ."
            )


def link_choices(requested: bool, n_links: int, tests: ScoreTests | None) -> Iterator[str]:
    if not requested:
        yield "Score tests were not requested."
    elif n_links > MAX_LINKS:
        yield f"Score tests were skipped: there are {n_links:,} candidate links, and the limit is {MAX_LINKS:,}."
    elif tests is None or not tests.identified.any():
        yield "There are no score tests: no identified link is left to add to the model."
    elif tests.resampled is None:
        yield "The score tests were not resampled, so they are only hints: their p-max is too small in small studies."
    elif tests.resampled.method != BOLLEN_STINE:
        yield "There are too few subjects per outcome to resample residuals, so the score tests assume normal outcomes."


def resampling_notes(runs: Mapping[str, Resampled]) -> Iterator[str]:
    for table in ("hypotheses", "links"):
        run = runs.get(table)
        if run and run.failed > _MANY_FAILURES * run.resamples:
            yield (
                f"{run.failed:,} of the {run.resamples:,} refits for the {table} failed and were left out, so their "
                "resampled p-values are less certain than stated. The model may be too complex for these data."
            )
