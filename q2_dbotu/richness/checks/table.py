"""Every test of the models on one table, with the models side by side."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from q2_dbotu.common.options import checked_whole
from q2_dbotu.common.progress import progress_bar
from q2_dbotu.richness.checks.calibration import calibrate
from q2_dbotu.richness.checks.validation import HUNDRED, SCORED_LEVEL, SPLITS, validate
from q2_dbotu.richness.fit import ID_HEADER, RichnessFit, with_limits
from q2_dbotu.richness.models.model import MIN_READS, RichnessModel
from q2_dbotu.richness.sample import spread_by_depth
from q2_dbotu.richness.sample_fit import SampleFit
from q2_dbotu.richness.settings import AUTO, DIRICHLET, MODELS
from q2_dbotu.richness.tuning import MAX_SAMPLES, Tuner

DEFAULT_SIMULATIONS = 50
SIMULATION_RANGE = (10, 10_000)
N_REPLICATES = 30
_STUDIED_CLOSELY = 12  # each is fitted under eighty settings, and simulated from under each model
_RANKS_SHOWN = 60


@dataclass(frozen=True)
class RichnessChecks:
    """Ranks are randomised probability integral transforms, which are uniform if a model's intervals hold.

    Attributes
    ----------
    sample_ids
        The samples checked: at most 60, spread over the table's depths, and none that failed.
    closely_studied
        At most 12 of those. Only they have rank curves, cross-validation, the split to 100 reads, and results under
        the models that were not chosen.
    calibration
        By `model`: the ranks of the true total, unseen share and new features in each simulation.
    validation
        By `model`, `split` and sample: the columns of `validate`. Empty if the pipeline drops rare features.
    cross_validation
        The result of `Tuner.cross_validate`.
    rank_curves
        By `model`, sample and `rank`: the share of reads in the commonest features, `observed` and `simulated`.
    estimates
        By `model` and sample: the columns of `estimate_richness`.
    """

    fit: RichnessFit
    sample_ids: list[str]
    closely_studied: list[str]
    calibration: pd.DataFrame
    validation: pd.DataFrame
    cross_validation: pd.DataFrame
    rank_curves: pd.DataFrame
    estimates: pd.DataFrame


def check_richness(fit: RichnessFit, n_simulations: int = DEFAULT_SIMULATIONS) -> RichnessChecks:
    """Calibrate, validate and cross-validate the models. The fit's own model has its settings; the others, defaults.

    Notes
    -----
    A truth y is scored by its rank among the draws, P(Y < y) + U·P(Y = y) with U uniform. The central interval of
    level L held if the rank is within L/2 of one half. The checks follow Downey [1]_.

    References
    ----------
    .. [1] Downey AB (2013). Think Bayes. O'Reilly Media.

    Examples
    --------
    >>> import biom
    >>> from q2_dbotu.richness import fit_richness
    >>> table = biom.Table(np.array([[60], [25], [8], [3], [2], [1], [1]]), list("abcdefg"), ["gut"])
    >>> check_richness(fit_richness(table), n_simulations=10).calibration.shape
    (30, 3)
    """
    n_simulations = checked_whole("n_simulations", n_simulations, *SIMULATION_RANGE)
    models = {name: fit.model if name == fit.model.name else _at_defaults(name, fit) for name in MODELS}
    fewest_reads = max(fit.failure_limit, MIN_READS)
    usable = {name: sample for name, sample in fit.table.samples.items() if sample.reads >= fewest_reads}
    samples = spread_by_depth(usable, MAX_SAMPLES)
    few = spread_by_depth(samples, _STUDIED_CLOSELY)

    calibration, validation, curves, estimates = {}, {}, {}, {}
    with progress_bar("Checking the models", len(models) * (1 + len(SPLITS)), "steps") as bar:
        for split, (name, model) in product(SPLITS, models.items()):
            tested = samples if model is fit.model and split is not HUNDRED else few
            validation[name, split.name] = validate(tested if fit.model.pipeline.can_be_tested else {}, model, split)
            bar.update()
        for name, model in models.items():
            calibration[name] = calibrate(model, n_simulations)
            for sample_id in samples if model is fit.model else few:
                sample_fit = fit.under(model, sample_id)
                if sample_id in few:
                    curves[name, sample_id] = _rank_curve(sample_fit)
                estimates[name, sample_id] = fit.row(sample_fit)
            bar.update()
    return RichnessChecks(
        fit,
        list(samples),
        list(few),
        pd.concat(calibration, names=["model", "simulation"]),
        pd.concat(validation, names=["model", "split", ID_HEADER]),
        Tuner(few, models[DIRICHLET], AUTO, AUTO).cross_validate().rename_axis(ID_HEADER),
        pd.concat(curves, names=["model", ID_HEADER, "rank"]),
        pd.DataFrame.from_dict(estimates, orient="index").rename_axis(["model", ID_HEADER]),
    )


def _at_defaults(name: str, fit: RichnessFit) -> RichnessModel:
    model = RichnessModel(name, fit.model.pipeline, seed=fit.model.seed)
    return model.learnt_from(fit.table.samples)


def _rank_curve(fit: SampleFit) -> pd.DataFrame:
    ranks = np.unique(np.geomspace(1, max(fit.sample.observed, 1), _RANKS_SHOWN).round().astype(int))
    simulated = np.full((3, ranks.size), np.nan)
    if fit.posterior:
        rng = fit.sample.generator(fit.model.seed, "replicates")
        replicates = [_cumulative_share(fit.posterior.replicate(rng), ranks) for _ in range(N_REPLICATES)]
        simulated = np.quantile(replicates, [0.5, (1 - SCORED_LEVEL) / 2, (1 + SCORED_LEVEL) / 2], axis=0)
    return pd.DataFrame(
        {"observed": _cumulative_share(fit.sample.feature_counts(), ranks), **with_limits("simulated", simulated)},
        ranks,
    )


def _cumulative_share(counts: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    if not counts.size:
        return np.zeros(ranks.size)
    cumulative = np.sort(counts)[::-1].cumsum()
    return cumulative[np.minimum(ranks, counts.size) - 1] / cumulative[-1]
