"""The family-wise error rate and the false discovery rate, from resamples or from p-values."""

import numpy as np

_TIE = 1e-6  # a resample that repeats the data must count as reaching them, also in single precision


class NullTally:
    """Counts how often resampled statistics reach the `observed` ones. Large values are evidence.

    Resamples come in chunks, so memory doesn't grow with their number. The data count as one more resample.
    """

    def __init__(self, observed: np.ndarray) -> None:
        self._order = np.argsort(observed, kind="stable")
        ascending = observed[self._order]
        self._cuts = ascending * (1 - _TIE * np.sign(ascending))
        self._reached_by_maximum = np.ones(len(observed))
        self._reached = len(observed) - np.searchsorted(ascending, self._cuts).astype(float)
        self._n_called = self._reached.copy()
        self._n_draws = 1

    def add(self, null: np.ndarray) -> None:
        """Take in resamples × tests."""
        self._reached_by_maximum += (np.maximum.accumulate(null[:, self._order], axis=1) >= self._cuts).sum(axis=0)
        pooled = np.sort(null, axis=None, kind="stable" if null.itemsize <= 2 else None)  # by radix, if it can
        self._reached += null.size - np.searchsorted(pooled, self._cuts)
        self._n_draws += len(null)

    def step_down(self) -> np.ndarray:
        """Return the step-down max-T p-values of Westfall and Young (1993)."""
        return self._as_given(np.maximum.accumulate(self._reached_by_maximum[::-1])[::-1] / self._n_draws)

    def q_values(self) -> np.ndarray:
        """Return q-values from the null pooled over all tests, with every hypothesis counted as possibly true."""
        return self._as_given(np.minimum.accumulate(np.minimum(self._reached / self._n_draws / self._n_called, 1)))

    def _as_given(self, ascending: np.ndarray) -> np.ndarray:
        values = np.empty(len(ascending))
        values[self._order] = ascending
        return values


def bonferroni(p_values: np.ndarray) -> np.ndarray:
    return np.minimum(1, p_values * len(p_values))


def benjamini_hochberg(p_values: np.ndarray) -> np.ndarray:
    """Return the q-values of Benjamini and Hochberg (1995)."""
    descending = np.argsort(-p_values, kind="stable")
    q_values = np.empty(len(p_values))
    q_values[descending] = np.minimum.accumulate(p_values[descending] * len(p_values) / np.arange(len(p_values), 0, -1))
    return q_values
