"""What differs between releases of QIIME 2, and how its objects reach the science."""

import atexit
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import qiime2
from qiime2.plugin import Int, Range

from q2_dbotu.study.refusal import DesignError

Threads = getattr(qiime2.plugin, "Threads", Int % Range(0, None))

_held_cautions: dict[str, None] = {}


def show_cautions(sentences: Iterable[str]) -> None:
    """Pass cautions on to whoever runs the action."""
    always_shown = getattr(sys.modules.get("rachis.core.exceptions"), "RachisWarning", None)
    are_ignored = _is_galaxy() or "ignore" in sys.warnoptions  # Galaxy starts every job with PYTHONWARNINGS=ignore
    for sentence in sentences:
        if (always_shown is None or are_ignored) and _is_command_line():  # which discards what an action prints
            _held_cautions[sentence] = None
        elif are_ignored:
            print(f"Caution: {sentence}", file=sys.stderr)
        else:
            warnings.warn(sentence, always_shown or UserWarning, stacklevel=2)


def _is_command_line() -> bool:
    click = sys.modules.get("click")
    return "q2cli" in sys.modules and click is not None and click.get_current_context(silent=True) is not None


def _is_galaxy() -> bool:
    return "q2galaxy" in sys.modules


@atexit.register
def _print_cautions() -> None:
    for sentence in _held_cautions:
        print(f"Caution: {sentence}", file=sys.stderr)


def given(value: str | list | None) -> Any:
    """Return a text parameter, or a list of them, without the fields that were left blank in Galaxy's form."""
    if isinstance(value, list) and "" in value:
        return [each for each in value if each != ""] or None
    return None if value == "" else value


def given_among(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return an action's arguments for the function that has the same names."""
    return {name: given(value) if isinstance(value, str | list) else value for name, value in arguments.items()}


@contextmanager
def in_users_terms() -> Iterator[None]:
    """Write the options that a refusal asks for as the user's interface writes them."""
    try:
        yield
    except DesignError as error:
        error.args = (error.worded("command line" if _is_command_line() else "galaxy" if _is_galaxy() else "python"),)
        raise
