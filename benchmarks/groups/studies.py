"""Real and simulated studies for the benchmarks of compare-groups."""

from pathlib import Path

import biom
import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.common import load_table, load_tsv
from q2_dbotu.latent import compare_groups

Trial = tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]  # counts, groups, and any `subject` and `covariate`


def real_counts(study: Path) -> np.ndarray:
    """Return dense counts, samples × features, without the features that only one sample has."""
    return _repeated(load_table(study).matrix_data.T.tocsr())


def real_groups(study: Path, column: str, *values: str) -> list[np.ndarray]:
    """Return such counts of the samples with each of some values in a column."""
    table = load_table(study)
    labels = load_tsv(study / "metadata.tsv").loc[table.ids(), column]
    counts = _repeated(table.matrix_data.T.tocsr()[labels.isin(values).to_numpy()])
    return [counts[labels[labels.isin(values)] == value] for value in values]


def _repeated(counts: sparse.csr_matrix) -> np.ndarray:
    return counts[:, counts.getnnz(axis=0) > 1].toarray().astype(np.int64)


def log_normal_abundances(
    rng: np.random.Generator, n_samples: int, n_features: int, spread: float, present: float = 1.0
) -> np.ndarray:
    """Return abundances whose natural logarithms vary by `spread` between subjects, with correlations of 0.2."""
    noise = np.sqrt(0.8) * rng.standard_normal((n_samples, n_features))
    noise += np.sqrt(0.2) * rng.standard_normal((n_samples, 1)) * rng.choice([-1, 1], n_features)
    return np.exp(rng.normal(0, 2, n_features) + spread * noise) * (rng.random(noise.shape) < present)


def sequence(rng: np.random.Generator, abundances: np.ndarray, depths: np.ndarray | int) -> np.ndarray:
    return rng.multinomial(depths, abundances / abundances.sum(axis=1, keepdims=True))


def as_study(
    counts: np.ndarray, groups: np.ndarray, columns: dict[str, np.ndarray] | None = None
) -> tuple[biom.Table, pd.DataFrame]:
    """Return the table and metadata of counts (samples × features). A feature's ID is its column's number."""
    samples = [f"s{number}" for number in range(len(counts))]
    table = biom.Table(sparse.csr_matrix(counts.T), list(map(str, range(counts.shape[1]))), samples)
    return table, pd.DataFrame({"group": groups.astype(int), **(columns or {})}, index=samples)


def verdicts(table: biom.Table, metadata: pd.DataFrame, n_resamples: int, seed: int) -> pd.Series:
    """Return the `p-resampled` of compare_groups by feature ID."""
    subject, covariates = "subject" if "subject" in metadata else None, list(metadata.filter(["covariate"]))
    results = compare_groups(
        table, metadata, "group", covariates=covariates, subject=subject, n_resamples=n_resamples, random_seed=seed
    )
    return results.hypotheses.set_index("feature-id")["p-resampled"]


def rate(hits: list[bool] | np.ndarray) -> str:
    """Return a share in per cent, with its standard error."""
    share = np.mean(hits)
    return f"{100 * share:.1f} ± {100 * np.sqrt(share * (1 - share) / len(hits)):.1f}"


def split(counts: np.ndarray, n_thinned: int, n_other: int, keep: float, rng: np.random.Generator) -> Trial:
    """Draw two groups of real samples at random, and thin the first."""
    chosen = counts[rng.permutation(len(counts))[: n_thinned + n_other]]
    thinned = np.arange(len(chosen)) < n_thinned
    chosen[thinned] = rng.binomial(chosen[thinned], keep)
    return chosen, thinned, {}
