"""The design check: a look at every column that the call doesn't name."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Fact
from q2_dbotu.stats.association import basis_of, chance_of_imbalance, chance_of_share, sums_by
from q2_dbotu.study.coding import MAX_LEVELS, Column, Tested, columns_of
from q2_dbotu.study.controls import require_no_controls
from q2_dbotu.study.facts import ColumnsIgnored, TheseSubjectsAlone
from q2_dbotu.study.names import Meaning, names_cohorts, names_subjects
from q2_dbotu.study.partitions import Partition, distinct_rows, lie_within, partitions_of
from q2_dbotu.study.question import Handling
from q2_dbotu.study.refusal import FaultError
from q2_dbotu.study.summary import Association
from q2_dbotu.study.units import Units

# Conventions, fitted to no study. benchmarks/study measures what they give.
_RUN_LEVEL = 0.02  # the chance of asking for a run that was filled at random, over all columns
_LISTED_LEVEL, _MOST_LISTED = 0.01, 10
_FEWEST_PER_VALUE = 3  # subjects, on average, for labels to be listed


@dataclass(frozen=True)
class Checked:
    facts: list[Fact]
    associated: tuple[Association, ...]


def check_design(
    metadata: pd.DataFrame,
    handling: Handling,
    used: Collection[str],
    terms: Sequence[Tested],
    subjects: np.ndarray,
    profiles: Callable[[], np.ndarray],
) -> Checked:
    """Look for controls, units and runs that the analysis would overlook, and list what else goes with the group.

    Parameters
    ----------
    metadata
        All columns, for the samples analysed.
    used
        The columns that have a role.
    subjects
        Each sample's subject, from zero.
    profiles
        Gives samples × measurements, by which samples can be alike. It is called only if names don't decide.

    Raises
    ------
    FaultError
        For the first fault. `settled` collects the others.
    """
    tested = columns_of(terms)
    names = [each.name for each in tested]
    require_no_controls(
        metadata, next((each.values for each in tested if each.levels), None), [*names, *handling.ignore]
    )
    partitions = partitions_of(metadata, handling.categorical)
    others = [each for each in partitions if each.name not in used and each.n_values > 1]
    facts = (
        [] if handling.independent else Units(partitions, handling, used, terms, subjects, profiles).require_heeded()
    )
    _require_runs(others, handling.ignore, terms, subjects)
    if handling.subject is None:
        facts += [TheseSubjectsAlone(name) for name in used if name not in names and names_subjects(name)]
    facts += [ColumnsIgnored(handling.ignore)] if handling.ignore else []
    found = [each for column in tested for each in _associated(others, column, subjects)]
    return Checked(facts, tuple(sorted(found, key=lambda each: -each.share)[:_MOST_LISTED]))


def _require_runs(
    others: Sequence[Partition], ignore: Collection[str], terms: Sequence[Tested], subjects: np.ndarray
) -> None:
    """Raise FaultError for the largest technical batch that goes with a tested term."""
    groups = [pd.factorize(column.values)[0] for column in columns_of(terms)]
    technical = (each for each in others if each.meaning is Meaning.TECHNICAL or _is_cohort(each, groups))
    batches = [each for each in technical if each.n_values <= MAX_LEVELS and not each.is_yes_or_no]
    ignored, runs = [each for each in others if each.name in ignore], list[Partition]()
    for each in batches:
        if (
            each.is_stated.mean() > 0.5
            and each.repeats_among(subjects)
            and not any(map(each.is_like, [*ignored, *runs]))
        ):
            runs.append(each)
    known = [_indicators(each) for each in batches if each in ignored]
    for run in runs:
        for term in terms:
            chance = _chance_of_run(run, term.matrix, np.hstack([term.given, *known]), subjects)
            if chance < _RUN_LEVEL / (len(runs) * len(terms)):
                shown = f"= {chance:.1g}" if chance >= 0.001 else "< 0.001"
                raise FaultError(
                    f"Column {run.name!r} names {run.n_values:,} batches of samples, and goes with {term.name} more "
                    f"than chance would have it (p {shown}). What differs between batches would pass for its effect, "
                    f"unless it is among the `covariates`.{run.loss}",
                    {"covariates": (run.name,)},
                    [run.name],
                )


def _chance_of_run(run: Partition, tested: np.ndarray, given: np.ndarray, subjects: np.ndarray) -> float:
    """Return the p-value of a batch going with the tested columns."""
    indicators = _indicators(run)
    if subjects.max() < 2 * indicators.shape[1] and lie_within(subjects, tested):
        # So many batches would explain any grouping of so few subjects, so count each subject once in each batch.
        rows = distinct_rows(subjects, run.codes)
        indicators, tested, given, subjects = indicators[rows], tested[rows], given[rows], np.arange(len(rows))
    return chance_of_imbalance(indicators, tested, given, subjects)


def _is_cohort(column: Partition, groups: Sequence[np.ndarray]) -> bool:
    """Tell whether a column names studies that were put together. A `cohort` may instead name the groups themselves."""
    return names_cohorts(column.name) and not any(
        column.lies_within(codes) or lie_within(codes, column.codes) for codes in groups
    )


def _indicators(run: Partition) -> np.ndarray:
    """A batch of one sample shares nothing with another, so it gets no column."""
    return (run.codes[:, None] == np.flatnonzero(np.bincount(run.codes) > 1)) * 1.0


def _associated(others: Sequence[Partition], column: Column, subjects: np.ndarray) -> Iterator[Association]:
    basis, groups = _centred_basis(column.matrix), Partition(column.name, pd.factorize(column.values)[0])
    n_units = subjects.max() + 1 if lie_within(subjects, groups.codes) else len(subjects)
    for other in others:
        rows = other.is_stated if other.numbers is None else np.isfinite(other.numbers)
        n_free = int(n_units * rows.mean()) - 1
        if n_free < 2 or (column.levels and other.is_like(groups)):
            continue
        tested = basis if rows.all() else _centred_basis(basis[rows])
        if other.numbers is not None:
            centred = other.numbers[rows] - other.numbers[rows].mean()
            size, common = 1, ((centred @ tested) ** 2).sum() / max(centred @ centred, 1e-300)
        elif _FEWEST_PER_VALUE * other.n_values <= n_free + 1 and tested.size:
            codes = other.codes[rows]
            size, common = other.n_values - 1, (sums_by(codes, tested) ** 2).sum(axis=1) @ (1 / np.bincount(codes))
        else:
            continue
        if tested.size and chance_of_share(common / tested.shape[1], size, n_free, tested.shape[1]) < _LISTED_LEVEL:
            yield Association(str(other.name), column.name, round(float(common) / min(size, tested.shape[1]), 2))


def _centred_basis(matrix: np.ndarray) -> np.ndarray:
    return basis_of(matrix, np.full((len(matrix), 1), len(matrix) ** -0.5))
