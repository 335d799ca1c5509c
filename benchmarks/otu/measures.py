"""Measures of how right a set of OTUs is. `otus` is a Series from each feature's ID to its OTU's."""

from collections.abc import Mapping
from pathlib import Path

import biom
import numpy as np
import pandas as pd
import scipy.sparse
import skbio

from benchmarks.common import load_tsv
from q2_dbotu.counts import checked_counts, feature_ids, sample_ids
from q2_dbotu.otu import merge_table
from q2_dbotu.taxonomy import named_genus

_COMPLEMENT = str.maketrans("ACGT", "TGCA")


def load_sequences(path: Path) -> dict[str, str]:
    return {record.metadata["id"]: str(record) for record in skbio.read(str(path), format="fasta")}


def merges_without_shared_sample(table: biom.Table, otus: pd.Series) -> pd.DataFrame:
    """List the features of 5 or more reads that share no sample with their OTU as it stood when they joined."""
    counts, ids = checked_counts(table), feature_ids(table)
    reads = np.asarray(counts.sum(axis=1)).ravel()
    samples_of: dict[str, set[int]] = {}
    reads_of: dict[str, int] = {}
    found = []
    for row in sorted(np.flatnonzero(reads >= 5), key=lambda row: (-reads[row], ids[row])):
        otu, samples = otus[ids[row]], set(counts.indices[counts.indptr[row] : counts.indptr[row + 1]])
        if otu in samples_of and samples.isdisjoint(samples_of[otu]):
            found.append((ids[row], reads[row], len(samples), reads_of[otu], len(samples_of[otu])))
        samples_of.setdefault(otu, set()).update(samples)
        reads_of[otu] = reads_of.get(otu, 0) + reads[row]
    return pd.DataFrame(found, columns=["feature", "reads", "samples", "otu-reads", "otu-samples"]).set_index("feature")


def merges_across_genera(study: Path, otus: pd.Series) -> int:
    genus = load_tsv(study / "taxonomy.tsv")["Taxon"].map(named_genus)
    own, representatives = genus.reindex(otus.index).to_numpy(), genus.reindex(otus).to_numpy()
    return int((pd.notna(own) & pd.notna(representatives) & (own != representatives)).sum())


def true_features(study: Path, sequences: Mapping[str, str]) -> set[str]:
    """Return the features that are part of a mock community's reference sequences, on either strand."""
    references = "|".join(load_sequences(study / "truth.fasta").values()).upper()
    both_strands = f"{references}|{references.translate(_COMPLEMENT)[::-1]}"
    return {id_ for id_, sequence in sequences.items() if sequence in both_strands}


def mock_outcome(table: biom.Table, otus: pd.Series, true: set[str], samples: list[str]) -> tuple[int, int, int]:
    """Return the true features in the mock samples, those of them kept as OTUs, and the spurious OTUs."""
    in_mock = checked_counts(table)[:, np.isin(sample_ids(table), samples)].getnnz(axis=1) > 0
    present = otus.reindex(feature_ids(table))[in_mock]
    real = present[present.index.isin(true)]
    return len(real), int((real == real.index).sum()), len(set(present) - true)


def simulated_mistakes(table: biom.Table, otus: pd.Series, strain_of: Mapping[str, str]) -> tuple[int, int]:
    """Return the strains of 10 or more correct reads that were merged away, and the OTUs that are no strain."""
    reads = pd.Series(table.sum("observation"), feature_ids(table))
    strains = reads[reads.index.isin(set(strain_of.values()))]
    kept = set(otus)
    return len(set(strains.index[strains >= 10]) - kept), len(kept - set(strains.index))


def richness_r_squared(study: Path, table: biom.Table, otus: pd.Series) -> float:
    """Return the R² of OTUs per site against the species surveyed there."""
    merged: scipy.sparse.csr_matrix = merge_table(table, otus.to_frame("otu-id")).matrix_data
    surveyed = load_tsv(study / "truth.tsv")["plant_richness"].astype(float).reindex(sample_ids(table))
    return float(np.corrcoef(merged.getnnz(axis=0), surveyed)[0, 1] ** 2)
