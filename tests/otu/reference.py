"""The OTU caller written plainly, on dense counts, with rapidfuzz and scipy. The fast one is held to it."""

import biom
import numpy as np
import pandas as pd
import scipy.spatial.distance
import scipy.special
import scipy.stats
from rapidfuzz.distance import Levenshtein

from q2_dbotu.otu.distribution import judge, new_criterion
from q2_dbotu.otu.distribution.pair import Pair
from q2_dbotu.otu.settings import Settings


def make_table(counts, samples=None):
    matrix = np.array(list(counts.values()), dtype=float)
    return biom.Table(matrix, list(counts), samples or [f"s{i}" for i in range(matrix.shape[1])])


def score(otu, candidate, distance=0.004, test="calibrated", **settings):
    """Return the product's p-value or divergence for one pair of count vectors."""
    otu, candidate = np.asarray(otu, np.int64), np.asarray(candidate, np.int64)
    pair = Pair(candidate[candidate > 0], otu[candidate > 0], otu[otu > 0], candidate.sum(), otu.sum(), distance)
    return judge(pair, new_criterion(Settings(test=test, **settings), len(otu), np.zeros(1, bool)), True)[1]


def distance(representative, candidate):
    edits = Levenshtein.editops(representative.upper(), candidate.upper())
    return len(edits) / (len(representative) + sum(edit.tag == "delete" for edit in edits))


def dbotu3_p_value(otu, candidate):
    def f(counts):
        return scipy.special.xlogy(counts, counts).sum() - counts.sum() * np.log(counts.sum())

    if np.count_nonzero(otu + candidate) == 1:
        return 1.0
    return scipy.stats.chi2.sf(2 * (f(otu) + f(candidate) - f(otu + candidate)), len(otu) - 1)


def assign_otus(table, sequences, *, test, gen_crit=0.1, abund_crit=10.0, pval_crit=0.0005, jsd_crit=Settings.jsd_crit):
    counts = dict(zip(table.ids("observation").tolist(), table.matrix_data.toarray(), strict=True))
    otus, rows = {}, {}
    for feature in sorted(counts, key=lambda id_: (-counts[id_].sum(), id_)):
        own = counts[feature]
        if own.sum() == 0:
            rows[feature] = (feature, "no-reads", np.nan, np.nan)
            continue
        abundant = [otu for otu in otus if otus[otu].sum() > abund_crit * own.sum()]
        apart = {otu: distance(sequences[otu], sequences[feature]) for otu in abundant}
        near = sorted((otu for otu in abundant if apart[otu] < gen_crit), key=lambda o: (apart[o], -otus[o].sum(), o))
        rows[feature] = (feature, "distance" if abundant else "abundance", np.nan, np.nan)
        for otu in near:
            if test == "jsd":
                value = np.nan_to_num(scipy.spatial.distance.jensenshannon(otus[otu], own, base=2)) ** 2
                passes = value < jsd_crit or np.count_nonzero(otus[otu] + own) == 1
            else:
                value = dbotu3_p_value(otus[otu], own) if test == "dbotu3" else score(otus[otu], own, apart[otu])
                passes = value > pval_crit
            if passes or pval_crit == 0:
                rows[feature] = (otu, "merged", apart[otu], value)
                otus[otu] = otus[otu] + own
                break
            if otu == near[0]:
                rows[feature] = (feature, "distribution", apart[otu], value)
        else:
            otus[feature] = own
    columns = ["otu-id", "reason", "distance", "divergence" if test == "jsd" else "p-value"]
    return pd.DataFrame([rows[id_] for id_ in counts], pd.Index(list(counts), name="feature-id"), columns)
