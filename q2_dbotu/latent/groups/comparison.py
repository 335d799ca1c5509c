"""One comparison of two groups: its subjects and design, its t statistics, and their permutation distribution.

Each comparison uses the samples of its own two groups. A variance pooled over all groups would be too small for a
feature that the other groups lack, and would give false findings.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from q2_dbotu.latent.groups.thinning import LogCounts
from q2_dbotu.stats.least_squares import LeastSquares, fit_least_squares, permutation_maxima
from q2_dbotu.stats.strata import count_arrangements

_THINNINGS = 20
ROUNDING = 1e-10


@dataclass(frozen=True)
class Differences:
    """Per feature, the adjusted difference of the groups' mean outcomes; `errors` is 0 where nothing varies."""

    estimates: np.ndarray
    errors: np.ndarray

    @property
    def statistics(self) -> np.ndarray:
        return np.divide(self.estimates, self.errors, out=np.zeros(len(self.errors)), where=self.errors > 0)


@dataclass(frozen=True)
class Comparison:
    """`level` against `reference`.

    Attributes
    ----------
    samples
        Its rows of the study: the first `n_in_level` are those of `level`.
    averaging : units × samples
        The units of analysis are subjects, each the mean of its samples. Within `blocks` of a subject, they are its
        mean in each group or, where subjects are too few for that, its samples.
    design : units × columns
        The last column is the group.
    strata
        Units are permuted within these: the blocks, if there are any.
    """

    level: str
    reference: str
    samples: np.ndarray
    n_in_level: int
    averaging: sparse.csr_matrix
    design: np.ndarray
    blocks: np.ndarray | None
    strata: np.ndarray

    @property
    def name(self) -> str:
        return f"{self.level} / {self.reference}"

    @property
    def df(self) -> int:
        return len(self.design) - self.design.shape[1] - (0 if self.blocks is None else len(np.unique(self.blocks)))

    @property
    def n_arrangements(self) -> int:
        return count_arrangements(self.design[:, -1], self.strata)

    @property
    def is_stratified(self) -> bool:
        return self.blocks is None and bool(self.strata.any())

    @property
    def form(self) -> str:
        """How subjects enter: as their ``means``, as ``paired-means``, or as ``blocks`` of samples."""
        if self.blocks is None:
            return "means"
        return "paired-means" if len(self.design) < len(self.samples) else "blocks"

    @property
    def sides(self) -> list[np.ndarray]:
        """The study's rows in `level`, and in `reference`."""
        return np.split(self.samples, [self.n_in_level])

    def differences(self, means: np.ndarray, variances: np.ndarray) -> Differences:
        """Compare outcomes, given by their means and variances over thinnings (this comparison's samples × features).

        Averaging over thinnings quietens deep samples more than shallow ones, so the spread of the averages
        understates the noise of a shallow group. The standard error is therefore that of a single thinning.
        """
        fit = self._fit(self.averaging @ means)
        spread = np.einsum("ij,ij->j", fit.residuals, fit.residuals) / fit.df
        spread += self._thinning_noise(variances) + self._shortfall_of_averages(means, variances)
        length = abs(fit.basis @ fit.directions[0] @ self.design[:, -1])
        errors = np.maximum(np.sqrt(spread) / length, ROUNDING * np.abs(fit.estimates[0]))
        return Differences(fit.estimates[0], np.where(_varies(fit), errors, 0))

    def null_maxima(
        self, outcomes: LogCounts, keep: np.ndarray, n_resamples: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return the largest |t| of each permutation. Thinned samples are permuted: only they are exchangeable."""
        # The observed errors include this noise. Without it, a rare feature thinned to 1, 1, 1, 1 has an infinite t.
        maxima, noise = [], self._thinning_noise(outcomes.moments(keep)[1])
        for share in np.array_split(np.arange(n_resamples), min(_THINNINGS, n_resamples)):
            thinned = self.averaging @ outcomes.draw(keep, rng)
            varying = _varies(self._fit(thinned))
            if varying.any():
                fit = replace(self._fit(thinned[:, varying]), blocks=self.strata)
                maxima.append(permutation_maxima(fit, len(share), rng, least_variances=noise[varying]))
            else:
                maxima.append(np.zeros(len(share)))
        return rng.permutation(np.concatenate(maxima))

    def _fit(self, outcomes: np.ndarray) -> LeastSquares:
        return fit_least_squares(self.design, outcomes, np.eye(self.design.shape[1])[-1:], self.blocks)

    def _thinning_noise(self, variances: np.ndarray) -> np.ndarray:
        return (self.averaging.power(2) @ variances).mean(axis=0)

    def _shortfall_of_averages(self, means: np.ndarray, variances: np.ndarray) -> np.ndarray | float:
        """Return what raises the pooled variance to that of the group whose subjects have fewer samples each."""
        n_units, n_samples = self.averaging.shape
        if n_units == n_samples:
            return 0.0
        shares, in_level = 1 / np.diff(self.averaging.indptr), self.design[:, -1] > 0.5
        deviations = means - self.averaging.sign().T @ (self.averaging @ means)
        within = (deviations**2).sum(axis=0) / (n_samples - n_units) + variances.mean(axis=0)
        return within * (max(shares[in_level].mean(), shares[~in_level].mean()) - shares.mean())


def compared_samples(comparisons: list[Comparison]) -> np.ndarray:
    """Return the study's rows that are in any of the comparisons."""
    return np.unique(np.concatenate([each.samples for each in comparisons]))


def common_form(comparisons: list[Comparison]) -> str:
    """Return the form of the model and the data shown: blocks if any comparison has them, paired means if any pairs."""
    return max((each.form for each in comparisons), key=["means", "blocks", "paired-means"].index)


def _varies(fit: LeastSquares) -> np.ndarray:
    """Tell for each outcome whether anything is left of it, beyond rounding, once the covariates are removed."""
    left = np.einsum("ij,ij->j", fit.residuals, fit.residuals) + (fit.directions[0] @ fit.effects) ** 2
    return left > ROUNDING**2 * len(fit.residuals)
