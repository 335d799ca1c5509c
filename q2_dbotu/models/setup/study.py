"""The checked data of one analysis, as the arrays that a model needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Fact
from q2_dbotu.common.messages import name_some, suggest
from q2_dbotu.models import facts
from q2_dbotu.models.constants import FEWEST_CLUSTERS, FEWEST_VALUES, MANY_LEFT_OUT, MAX_COVARIATES, MAX_SAMPLES
from q2_dbotu.models.setup.logs import unlogged
from q2_dbotu.models.setup.values import mean_filled, require_usable_values
from q2_dbotu.models.setup.variables import Columns, Predictor, Roles, Variables, require_size
from q2_dbotu.stats.collinearity import require_subjects
from q2_dbotu.study.check import check_design
from q2_dbotu.study.coding import Coded, Column, Tested, code_columns, read_column, subject_codes, subject_labels
from q2_dbotu.study.columns import complete_rows, left_out_rows, numbers, without_missing_words
from q2_dbotu.study.facts import ManyLeftOut, SamplesChosen, UnitOfReplication
from q2_dbotu.study.metadata import require_columns, require_handled_columns, rows_where
from q2_dbotu.study.names import Meaning, meaning_of
from q2_dbotu.study.question import Handling
from q2_dbotu.study.samples import NOT_CHOSEN
from q2_dbotu.study.summary import ColumnUse, DesignSummary, summarise
from q2_dbotu.study.table import TableKind

MISSING_POLICIES = ("fiml", "drop")


@dataclass(frozen=True)
class Reading(Handling):
    """How the user wants the metadata read. It has `covariates` only while a refusal tries adding them."""

    reference_levels: Mapping[str, str] | Sequence[str] = ()
    missing: str = "fiml"


@dataclass(frozen=True)
class ModelData:
    """`outcomes` is n × p, NaN where missing, and `design` n × q, intercept first. `subjects` are codes from 0.

    Their rows and those of the `predictors`, unlike those of `data`, go by ID.
    """

    variables: Variables
    outcomes: np.ndarray
    design: np.ndarray
    subjects: np.ndarray | None
    data: pd.DataFrame
    left_out: pd.DataFrame
    facts: tuple[Fact, ...]
    predictors: dict[str, Column]


def chosen_rows(data: pd.DataFrame, where: str | None) -> tuple[pd.DataFrame, pd.DataFrame, list[Fact]]:
    """Return the rows that meet `where`, the others as rows of `left_out`, and what to say of it."""
    if len(data) > MAX_SAMPLES:
        raise ValueError(f"The metadata has {len(data):,} samples, and the limit is {MAX_SAMPLES:,}. Use fewer.")
    is_chosen = rows_where(data, where)
    others = left_out_rows([("sample", each, NOT_CHOSEN) for each in data.index[~is_chosen]])
    if where is None:
        return data, others, []
    return data[is_chosen], others, [SamplesChosen(where, int(is_chosen.sum()), len(data))]


def prepare_study(data: pd.DataFrame, roles: Roles, candidates: Sequence[Columns], reading: Reading) -> ModelData:
    """Select, code and check the model's columns, and the `candidates`: covariates that only score tests use."""
    covariates = [*roles.covariates, *((name,) for name in reading.covariates), *candidates]
    predicting = list(dict.fromkeys(name for columns in covariates for name in columns))
    required = [*predicting, *([] if reading.subject is None else [reading.subject])]
    used = list(dict.fromkeys([*roles.outcomes, *required]))
    require_columns(data, used, roles.latents)
    require_handled_columns(data, reading, used)
    stated, words = without_missing_words(data[used], reading.subject)
    optional = [name for name in roles.outcomes if name not in required and reading.missing == "fiml"]
    kept, left_out = _usable_rows(stated, roles.outcomes, optional)
    ids = pd.Index(map(str, kept.index), dtype=object, name="id")
    by_id = np.argsort(ids)  # so that resampling doesn't depend on the order of the rows
    kept = kept.iloc[by_id]
    require_subjects(len(kept), 1 + len(roles.covariates))

    measured = {name: _measurements(kept[name]) for name in roles.outcomes}
    read = read_predictors(kept, predicting, reading, read_references(reading.reference_levels, predicting))
    coded = code_columns(read.values(), len(kept))
    predictors = code_predictors(covariates, coded)
    names = [*roles.outcomes, *roles.latents, *(each.name for each in predictors)]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"{name_some(repeated)} names both a column and a level of a covariate. Rename the column.")
    in_model = {each.name: values for each, values in predictors.items() if each.columns not in candidates}
    require_subjects(len(kept), 1 + len(in_model), spare=2 + len(roles.latents))
    require_usable_values(measured, in_model, roles.mediators)

    labels = {} if reading.subject is None else {reading.subject: _subjects(kept[reading.subject])}
    subjects = None if reading.subject is None else subject_codes(kept, reading.subject)
    outcomes, as_given = np.column_stack(list(measured.values())), np.argsort(by_id)
    return ModelData(
        Variables(roles.outcomes, roles.latents, tuple(predictors)),
        outcomes,
        np.column_stack([np.ones(len(kept)), *predictors.values()]),
        subjects,
        pd.DataFrame({name: values[as_given] for name, values in (labels | measured | coded.columns).items()}, ids),
        left_out,
        (
            *words,
            *coded.facts,
            UnitOfReplication(reading.subject, len(kept) if subjects is None else int(subjects.max()) + 1),
            *(facts.ColumnHiddenByLatent(name) for name in roles.latents if name in data.columns),
            *_missing_facts(outcomes, left_out),
        ),
        read,
    )


