"""Pooled richness: the features that a number of samples hold between them."""

from functools import cached_property

import biom
import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import ArrayLike
from scipy.special import gammaln, ndtri

from q2_dbotu.common.options import checked_seed, checked_whole, require_level
from q2_dbotu.richness.draws import N_DRAWS, count_at_score, draw_indices, normal_scores, quantiles
from q2_dbotu.richness.interpolation import chance_missed
from q2_dbotu.richness.models.laws import RATES, laws
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.settings import Settings
from q2_dbotu.study.groupings import labels_of
from q2_dbotu.study.metadata import Metadata
from q2_dbotu.study.table import checked_counts, sample_ids

ALL = "all"
VALIDATED_MULTIPLE = 2
MOST_SAMPLES = 10**7
_WINDOW_ENDS = (4, 6, 10, 20)  # of the prevalences that are fitted, each in a quarter of the draws
# Of the new features, for each unit of the log of the multiple. Fitted to the tables of benchmarks/richness/pooled.py.
_MISFIT = 0.1
_FASTEST_RATE = 25  # a feature this common can't have been missed


class Pool:
    """Some samples, taken as drawn at random from all that could have been. Those without reads don't count.

    The laws of abundance serve here for how many samples a feature is expected in.
    """

    def __init__(self, counts: scipy.sparse.csc_matrix, seed: int) -> None:
        sizes = np.diff(counts.indptr)
        self.samples = int(np.count_nonzero(sizes))
        prevalences = np.bincount(counts.indices)
        self._incidence = Sample.of(prevalences)
        self.observed = self._incidence.observed
        self._sizes, self._seed = np.sort(sizes[sizes > 0]), seed
        # How many features of each prevalence each sample holds.
        places = self._incidence.counts.searchsorted(np.arange(self.samples + 1))[prevalences]
        cells = (np.ones(counts.nnz), places[counts.indices], np.unique(counts.indptr))
        # Turning rows into columns puts the cells in order, far sooner than sorting would.
        self._held = scipy.sparse.csr_matrix(cells, shape=(self.samples, self._incidence.counts.size)).tocsc()
        self._held.sum_duplicates()

    def richness_at(self, n_samples: ArrayLike, credible_level: float) -> np.ndarray:
        """Return the estimate, the lower limit and the upper limit as rows. One sample can't be extrapolated."""
        n_samples = np.atleast_1d(n_samples).astype(float)
        richness = np.full((3, n_samples.size), np.nan)
        within = n_samples <= self.samples
        if within.any():
            richness[:, within] = self._interpolate(n_samples[within], credible_level)
        if self.samples > 1 and not within.all():
            new = self._new_features(n_samples[~within] / self.samples)
            richness[:, ~within] = self.observed + quantiles(new, credible_level)
        return richness

    def _interpolate(self, drawn: np.ndarray, credible_level: float) -> np.ndarray:
        """Return the mean over random subsets of the samples, and limits from the variance between subsets."""
        total, prevalences, features = self.samples, self._incidence.counts, self._incidence.features
        missed = chance_missed(prevalences, total, drawn[:, None])
        # A sample adds a feature if none of the others drawn has it. The features of one sample come and go together,
        # which is the linear part of the variance. What that leaves of each feature's own is taken as independent.
        added = chance_missed(prevalences - 1, total - 1, drawn[:, None] - 1) if total > 1 else missed
        scale = drawn * (total - drawn) / max(total - 1, 1)
        linear = scale[:, None] * added**2 * prevalences / total * (1 - prevalences / total)
        variance = scale * (self._held @ added.T).var(axis=0) + np.maximum(missed * (1 - missed) - linear, 0) @ features
        mean = ((1 - missed) @ features).round(6)
        # The limits are those of a lognormal law, since a few samples of unequal richness give a skewed count.
        spread = np.sqrt(np.log1p(variance / mean**2))
        reach = np.outer([-1, 1], ndtri((1 + credible_level) / 2) * spread)
        lower, upper = (mean * np.exp(reach - spread**2 / 2)).round()
        # A subset holds at least what its richest sample does, and at most what the richest samples add up to.
        last = drawn.astype(int) - 1
        least, most = self._sizes[last], np.minimum(self._sizes[::-1].cumsum()[last], self.observed)
        lower, upper = np.minimum(np.maximum(lower, least), mean), np.maximum(np.minimum(upper, most), mean)
        return np.array([mean, lower, upper])

    def _new_features(self, multiples: np.ndarray) -> np.ndarray:
        features, law, scale, misfit, scores = self._draws
        found = np.exp(-RATES) * -np.expm1(-np.outer(multiples - 1, RATES)) * (RATES < _FASTEST_RATE)
        mean = (found @ features.T)[:, law] * scale * np.exp(misfit * np.log(np.minimum(multiples, 100))[:, None])
        # Features arrive in clumps, with the samples that hold them.
        excess = np.log1p((self._clumping - 1) / np.maximum(mean, 1))
        mean *= np.exp(np.sqrt(excess) * scores[0] - excess / 2)
        return count_at_score(mean, mean, scores[1])

    @cached_property
    def _clumping(self) -> float:
        """The variance, over the mean, of the number of features that a sample alone holds."""
        own = self._held @ (self._incidence.counts == 1)
        return max(float(own.var(ddof=1) / max(own.mean(), 1e-9)), 1.0)

    @cached_property
    def _draws(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The laws drawn, then each draw's place among them, its scale, its misfit and two normal scores."""
        rng = self._incidence.generator(self._seed, "pooled")
        # Features that are in every sample say nothing of the rare ones, unless there is nothing else to go by.
        highest = min(_WINDOW_ENDS[-1], max(self.samples - 1, 2))
        expected = laws().features @ _prevalence_chances(self.samples, highest) + 1e-300
        log_expected, log_prior = np.log(expected), np.log(laws().prior)
        frequencies = self._incidence.frequencies(highest)
        drawn, scales = [], []
        for end in _WINDOW_ENDS:
            in_window, found = expected[:, :end].sum(axis=1), frequencies[:end].sum()
            fit = log_expected[:, :end] @ frequencies[:end] - found * np.log(in_window)
            law = draw_indices(rng, log_prior + fit / np.sqrt(self._clumping), N_DRAWS // len(_WINDOW_ENDS))
            drawn.append(law)
            scales.append(rng.gamma(found / self._clumping + 0.5, self._clumping, law.size) / in_window[law])
        distinct, places = np.unique(np.concatenate(drawn), return_inverse=True)
        scores = np.array([normal_scores(rng), normal_scores(rng)])
        return laws().features[distinct], places, np.concatenate(scales), _MISFIT * normal_scores(rng), scores


def pooled_richness(
    table: biom.Table,
    metadata: Metadata | None = None,
    group: str | None = None,
    *,
    n_samples: int | None = None,
    credible_level: float = Settings.credible_level,
    random_seed: int = Settings.random_seed,
) -> pd.DataFrame:
    """Estimate how many features a number of samples would hold between them, for all samples and for each group.

    Parameters
    ----------
    table
        Counts, or zeros and ones: only presence is used.
    metadata, group
        Sample metadata indexed by ID, and the column that names the groups. A sample without a value is only in `all`.
    n_samples
        The number of samples at which every row is estimated. By default, twice that of the smallest group of two or
        more.

    Returns
    -------
    DataFrame
        A row for `all`, then one for each group: its `samples` with reads, the features `observed` in them,
        `n-samples`, and `richness` with `richness-lower` and `richness-upper`.

    Notes
    -----
    If Q_k features are in exactly k of T samples, m ≤ T of them hold Σ Q_k (1 − C(T − k, m) / C(T, m)) on average [1]_.
    Beyond T, the laws of `fit_richness` are fitted to the Q_k. Samples are taken at the depths that they have.

    References
    ----------
    .. [1] Chao A, Gotelli NJ, Hsieh TC, Sander EL, Ma KH, Colwell RK, Ellison AM (2014). Rarefaction and extrapolation
       with Hill numbers. Ecological Monographs 84:45–67.

    Examples
    --------
    >>> table = biom.Table(np.array([[1, 1, 1], [1, 0, 0], [0, 1, 0], [0, 0, 1]]), list("abcd"), list("xyz"))
    >>> float(pooled_richness(table, n_samples=2).loc["all", "richness"])
    3.0
    """
    require_level("credible_level", credible_level)
    counts, seed = checked_counts(table).tocsc(), checked_seed(random_seed)
    if not counts.nnz:
        raise ValueError("No sample of the table has any reads. Check whether an earlier filter emptied it.")
    groups = {name: Pool(counts[:, columns], seed) for name, columns in _groups(table, metadata, group).items()}
    pools = {f"{ALL} samples" if ALL in groups else ALL: Pool(counts, seed), **groups}
    if n_samples is None:
        n_samples = min((VALIDATED_MULTIPLE * pool.samples for pool in pools.values() if pool.samples > 1), default=1)
    n_samples = checked_whole("n_samples", n_samples, 1, MOST_SAMPLES)
    rows = [
        (pool.samples, pool.observed, n_samples, *pool.richness_at(n_samples, credible_level)[:, 0])
        for pool in pools.values()
    ]
    columns = ["samples", "observed", "n-samples", "richness", "richness-lower", "richness-upper"]
    return pd.DataFrame(rows, pd.Index(list(pools), name="group", dtype=object), columns)


def _groups(table: biom.Table, metadata: Metadata | None, group: str | None) -> dict[str, np.ndarray]:
    """Return the table's columns in each group."""
    if group is None:
        return {}
    if metadata is None:
        raise ValueError(f"group is {group!r}, but there is no metadata to find it in. Give the metadata too.")
    labels, levels = labels_of(metadata, sample_ids(table), group)
    return {level: np.flatnonzero(labels == level) for level in levels}


def _prevalence_chances(n_samples: int, highest: int) -> np.ndarray:
    """Return the chance that a feature of each rate is in 1 ... `highest` of the samples."""
    held, rates = np.arange(1, highest + 1), RATES[:, None] / n_samples
    ways = gammaln(n_samples + 1) - gammaln(held + 1) - gammaln(n_samples - held + 1)
    return np.exp(np.maximum(ways + held * np.log(-np.expm1(-rates)) - (n_samples - held) * rates, -200))
