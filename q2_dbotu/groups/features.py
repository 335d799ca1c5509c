"""The features tested: those named, or prevalent enough whatever their groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_dbotu.abundance.thinning import plan_thinning, prevalences
from q2_dbotu.common.facts import Fact
from q2_dbotu.common.messages import name_some
from q2_dbotu.groups import constants
from q2_dbotu.groups.facts import ConstantFeatures, FeaturesTested, FewFeatures, LittleTested
from q2_dbotu.groups.terms import whole_model
from q2_dbotu.study.reading import Study


@dataclass(frozen=True)
class Selection:
    """The `columns` of the study's counts to test, and the reason for leaving out each other feature, by ID."""

    columns: np.ndarray
    tested: FeaturesTested
    left_out: pd.Series
    facts: list[Fact]


def select_features(study: Study, named: Sequence[str] | None, min_prevalence: float | None) -> Selection:
    least = None
    if named is None:
        least = _least_prevalence(study, min_prevalence)
        # After thinning, or a deeply sequenced group would choose the features.
        thinning = plan_thinning(np.log(study.reads), whole_model(study.design))
        chosen = prevalences(study.counts.T.tocsr(), thinning.keep) >= least * (1 - 1e-9)
        if not chosen.any():
            raise ValueError(
                f"No feature is found in {100 * least:.3g}% of the samples. Lower the minimum prevalence, or test "
                "genera with `level`."
            )
    else:
        chosen = _named(study, named)
    reasons = np.full(
        len(chosen), "not named" if least is None else f"in under {100 * least:.3g}% of the samples", object
    )
    if named is None:
        chosen[study.is_unassigned], reasons[study.is_unassigned] = False, "unassigned: a mixture, and no taxon"

    columns = np.flatnonzero(chosen)
    shares = study.counts[:, columns].multiply((study.amounts.get("load", 1) / study.reads)[:, None]).tocsc()
    lowest, highest = (np.ravel(extreme(axis=0).toarray()) for extreme in (shares.min, shares.max))
    constant = columns[highest - lowest <= 1e-12 * highest]
    if len(constant) == len(columns):
        raise ValueError(
            f"Nothing can be tested: {name_some(study.feature_ids[columns])} is constant, with the same share of every "
            "sample analysed. Give a table, or name features, whose counts vary."
        )
    chosen[constant], reasons[constant] = False, "constant: the same share of every sample"

    reads = study.counts @ chosen.astype(np.int64)
    tested = FeaturesTested(int(chosen.sum()), len(chosen), least, float(reads.sum() / study.reads.sum()))
    facts: list[Fact] = [tested]
    facts += [ConstantFeatures(tuple(study.feature_ids[constant]))] if len(constant) else []
    facts += [FewFeatures(len(chosen))] if len(chosen) < constants.FEW_FEATURES else []
    if named is None and study.groups is not None:
        by_group = pd.Series(reads / study.reads).groupby(study.groups).mean()
        if len(low := by_group[by_group < constants.MUCH_LESS * by_group.max()]):
            facts.append(LittleTested(tuple(low.index), float(low.min())))
    return Selection(np.flatnonzero(chosen), tested, pd.Series(reasons, study.feature_ids, object)[~chosen], facts)


def _least_prevalence(study: Study, min_prevalence: float | None) -> float:
    """Return the minimum prevalence as applied: a feature in a single sample can show nothing.

    The default reaches a feature that only half of the smallest group has. It uses the groups' sizes alone, which
    permutations keep.
    """
    n_samples = study.counts.shape[0]
    if min_prevalence is None:
        smallest = n_samples if study.groups is None else np.unique(study.groups, return_counts=True)[1].min()
        min_prevalence = float(np.clip(smallest / 2 / n_samples, *constants.DEFAULT_PREVALENCES))
    return float(max(min_prevalence, constants.FEWEST_DETECTIONS / n_samples))


def _named(study: Study, named: Sequence[str]) -> np.ndarray:
    if not len(named):
        raise ValueError(
            "The list of features is empty. Name at least one, or leave it out to test all prevalent ones."
        )
    return study.find_features(named)
