"""Measures of how right a set of OTUs is. `otus` maps each feature to its OTU, or to NaN if it was dropped."""

from collections.abc import Mapping
from pathlib import Path

import biom
import numpy as np
import pandas as pd
from rapidfuzz.distance import Levenshtein, Postfix, Prefix

from benchmarks.common import load_tsv
from q2_dbotu.sequences.packed import reverse_complement
from q2_dbotu.study.lineages import read_lineages
from q2_dbotu.study.table import checked_counts, feature_ids, sample_ids


def load_sequences(path: Path) -> dict[str, str]:
    records = (record.partition("\n") for record in path.read_text().split(">")[1:])
    return {header.split()[0]: "".join(lines.split()).upper() for header, _, lines in records}


def merges_without_shared_sample(table: biom.Table, otus: pd.Series) -> pd.DataFrame:
    """List the features of 5 or more reads that share no sample with their OTU as it stood when they joined."""
    counts, ids = checked_counts(table), feature_ids(table)
    reads = np.asarray(counts.sum(axis=1)).ravel()
    samples_of: dict[str, set[int]] = {}
    reads_of: dict[str, int] = {}
    found = []
    for row in sorted(np.flatnonzero(reads >= 5), key=lambda row: (-reads[row], ids[row])):
        otu, samples = otus[ids[row]], set(counts.indices[counts.indptr[row] : counts.indptr[row + 1]])
        if pd.isna(otu):
            continue
        if otu in samples_of and samples.isdisjoint(samples_of[otu]):
            found.append((ids[row], reads[row], len(samples), reads_of[otu], len(samples_of[otu])))
        samples_of.setdefault(otu, set()).update(samples)
        reads_of[otu] = reads_of.get(otu, 0) + reads[row]
    return pd.DataFrame(found, columns=["feature", "reads", "samples", "otu-reads", "otu-samples"]).set_index("feature")


def merges_across_genera(study: Path, otus: pd.Series) -> int:
    genus = load_tsv(study / "taxonomy.tsv")["Taxon"].dropna().map(_genus)
    own, representatives = genus.reindex(otus.index).to_numpy(), genus.reindex(otus).to_numpy()
    return int((pd.notna(own) & pd.notna(representatives) & (own != representatives)).sum())


def _genus(taxon: str) -> str | None:
    return read_lineages([taxon])[taxon].name_at("g") or None


class Mock:
    """A community of known sequences. Only features with reads in its samples count."""

    def __init__(self, folder: Path, table: biom.Table, sequences: Mapping[str, str]) -> None:
        listed = folder / "mock-samples.txt"
        samples = listed.read_text().split() if listed.exists() else sample_ids(table)
        reads = pd.Series(table.filter(samples, inplace=False).sum("observation"), feature_ids(table))
        self.present = reads.index[reads > 0][np.argsort(-reads[reads > 0].to_numpy(), kind="stable")]
        genes = {f"{gene} {reverse_complement(gene)}" for gene in load_sequences(folder / "truth.fasta").values()}
        self._sequences, self._genes = sequences, " ".join(genes)
        self.true, claimed = [], set()
        for feature in filter(self.is_known, self.present):
            matches = {gene for gene in genes if sequences[feature] in gene}
            if claimed.isdisjoint(matches):  # a further window on a gene is a twin
                self.true.append(feature)
                claimed |= matches

    def is_known(self, feature: str) -> bool:
        return self._sequences[feature] in self._genes

    def is_artefact(self, feature: str) -> bool:
        """Tell whether an unknown feature is within 10% of a true one, or a splice of two. Others are contaminants."""
        own, true = self._sequences[feature], [self._sequences[each] for each in self.true]
        ends = (max(end.similarity(own, each) for each in true) for end in (Prefix, Postfix))
        is_near = any(Levenshtein.distance(own, each) <= len(each) / 10 for each in true)
        return not self.is_known(feature) and (is_near or sum(ends) >= len(own))

    def outcome(self, otus: pd.Series) -> np.ndarray:
        """Return the true features kept as OTUs, the twins left and the artefacts left."""
        left = set(otus[self.present].dropna())
        twins = filter(self.is_known, left.intersection(self.present).difference(self.true))
        return np.array([otus[self.true].eq(self.true).sum(), len(list(twins)), sum(map(self.is_artefact, left))])


def simulated_mistakes(table: biom.Table, otus: pd.Series, strain_of: Mapping[str, str]) -> tuple[int, int, int]:
    """Return the strains merged away, with 10 or more correct reads and with fewer, and the OTUs that are no strain."""
    reads = pd.Series(table.sum("observation"), feature_ids(table))
    strains = reads[reads.index.isin(set(strain_of.values()))]
    kept = set(otus.dropna())
    lost = strains[~strains.index.isin(kept)]
    return lost.ge(10).sum(), lost.lt(10).sum(), len(kept - set(strains.index))


def richness_r_squared(study: Path, table: biom.Table, otus: pd.Series) -> float:
    """Return the R² of OTUs per site against the species surveyed there."""
    merged = table.to_dataframe(dense=True).groupby(otus).sum()
    surveyed = load_tsv(study / "truth.tsv")["plant_richness"].astype(float).reindex(sample_ids(table))
    return float(np.corrcoef(merged.gt(0).sum(), surveyed)[0, 1] ** 2)
