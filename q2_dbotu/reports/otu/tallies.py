"""What a membership does to a table, counted by feature, by OTU and by sample."""

from dataclasses import dataclass, replace

import biom
import numpy as np
import pandas as pd
import scipy.sparse

from q2_dbotu.otu.membership import order_by_id, order_by_reads
from q2_dbotu.study.lineages import read_lineages
from q2_dbotu.study.table import checked_counts, feature_ids, sample_ids
from q2_dbotu.study.taxonomy import conflicting_rank, feature_labels, taxa_of

NO_ROW = -1
_MEASURES = ["compared-with", "distance", "p-value", "divergence"]
_MODEL_COLUMNS = ["artefact-score", "edits", "second-parent", "breakpoint", "length", "primer-bases", "reversed"]
FEW_READS = 5  # with fewer, a true error may well miss its parent's samples


@dataclass(frozen=True)
class Tallies:
    """Features run from most to fewest reads, in `features` and in the arrays alike; OTUs too."""

    features: pd.DataFrame
    otus: pd.DataFrame
    samples: pd.DataFrame
    counts: scipy.sparse.csr_matrix
    otu_row: np.ndarray  # the row of each feature's representative
    partner_row: np.ndarray  # the row of the feature that it joined or was kept apart from, or NO_ROW
    second_row: np.ndarray  # of a chimera's second parent, or NO_ROW

    @property
    def is_merged(self) -> np.ndarray:
        return self.otu_row != np.arange(len(self.otu_row))

    @property
    def is_edited(self) -> np.ndarray:
        return self.features["reason"].eq("edited").to_numpy()

    @property
    def is_across(self) -> np.ndarray:
        """Whether each feature but a chimera was merged across two lineages, at the genus or above."""
        return self.features["across-genera"].to_numpy()

    @property
    def is_unshared(self) -> np.ndarray:
        """Whether each feature but a twin or a very rare one was merged into an OTU with which it shared no sample."""
        never_together = self.features["shared-samples"].fillna(0).eq(0) & self.features["reads"].ge(FEW_READS)
        return self.is_merged & (never_together & self.features["reason"].ne("twin")).to_numpy(dtype=bool)


def tally(table: biom.Table, membership: pd.DataFrame, taxonomy: pd.Series | None) -> Tallies:
    counts = checked_counts(table)
    ids, reads = feature_ids(table), _sums(counts, axis=1)
    order = order_by_reads(reads, order_by_id(ids))
    counts, reads, index = counts[order], reads[order], pd.Index(ids, name="feature-id")[order]
    membership = membership.reindex(index)
    decisions = membership.reindex(columns=["otu-id", "reason", *_MEASURES, *_MODEL_COLUMNS])
    otu_row, compared_row, second_row = (
        index.get_indexer(decisions[column].astype(object)) for column in ("otu-id", "compared-with", "second-parent")
    )
    is_merged = otu_row != np.arange(len(index))
    is_edited = _contradict_their_tests(membership, otu_row, compared_row)
    # What was measured against another OTU says nothing of the one into which a feature was moved.
    decisions.loc[is_edited, [*_MEASURES, "edits", "second-parent", "breakpoint"]] = np.nan
    compared_row[is_edited] = second_row[is_edited] = NO_ROW
    decisions["reason"] = decisions["reason"].astype(object).mask(is_edited, "edited")
    partner_row = np.where(is_merged & (compared_row == NO_ROW), otu_row, compared_row)
    shared = _shared_samples(counts, otu_row, np.append(otu_row, NO_ROW)[partner_row])
    taxa = taxa_of(index.tolist(), taxonomy)
    ranks = _conflicting_ranks(taxa, otu_row)
    features = decisions.assign(
        **{
            "reads": reads,
            "samples": counts.getnnz(axis=1),
            "shared-samples": pd.arrays.IntegerArray(shared, partner_row == NO_ROW),
            "abundance-ratio": _abundance_ratios(reads, otu_row, is_merged),
            "across-genera": pd.notna(ranks) & decisions["reason"].ne("chimera"),
            "conflicting-rank": ranks,
            "taxon": taxa,
        }
    )
    members = scipy.sparse.csr_matrix((np.ones_like(otu_row), (otu_row, np.arange(len(index)))), (len(index),) * 2)
    merged = members @ counts
    samples = _samples(counts, merged, is_merged).set_axis(pd.Index(sample_ids(table), name="sample-id"))
    return Tallies(features, _otus(features, merged, otu_row), samples, counts, otu_row, partner_row, second_row)


