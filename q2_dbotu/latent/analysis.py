"""Fit a latent variable model to a table of subjects, and test it."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from q2_dbotu.latent import remarks, tables
from q2_dbotu.latent.fit.estimation import Estimator
from q2_dbotu.latent.fit.fitted import fit_and_correct, require_determined, require_identified
from q2_dbotu.latent.inference.family import infer
from q2_dbotu.latent.inference.score_tests import ScoreTests, score_links
from q2_dbotu.latent.inference.shared_design import as_shared_design
from q2_dbotu.latent.inference.wald import Contrasts
from q2_dbotu.latent.model.hypotheses import resolve_hypotheses
from q2_dbotu.latent.model.links import MAX_LINKS, default_links, named_links, read_links
from q2_dbotu.latent.model.specification import Parameter, find_roles, require_no_interactions, specify
from q2_dbotu.latent.model.study import Study, prepare_study
from q2_dbotu.latent.model.syntax import parse_model
from q2_dbotu.latent.results import LatentModelResults
from q2_dbotu.options import checked_seed, checked_whole
from q2_dbotu.stats.max_test import FEWEST_USEFUL_RESAMPLES

MAX_RESAMPLES = 1_000_000
MAX_RESAMPLING_WORK = 4e9  # resamples × the numbers in one refit's arrays: several minutes


def fit_latent_model(
    data: pd.DataFrame,
    model: str,
    *,
    hypotheses: Sequence[str] | None = None,
    correction: bool = True,
    score_tests: bool = True,
    links: Sequence[str] | None = None,
    reference_levels: Mapping[str, str] | Sequence[str] | None = None,
    n_resamples: int = 999,
    random_seed: int = 0,
) -> LatentModelResults:
    """Fit a linear latent variable model by maximum likelihood, and test hypotheses about it as one family.

    Parameters
    ----------
    data
        One row per independent subject, indexed by ID. Rows that lack a value in a column used are left out.
    model
        The model in lavaan's syntax, such as ``eta =~ y1 + y2 + y3; y1 + y2 + y3 ~ group + age``.
    hypotheses
        Parameters or contrasts to test against zero, such as ``y1~group[B]`` or ``y1~group - y2~group``. A
        predictor's name stands for all of its effects. By default, every regression coefficient.
    correction
        Whether `parameters` and `hypotheses` of the result have the small-sample correction.
    score_tests
        Whether to test for links missing from the model.
    links
        The links to test, such as ``y1~~y2`` or ``y1~age``. By default, every identified residual covariance and
        covariate effect that is not in the model.
    reference_levels
        The reference level of categorical covariates, as a mapping or as texts such as ``group=Control``. By default,
        the first in the alphabet. Giving one makes a column of numbers categorical.
    n_resamples
        The number of permutations or bootstrap samples. Zero gives analytic results only.
    random_seed
        Seeds the resampling and the numerical integration.

    Raises
    ------
    ValueError
        If the model can't be read, is not identified, doesn't suit the data, or doesn't converge.
    """
    n_resamples, random_seed = checked_whole("n_resamples", n_resamples, 0, MAX_RESAMPLES), checked_seed(random_seed)
    parsed = parse_model(model)
    roles = find_roles(parsed.relations)
    in_model = {*roles.outcomes, *roles.latents, *roles.covariates, ""}
    known = {*in_model, *map(str, data.columns)}
    require_no_interactions(parsed.relations, known)
    relations = read_links(_listed(links), known) if score_tests else []
    candidates = dict.fromkeys(each.right for each in relations if each.operator == "~" and each.right not in in_model)
    references = reference_levels if isinstance(reference_levels, Mapping) else _listed(reference_levels)
    study = prepare_study(data, roles, list(candidates), references)
    specified = specify(parsed, study.variables)
    require_identified(specified)
    tested = resolve_hypotheses(None if hypotheses is None else _listed(hypotheses), specified)
    missing = default_links(specified) if score_tests and links is None else named_links(relations, specified)
    scored = missing if len(missing) <= MAX_LINKS else []

    estimator = Estimator(specified.structure, study.design)
    contrasts = Contrasts.of(tested)
    shared = as_shared_design(estimator, contrasts, study.outcomes) if tested else None
    _require_affordable(estimator, n_resamples, refits=bool(scored or (tested and not shared)))
    fitted = fit_and_correct(estimator, study.outcomes)
    require_determined(tested, specified, fitted)

    hypothesis_rng, link_rng = map(np.random.default_rng, np.random.SeedSequence(random_seed).spawn(2))
    inference = infer(fitted, contrasts, shared, correction, n_resamples, hypothesis_rng) if tested else None
    scores = score_links(fitted, [link.cell for link in scored], n_resamples, link_rng) if scored else None

    trusted = bool(inference and inference.trusts_resampling)
    every_run = {
        "hypotheses": inference.resampled if inference else None,
        "global_tests": inference.resampled if inference and trusted else None,
        "links": scores.resampled if scores else None,
    }
    runs = {table: run for table, run in every_run.items() if run}
    links_hold = "links" in runs and n_resamples - runs["links"].failed >= FEWEST_USEFUL_RESAMPLES
    reported = fitted.corrected if correction else fitted.uncorrected
    hypothesis_table, link_table = tables.hypothesis_table(tested, inference), tables.link_table(scored, scores)
    paths = tables.path_table(specified, reported.theta, study.design)
    return LatentModelResults(
        parameters=tables.parameter_table(specified, reported),
        hypotheses=hypothesis_table,
        global_tests=tables.global_test_table(inference),
        links=link_table,
        verdict_column="p-resampled" if trusted else "p-max",
        link_verdict_column="p-resampled" if links_hold else "",
        model=model,
        data=study.data,
        variables=tables.variable_table(study.variables),
        paths=paths,
        settings={
            "analysis": "fit_latent_model",
            "hypotheses": [each.name for each in tested],
            "correction": bool(correction),
            "score_tests": bool(score_tests),
            "links": list(link_table.index),
            "reference_levels": list({f"{t.column}={t.reference}": None for t in study.variables.terms if t.level}),
            "n_resamples": n_resamples,
            "random_seed": random_seed,
        },
        fit={
            "n-subjects": len(study.outcomes),
            "n-free-parameters": specified.structure.n_parameters,
            "log-likelihood": fitted.best.log_likelihood,
            **({"critical-value": inference.singles.adjusted.critical_value} if inference else {}),
        },
        resampling=tables.resampling_table(runs),
        choices=(
            *study.choices,
            *remarks.model_choices(specified),
            *remarks.inference_choices(inference, hypotheses is None, shared is not None),
            *remarks.link_choices(score_tests, len(missing), scores),
        ),
        notes=(
            *study.notes,
            *remarks.model_notes(parsed, specified),
            *remarks.confounding_notes(specified),
            *remarks.fit_notes(specified, fitted),
            *remarks.marker_notes(specified, tested, paths, len(study.outcomes)),
            *remarks.resampling_notes(runs),
            *remarks.inference_notes(inference, correction),
            *(remarks.interval_notes(hypothesis_table) if trusted else ()),
        ),
        left_out=_left_out(study, scored, scores),
    )


def _listed(texts: Sequence[str] | None) -> list[str]:
    return [texts] if isinstance(texts, str) else [] if texts is None else list(texts)


def _require_affordable(estimator: Estimator, n_resamples: int, refits: bool) -> None:
    most = int(MAX_RESAMPLING_WORK / (estimator.cells_per_refit if refits else estimator.design.size))
    if n_resamples > most:
        raise ValueError(
            f"{n_resamples:,} resamples would take too long for a model and data of this size: the limit is {most:,}. "
            "Lower n_resamples, or use a smaller model."
        )


def _left_out(study: Study, links: Sequence[Parameter], scores: ScoreTests | None) -> pd.DataFrame:
    if scores is None or scores.identified.all():
        return study.left_out
    reason = "the model would not be identified with it"
    rows = [("link", link.name, reason) for link, kept in zip(links, scores.identified, strict=True) if not kept]
    return pd.DataFrame([*study.left_out.itertuples(index=False, name=None), *rows], columns=study.left_out.columns)
