"""From a table and its sequences to each feature's OTU."""

from collections.abc import Mapping, Sequence

import biom
import numpy as np
import pandas as pd
import scipy.sparse

from q2_dbotu import __version__
from q2_dbotu.otu.decisions import REASONS, Decisions, undecided
from q2_dbotu.otu.membership import ID_HEADER, order_by_id, order_by_reads
from q2_dbotu.otu.settings import Settings
from q2_dbotu.sequences.packed import PackedSequences, checked_sequences, pack_sequences
from q2_dbotu.study.table import checked_counts, feature_ids, sample_ids


def assign_otus(
    table: biom.Table,
    sequences: Mapping[str, str],
    *,
    gen_crit: float = Settings.gen_crit,
    abund_crit: float = Settings.abund_crit,
    pval_crit: float = Settings.pval_crit,
    test: str = Settings.test,
    jsd_crit: float = Settings.jsd_crit,
    random_seed: int = Settings.random_seed,
    n_threads: int = Settings.n_threads,
    chimeras: str = Settings.chimeras,
) -> pd.DataFrame:
    """Assign each feature to an OTU by its sequence, its abundance and its distribution across samples.

    Parameters
    ----------
    table
        Read counts, features × samples.
    sequences
        The unaligned sequence of each feature, by ID. Others are ignored.
    gen_crit
        An error differs from its parent, and a chimera from its two, in less than this share of its bases.
    abund_crit
        A parent has more than this many times the feature's reads. Under "error-model", as far as the table is
        all artefacts, those n reads are taken at their lower 95% limit, (√n - 0.82)², so that a rare organism can
        take in its errors.
    pval_crit
        A feature stays apart from a parent if their distributions give a p-value at or below this. With 0, the
        samples are not weighed at all. None of these three applies to copies on another strand, of another length or
        with another variant of a primer.
    test
        "error-model", or a test of distributions alone: "calibrated", "dbotu3" (the published method),
        "chi-squared" or "jsd". Those merge a feature into the nearest OTU that meets the three criteria.
    jsd_crit
        Under "jsd", it joins where the Jensen-Shannon divergence, in bits, is below this.
    random_seed
        Seeds the simulated p-values of "chi-squared". The other tests draw no random numbers.
    n_threads
        Threads that search for neighbours; 0 uses all the job's cores. The result doesn't depend on it.
    chimeras
        Under "error-model": "merge" gives a chimera's reads to the parent that gave most of it, and "keep" leaves it
        an OTU, marked.

    Returns
    -------
    pandas.DataFrame
        One row per feature, in the table's order: its `otu-id`, the `reason` for it, the feature that it was
        `compared-with`, the evidence and the settings. docs/reference/otus.md lists the columns.

    Raises
    ------
    ValueError
        If a setting is out of range, the table doesn't hold counts, or a feature lacks a usable sequence.

    Notes
    -----
    The error model's `artefact-score` is (E + C) / (E + C + O), where E, C and O are the numbers of errors, chimeras
    and organisms expected with just this feature's reads, edits and samples. Their rates are learnt from the table.

    References
    ----------
    Preheim et al. (2013), Applied and Environmental Microbiology 79: 6593. Olesen, Duvallet and Alm (2017), PLoS ONE
    12: e0176335.

    Examples
    --------
    >>> table = biom.Table(np.array([[900, 300, 0], [6, 2, 0], [0, 0, 50]]), ["a", "b", "c"], ["s1", "s2", "s3"])
    >>> gene = "ACGTTGCAAGGCTTAACCGGATCGATTGC"
    >>> assign_otus(table, {"a": gene + "A", "b": gene + "G", "c": gene + "T"})["otu-id"].tolist()
    ['a', 'a', 'c']
    """
    settings = Settings(gen_crit, abund_crit, pval_crit, test, jsd_crit, random_seed, n_threads, chimeras)
    counts, ids = checked_counts(table), feature_ids(table)
    texts = checked_sequences(ids, sequences)
    lengths = np.fromiter(map(len, texts), float, len(texts))
    # A fixed order of samples makes sums and simulated tables the same, to the last bit, for any order given.
    counts, order = counts[:, order_by_id(sample_ids(table))], order_by_id(ids)
    primers = np.full((2, len(ids)), np.nan)
    if test == "error-model":
        from q2_dbotu.otu.primers import cut_primers  # numba is slow to import, and only calling needs it

        texts, primers = cut_primers(texts, np.asarray(counts.sum(axis=1)).ravel(), order)
    decisions = decide(counts, texts, order, settings)
    decisions.breakpoints[:] += np.where(decisions.is_reversed, primers[1], primers[0])
    names = np.array([*ids, np.nan], dtype=object)  # number -1 is no feature
    is_jsd = test == "jsd"
    return pd.DataFrame(
        {
            "otu-id": names[decisions.otus],
            "distance": decisions.distances,
            "p-value": np.nan if is_jsd else decisions.scores,
            "reason": np.array(REASONS, dtype=object)[decisions.reasons],
            "test": test,
            "compared-with": names[decisions.compared_with],
            "divergence": decisions.scores if is_jsd else np.nan,
            "artefact-score": decisions.artefact_scores,
            "edits": decisions.edits,
            "second-parent": names[decisions.second_parents],
            "breakpoint": decisions.breakpoints,
            "length": lengths,
            "primer-bases": primers.sum(axis=0, dtype=float),
            "reversed": decisions.is_reversed,
            "overlaps-with": names[decisions.overlaps],
            "gen-crit": float(gen_crit),
            "abund-crit": float(abund_crit),
            "pval-crit": float(pval_crit),
            "jsd-crit": float(jsd_crit) if is_jsd else np.nan,
            "random-seed": float(random_seed) if test == "chi-squared" else np.nan,
            "version": __version__,
        },
        index=pd.Index(ids, name=ID_HEADER),
    )


def decide(counts: scipy.sparse.csr_matrix, texts: Sequence[str], order: np.ndarray, settings: Settings) -> Decisions:
    """Decide on each row of a table of whole counts, features × samples, whose sequences have been checked.

    Equally abundant rows are taken as they come in `order`, which lists them all.
    """
    reads = np.asarray(counts.sum(axis=1)).ravel()
    seen = order_by_reads(reads, order)[: np.count_nonzero(reads)]
    decisions = undecided(len(reads))
    if settings.test == "error-model":
        decisions.artefact_scores[:] = 0
    if len(seen):
        packed = pack_sequences([texts[row] for row in seen.tolist()])
        decisions.fill(seen, _call(counts[seen].sorted_indices(), packed, np.argsort(order)[seen], settings))
    return decisions


def _call(
    counts: scipy.sparse.csr_matrix, sequences: PackedSequences, id_ranks: np.ndarray, settings: Settings
) -> Decisions:
    if settings.test == "error-model":
        from q2_dbotu.otu.errors.caller import call as call_by_model

        return call_by_model(counts, sequences, settings)
    from q2_dbotu.otu.caller import call

    return call(counts, sequences, id_ranks, settings)
