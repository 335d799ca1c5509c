"""The cautions that come with a cleaned table."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from q2_dbotu.common.facts import Caution
from q2_dbotu.common.messages import name_some
from q2_dbotu.contaminants.blanks import UNCONFIRMED
from q2_dbotu.contaminants.constants import Constants
from q2_dbotu.contaminants.evidence import EMPTY, LIKE_BLANKS, SUSPECT, Settings


@dataclass(frozen=True)
class UnnamedBlanks(Caution):
    ids: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"The metadata suggests that these are blanks, but they were cleaned as samples: {name_some(self.ids)}. "
            "If they are blanks, name them with `blank_column` and `blank_values`."
        )


@dataclass(frozen=True)
class NotInMetadata(Caution):
    ids: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"The metadata lacks {len(self.ids):,} of the table's samples: {name_some(self.ids)}. They were cleaned as "
            "samples. If any is a blank, add it to the metadata."
        )


@dataclass(frozen=True)
class NoRun(Caution):
    ids: tuple[str, ...]

    def sentence(self) -> str:
        return f"These have no run, and were taken as one run of their own: {name_some(self.ids)}."


@dataclass(frozen=True)
class ConcentrationUnused(Caution):
    def sentence(self) -> str:
        return (
            "The concentrations were not used. Without blanks that have reads, a reagent can't be told from an "
            "organism that lives where there is little DNA. Only cross-talk was removed."
        )


@dataclass(frozen=True)
class BlanksUnconfirmed(Caution):
    runs: tuple[str, ...]
    has_concentration: bool

    def sentence(self) -> str:
        where = f" of {name_some(self.runs)}" if self.runs else ""
        more = "" if self.has_concentration else ", or each sample's DNA concentration, given as `concentration`,"
        return (
            f"The blanks{where} could not be told from real organisms that got into them, so reagents may remain. Of "
            f"their features, only those at least {Constants.safe_enrichment:g} times as common there as in the "
            f"samples were removed. More blanks from the same extraction{more} could settle it."
        )


@dataclass(frozen=True)
class BlanksBorrowed(Caution):
    runs: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"These runs have no blank with reads, and were judged by the other runs' blanks: {name_some(self.runs)}. "
            "Contaminants that only they had remain."
        )


@dataclass(frozen=True)
class MostlyReagent(Caution):
    ids: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"Most reads were reagent in {len(self.ids):,} of the samples: {name_some(self.ids)}. What is left of them "
            "may be reagent too, so consider leaving them out."
        )


@dataclass(frozen=True)
class LikeBlanks(Caution):
    ids: tuple[str, ...]
    has_concentration: bool

    def sentence(self) -> str:
        remedy = "" if self.has_concentration else " DNA concentrations, given as `concentration`, would settle it."
        return (
            f"No reagent was removed from {len(self.ids):,} of the samples, which look like the blanks: "
            f"{name_some(self.ids)}. If they had plenty of DNA, they leaked into the blanks. If not, they are mostly "
            f"reagent, and should be left out.{remedy}"
        )


@dataclass(frozen=True)
class Suspects(Caution):
    n_features: int

    def sentence(self) -> str:
        return (
            f"Of the features kept, {self.n_features:,} may be reagent too, and the evidence calls them suspect. If "
            "your groups differ in biomass, such features will seem to differ between them."
        )


@dataclass(frozen=True)
class RateAtLimit(Caution):
    def sentence(self) -> str:
        return (
            f"Cross-talk reached {Constants.most_rate:.0%} of the reads, which is the most that is removed. Some may "
            "remain."
        )


def cautions_about(features: pd.DataFrame, samples: pd.DataFrame, settings: Settings) -> Iterator[Caution]:
    real = samples[(samples["role"] == "sample") & (samples["input-reads"] > 0)]
    blanks = samples[(samples["role"] == "blank") & (samples["resembles"] != EMPTY)]
    if blanks.empty and settings.concentration is not None:
        yield ConcentrationUnused()
    if len(blanks):
        doubted = tuple(real.loc[real["blank-support"] == UNCONFIRMED, "run"].unique())
        if doubted:
            runs = doubted if len(doubted) < real["run"].nunique() else ()
            yield BlanksUnconfirmed(runs, settings.concentration is not None)
        if without := tuple(run for run in real.loc[~real["run"].isin(blanks["run"]), "run"].unique() if run):
            yield BlanksBorrowed(without)
    if alike := tuple(real.index[real["resembles"] == LIKE_BLANKS]):
        yield LikeBlanks(alike, settings.concentration is not None)
    if n_suspects := int((features["verdict"] == SUSPECT).sum()):
        yield Suspects(n_suspects)
    if len(swamped := mostly_reagent(samples)):
        yield MostlyReagent(tuple(swamped))
    if (real["cross-talk-rate"] >= Constants.most_rate).any():
        yield RateAtLimit()


def mostly_reagent(samples: pd.DataFrame) -> pd.Index:
    return samples.index[(samples["role"] == "sample") & (samples["reagent-share"] > 0.5)]
