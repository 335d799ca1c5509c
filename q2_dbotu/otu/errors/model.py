"""Weighing each origin of a feature as an artefact's or an organism's, with parameters learnt from the table by EM.

Both are Poisson processes. An origin's weight is the number of features that the process is expected to give with
just these reads, these edits and these samples.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from q2_dbotu.otu.errors.origins import Origins
from q2_dbotu.otu.errors.rates import EDIT_EDGES, Rates, edit_bins
from q2_dbotu.otu.errors.samples import PRECISIONS, Profiles
from q2_dbotu.otu.errors.spectrum import Edits
from q2_dbotu.otu.settings import Settings

ROUNDS = 6
_ROOT_MARGIN = 0.82  # the root of a Poisson count exceeds that of its mean by this with a chance of about 5%
# That margin and the rates' priors suit raw reads, and would take a denoised table's rare relatives for errors. So both
# are scaled by a level: the square of artefacts' share of the features, after adding this many artefacts.
_ARTEFACTS_PRIOR = 100
# Organisms are learnt only from features that are hardly artefacts, or they would become a second kind of error.
_FIRM_READS, _FIRM_RATIO = 16, 16
# Errors that recur do so at a few sites. Were more believed, a gene's variable sites could pass for hot spots.
_HOT_EDITS = 3
_UNSHARED_READS = 3  # a feature with this many reads must share a sample with its source
_PROFILE_READS = 5  # fewer say little of how closely a profile is followed

# The priors, and the features that it takes to outweigh them.
_ORGANISMS_PER_OCTAVE = 20.0
_RELATIVES, _RELATIVES_PRIOR = np.array([0.01, 0.06, 0.03, 0.02, 0.04, 0.06, 0.1, 0.14, 0.17, 0.17] + [0.05] * 15), 20
_MOSAICS, _CLOSE_RELATIVES = 0.1, 10  # organisms may look spliced, of a relative and one of the few close to that
_PRECISIONS_PRIOR = 10  # spread evenly over them


class Weights(NamedTuple):
    """By origin. The chances of all of a feature's origins, as an artefact's and as an organism's, sum to 1."""

    artefact: np.ndarray
    organism: np.ndarray
    log_artefact: np.ndarray  # up to a term for each feature; -inf where it is ruled out
    p_values: np.ndarray
    is_in_reach: np.ndarray  # by `abund_crit` and `gen_crit`


