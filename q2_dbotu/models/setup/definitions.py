"""Parameters defined from others, such as ``indirect := a*b``: their arithmetic, values and derivatives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from q2_dbotu.common.messages import name_some, suggest
from q2_dbotu.models.constants import MAX_DEFINITIONS
from q2_dbotu.models.setup.reader import Reader

_MOST_NESTING = 30
# Each gives its value and then its derivative in each operand.
_FUNCTIONS: dict[str, Callable[..., tuple[Any, ...]]] = {
    "sqrt": lambda x: (np.sqrt(x), 0.5 / np.sqrt(x)),
    "exp": lambda x: (np.exp(x), np.exp(x)),
    "log": lambda x: (np.log(x), 1 / x),
    "abs": lambda x: (np.abs(x), np.sign(x)),
}
_OPERATORS: dict[str, Callable[..., tuple[Any, ...]]] = {
    "+": lambda x, y: (x + y, 1, 1),
    "-": lambda x, y: (x - y, 1, -1),
    "*": lambda x, y: (x * y, y, x),
    "/": lambda x, y: (x / y, 1 / y, -x / y**2),
    "^": lambda x, y: (x**y, y * x ** (y - 1), x**y * np.log(np.abs(x) + 1e-300)),
}


class Label(NamedTuple):
    name: str


Step = float | int | Label | str


@dataclass(frozen=True)
class Definition:
    """A name and its arithmetic in postfix order: floats are numbers, and texts are operators or functions.

    As written it refers to `Label`s. Once bound, it refers by ints to the free parameters and then the definitions.
    """

    name: str
    steps: tuple[Step, ...]

    @property
    def can_be_zero(self) -> bool:
        """A fold change, exp(b), can't, so its test against zero would always be a finding."""
        return self.steps[-1] != "exp"


def read_definition(reader: Reader) -> Definition:
    name = reader.expect("a name", "name").text
    reader.expect(":=", ":=")
    return Definition(name, tuple(_sum(reader, 0)))


def bind(written: Sequence[Definition], labels: Mapping[str, float | int], n_free: int) -> tuple[Definition, ...]:
    """Replace labels by their fixed values or positions. A label on several levels gives a definition for each."""
    known: dict[str, float | int] = dict(labels)
    bound: list[Definition] = []
    for definition in written:
        for suffix in _levels(definition, known):
            name = definition.name + suffix
            if name in known:
                raise ValueError(f"The model defines {name!r}, which already names a parameter. Choose another name.")
            steps = tuple(
                known.get(step.name, known.get(step.name + suffix, np.nan)) if isinstance(step, Label) else step
                for step in definition.steps
            )
            if not any(isinstance(step, int) for step in steps):
                raise ValueError(f"The definition of {name!r} uses no free parameter, so it has no error. Remove it.")
            known[name] = n_free + len(bound)
            bound.append(Definition(name, steps))
    if len(bound) > MAX_DEFINITIONS:
        raise ValueError(f"The model has {len(bound):,} definitions, and the limit is {MAX_DEFINITIONS:,}. Use fewer.")
    return tuple(bound)


@np.errstate(all="ignore")
def evaluate(definitions: Sequence[Definition], theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the values (batch × definitions) and gradients (batch × definitions × free) at a batch of parameters.

    Outside its domain a definition is NaN, with a gradient of zero.
    """
    size, n_free = theta.shape
    values, gradients = np.empty((size, len(definitions))), np.empty((size, len(definitions), n_free))
    for place, definition in enumerate(definitions):
        stack: list[tuple[np.ndarray, Any]] = []
        for step in definition.steps:
            if isinstance(step, str):
                operands = [stack.pop() for _ in range(1 if step in _FUNCTIONS else 2)][::-1]
                value, *slopes = (_FUNCTIONS | _OPERATORS)[step](*(each for each, _ in operands))
                stack.append((value, sum(slope * inner for slope, (_, inner) in zip(slopes, operands, strict=True))))
            elif not isinstance(step, int):
                stack.append((np.full((size, 1), step), 0))
            elif step < n_free:
                stack.append((theta[:, step, None], np.eye(1, n_free, step)))
            else:
                stack.append((values[:, step - n_free, None], gradients[:, step - n_free]))
        values[:, place, None], gradients[:, place] = stack.pop()
    broken = ~(np.isfinite(values) & np.isfinite(gradients).all(axis=2))
    values[broken], gradients[broken] = np.nan, 0
    return values, gradients


def _levels(definition: Definition, known: Mapping[str, object]) -> list[str]:
    """Return the levels, such as ``[B]``, that the definition's labels share, or one empty text without any."""
    options = {}
    for name in (step.name for step in definition.steps if isinstance(step, Label) and step.name not in known):
        options[name] = tuple(label.removeprefix(name) for label in known if label.startswith(f"{name}["))
        if not options[name]:
            raise ValueError(
                f"The definition of {definition.name!r} uses {name!r}, which is neither a label nor defined before "
                f"it. Label a coefficient as in y ~ a*x. {suggest(name, known)}"
            )
    if len(set(options.values())) > 1:
        raise ValueError(
            f"The definition of {definition.name!r} is ambiguous: {name_some(options)} stand for different levels. "
            "Name the level of each, as in a[B]."
        )
    return list(next(iter(options.values()), [""]))


def _sum(reader: Reader, depth: int) -> list[Step]:
    steps = _product(reader, depth)
    while operator := reader.accept("+", "-"):
        steps += [*_product(reader, depth), operator.kind]
    return steps


def _product(reader: Reader, depth: int) -> list[Step]:
    steps = _power(reader, depth)
    while operator := reader.accept("*", "/"):
        steps += [*_power(reader, depth), operator.kind]
    return steps


def _power(reader: Reader, depth: int) -> list[Step]:
    if depth > _MOST_NESTING:
        reader.fail("a simpler definition", advice="Give parts of it names of their own.")
    if sign := reader.accept("+", "-"):
        return [0.0, *_power(reader, depth + 1), sign.kind]
    steps = _operand(reader, depth + 1)
    return [*steps, *_power(reader, depth + 1), "^"] if reader.accept("^") else steps


def _operand(reader: Reader, depth: int) -> list[Step]:
    if reader.peek().kind == "number":
        return [reader.signed_number()]
    name = reader.accept("name")
    if name and reader.peek().kind != "(":
        level = reader.accept("level")
        return [Label(f"{name.text}[{level.text}]" if level else name.text)]
    if name and name.text not in _FUNCTIONS:
        reader.fail("a label or function", back=1, advice=f"The functions are {name_some(_FUNCTIONS)}.")
    reader.expect("a label, a number or a bracket", "(")
    steps = _sum(reader, depth)
    reader.expect(")", ")")
    return [*steps, name.text] if name else steps
