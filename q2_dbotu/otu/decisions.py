"""What a caller decides."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np


class Reason(IntEnum):
    MERGED = 0
    NO_READS = 1
    ABUNDANCE = 2
    DISTANCE = 3
    DISTRIBUTION = 4
    CHIMERA = 5
    TWIN = 6
    ORGANISM = 7


REASONS = tuple(reason.name.lower().replace("_", "-") for reason in Reason)


class Decisions(NamedTuple):
    """What became of each feature. Other features are given by their numbers, with -1 for none."""

    otus: np.ndarray
    reasons: np.ndarray
    compared_with: np.ndarray
    distances: np.ndarray
    scores: np.ndarray  # p-values, or divergences
    # The rest is filled by the error model alone.
    artefact_scores: np.ndarray
    edits: np.ndarray
    breakpoints: np.ndarray
    second_parents: np.ndarray
    overlaps: np.ndarray
    is_reversed: np.ndarray

    def join_twins(self, heads: np.ndarray) -> None:
        """Put each feature that is not its own head into its head's OTU."""
        is_twin = heads != np.arange(len(heads))
        self.otus[is_twin] = self.compared_with[is_twin] = heads[is_twin]
        self.reasons[is_twin], self.scores[is_twin] = Reason.TWIN, np.nan
        self.distances[is_twin] = self.edits[is_twin] = 0
        self.artefact_scores[:] = self.artefact_scores[heads]
        while (self.otus[self.otus] != self.otus).any():  # a parent may itself have joined an OTU
            self.otus[:] = self.otus[self.otus]

    def fill(self, rows: np.ndarray, part: "Decisions") -> None:
        """Take over the decisions on some rows, which `part` numbers from 0."""
        numbers = np.append(rows, -1)
        for name, column, values in zip(self._fields, self, part, strict=True):
            column[rows] = (
                numbers[values] if name in ("otus", "compared_with", "second_parents", "overlaps") else values
            )


def undecided(size: int) -> Decisions:
    """Return decisions that leave each feature alone."""
    compared_with, second_parents, overlaps = np.full((3, size), -1)
    distances, scores, artefact_scores, edits, breakpoints = np.full((5, size), np.nan)
    return Decisions(
        np.arange(size),
        np.full(size, Reason.NO_READS, np.int8),
        compared_with,
        distances,
        scores,
        artefact_scores,
        edits,
        breakpoints,
        second_parents,
        overlaps,
        np.zeros(size, bool),
    )
