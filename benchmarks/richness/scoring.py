"""What the richness benchmarks share: tables from arrays, thinning, filters, and scores against a known truth."""

from collections.abc import Callable, Mapping
from pathlib import Path

import biom
import numpy as np
import pandas as pd
import scipy.sparse

from benchmarks.common import load_table
from q2_dbotu.richness import RichnessFit, fit_richness
from q2_dbotu.richness.checks.validation import SCORED_LEVEL
from q2_dbotu.richness.hill import MEASURES
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.sums import log_hill_numbers

LIMITS = ["estimate", "lower", "upper"]
Filter = Callable[[np.ndarray], np.ndarray]


def _on_totals(least: int) -> Filter:
    return lambda counts: counts * (counts.sum(axis=0) >= least)


def _on_prevalence(least: int) -> Filter:
    return lambda counts: counts * ((counts > 0).sum(axis=0) >= least)


FILTERS: dict[str, Filter] = {
    "total of 10": _on_totals(10),
    "total of 100": _on_totals(100),
    "in 2 samples": _on_prevalence(2),
    "in 5 samples": _on_prevalence(5),
    "as Deblur": lambda counts: _on_totals(10)(counts * (counts > 1)),
    "10 in the sample": lambda counts: counts * (counts >= 10),
}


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
    return float(scores["truth"].between(scores["lower"], scores["upper"]).mean())


def held_by_measure(scores: pd.DataFrame) -> str:
    return " / ".join(f"{held(scores[scores['measure'] == measure]):.0%}" for measure in MEASURES)


def median_error(scores: pd.DataFrame) -> float:
    return float((scores["estimate"] / scores["truth"] - 1).abs().median())
