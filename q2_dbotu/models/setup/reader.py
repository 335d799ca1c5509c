"""The tokens of lavaan's syntax, and errors that show the place of a mistake."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from typing import NoReturn

MAX_CHARACTERS = 100_000
OPERATORS = ("=~", "~~", "~")

_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
LOGARITHM = (
    rf"(?P<function>log(?:2|10)?)[ \t]*\([ \t]*(?P<of>`[^`\n]+`|[\w.]+(?:-[\w.]+)*)"
    rf"[ \t]*(?:\+[ \t]*(?P<added>{_NUMBER})[ \t]*)?\)"
)
_PATTERN = r"""(?P<comment>[\#!][^\n]*) | (?P<newline>\n) | (?P<space>[^\S\n]+)
    | (?P<named>(?:label|equal)[ \t]*\([ \t]*["'“‘](?P<label>[^"'”’\n]+)["'”’][ \t]*\))
    | (?P<symbol>=[ \t]*~ | ~[ \t]*~ | ~\*~ | <~ | == | := | [~+*;=()/:^-])
    | (?P<number>{number}(?![\w.]{hyphen}))
    | (?P<name>{name}) | (?P<quoted>`[^`\n]+`) | (?P<level>\[(?:`[^`\n]+`|[^]\n]+)]) | (?P<other>.)"""
_TOKENS = re.compile(
    f"(?P<logarithm>{LOGARITHM}) | " + _PATTERN.format(number=_NUMBER, hyphen=r"|-[^\W\d]", name=r"[\w.]+(?:-[\w.]+)*"),
    re.VERBOSE,
)
# After := a hyphen is always a minus, and a logarithm is of a parameter.
_ARITHMETIC = re.compile(_PATTERN.format(number=_NUMBER, hyphen="", name=r"[\w.]+"), re.VERBOSE)
# What word processors and PDF files make of the symbols. Each is one character, so places in messages stay right.
_TYPOGRAPHY = str.maketrans("−–∼˜∗\ufeff\u200b", "--~~*  ")
_CONTINUED_BY = ("+", *OPERATORS)
_CONTEXT = 50
# Galaxy's text fields turn pasted line ends into spaces. No term can follow another, so these show where they were.
_LEFT_NAME = r"(?:log(?:2|10)? *\([^()]*\)|`[^`]+`|[\w.]+(?:-[\w.]+)*)"
_STATEMENT = re.compile(rf"{_LEFT_NAME}(?: *\+ *{_LEFT_NAME})* *(?:= *~|~|:=|==)")
_ENDS_OF_TERMS = ("name", "number", "level", ")")
_STATEMENT_IN_COMMENT = re.compile(r"~|:=|==|\+ *[\w`]")

_CONSTRAINTS = "A constraint is label == label or label == number, with no arithmetic."
_INEQUALITIES = "Inequalities and bounds are not supported. Variances are kept from going below zero."
_ORDINAL = "Ordinal outcomes are not supported: give continuous ones."
_RANDOM_EFFECTS = "For repeated samples, leave out the random effect and name the column in `subject`."
_GROUPS = "Models with several groups are not supported. For a slope by group, write y ~ group + x + group:x."
_LEVELS = "Models with several levels are not supported. For repeated samples, name their column in `subject`."
_ADVICE = {
    ":=": "A definition has one name on its left, as in indirect := a*b.",
    "==": _CONSTRAINTS,
    "*": "A number or label goes before a variable, as in 2*age. Constraints take no arithmetic.",
    "\\": "On one line, separate statements with ; and leave out backslashes.",
    ":": "An interaction can only stand on the right of ~.",
    "-": "To leave out an intercept, write 0*1.",
    "^": "For a square, write x:x.",
    "<~": "Composites are not supported: add the weighted sum to the metadata as a column.",
    "?": "Starting values are not needed: leave out the number and the question mark.",
    "|": f"Thresholds are not supported. {_ORDINAL}",
    "~*~": f"Scaling factors are not supported. {_ORDINAL}",
    "`": "A name in backticks needs a closing backtick on the same line.",
    "=": "Write =~ for a latent variable, ~ for a regression, ~~ for a covariance and := for a definition.",
    "(": "Only log(y), log2(y), log10(y) and log(y + 1) are supported: transform the column in the metadata.",
    ",": "Join variables with +, separate statements with ; and write decimals with a point.",
    **dict.fromkeys("<>", _INEQUALITIES),
    **dict.fromkeys("'\"‘’“”", "Leave out quotation marks. A name with spaces or symbols goes in `backticks`."),
}
# Advice that depends on the token before the one that is wrong.
_ADVICE_AFTER = {
    ("c", "("): _GROUPS,
    ("group", ":"): _GROUPS,
    ("block", ":"): _GROUPS,
    ("class", ":"): _GROUPS,
    ("level", ":"): _LEVELS,
    ("rv", "("): _LEVELS,
    ("efa", "("): "Exploratory factors are not supported: say which indicators each latent variable has.",
    ("prior", "("): "Priors are not supported: leave out prior().",
    ("lower", "("): _INEQUALITIES,
    ("upper", "("): _INEQUALITIES,
    ("label", "("): 'Write the label in quotes, as in label("b")*x, or simply b*x.',
    ("equal", "("): 'Write the other parameter in quotes, as in equal("y1~x")*x.',
}


@dataclass(frozen=True)
class Token:
    kind: str  # name, number, level, named (by label() or equal()), newline, end, other, or the symbol itself
    text: str
    start: int


@lru_cache(maxsize=1024)
def quote(name: str) -> str:
    """Put a name in backticks if it needs them."""
    token = _TOKENS.match(name)
    return name if token and token.lastgroup in ("name", "logarithm") and token.group() == name else f"`{name}`"


class Reader:
    """A cursor over the tokens of a model, or, given the `known` names, of one hypothesis or link."""

    def __init__(self, text: str, what: str, known: Collection[str] | None = None) -> None:
        if len(text) > MAX_CHARACTERS:
            raise ValueError(
                f"{what} is too large: it has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}."
            )
        self.text = re.sub("\r\n?", "\n", text)
        self.what, self._known = what, known
        self._is_one_line = known is None and "\n" not in self.text
        self.comments: list[str] = []
        self.tokens: list[Token] = []
        self.position = 0
        plain, pattern, place = self.text.translate(_TYPOGRAPHY), _TOKENS, 0
        while match := pattern.match(plain, place):
            self._add(match)
            if match.lastgroup == "space" and self._ends_pasted_line(plain, match.end()):
                self.tokens.append(Token("newline", "", match.start()))
            if self.tokens and self.tokens[-1].kind in (":=", ";", "newline"):
                pattern = _ARITHMETIC if self.tokens[-1].kind == ":=" else _TOKENS
            place = match.end()
        self.tokens.append(Token("end", "", len(self.text.rstrip())))

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[max(min(self.position + ahead, len(self.tokens) - 1), -1)]

    def accept(self, *kinds: str) -> Token | None:
        token = self.peek()
        if token.kind not in kinds:
            return None
        self.position += 1
        return token

    def expect(self, wanted: str, *kinds: str) -> Token:
        return self.accept(*kinds) or self.fail(wanted)

    def signed_number(self) -> float:
        sign = -1 if self.accept("-") else 1
        value = float(self.expect("a number", "number").text)
        return sign * value if value < 1e100 else self.fail("a number below 1e100", back=1)

    def fail(self, wanted: str, back: int = 0, advice: str = "") -> NoReturn:
        self.position -= back
        token = self.peek()
        line_start = self.text.rfind("\n", 0, token.start) + 1
        place = token.start - line_start
        line = re.sub(r"\s", " ", self.text[line_start:].split("\n", 1)[0])
        shown_from = max(0, place - _CONTEXT)
        found = {"end": "the end", "newline": "the end of the line"}.get(token.kind, repr(token.text[:_CONTEXT]))
        line_number = self.text.count("\n", 0, token.start) + 1
        raise ValueError(
            f"{self.what} has a syntax mistake on line {line_number}, at character {place + 1}: "
            f"expected {wanted} but found {found}. {advice or self._advice()}".rstrip()
            + f"\n    {line[shown_from : place + _CONTEXT]}\n    {' ' * (place - shown_from)}^"
        )

    def _advice(self) -> str:
        before, token, after = self.peek(-1), self.peek(), self.peek(1)
        if advice := _ADVICE_AFTER.get((before.text, token.text)):
            return advice
        if "(" in (before.text, self.peek(-2).text) and "|" in (token.text, after.text, self.peek(2).text):
            return _RANDOM_EFFECTS
        if token.kind in ("name", "number") and before.kind == "name":
            return "Join variables with +, separate statements with ; and put a name with spaces in `backticks`."
        if token.kind == "number" and after.text == "?":
            return _ADVICE["?"]
        if token.kind == "number" and before.kind in ("~", "+"):
            return f"To fix an intercept, write {token.text}*1. A column whose name is a number goes in `backticks`."
        if token.kind == "number":
            return _CONSTRAINTS if after.kind in ("*", "==") else "A column whose name is a number goes in `backticks`."
        if self._known is not None and token.text in (",", ";"):
            return "Give each one separately: on the command line, in its own quotes."
        return "Separate statements with ; or a new line." if token.kind in OPERATORS else _ADVICE.get(token.text, "")

    def _ends_pasted_line(self, plain: str, place: int) -> bool:
        if not (self._is_one_line and self.tokens and self.tokens[-1].kind in _ENDS_OF_TERMS):
            return False
        if not _STATEMENT.match(plain, place):
            return False
        kinds = takewhile(lambda kind: kind not in (";", "newline"), (token.kind for token in reversed(self.tokens)))
        return any(kind in (*OPERATORS, ":=", "==") for kind in kinds)

    def _add(self, match: re.Match[str]) -> None:
        kind, start, original = str(match.lastgroup), match.start(), self.text[match.start() : match.end()]
        if kind == "comment" and self._is_one_line and _STATEMENT_IN_COMMENT.search(original):
            raise ValueError(
                f"{self.what} is on one line, so all of {original[: 2 * _CONTEXT]!r} would be a comment, although some "
                "of it looks like part of the model. Line ends are lost when a model is pasted into Galaxy. Remove the "
                "comments, and separate the statements with semicolons."
            )
        if kind == "comment":
            self.comments.append(original)
        elif kind == "symbol":
            symbol = "".join(match.group().split())
            if symbol in _CONTINUED_BY and self.tokens and self.tokens[-1].kind == "newline":
                self.tokens.pop()  # a line that starts so continues the one before
            self.tokens.append(Token(symbol, symbol, start))
        elif kind == "newline":
            if self.tokens and self.tokens[-1].kind not in ("newline", "*", "/", "-", ":=", *_CONTINUED_BY):
                self.tokens.append(Token(kind, "", start))
        elif kind == "named":
            self.tokens.append(Token(kind, match["label"].strip(), start))
        elif kind == "logarithm":
            column = quote(self.text[match.start("of") : match.end("of")].strip("`"))
            added = f" + {match['added']}" if match["added"] else ""
            self.tokens.append(Token("name", f"{match['function']}({column}{added})", start))
        elif kind == "quoted":
            self.tokens.append(Token("name", original[1:-1], start))
        elif kind == "level":
            level = original[1:-1].strip().strip("`")
            self.tokens.append(Token(kind if level else "other", level or original, start))
        elif kind == "name" and self._known is not None:
            self._add_split(match.group(), start, self._known)
        elif kind != "space":
            self.tokens.append(Token(kind, match.group(), start))

    def _add_split(self, word: str, start: int, known: Collection[str]) -> None:
        while word not in known:
            heads = [name for name in known if name and word.startswith(f"{name}-")]
            if word.startswith("1-"):
                heads.append("1")
            if not heads:
                break
            head = max(heads, key=len)
            self.tokens += [Token("number" if head == "1" else "name", head, start), Token("-", "-", start)]
            word, start = word[len(head) + 1 :], start + len(head) + 1
        self.tokens.append(Token("number" if re.fullmatch(_NUMBER, word) else "name", word, start))
