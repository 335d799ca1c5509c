"""`FeatureData[OTUMembership]`: its format, validation and views."""

import pandas as pd
from q2_types.feature_data import FeatureData
from qiime2.plugin import Plugin, SemanticType, model

from q2_dbotu.common.messages import name_some
from q2_dbotu.otu.decisions import REASONS
from q2_dbotu.otu.membership import ID_HEADER, check_otus, reversed_features
from q2_dbotu.plugin.formats import TableFormat, register_views
from q2_dbotu.plugin.tsv import read_tsv

OTUMembership = SemanticType("OTUMembership", variant_of=FeatureData.field["type"])

_COLUMNS = ("otu-id", "distance", "p-value", "reason", "test")
_FRACTIONS = ("p-value", "divergence", "distance", "gen-crit", "pval-crit", "jsd-crit", "artefact-score")
_FEATURES = ("compared-with", "second-parent", "overlaps-with")
_NUMBERS = (*_FRACTIONS, "edits", "breakpoint", "length", "primer-bases", "abund-crit", "random-seed")


class OTUMembershipFormat(TableFormat):
    """One row per feature; docs/reference/otus.md lists the columns."""

    id_header = ID_HEADER
    metadata_prefix = "otu"
    distinctive_columns = ("otu-id", *_FEATURES, "artefact-score", "gen-crit", "abund-crit", "pval-crit", "jsd-crit")

    def read(self) -> pd.DataFrame:
        membership = read_tsv(self.path, _NUMBERS, ID_HEADER)
        if "reason" in membership:  # typed by hand in an edited file
            typed = membership["reason"]
            membership["reason"] = typed.map({reason: reason.strip().lower() for reason in typed.unique()})
        _check(membership)
        for column in membership.columns.intersection(_FEATURES):
            membership[column] = membership[column].mask(membership[column] == "")
        if "reversed" in membership:
            membership["reversed"] = reversed_features(membership)
        return membership


OTUMembershipDirectoryFormat = model.SingleFileDirectoryFormat(
    "OTUMembershipDirectoryFormat", "membership.tsv", OTUMembershipFormat
)


def register_artifacts(plugin: Plugin) -> None:
    plugin.register_semantic_types(OTUMembership)
    plugin.register_formats(OTUMembershipFormat, OTUMembershipDirectoryFormat)
    plugin.register_artifact_class(
        FeatureData[OTUMembership],
        OTUMembershipDirectoryFormat,
        description="The OTU that each feature belongs to, the reason for it, and the settings used.",
    )
    register_views(plugin, OTUMembershipFormat)


def _check(membership: pd.DataFrame) -> None:
    header = [membership.index.name, *membership.columns]
    if header[0] != ID_HEADER or not set(_COLUMNS) <= set(header):
        raise ValueError(
            f"The first line holds {name_some(header)}. It must be a header, separated by tabs, that has the columns "
            f"{ID_HEADER!r}, {name_some(_COLUMNS)}."
        )
    if membership.empty or (membership.index == "").any():
        raise ValueError("The membership has no features, or a row without a feature ID. Give each row its ID.")
    check_otus(membership)
    reasons = membership["reason"]
    if not reasons.isin(REASONS).all():
        unknown = reasons[~reasons.isin(REASONS)]
        raise ValueError(
            f"The reasons {name_some(unknown.unique())} of {name_some(unknown.index)} are unknown. "
            f"Use one of {name_some(REASONS)}."
        )
    is_merged = membership["otu-id"] != membership.index
    is_inconsistent = (reasons.isin(("merged", "twin")) != is_merged) & (reasons != "chimera")
    if is_inconsistent.any():
        raise ValueError(
            f"The reasons of {name_some(membership.index[is_inconsistent])} contradict their OTUs. "
            "Write 'merged' or 'twin' for a feature that is in another's OTU, and only for those."
        )
    for column in membership.columns.intersection(_FRACTIONS):
        outside = membership[column][(membership[column] < 0) | (membership[column] > 1)]
        if len(outside):
            raise ValueError(
                f"Column {column!r} has {name_some(outside)} for {name_some(outside.index)}. "
                "Give numbers from 0 to 1, or leave the cells empty."
            )