def with_labels(tallies: Tallies, listed: np.ndarray, taxonomy: pd.Series | None) -> Tallies:
    """Add a `label` to the OTUs and the listed features. The rest, which may be a million, are never shown."""
    rows = np.union1d(listed, tallies.otu_row)
    labels = np.full(len(tallies.features), "", dtype=object)
    labels[rows] = feature_labels(tallies.features.index[rows], taxonomy)
    features = tallies.features.assign(label=labels)
    return replace(tallies, features=features, otus=tallies.otus.assign(label=features["label"].iloc[rows]))


def _sums(counts: scipy.sparse.csr_matrix, axis: int) -> np.ndarray:
    return np.asarray(counts.sum(axis=axis), dtype=np.int64).ravel()


def _contradict_their_tests(membership: pd.DataFrame, otu_row: np.ndarray, compared_row: np.ndarray) -> np.ndarray:
    """Return whether each feature is not where its recorded comparison put it, which shows an edit by hand."""
    if "compared-with" not in membership:
        return np.zeros(len(membership), dtype=bool)
    numbers = membership.reindex(columns=["p-value", "pval-crit", "divergence", "jsd-crit", "artefact-score"])
    p_value, pval_crit, divergence, jsd_crit, score = numbers.to_numpy(float).T
    is_model, is_merged = ~np.isnan(score), otu_row != np.arange(len(otu_row))
    margin = np.where(np.isnan(p_value), jsd_crit - divergence, p_value - pval_crit)
    margin[(pval_crit == 0) & (compared_row != NO_ROW)] = 1  # the test was off
    # Under the error model, the feature that one joined may itself have joined another.
    joined = np.where(is_model, np.append(otu_row, NO_ROW)[compared_row], compared_row)
    is_kept_chimera = membership.reindex(columns=["reason"])["reason"].eq("chimera").to_numpy()
    return np.where(is_merged, (joined != otu_row) | (margin < 0), (margin > 0) & ~(score <= 0.5) & ~is_kept_chimera)


def _shared_samples(counts: scipy.sparse.csr_matrix, otu_row: np.ndarray, partner_row: np.ndarray) -> np.ndarray:
    """Count each feature's samples that held its partner OTU as the test saw it, with the members so far."""
    # Cell by cell: a copy of the partner's row for each of its members would be nearly dense.
    cells = counts.tocoo()
    rows, n_samples = cells.row, counts.shape[1]
    turns = np.where(otu_row[rows] == rows, NO_ROW, rows)  # a representative is there before any member
    first_turns = pd.Series(turns).groupby(otu_row[rows] * n_samples + cells.col).min()
    is_shared = first_turns.reindex(partner_row[rows] * n_samples + cells.col).to_numpy() < rows
    return np.bincount(rows[is_shared], minlength=len(partner_row))


def _abundance_ratios(reads: np.ndarray, otu_row: np.ndarray, is_merged: np.ndarray) -> np.ndarray:
    """Return how many times more reads its OTU held when each merged feature was tested, members so far included."""
    moved = reads * is_merged
    held = reads[otu_row] + pd.Series(moved).groupby(otu_row).cumsum().to_numpy() - moved
    return np.divide(held, moved, out=np.full(len(reads), np.nan), where=moved > 0).round(2)


def _conflicting_ranks(taxa: list[str], otu_row: np.ndarray) -> np.ndarray:
    """Return the highest rank at which each feature's lineage differs from its OTU's, or None."""
    codes, names = pd.factorize(np.array(taxa, dtype=object))
    pair_of, pairs = pd.factorize(codes * len(names) + codes[otu_row])
    lineages = read_lineages(names)
    read = [lineages[name] for name in names]
    ranks = [conflicting_rank(read[own], read[otu]) for own, otu in zip(*np.divmod(pairs, len(names)), strict=True)]
    return np.array(ranks, dtype=object)[pair_of]


def _otus(features: pd.DataFrame, merged: scipy.sparse.csr_matrix, otu_row: np.ndarray) -> pd.DataFrame:
    rows = np.unique(otu_row)
    otus = pd.DataFrame(
        {
            "features": np.bincount(otu_row)[rows],
            "reads": _sums(merged, axis=1)[rows],
            "merges-across-genera": np.bincount(otu_row, features["across-genera"])[rows].astype(int),
            "samples": merged.getnnz(axis=1)[rows],
        },
        features.index[rows].rename("otu-id"),
    )
    return otus.join(features[["reason", "taxon"]]).sort_values("reads", ascending=False, kind="stable")


def _samples(counts: scipy.sparse.csr_matrix, merged: scipy.sparse.csr_matrix, is_merged: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "features-before": counts.getnnz(axis=0),
            "otus-after": merged.getnnz(axis=0),
            "reads-before": _sums(counts, axis=0),
            "reads-after": _sums(merged, axis=0),
            "reads-merged": counts.T @ is_merged.astype(np.int64),
        }
    )
