"""The one refusal of a design: all that is at fault, and options that are known to work."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Literal, TypeVar

from q2_dbotu.study.question import Handling

Interface = Literal["python", "command line", "galaxy"]
Options = Mapping[str, str | tuple[str, ...]]
_Asked = TypeVar("_Asked", bound=Handling)
_Read = TypeVar("_Read")

_MOST_FAULTS = 12
_OPTION = re.compile(rf"`({'|'.join(each.name for each in fields(Handling))})`")


class FaultError(ValueError):
    """One thing at fault, the `options` that mend it, and the `columns` to ignore if they can't."""

    def __init__(self, sentence: str, options: Options, columns: Sequence[str] = ()) -> None:
        super().__init__(sentence)
        self.options, self.columns = options, tuple(columns)

    def ignored(self, obstacle: ValueError) -> "FaultError":
        return FaultError(
            f"{self} That can't be done as the study stands. {obstacle} Mend the metadata if you can: naming the "
            "column in `ignore` goes on, but leaves the risk of false findings.",
            {"ignore": self.columns},
        )


class DesignError(ValueError):
    """A study that can't be analysed as asked.

    `options` holds each option to change, with its whole new value, and `statement` what to add to a model.
    """

    def __init__(
        self, faults: Sequence[str], options: Options, statement: str = "", remarks: Sequence[str] = ()
    ) -> None:
        self.faults, self.options, self.statement, self.remarks = faults, dict(options), statement, remarks
        super().__init__(self.worded("python"))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return DesignError, (self.faults, self.options, self.statement, self.remarks)

    def worded(self, interface: Interface) -> str:
        steps = [f"add this to the model, after a semicolon:  {self.statement}"] if self.statement else []
        steps += [_written(self.options, interface)] if self.options else []
        steps = [f"{'And' if at else 'To go on,'} {step}" for at, step in enumerate(steps)]
        faults = [f"- {_named(fault, interface)}" for fault in self.faults]
        body = (
            [*steps, *faults] if interface == "galaxy" else [*faults, *steps]
        )  # Galaxy's history shows only the start
        remarks = (_named(remark, interface) for remark in self.remarks)
        return "\n\n".join(["The study can't be analysed as asked.", *body, *remarks])


def settled(
    asked: _Asked, read: Callable[[_Asked], _Read], as_statement: Callable[[Sequence[str]], str] | None = None
) -> _Read:
    """Return `read(asked)`. If it finds a fault, try each remedy in turn, and raise one DesignError for them all.

    A model takes no `covariates`, so `as_statement` writes them in its syntax.
    """
    try:
        return read(asked)
    except FaultError as first:
        fault: ValueError | None = first
    faults: list[FaultError] = []
    mended = asked
    while isinstance(fault, FaultError) and len(faults) < _MOST_FAULTS:
        following = _error_of(read, mended, fault.options)
        if fault.columns and following and not isinstance(following, FaultError):
            fault = fault.ignored(following)
            following = _error_of(read, mended, fault.options)
        faults.append(fault)
        mended, fault = _with(mended, fault.options), following
    options = {name: getattr(mended, name) for each in faults for name in each.options}
    options |= {"covariates": mended.covariates} if mended.covariates != asked.covariates else {}
    statement = as_statement(options.pop("covariates")) if as_statement and "covariates" in options else ""
    sentences = [*map(str, faults), *([str(fault)] if fault else [])]
    remarks = [
        f"This replaces the `{name}` that you gave."
        for name in ("subject", "where")
        if name in options and getattr(asked, name)
    ]
    if any(each.columns for each in faults):
        remarks.append("If you know that a column doesn't matter, name it in `ignore` instead.")
    raise DesignError(list(dict.fromkeys(sentences)), options, statement, remarks)


def _error_of(read: Callable[[_Asked], object], asked: _Asked, options: Options) -> ValueError | None:
    try:
        read(_with(asked, options))
    except ValueError as error:
        return error
    return None


def _with(asked: _Asked, options: Options) -> _Asked:
    changes: dict = {}
    for name, value in options.items():
        given = getattr(asked, name)
        if isinstance(value, tuple):
            changes[name] = tuple(dict.fromkeys([*given, *value]))
        else:
            changes[name] = f"({given}) AND {value}" if name == "where" and given else value
    if changes.get("subject") in asked.covariates:
        changes["covariates"] = tuple(name for name in asked.covariates if name != changes["subject"])
    return replace(asked, **changes)


def _named(sentence: str, interface: Interface) -> str:
    return _OPTION.sub({"python": r"`\1`", "command line": r"--p-\1", "galaxy": r'"\1"'}[interface], sentence)


def _written(options: Options, interface: Interface) -> str:
    lists = {name: [value] if isinstance(value, str) else list(value) for name, value in options.items()}
    if interface == "command line":
        return "give:  " + " ".join(f"--p-{name} {_for_shell(each)}" for name in lists for each in lists[name])
    if interface == "galaxy":
        filled = (f'"{name}": {each}' for name in lists for each in lists[name])
        return "fill in, among the additional options:\n" + "\n".join(filled)
    return "give:  " + ", ".join(
        f"{name}={value if isinstance(value, str) else list(value)!r}" for name, value in options.items()
    )


def _for_shell(text: str) -> str:
    return f'"{text}"' if "'" in text and not re.search(r'["$`\\!]', text) else shlex.quote(text)
