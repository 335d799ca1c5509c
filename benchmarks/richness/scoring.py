"""What the richness benchmarks share: tables from arrays, thinning, and scores against a known truth."""

from collections.abc import Mapping
from pathlib import Path

import biom
import numpy as np
import pandas as pd
import scipy.sparse

from benchmarks.common import load_table
from q2_dbotu.richness import RichnessFit, compare_richness, fit_richness
from q2_dbotu.richness.checks.validation import SCORED_LEVEL
from q2_dbotu.richness.measures import MEASURES, log_hill_numbers
from q2_dbotu.richness.sample import Sample
from q2_dbotu.stats.max_test import ALPHA

LIMITS = ["estimate", "lower", "upper"]
_RESAMPLES = 999


def load_counts(study: Path, name: str = "table") -> np.ndarray:
    """Return a table as samples × features."""
    return load_table(study, name).matrix_data.T.toarray().astype(np.int64)


def as_table(counts: np.ndarray) -> biom.Table:
    """Make a table of samples × features, whose samples are named by their rows."""
    n_samples, n_features = counts.shape
    return biom.Table(
        scipy.sparse.csr_matrix(counts.T), list(map(str, range(n_features))), list(map(str, range(n_samples)))
    )


def by_name(counts: np.ndarray) -> dict[str, Sample]:
    return {str(row): Sample.of(values) for row, values in enumerate(counts)}


def thinned(counts: np.ndarray, reads: np.ndarray | int, rng: np.random.Generator) -> np.ndarray:
    pairs = zip(counts, np.broadcast_to(reads, len(counts)), strict=True)
    return np.array([rng.multivariate_hypergeometric(row, kept) for row, kept in pairs])


def predictions(fit: RichnessFit, targets: Mapping[str, Sample]) -> pd.DataFrame:
    """Predict each sample at its target's depth. There is a row for each sample and `measure`."""
    rows = []
    for name, target in targets.items():
        truths = np.append(target.observed, np.exp(log_hill_numbers(target.sums)).round(6))
        limits = fit[name].diversity_at(target.reads)[..., 0]
        rows += [(measure, *values, truth) for measure, values, truth in zip(MEASURES, limits, truths, strict=True)]
    return pd.DataFrame(rows, columns=["measure", *LIMITS, "truth"])


def predict(given: np.ndarray, target: np.ndarray) -> pd.DataFrame:
    return predictions(fit_richness(as_table(given), credible_level=SCORED_LEVEL), by_name(target))


def of_richness(scores: pd.DataFrame) -> pd.DataFrame:
    return scores[scores["measure"] == MEASURES[0]]


def held(scores: pd.DataFrame) -> float:
    """Return the share that held, of the intervals that were given."""
    given = scores.dropna()
    return float(given["truth"].between(given["lower"], given["upper"]).mean())


def held_by_measure(scores: pd.DataFrame) -> str:
    return " / ".join(f"{held(scores[scores['measure'] == measure]):.0%}" for measure in MEASURES)


def median_error(scores: pd.DataFrame) -> float:
    return float((scores["estimate"] / scores["truth"] - 1).abs().median())


def adjusted_p_values(counts: np.ndarray, is_first: np.ndarray) -> pd.Series:
    table = as_table(counts[:, counts.any(axis=0)])
    metadata = pd.DataFrame({"group": np.where(is_first, "first", "second")}, table.ids())
    return compare_richness(table, metadata, "group", n_resamples=_RESAMPLES).set_index("measure")["p-adjusted"]


def has_finding(counts: np.ndarray, is_first: np.ndarray) -> bool:
    return bool(adjusted_p_values(counts, is_first).min() <= ALPHA)


def random_half(n_samples: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(n_samples) < n_samples // 2
