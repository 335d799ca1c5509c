"""Which subjects a permutation may exchange, given their covariates.

A feature that only one batch has varies only there. If the groups are unevenly spread over the batches, moving its
residuals to the others would understate its noise. So subjects are exchanged only with those whose covariates make
each group about as likely: whose propensity score is similar.
"""

import numpy as np
from scipy import special

FEWEST_ARRANGEMENTS = 40  # with fewer, no two-sided p-value reaches 0.05

_AMPLE_ARRANGEMENTS = 1_000
_MOST_STRATA = 6
_SAME = 1e-6
_LOG_VAST = 100.0


def propensity_strata(covariates: np.ndarray, values: np.ndarray, n_comparisons: int = 1) -> np.ndarray:
    """Return a stratum for each subject. `covariates` has the intercept; the `values` tested run from 0 to 1."""
    propensities = covariates @ np.linalg.lstsq(covariates, values, rcond=None)[0]
    # On this scale a small chance of the rarer group is far from none.
    scores = np.arcsin(np.sqrt(np.clip(propensities.round(9), 0, 1)))
    strata = np.zeros(len(scores), dtype=int)
    for new in range(1, _MOST_STRATA):
        gain, cut, stratum = max((*_best_cut(scores[strata == each]), each) for each in range(new))
        finer = np.where((strata == stratum) & (scores > cut), new, strata)
        # The first cut matters most to the level, and later ones shouldn't cost power.
        needed = n_comparisons * (_AMPLE_ARRANGEMENTS if new > 1 else FEWEST_ARRANGEMENTS)
        if not gain or count_arrangements(values, finer) < needed:
            break
        strata = finer
    return strata


def count_arrangements(values: np.ndarray, strata: np.ndarray) -> float:
    """Return the number of ways to deal the values of each stratum to its subjects, or a vast number if it is more."""
    ties = np.unique(strata + 1j * values, return_counts=True)[1]  # complex numbers sort as pairs
    log_count = special.gammaln(np.bincount(strata) + 1).sum() - special.gammaln(ties + 1).sum()
    return float(np.exp(min(log_count, _LOG_VAST)).round())


def _best_cut(scores: np.ndarray) -> tuple[float, float]:
    """Return how far one cut can lower the scores' sum of squares, and the highest score below that cut."""
    ordered = np.sort(scores)
    below = np.arange(1, len(ordered))
    gains = np.cumsum(ordered - ordered.mean())[:-1] ** 2 * len(ordered) / (below * (len(ordered) - below))
    return max(zip(gains * (np.diff(ordered) > _SAME), ordered, strict=False), default=(0.0, 0.0))
