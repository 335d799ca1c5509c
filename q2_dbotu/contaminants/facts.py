"""The cautions that come with a cleaned table."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from q2_dbotu.common.facts import Caution
from q2_dbotu.common.messages import name_some
from q2_dbotu.contaminants.blanks import UNCONFIRMED
from q2_dbotu.contaminants.constants import Constants
from q2_dbotu.contaminants.evidence import LIKE_BLANKS, SUSPECT, Settings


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
        return (
            f"These have no run, and were taken as one run of their own: {name_some(self.ids)}. If they were sequenced "
            "with other samples, fill in their run."
        )


@dataclass(frozen=True)
class ConcentrationUnused(Caution):
    def sentence(self) -> str:
        return (
            "The concentrations were not used, and only cross-talk was removed. Without blanks, a reagent can't be "
            "told from an organism that lives where there is little DNA. Name the blanks with `blank_column` and "
            "`blank_values`."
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
            f"No reagent was removed from samples that look like the blanks: {name_some(self.ids)}. Keep any that had "
            f"plenty of DNA, as it leaked into the blanks. Leave out the others, as they are mostly reagent.{remedy}"
        )


@dataclass(frozen=True)
class Suspects(Caution):
    n_features: int

    def sentence(self) -> str:
        return (
            f"Of the features kept, {self.n_features:,} may be reagent too, and the evidence calls them suspect. If "
            "the groups that you compare differ in biomass, add the evidence to their metadata, and give its column "
            "contaminants_reagent_share as a covariate."
        )


def cautions_about(features: pd.DataFrame, samples: pd.DataFrame, settings: Settings) -> Iterator[Caution]:
    real = samples[(samples["role"] == "sample") & (samples["input-reads"] > 0)]
    is_doubted = real["blank-support"] == UNCONFIRMED
    if settings.blank_column is None and settings.concentration is not None:
        yield ConcentrationUnused()
    if is_doubted.any():
        runs = () if is_doubted.all() else tuple(real.loc[is_doubted, "run"].unique())
        yield BlanksUnconfirmed(runs, settings.concentration is not None)
    if alike := tuple(real.index[real["resembles"] == LIKE_BLANKS]):
        yield LikeBlanks(alike, settings.concentration is not None)
    if not is_doubted.all() and (n_suspects := int((features["verdict"] == SUSPECT).sum())):
        yield Suspects(n_suspects)
    if len(swamped := mostly_reagent(samples)):
        yield MostlyReagent(tuple(swamped))


def mostly_reagent(samples: pd.DataFrame) -> pd.Index:
    return samples.index[(samples["role"] == "sample") & (samples["reagent-share"] > 0.5)]
