"""lavaan's model syntax, and the hypotheses and links written in it."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import NoReturn

MAX_CHARACTERS = 100_000
MAX_RELATIONS = 10_000
INTERCEPT = ""  # the name on the right of ``y ~ 1``; no column can be written with it
OPERATORS = ("=~", "~~", "~")

_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_NAME = r"[\w.]+(?:-[\w.]+)*"
_TOKENS = re.compile(
    rf"""(?P<comment>[\#!][^\n]*) | (?P<newline>\n) | (?P<space>[^\S\n]+)
    | (?P<symbol>=[ \t]*~ | ~[ \t]*~ | == | := | [~+*;=()/-])
    | (?P<number>{_NUMBER}(?![\w.]|-[^\W\d]))
    | (?P<name>{_NAME}) | (?P<quoted>`[^`\n]+`) | (?P<level>\[(?:`[^`\n]+`|[^]\n]+)]) | (?P<other>.)""",
    re.VERBOSE,
)
# What word processors and PDF files make of the symbols. Each is one character, so places in messages stay right.
_TYPOGRAPHY = str.maketrans("−–∼˜∗\ufeff\u200b", "--~~*  ")
_UNSUPPORTED = {
    ":=": "Defined parameters are not supported. Give a sum or difference as a hypothesis; a product can't be tested.",
    "==": "A constraint is label == label or label == number, with no arithmetic.",
    "*": "A number or label goes before a variable, as in 2*age. Constraints take no arithmetic.",
    "\\": "On one line, separate statements with ; and leave out backslashes.",
    ":": "Interactions are not supported: add the product to the metadata as a column.",
    "<": "Inequalities and composites are not supported. Variances are kept from going below zero.",
    ">": "Inequalities are not supported. Variances are kept from going below zero.",
    "|": "Thresholds and random effects are not supported: give continuous outcomes, and one row per subject.",
    "`": "A name in backticks needs a closing backtick on the same line.",
    "=": "Write =~ for a latent variable, ~ for a regression and ~~ for a covariance.",
    "(": "Functions and brackets are not supported: transform the column in the metadata.",
    ",": "Join variables with +, separate statements with ; and write decimals with a point.",
    **dict.fromkeys("'\"‘’“”", "Leave out quotation marks. A name with spaces or symbols goes in `backticks`."),
}
_CONTEXT = 50


@dataclass(frozen=True)
class Relation:
    """A parameter as written: ``left operator right[level]``, with any fixed `value`, `label` or ``NA*``."""

    left: str
    operator: str
    right: str
    level: str = ""
    value: float | None = None
    label: str = ""
    freed: bool = False


@dataclass(frozen=True)
class ParsedModel:
    """The relations in order, the ``label == label`` or ``label == number`` constraints, and any doubtful comments."""

    relations: tuple[Relation, ...]
    equalities: tuple[tuple[str, str | float], ...]
    swallowed: tuple[str, ...]


@dataclass(frozen=True)
class Combination:
    """A weighted sum of parameters, each a relation or a label, plus a constant."""

    terms: tuple[tuple[float, Relation | str], ...]
    constant: float


@dataclass(frozen=True)
class _Token:
    kind: str  # name, number, level, newline, end, other, or the symbol itself
    text: str
    start: int


def parse_model(text: str) -> ParsedModel:
    """Read statements separated by lines or semicolons, or raise ValueError showing the place of a mistake."""
    reader = _Reader(text, "The model")
    relations: list[Relation] = []
    equalities: list[tuple[str, str | float]] = []
    while reader.peek().kind != "end":
        if reader.accept(";", "newline"):
            continue
        if reader.peek(1).kind == "==":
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
    swallowed = tuple(comment for comment in reader.comments if re.search(";.*~", comment))
    return ParsedModel(tuple(relations), tuple(equalities), swallowed)


def parse_combination(text: str, what: str, known: Collection[str]) -> Combination:
    """Read a parameter or a contrast such as ``y1~group - 2*y2~group = 0.5``, moving everything to the left side.

    The `known` names tell the hyphen of ``body-site`` from the minus of ``y1~group-y2~group``.
    """
    reader = _Reader(text.strip(), what, known)
    terms: list[tuple[float, Relation | str]] = []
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


def parameter_name(left: str, operator: str, right: str, level: str = "") -> str:
    """Write a parameter's name so that it can be read again."""
    if right == INTERCEPT:
        return f"{quote(left)}~1"
    suffix = f"[`{level}`]" if "]" in level else f"[{level}]" if level else ""
    return f"{quote(left)}{operator}{quote(right)}{suffix}"


def quote(name: str) -> str:
    """Put a name in backticks if it needs them."""
    token = _TOKENS.match(name)
    return name if token and token.lastgroup == "name" and token.group() == name else f"`{name}`"


def _statement(reader: "_Reader", room: int) -> list[Relation]:
    lefts = [reader.expect("a variable's name", "name").text]
    while reader.accept("+"):
        lefts.append(reader.expect("a variable's name", "name").text)
    operator = reader.expect("one of =~, ~ and ~~", *OPERATORS).kind
    relations: list[Relation] = []
    while not relations or reader.accept("+"):
        value, label, freed = _modifiers(reader)
        right, level = _right_side(reader, operator)
        relations += [Relation(left, operator, right, level, value, label, freed) for left in lefts]
        if len(relations) > room:
            raise ValueError(f"The model is too large: it has more than {MAX_RELATIONS:,} terms. Use fewer variables.")
    return relations


