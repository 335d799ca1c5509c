"""The design check: a look at every column that the call doesn't name."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import prod

import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Fact
from q2_dbotu.common.messages import name_some
from q2_dbotu.stats.association import (
    are_alike,
    basis_of,
    chance_of_imbalance,
    chance_of_share,
    intraclass_correlation,
    sums_by,
)
from q2_dbotu.study.coding import MAX_LEVELS, Column, Tested
from q2_dbotu.study.columns import label_of, looks_missing, parsed
from q2_dbotu.study.controls import require_no_controls
from q2_dbotu.study.facts import ColumnsIgnored, TheseSubjectsAlone, UnitsWithinIgnored
from q2_dbotu.study.names import Meaning, meaning_of, names_subjects
from q2_dbotu.study.question import Handling
from q2_dbotu.study.refusal import FaultError
from q2_dbotu.study.summary import Association
from q2_dbotu.study.times import time_order

# Chosen beforehand, and fitted to no study. benchmarks/study measures what they give.
_LEVEL = 0.02  # the chance of a needless question about units, and again about runs, over all columns
_NESTED = 0.5  # the intraclass correlation of the tested column from which a named unit lies within its groups
_WHOLLY_NESTED = 0.95  # the same for a column whose name says nothing
_LEAST_COMPANY = 0.2  # the mean number of others that share a subject's value; fewer can't add a fifth to a variance
_FEWEST_IN_GROUP, _FEWEST_UNITS = 3, 6  # 3 against 3 is the least that a test of units could tell apart
_LISTED_BELOW, _MOST_LISTED = 0.01, 10
_BODY_SITE = re.compile(
    r"gut|stool|f(a?)ec(es|al)|skin|oral|mouth|tongue|saliva|palm|nasal|nose|nares|throat|vagina|lung|ile(um|al)|colon"
    r"|c(a?)ec(um|a|al)\b|rect(um|al)|jejun|duoden|stomach|rumen|intestin|mucosa|gill|digesta|plaque|forehead|axilla"
    r"|\broots?\b|\blea(f|ves)\b|rhizosphere",
    re.IGNORECASE,
)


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
    """Look for controls, units and runs that the analysis would overlook.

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
    tested = _columns_of(terms)
    groups = next((each.values for each in tested if each.levels), None)
    require_no_controls(metadata, groups, [*(each.name for each in tested), *handling.ignore])
    check = _Check(metadata, handling, used, terms, subjects, profiles)
    facts = check.require_units()
    check.require_runs()
    if handling.subject is None:
        adjusted = [name for name in used if name not in [each.name for each in tested]]
        facts += [TheseSubjectsAlone(name) for name in adjusted if names_subjects(name)]
    facts += [ColumnsIgnored(handling.ignore)] if handling.ignore else []
    return Checked(facts, check.associated())


class _Partition:
    """How a column divides the samples. A sample without a value has a code of its own."""

    def __init__(self, name: str, column: pd.Series | np.ndarray, is_declared: bool = False) -> None:
        self.name, self.meaning = name, meaning_of(name)
        codes, cells = pd.factorize(column)
        self._is_declared = is_declared or isinstance(column.dtype, pd.CategoricalDtype)
        self._cells, self._cell_codes = np.asarray(cells), codes
        if self._cells.dtype == object and len(cells):
            texts = [str(cell).strip() for cell in self._cells]
            same = pd.factorize(np.array([text if text and not looks_missing(text) else None for text in texts]))[0]
            codes = np.append(same, -1)[codes]
        self.is_stated, self.n_values = codes >= 0, int(codes.max()) + 1
        self.codes = np.where(self.is_stated, codes, self.n_values + np.cumsum(~self.is_stated) - 1)
        self.n_codes = int(self.codes.max()) + 1

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """The samples' numbers, if the column is mostly of numbers and may be an amount."""
        if self._is_declared or self.meaning.is_label:
            return None
        if self._cells.dtype.kind in "fiu":
            return np.append(self._cells, np.nan)[self._cell_codes]
        if np.isnan(parsed(pd.Series(self._cells[:10]))).mean() > 0.5:
            return None
        return np.append(parsed(pd.Series(self._cells)), np.nan)[self._cell_codes]

    @property
    def is_fractional(self) -> bool:
        return self.numbers is not None and bool((self.numbers % 1 > 0).any())

    @property
    def is_time_or_body_site(self) -> bool:
        texts = [label_of(cell) for cell in self._cells]
        are_worded = all(re.search(r"[a-z]{3}|[-/]", text.lower()) for text in texts)  # m1 and t2 may be mice and tanks
        if self.meaning is not Meaning.SOURCE and are_worded and time_order(texts):
            return True
        return 2 * sum(bool(_BODY_SITE.search(text)) and not re.search(r"\d", text) for text in texts) > len(texts)

    def lies_within(self, codes: np.ndarray) -> bool:
        """Tell whether the samples that share a value always share one of the `codes`."""
        return _lie_within(self.codes, codes)

    def is_like(self, other: "_Partition") -> bool:
        return self.n_codes == other.n_codes and self.lies_within(other.codes)


