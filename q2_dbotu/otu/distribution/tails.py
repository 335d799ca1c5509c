"""Upper tails of the normal and χ² distributions. Cached compiled code can't call scipy's."""

import math

from q2_dbotu.sequences.compiled import compiled

_PRECISION = 1e-15


@compiled
def chi_squared_tail(statistic: float, degrees: int) -> float:
    """Return P(χ² ≥ statistic), from the Poisson-like terms of Abramowitz and Stegun's 26.4.4 to 26.4.6."""
    if statistic <= 0:
        return 1.0
    mean, order = statistic / 2, degrees / 2
    term = math.exp(order * math.log(mean) - mean - math.lgamma(order + 1))
    total = 0.0
    if mean < order:  # the terms from `order` up shrink, and sum to the lower tail
        while term > _PRECISION:
            total += term
            order += 1
            term *= mean / order
        return 1 - total
    while order >= 1 and term > _PRECISION * total:
        term *= order / mean
        order -= 1
        total += term
    return total + (math.erfc(math.sqrt(mean)) if degrees % 2 else 0.0)


@compiled
def discounted_normal_tail(threshold: float, discount: float) -> float:
    """Return E[exp(-discount Z); Z ≥ threshold] for a standard normal Z."""
    shifted = threshold + discount
    if shifted < 25:
        return math.exp(discount**2 / 2) * math.erfc(shifted / math.sqrt(2)) / 2
    return math.exp(-threshold * discount - threshold**2 / 2) / (math.sqrt(2 * math.pi) * (shifted + 1 / shifted))
