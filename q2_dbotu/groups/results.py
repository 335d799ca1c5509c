"""The result of comparing features."""

from dataclasses import dataclass, field

import pandas as pd

from q2_dbotu.common.results import LatentModelResults
from q2_dbotu.study.summary import DesignSummary


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupComparison(LatentModelResults):
    """Tests of each feature, and of the whole community. `LatentModelResults` describes the other attributes.

    Attributes
    ----------
    hypotheses
        A row for each comparison and feature. The reference page on comparing groups lists its columns.
    data
        The tested features' reads, the metadata used, and each sample's total reads.
    ordination
        Each sample's place on ``axis-1`` and ``axis-2``: the principal components of the log abundances as tested.
        `fit` has their shares of the variation, as ``axis-1-share`` and ``axis-2-share``.
    spreads
        For each pair of groups, the ``ratio`` of the distances between the samples of ``level`` to those of
        ``reference``, its 95% interval from ``lower`` to ``upper``, and ``p-bonferroni``. It is empty if none applies.
    design
        The subjects and samples of each group, and how each column was taken. It is None if that wasn't recorded.
    """

    ordination: pd.DataFrame = field(default_factory=pd.DataFrame)
    spreads: pd.DataFrame = field(default_factory=pd.DataFrame)
    design: DesignSummary | None = None
