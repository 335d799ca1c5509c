"""The variables of a model, and the parameters that a written relation names among them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from q2_dbotu.common.messages import suggest
from q2_dbotu.models.constants import MAX_COVARIATES, MAX_LATENTS, MAX_OUTCOMES
from q2_dbotu.models.setup.structure import Cell
from q2_dbotu.models.setup.syntax import INTERCEPT, Relation
from q2_dbotu.study.coding import Term

Columns = tuple[str, ...]  # one column's name, or the names in an interaction


@dataclass(frozen=True)
class Roles:
    """The names in a model. A column is a covariate if the model only uses it as a predictor, as is an interaction."""

    outcomes: tuple[str, ...]
    latents: tuple[str, ...]
    covariates: tuple[Columns, ...]
    mediators: tuple[str, ...]  # the outcomes that also predict


@dataclass(frozen=True)
class Predictor:
    """A variable, a level of a categorical column, or the product of several."""

    parts: tuple[Term, ...]

    @cached_property
    def name(self) -> str:
        return ":".join(part.name for part in self.parts)

    @cached_property
    def columns(self) -> Columns:
        return tuple(part.column for part in self.parts)

    def effect_on(self, target: str) -> Relation:
        first, *others = ((part.column, part.level) for part in self.parts)
        return Relation(target, "~", *first, times=tuple(others))


@dataclass(frozen=True)
class Parameter:
    """A named cell of the model's matrices. See `FittedModel.paths` for the attributes."""

    name: str
    kind: str
    source: str
    target: str
    cell: Cell
    origin: str = "written"
    label: str = ""


@dataclass(frozen=True)
class Variables:
    """The rows and columns of the model's matrices: outcomes, latent variables, the intercept, and coded covariates."""

    outcomes: tuple[str, ...]
    latents: tuple[str, ...]
    covariates: tuple[Predictor, ...]

    @cached_property
    def modelled(self) -> tuple[str, ...]:
        return (*self.outcomes, *self.latents)

    @cached_property
    def predictors(self) -> tuple[Predictor, ...]:
        """Everything that can be a predictor, in the order of the matrices' columns."""
        return (*(Predictor((Term(name),)) for name in (*self.modelled, INTERCEPT)), *self.covariates)

    @property
    def reference_levels(self) -> list[str]:
        terms = (part for each in self.covariates for part in each.parts if part.level)
        return list(dict.fromkeys(f"{term.column}={term.reference}" for term in terms))

    def positions(self, columns: Iterable[str]) -> list[int]:
        """Return the predictors made of these columns, in whatever order an interaction names them."""
        return self._by_columns.get(tuple(sorted(columns)), [])

    def parameters(self, relation: Relation) -> list[Parameter]:
        """Return the free parameters that a relation names: one, or one for each level of a categorical covariate."""
        left = self._row(relation.left)
        if relation.operator == "~":
            return [self._regression(left, position) for position in self._named_predictors(relation)]
        right = self._row(relation.right)
        name = relation.name
        if relation.operator == "=~":
            return [Parameter(name, "loading", relation.left, relation.right, Cell(False, right, left))]
        kind = "variance" if left == right else "covariance"
        return [Parameter(name, kind, relation.left, relation.right, Cell(True, min(left, right), max(left, right)))]

    @cached_property
    def _by_columns(self) -> dict[Columns, list[int]]:
        positions: dict[Columns, list[int]] = {}
        for position, predictor in enumerate(self.predictors):
            positions.setdefault(tuple(sorted(predictor.columns)), []).append(position)
        return positions

    def _regression(self, row: int, position: int) -> Parameter:
        predictor, target = self.predictors[position], self.modelled[row]
        kind = "intercept" if position == len(self.modelled) else "regression"
        return Parameter(predictor.effect_on(target).name, kind, predictor.name, target, Cell(False, row, position))

    def _row(self, name: str) -> int:
        if name not in self.modelled:
            raise ValueError(
                f"{name!r} is not an outcome or a latent variable of the model. {suggest(name, self.modelled)}"
            )
        return self.modelled.index(name)

    def _named_predictors(self, relation: Relation) -> list[int]:
        positions = self.positions(relation.columns)
        if not positions:
            name, known = ":".join(relation.columns), filter(None, map(":".join, self._by_columns))
            raise ValueError(f"{name!r} is not a variable of the model. {suggest(name, known)}")
        for name, level in relation.factors:
            if level:
                terms = {
                    each: part for each in positions for part in self.predictors[each].parts if part.column == name
                }
                _require_level(list(terms.values()), level)
                positions = [each for each, term in terms.items() if term.level == level]
        return positions


def find_roles(relations: Sequence[Relation]) -> Roles:
    """Sort a model's names into outcomes, latent variables and covariates, each in order of appearance."""
    latents = dict.fromkeys(relation.left for relation in relations if relation.operator == "=~")
    modelled: dict[str, None] = {}
    for relation in relations:
        if relation.left in relation.columns and relation.operator != "~~":
            raise ValueError(
                f"{relation.left!r} is on both sides of {relation.operator} in the model. A variable can't depend on "
                "itself: remove it from the right side."
            )
        modelled[relation.left] = None
        if relation.operator != "~":
            modelled[relation.right] = None
    outcomes = tuple(name for name in modelled if name not in latents)
    covariates = covariates_among(relations, outcomes, tuple(latents))
    require_size(len(outcomes), MAX_OUTCOMES, "outcomes", "Use fewer, or use compare-groups, which takes thousands.")
    require_size(len(latents), MAX_LATENTS, "latent variables")
    require_size(len(covariates), MAX_COVARIATES, "covariates")
    if not outcomes:
        raise ValueError("The model has no outcome. Put a column of the metadata on the right of =~ or the left of ~.")
    predictors = {each.right for each in relations if each.operator == "~"}
    return Roles(outcomes, tuple(latents), covariates, tuple(name for name in outcomes if name in predictors))


def covariates_among(relations: Sequence[Relation], outcomes: Columns, latents: Columns) -> tuple[Columns, ...]:
    """Return the covariates that some relations use, each interaction in the order in which it is first written."""
    covariates: dict[Columns, Columns] = {}
    for each in relations:
        if each.times and set(each.columns) & set(latents):
            raise ValueError(
                f"{each.name} is an interaction with a latent variable, which is not supported. Use one of its "
                "indicators in its place, or let the other variable act on the latent one."
            )
        if each.times or (each.operator == "~" and each.right not in (*outcomes, *latents, INTERCEPT)):
            covariates.setdefault(tuple(sorted(each.columns)), each.columns)
    return tuple(covariates.values())


def require_size(count: int, limit: int, what: str, remedy: str = "Use fewer.") -> None:
    if count > limit:
        raise ValueError(f"The model is too large: it has {count:,} {what}, and the limit is {limit:,}. {remedy}")


def _require_level(terms: Sequence[Term], level: str) -> None:
    name = terms[0].column
    if not terms[0].level:
        raise ValueError(
            f"{name}[{level}] names a level, but {name!r} is analysed as a number. Leave out [{level}], or give "
            "the column a reference level to make it a categorical covariate."
        )
    if level == terms[0].reference:
        raise ValueError(
            f"{level!r} is the reference level of {name!r}, so it has no coefficient: the other levels are "
            "compared with it. Name one of them, or choose another reference level."
        )
    if level not in (levels := dict.fromkeys(term.level for term in terms)):
        raise ValueError(f"{name!r} has no level {level!r} among the samples analysed. {suggest(level, levels)}")
