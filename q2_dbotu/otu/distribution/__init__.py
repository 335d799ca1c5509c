"""The distribution tests. Each is a function of a `Pair`, and `judge` picks one."""

from typing import NamedTuple

import numpy as np

from q2_dbotu.otu.distribution.calibrated import Workspace, calibrated_p_value, new_workspace
from q2_dbotu.otu.distribution.chi_squared import Simulator, chi_squared_p_value, new_simulator
from q2_dbotu.otu.distribution.pair import Pair, dbotu3_p_value, jensen_shannon_divergence
from q2_dbotu.otu.settings import Settings
from q2_dbotu.sequences.compiled import compiled, entry_point


class Criterion(NamedTuple):
    """The working space of a test that is not chosen is None, and numba then doesn't compile that test."""

    is_jsd: bool
    pval_crit: float
    jsd_crit: float
    n_samples: int
    workspace: Workspace | None
    simulator: Simulator | None


def new_criterion(settings: Settings, n_samples: int, stop: np.ndarray) -> Criterion:
    """Return the chosen test. A slow one gives up once `stop[0]` is set."""
    generator = np.random.default_rng(int(settings.random_seed))
    return Criterion(
        settings.test == "jsd",
        float(settings.pval_crit),
        float(settings.jsd_crit),
        n_samples,
        new_workspace() if settings.test == "calibrated" else None,
        new_simulator(generator, n_samples, settings.pval_crit, stop) if settings.test == "chi-squared" else None,
    )


@entry_point
def judge(pair: Pair, criterion: Criterion, score_if_rejected: bool) -> tuple[bool, float]:
    """Return whether the pair may merge, and its p-value or divergence.

    Unless `score_if_rejected`, a test may stop as soon as it is sure to reject, and give only a bound.
    """
    is_off = criterion.pval_crit == 0
    is_one_sample = len(pair.candidate) == len(pair.otu) == 1 and pair.otu_beside[0] > 0
    if criterion.is_jsd:
        divergence = 0.0 if is_one_sample else jensen_shannon_divergence(pair)
        return is_off or is_one_sample or divergence < criterion.jsd_crit, divergence
    if is_one_sample:
        return is_off or criterion.pval_crit < 1, 1.0
    give_up_below = 0.0 if score_if_rejected else criterion.pval_crit
    p_value = _p_value(pair, criterion.n_samples, give_up_below, criterion.workspace, criterion.simulator)
    return is_off or p_value > criterion.pval_crit, p_value


@compiled
def _p_value(
    pair: Pair, n_samples: int, give_up_below: float, workspace: Workspace | None, simulator: Simulator | None
) -> float:
    if workspace is not None:
        return calibrated_p_value(pair, workspace, give_up_below)
    if simulator is not None:
        return chi_squared_p_value(pair, simulator)
    return dbotu3_p_value(pair, n_samples)
