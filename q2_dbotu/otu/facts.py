"""What a membership has to say of the table that it was made from."""

from dataclasses import dataclass

import pandas as pd

from q2_dbotu.common.facts import Caution, Fact
from q2_dbotu.otu.membership import reversed_features

_MANY_WINDOWS = 0.05  # of the OTUs


@dataclass(frozen=True)
class MixedStrands(Caution):
    otus: int

    def sentence(self) -> str:
        return (
            f"The table mixes the two strands. The sequences of {self.otus:,} of the OTUs were reverse-complemented, "
            "under their own IDs, to lie on the strand that most reads have."
        )


@dataclass(frozen=True)
class MixedRegions(Caution):
    otus: int

    def sentence(self) -> str:
        return (
            f"The table seems to mix two regions of a gene: {self.otus:,} OTUs overlap others exactly at one end, but "
            "can't be paired one to one. An organism may be counted twice. Trim all reads to the region they share."
        )


@dataclass(frozen=True)
class PrimersLeft(Caution):
    features: int

    def sentence(self) -> str:
        return (
            f"{self.features:,} of the sequences still carry a primer. Differences within primers were ignored, but "
            "the OTUs' sequences keep theirs. Cut the primers before you classify the sequences or build a tree."
        )


def facts_of(membership: pd.DataFrame) -> list[Fact]:
    is_otu = membership["otu-id"] == membership.index
    facts: list[Fact] = []
    if n_reversed := int((reversed_features(membership) & is_otu).sum()):
        facts.append(MixedStrands(n_reversed))
    if "primer-bases" in membership and (n_primed := int((membership["primer-bases"] > 0).sum())):
        facts.append(PrimersLeft(n_primed))
    if "overlaps-with" in membership:
        n_windows = int(membership["overlaps-with"][is_otu].notna().sum())
        if n_windows > _MANY_WINDOWS * is_otu.sum():
            facts.append(MixedRegions(n_windows))
    return facts