def _modifiers(reader: "_Reader") -> tuple[float | None, str, bool]:
    value, label, freed = None, "", False
    while reader.peek(1).kind == "*" or reader.peek().kind in ("-", "("):
        if reader.peek().kind == "name" and reader.peek().text == "NA":
            freed = bool(reader.accept("name"))
        elif reader.peek().kind == "name" and not label:
            label = reader.expect("a label", "name").text
        elif value is None:
            bracket = reader.accept("(")
            value = reader.signed_number()
            if bracket:
                reader.expect(")", ")")
        else:
            reader.fail("a variable's name")
        reader.expect("*", "*")
    return value, label, freed


def _right_side(reader: "_Reader", operator: str) -> tuple[str, str]:
    if operator == "~" and reader.peek().kind == "number" and reader.peek().text == "1":
        reader.accept("number")
        return INTERCEPT, ""
    name = reader.expect("a variable's name", "name").text
    level = reader.accept("level") if operator == "~" else None
    return name, level.text if level else ""


def _parameter(reader: "_Reader") -> Relation | str:
    left = reader.expect("a parameter, such as y1~group,", "name").text
    operator = reader.accept(*OPERATORS)
    return Relation(left, operator.kind, *_right_side(reader, operator.kind)) if operator else left


class _Reader:
    """A cursor over the tokens of a text."""

    def __init__(self, text: str, what: str, known: Collection[str] | None = None) -> None:
        if len(text) > MAX_CHARACTERS:
            raise ValueError(
                f"{what} is too large: it has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}."
            )
        self.text = re.sub("\r\n?", "\n", text)
        self.what = what
        self._single = known is not None  # one hypothesis or link, not a model
        self.comments: list[str] = []
        self.tokens: list[_Token] = []
        self.position = 0
        for match in _TOKENS.finditer(self.text.translate(_TYPOGRAPHY)):
            self._add(str(match.lastgroup), match, known)
        self.tokens.append(_Token("end", "", len(self.text.rstrip())))

    def peek(self, ahead: int = 0) -> _Token:
        return self.tokens[min(self.position + ahead, len(self.tokens) - 1)]

    def accept(self, *kinds: str) -> _Token | None:
        token = self.peek()
        if token.kind not in kinds:
            return None
        self.position += 1
        return token

    def expect(self, wanted: str, *kinds: str) -> _Token:
        return self.accept(*kinds) or self.fail(wanted)

    def signed_number(self) -> float:
        sign = -1 if self.accept("-") else 1
        value = float(self.expect("a number", "number").text)
        return sign * value if value < 1e100 else self.fail("a number below 1e100", back=1)

    def fail(self, wanted: str, back: int = 0) -> NoReturn:
        token = self.peek(-back)
        line_start = self.text.rfind("\n", 0, token.start) + 1
        place = token.start - line_start
        line = re.sub(r"\s", " ", self.text[line_start:].split("\n", 1)[0])
        shown_from = max(0, place - _CONTEXT)
        found = {"end": "the end", "newline": "the end of the line"}.get(token.kind, repr(token.text[:_CONTEXT]))
        hint = _UNSUPPORTED.get(token.text, "")
        if token.kind in ("name", "number") and self.position and self.peek(-1).kind == "name":
            hint = "Join variables with +, separate statements with ; and put a name with spaces in `backticks`."
        elif token.kind == "number":
            hint = "A column whose name is a number goes in `backticks`."
        elif self._single and token.text in (",", ";"):
            hint = "Give each one separately: on the command line, in its own quotes."
        elif token.kind in OPERATORS:
            hint = "Separate statements with ; or a new line."
        line_number = self.text.count("\n", 0, token.start) + 1
        raise ValueError(
            f"{self.what} has a syntax mistake on line {line_number}, at character {place + 1}: "
            f"expected {wanted} but found {found}. {hint}".rstrip()
            + f"\n    {line[shown_from : place + _CONTEXT]}\n    {' ' * (place - shown_from)}^"
        )

    def _add(self, kind: str, match: re.Match[str], known: Collection[str] | None) -> None:
        start, original = match.start(), self.text[match.start() : match.end()]
        if kind == "comment":
            self.comments.append(original)
        elif kind == "symbol":
            symbol = "".join(match.group().split())
            if symbol in ("+", *OPERATORS) and self.tokens and self.tokens[-1].kind == "newline":
                self.tokens.pop()  # a line that starts so continues the one before
            self.tokens.append(_Token(symbol, symbol, start))
        elif kind == "newline":
            if self.tokens and self.tokens[-1].kind not in ("newline", "+", "*", *OPERATORS):
                self.tokens.append(_Token(kind, "", start))
        elif kind == "quoted":
            self.tokens.append(_Token("name", original[1:-1], start))
        elif kind == "level":
            level = original[1:-1].strip().strip("`")
            self.tokens.append(_Token(kind if level else "other", level or original, start))
        elif kind == "name" and known is not None:
            self._add_split(match.group(), start, known)
        elif kind != "space":
            self.tokens.append(_Token(kind, match.group(), start))

    def _add_split(self, word: str, start: int, known: Collection[str]) -> None:
        while word not in known:
            heads = [name for name in known if name and word.startswith(f"{name}-")]
            if word.startswith("1-"):
                heads.append("1")
            if not heads:
                break
            head = max(heads, key=len)
            self.tokens += [_Token("number" if head == "1" else "name", head, start), _Token("-", "-", start)]
            word, start = word[len(head) + 1 :], start + len(head) + 1
        self.tokens.append(_Token("number" if re.fullmatch(_NUMBER, word) else "name", word, start))
