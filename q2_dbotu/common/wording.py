"""Small pieces of the sentences of results and reports."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    """Return "1 sample" or "1,522 samples"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[str]) -> str:
    """Return "a", "a and b" or "a, b and c"."""
    return " and ".join(items) if len(items) < 3 else f"{', '.join(items[:-1])} and {items[-1]}"
