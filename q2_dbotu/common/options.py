"""Range checks for the options of every function. Each raises ValueError with the option's name and value."""

import math
from collections.abc import Sequence
from numbers import Real

from q2_dbotu.common.messages import name_some

MAX_SEED = 2**53  # artifacts store it as a double


def checked_whole(name: str, value: float, lowest: int, highest: int) -> int:
    """Return the value as an int. It may be a float, as the sums of a BIOM table are."""
    if not (isinstance(value, Real) and lowest <= value <= highest and value % 1 == 0):
        raise ValueError(f"{name} must be a whole number from {lowest:,} to {highest:,}, not {value!r}.")
    return int(value)


def checked_seed(value: float) -> int:
    return checked_whole("random_seed", value, 0, MAX_SEED)


def require_number(name: str, value: object, lowest: float, highest: float, example: str) -> None:
    if not (isinstance(value, Real) and math.isfinite(value) and lowest <= float(value) <= highest):
        span = f"from {lowest:g} up" if math.isinf(highest) else f"from {lowest:g} to {highest:g}"
        raise ValueError(f"{name} must be a number {span}, not {value!r}. {example}")


def require_level(name: str, value: object) -> None:
    """Require a probability that is neither 0 nor 1."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ValueError(f"{name} must lie between 0 and 1, not {value!r}. For 95%, write 0.95.")


def require_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} can't be {value!r}. Choose one of {name_some(choices)}.")
