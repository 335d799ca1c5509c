"""Units that a call overlooks: subjects that repeat, and cages, litters or sites that lie within groups."""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from itertools import combinations, product
from math import prod

import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Fact
from q2_dbotu.common.messages import name_some
from q2_dbotu.stats.association import are_alike, intraclass_correlation, sums_by
from q2_dbotu.study.coding import MAX_LEVELS, Column, Tested, columns_of
from q2_dbotu.study.facts import UnitsWithinIgnored
from q2_dbotu.study.names import Meaning, names_replicates, names_treatments
from q2_dbotu.study.partitions import Partition, distinct_rows, joined, lie_within
from q2_dbotu.study.question import Handling
from q2_dbotu.study.refusal import FaultError

# Conventions, fitted to no study. benchmarks/study measures what they give.
_ALIKE_LEVEL = 0.025  # the chance that sets which don't differ are taken to be alike, over all columns
_UNLIKELY = 0.004  # the level of a test of something that few studies have: mixed cages, or numbers used twice
_NESTED = 0.5  # the intraclass correlation of the tested column from which a unit lies within its groups
_PARTLY_NESTED = 0.25  # the same for a named unit whose samples are alike
_FEWEST_IN_GROUP, _FEWEST_UNITS = 3, 6  # 3 against 3 is the least that a test of units could tell apart
_SCORE_DEGREE = 3  # of the curve allowed for in numbers that span groups, as a score does more often than a cage
_MOST_CROSSED = 10  # columns, among which pairs are tried as the factors of a design


