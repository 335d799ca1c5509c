"""From a model as written to its full list of parameters, with the defaults of lavaan's ``sem()``."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, groupby

from q2_dbotu.latent.model.structure import Cell, Structure
from q2_dbotu.latent.model.syntax import INTERCEPT, ParsedModel, Relation, parameter_name, quote
from q2_dbotu.messages import name_some, suggest
from q2_dbotu.stats.coding import Term

MAX_OUTCOMES = 100
MAX_LATENTS = 20
MAX_COVARIATES = 100
MAX_PARAMETERS = 1_000


@dataclass(frozen=True)
class Roles:
    """The names in a model. A column is a covariate if the model only ever uses it as a predictor."""

    outcomes: tuple[str, ...]
    latents: tuple[str, ...]
    covariates: tuple[str, ...]
    mediators: tuple[str, ...]  # the outcomes that also predict


@dataclass(frozen=True)
class Parameter:
    """A named cell of the model's matrices. See `LatentModelResults.paths` for the attributes."""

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
    terms: tuple[Term, ...]

    @cached_property
    def modelled(self) -> tuple[str, ...]:
        return (*self.outcomes, *self.latents)

    @cached_property
    def predictors(self) -> dict[Term, int]:
        """The column of everything that can be a predictor."""
        every = (*map(Term, self.modelled), Term(INTERCEPT), *self.terms)
        return {term: position for position, term in enumerate(every)}

    @cached_property
    def by_column(self) -> dict[str, list[Term]]:
        return {column: list(terms) for column, terms in groupby(self.predictors, lambda term: term.column)}

    def parameters(self, relation: Relation) -> list[Parameter]:
        """Return the free parameters that a relation names: one, or one for each level of a categorical covariate."""
        left = self._row(relation.left)
        if relation.operator == "~":
            return [self._regression(relation, left, term) for term in self._terms(relation)]
        right = self._row(relation.right)
        name = parameter_name(relation.left, relation.operator, relation.right)
        if relation.operator == "=~":
            return [Parameter(name, "loading", relation.left, relation.right, Cell(False, right, left))]
        kind = "variance" if left == right else "covariance"
        return [Parameter(name, kind, relation.left, relation.right, Cell(True, min(left, right), max(left, right)))]

    def _regression(self, relation: Relation, row: int, term: Term) -> Parameter:
        name = parameter_name(relation.left, "~", term.column, term.level)
        kind = "intercept" if term.column == INTERCEPT else "regression"
        return Parameter(name, kind, term.name, relation.left, Cell(False, row, self.predictors[term]))

    def _row(self, name: str) -> int:
        if name not in self.modelled:
            raise ValueError(
                f"{name!r} is not an outcome or a latent variable of the model. {suggest(name, self.modelled)}"
            )
        return self.modelled.index(name)

    def _terms(self, relation: Relation) -> list[Term]:
        name, level = relation.right, relation.level
        terms = self.by_column.get(name)
        if not terms:
            raise ValueError(f"{name!r} is not a variable of the model. {suggest(name, filter(None, self.by_column))}")
        if not level:
            return terms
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
        if level not in (levels := [term.level for term in terms]):
            raise ValueError(f"{name!r} has no level {level!r} among the samples analysed. {suggest(level, levels)}")
        return [terms[levels.index(level)]]


@dataclass(frozen=True)
class Specification:
    """A complete model: its variables and every parameter, written or implied."""

    variables: Variables
    parameters: tuple[Parameter, ...]

    @cached_property
    def structure(self) -> Structure:
        variables = self.variables
        cells = [parameter.cell for parameter in self.parameters]
        return Structure(len(variables.outcomes), len(variables.modelled), 1 + len(variables.terms), cells)

    @cached_property
    def free(self) -> dict[str, int]:
        """Each free parameter's position in the vector of estimates, by name. Equal parameters share one."""
        positions = self.structure.positions
        return {each.name: positions[each.cell.place] for each in self.parameters if each.cell.value is None}

    @cached_property
    def by_place(self) -> dict[tuple[bool, int, int], Parameter]:
        return {parameter.cell.place: parameter for parameter in self.parameters}

    @cached_property
    def words(self) -> set[str]:
        """The names and labels that a hypothesis can use."""
        return {*self.variables.by_column, *(each.label for each in self.parameters)}

    def names(self, positions: Iterable[int]) -> list[str]:
        wanted = set(positions)
        return [name for name, position in self.free.items() if position in wanted]


