"""One sample's counts, without the features' names."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from q2_dbotu.richness.measures import terms


@dataclass(frozen=True, eq=False)
class Sample:
    """Frequency counts: `features[i]` features have exactly `counts[i]` reads each, and `counts` ascends from 1 up.

    `kinship` is 1 if other samples of the table hold its features about as often as they do one another's, and falls
    to 0 for a sample unlike the rest. `room` is the share of the study's features that the sample has yet to show.
    `marginal` is the share of its reads in the study's rarest features, each weighed by how much of it is its own.
    """

    counts: np.ndarray
    features: np.ndarray
    kinship: float = 1.0
    room: float = 1.0
    marginal: float = 0.0

    @classmethod
    def of(cls, feature_counts: np.ndarray, *place_in_table: float) -> "Sample":
        """Tally the reads of each feature. Zeros are left out."""
        feature_counts = np.asarray(feature_counts, dtype=np.int64)
        counts, features = np.unique(feature_counts[feature_counts > 0], return_counts=True)
        return cls(counts, features, *place_in_table)

    @cached_property
    def reads(self) -> int:
        return int(self.counts @ self.features)

    @cached_property
    def observed(self) -> int:
        return int(self.features.sum())

    @cached_property
    def singletons(self) -> int:
        return int(self.frequencies(1)[0])

    @property
    def is_mostly_singletons(self) -> bool:
        return self.singletons > max(self.observed / 2, 1)

    @cached_property
    def sums(self) -> np.ndarray:
        return terms(self.counts) @ self.features

    @cached_property
    def fingerprint(self) -> int:
        return zlib.crc32(np.concatenate([self.counts, self.features]).astype("<i8").tobytes())

    def frequencies(self, up_to: int) -> np.ndarray:
        """Return the numbers of features with 1, 2, ... `up_to` reads."""
        is_rare = self.counts <= up_to
        return np.bincount(self.counts[is_rare] - 1, self.features[is_rare], minlength=up_to).astype(float)

    def feature_counts(self) -> np.ndarray:
        """Return the reads of each feature, in ascending order."""
        return np.repeat(self.counts, self.features)

    def generator(self, seed: int, purpose: str) -> np.random.Generator:
        """Return random numbers that depend on the counts alone, not on names, order or other samples."""
        return np.random.default_rng([seed, self.fingerprint, zlib.crc32(purpose.encode())])

    def survives_cleaning(self, cleaning: float, seed: int) -> np.ndarray:
        """Say which of `feature_counts()` Downey's cleaning keeps: it deletes with chance (1 − cleaning / reads)^k."""
        bogus = max(0.0, 1 - cleaning / max(self.reads, 1)) if cleaning else 0.0
        return self.generator(seed, "cleaning").random(self.observed) >= bogus ** self.feature_counts()

    def cleaned(self, cleaning: float, seed: int) -> "Sample":
        return Sample.of(self.feature_counts()[self.survives_cleaning(cleaning, seed)]) if cleaning else self


def spread_by_depth(samples: dict[str, Sample], limit: int) -> dict[str, Sample]:
    """Return at most `limit` samples, evenly spread from the shallowest to the deepest, whatever the table's order."""
    ranked = sorted(samples, key=lambda name: (samples[name].reads, samples[name].fingerprint, name))
    positions = np.linspace(0, len(ranked) - 1, min(limit, len(ranked))).round().astype(int)
    return {ranked[position]: samples[ranked[position]] for position in positions}
