"""A model set up on its data: the samples chosen, the hypotheses resolved, and the design checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import biom
import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Fact
from q2_dbotu.models.setup.adjustment import specify_adjusted
from q2_dbotu.models.setup.features import with_features
from q2_dbotu.models.setup.hypotheses import Family, resolve_hypotheses
from q2_dbotu.models.setup.links import new_covariates
from q2_dbotu.models.setup.logs import with_logarithms
from q2_dbotu.models.setup.reader import quote
from q2_dbotu.models.setup.specification import Specification
from q2_dbotu.models.setup.study import ModelData, Reading, checked_summary, chosen_rows, prepare_study
from q2_dbotu.models.setup.syntax import INTERCEPT, ParsedModel, Relation
from q2_dbotu.models.setup.variables import Columns, Roles
from q2_dbotu.study.refusal import settled
from q2_dbotu.study.summary import DesignSummary


@dataclass(frozen=True)
class Prepared:
    """`features` are the variables that came from the table, and `linked` the links added to latent predictors."""

    study: ModelData
    specified: Specification
    family: Family
    summary: DesignSummary
    facts: list[Fact]
    features: list[str]
    linked: tuple[str, ...]


def prepare(
    metadata: pd.DataFrame,
    table: biom.Table | None,
    parsed: ParsedModel,
    roles: Roles,
    links: Sequence[Relation],
    hypotheses: Sequence[str] | None,
    reading: Reading,
) -> Prepared:
    """Set the model up, or raise DesignError with all that it overlooks."""
    names = [name for each in (*parsed.relations, *links) for name in (each.left, *each.columns)]

    def read(asked: Reading) -> Prepared:
        data, not_chosen, facts = chosen_rows(metadata, asked.where)
        data = with_logarithms(data, names, () if table is None else table.ids("observation"))
        kind, described = None, data
        if table is not None:
            data, kind, of_features = with_features(data, table, [*parsed.relations, *links], roles, asked)
            facts += of_features
        study = prepare_study(data, roles, new_covariates(links, roles), asked)
        if len(not_chosen):
            study = replace(study, left_out=pd.concat([not_chosen, study.left_out], ignore_index=True))
        specified, linked = specify_adjusted(parsed, study.variables)
        family = resolve_hypotheses(hypotheses, specified)
        summary, of_design = checked_summary(study, described, _tested(specified, family), asked, kind)
        features = [name for name in study.data.columns if name not in described.columns]
        return Prepared(study, specified, family, summary, [*facts, *study.facts, *of_design], features, linked)

    def as_statement(covariates: Sequence[str]) -> str:
        targets = dict.fromkeys(
            each.left for each in parsed.relations if each.operator == "~" and each.right != INTERCEPT
        )
        return f"{' + '.join(map(quote, targets))} ~ {' + '.join(map(quote, covariates))}"

    return settled(reading, read, as_statement)


def _tested(model: Specification, family: Family) -> list[Columns]:
    """Return the predictors whose coefficients some hypothesis involves."""
    if not family:
        return []
    anywhere = np.linspace(0.3, 0.7, model.structure.n_parameters)
    names = set(model.names(np.flatnonzero(family.at(anywhere).matrix.any(axis=0))))
    effects = [each for each in model.parameters if each.kind == "regression" and each.name in names]
    return list(dict.fromkeys(model.variables.predictors[each.cell.column].columns for each in effects))