def find_roles(relations: Sequence[Relation]) -> Roles:
    """Sort a model's names into outcomes, latent variables and covariates, each in order of appearance."""
    latents = dict.fromkeys(relation.left for relation in relations if relation.operator == "=~")
    modelled: dict[str, None] = {}
    for relation in relations:
        if relation.left == relation.right and relation.operator != "~~":
            raise ValueError(
                f"{relation.left!r} is on both sides of {relation.operator} in the model. A variable can't depend on "
                "itself: remove it from the right side."
            )
        modelled[relation.left] = None
        if relation.operator != "~":
            modelled[relation.right] = None
    outcomes = tuple(name for name in modelled if name not in latents)
    covariates = dict.fromkeys(each.right for each in relations if each.right not in modelled and each.right)
    _limit(len(outcomes), MAX_OUTCOMES, "outcomes", "Use fewer, or use compare-groups, which takes thousands.")
    _limit(len(latents), MAX_LATENTS, "latent variables", "Use fewer.")
    _limit(len(covariates), MAX_COVARIATES, "covariates", "Use fewer.")
    if not outcomes:
        raise ValueError("The model has no outcome. Put a column of the metadata on the right of =~ or the left of ~.")
    predictors = {each.right for each in relations if each.operator == "~"}
    return Roles(outcomes, tuple(latents), tuple(covariates), tuple(name for name in outcomes if name in predictors))


def require_no_interactions(relations: Sequence[Relation], variables: Collection[str]) -> None:
    """Refuse ``y ~ group*age``: R's formulas mean an interaction by it, but lavaan would drop ``group`` unsaid."""
    for each in relations:
        if each.operator == "~" and each.label and each.label in variables:
            raise ValueError(
                f"In {quote(each.label)}*{quote(each.right or '1')}, the variable {each.label!r} would only be a label "
                "for a coefficient, and have no effect. Join predictors with +. For an interaction, add the product "
                "to the metadata as a column. For a label, use a name that no column or latent variable has."
            )


def specify(model: ParsedModel, variables: Variables) -> Specification:
    """Complete a model with its fixed first loadings, variances, intercepts and default covariances."""
    _limit(len(variables.terms), MAX_COVARIATES, "covariates and levels", "Use fewer.")
    written = _written(model.relations, variables)
    implied = [
        replace(parameter, origin="implied", cell=parameter.cell._replace(value=relation.value))
        for relation in _defaults(model.relations, variables)
        for parameter in variables.parameters(relation)
        if parameter.cell.place not in written
    ]
    parameters = _constrained([*written.values(), *implied], model.equalities)
    n_free = sum(parameter.cell.value is None for parameter in parameters)
    remedy = "Use fewer variables. Outcomes that no latent variable joins get a covariance for every pair."
    _limit(n_free, MAX_PARAMETERS, "free parameters", remedy)
    if not n_free:
        raise ValueError("Every parameter of the model is fixed, so there is nothing to estimate. Free at least one.")
    return Specification(variables, tuple(parameters))


