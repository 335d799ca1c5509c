"""Which subjects a permutation may exchange, given their covariates.

A feature that only one batch has varies only there. If the groups are unevenly spread over the batches, moving its
residuals to the others would understate its noise. So subjects are exchanged only with those whose covariates make
each group about as likely: whose propensity score is similar.
"""

import math

import numpy as np

FEWEST_ARRANGEMENTS = 40  # with fewer, no two-sided p-value reaches 0.05

_AMPLE_ARRANGEMENTS = 1_000
_MOST_STRATA = 6
_SAME = 1e-6


def propensity_strata(covariates: np.ndarray, in_level: np.ndarray, n_comparisons: int = 1) -> np.ndarray:
    """Return a stratum for each subject. `covariates` has the intercept; `in_level` is 0 or 1."""
    propensities = covariates @ np.linalg.lstsq(covariates, in_level, rcond=None)[0]
    # On this scale a small chance of the rarer group is far from none.
    scores = np.arcsin(np.sqrt(np.clip(propensities.round(9), 0, 1)))
    strata = np.zeros(len(scores), dtype=int)
    for new in range(1, _MOST_STRATA):
        gain, cut, stratum = max((*_best_cut(scores[strata == each]), each) for each in range(new))
        finer = np.where((strata == stratum) & (scores > cut), new, strata)
        # The first cut matters most to the level, and later ones shouldn't cost power.
        needed = n_comparisons * (_AMPLE_ARRANGEMENTS if new > 1 else FEWEST_ARRANGEMENTS)
        if not gain or count_arrangements(in_level, finer) < needed:
            break
        strata = finer
    return strata


def count_arrangements(in_level: np.ndarray, strata: np.ndarray) -> int:
    """Return the number of ways to deal the subjects of each stratum to the two groups."""
    sizes = zip(np.bincount(strata), np.bincount(strata, in_level), strict=True)
    return math.prod(math.comb(size, round(chosen)) for size, chosen in sizes)


def _best_cut(scores: np.ndarray) -> tuple[float, float]:
    """Return how far one cut can lower the scores' sum of squares, and the highest score below that cut."""
    ordered = np.sort(scores)
    below = np.arange(1, len(ordered))
    gains = np.cumsum(ordered - ordered.mean())[:-1] ** 2 * len(ordered) / (below * (len(ordered) - below))
    return max(zip(gains * (np.diff(ordered) > _SAME), ordered, strict=False), default=(0.0, 0.0))