class Model:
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
        self._is_met = profiles.is_shared | (own < _UNSHARED_READS) | (not uses_samples)
        doubts = np.bincount(origins.feature, self._in_reach(1) & self._is_met & (profiles.sources > _FIRM_RATIO * own))
        self._is_firm = (own >= _FIRM_READS) & (doubts[origins.feature] == 0)

        self._rates, self._edits = Rates(origins, profiles.sources, reads), Edits(origins, length)
        self._bins, self._octaves = edit_bins(n_edits) + is_splice * (len(EDIT_EDGES) - 1), octaves(reads)
        self._hot_share = np.where(own > 1, _HOT_EDITS / n_edits.clip(_HOT_EDITS), 1)
        # The chance of just these sites, given the bin of edits, and of just this breakpoint or this relative.
        sites = gammaln(n_edits + 1) - n_edits * np.log(length) - np.log(np.diff(EDIT_EDGES))[edit_bins(n_edits)]
        self._sequence_chances = sites + np.log(np.where(is_splice, origins.breakpoints / length, 1))
        self._relative_chances = -np.log(pool_sizes * np.where(is_splice, pool_sizes.clip(max=_CLOSE_RELATIVES), 1))

        log_likelihoods = profiles.log_likelihoods * uses_samples
        self._artefact_samples = _Mixture(log_likelihoods[:, : len(PRECISIONS)])
        self._organism_samples = _Mixture(log_likelihoods)

    def fit(self, is_counted: np.ndarray, rounds: int) -> Weights:
        """Weigh the origins after learning, for some rounds, from the features that are counted."""
        features = self._origins.feature
        is_telling, nothing = self._reads[features] >= _PROFILE_READS, np.zeros(len(features))
        weights = self._weigh(nothing, nothing, np.full(self._octaves[0] + 1, _ORGANISMS_PER_OCTAVE), level=1)
        for _ in range(rounds):
            artefact, organism = weights.artefact * is_counted[features], weights.organism * is_counted[features]
            level = ((_ARTEFACTS_PRIOR + artefact.sum()) / (_ARTEFACTS_PRIOR + is_counted.sum())) ** 2
            self._rates.learn(artefact, level)
            self._artefact_samples.learn(artefact * is_telling)
            self._organism_samples.learn(organism * is_telling)
            organisms = np.bincount(self._octaves, is_counted - np.bincount(features, artefact, len(is_counted)))
            weights = self._weigh(artefact, organism * self._is_firm, organisms + 0.5, level)
        return weights

    def _in_reach(self, level: float) -> np.ndarray:
        least = self._settings.abund_crit * least_reads(self._reads, level)
        return self._is_near & (self._reads[self._origins.parent] > least[self._origins.feature])

    def _weigh(self, artefact: np.ndarray, firm: np.ndarray, organisms: np.ndarray, level: float) -> Weights:
        """Weigh the origins, given their last weights and the organisms in each octave of reads."""
        features, n_edits = self._origins.feature, self._origins.n_edits.clip(1)
        as_artefact, as_organism = self._artefact_samples.log_likelihoods(), self._organism_samples.log_likelihoods()
        # A likelihood ratio exceeds 1 / p with a chance of at most p (Markov's inequality).
        p_values = np.exp(np.minimum(as_artefact - as_organism, 0)) * self._is_met
        is_in_reach = self._in_reach(level)
        is_allowed = is_in_reach & (p_values > self._settings.pval_crit)

        kinds, sites = self._edits.log_chances(artefact * (_HOT_EDITS / n_edits).clip(max=1))
        as_artefact += self._sequence_chances + self._rates.log_expected() + kinds + self._hot_share * sites
        as_artefact[~is_allowed] = -np.inf

        relatives = np.bincount(self._bins, firm, 2 * len(_RELATIVES)) + _RELATIVES_PRIOR * np.append(
            _RELATIVES, _MOSAICS * _RELATIVES
        )
        per_read = organisms / 2.0 ** np.arange(len(organisms))
        as_organism += (
            self._sequence_chances + self._relative_chances + sum(self._edits.log_chances(firm / np.sqrt(n_edits)))
        )
        as_organism += np.log(
            per_read[self._octaves[features]] * relatives[self._bins] / (firm.sum() + _RELATIVES_PRIOR)
        )

        firsts = np.flatnonzero(np.diff(features, prepend=-1))
        sizes = np.diff(firsts, append=len(features))
        peaks = np.repeat(np.maximum.reduceat(np.maximum(as_artefact, as_organism), firsts), sizes)
        chances = np.exp([as_artefact - peaks, as_organism - peaks])
        chances /= np.repeat(np.add.reduceat(chances.sum(axis=0), firsts), sizes)
        return Weights(chances[0], chances[1], as_artefact, p_values, is_in_reach)


def least_reads(reads: np.ndarray, level: float = 1) -> np.ndarray:
    """Return a lower limit of the reads to expect of a feature, at level 1 the 95% one: a few reads say little."""
    return (np.sqrt(reads) - _ROOT_MARGIN * level) ** 2


def octaves(reads: np.ndarray) -> np.ndarray:
    return np.log2(reads).astype(int)


class _Mixture:
    """Likelihoods of each origin under several components, whose shares are learnt."""

    def __init__(self, log_likelihoods: np.ndarray) -> None:
        self._peaks = log_likelihoods.max(axis=1)
        self._scaled = np.exp(log_likelihoods - self._peaks[:, None])
        self._shares = np.full(log_likelihoods.shape[1], 1 / log_likelihoods.shape[1])

    def log_likelihoods(self) -> np.ndarray:
        return self._peaks + np.log(self._scaled @ self._shares)

    def learn(self, weights: np.ndarray) -> None:
        counts = self._shares * (weights / (self._scaled @ self._shares) @ self._scaled)
        counts += _PRECISIONS_PRIOR / len(counts)
        self._shares = counts / counts.sum()
