"""Checks and sparse access for count tables."""

from collections.abc import Iterable

import biom
import numpy as np
import scipy.sparse

from q2_dbotu.common.messages import name_some, suggest_retyped

MAX_READS = 2**53  # a BIOM table stores doubles, which count exactly up to here


def checked_counts(table: biom.Table) -> scipy.sparse.csr_matrix:
    """Return a copy of the counts as a sparse int64 matrix, features × samples, with sorted indices and no zeros.

    Raises
    ------
    ValueError
        If the table is empty, or holds anything but whole numbers from zero up.
    """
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
    _refuse(
        table,
        matrix,
        values != np.floor(values),
        "fractional",
        "Give the table of read counts, not relative abundances or normalised values.",
    )
    if values.sum() >= MAX_READS:
        raise ValueError(
            f"The table holds {values.sum():.3g} reads, and the limit is {MAX_READS:.3g}. "
            "Check that its values are read counts."
        )
    matrix.data = values.astype(np.int64)
    matrix.eliminate_zeros()
    return matrix


def feature_ids(table: biom.Table) -> list[str]:
    """Return the table's feature IDs as plain strings."""
    return list(map(str, table.ids("observation").tolist()))


def sample_ids(table: biom.Table) -> list[str]:
    """Return the table's sample IDs as plain strings."""
    return list(map(str, table.ids("sample").tolist()))


def require_metadata_for(table: biom.Table, metadata_ids: Iterable[str]) -> None:
    """Raise ValueError if a sample of the table is not among the metadata's IDs."""
    samples, known = sample_ids(table), set(metadata_ids)
    missing = [sample for sample in samples if sample not in known]
    if missing:
        remedy = suggest_retyped(missing, known.difference(samples)) or (
            "Add them to the metadata, or remove them with `qiime feature-table filter-samples`."
        )
        raise ValueError(f"The metadata lacks {len(missing)} of the table's samples: {name_some(missing)}. {remedy}")


def looks_rarefied(depths: Iterable[int]) -> bool:
    """Tell whether the samples that have reads all have the same number, and are too many for chance."""
    nonzero = [depth for depth in depths if depth]
    return len(nonzero) > 2 and len(set(nonzero)) == 1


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
