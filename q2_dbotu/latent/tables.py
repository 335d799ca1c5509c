"""Lay out a fit and its tests as the tables of `LatentModelResults`."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import special

from q2_dbotu.latent import results
from q2_dbotu.latent.fit.correction import Estimates
from q2_dbotu.latent.inference.family import Inference
from q2_dbotu.latent.inference.resampling import Resampled
from q2_dbotu.latent.inference.score_tests import ScoreTests
from q2_dbotu.latent.inference.wald import GlobalTest
from q2_dbotu.latent.model.hypotheses import Hypothesis
from q2_dbotu.latent.model.specification import Parameter, Specification, Variables
from q2_dbotu.stats.max_test import two_sided_p

_TEXT_COLUMNS = {"outcome", "predictor"}


def parameter_table(model: Specification, estimates: Estimates) -> pd.DataFrame:
    errors = np.sqrt(np.where(estimates.undetermined, np.nan, np.diag(estimates.covariance)))
    df = np.where(estimates.undetermined, np.nan, _finite(estimates.df(np.eye(len(errors)))))
    values = np.column_stack([estimates.theta, errors, df])[list(model.free.values())]
    return pd.DataFrame(values, _index(list(model.free), "parameter"), results.PARAMETER_COLUMNS)


def hypothesis_table(hypotheses: Sequence[Hypothesis], inference: Inference | None) -> pd.DataFrame:
    if inference is None:
        return _empty(results.HYPOTHESIS_COLUMNS, "hypothesis")
    singles = inference.singles
    p_values = two_sided_p(singles.statistics, singles.df)
    margins = singles.adjusted.critical_value * singles.standard_errors
    resampled, resampled_errors = _resampled(inference.resampled, len(hypotheses))
    slopes = [each.parameter if each.parameter and each.parameter.kind == "regression" else None for each in hypotheses]
    columns = {
        "estimate": singles.estimates,
        "se": singles.standard_errors,
        "df": _finite(singles.df),
        "statistic": singles.statistics,
        "p-value": p_values,
        "p-bonferroni": np.minimum(1, len(p_values) * p_values),
        "p-max": singles.adjusted.p_values,
        "p-resampled": resampled,
        "lower": singles.estimates - margins,
        "upper": singles.estimates + margins,
        "p-max-error": singles.adjusted.errors,
        "p-resampled-error": resampled_errors,
        "outcome": [slope.target if slope else "" for slope in slopes],
        "predictor": [slope.source if slope else "" for slope in slopes],
    }
    return pd.DataFrame(columns, _index([each.name for each in hypotheses], "hypothesis"))


def global_test_table(inference: Inference | None) -> pd.DataFrame:
    tests = [inference.recommended, inference.chi_squared, inference.f] if inference else [GlobalTest("")] * 3
    rows = [(method, *map(float, figures)) for method, *figures in tests]
    return pd.DataFrame(rows, _index(["recommended", "wald-chi2", "wald-f"], "test"), results.GLOBAL_TEST_COLUMNS)


def link_table(links: Sequence[Parameter], tests: ScoreTests | None) -> pd.DataFrame:
    if tests is None:
        return _empty(results.LINK_COLUMNS, "link")
    names = [link.name for link, identified in zip(links, tests.identified, strict=True) if identified]
    resampled, resampled_errors = _resampled(tests.resampled, len(names))
    p_values = special.chdtrc(1, tests.statistics)
    columns = [tests.statistics, p_values, tests.adjusted.p_values, resampled, tests.adjusted.errors, resampled_errors]
    return pd.DataFrame(np.column_stack(columns), _index(names, "link"), results.LINK_COLUMNS)


def variable_table(variables: Variables) -> pd.DataFrame:
    rows = {
        **{name: ("outcome", name, "", "") for name in variables.outcomes},
        **dict.fromkeys(variables.latents, ("latent", "", "", "")),
        **{term.name: ("covariate", term.column, term.level, term.reference) for term in variables.terms},
    }
    return pd.DataFrame(list(rows.values()), _index(list(rows), "variable"), results.VARIABLE_COLUMNS)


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
    return pd.DataFrame(rows, _index([each.name for each in model.parameters], "parameter"), results.PATH_COLUMNS)


def resampling_table(runs: Mapping[str, Resampled]) -> pd.DataFrame:
    columns = {
        "method": np.array([run.method for run in runs.values()], dtype=object),
        "resamples": np.array([run.resamples for run in runs.values()], dtype=int),
        "failed": np.array([run.failed for run in runs.values()], dtype=int),
    }
    return pd.DataFrame(columns, _index(list(runs), "table"))


def _resampled(run: Resampled | None, count: int) -> tuple[np.ndarray, np.ndarray]:
    if run is None or run.failed == run.resamples:
        return np.full(count, np.nan), np.full(count, np.nan)
    return run.adjusted.p_values, run.adjusted.errors


def _empty(columns: Sequence[str], index_name: str) -> pd.DataFrame:
    empty = {name: np.empty(0, dtype=object if name in _TEXT_COLUMNS else float) for name in columns}
    return pd.DataFrame(empty, _index([], index_name))


def _index(names: list[str], name: str) -> pd.Index:
    return pd.Index(names, dtype=object, name=name)


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, np.nan)
