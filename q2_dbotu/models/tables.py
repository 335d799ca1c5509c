"""Lay out a fit and its tests as the tables of `FittedModel`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from q2_dbotu.common import results
from q2_dbotu.models.fit.estimates import Estimates
from q2_dbotu.models.inference.family import Inference
from q2_dbotu.models.inference.score_tests import ScoreTests
from q2_dbotu.models.inference.wald import GlobalTest
from q2_dbotu.models.setup.definitions import evaluate
from q2_dbotu.models.setup.hypotheses import Family
from q2_dbotu.models.setup.specification import Specification
from q2_dbotu.models.setup.variables import Parameter, Predictor, Variables
from q2_dbotu.stats.max_test import two_sided_p
from q2_dbotu.stats.measures.flips import WILD_BOOTSTRAP, Resampled
from q2_dbotu.stats.multiplicity import bonferroni

PARAMETER_COLUMNS = ["estimate", "se", "df"]
HYPOTHESIS_COLUMNS = [
    *("estimate", "se", "df", "statistic", "p-value", "p-bonferroni", "p-max", "p-resampled", "lower", "upper"),
    *("p-max-error", "p-resampled-error", "outcome", "predictor"),
    *("robust-statistic", "analytic-estimate", "analytic-lower", "analytic-upper"),
]
LINK_COLUMNS = ["statistic", "p-value", "p-max", "p-resampled", "p-max-error", "p-resampled-error"]
PATH_COLUMNS = ["kind", "source", "target", "estimate", "standardized", "status", "origin", "label"]
VARIABLE_COLUMNS = [*results.VARIABLE_COLUMNS, "term"]

_TEXT_COLUMNS = {"outcome", "predictor"}


def parameter_table(model: Specification, estimates: Estimates) -> pd.DataFrame:
    (defined,), (gradients,) = evaluate(model.definitions, estimates.theta[None])
    n_free = len(estimates.theta)
    contrasts = np.vstack([np.eye(n_free), gradients])
    known = contrasts.any(axis=1) & ~contrasts[:, estimates.undetermined].any(axis=1)
    errors, df = np.where(known, [np.sqrt(estimates.variances(contrasts).clip(0)), estimates.df(contrasts)], np.nan)
    positions = model.free | {each.name: n_free + place for place, each in enumerate(model.definitions)}
    values = np.column_stack([np.r_[estimates.theta, defined], errors, _finite(df)])[list(positions.values())]
    return pd.DataFrame(values, _index(list(positions), "parameter"), PARAMETER_COLUMNS)


def hypothesis_table(family: Family, inference: Inference | None) -> pd.DataFrame:
    if inference is None:
        empty = {name: np.empty(0, dtype=object if name in _TEXT_COLUMNS else float) for name in HYPOTHESIS_COLUMNS}
        return pd.DataFrame(empty, _index([], "hypothesis"))
    singles, members = inference.singles, family.members
    p_values = two_sided_p(singles.statistics, singles.df)
    robust, resampled, resampled_errors = _resampled(inference.resampled, len(family))
    slopes = [each.parameter if each.parameter and each.parameter.kind == "regression" else None for each in members]
    columns = {
        "estimate": inference.verdict.estimates,
        "se": singles.standard_errors,
        "df": _finite(singles.df),
        "statistic": singles.statistics,
        "p-value": p_values,
        "p-bonferroni": bonferroni(p_values),
        "p-max": singles.adjusted.p_values,
        "p-resampled": resampled,
        "lower": inference.verdict.lower,
        "upper": inference.verdict.upper,
        "p-max-error": singles.adjusted.errors,
        "p-resampled-error": resampled_errors,
        "outcome": [slope.target if slope else "" for slope in slopes],
        "predictor": [slope.source if slope else "" for slope in slopes],
        "robust-statistic": robust,
        "analytic-estimate": singles.estimates,
        "analytic-lower": singles.lower,
        "analytic-upper": singles.upper,
    }
    return pd.DataFrame(columns, _index([each.name for each in members], "hypothesis"))


def global_test_table(inference: Inference | None) -> pd.DataFrame:
    tests = [inference.verdict.overall, inference.chi_squared, inference.f] if inference else [GlobalTest("")] * 3
    rows = [(method, *map(float, figures)) for method, *figures in tests]
    return _from_rows(rows, _index(["recommended", "wald-chi2", "wald-f"], "test"), results.GLOBAL_TEST_COLUMNS)


def link_table(links: Sequence[Parameter], tests: ScoreTests | None) -> pd.DataFrame:
    if tests is None:
        return pd.DataFrame(np.empty((0, len(LINK_COLUMNS))), _index([], "link"), LINK_COLUMNS)
    names = [link.name for link, identified in zip(links, tests.identified, strict=True) if identified]
    _, resampled, resampled_errors = _resampled(tests.resampled, len(names))
    p_values = special.chdtrc(1, tests.statistics)
    columns = [tests.statistics, p_values, tests.adjusted.p_values, resampled, tests.adjusted.errors, resampled_errors]
    return pd.DataFrame(np.column_stack(columns), _index(names, "link"), LINK_COLUMNS)


def variable_table(variables: Variables) -> pd.DataFrame:
    rows = {
        **{name: ("outcome", name, "", "", name) for name in variables.outcomes},
        **{name: ("latent", "", "", "", name) for name in variables.latents},
        **{each.name: _covariate_row(each) for each in variables.covariates},
    }
    return pd.DataFrame(np.array(list(rows.values()), object), _index(list(rows), "variable"), VARIABLE_COLUMNS)


def path_table(model: Specification, theta: np.ndarray, design: np.ndarray) -> pd.DataFrame:
    point = model.structure.at(theta[None])
    coefficients, covariances = point.coefficients[0], point.covariances[0]
    explained = (design @ point.joint_mean[0].T).var(axis=0)
    spreads = np.sqrt(
        np.r_[np.maximum(np.diag(point.joint_covariance[0]) + explained, 0), 1, design[:, 1:].var(axis=0)]
    )
    residual_spreads = np.sqrt(np.diag(covariances))
    d = len(covariances)
    with np.errstate(divide="ignore", invalid="ignore"):  # a variable with no variance has no standardised paths
        standard_coefficients = _finite(coefficients * spreads / spreads[:d, None])
        standard_covariances = _finite(covariances / np.outer(residual_spreads, residual_spreads))
        np.fill_diagonal(standard_covariances, (residual_spreads / spreads[:d]) ** 2)

    rows = []
    for each in model.parameters:
        symmetric, row, column = each.cell.place
        estimate = (covariances if symmetric else coefficients)[row, column]
        standardized = (standard_covariances if symmetric else standard_coefficients)[row, column]
        status = "fixed" if each.cell.value is not None else "free"
        if status == "free" and each.kind == "variance" and estimate == 0:
            status = "boundary"
        rows.append((each.kind, each.source, each.target, estimate, standardized, status, each.origin, each.label))
    return _from_rows(rows, _index([each.name for each in model.parameters], "parameter"), PATH_COLUMNS)


def resampling_table(inference: Inference | None, scores: ScoreTests | None) -> pd.DataFrame:
    runs = {}
    if inference and inference.resampled:
        runs["hypotheses"] = (inference.resampled.resamples, inference.verdict.failed)
        if inference.verdict.is_resampled:
            runs["global_tests"] = (inference.resampled.resamples, 0)
    if scores and scores.resampled:
        runs["links"] = (scores.resampled.resamples, 0)
    resamples, failed = np.array(list(runs.values()), dtype=int).reshape(-1, 2).T
    columns = {"method": np.full(len(runs), WILD_BOOTSTRAP, dtype=object), "resamples": resamples, "failed": failed}
    return pd.DataFrame(columns, _index(list(runs), "table"))


def left_out_table(samples: pd.DataFrame, links: Sequence[Parameter], scores: ScoreTests | None) -> pd.DataFrame:
    if scores is None or scores.identified.all():
        return samples
    reason = "the model would not be identified with it"
    rows = [("link", link.name, reason) for link, kept in zip(links, scores.identified, strict=True) if not kept]
    return pd.DataFrame([*samples.itertuples(index=False, name=None), *rows], columns=samples.columns)


def _covariate_row(predictor: Predictor) -> tuple[str, ...]:
    first, *others = predictor.parts
    coding = ("", "", "") if others else (first.column, first.level, first.reference)
    return "covariate", *coding, ":".join(predictor.columns)


def _resampled(run: Resampled | None, count: int) -> np.ndarray:
    """Return the statistics, their adjusted p-values and the errors of those."""
    return (
        np.array([run.statistics, run.adjusted.p_values, run.adjusted.errors]) if run else np.full((3, count), np.nan)
    )


def _from_rows(rows: Sequence[tuple], index: pd.Index, names: Sequence[str]) -> pd.DataFrame:
    """Make a table of text and numbers by its columns, which pandas does in half the time."""
    columns = (np.array(each, object if isinstance(each[0], str) else float) for each in zip(*rows, strict=True))
    return pd.DataFrame(dict(zip(names, columns, strict=True)), index)


def _index(names: list[str], name: str) -> pd.Index:
    return pd.Index(names, dtype=object, name=name)


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, np.nan)
