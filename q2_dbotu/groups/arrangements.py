"""The other values that a contrast's tested column could have had, were it of no effect.

The subject is always the unit. What belongs to a subject, such as its group, is permuted among subjects with similar
covariates. What varies within a subject has its sign flipped, in all of the subject's samples at once.
"""

from dataclasses import dataclass, replace

import numpy as np

from q2_dbotu.stats.regression import least_squares_fit
from q2_dbotu.stats.strata import FEWEST_ARRANGEMENTS, count_arrangements, propensity_strata
from q2_dbotu.stats.subjects import Subjects
from q2_dbotu.study.design import Contrast, Design
from q2_dbotu.study.samples import SMALLEST_GROUP


@dataclass(frozen=True)
class Arrangements:
    """The tested column as a `pattern` over samples, times a coefficient for each subject.

    A coefficient is the sum of a `permuted` value, which moves within `strata`, and of a `flipped` one.

    Attributes
    ----------
    scale
        The column was divided by this, to a spread of about 1.
    residuals
        The coefficients, less what the covariates explain of them.
    count
        About how many different arrangements there are.
    """

    subjects: Subjects
    pattern: np.ndarray
    permuted: np.ndarray
    flipped: np.ndarray
    strata: np.ndarray
    residuals: np.ndarray
    scale: float
    count: float

    @property
    def are_enough(self) -> bool:
        return self.count >= FEWEST_ARRANGEMENTS

    @property
    def is_within(self) -> bool:
        return bool(self.flipped.any())

    @property
    def observed(self) -> np.ndarray:
        return self.permuted + self.flipped

    @property
    def column(self) -> np.ndarray:
        return self.pattern * self.observed[self.subjects.codes]

    def moment(self, order: int) -> np.ndarray:
        """Return each subject's mean power of its residual, over the arrangements."""
        powers = (self.residuals - self.flipped) ** order
        means = np.bincount(self.strata, powers) / np.bincount(self.strata).clip(1)
        return means[self.strata] + (0 if order % 2 else self.flipped**order)

    def draw(self, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
        """Return coefficients at random, resamples × subjects."""
        drawn = np.tile(self.permuted.astype(np.float32), (n_resamples, 1))
        for stratum in np.unique(self.strata):
            drawn[:, self.strata == stratum] = rng.permuted(drawn[:, self.strata == stratum], axis=1)
        if self.is_within:
            drawn += self.flipped * (2 * rng.integers(2, size=drawn.shape, dtype=np.int8) - 1)
        return drawn


def arrange(design: Design, contrast: Contrast) -> Arrangements:
    subjects = Subjects(contrast.subjects)
    factors = [
        (design.columns[each.column] == each.level if each.level else design.columns[each.column])[contrast.rows] * 1.0
        for each in (contrast.group, contrast.interaction)
        if each is not None
    ]
    steady = next((index for index, factor in enumerate(factors) if not subjects.vary(factor).any()), None)
    if steady is None:
        arrangements = _within(subjects, contrast.tested, contrast.nuisance, len(design.contrasts))
    else:
        other = factors[1 - steady] - factors[1 - steady].mean() if len(factors) > 1 else np.ones(len(contrast.rows))
        arrangements = _between(subjects, factors[steady], other, contrast.nuisance, len(design.contrasts))
    # One subject's difference from the rest may be its own.
    n_apart = min(
        np.count_nonzero(subjects.sum((each != end) * 1)) for each in factors for end in (each.min(), each.max())
    )
    return arrangements if n_apart >= SMALLEST_GROUP else replace(arrangements, count=0)


def _between(
    subjects: Subjects, factor: np.ndarray, pattern: np.ndarray, nuisance: np.ndarray, n_contrasts: int
) -> Arrangements:
    covariates = nuisance[:, (nuisance != factor[:, None]).any(axis=0)]
    values = subjects.mean(factor - factor.min()) / np.ptp(factor)
    strata = propensity_strata(subjects.mean(covariates.T).T, values.round(9), n_contrasts)
    own = subjects.mean(covariates.T[[not subjects.vary(column).any() for column in covariates.T]]).T
    spread, size = values.std(), np.sqrt(np.mean(pattern**2))
    permuted = (values - values.mean()) / spread
    count = count_arrangements(values.round(9), strata)
    residuals = permuted - least_squares_fit(own, permuted)
    scale = float(np.ptp(factor) * spread * size)
    return Arrangements(subjects, pattern / size, permuted, np.zeros(len(values)), strata, residuals, scale, count)


def _within(subjects: Subjects, tested: np.ndarray, nuisance: np.ndarray, n_contrasts: int) -> Arrangements:
    residuals = tested - least_squares_fit(nuisance, tested)
    scale = float(residuals.std())
    column = residuals / scale
    varies = subjects.vary(column)
    # Subjects seen at one value are permuted among themselves. Where they lean one way, that part is flipped.
    means = subjects.mean(column)
    lean, strata = 0.0, np.zeros(len(varies), dtype=int)
    if not varies.all():
        lean, values = means[~varies].mean(), subjects.mean(tested - tested.min()) / np.ptp(tested)
        strata[~varies] = 1 + propensity_strata(subjects.mean(nuisance.T).T[~varies], values[~varies], n_contrasts)
    permuted, flipped = np.where(varies, 0, means - lean), np.where(varies, 1.0, lean)
    pattern = np.where(varies[subjects.codes], column, 1.0)
    count = 2.0 ** min(len(varies), 100)
    return Arrangements(subjects, pattern, permuted, flipped, strata, permuted + flipped, scale, count)
