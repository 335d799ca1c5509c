"""The semantic type LatentModelResults, its format, and its views."""

import numpy as np
import pandas as pd
import qiime2
from qiime2.plugin import Plugin, SemanticType, model

from q2_dbotu import latent
from q2_dbotu.plugin.formats import DbOTUFileFormat, FolderFormat
from q2_dbotu.plugin.results.files import file_name
from q2_dbotu.plugin.results.storage import KINDS, read_results, write_results
from q2_dbotu.plugin.tsv import as_metadata
from q2_dbotu.stats.max_test import ALPHA

LatentModelResults = SemanticType("LatentModelResults")

_PER_COMPARISON = ["differs", "p-adjusted", "estimate", "lower", "upper", "detected-in"]
_OF_STRONGEST = [
    *("taxon", "comparison", *_PER_COMPARISON),
    *("effect", "effect-estimate", "effect-lower", "effect-upper"),
    *("evidence", "presence-estimate", "presence-lower", "presence-upper"),
    *("se", "df", "statistic", "p-value", "p-bonferroni", "p-max", "p-resampled", "q-value"),
    *("prevalence-level", "prevalence-reference", "share-level", "share-reference"),
]


class LatentModelResultsDirectoryFormat(FolderFormat):
    tables = model.FileCollection(r".+\.tsv", format=DbOTUFileFormat)

    @tables.set_path_maker
    def table_path(self, name: str) -> str:
        return file_name(name)

    def read(self) -> latent.LatentModelResults:
        return read_results(self.path)


def register(plugin: Plugin) -> None:
    plugin.register_formats(LatentModelResultsDirectoryFormat)
    plugin.register_semantic_types(LatentModelResults)
    plugin.register_artifact_class(
        LatentModelResults,
        LatentModelResultsDirectoryFormat,
        description="A group comparison or latent variable model: its tests, data, choices and exclusions.",
    )
    for transformer in (_to_results, _to_frame, _to_metadata):
        plugin.register_transformer(transformer)
    for kind in KINDS.values():  # QIIME 2 finds a transformer by the exact class

        @plugin.register_transformer
        def from_results(results: kind) -> LatentModelResultsDirectoryFormat:  # type: ignore[valid-type]
            folder = LatentModelResultsDirectoryFormat()
            write_results(results, folder.path)
            return folder


def _to_results(folder: LatentModelResultsDirectoryFormat) -> latent.LatentModelResults:
    return folder.read()


def _to_frame(folder: LatentModelResultsDirectoryFormat) -> pd.DataFrame:
    return folder.read().hypotheses


def _to_metadata(folder: LatentModelResultsDirectoryFormat) -> qiime2.Metadata:
    """Give each tested feature its strongest comparison, and, where there are several, each one's main columns."""
    results = folder.read()
    if not isinstance(results, latent.GroupComparison):
        raise ValueError(
            "Only the results of compare-groups can be used as metadata, since only they are by feature. "
            "See those of fit-latent-model with `qiime dbotu visualize-latent-model` or `qiime tools export`."
        )
    tests = results.hypotheses.set_index("feature-id")
    tests["p-adjusted"] = tests[results.verdict_column]
    tests["differs"] = np.where(tests["p-adjusted"] <= ALPHA, "yes", "no")
    ranked = tests.iloc[np.lexsort((-tests["statistic"].abs(), tests["p-adjusted"]))]
    strongest = ranked.loc[~ranked.index.duplicated(), [name for name in _OF_STRONGEST if name in ranked]]
    comparisons = tests.groupby("comparison", sort=False)
    each = [rows[_PER_COMPARISON].add_prefix(f"{name}: ") for name, rows in comparisons if comparisons.ngroups > 1]
    frame = strongest.join(each).rename_axis("feature-id") if each else strongest
    return as_metadata(frame, "groups", ["differs", "detected-in", *(name for rows in each for name in rows)])