class _Check:
    def __init__(
        self,
        metadata: pd.DataFrame,
        handling: Handling,
        used: Collection[str],
        terms: Sequence[Tested],
        subjects: np.ndarray,
        profiles: Callable[[], np.ndarray],
    ) -> None:
        self.handling, self.terms, self.subjects, self._profiles = handling, terms, subjects, profiles
        self.tested = _columns_of(terms)
        self._main_effects = [term.columns[0].name for term in terms if len(term.columns) == 1]
        every = [
            _Partition(name, column, name in handling.categorical)
            for name, column in metadata.items()
            if name not in used or column.dtype != float or meaning_of(name).is_label
        ]
        self.every = sorted(every, key=lambda each: (each.n_codes, each.meaning.value))
        self.ignored = [each for each in self.every if each.name in handling.ignore]
        self.used = [each for each in self.every if each.name in used]
        self.others = [each for each in self.every if each.name not in used and each.n_values]
        self.groups = {each.name: _Partition(each.name, pd.factorize(each.values)[0]) for each in self.tested}

    def require_units(self) -> list[Fact]:
        """Raise FaultError for the largest unit that is overlooked. Point out those within an ignored one."""
        if self.handling.independent:
            return []
        heeded = [each for each in self.used if each.meaning.is_unit and each.name not in self.groups]
        candidates = [
            each
            for each in self.others
            if each.meaning not in (Meaning.AMOUNT, Meaning.CLASS) and each.n_codes < len(self.subjects)
            if not each.is_fractional and not any(each.is_like(other) for other in (*self.ignored, *heeded))
        ]
        repeated = [each for each in candidates if self._is_unheeded_subject(each)]
        pairs = [(each, column) for each in candidates if self._has_company(each) for column in self.tested]
        nested = [pair for pair in pairs if self._lies_within(*pair)]
        evident = [pair for pair in nested if self._is_evident(*pair)]
        reused = [pair for pair in pairs if pair not in nested and self._may_be_reused(*pair)]
        level, facts = _LEVEL / max(len(nested) - len(evident) + len(reused), 1), list[Fact]()
        for unit, column in nested:
            if (unit, column) not in evident and (
                any(unit.is_like(other) for other, _ in evident) or not self._are_alike(unit, column, level)
            ):
                continue
            larger = [each for each in self.ignored if unit.lies_within(each.codes) and self._lies_within(each, column)]
            if larger and unit not in repeated:
                facts = facts or [UnitsWithinIgnored(unit.name, unit.n_values, larger[0].name)]
            elif unit not in repeated:
                raise self._unit_fault(unit, column, repeated)
        for unit, column in reused:
            if self._differ_by_group(unit, column, level):
                raise FaultError(
                    f"Column {unit.name!r} has the same values in several groups of {column.name!r}, but the samples "
                    "that share one within a group are clearly alike, as if each group numbered its own. If so, give "
                    f"each a name of its own, which has more power. Either way, give it as `subject`.{_loss(unit)}",
                    {"subject": unit.name},
                    [unit.name],
                )
        if repeated:
            unit = repeated[0]
            raise FaultError(
                f"Column {unit.name!r} says that the {unit.is_stated.sum():,} samples come from {unit.n_values:,} "
                "subjects, and taking them as independent would give false findings. Give it as `subject`, for "
                "conclusions about the population; or as a covariate, for conclusions about these subjects alone; or "
                f"set `independent` if the samples really are.{_loss(unit)}",
                {"subject": unit.name},
                [unit.name],
            )
        return facts

    def require_runs(self) -> None:
        """Raise FaultError for the largest technical batch that goes with a tested term."""
        runs = [each for each in self.others if each.meaning is Meaning.TECHNICAL]
        runs = [each for each in runs if 1 < each.n_values <= MAX_LEVELS and each.is_stated.mean() > 0.5]
        known = [_indicators(each) for each in runs if each in self.ignored]
        distinct: list[_Partition] = []
        for run in runs:
            if not any(run.is_like(other) for other in (*self.ignored, *distinct)) and self._has_company(run):
                distinct.append(run)
        for run in distinct:
            for term in self.terms:
                given = np.hstack([term.given, *known])
                chance = chance_of_imbalance(_indicators(run), term.matrix, given, self.subjects)
                if chance < _LEVEL / (len(distinct) * len(self.terms)):
                    raise FaultError(
                        f"Column {run.name!r} names {run.n_values:,} technical batches, and goes with {term.name} more "
                        f"than chance would have it (p = {max(chance, 1e-16):.1g}). What differs between batches would "
                        f"pass for its effect, unless it is among the `covariates`.{_loss(run)}",
                        {"covariates": (run.name,)},
                        [run.name],
                    )

    def associated(self) -> tuple[Association, ...]:
        """Return the other columns that go most with a tested one."""
        found, n_free = [], int(self.subjects.max())
        for column in self.tested:
            basis, groups = basis_of(column.matrix - column.matrix.mean(axis=0)), self.groups[column.name]
            between = _lie_within(self.subjects, groups.codes)
            for other in self.others:
                if other.n_values > 1 and not (column.levels and other.is_like(groups)):
                    share, chance = _association(other, basis, n_free if between else len(basis) - 1)
                    found += [Association(str(other.name), column.name, round(share, 2))] * (chance < _LISTED_BELOW)
        return tuple(sorted(found, key=lambda each: -each.share)[:_MOST_LISTED])

    def _is_unheeded_subject(self, unit: _Partition) -> bool:
        if self.handling.subject is not None or unit.meaning is not Meaning.SUBJECT:
            return False
        # A study may name its subjects twice, by a code and by a number.
        return not any(each.lies_within(unit.codes) for each in self.used if each.meaning is Meaning.SUBJECT)

    def _has_company(self, unit: _Partition) -> bool:
        """Tell whether a column's values repeat among subjects."""
        sizes = np.bincount(unit.codes[_distinct_rows(unit.codes, self.subjects)])
        return bool((sizes**2).sum() / sizes.sum() - 1 >= _LEAST_COMPANY)

    def _lies_within(self, unit: _Partition, column: Column) -> bool:
        """Tell whether a column is laid out as a unit within the groups of a tested one."""
        groups, is_named = self.groups[column.name], unit.meaning.is_unit
        if unit.n_values < 2:
            return False
        rows = np.arange(len(self.subjects))
        if self.handling.subject is not None:
            rows = _distinct_rows(unit.codes, self.subjects, groups.codes)
        correlation, chance = intraclass_correlation(unit.codes[rows], column.matrix[rows])
        is_exact = correlation > 1 - 1e-9
        if correlation < (_NESTED if is_named else _WHOLLY_NESTED) or not (is_exact or chance < _LEVEL):
            return False
        if unit.meaning is Meaning.TECHNICAL:  # otherwise it can be a covariate
            return is_exact and column.name in self._main_effects  # it cancels out of an interaction
        if unit.meaning in (Meaning.HOUSING, Meaning.SUBJECT):
            return True
        if (column.levels and unit.is_like(groups)) or unit.is_time_or_body_site:
            return False
        return is_named or (self._are_enough(unit, column) and not self._is_derived(unit, column))

    def _is_evident(self, unit: _Partition, column: Column) -> bool:
        """Tell whether its name is enough. A `location` that divides one group alone may be that of a disease."""
        if unit.meaning is Meaning.SOURCE and column.levels:
            return bool(self._values_per_group(unit, column)[-2] > 1)
        return unit.meaning.is_unit or unit.meaning is Meaning.TECHNICAL

    def _may_be_reused(self, unit: _Partition, column: Column) -> bool:
        """Tell whether cages may be numbered afresh in each group, and so only seem to hold several groups."""
        groups = self.groups[column.name].codes
        if unit.meaning is not Meaning.HOUSING or not column.levels or not _lie_within(self.subjects, groups):
            return False
        n_cells = len(_distinct_rows(unit.codes, groups))
        return (
            unit.n_values > 1
            and _lie_within(self.subjects, unit.codes)
            and unit.n_codes < n_cells <= self.subjects.max()
        )

    def _values_per_group(self, unit: _Partition, column: Column) -> np.ndarray:
        groups = self.groups[column.name].codes
        rows = _distinct_rows(unit.codes, groups)
        return np.sort(np.bincount(groups[rows], unit.is_stated[rows]))

    def _are_enough(self, unit: _Partition, column: Column) -> bool:
        if not column.levels:
            return unit.n_values >= _FEWEST_UNITS
        per_group = self._values_per_group(unit, column)
        return bool(min(per_group[-2], np.median(per_group)) >= _FEWEST_IN_GROUP)

    def _is_derived(self, unit: _Partition, column: Column) -> bool:
        """Tell whether a column is the tested number on another scale, or the group crossed with one or two others."""
        groups = self.groups[column.name]
        if not column.levels and unit.is_like(groups) and _rises_with(unit, column):
            return True
        factors = [
            each
            for each in self.every
            if 1 < each.n_codes < unit.n_codes and unit.lies_within(each.codes) and not each.lies_within(groups.codes)
        ]
        for chosen in (*combinations(factors, 1), *combinations(factors[:_MOST_LISTED], 2)):
            cells = len(_distinct_rows(groups.codes, *(each.codes for each in chosen)))
            n_possible = groups.n_codes * prod(each.n_codes for each in chosen)
            if cells == unit.n_codes and 4 * cells >= 3 * n_possible:
                return True
        return False

    def _are_alike(self, unit: _Partition, column: Column, level: float) -> bool:
        above = [each for each in self.tested if each is column or unit.lies_within(self.groups[each.name].codes)]
        known = [each.matrix for each in above]
        if _rises_with(unit, column):  # the groups may have been cut from it, and then only its trend shows
            known += [np.nan_to_num(np.asarray(unit.numbers))]
        return self._share_profiles(unit.codes, self.groups[column.name].codes * bool(column.levels), known, level)

    def _differ_by_group(self, unit: _Partition, column: Column, level: float) -> bool:
        return self._share_profiles(self.groups[column.name].codes, unit.codes, [column.matrix], level)

    def _share_profiles(self, codes: np.ndarray, strata: np.ndarray, known: list[np.ndarray], level: float) -> bool:
        """Tell whether subjects with one code are more alike than others of their stratum, apart from what is known."""
        basis = basis_of(np.column_stack([np.ones(len(codes)), *known]))
        residuals = self._measured - basis @ (basis.T @ self._measured)
        _, rows, cells = np.unique(_joined(codes, self.subjects), return_index=True, return_inverse=True)
        means = sums_by(cells, residuals) / np.bincount(cells)[:, None]
        return are_alike(codes[rows], means / np.maximum(means.std(axis=0), 1e-12), strata[rows], level)

    @cached_property
    def _measured(self) -> np.ndarray:
        return self._profiles()

    def _unit_fault(self, unit: _Partition, column: Column, repeated: Sequence[_Partition]) -> FaultError:
        is_exact, subject = unit.lies_within(self.groups[column.name].codes), self.handling.subject
        found = (
            f"Column {unit.name!r} divides the {'samples' if subject is None else 'subjects'} into {unit.n_values:,} "
            f"sets, and {column.name!r} is {'' if is_exact else 'mostly '}the same within each."
        )
        holds_subjects = _lie_within(self.subjects[unit.is_stated], unit.codes[unit.is_stated])
        too_few = unit.n_values < _FEWEST_UNITS
        if not is_exact and (too_few or not holds_subjects):
            cause = "What differs between them would pass for its effect, unless it is among the `covariates`."
            return FaultError(f"{found} {cause}{_loss(unit)}", {"covariates": (unit.name,)}, [unit.name])
        is_confounded = column.levels and unit.is_like(self.groups[column.name])
        if is_confounded or not holds_subjects or (unit.meaning is Meaning.TECHNICAL and too_few):
            cause = "The two are confounded: this study can't tell them apart, so a difference could be due to either."
            return FaultError(f"{found} {cause}", {"ignore": (unit.name,)})
        found += "" if unit.meaning.is_label else " The samples of a set are clearly alike."
        found += " Taking them as independent would give false findings, so give it as `subject`"
        found += f", in place of {subject!r}." if subject else "."
        if smaller := [each.name for each in repeated if each.lies_within(unit.codes)]:
            found += f" That also allows for {name_some(smaller)}, which repeats within it."
        if too_few:
            found += " So few can hardly show a difference: that takes more of them, not more samples of each."
        return FaultError(found + _loss(unit), {"subject": unit.name}, [unit.name])


