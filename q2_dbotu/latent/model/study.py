"""The checked data of one analysis, as the arrays that a model needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_dbotu.facts import Caution, Choice, worded
from q2_dbotu.latent.model.specification import Roles, Variables
from q2_dbotu.messages import name_some, suggest
from q2_dbotu.stats.coding import code_columns
from q2_dbotu.stats.collinearity import (
    dependent_columns,
    is_constant,
    require_independent_covariates,
    require_subjects,
)
from q2_dbotu.stats.columns import complete_rows, numbers, require_columns, without_missing_words

MAX_SUBJECTS = 100_000

_FARTHEST_MEAN = 1e4  # in standard deviations; past it, rounding swamps the information about the intercept
_WIDEST_SCALE = 1e30
_MANY_LEFT_OUT = 0.2


@dataclass(frozen=True)
class Study:
    """`outcomes` is n × p and `design` n × q, intercept first. Their rows, unlike those of `data`, go by ID."""

    variables: Variables
    outcomes: np.ndarray
    design: np.ndarray
    data: pd.DataFrame
    left_out: pd.DataFrame
    choices: tuple[str, ...]
    notes: tuple[str, ...]


def prepare_study(
    data: pd.DataFrame, roles: Roles, candidates: Sequence[str], reference_levels: Mapping[str, str] | Sequence[str]
) -> Study:
    """Select, code and check the model's columns, and the `candidates`: covariates that only score tests use."""
    covariates = [*roles.covariates, *candidates]
    require_columns(data, [*roles.outcomes, *covariates], roles.latents)
    _require_sample_ids(data)
    stated, words = without_missing_words(data[[*roles.outcomes, *covariates]])
    kept, left_out = complete_rows(stated)
    require_subjects(len(kept), 1 + len(roles.covariates))

    remedy = "The model makes it an outcome: a column of labels can only stand on the right of ~."
    measured = {name: numbers(kept[name], remedy) for name in roles.outcomes}
    coded = code_columns(kept[covariates], _references(reference_levels, covariates))
    names = [*roles.outcomes, *roles.latents, *(term.name for term in coded.terms)]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"{name_some(repeated)} names both a column and a level of a covariate. Rename the column.")

    in_model = [term.name for term in coded.terms if term.column in roles.covariates]
    outcomes, predictors = np.column_stack(list(measured.values())), coded.matrix[:, : len(in_model)]
    require_subjects(len(kept), 1 + len(in_model), spare=2 + len(roles.latents))
    for name, values in [*measured.items(), *zip(in_model, predictors.T, strict=True)]:
        _require_ordinary_size(name, values, is_predictor=name in (*in_model, *roles.mediators))
    require_independent_covariates(predictors, in_model)
    _require_independent_outcomes(outcomes, roles.outcomes, predictors, in_model)

    ids = [str(each) for each in kept.index]
    by_id = np.argsort(ids)  # so that resampling doesn't depend on the order of the rows
    notes = [
        f"{name!r} is a latent variable in the model, so the metadata's column of that name was not used."
        for name in roles.latents
        if name in data.columns
    ]
    if len(left_out) > _MANY_LEFT_OUT * len(data):
        notes.append(
            f"{len(left_out):,} of the {len(data):,} samples were left out, most for having "
            f"{left_out['reason'].mode()[0]}. If the values are missing for a reason, as a total richness is where "
            "the data don't bound it, the others give a biased result."
        )
    return Study(
        Variables(roles.outcomes, roles.latents, coded.terms),
        outcomes[by_id],
        np.column_stack([np.ones(len(kept)), coded.matrix])[by_id],
        pd.DataFrame({**measured, **coded.columns}, index=pd.Index(ids, name="id")),
        left_out,
        worded([*words, *coded.facts], Choice),
        (*worded(coded.facts, Caution), *notes),
    )


def _require_sample_ids(data: pd.DataFrame) -> None:
    if len(data) > MAX_SUBJECTS:
        raise ValueError(f"The metadata has {len(data):,} samples, and the limit is {MAX_SUBJECTS:,}. Use fewer.")
    if not data.index.is_unique:
        raise ValueError(
            f"The sample IDs {name_some(data.index[data.index.duplicated()].unique())} appear more than once. "
            "Give each subject one row with its own ID."
        )


def _references(given: Mapping[str, str] | Sequence[str], covariates: Sequence[str]) -> dict[str, str]:
    pairs = given.items() if isinstance(given, Mapping) else [_split_reference(text, covariates) for text in given]
    references: dict[str, str] = {}
    for column, level in pairs:
        if column not in covariates:
            raise ValueError(
                f"A reference level was given for {column!r}, which is not a covariate of the model. "
                + suggest(column, covariates)
            )
        if references.setdefault(column, level) != level:
            raise ValueError(f"{column!r} was given two reference levels, {references[column]!r} and {level!r}.")
    return references


def _split_reference(text: str, covariates: Sequence[str]) -> tuple[str, str]:
    """Split ``column=level``, where either side may itself hold an equals sign."""
    splits = [(text[:at].strip().strip("`"), text[at + 1 :]) for at, letter in enumerate(text) if letter == "="]
    if not splits:
        raise ValueError(f"The reference level {text!r} doesn't name its column. Write column=level, as in sex=female.")
    return next((split for split in splits if split[0] in covariates), splits[0])


def _require_ordinary_size(name: str, values: np.ndarray, is_predictor: bool) -> None:
    size = np.abs(values).max()
    if size > _WIDEST_SCALE or 0 < size < 1 / _WIDEST_SCALE:
        raise ValueError(
            f"The values of {name!r} reach {size:.3g}, too extreme to compute with. Change its unit, or take logs."
        )
    if is_predictor and abs(values.mean()) > _FARTHEST_MEAN * values.std() and not is_constant(values):
        raise ValueError(
            f"The predictor {name!r} varies very little around {values.mean():.10g}, as a date written as a number "
            "does. Subtract a constant from it: use days since the start, say."
        )


def _require_independent_outcomes(
    outcomes: np.ndarray, names: Sequence[str], predictors: np.ndarray, predictor_names: Sequence[str]
) -> None:
    (n, p), q = outcomes.shape, predictors.shape[1]
    if constant := [name for name, flat in zip(names, is_constant(outcomes), strict=True) if flat]:
        raise ValueError(
            f"The outcome {name_some(constant)} is constant: it has one value in all {n} samples analysed. "
            "Remove it from the model."
        )
    subsets = [list(range(p))]
    if p + q >= n:  # so many outcomes are always dependent, but the likelihood only needs each pair not to be
        basis = np.linalg.qr(predictors - predictors.mean(axis=0))[0]
        centred = outcomes - outcomes.mean(axis=0)
        residuals = centred - basis @ (basis.T @ centred)
        lengths = np.linalg.norm(residuals, axis=0) + 1e-300
        closeness = np.abs(np.triu((residuals / lengths).T @ (residuals / lengths), 1))
        subsets = [[int((lengths / np.linalg.norm(centred, axis=0)).argmin())], list(divmod(closeness.argmax(), p))]
    for subset in subsets:
        if dependent := dependent_columns(np.hstack([predictors, outcomes[:, subset]])):
            involved = [*predictor_names, *(names[index] for index in subset)]
            raise ValueError(
                f"The columns {name_some(involved[index] for index in dependent)} are collinear: the outcome "
                f"{involved[dependent[-1]]!r} follows exactly from the others, as with a copy, a total, or shares "
                "that sum to one. Remove one of them from the model."
            )
