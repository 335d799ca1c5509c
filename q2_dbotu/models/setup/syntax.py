"""lavaan's model syntax, and the hypotheses and links written in it."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from q2_dbotu.models.constants import MAX_RELATIONS
from q2_dbotu.models.setup.definitions import Definition, read_definition
from q2_dbotu.models.setup.reader import OPERATORS, Reader, quote

INTERCEPT = ""  # the name on the right of ``y ~ 1``; no column can be written with it

Factor = tuple[str, str]  # a name, and its level or nothing


@dataclass(frozen=True)
class Relation:
    """A parameter as written: ``left operator right[level]``, with any fixed `value`, `label` or ``NA*``.

    In an interaction, `times` holds the factors after the first.
    """

    left: str
    operator: str
    right: str
    level: str = ""
    value: float | None = None
    label: str = ""
    freed: bool = False
    times: tuple[Factor, ...] = ()

    @property
    def factors(self) -> tuple[Factor, ...]:
        return ((self.right, self.level), *self.times)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.factors)

    @property
    def name(self) -> str:
        """The parameter's name, written so that it can be read again."""
        right = "1" if self.right == INTERCEPT else ":".join(_written(*factor) for factor in self.factors)
        return f"{quote(self.left)}{self.operator}{right}"


@dataclass(frozen=True)
class ParsedModel:
    """The relations in order, the ``label == label`` or ``label == number`` constraints, and doubtful comments."""

    relations: tuple[Relation, ...]
    equalities: tuple[tuple[str, str | float], ...]
    definitions: tuple[Definition, ...]
    swallowed: tuple[str, ...]


@dataclass(frozen=True)
class Combination:
    """A weighted sum of parameters, plus a constant. Each is a relation, or a label or predictor as its names."""

    terms: tuple[tuple[float, Relation | tuple[str, ...]], ...]
    constant: float


def parse_model(text: str) -> ParsedModel:
    """Read statements separated by lines or semicolons, or raise ValueError showing the place of a mistake."""
    reader = Reader(text, "The model")
    relations: list[Relation] = []
    equalities: list[tuple[str, str | float]] = []
    definitions: list[Definition] = []
    while reader.peek().kind != "end":
        if reader.accept(";", "newline"):
            continue
        if reader.peek(1).kind == ":=":
            definitions.append(read_definition(reader))
        elif reader.peek(1).kind == "==":
            label = reader.expect("a label", "name").text
            reader.accept("==")
            other = reader.accept("name")
            equalities.append((label, other.text if other else reader.signed_number()))
        else:
            relations += _statement(reader, MAX_RELATIONS - len(relations))
        if reader.peek().kind != "end":
            reader.expect("+ or the end of the statement", ";", "newline")
    if not relations:
        raise ValueError("The model is empty. Write at least one statement, such as: richness ~ group + age")
    swallowed = tuple(comment for comment in reader.comments if re.search(";.*(~|:=)", comment))
    return ParsedModel(tuple(relations), tuple(equalities), tuple(definitions), swallowed)


def parse_combination(text: str, what: str, known: Collection[str]) -> Combination:
    """Read a parameter or a contrast such as ``y1~group - 2*y2~group = 0.5``, moving everything to the left side.

    The `known` names tell the hyphen of ``body-site`` from the minus of ``y1~group-y2~group``.
    """
    reader = Reader(text.strip(), what, known)
    terms: list[tuple[float, Relation | tuple[str, ...]]] = []
    constant, side = 0.0, 1.0
    while True:
        sign = reader.accept("+", "-")
        weight = -side if sign and sign.kind == "-" else side
        is_number = reader.peek().kind == "number"
        if is_number:
            weight *= reader.signed_number()
            if reader.accept("/"):
                weight /= reader.signed_number() or reader.fail("a divisor other than zero", back=1)
        if is_number and not reader.accept("*"):
            constant += weight
        else:
            terms.append((weight, _parameter(reader)))
        if side > 0 and reader.accept("=", "=="):
            side = -1.0
        elif reader.peek().kind not in ("+", "-"):
            reader.expect("+, - or the end", "end")
            return Combination(tuple(terms), constant)


def _written(name: str, level: str) -> str:
    return quote(name) + (f"[`{level}`]" if "]" in level else f"[{level}]" if level else "")


def _statement(reader: Reader, room: int) -> list[Relation]:
    lefts = [reader.expect("a variable's name", "name").text]
    while reader.accept("+"):
        lefts.append(reader.expect("a variable's name", "name").text)
    operator = reader.expect("one of =~, ~ and ~~", *OPERATORS).kind
    relations: list[Relation] = []
    while not relations or reader.accept("+"):
        value, label, freed = _modifiers(reader)
        (right, level), *times = _right_side(reader, operator)
        relations += [Relation(left, operator, right, level, value, label, freed, tuple(times)) for left in lefts]
        if len(relations) > room:
            raise ValueError(f"The model is too large: it has more than {MAX_RELATIONS:,} terms. Use fewer variables.")
    return relations


def _modifiers(reader: Reader) -> tuple[float | None, str, bool]:
    value, label, freed = None, "", False
    while reader.peek(1).kind == "*" or reader.peek().kind in ("-", "(") or _at_start_value(reader):
        token = reader.peek()
        if _at_start_value(reader):
            reader.accept("name")
            _number(reader)  # the search has starts of its own
        elif token.kind == "name" and token.text == "NA":
            freed = bool(reader.accept("name"))
        elif token.kind in ("name", "named") and not label:
            label = reader.expect("a label", "name", "named").text
        elif value is None:
            value = _number(reader)
        else:
            reader.fail("a variable's name")
        reader.expect("*", "*")
    return value, label, freed


def _at_start_value(reader: Reader) -> bool:
    return reader.peek().text == "start" and reader.peek(1).kind == "("


def _number(reader: Reader) -> float:
    bracket = reader.accept("(")
    value = reader.signed_number()
    if bracket:
        reader.expect(")", ")")
    return value


def _right_side(reader: Reader, operator: str) -> list[Factor]:
    if operator != "~":
        return [(reader.expect("a variable's name", "name").text, "")]
    if reader.peek().kind == "number" and reader.peek().text == "1":
        reader.accept("number")
        return [(INTERCEPT, "")]
    return _factors(reader, "a variable's name")


def _factors(reader: Reader, wanted: str) -> list[Factor]:
    factors: list[Factor] = []
    while not factors or reader.accept(":"):
        name, level = reader.expect(wanted, "name"), reader.accept("level")
        factors.append((name.text, level.text if level else ""))
    return factors


def _parameter(reader: Reader) -> Relation | tuple[str, ...]:
    if reader.peek(1).kind not in OPERATORS:
        factors = _factors(reader, "a parameter, such as y1~group,")
        return tuple(f"{name}[{level}]" if level else name for name, level in factors)
    left, operator = reader.expect("a variable's name", "name").text, reader.expect("an operator", *OPERATORS).kind
    (right, level), *times = _right_side(reader, operator)
    return Relation(left, operator, right, level, times=tuple(times))
