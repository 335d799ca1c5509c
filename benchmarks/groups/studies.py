"""Real and simulated studies for the benchmarks of compare-groups, and how one trial is judged."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import biom
import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.common import load_table, load_tsv
from q2_dbotu.groups.amounts import read_amounts
from q2_dbotu.groups.family import adjust
from q2_dbotu.groups.features import select_features
from q2_dbotu.groups.members import score_members
from q2_dbotu.groups.terms import contrasts_by_test
from q2_dbotu.latent import LatentModelResults, compare_groups
from q2_dbotu.study.question import Question


@dataclass(frozen=True)
class Trial:
    """Counts, samples × features. `columns` may hold a `covariate`, and any others named for their parameter.

    `changed` marks the features that may rightly be found.
    """

    counts: np.ndarray
    group: np.ndarray
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    changed: np.ndarray | bool = False
    comparisons: str = "reference"

    @property
    def inputs(self) -> tuple[biom.Table, pd.DataFrame]:
        """The table, where a feature's ID is its column's number, and the metadata."""
        samples = [f"s{number}" for number in range(len(self.counts))]
        table = biom.Table(sparse.csr_matrix(self.counts.T), list(map(str, range(self.counts.shape[1]))), samples)
        return table, pd.DataFrame({"group": self.group, **self.columns}, index=samples)

    @property
    def design(self) -> dict[str, object]:
        roles = {
            name: name if name in self.columns else None for name in ("subject", "interaction", "load", "total_reads")
        }
        return {
            "covariates": ("covariate",) if "covariate" in self.columns else (),
            **roles,
            "comparisons": self.comparisons,
        }

    @property
    def sampling_depth(self) -> int | None:
        """A very small study keeps its shallow samples, or it would have too few left to be tested."""
        return 1 if len(self.counts) <= 10 else None

    def analysed(self, **options: object) -> LatentModelResults:
        return compare_groups(*self.inputs, "group", **self.design, sampling_depth=self.sampling_depth, **options)


@dataclass(frozen=True)
class Verdicts:
    """Each feature's least adjusted p-value and q-value, which are 1 if it wasn't tested, and its normal score."""

    p_values: np.ndarray
    q_values: np.ndarray
    scores: np.ndarray | None = None
    global_p: float = np.nan
    largest_p: float = np.nan
    by_shares: bool = False

    def errors(self, changed: np.ndarray | bool) -> tuple[bool, float]:
        """Return whether any family-wise finding is false, and the share of false findings by the q-values."""
        is_false, by_fdr = ~np.asarray(changed), self.q_values <= 0.05
        return ((self.p_values <= 0.05) & is_false).any(), (by_fdr & is_false).sum() / max(by_fdr.sum(), 1)


def verdicts(trial: Trial, seed: int, n_resamples: int = 99) -> Verdicts:
    """Return what compare_groups gives, without the half of its time that goes into effects and tables."""
    study = read_amounts(
        *trial.inputs, Question.among({"group": "group", **trial.design}), (), None, None, trial.sampling_depth
    )
    columns = select_features(study, None, None).columns
    members = score_members(study, columns, contrasts_by_test(study.design), int)
    family = adjust(members, [n_resamples], seed, int)
    if seed == 0:
        whole = trial.analysed(n_resamples=n_resamples).hypotheses["p-resampled"].fillna(1)
        assert np.array_equal(whole, family.resampled.ravel()), "the shortcut has drifted from compare_groups"
    values, tested = np.outer([1.0, 1, 0], np.ones(trial.counts.shape[1])), study.feature_ids[columns].astype(int)
    values[:2, tested] = np.min([family.resampled, family.q_values], axis=1)
    values[2, tested] = members[0].observed[0].scores.signed(family.unadjusted[:1])[0]
    overall = family.global_tests
    return Verdicts(*values, overall.recommended, overall.largest, members[0].comparisons[0].normalisation.by_shares)


@cache
def real_study(folder: Path, column: str = "", values: tuple[str, ...] = ()) -> tuple[np.ndarray, np.ndarray]:
    """Return the dense counts and labels of all samples, or of those with some `values` in a `column`.

    Features that only one sample has are left out.
    """
    table = load_table(folder)
    counts, labels = table.matrix_data.T.tocsr(), np.full(table.shape[1], "")
    if column:
        labels = load_tsv(folder / "metadata.tsv")[column].reindex(table.ids(), fill_value="").to_numpy()
        counts, labels = counts[np.isin(labels, values)], labels[np.isin(labels, values)]
    return counts[:, counts.getnnz(axis=0) > 1].toarray().astype(np.int64), labels


def with_loads(data: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the counts, the groups and the loads of Vandeputte and others' cohort with Crohn's disease."""
    table = load_table(data / "vandeputte")
    metadata = load_tsv(data / "vandeputte" / "metadata.tsv").loc[table.ids()]
    rows = (metadata["cohort"] == "Disease").to_numpy()
    counts = table.matrix_data.T.toarray().astype(np.int64)
    return counts[rows], metadata["group"].to_numpy()[rows] == "CD", metadata["load"].to_numpy(float)[rows]


def log_normal_abundances(
    rng: np.random.Generator, n_samples: int, n_features: int, spread: float, present: float = 1.0
) -> np.ndarray:
    """Return abundances whose natural logarithms vary by `spread` between subjects, with correlations of 0.2."""
    noise = np.sqrt(0.8) * rng.standard_normal((n_samples, n_features))
    noise += np.sqrt(0.2) * rng.standard_normal((n_samples, 1)) * rng.choice([-1, 1], n_features)
    return np.exp(rng.normal(0, 2, n_features) + spread * noise) * (rng.random(noise.shape) < present)


def sequence(rng: np.random.Generator, abundances: np.ndarray, depths: np.ndarray | int) -> np.ndarray:
    return rng.multinomial(depths, abundances / abundances.sum(axis=1, keepdims=True))


def rate(values: list[float] | np.ndarray) -> str:
    """Return a mean in per cent, with its standard error."""
    return f"{100 * np.mean(values):.1f} ± {100 * np.std(values) / np.sqrt(len(values)):.1f}"
