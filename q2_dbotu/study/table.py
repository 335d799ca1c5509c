"""The feature table: its checks, and what kind of table it is."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import biom
import numpy as np
import scipy.sparse

from q2_dbotu.common.messages import name_some

MAX_READS = 2**53  # a BIOM table stores doubles, which count exactly up to here

# Counts that were scaled and rounded lie on multiples of one step. Derived: under the least step, rounding hides it.
_LEAST_STEP = 3
_BY_CHANCE = 1e-5  # the most that a sample's values may owe their fit to chance; most samples looked at must fit
_MOST_IN_SMALLEST = 10  # reads in a sample's rarest feature; denoisers and filters leave more than one
_VALUES_LOOKED_AT, _SAMPLES_LOOKED_AT = 40, 15
_LARGE_SCALE, _MOST_LOST = 100_000, 0.02  # conventions: totals this near such a number were scaled to it
_PROFILED = 100  # features


@dataclass(frozen=True)
class TableKind:
    """What a table's `values` are: ``counts``, ``presence`` or ``proportions``, which may be on any scale.

    `rarefied_to` is the depth of every sample, if they are counts with one depth. `least_count` is the smallest value.
    """

    values: str
    rarefied_to: int | None
    least_count: float


def read_table(table: biom.Table, accept_proportions: bool = False) -> tuple[scipy.sparse.csr_matrix, TableKind]:
    """Return the values, as `checked_counts` does but as floats if they are proportions, and their kind."""
    matrix = _checked_values(table) if accept_proportions else checked_counts(table)
    kind = table_kind(matrix)
    if kind.values != "proportions":
        return matrix.astype(np.int64, copy=False), kind
    if not accept_proportions:
        raise ValueError(
            "The table holds proportions that were multiplied and rounded, such as counts per million. They hide how "
            "deeply each sample was sequenced, which gives false findings. Give the table of read counts."
        )
    return matrix, kind


def table_kind(matrix: scipy.sparse.spmatrix) -> TableKind:
    """Tell the kind of a table of features × samples, which stores no zeros."""
    values = matrix.data
    least = float(values.min()) if len(values) else 0.0
    if len(values) and (values == 1).all():
        return TableKind("presence", None, least)
    totals = np.ravel(matrix.sum(axis=0))
    if (values % 1).any() or _were_scaled(matrix, totals):
        return TableKind("proportions", None, least)
    return TableKind("counts", int(totals.max()) if looks_rarefied(totals) else None, least)


def implied_reads(matrix: scipy.sparse.spmatrix) -> np.ndarray:
    """Return the reads behind each sample (column) of proportions, or NaN if its values aren't multiples of a step."""
    columns, is_rounded = matrix.tocsc(), not (matrix.data % 1).any()
    steps = [_step(each, is_rounded) for each in np.split(columns.data, columns.indptr[1:-1])]
    return np.round(np.ravel(columns.sum(axis=0)) / steps)


def log_ratios(counts: scipy.sparse.csr_matrix) -> np.ndarray:
    """Return centred log ratios of the most prevalent features, samples × features, without their trend in depth."""
    prevalent = np.argsort(-counts.getnnz(axis=0), kind="stable")[:_PROFILED]
    logs = np.log(counts[:, prevalent].toarray() + counts.data.min() / 2)
    return _without_depth(logs - logs.mean(axis=1, keepdims=True), counts)


def log_ratios_and_diversity(counts: scipy.sparse.csr_matrix) -> np.ndarray:
    """Add the logs of richness and of Simpson's diversity, which samples can share without sharing their features.

    A column that is there k times varies by chance as much as k² different ones, so each counts like all log ratios.
    """
    ratios, totals = log_ratios(counts), np.ravel(counts.sum(axis=1))
    squares = np.ravel(counts.astype(float).power(2).sum(axis=1))
    diversity = _without_depth(np.log(np.column_stack([counts.getnnz(axis=1), totals / squares * totals])), counts)
    return np.hstack([ratios, diversity.repeat(math.isqrt(ratios.shape[1]), axis=1)])


def _without_depth(values: np.ndarray, counts: scipy.sparse.csr_matrix) -> np.ndarray:
    depths = np.column_stack([np.ones(len(values)), np.log(np.ravel(counts.sum(axis=1)))])
    return values - depths @ np.linalg.lstsq(depths, values, rcond=1e-6)[0]


def checked_counts(table: biom.Table) -> scipy.sparse.csr_matrix:
    """Return a copy of the counts as a sparse int64 matrix, features × samples, with sorted indices and no zeros.

    Raises
    ------
    ValueError
        If the table is empty, or holds anything but whole numbers from zero up.
    """
    matrix = _checked_values(table)
    remedy = "Give the table of read counts, not relative abundances or normalised values."
    _refuse(table, matrix, matrix.data != np.floor(matrix.data), "fractional", remedy)
    matrix.data = matrix.data.astype(np.int64)
    return matrix


