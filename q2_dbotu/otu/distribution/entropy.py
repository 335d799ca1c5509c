"""The term of which every likelihood ratio here is a sum."""

import math

from q2_dbotu.sequences.compiled import compiled


@compiled
def mixing_entropy(x: float, y: float) -> float:
    """Return (x + y) ln(x + y) − x ln x − y ln y, without the cancellation of that form."""
    smaller, larger = float(min(x, y)), float(max(x, y))
    if smaller <= 0:
        return 0.0
    ratio = smaller / larger
    rounded = 1 + ratio
    # This is log1p(ratio) at a third of the cost: the second term restores what the sum above rounded off.
    return (smaller + larger) * math.log(rounded) + larger * (ratio - (rounded - 1)) - smaller * math.log(ratio)
