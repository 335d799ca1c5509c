"""The hypotheses to test, as rows of a contrast matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from q2_dbotu.latent.model.specification import Parameter, Specification
from q2_dbotu.latent.model.syntax import Combination, Relation, parse_combination
from q2_dbotu.messages import suggest

MAX_HYPOTHESES = 1_000


@dataclass(frozen=True)
class Hypothesis:
    """That ``weights @ theta + constant`` is zero. `parameter` is set if that is simply one parameter."""

    name: str
    weights: np.ndarray
    constant: float = 0.0
    parameter: Parameter | None = None


def resolve_hypotheses(texts: Sequence[str] | None, model: Specification) -> list[Hypothesis]:
    """Read parameters and contrasts, by default every free regression coefficient. Repeats are tested once."""
    if texts is None:
        found = [_hypothesis([(1.0, parameter)], 0.0, parameter.name, model) for parameter in _regressions(model)]
    else:
        _limit(len(texts))
        found = [each for text in texts for each in _expanded(text, model)]
    distinct: dict[tuple[bytes, float], Hypothesis] = {}
    for hypothesis in found:
        distinct.setdefault((hypothesis.weights.tobytes(), hypothesis.constant), hypothesis)
    _limit(len(distinct))
    return list(distinct.values())


def _regressions(model: Specification) -> list[Parameter]:
    return [each for each in model.parameters if each.kind == "regression" and each.name in model.free]


def _expanded(text: str, model: Specification) -> list[Hypothesis]:
    """A predictor alone stands for each of its effects, and a covariate without a level for each of its levels."""
    combination = parse_combination(text, "The hypothesis", model.words)
    for column, terms in model.variables.by_column.items():
        if combination == Combination(((1.0, column),), 0.0):
            sources = {term.name for term in terms}
            if effects := [each for each in _regressions(model) if each.source in sources]:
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


def _named(term: Relation | str, model: Specification) -> list[Parameter]:
    if isinstance(term, str):
        labelled = {parameter.label: parameter for parameter in reversed(model.parameters) if parameter.label}
        found = [each for label, each in labelled.items() if label == term or label.startswith(f"{term}[")]
        if not found:
            predictors = dict.fromkeys(each.column for each in model.variables.terms if each.column != term)
            raise ValueError(
                f"{term!r} is not a label in the model. A parameter is written as outcome~covariate, and a predictor's "
                "name, given alone, tests all of its effects. " + suggest(term, [*labelled, *predictors, *model.free])
            )
        return found[::-1]
    wanted = model.variables.parameters(term)
    for parameter in wanted:
        if parameter.cell.place not in model.by_place:
            raise ValueError(f"The model has no parameter {parameter.name}. {suggest(parameter.name, model.free)}")
    return [model.by_place[parameter.cell.place] for parameter in wanted]


def _hypothesis(terms: list[tuple[float, Parameter]], constant: float, text: str, model: Specification) -> Hypothesis:
    weights, offset = np.zeros(model.structure.n_parameters), constant
    for weight, parameter in terms:
        if parameter.cell.value is None:
            weights[model.free[parameter.name]] += weight
        else:
            offset += weight * parameter.cell.value
    if not weights.any():
        raise ValueError(
            f"The hypothesis {text!r} can't be tested: the model fixes its value at {offset:g}, so the data have no "
            "say. Free the parameter (NA* frees a first loading), or test another."
        )
    parts = [
        f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):.12g}*'}{parameter.name}"
        for weight, parameter in terms
    ]
    name = " ".join(parts).removeprefix("+ ") + (f" = {-constant:.12g}" if constant else "")
    return Hypothesis(name, weights, offset, terms[0][1] if name == terms[0][1].name else None)


def _limit(count: int) -> None:
    if count > MAX_HYPOTHESES:
        raise ValueError(f"There are {count:,} hypotheses, and the limit is {MAX_HYPOTHESES:,}. Test fewer.")
