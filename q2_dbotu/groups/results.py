"""The result of comparing features."""

from dataclasses import dataclass

from q2_dbotu.common.results import LatentModelResults


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupComparison(LatentModelResults):
    """Tests of each feature, and of the whole community. `LatentModelResults` describes the other attributes.

    Attributes
    ----------
    hypotheses
        A row for each comparison and feature. The reference page on comparing groups lists its columns.
    data
        The tested features' reads, the metadata used, and each sample's total reads.
    """
