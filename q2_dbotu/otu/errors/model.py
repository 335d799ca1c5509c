"""Weighing each origin of a feature as an artefact's or an organism's, with parameters learnt from the table by EM.

Both are Poisson processes. An origin's weight is the number of features that the process is expected to give with
just these reads, these edits and these samples.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from q2_dbotu.otu.errors import constants
from q2_dbotu.otu.errors.origins import Origins
from q2_dbotu.otu.errors.rates import Rates, edit_bins
from q2_dbotu.otu.errors.samples import Profiles
from q2_dbotu.otu.errors.spectrum import Edits
from q2_dbotu.otu.settings import Settings


class Weights(NamedTuple):
    """By origin. The chances of all of a feature's origins, as an artefact's and as an organism's, sum to 1."""

    artefact: np.ndarray
    organism: np.ndarray
    log_artefact: np.ndarray  # up to a term for each feature; -inf where it is ruled out
    p_values: np.ndarray
    is_near: np.ndarray  # by `gen_crit`
    is_in_reach: np.ndarray  # by that and `abund_crit`
    level: float


class ErrorModel:
    """Features are numbered by decreasing `reads`. `pool_sizes` counts the OTUs among which each origin was sought."""

    def __init__(
        self,
        origins: Origins,
        profiles: Profiles,
        pool_sizes: np.ndarray,
        reads: np.ndarray,
        lengths: np.ndarray,
        settings: Settings,
    ) -> None:
        self._origins, self._reads, self._settings = origins, reads, settings
        own, length, n_edits = reads[origins.feature], lengths[origins.feature], origins.n_edits
        is_splice, uses_samples = origins.second >= 0, settings.pval_crit > 0
        self._is_near = np.where(is_splice, n_edits, origins.letters) / length < settings.gen_crit
        self._is_met = profiles.is_shared | (own < constants.UNSHARED_READS) | (not uses_samples)
        doubts = np.bincount(
            origins.feature, self._in_reach(1) & self._is_met & (profiles.sources > constants.FIRM_RATIO * own)
        )
        self._is_firm = (own >= constants.FIRM_READS) & (doubts[origins.feature] == 0)

        self._rates, self._edits = Rates(origins, profiles.sources, reads), Edits(origins, length)
        self._bins, self._octaves = edit_bins(n_edits) + is_splice * (len(constants.EDIT_EDGES) - 1), octaves(own)
        self._hot_share = np.where(own > 1, constants.HOT_EDITS / n_edits.clip(constants.HOT_EDITS), 1)
        # The chance of just these sites, given the bin of edits, and of just this breakpoint or this relative.
        sites = (
            gammaln(n_edits + 1) - n_edits * np.log(length) - np.log(np.diff(constants.EDIT_EDGES))[edit_bins(n_edits)]
        )
        self._sequence_chances = sites + np.log(np.where(is_splice, origins.breakpoints / length, 1))
        self._relative_chances = -np.log(
            pool_sizes * np.where(is_splice, pool_sizes.clip(max=constants.CLOSE_RELATIVES), 1)
        )

        self._substitutions = np.zeros(0, int), np.zeros(0)
        self._artefact_samples = _Mixture(profiles.as_artefact * uses_samples)
        self._organism_samples = _Mixture(profiles.as_organism * uses_samples)

    def under_priors(self) -> Weights:
        nothing = np.zeros(len(self._origins.feature))
        return self._weigh(
            nothing, nothing, np.full(self._octaves.max(initial=0) + 1, constants.ORGANISMS_PER_OCTAVE), 1
        )

    def fit(self, weights: Weights, is_counted: np.ndarray, substitutions: tuple[np.ndarray, np.ndarray]) -> Weights:
        """Weigh the origins again and again, learning from the features that are counted.

        `substitutions` lists the origins whose chance as an artefact's is known better, and the logs of those.
        """
        features, self._substitutions = self._origins.feature, substitutions
        is_telling, all_octaves = self._reads[features] >= constants.PROFILE_READS, octaves(self._reads)
        for _ in range(constants.ROUNDS):
            artefact, organism = weights.artefact * is_counted[features], weights.organism * is_counted[features]
            level = ((constants.ARTEFACTS_PRIOR + artefact.sum()) / (constants.ARTEFACTS_PRIOR + is_counted.sum())) ** 2
            self._rates.learn(artefact, level)
            self._artefact_samples.learn(artefact * is_telling)
            self._organism_samples.learn(organism * is_telling)
            organisms = np.bincount(all_octaves, is_counted - np.bincount(features, artefact, len(is_counted)))
            weights = self._weigh(artefact, organism, organisms + 0.5, level)
        return weights

    def _in_reach(self, level: float) -> np.ndarray:
        least = self._settings.abund_crit * least_reads(self._reads[self._origins.feature], level)
        return self._is_near & (self._reads[self._origins.parent] > least)

    def _weigh(self, artefact: np.ndarray, organism: np.ndarray, organisms: np.ndarray, level: float) -> Weights:
        """Weigh the origins, given their last weights and the organisms in each octave of reads."""
        features, n_edits = self._origins.feature, self._origins.n_edits.clip(1)
        as_artefact, as_organism = self._artefact_samples.log_likelihoods(), self._organism_samples.log_likelihoods()
        # A likelihood ratio exceeds 1 / p with a chance of at most p (Markov's inequality).
        p_values = np.exp(np.minimum(as_artefact - as_organism, 0)) * self._is_met
        is_in_reach = self._in_reach(level)
        is_allowed = is_in_reach & (p_values > self._settings.pval_crit)

        kinds, sites = self._edits.log_chances(artefact * (constants.HOT_EDITS / n_edits).clip(max=1))
        expected = self._sequence_chances + self._rates.log_expected() + kinds + self._hot_share * sites
        rows, known = self._substitutions
        unforeseen = np.log1p(self._reads[features[rows]] / constants.UNFORESEEN_READS)
        expected[rows] = np.logaddexp(known, expected[rows] - unforeseen)
        as_artefact += expected
        as_artefact[~is_allowed] = -np.inf

        firm, telling = organism * self._is_firm, organism * self._is_firm
        telling[rows] = organism[rows] * (self._reads[features[rows]] >= constants.FIRM_READS)
        relatives = np.bincount(
            self._bins, telling, 2 * len(constants.RELATIVES)
        ) + constants.RELATIVES_PRIOR * np.append(constants.RELATIVES, constants.MOSAICS * constants.RELATIVES)
        per_read = organisms / 2.0 ** np.arange(len(organisms))
        as_organism += (
            self._sequence_chances + self._relative_chances + sum(self._edits.log_chances(firm / np.sqrt(n_edits)))
        )
        as_organism += np.log(
            per_read[self._octaves] * relatives[self._bins] / (telling.sum() + constants.RELATIVES_PRIOR)
        )

        firsts = np.flatnonzero(np.diff(features, prepend=-1))
        sizes = np.diff(firsts, append=len(features))
        peaks = np.repeat(np.maximum.reduceat(np.maximum(as_artefact, as_organism), firsts), sizes)
        chances = np.exp([as_artefact - peaks, as_organism - peaks])
        chances /= np.repeat(np.add.reduceat(chances.sum(axis=0), firsts), sizes)
        return Weights(chances[0], chances[1], as_artefact, p_values, self._is_near, is_in_reach, level)


def least_reads(reads: np.ndarray, level: float = 1) -> np.ndarray:
    """Return a lower limit of the reads to expect of a feature, at level 1 the 95% one: a few reads say little."""
    return (np.sqrt(reads) - constants.ROOT_MARGIN * level) ** 2


def octaves(reads: np.ndarray) -> np.ndarray:
    return np.log2(reads).astype(int)


class _Mixture:
    """Likelihoods of each origin under several components, whose shares are learnt."""

    def __init__(self, log_likelihoods: np.ndarray) -> None:
        self._peaks = reduce(np.maximum, log_likelihoods.T)  # far quicker than max(axis=1) of few columns
        self._scaled = np.exp(log_likelihoods - self._peaks[:, None])
        self._shares = np.full(log_likelihoods.shape[1], 1 / log_likelihoods.shape[1])

    def log_likelihoods(self) -> np.ndarray:
        return self._peaks + np.log(self._scaled @ self._shares)

    def learn(self, weights: np.ndarray) -> None:
        counts = self._shares * (weights / (self._scaled @ self._shares) @ self._scaled)
        counts += constants.PRECISIONS_PRIOR / len(counts)
        self._shares = counts / counts.sum()