def _checked_values(table: biom.Table) -> scipy.sparse.csr_matrix:
    if not isinstance(table, biom.Table):
        raise TypeError(
            f"The table is a {type(table).__name__}, not a biom.Table. "
            "For a frame of features × samples, give biom.Table(frame.to_numpy(), frame.index, frame.columns)."
        )
    n_features, n_samples = table.shape
    if n_features == 0 or n_samples == 0:
        raise ValueError(
            f"The table is empty: it has {n_features} features and {n_samples} samples. "
            "Check whether an earlier filter removed everything."
        )
    matrix = scipy.sparse.csr_matrix(table.matrix_data, copy=True)
    matrix.sum_duplicates()
    values = matrix.data
    _refuse(table, matrix, ~np.isfinite(values), "missing or infinite", "Write 0 where a feature was not seen.")
    _refuse(table, matrix, values < 0, "negative", "Give the table of read counts, before any transformation.")
    if values.sum() >= MAX_READS:
        raise ValueError(
            f"The table holds {values.sum():.3g} reads, and the limit is {MAX_READS:.3g}. "
            "Check that its values are read counts."
        )
    matrix.eliminate_zeros()
    return matrix


def feature_ids(table: biom.Table) -> list[str]:
    """Return the table's feature IDs as plain strings."""
    return list(map(str, table.ids("observation").tolist()))


def sample_ids(table: biom.Table) -> list[str]:
    """Return the table's sample IDs as plain strings."""
    return list(map(str, table.ids("sample").tolist()))


def looks_rarefied(depths: Iterable[int]) -> bool:
    """Tell whether the samples that have reads all have the same number, and are too many for chance."""
    nonzero = [depth for depth in depths if depth]
    return len(nonzero) > 2 and len(set(nonzero)) == 1


def _were_scaled(matrix: scipy.sparse.spmatrix, totals: np.ndarray) -> bool:
    filled = np.flatnonzero(totals)
    if not len(filled):
        return False
    if len(filled) > 2 and _are_near_a_scale(totals[filled], matrix.getnnz(axis=0)[filled]):
        return True
    if matrix.data.min() < _LEAST_STEP and np.mean(matrix.data < _LEAST_STEP) > 0.1:
        return False
    some = filled[np.unique(np.linspace(0, len(filled) - 1, _SAMPLES_LOOKED_AT).astype(int))]
    return bool(np.isfinite(implied_reads(matrix[:, some])).mean() > 0.5)


def _are_near_a_scale(totals: np.ndarray, n_present: np.ndarray) -> bool:
    """Rounding scatters totals about the round number that was meant. Rarefying hits it; a filter only lowers it."""
    scale = 10 ** np.round(np.log10(np.median(totals)))
    off, slack = totals - scale, 2 * np.sqrt(n_present)
    if off.min() < 0 < off.max() and (np.abs(off) <= slack).all():
        return True
    # Deep samples fall short, as their rarest features round to zero. Few tables are rarefied so deep, then filtered.
    is_near = np.ptp(off) and np.mean(off == 0) < 0.5 and abs(np.median(off)) <= _MOST_LOST * scale
    is_steadier_than_counts = off.std() < np.sqrt(scale) / 2
    return bool(scale >= _LARGE_SCALE and is_near and ((off <= slack).all() or is_steadier_than_counts))


def _step(values: np.ndarray, is_rounded: bool) -> float:
    """Return the largest step of which the smallest values are all multiples, as far as their rounding tells."""
    distinct = np.unique(values)[:_VALUES_LOOKED_AT].tolist()
    if not distinct:
        return np.nan
    # Whole numbers may have been rounded or cut off, and others are taken to have five digits.
    spans = [(value - 0.5, value + 1) if is_rounded else (value * (1 - 1e-4), value * (1 + 1e-4)) for value in distinct]
    for reads in range(1, _MOST_IN_SMALLEST + 1):
        low, high = spans[0][0] / reads, spans[0][1] / reads
        if is_rounded and high <= _LEAST_STEP:
            break
        chance = 1.0
        for least, most in spans[1:]:
            first, last = math.ceil(least / high), math.floor(most / low)
            if first > last:
                break
            chance *= min(1, (most - least + last * (high - low)) / low)
            low, high = max(low, least / last), min(high, most / first)
        else:
            if chance < _BY_CHANCE:
                return (low + high) / 2
    return np.nan


def _refuse(table: biom.Table, matrix: scipy.sparse.csr_matrix, is_bad: np.ndarray, kind: str, remedy: str) -> None:
    if not is_bad.any():
        return
    cells = np.flatnonzero(is_bad)
    features = table.ids("observation")[np.unique(np.searchsorted(matrix.indptr, cells, side="right") - 1)]
    samples = table.ids("sample")[np.unique(matrix.indices[cells])]
    raise ValueError(
        f"The table has {kind} counts, such as {float(matrix.data[cells[0]])!r}, "
        f"for features {name_some(features)} in samples {name_some(samples)}. {remedy}"
    )