class Units:
    """The search for units among the `partitions`, which are all the metadata's columns, the coarsest first."""

    def __init__(
        self,
        partitions: Sequence[Partition],
        handling: Handling,
        used: Collection[str],
        terms: Sequence[Tested],
        subjects: np.ndarray,
        profiles: Callable[[], np.ndarray],
    ) -> None:
        self._partitions, self._subject, self._subjects = partitions, handling.subject, subjects
        self._tested, self._profiles = columns_of(terms), cache(profiles)
        self._main_effects = [term.columns[0] for term in terms if len(term.columns) == 1]
        self._groups = {each: Partition(each.name, pd.factorize(each.values)[0]) for each in self._tested}
        self._ignored = [each for each in partitions if each.name in handling.ignore]
        self._used = [each for each in partitions if each.name in used]
        tested = [each.name for each in self._tested]
        heeded = [*self._ignored, *(each for each in self._used if each.meaning.is_unit and each.name not in tested)]
        self._covariates = [each for each in self._used if each.name not in (*tested, handling.subject)]
        self._candidates = [
            each
            for each in partitions
            if each.name not in used and each.meaning not in (Meaning.AMOUNT, Meaning.CLASS)
            if each.n_values and each.n_codes < len(subjects) and not any(map(each.is_like, heeded))
            if not (each.is_yes_or_no or self._names_kinds(each))
        ]

    def require_heeded(self) -> list[Fact]:
        """Raise FaultError for the largest unit that is overlooked. Point out one that lies within an ignored one."""
        shared = [each for each in self._candidates if each.n_values > 1 and each.repeats_among(self._subjects)]
        pairs = [(each, column) for each in shared for column in self._tested]
        nested = [pair for pair in pairs if self._lies_within(*pair)]
        evident = [pair for pair in nested if self._is_evident(*pair)]
        repeated = list(filter(self._is_unheeded_subject, self._candidates))
        # Of donors and their mice, the donors are the subjects only if they were given one treatment each.
        larger = (unit for unit, column in nested if unit in repeated)
        subjects = next(larger, repeated[-1]) if repeated else None
        level, facts = _ALIKE_LEVEL / max(len(nested) - len(evident), 1), list[Fact]()
        for unit, column in nested:
            if unit in repeated or (subjects and unit.lies_within(subjects.codes)):
                continue
            if (unit, column) not in evident and (
                any(unit.is_like(other) for other, _ in evident) or not self._are_alike(unit, column, level)
            ):
                continue
            if not (ignored := self._ignored_around(unit, column)):
                raise self._fault(unit, column, repeated)
            facts = facts or [UnitsWithinIgnored(unit.name, unit.n_values, ignored.name)]
        for unit, column in pairs:
            if self._are_cells_alike(unit, column):
                raise FaultError(
                    f"Column {unit.name!r} has the same values in several groups of {column.name!r}, but the samples "
                    "that share one within a group are clearly alike, as if each group numbered its own. If so, give "
                    f"each a name of its own, which has more power. Either way, give it as `subject`.{unit.loss}",
                    {"subject": unit.name},
                    [unit.name],
                )
        for unit, column in product(self._covariates, self._tested):
            if self._are_cells_alike(unit, column):
                raise FaultError(
                    f"Column {unit.name!r} is a covariate, but the samples that share both it and a group of "
                    f"{column.name!r} are clearly alike, as those of one plot are. Taking them as independent would "
                    "give false findings. Take it out of the covariates and give it as `subject`, or set `independent` "
                    "if the samples really are.",
                    {"subject": unit.name},
                )
        if subjects and subjects.n_values == 1:
            raise FaultError(
                f"Column {subjects.name!r} says that all samples come from one subject, so the conclusions would be "
                "about that one alone. If you mean that, or the column doesn't name subjects, name it in `ignore`.",
                {"ignore": (subjects.name,)},
            )
        if subjects:
            raise FaultError(
                f"Column {subjects.name!r} says that the {subjects.is_stated.sum():,} samples come from "
                f"{subjects.n_values:,} subjects, and taking them as independent would give false findings. Give it as "
                "`subject`, for conclusions about the population; or as a covariate, for conclusions about these "
                f"subjects alone; or set `independent` if the samples really are.{subjects.loss}",
                {"subject": subjects.name},
                [subjects.name],
            )
        return facts

    def _renames(self, unit: Partition, column: Column) -> bool:
        return bool(column.levels) and unit.is_like(self._groups[column])

    def _names_kinds(self, unit: Partition) -> bool:
        """Tell whether a column such as `subject` only renames the groups, as Patient and Control."""
        renames = (self._renames(unit, each) for each in self._tested)
        return unit.meaning is Meaning.SUBJECT and any(renames) and not unit.is_numbered

    def _ignored_around(self, unit: Partition, column: Column) -> Partition | None:
        """Return the larger unit with which this one is ignored. Subjects and cages never are."""
        if unit.meaning in (Meaning.SUBJECT, Meaning.HOUSING):
            return None
        around = (
            each for each in self._ignored if unit.lies_within(each.codes) and each.meaning is not Meaning.TECHNICAL
        )
        return next(
            (each for each in around if self._lies_within(each, column) and not self._renames(each, column)), None
        )

    def _is_unheeded_subject(self, unit: Partition) -> bool:
        if self._subject is not None or unit.meaning is not Meaning.SUBJECT:
            return False
        # A study may name its subjects twice, by a code and by a number.
        return not any(each.lies_within(unit.codes) for each in self._used if each.meaning is Meaning.SUBJECT)

    def _nesting(self, unit: Partition, column: Column) -> tuple[float, float]:
        groups = self._groups[column].codes
        rows = slice(None) if self._subject is None else distinct_rows(unit.codes, self._subjects, groups)
        return intraclass_correlation(unit.codes[rows], column.matrix[rows])

    def _lies_within(self, unit: Partition, column: Column) -> bool:
        """Tell whether a column is laid out as a unit within the groups of a tested one."""
        is_named = unit.meaning.is_unit
        if unit.n_values < _FEWEST_UNITS and not (is_named or unit.meaning is Meaning.TECHNICAL):
            return False
        correlation, chance = self._nesting(unit, column)
        is_exact = correlation > 1 - 1e-9
        if correlation < (_PARTLY_NESTED if is_named else _NESTED) or not (is_exact or chance < _UNLIKELY):
            return False
        if unit.meaning is Meaning.TECHNICAL:  # otherwise it can be a covariate, or cancels out of an interaction
            return is_exact and column in self._main_effects
        if unit.meaning is Meaning.HOUSING:
            return True
        if self._renames(unit, column) or unit.is_fractional or unit.is_time_or_body_site:
            return False
        return is_named or (
            not names_treatments(unit.name) and self._are_enough(unit, column) and not self._is_derived(unit, column)
        )

    def _is_evident(self, unit: Partition, column: Column) -> bool:
        """Tell whether its name is enough. A `location` that divides one group alone may be that of a disease."""
        if self._nesting(unit, column)[0] < _NESTED:
            return False
        if unit.meaning is Meaning.SOURCE and column.levels:
            return bool(self._values_per_group(unit, column)[-2] > 1)
        return unit.meaning.is_unit or unit.meaning is Meaning.TECHNICAL

    def _values_per_group(self, unit: Partition, column: Column) -> np.ndarray:
        """Count each value for the group that has most of its samples."""
        groups = self._groups[column]
        sizes = sums_by(unit.codes, np.eye(groups.n_codes)[groups.codes])[: unit.n_values]
        return np.sort(np.bincount(sizes.argmax(axis=1), minlength=groups.n_codes))

    def _are_enough(self, unit: Partition, column: Column) -> bool:
        if not column.levels:
            return True
        per_group = self._values_per_group(unit, column)
        return bool(min(per_group[-2], np.median(per_group)) >= _FEWEST_IN_GROUP)

    def _is_derived(self, unit: Partition, column: Column) -> bool:
        """Tell whether a column is the tested number on another scale, or the group crossed with one or two others."""
        groups = self._groups[column]
        if not column.levels and unit.is_like(groups) and _rises_with(unit, column):
            return True
        factors = [
            each
            for each in self._partitions
            if 1 < each.n_codes < unit.n_codes and unit.lies_within(each.codes) and not each.lies_within(groups.codes)
            if each.meaning
            in (Meaning.CLASS, Meaning.AMOUNT, Meaning.UNKNOWN)  # a group's replicate or block is a unit
        ]
        for chosen in (*combinations(factors, 1), *combinations(factors[:_MOST_CROSSED], 2)):
            n_cells = len(distinct_rows(groups.codes, *(each.codes for each in chosen)))
            n_possible = groups.n_codes * prod(each.n_codes for each in chosen)
            if n_cells == unit.n_codes and 4 * n_cells >= 3 * n_possible:
                return True
        return False

    def _are_alike(self, unit: Partition, column: Column, level: float) -> bool:
        above = [each for each in self._tested if each is column or unit.lies_within(self._groups[each].codes)]
        known = [each.matrix for each in above]
        if unit.numbers is not None:  # it may be a score, and then only a smooth trend shows
            centred = np.nan_to_num(unit.numbers - np.nanmean(unit.numbers))
            is_exact = unit.lies_within(self._groups[column].codes)
            known += [centred**power for power in range(1, 2 if is_exact else _SCORE_DEGREE + 1)]
        return self._share_profiles(unit.codes, self._groups[column].codes * bool(column.levels), known, level)

    def _are_cells_alike(self, unit: Partition, column: Column) -> bool:
        """Tell whether a group's samples of one value are replicates, as in its own cage 1, or its plot of a block."""
        groups, subjects = self._groups[column].codes, self._subjects
        return bool(
            names_replicates(unit.name)
            and column.levels
            and lie_within(subjects, joined(groups, unit.codes))
            and unit.n_codes <= MAX_LEVELS
            and unit.n_codes < len(distinct_rows(unit.codes, groups)) <= (subjects.max() + 1) / 2
            and self._share_profiles(unit.codes, groups, [np.eye(unit.n_codes)[unit.codes]], _UNLIKELY)
        )

    def _share_profiles(self, codes: np.ndarray, strata: np.ndarray, known: list[np.ndarray], level: float) -> bool:
        """Tell whether subjects with one code are more alike than others of their stratum, apart from the `known`."""
        _, rows, cells = np.unique(joined(codes, self._subjects), return_index=True, return_inverse=True)
        profiles, columns = (
            sums_by(cells, each) / np.bincount(cells)[:, None] for each in (self._profiles(), np.column_stack(known))
        )
        return are_alike(codes[rows], strata[rows], profiles, columns, level)

    def _fault(self, unit: Partition, column: Column, repeated: Sequence[Partition]) -> FaultError:
        groups, subject = self._groups[column], self._subject
        is_exact, too_few = unit.lies_within(groups.codes), unit.n_values < _FEWEST_UNITS
        found = (
            f"Column {unit.name!r} divides the {'samples' if subject is None else 'subjects'} into {unit.n_values:,} "
            f"sets, and {column.name!r} is {'' if is_exact else 'mostly '}the same within each."
        )
        holds_subjects = lie_within(self._subjects[unit.is_stated], unit.codes[unit.is_stated])
        if not is_exact and (too_few or not holds_subjects):
            cause = "What differs between them would pass for its effect, unless it is among the `covariates`."
            return FaultError(f"{found} {cause}{unit.loss}", {"covariates": (unit.name,)}, [unit.name])
        if self._renames(unit, column) or (unit.meaning is Meaning.TECHNICAL and (too_few or not holds_subjects)):
            cause = "The two are confounded: this study can't tell them apart, so a difference could be due to either."
            return FaultError(f"{found} {cause}", {"ignore": (unit.name,)})
        if not holds_subjects and lie_within(self._subjects, groups.codes):
            cause = (
                f"It cuts across {subject!r}, and only one unit can be allowed for. Give as `subject` the one that "
                "matters more, and name the other in `ignore`. That leaves some risk of false findings."
            )
            return FaultError(f"{found} {cause}", {"ignore": (unit.name,)})
        found += "" if holds_subjects else f" The values of {subject!r} recur in several, as if each numbered its own."
        found += "" if unit.meaning.is_label else " The samples of a set are clearly alike."
        found += " Taking them as independent would give false findings, so give it as `subject`"
        found += f", in place of {subject!r}." if subject else "."
        if smaller := [each.name for each in repeated if each.lies_within(unit.codes)]:
            found += f" That also allows for {name_some(smaller)}, which repeats within it."
        if too_few:
            found += " So few can't show a difference: that takes more of them, not more samples of each."
        return FaultError(found + unit.loss, {"subject": unit.name}, [unit.name])


def _rises_with(unit: Partition, column: Column) -> bool:
    """Tell whether a column holds numbers that only rise, or only fall, with the tested ones."""
    if unit.numbers is None:
        return False
    values = column.values[np.argsort(unit.numbers)[: np.isfinite(unit.numbers).sum()]]
    return not ((np.diff(values) > 0).any() and (np.diff(values) < 0).any())
