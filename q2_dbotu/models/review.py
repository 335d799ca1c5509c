"""Look over a model, its fit and its tests for what their user should be told."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Fact
from q2_dbotu.models import facts
from q2_dbotu.models.constants import MAX_LINKS, WEAK_MARKER
from q2_dbotu.models.fit.fitted import Fitted
from q2_dbotu.models.inference.family import Inference
from q2_dbotu.models.inference.score_tests import ScoreTests
from q2_dbotu.models.setup.hypotheses import Family
from q2_dbotu.models.setup.specification import Specification
from q2_dbotu.models.setup.syntax import ParsedModel, Relation
from q2_dbotu.models.setup.variables import Predictor
from q2_dbotu.stats.measures.constants import FEWEST_SUBJECTS
from q2_dbotu.study.facts import TooFewSubjects


def of_model(parsed: ParsedModel, model: Specification, linked: tuple[str, ...]) -> Iterator[Fact]:
    if linked:
        yield facts.LatentPredictorsLinked(linked)
    implied = [each for each in model.parameters if each.origin == "implied" and each.name not in linked]
    if covariances := tuple(each.name for each in implied if each.kind == "covariance"):
        yield facts.CovariancesAdded(covariances)
    if exact := tuple(each.target for each in implied if each.kind == "variance" and each.cell.value == 0):
        yield facts.SoleIndicators(exact)
    if model.multiplied_outcomes:
        yield facts.NoMeasuresOfFit(model.multiplied_outcomes)
    if parsed.swallowed:
        yield facts.StatementsInComments(parsed.swallowed)
    dependent = {each.target for each in model.parameters if each.kind in ("loading", "regression")}
    predictors = {each.source for each in model.parameters if each.kind == "regression"}
    if modelled := tuple(name for name in model.variables.outcomes if name in predictors - dependent):
        yield facts.PredictorsModelled(modelled)
    effects = [
        (each.target, model.variables.predictors[each.cell.column])
        for each in model.parameters
        if each.kind == "regression"
    ]
    yield from _of_effects(model, effects)


def of_outcomes(names: tuple[str, ...], values: np.ndarray) -> Iterator[Fact]:
    is_end = (values == np.nanmin(values, axis=0)) | (values == np.nanmax(values, axis=0)) | np.isnan(values)
    if binary := tuple(compress(names, is_end.all(axis=0))):
        yield facts.BinaryOutcomes(binary)


def of_fit(model: Specification, fitted: Fitted, correction: bool) -> Iterator[Fact]:
    if boundary := model.names(np.flatnonzero(model.structure.is_variance & (fitted.best.theta == 0))):
        yield facts.VariancesAtZero(tuple(boundary))
    covariances = fitted.point.covariances[0]
    spreads = np.sqrt(np.diag(covariances) + 1e-12 * np.diag(fitted.point.joint_covariance[0]).clip(0) + 1e-100)
    if np.linalg.eigvalsh(covariances / np.outer(spreads, spreads))[0] < -1e-6:
        yield facts.CorrelationBeyondOne()
    if undetermined := model.names(np.flatnonzero(fitted.estimates(correction).undetermined)):
        yield facts.Undetermined(tuple(undetermined))
    if fitted.best.stray_gain > 0.01:
        yield facts.LikelihoodKeptRising()
    if correction and fitted.correction.pooled:
        yield facts.EffectiveSizesPooled()


def of_markers(model: Specification, family: Family, fitted: Fitted, paths: pd.DataFrame) -> Iterator[Fact]:
    """Point out a tested latent variable whose unit comes from an indicator that says little about it."""
    names = _tested_parameters(model, family, fitted)
    involved = {name for each in model.parameters if each.name in names for name in (each.source, each.target)}
    weak = WEAK_MARKER / np.sqrt(len(fitted.subjects) + WEAK_MARKER**2)
    for latent in (name for name in model.variables.latents if name in involved):
        loadings = [each for each in model.parameters if each.kind == "loading" and each.source == latent]
        fixed, sizes = [each for each in loadings if each.cell.value], paths["standardized"].abs()
        best = max(loadings, key=lambda each: sizes[each.name])
        if len(fixed) == 1 and sizes[fixed[0].name] < weak < sizes[best.name]:
            yield facts.WeakMarker(latent, fixed[0].target, sizes[fixed[0].name], best.target)


def of_inference(inference: Inference, fitted: Fitted, correction: bool, subject: str | None) -> Iterator[Fact]:
    if not correction:
        yield facts.CorrectionOff()
    if not inference.verdict.is_resampled:
        yield facts.TooFewResamples() if inference.resampled else facts.AnalyticVerdict()
    elif fitted.n_subjects < FEWEST_SUBJECTS:
        yield TooFewSubjects("the hypotheses", fitted.n_subjects, subject)
    if inference.verdict.is_weighted:
        yield facts.SubjectsWeighted()
    if inference.verdict.failed:
        yield facts.RefitsFailed(inference.verdict.failed)
    if inference.verdict.untestable:
        yield facts.Untestable(inference.verdict.untestable)


def of_links(requested: bool, n_links: int, tests: ScoreTests | None) -> Iterator[Fact]:
    if not requested:
        yield facts.ScoreTestsOff()
    elif n_links > MAX_LINKS:
        yield facts.TooManyLinks(n_links, MAX_LINKS)
    elif tests is None or not tests.identified.any():
        yield facts.NoLinksLeft()
    elif tests.resampled is None:
        yield facts.ScoreTestsAreHints()


def _tested_parameters(model: Specification, family: Family, fitted: Fitted) -> set[str]:
    return set(model.names(np.flatnonzero(family.at(fitted.best.theta).matrix.any(axis=0))))


def _of_effects(model: Specification, effects: list[tuple[str, Predictor]]) -> Iterator[Fact]:
    variables, present = model.variables, set(effects)
    reached = dict.fromkeys((target, predictor.columns) for target, predictor in effects)
    if pooled := tuple(
        level.effect_on(target).name
        for target, columns in reached
        for position in variables.positions(columns)
        if (target, level := variables.predictors[position]) not in present
    ):
        yield facts.LevelsJoinReference(pooled)
    interactions = [(target, columns) for target, columns in reached if len(columns) > 1]
    if interactions:
        yield facts.EffectsAtBaseline(tuple(dict.fromkeys(":".join(columns) for _, columns in interactions)))
    if bare := {(target, name) for target, names in interactions for name in names if (target, (name,)) not in reached}:
        yield facts.MainEffectsMissing(tuple(sorted(Relation(target, "~", name).name for target, name in bare)))
