"""What differs between releases of QIIME 2, and how its objects reach the science."""

import atexit
import sys
import warnings
from collections.abc import Iterable
from typing import Any

import pandas as pd
import qiime2
from qiime2.plugin import Int, Range

Threads = getattr(qiime2.plugin, "Threads", Int % Range(0, None))

_held_cautions: dict[str, None] = {}


def show_cautions(sentences: Iterable[str]) -> None:
    """Pass cautions on to whoever runs the action."""
    always_shown = getattr(sys.modules.get("rachis.core.exceptions"), "RachisWarning", None)
    for sentence in sentences:
        if always_shown is None and _is_command_line():  # which discards all that an action prints or warns of
            _held_cautions[sentence] = None
        else:
            warnings.warn(sentence, always_shown or UserWarning, stacklevel=2)


def _is_command_line() -> bool:
    click = sys.modules.get("click")
    return "q2cli" in sys.modules and click is not None and click.get_current_context(silent=True) is not None


@atexit.register
def _print_cautions() -> None:
    for sentence in _held_cautions:
        print(f"Caution: {sentence}", file=sys.stderr)


def given(value: str | list | None) -> Any:
    """Return a text parameter, or a list of them, without the fields that were left blank in Galaxy's form."""
    if isinstance(value, list) and "" in value:
        return [each for each in value if each != ""] or None
    return None if value == "" else value


def as_frame(metadata: qiime2.Metadata) -> pd.DataFrame:
    """Return the metadata, where a column of numbers that is declared categorical, such as a batch, stays so."""
    frame = metadata.to_dataframe()
    for name, column in metadata.columns.items():
        if column.type == "categorical":
            labels = frame[name].dropna().unique()
            numbers = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce")
            if numbers.notna().all():
                frame[name] = pd.Categorical(frame[name], categories=labels[numbers.argsort()])
    return frame
