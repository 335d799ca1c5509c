"""The limits of size, checked before any feature is tested."""

from collections.abc import Sequence

from q2_dbotu.common.options import checked_whole
from q2_dbotu.stats.max_test import ALPHA, FEWEST_USEFUL_RESAMPLES
from q2_dbotu.study.design import Contrast

MAX_RESAMPLES = 100_000
MAX_FEATURES = 20_000
MAX_TESTS = 200_000
MAX_CELLS = 20_000_000  # features × samples of one comparison, which bound the memory
MAX_CELLS_IN_ALL = 100_000_000  # summed over the comparisons, which bound the time


def checked_resamples(n_resamples: int) -> int:
    n_resamples = checked_whole("n_resamples", n_resamples, 0, MAX_RESAMPLES)
    if 0 < n_resamples < FEWEST_USEFUL_RESAMPLES:
        raise ValueError(
            f"n_resamples is {n_resamples}, and with so few no p-value reaches {ALPHA}. "
            f"Give at least {FEWEST_USEFUL_RESAMPLES}, or 0 for analytic results only."
        )
    return n_resamples


def check_size(n_features: int, comparisons: Sequence[Contrast]) -> None:
    sizes = [
        (n_features, MAX_FEATURES, "features"),
        (n_features * len(comparisons), MAX_TESTS, "tests (features × comparisons)"),
        (n_features * max(len(each.rows) for each in comparisons), MAX_CELLS, "counts in one comparison"),
        (n_features * sum(len(each.rows) for each in comparisons), MAX_CELLS_IN_ALL, "counts over all comparisons"),
    ]
    for size, limit, what in sizes:
        if size > limit:
            raise ValueError(
                f"The analysis would have {size:,} {what}, and the limit is {limit:,}. Raise the minimum prevalence, "
                "test genera with `level`, or compare fewer groups."
            )
