"""How many reads a substitution should leave in raw data, judged by all the other substitutions of the table.

Every parent can err in three ways at each site, and raw reads show how often each did. A substitution's expected reads
are its parent's times several factors, each learnt without it. An organism one base away stands far above that.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from q2_dbotu.otu.errors import constants
from q2_dbotu.otu.errors.origins import Origins
from q2_dbotu.otu.errors.rates import count_chances, steps
from q2_dbotu.sequences.alignment import CHANGES, HOMOPOLYMER, INDEL, PER_POSITION, TRANSITION
from q2_dbotu.sequences.packed import PackedSequences

_LOG_EXCESSES = np.log(2) * np.arange(-8, 14, 0.5)  # of a rate over its expectation


def substitution_chances(
    sequences: PackedSequences, reads: np.ndarray, origins: Origins, artefact: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the origins that are one substitution, and the log chance that errors give each just its feature's reads.

    `artefact` holds the origins' weights so far. If the reads aren't raw, no origin is returned.
    """
    scores, lengths = np.bincount(origins.feature, artefact, len(reads)), np.diff(sequences.starts)
    rows = np.flatnonzero(
        (origins.n_edits == 1) & (origins.second < 0) & (lengths[origins.feature] == lengths[origins.parent])
    )
    codes = origins.edits[np.cumsum(origins.n_edits)[rows] - 1]
    is_substitution = (codes % CHANGES != HOMOPOLYMER) & (codes % CHANGES != INDEL)
    rows, (sites, changes) = rows[is_substitution], np.divmod(codes[is_substitution], PER_POSITION)
    parents, own, changes = origins.parent[rows], reads[origins.feature[rows]], changes % CHANGES
    teachers = np.unique(parents[(scores[parents] < 0.5) & (artefact[rows] > 0.5)])
    is_raw = min(artefact[rows].sum(), scores[reads <= 2].sum()) >= constants.RAW_FEATURES
    if not (is_raw and len(teachers) and scores.mean() >= constants.RAW_SHARE):
        return rows[:0], np.zeros(0)

    # A cell is a parent, a site and a change. The teachers have all theirs listed, seen or not; then come the others'.
    teachers = teachers[np.cumsum(lengths[teachers]) - lengths[teachers] < constants.TEACHING_LETTERS]
    sizes, firsts = 3 * lengths[teachers], np.full(len(reads), -1)
    firsts[teachers] = np.cumsum(sizes) - sizes
    within, is_other = np.arange(sizes.sum()) - np.repeat(firsts[teachers], sizes), firsts[parents] < 0
    cells = np.where(is_other, len(within) + np.cumsum(is_other), firsts[parents] + 3 * sites + changes) - 1
    parents = np.append(np.repeat(teachers, sizes), parents[is_other])
    sites, changes = np.append(within // 3, sites[is_other]), np.append(within % 3 + 1, changes[is_other])
    seen, teaches = np.zeros(len(parents), int), np.arange(len(parents)) < len(within)
    seen[cells] = np.where(is_other | (artefact[rows] > 0), own, 0)

    # Sequences of one read are often left out. Then a cell that shows nothing may have had one.
    lacks_singles = bool((reads == 1).sum() < (reads == 2).sum())
    seen[seen <= lacks_singles] = 0
    if seen @ teaches < constants.RAW_RATE * (reads[parents] @ teaches):
        return rows[:0], np.zeros(0)
    factors = _factors(sequences, parents, sites, changes)
    expected = _expected_reads(seen * teaches, teaches, reads[parents], factors, lacks_singles)
    chances = np.empty(len(rows))
    for is_kind in (changes == TRANSITION, changes != TRANSITION):  # mostly the polymerase's, and the sequencer's
        shares = _excess_shares(seen[is_kind & teaches], expected[is_kind & teaches], lacks_singles)
        is_asked = is_kind[cells]
        counts, means, case_of = _cases(own[is_asked], expected[cells[is_asked]])
        chances[is_asked] = (count_chances(counts, means) @ shares)[case_of]
    return rows, np.log(chances + np.finfo(float).tiny)


def _factors(
    sequences: PackedSequences, parents: np.ndarray, sites: np.ndarray, changes: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield groupings of the cells that err alike, from the broadest to the narrowest."""
    places = sequences.starts[parents] + sites
    base, before, earlier = (sequences.letters[places - back] >> 1 & 3 for back in range(3))
    kinds = base * 4 + changes
    yield from (kinds, kinds, parents, sites // constants.WINDOW)
    yield np.where(sites < 2, 16, before * 4 + earlier).astype(int) * 16 + kinds
    yield from (sites, sites * 16 + kinds)


def _expected_reads(
    seen: np.ndarray, teaches: np.ndarray, sources: np.ndarray, factors: Iterator[np.ndarray], lacks_singles: bool
) -> np.ndarray:
    """Return each cell's expected reads. A factor is what the rest of its group shows, over what was expected of it."""
    expected = sources * ((seen.sum() + 1) / (sources @ teaches))
    for groups in factors:
        shown, due = np.minimum(seen, constants.OUTLIER * (1 + expected)), expected * teaches
        slopes = due  # of what is due, against the log of the factor
        if lacks_singles:  # the chance of one read, if rates vary as an exponential distribution, is m / (1 + m)²
            singles = due / (1 + due) ** 2
            due, slopes = due - singles, due - singles * (1 - due) / (1 + due)
        shown, due, slopes = (np.bincount(groups, each)[groups] - each for each in (shown, due, slopes))
        prior = constants.FACTOR_PRIOR
        expected *= ((shown + prior) / (due + prior)) ** ((due + prior) / (slopes + prior))
    return expected


def _excess_shares(seen: np.ndarray, expected: np.ndarray, lacks_singles: bool) -> np.ndarray:
    """Return the distribution of rates over their expectations: a mean of candidates, weighted by how they fit."""
    spreads = constants.SPREADS[:, None]
    shares = softmax(-((_LOG_EXCESSES / spreads + spreads / 2) ** 2) / 2, axis=1)  # lognormal, with a mean of 1
    counts, means, case_of = _cases(seen, expected)
    by_case = count_chances(counts, means)
    if lacks_singles:
        by_case[counts == 0] += count_chances(counts[counts == 0] + 1, means[counts == 0])
    as_error, as_sister = by_case @ shares.T, 1 / (constants.SISTER_SPAN * (counts[:, None] + 1))
    sizes = np.bincount(case_of)
    fits = [sizes @ np.log((1 - chance) * as_error + chance * as_sister) for chance in constants.SISTER_CHANCES]
    return softmax(fits).sum(axis=0) @ shares


def _cases(seen: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Group cells that are alike. Return each group's reads, its mean at each excess, and each cell's group."""
    rounded = steps(expected)
    lowest, span = rounded.min(initial=0), rounded.max(initial=0) - rounded.min(initial=0) + 1
    keys, case_of = np.unique(seen * span + rounded - lowest, return_inverse=True)
    means = np.outer(2 ** ((keys % span + lowest) / constants.STEPS), np.exp(_LOG_EXCESSES))
    return keys // span, means, case_of
