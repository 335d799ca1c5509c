"""The other values that a contrast's tested column could have had, were it of no effect.

The subject is always the unit. What belongs to a subject, such as its group, is permuted among subjects. What varies
within a subject has its sign flipped, in all of the subject's samples at once.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from q2_dbotu.groups import constants
from q2_dbotu.stats.regression import TINY, least_squares_fit
from q2_dbotu.stats.subjects import Subjects
from q2_dbotu.study.design import Contrast, Design
from q2_dbotu.study.samples import SMALLEST_GROUP

_LOG_VAST = 100.0


@dataclass(frozen=True)
class Arrangements:
    """The tested column as a `pattern` over samples, times a coefficient for each subject.

    A coefficient is the sum of a `permuted` value, which moves among the subjects marked by `moves`, and of a
    `flipped` one.

    Attributes
    ----------
    column, scale
        The tested column, and what it was divided by for a spread of about 1.
    count
        About how many different arrangements there are.
    """

    subjects: Subjects
    pattern: np.ndarray
    permuted: np.ndarray
    flipped: np.ndarray
    moves: np.ndarray
    column: np.ndarray
    scale: float
    count: float

    @property
    def are_enough(self) -> bool:
        return self.count >= constants.FEWEST_ARRANGEMENTS

    @property
    def is_within(self) -> bool:
        return bool(self.flipped.any())

    @cached_property
    def is_lopsided(self) -> bool:
        """Whether subjects set a few of their samples against more, as one site against the other four."""
        deviations = self.pattern - self.subjects.mean(self.pattern)[self.subjects.codes]
        squares, cubes = (self.subjects.sum(deviations**power) * (self.flipped != 0) for power in (2, 3))
        return bool(np.abs(cubes).sum() > constants.LOPSIDED * (squares**1.5).sum() + TINY)

    @property
    def observed(self) -> np.ndarray:
        return self.permuted + self.flipped

    @property
    def mean_squares(self) -> np.ndarray:
        """Each subject's mean squared coefficient, over the arrangements."""
        return self.moves * (self.permuted @ self.permuted) / max(self.moves.sum(), 1) + self.flipped**2

    @property
    def is_of_subjects(self) -> bool:
        """Whether the tested column belongs to the subject alone. It is then `permuted`, which is standardised."""
        return not np.ptp(self.pattern)

    @property
    def skewness(self) -> float:
        """That of a tested column which belongs to the subject alone. Two equal groups have none."""
        return round(float(np.mean(self.permuted**3)), 9) if self.is_of_subjects else 0.0

    def are_few(self, n_comparisons: int) -> bool:
        """Tell whether the arrangements alone could give no finding, since too many of them repeat the data."""
        return self.are_enough and self.count < constants.AMPLE_ARRANGEMENTS * n_comparisons

    def draw(self, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
        """Return coefficients at random, resamples × subjects."""
        drawn = np.tile(self.permuted.astype(np.float32), (n_resamples, 1))
        drawn[:, self.moves] = rng.permuted(drawn[:, self.moves], axis=1)
        if self.is_within:
            drawn += self.flipped * (2 * rng.integers(2, size=drawn.shape, dtype=np.int8) - 1)
        return drawn

    def repeat_the_data(self, drawn: np.ndarray) -> np.ndarray:
        """Tell which arrangements are the observed one, or its mirror image."""
        return np.abs(drawn @ self.observed) > (1 - 1e-4) * (self.observed @ self.observed)


def arrange(design: Design, contrast: Contrast) -> Arrangements:
    subjects = Subjects(contrast.subjects)
    factors, varies = [], []
    for each in filter(None, (contrast.group, contrast.interaction)):
        values = design.columns[each.column][contrast.rows]
        factors.append((values == each.level if each.level else values) * 1.0)
        varies.append(subjects.vary(np.unique(values, return_inverse=True)[1]))
    steady = next((index for index, each in enumerate(varies) if not each.any()), None)
    if steady is None:
        arrangements = _within(subjects, contrast.tested, contrast.nuisance, np.any(varies, axis=0))
    else:
        other = factors[1 - steady] - factors[1 - steady].mean() if len(factors) > 1 else np.ones(len(contrast.rows))
        arrangements = _between(subjects, factors[steady], other)
    # One subject's difference from the rest may be its own.
    n_apart = min(
        np.count_nonzero(subjects.sum((each != end) * 1)) for each in factors for end in (each.min(), each.max())
    )
    return arrangements if n_apart >= SMALLEST_GROUP else replace(arrangements, count=0)


def _between(subjects: Subjects, factor: np.ndarray, pattern: np.ndarray) -> Arrangements:
    values = subjects.mean(factor)
    spread, size = values.std(), np.sqrt(np.mean(pattern**2))
    permuted, everyone = (values - values.mean()) / spread, np.ones(len(values), dtype=bool)
    column, count = pattern / size * permuted[subjects.codes], _count_permutations(permuted)
    return Arrangements(subjects, pattern / size, permuted, 0 * values, everyone, column, float(spread * size), count)


def _within(subjects: Subjects, tested: np.ndarray, nuisance: np.ndarray, varies: np.ndarray) -> Arrangements:
    residuals = tested - least_squares_fit(nuisance, tested)
    scale = float(residuals.std())
    column = residuals / scale
    varies, means = varies | subjects.vary(column), subjects.mean(column)
    # A subject that was followed far longer than most has a precise slope, but it may be that subject's own.
    spans = subjects.sum((column - means[subjects.codes]) ** 2)
    weights = np.minimum(1, constants.MOST_WEIGHT * np.median((spans + means**2)[varies]) / (spans + TINY))
    roots = np.sqrt(weights)[subjects.codes]
    weighted = roots * (roots * column - least_squares_fit(roots[:, None] * nuisance, roots * column))
    weighted *= weighted @ column / (weighted @ weighted)  # so that slopes keep their unit
    # Subjects seen at one value are permuted among themselves. Where they lean one way, that part is flipped.
    means = subjects.mean(weighted)
    lean = 0.0 if varies.all() else round(means[~varies].mean(), 9)
    permuted, flipped = np.where(varies, 0, means - lean), np.where(varies, 1.0, lean)
    pattern = np.where(varies[subjects.codes], weighted, 1.0)
    count = 2.0 ** min(np.count_nonzero(flipped), _LOG_VAST) * _count_permutations(permuted[~varies])
    return Arrangements(subjects, pattern, permuted, flipped, ~varies, column, scale, count)


def _count_permutations(values: np.ndarray) -> float:
    """Return the number of different orders of some values, or a vast number if it is more."""
    ties = np.unique(values.round(9), return_counts=True)[1]
    return float(np.exp(min(special.gammaln(len(values) + 1) - special.gammaln(ties + 1).sum(), _LOG_VAST)).round())
