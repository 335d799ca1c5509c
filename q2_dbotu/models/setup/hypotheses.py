"""The hypotheses to test: weighted sums of free and defined parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from q2_dbotu.common.messages import suggest
from q2_dbotu.models.constants import MAX_HYPOTHESES
from q2_dbotu.models.setup.definitions import Definition, evaluate
from q2_dbotu.models.setup.specification import Specification
from q2_dbotu.models.setup.syntax import Relation, parse_combination
from q2_dbotu.models.setup.variables import Parameter

Quantity = Parameter | Definition


@dataclass(frozen=True)
class Hypothesis:
    """That `constant` plus the free and then the defined parameters, times `weights`, is zero.

    `parameter` is set if that is simply one free parameter.
    """

    name: str
    weights: np.ndarray
    constant: float = 0.0
    parameter: Parameter | None = None


@dataclass(frozen=True)
class Contrasts:
    """Hypotheses at one point: their `values`, and their gradients as the rows of `matrix`."""

    values: np.ndarray
    matrix: np.ndarray

    @cached_property
    def independent(self) -> np.ndarray:
        """The rows that a global test keeps: of three groups' three pairs, say, one follows from the others."""
        return independent_rows(self.matrix)


class Family:
    """Hypotheses that are tested together."""

    def __init__(self, members: Sequence[Hypothesis], model: Specification) -> None:
        self.members = members
        n_free = model.structure.n_parameters
        weights = np.array([each.weights for each in members]).reshape(len(members), n_free + len(model.definitions))
        self._constants = np.array([each.constant for each in members])
        self._of_free, self._of_defined = weights[:, :n_free], weights[:, n_free:]
        self._definitions = model.definitions if self._of_defined.any() else ()

    def __len__(self) -> int:
        return len(self.members)

    @property
    def is_linear(self) -> bool:
        return not self._definitions

    @property
    def is_homogeneous(self) -> bool:
        """Whether every hypothesis sets a weighted sum of free parameters to zero."""
        return self.is_linear and not self._constants.any()

    def at(self, theta: np.ndarray) -> Contrasts:
        (values,), (matrix,) = self.evaluate(theta[None], np.arange(len(self))[None])
        return Contrasts(values, matrix)

    def evaluate(self, theta: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the values and gradients of some hypotheses (`rows`: batch × r) at each of a batch of parameters."""
        gradients = self._of_free[rows]
        values = np.einsum("brk,bk->br", gradients, theta) + self._constants[rows]
        if self.is_linear:
            return values, gradients
        weights, (defined, slopes) = self._of_defined[rows], evaluate(self._definitions, theta)
        # A definition that is out of its domain must spoil only the hypotheses that use it.
        values += np.where(weights != 0, weights * defined[:, None], 0).sum(axis=2)
        return values, gradients + weights @ slopes


def resolve_hypotheses(texts: Sequence[str] | None, model: Specification) -> Family:
    """Read hypotheses, by default every free regression coefficient and definition. Repeats are tested once."""
    if texts is None:
        every: list[Quantity] = [*_regressions(model), *(each for each in model.definitions if each.can_be_zero)]
        found = [_hypothesis([(1.0, each)], 0.0, each.name, model) for each in every]
    else:
        _limit(len(texts))
        found = [each for text in texts for each in _expanded(text, model)]
    distinct: dict[tuple[bytes, float], Hypothesis] = {}
    for hypothesis in found:
        distinct.setdefault((hypothesis.weights.tobytes(), hypothesis.constant), hypothesis)
    _limit(len(distinct))
    return Family(list(distinct.values()), model)


def independent_rows(matrix: np.ndarray) -> np.ndarray:
    """Return the positions of as many linearly independent rows as there are, preferring the simpler and earlier."""
    used = matrix[:, matrix.any(axis=0)]
    used = used / np.linalg.norm(used, axis=0)
    preference = 1 / (np.count_nonzero(used, axis=1) + np.linspace(0, 0.5, len(used)))
    triangle, order = linalg.qr(used.T * preference / np.linalg.norm(used, axis=1), mode="r", pivoting=True)
    return np.sort(order[: np.count_nonzero(np.abs(np.diag(triangle)) > 1e-10)])


def _regressions(model: Specification) -> list[Parameter]:
    """Return the free regression coefficients that the user wrote. Those that were added only adjust."""
    written = (each for each in model.parameters if each.origin == "written")
    return [each for each in written if each.kind == "regression" and each.name in model.free]


def _expanded(text: str, model: Specification) -> list[Hypothesis]:
    """A predictor alone stands for each of its effects, and a covariate without a level for each of its levels."""
    combination = parse_combination(text, "The hypothesis", model.words)
    match combination.terms, combination.constant:
        case ((1.0, tuple(columns)),), 0.0:
            positions = model.variables.positions(columns)
            if effects := [each for each in _regressions(model) if each.cell.column in positions]:
                return [_hypothesis([(1.0, each)], 0.0, text, model) for each in effects]
    try:
        options = [_named(term, model) for _, term in combination.terms]
    except ValueError as error:
        raise ValueError(f"The hypothesis {text!r} can't be tested. {error}") from None
    counts = {len(each) for each in options}
    if len(counts) > 1:
        raise ValueError(f"The hypothesis {text!r} is ambiguous: name the level in each term, as in y1~group[B].")
    weights = [weight for weight, _ in combination.terms]
    levels = list(zip(*options, strict=True)) or [()]
    return [_hypothesis(list(zip(weights, each, strict=True)), combination.constant, text, model) for each in levels]


def _named(term: Relation | tuple[str, ...], model: Specification) -> Sequence[Quantity]:
    if isinstance(term, Relation):
        wanted = model.variables.parameters(term)
        for parameter in wanted:
            if parameter.cell.place not in model.by_place:
                raise ValueError(f"The model has no parameter {parameter.name}. {suggest(parameter.name, model.free)}")
        return [model.by_place[parameter.cell.place] for parameter in wanted]
    name = ":".join(term)
    labelled: dict[str, Quantity] = {each.name: each for each in model.definitions}
    for parameter in model.parameters:
        labelled.setdefault(parameter.label, parameter)
    if found := [each for label, each in labelled.items() if label == name or label.startswith(f"{name}[")]:
        return found
    predictors = [":".join(each.columns) for each in model.variables.covariates if each.columns != term]
    nearest = suggest(name, dict.fromkeys([*filter(None, labelled), *predictors, *model.free]))
    raise ValueError(
        f"{name!r} is not a label in the model. A parameter is written as outcome~covariate, and a predictor's name, "
        f"given alone, tests all of its effects. {nearest}"
    )


def _hypothesis(terms: list[tuple[float, Quantity]], constant: float, text: str, model: Specification) -> Hypothesis:
    n_free = model.structure.n_parameters
    weights, offset = np.zeros(n_free + len(model.definitions)), constant
    for weight, each in terms:
        if isinstance(each, Definition):
            weights[n_free + model.definitions.index(each)] += weight
        elif each.cell.value is None:
            weights[model.free[each.name]] += weight
        else:
            offset += weight * each.cell.value
    if not weights.any():
        raise ValueError(
            f"The hypothesis {text!r} can't be tested: the model fixes its value at {offset:g}, so the data have no "
            "say. Free the parameter (NA* frees a first loading), or test another."
        )
    parts = [
        f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):.12g}*'}{each.name}"
        for weight, each in terms
    ]
    name = " ".join(parts).removeprefix("+ ") + (f" = {-constant:.12g}" if constant else "")
    first = terms[0][1]
    return Hypothesis(name, weights, offset, first if isinstance(first, Parameter) and name == first.name else None)


def _limit(count: int) -> None:
    if count > MAX_HYPOTHESES:
        raise ValueError(f"There are {count:,} hypotheses, and the limit is {MAX_HYPOTHESES:,}. Test fewer.")