def _columns_of(terms: Sequence[Tested]) -> list[Column]:
    return list({each.name: each for term in terms for each in term.columns}.values())


def _rises_with(unit: _Partition, column: Column) -> bool:
    """Tell whether a column holds numbers of which each tested value takes one stretch."""
    if unit.numbers is None:
        return False
    values = column.values[np.argsort(unit.numbers)[: np.isfinite(unit.numbers).sum()]]
    if column.levels:
        return int((values[1:] != values[:-1]).sum()) < len(column.levels)
    return not ((np.diff(values) > 0).any() and (np.diff(values) < 0).any())


def _association(other: _Partition, basis: np.ndarray, n_free: int) -> tuple[float, float]:
    """Return the share of variation that a column and the tested one have in common, and its p-value."""
    rows = other.is_stated if other.numbers is None else np.isfinite(other.numbers)
    tested = basis if rows.all() else basis_of(basis[rows] - basis[rows].mean(axis=0)) if rows.any() else basis[:0, :0]
    n_free, n_tested = int(n_free * rows.mean()), tested.shape[1]
    if not n_tested:
        return 0.0, 1.0
    if other.numbers is not None:
        centred = other.numbers[rows] - other.numbers[rows].mean()
        share = float(((centred @ tested) ** 2).sum() / max(centred @ centred, 1e-300))
        return share, chance_of_share(share, n_tested, n_free)
    if _FEWEST_IN_GROUP * other.n_values > n_free + 1:
        return 0.0, 1.0
    total = float((sums_by(other.codes[rows], tested) ** 2).sum(axis=1) @ (1 / np.bincount(other.codes[rows])))
    return total / min(n_tested, other.n_values - 1), chance_of_share(
        total / n_tested, other.n_values - 1, n_free, n_tested
    )


def _indicators(run: _Partition) -> np.ndarray:
    """A batch of one sample shares nothing with another, so it gets no column."""
    return (run.codes[:, None] == np.flatnonzero(np.bincount(run.codes) > 1)) * 1.0


def _loss(column: _Partition) -> str:
    n_lacking = int((~column.is_stated).sum())
    return f" Fill in its {n_lacking:,} missing values, or those samples are left out." if n_lacking else ""


def _lie_within(smaller: np.ndarray, larger: np.ndarray) -> bool:
    of_smaller = np.empty(smaller.max() + 1, dtype=larger.dtype)
    of_smaller[smaller] = larger
    return bool((of_smaller[smaller] == larger).all())


def _joined(*codes: np.ndarray) -> np.ndarray:
    return np.ravel_multi_index(codes, [each.max() + 1 for each in codes])


def _distinct_rows(*codes: np.ndarray) -> np.ndarray:
    return np.unique(_joined(*codes), return_index=True)[1]
