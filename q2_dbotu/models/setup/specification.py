"""From a model as written to its full list of parameters, with the defaults of lavaan's ``sem()``."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, combinations

from q2_dbotu.common.messages import name_some, suggest
from q2_dbotu.models.constants import MAX_PARAMETERS
from q2_dbotu.models.setup.definitions import Definition, bind
from q2_dbotu.models.setup.reader import quote
from q2_dbotu.models.setup.structure import Structure
from q2_dbotu.models.setup.syntax import INTERCEPT, ParsedModel, Relation
from q2_dbotu.models.setup.variables import Parameter, Variables, require_size


@dataclass(frozen=True)
class Specification:
    """A complete model: its variables and every parameter, written or implied, and the definitions as written."""

    variables: Variables
    parameters: tuple[Parameter, ...]
    written_definitions: tuple[Definition, ...]

    @cached_property
    def structure(self) -> Structure:
        variables = self.variables
        cells = [parameter.cell for parameter in self.parameters]
        return Structure(len(variables.outcomes), len(variables.modelled), 1 + len(variables.covariates), cells)

    @cached_property
    def free(self) -> dict[str, int]:
        """Each free parameter's position in the vector of estimates, by name. Equal parameters share one."""
        positions = self.structure.positions
        return {each.name: positions[each.cell.place] for each in self.parameters if each.cell.value is None}

    @cached_property
    def definitions(self) -> tuple[Definition, ...]:
        labels = {
            each.label: self.free[each.name] if each.cell.value is None else each.cell.value
            for each in self.parameters
            if each.label
        }
        return bind(self.written_definitions, labels, self.structure.n_parameters)

    @cached_property
    def by_place(self) -> dict[tuple[bool, int, int], Parameter]:
        return {parameter.cell.place: parameter for parameter in self.parameters}

    @cached_property
    def words(self) -> set[str]:
        """The names and labels that a hypothesis can use."""
        columns = (name for each in self.variables.predictors for name in each.columns)
        return {*columns, *(each.label for each in self.parameters), *(each.name for each in self.written_definitions)}

    @cached_property
    def multiplied_outcomes(self) -> tuple[str, ...]:
        """The outcomes that are also part of an interaction, as a moderated mediator is."""
        effects = (self.variables.predictors[each.cell.column] for each in self.parameters if each.kind == "regression")
        multiplied = {name for each in effects if len(each.columns) > 1 for name in each.columns}
        return tuple(name for name in self.variables.outcomes if name in multiplied)

    def causes(self, names: Iterable[str]) -> set[str]:
        """Return some variables, with all that lead to them by regressions and loadings."""
        found, arrows = set(names), [each for each in self.parameters if each.kind in ("regression", "loading")]
        while more := {each.source for each in arrows if each.target in found} - found:
            found |= more
        return found

    def names(self, positions: Iterable[int]) -> list[str]:
        wanted = set(positions)
        return [name for name, position in self.free.items() if position in wanted]


def require_no_star_interactions(relations: Sequence[Relation], variables: Collection[str]) -> None:
    """Refuse ``y ~ group*age``: R's formulas mean an interaction by it, but lavaan would drop ``group`` unsaid."""
    for each in relations:
        if each.operator == "~" and each.label and each.label in variables:
            first, second = quote(each.label), quote(each.right or "1")
            raise ValueError(
                f"In {first}*{second}, the variable {each.label!r} would only be a label "
                "for a coefficient, and have no effect. Join predictors with +. For an interaction, write "
                f"{first} + {second} + {first}:{second}. For a label, use a name that no variable has."
            )


def specify(model: ParsedModel, variables: Variables, added: Sequence[Relation] = ()) -> Specification:
    """Complete a model with its fixed first loadings, variances, intercepts and default covariances.

    The `added` relations count as implied too.
    """
    if constrained := {each.name for each in model.definitions} & set(chain(*model.equalities)):
        raise ValueError(
            f"The model constrains the defined parameter {name_some(constrained)}, which is not supported. Constrain "
            "labels, as in a == b, or test it as a hypothesis."
        )
    written = _written(model.relations, variables)
    implied = [
        replace(parameter, origin="implied", cell=parameter.cell._replace(value=relation.value))
        for relation in (*_defaults(model.relations, variables), *added)
        for parameter in variables.parameters(relation)
        if parameter.cell.place not in written
    ]
    parameters = _constrained(_labelled_by_name([*written.values(), *implied]), model.equalities)
    n_free = sum(parameter.cell.value is None for parameter in parameters)
    remedy = "Use fewer variables. Outcomes that no latent variable joins get a covariance for every pair."
    require_size(n_free, MAX_PARAMETERS, "free parameters", remedy)
    if not n_free:
        raise ValueError("Every parameter of the model is fixed, so there is nothing to estimate. Free at least one.")
    return Specification(variables, tuple(parameters), model.definitions)


def _written(relations: Sequence[Relation], variables: Variables) -> dict[tuple[bool, int, int], Parameter]:
    written: dict[tuple[bool, int, int], Parameter] = {}
    markers: dict[str, tuple[bool, int, int]] = {}
    freed = set()
    for relation in relations:
        expanded = variables.parameters(relation)
        for parameter in expanded:
            place, label = parameter.cell.place, relation.label
            if label and len(expanded) > 1:  # levels are not made equal to one another
                parts = variables.predictors[parameter.cell.column].parts
                label += f"[{':'.join(part.level for part in parts if part.level)}]"
            if label or relation.value is not None:
                parameter = replace(parameter, cell=parameter.cell._replace(value=relation.value), label=label)
            written[place] = _merged(written[place], parameter) if place in written else parameter
            if relation.freed:
                freed.add(place)
            if relation.operator == "=~":
                markers.setdefault(relation.left, place)
        require_size(len(written), 10 * MAX_PARAMETERS, "terms or more", "Use fewer variables.")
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


def _labelled_by_name(parameters: list[Parameter]) -> list[Parameter]:
    """Resolve lavaan's ``equal("y1~x")``, a label that is another parameter's name."""
    if not (names := {each.label for each in parameters if "~" in each.label}):
        return parameters
    by_name = {spelling: each for each in parameters for spelling in _spellings(each)}
    labels = {}
    for label in names:
        other = by_name.get("".join(label.split()))
        if other is None:
            raise ValueError(
                f"The model makes a parameter equal to {label!r}, which it lacks. {suggest(label, by_name)}"
            )
        labels[label] = labels[other.name] = other.label or other.name
    return [replace(each, label=labels.get(each.label or each.name, each.label)) for each in parameters]


def _spellings(parameter: Parameter) -> list[str]:
    """Return a parameter's name without spaces: as it is, without its level, and for a covariance turned round."""
    name = "".join(parameter.name.split())
    return [name, name.partition("[")[0], "~~".join(name.split("~~")[::-1])]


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