def checked_summary(
    study: ModelData, metadata: pd.DataFrame, tested: Sequence[Columns], reading: Reading, table: TableKind | None
) -> tuple[DesignSummary, list[Fact]]:
    """Check the design for the `tested` predictors that are in the metadata, and summarise it."""
    read = study.predictors
    tested = [names for names in tested if all(name in read and name in metadata.columns for name in names)]
    # By default every coefficient is tested, but a run or a cage is in the model to be adjusted for.
    tested = [names for names in tested if not any(map(_is_nuisance, names))] or tested
    owners = [(), *(each.columns for each in study.variables.covariates)]
    terms = [
        Tested(tuple(read[name] for name in names), study.design[:, [not set(names) <= set(each) for each in owners]])
        for names in tested
    ]
    subjects = np.arange(len(study.outcomes)) if study.subjects is None else study.subjects

    def residuals() -> np.ndarray:
        outcomes = mean_filled(study.outcomes)
        return outcomes - study.design @ np.linalg.lstsq(study.design, outcomes, rcond=None)[0]

    # An outcome's limits, and the column behind a logarithm, go with the predictors and are nothing to adjust for.
    own = {*study.variables.outcomes, *map(unlogged, [*study.variables.outcomes, *read])}
    own |= {f"{name}-{limit}" for name in own for limit in ("lower", "upper")}
    is_own = metadata.columns.isin(own - {*read, reading.subject})
    by_id = metadata.index.get_indexer(np.sort(study.data.index.to_numpy()))
    rows = metadata.take(np.flatnonzero(~is_own), axis=1).take(by_id)
    checked = check_design(rows, reading, list(study.data.columns), terms, subjects, residuals)
    names = dict.fromkeys(name for each in tested for name in each)
    uses = [ColumnUse(name, "outcome", "number") for name in study.variables.outcomes]
    uses += [
        ColumnUse(name, "predictor" if name in names else "covariate", each.taken_as, each.levels)
        for name, each in read.items()
        if name not in study.variables.outcomes
    ]
    reasons, groups = study.left_out["reason"], [read[name] for name in names]
    return summarise(reading, groups, uses, subjects, reasons, checked.associated, table), checked.facts


def read_predictors(
    frame: pd.DataFrame, names: Sequence[str], reading: Reading, references: Mapping[str, str]
) -> dict[str, Column]:
    return {name: read_column(frame[name], "predictor", reading, reference=references.get(name)) for name in names}


def _is_nuisance(name: str) -> bool:
    return meaning_of(name).is_unit or meaning_of(name) is Meaning.TECHNICAL


def _usable_rows(stated: pd.DataFrame, outcomes: Columns, optional: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Keep the rows that have some outcome, and every column that is not `optional`."""
    absent = stated.isna().to_numpy()
    if not absent.any():
        return complete_rows(stated)
    excused = np.outer(~absent[:, : len(outcomes)].all(axis=1), stated.columns.isin(optional))
    kept, left_out = complete_rows(pd.DataFrame(np.where(absent & ~excused, np.nan, 0), stated.index, stated.columns))
    return stated.loc[kept.index], left_out


def _measurements(column: pd.Series) -> np.ndarray:
    present = ~pd.isna(column.to_numpy())
    if present.sum() < FEWEST_VALUES:
        raise ValueError(
            f"The outcome {column.name!r} is missing for {(~present).sum()} of {len(column)} samples, which leaves too "
            "few values. Fill it in, or remove it from the model."
        )
    if column.dtype == float and not np.isinf(column.to_numpy()).any():
        return column.to_numpy()
    values = np.full(len(column), np.nan)
    remedy = "The model makes it an outcome: a column of labels can only stand on the right of ~."
    values[present] = numbers(column[present], remedy)
    return values


def code_predictors(covariates: Sequence[Columns], coded: Coded) -> dict[Predictor, np.ndarray]:
    """Return each covariate's columns of the design. An interaction has one for each combination of levels."""
    values = dict(zip(coded.terms, coded.matrix.T, strict=True))
    terms = [[[term for term in values if term.column == name] for name in columns] for columns in covariates]
    require_size(sum(prod(map(len, each)) for each in terms), MAX_COVARIATES, "covariates and levels")
    return {
        Predictor(parts): np.prod([values[part] for part in parts], axis=0)
        for each in terms
        for parts in product(*each)
    }


def _subjects(column: pd.Series) -> np.ndarray:
    labels = subject_labels(column)
    if labels.nunique() < FEWEST_CLUSTERS:
        raise ValueError(
            f"Too few subjects: {column.name!r} names {labels.nunique()}, and standard errors need at least "
            f"{FEWEST_CLUSTERS}. For conclusions about these subjects alone, make it a covariate instead."
        )
    return labels.to_numpy(dtype=object)


def _missing_facts(outcomes: np.ndarray, left_out: pd.DataFrame) -> list[Fact]:
    found: list[Fact] = []
    absent, n_samples = np.isnan(outcomes), len(outcomes) + len(left_out)
    if absent.any():
        found.append(facts.MissingValuesKept(int(absent.sum()), int(absent.any(axis=1).sum())))
    if len(left_out) > MANY_LEFT_OUT * n_samples:
        found.append(ManyLeftOut(len(left_out), n_samples, left_out["reason"].mode()[0]))
    return found


def read_references(given: Mapping[str, str] | Sequence[str], covariates: Sequence[str]) -> dict[str, str]:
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