def _written(relations: Sequence[Relation], variables: Variables) -> dict[tuple[bool, int, int], Parameter]:
    written: dict[tuple[bool, int, int], Parameter] = {}
    markers: dict[str, tuple[bool, int, int]] = {}
    freed = set()
    for relation in relations:
        expanded = variables.parameters(relation)
        for parameter in expanded:
            place, label = parameter.cell.place, relation.label
            if label and len(expanded) > 1:
                label += parameter.source.removeprefix(relation.right)  # levels are not made equal to one another
            parameter = replace(parameter, cell=parameter.cell._replace(value=relation.value), label=label)
            written[place] = _merged(written[place], parameter) if place in written else parameter
            if relation.freed:
                freed.add(place)
            if relation.operator == "=~":
                markers.setdefault(relation.left, place)
        _limit(len(written), 10 * MAX_PARAMETERS, "terms or more", "Use fewer variables.")
    for place in set(markers.values()) - freed:
        if written[place].cell.value is None:
            written[place] = replace(written[place], cell=written[place].cell._replace(value=1.0))
    return written


def _merged(first: Parameter, second: Parameter) -> Parameter:
    """Join two mentions of a parameter, as in lavaan's ``NA*y1 + a*y1``."""
    values = {first.cell.value, second.cell.value} - {None}
    if len(values) > 1 or len({first.label, second.label} - {""}) > 1:
        raise ValueError(f"The model gives {first.name} twice, with different values or labels. Keep one of them.")
    return replace(first, cell=first.cell._replace(value=next(iter(values), None)), label=first.label or second.label)


def _defaults(relations: Sequence[Relation], variables: Variables) -> list[Relation]:
    loadings = {(each.left, each.right) for each in relations if each.operator == "=~"}
    regressions = [each for each in relations if each.operator == "~" and each.right != INTERCEPT]
    n_indicators, n_latents = Counter(left for left, _ in loadings), Counter(right for _, right in loadings)
    # Nothing tells a sole indicator's error from its latent variable.
    sole = {right for left, right in loadings if n_indicators[left] == n_latents[right] == 1}
    dependent, predictors = {each.left for each in regressions}, {each.right for each in regressions}
    exogenous = [name for name in variables.latents if name not in dependent and name not in n_latents]
    final = [name for name in variables.modelled if name in dependent - predictors and name not in n_latents]
    return [
        *(Relation(name, "~~", name, value=0.0 if name in sole else None) for name in variables.modelled),
        *(Relation(first, "~~", second) for group in (exogenous, final) for first, second in combinations(group, 2)),
        *(Relation(name, "~", INTERCEPT) for name in variables.outcomes),
        *(Relation(name, "~", INTERCEPT, value=0.0) for name in variables.latents),
    ]


def _constrained(parameters: list[Parameter], equalities: Sequence[tuple[str, str | float]]) -> list[Parameter]:
    """Tie the parameters that share a label. If one of them is fixed, all are."""
    ties = {parameter.label: parameter.label for parameter in parameters if parameter.label}
    for first, second in equalities:
        for label in (first, second):
            if isinstance(label, str) and label not in ties:
                raise ValueError(f"The model constrains {label!r}, which labels no parameter. {suggest(label, ties)}")
        if isinstance(second, str):
            ties = {label: ties[first] if tie == ties[second] else tie for label, tie in ties.items()}
    fixed = [(each.label, each.cell.value) for each in parameters if each.label and each.cell.value is not None]
    values: dict[str, float] = {}
    for label, value in [*fixed, *((label, other) for label, other in equalities if isinstance(other, float))]:
        if values.setdefault(ties[label], value) != value:
            raise ValueError(
                f"The parameters labelled {label!r} must be equal, but are fixed at both {values[ties[label]]:g} and "
                f"{value:g}. Keep one value. A first loading is fixed at 1 unless written with NA*."
            )
    tied = [
        replace(each, cell=each.cell._replace(tie=ties[each.label], value=values.get(ties[each.label])))
        if each.label
        else each
        for each in parameters
    ]
    if negative := [each.name for each in tied if each.kind == "variance" and (each.cell.value or 0) < 0]:
        raise ValueError(f"The model fixes {name_some(negative)} below zero. A variance must be zero or more.")
    return tied


def _limit(count: int, limit: int, what: str, remedy: str) -> None:
    if count > limit:
        raise ValueError(f"The model is too large: it has {count:,} {what}, and the limit is {limit:,}. {remedy}")
