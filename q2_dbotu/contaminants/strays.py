"""Counts of real organisms that strayed into a sample: by cross-talk, or with whatever reached the blanks.

Each count has two explanations. Either the feature lives in the sample, as the other samples make likely or not, or it
is absent and the reads strayed. Both, and the rate of cross-talk, are learnt in turn from the table.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from q2_dbotu.contaminants.constants import Constants
from q2_dbotu.contaminants.libraries import Libraries

ROUNDS = 12
# Weak priors, in samples, for what a feature's other samples can't say: that it occurs, and at what share.
_NOVELTY, _USUAL_SHARE = 0.05, 0.3
_MOST_CERTAIN = 0.99  # the chance of presence
_TINY = 1e-12


@dataclass(frozen=True)
class Strays:
    """For each count, whether it strayed, and if so whether by cross-talk; and each run's rate, or NaN if unknown."""

    is_stray: np.ndarray
    is_cross_talk: np.ndarray
    rates: np.ndarray


def find_strays(
    study: Libraries,
    is_open: np.ndarray,
    with_reagent: np.ndarray,
    constants: Constants,
    on_round: Callable[[], object],
) -> Strays:
    """Judge the counts that are still open. `with_reagent` is each one's chance of arising as the blanks' reads did."""
    own = 1.0 * is_open
    logs = np.log(study.reads / np.maximum(study.by_library(study.reads * own), 1)[study.library])  # reagent aside
    supply, whole_supply = _supplies(study)
    rates = np.full(len(study.depth), constants.first_rate)
    shape = constants.stray_shape
    ways = special.binom(study.reads + shape - 1, shape - 1)
    for step in range(ROUNDS):
        of_count, of_any = _own_chances(study, logs, own, constants.own_spread)
        # A feature that strayed everywhere would seem to live everywhere, so the first round has no prevalence.
        present = _presence(study, own, of_any, constants) if step else np.full(len(own), constants.first_presence)
        as_own = present * of_count
        expected = rates[study.library] * supply + _TINY
        by_talk = ways * (expected / (shape + expected)) ** study.reads / (1 + expected / shape) ** shape
        total = as_own + (1 - present) * (by_talk + with_reagent)
        own, talk = is_open * as_own / total, is_open * (1 - present) * by_talk / total

        talk *= talk > constants.least_clear  # doubtful counts would pull the rate up toward the features' own
        strayed = study.by_library(talk * study.reads)
        exposed = study.is_sample * np.maximum(whole_supply - study.by_library(supply * (1 - talk)), 0)
        run_rates = np.bincount(study.run, strayed) / np.maximum(np.bincount(study.run, exposed), 1)
        run_rates = np.minimum(run_rates, constants.most_rate)
        rates = (strayed + constants.prior_strays) / (exposed + constants.prior_strays / (run_rates[study.run] + _TINY))
        rates = np.minimum(rates, constants.most_rate)
        on_round()
    is_known = np.bincount(study.run, exposed) > constants.least_exposed * np.bincount(study.run, study.depth)
    run_rates[~is_known] = np.nan
    return Strays(is_open & (own < 0.5), by_talk >= with_reagent, run_rates)


def _supplies(study: Libraries) -> tuple[np.ndarray, np.ndarray]:
    """Return the reads that cross-talk would bring at a rate of 1: to each count, and to each library in all.

    Reads that stray land in the run's libraries in proportion to their depth.
    """
    run_reads = np.bincount(study.run, study.depth)[study.run]
    pull = study.depth / np.maximum(run_reads, 1)
    _, pair = np.unique(study.feature * (study.run.max() + 1) + study.run[study.library], return_inverse=True)
    elsewhere = np.bincount(pair, study.reads)[pair] - study.reads
    return elsewhere * pull[study.library], (run_reads - study.depth) * pull


def _presence(study: Libraries, own: np.ndarray, detection: np.ndarray, constants: Constants) -> np.ndarray:
    """Return the chance of presence: the feature's prevalence elsewhere, scaled by how typical the sample is.

    A rare feature is present in more samples than show it, so its zeros are no sign that its low counts strayed.
    """
    n_samples = max(study.is_sample.sum(), 1)
    prevalence = study.by_feature(own) / n_samples
    elsewhere = (n_samples * prevalence[study.feature] - own + _NOVELTY) / max(n_samples - 1, 1)
    held = study.by_library(own * elsewhere)
    typical = prevalence @ prevalence - study.by_library(prevalence[study.feature] ** 2 - elsewhere**2)
    likeness = (held + 0.1) / (typical + 0.1)
    likeness *= np.minimum(likeness / constants.foreign, 1)  # in a mock among mice, even the few that it holds strayed
    return np.minimum(elsewhere * likeness[study.library] / detection, _MOST_CERTAIN)


def _own_chances(study: Libraries, logs: np.ndarray, own: np.ndarray, spread: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the chance of each count, and of any read at all, given that the feature is present.

    Its log share, in `logs`, is logistic about that in its other samples. The long tails leave room for a low count.
    """
    overall = own @ logs / max(own.sum(), _TINY)
    others = study.by_feature(own)[study.feature] - own
    centre = (study.by_feature(own * logs)[study.feature] - own * logs + _USUAL_SHARE * overall) / (
        others + _USUAL_SHARE
    )
    log_usual, scale = centre + np.log(study.reads) - logs, spread * np.sqrt(3) / np.pi
    any_read, this_or_more, more = (
        special.expit((log_usual - np.log(reads)) / scale) for reads in (0.5, study.reads - 0.5, study.reads + 0.5)
    )
    return np.maximum(this_or_more - more, _TINY**2), any_read
