"""Features added up into the taxa of one rank."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from q2_dbotu.groups.facts import Collapsed, NotInTaxonomy
from q2_dbotu.groups.samples import Study
from q2_dbotu.stats.subjects import summing_matrix
from q2_dbotu.study.taxonomy import taxa_of

LEVELS = ("phylum", "class", "order", "family", "genus", "species")


def collapsed(study: Study, taxonomy: pd.Series, level: str) -> Study:
    """Return the study with a feature for each lineage down to `level`, named as `qiime taxa collapse` names it."""
    taxa = taxa_of(study.feature_ids, taxonomy)
    if not any(taxa):
        raise ValueError(
            f"The taxonomy has none of the table's features, such as {study.feature_ids[0]!r}. Give the taxonomy of "
            "this table or, if the table is collapsed already, no `level`."
        )
    lineages = {
        taxon: [name.strip() for name in (taxon or "Unassigned").rstrip("; ").split(";")] for taxon in set(taxa)
    }
    depth = _depth(list(lineages.values()), level)
    names = np.array([";".join([*lineages[taxon], *["__"] * depth][:depth]) for taxon in taxa], dtype=object)
    counts = (study.counts @ summing_matrix(names).T.astype(np.int64)).tocsr()
    facts = [*study.facts, Collapsed(level, len(names), counts.shape[1])]
    facts += [NotInTaxonomy(taxa.count(""), len(taxa), True)] if "" in taxa else []
    return replace(study, counts=counts, feature_ids=np.unique(names), facts=facts)


def _depth(lineages: list[list[str]], level: str) -> int:
    """Return how many names reach the rank: by its prefix, such as g__, or else with a domain and the usual ranks."""
    places = Counter(
        place for names in lineages for place, name in enumerate(names, 1) if name.startswith(f"{level[0]}__")
    )
    if places:
        return places.most_common(1)[0][0]
    longest = max(lineages, key=len)
    has_prefixes = any(name[1:3] == "__" for name in longest)
    if has_prefixes or len(longest) < LEVELS.index(level) + 2:
        raise ValueError(
            f"The taxonomy names no {level}: its longest lineage is {'; '.join(longest)!r}. Choose another `level`."
        )
    return LEVELS.index(level) + 2
