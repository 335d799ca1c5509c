"""Users' names and values, as errors and notes quote them."""

import difflib
import re
from collections.abc import Iterable

_NAMES_SHOWN = 5
_NAME_WIDTH = 60
_MOST_LETTERS_COMPARED = 50_000  # comparing a sequence with thousands of others would take minutes


def name_some(names: Iterable[object]) -> str:
    """Quote the first few names for a message, as in "'a', 'b' and 7 more"."""
    texts = [str(name) for name in names]
    shown = ", ".join(map(_quote, texts[:_NAMES_SHOWN]))
    return shown if len(texts) <= _NAMES_SHOWN else f"{shown} and {len(texts) - _NAMES_SHOWN:,} more"


def suggest(name: str, known: Iterable[object]) -> str:
    """Return a sentence that offers the nearest of the `known` names, or lists some."""
    names = list(map(str, known))
    by_folded = {each.casefold(): each for each in names} if len(names) * len(name) < _MOST_LETTERS_COMPARED else {}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    nearest = nearest or [folded for folded in by_folded if folded.startswith(f"{name.casefold()}_")]
    return f"Did you mean {by_folded[nearest[0]]!r}?" if nearest else f"The choices are {name_some(names) or 'none'}."


def suggest_retyped(missing: Iterable[str], unused: Iterable[str]) -> str:
    """Return the remedy if a file has some of a table's `missing` IDs in another spelling, and otherwise nothing."""
    by_key = {_as_retyped(other): other for other in sorted(unused)}
    twins = [by_key[key] for key in map(_as_retyped, missing) if key in by_key]
    remedy = "Spell the IDs as the table does, and in a spreadsheet format them as text, or it drops their zeros."
    return f"It has {name_some(twins)} instead. {remedy}" if twins else ""


def _as_retyped(name: str) -> str | float:
    try:
        return float(name.replace("_", "-"))  # Python reads 1_2 as twelve
    except ValueError:
        return re.sub(r"[\W_]", "", name.casefold())


def _quote(name: str) -> str:
    # IDs may be whole sequences, which often start alike: keep both ends.
    half = _NAME_WIDTH // 2
    return repr(name if len(name) <= _NAME_WIDTH else f"{name[:half]}...{name[-half:]}")
