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

    def renumbered(self, numbers: np.ndarray) -> "Decisions":
        """Return these decisions with each feature that they name given its new number."""
        numbers = np.append(numbers, -1)
        named = ("otus", "compared_with", "second_parents", "overlaps")
        return self._replace(**{name: numbers[getattr(self, name)] for name in named})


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
