"""From a table and its sequences to each feature's OTU."""

from collections.abc import Mapping

import biom
import numpy as np
import pandas as pd

from q2_dbotu import __version__
from q2_dbotu.counts import checked_counts, feature_ids, sample_ids
from q2_dbotu.otu.membership import ID_HEADER, REASONS, order_by_id
from q2_dbotu.otu.sequences import pack_sequences
from q2_dbotu.otu.settings import Settings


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
) -> pd.DataFrame:
    """Assign each feature to an OTU by its sequence, its abundance and its distribution across samples.

    Parameters
    ----------
    table
        Read counts, features × samples.
    sequences
        The unaligned sequence of each feature, by ID. Others are ignored.
    gen_crit
        A feature may join an OTU whose representative is less than this distance away.
    abund_crit
        It may join an OTU that has more than this many times its reads.
    pval_crit
        It joins the nearest such OTU whose test gives a p-value above this. 0 switches any test off.
    test
        "calibrated" (this plugin's own), "dbotu3" (the published method), "chi-squared" or "jsd".
    jsd_crit
        Under "jsd", it joins where the Jensen-Shannon divergence, in bits, is below this.
    random_seed
        Seeds the simulated p-values of "chi-squared". The other tests draw no random numbers.
    n_threads
        Threads that search for neighbours; 0 uses every core. The result doesn't depend on it.

    Returns
    -------
    pandas.DataFrame
        One row per feature, in the table's order: its `otu-id`; the `reason` for it; the OTU that it was
        `compared-with` (the one joined, or else the nearest one tested), with their `distance` and `p-value`
        (`divergence` under "jsd"); and the `test` and other settings.

    Raises
    ------
    ValueError
        If a setting is out of range, the table doesn't hold counts, or a feature lacks a usable sequence.
    """
    settings = Settings(gen_crit, abund_crit, pval_crit, test, jsd_crit, random_seed, n_threads)
    # A fixed order of samples makes sums and simulated tables the same, to the last bit, for any order given.
    counts = checked_counts(table)[:, order_by_id(sample_ids(table))].sorted_indices()
    ids = feature_ids(table)
    packed = pack_sequences(ids, sequences)

    from q2_dbotu.otu.caller import call  # numba is slow to import, and only this needs it

    decisions = call(counts, packed, order_by_id(ids), settings)
    names = np.array([*ids, np.nan], dtype=object)  # row -1 is no OTU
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
            "gen-crit": float(gen_crit),
            "abund-crit": float(abund_crit),
            "pval-crit": float(pval_crit),
            "jsd-crit": float(jsd_crit) if is_jsd else np.nan,
            "random-seed": float(random_seed) if test == "chi-squared" else np.nan,
            "version": __version__,
        },
        index=pd.Index(names[:-1], name=ID_HEADER),
    )
