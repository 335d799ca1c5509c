"""A question as contrasts, each one column of a linear design given the others.

Groups, slopes and interactions all take this form. A contrast of two levels uses only their samples, so that an
unrelated third group, with its own spread and features, can't sway it.
"""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Fact
from q2_dbotu.common.messages import name_some
from q2_dbotu.stats.collinearity import (
    dependent_columns,
    independent_columns,
    is_constant,
    require_independent_covariates,
    require_subjects,
)
from q2_dbotu.study.coding import MAX_GROUPS, Coded, Column, Term, Tested, code_columns, read_column, subject_codes
from q2_dbotu.study.facts import NeededNoAdjustment, NotEstimable, UnitOfReplication
from q2_dbotu.study.question import Question


@dataclass(frozen=True)
class Contrast:
    """The coefficient of `tested` given `nuisance`, among some samples.

    Attributes
    ----------
    group, interaction
        What is compared, and what that comparison may change with.
    rows : n
        The samples, as positions in the design.
    tested : n
        An indicator, a number in the user's unit, or the product of two. In a product, numbers are centred, or one far
        from zero would seem a multiple of the other factor.
    nuisance : n × k
        Independent columns, the intercept first. Subjects are not among them.
    subjects : n
        Each sample's subject, coded as in the design.
    """

    group: Term
    interaction: Term | None
    rows: np.ndarray
    tested: np.ndarray
    nuisance: np.ndarray
    subjects: np.ndarray

    @property
    def name(self) -> str:
        return " by ".join(each.comparison for each in (self.group, self.interaction) if each)

    @property
    def n_subjects(self) -> int:
        return len(np.unique(self.subjects))


@dataclass(frozen=True)
class Design:
    """`columns` holds each predictor as numbers or labels, `levels` those of the categorical ones, reference first.

    `subjects` codes each sample's subject from zero. Without a subject column, each sample has its own.
    """

    question: Question
    sample_ids: np.ndarray
    columns: dict[str, np.ndarray]
    levels: dict[str, list[str]]
    subjects: np.ndarray
    contrasts: tuple[Contrast, ...]
    facts: tuple[Fact, ...]
    read: dict[str, Column]

    @property
    def tested(self) -> Tested:
        """The whole term that is tested, given the covariates and, for an interaction, both main effects."""
        tested = self.question.tested
        given = [each.matrix for name, each in self.read.items() if name not in tested or len(tested) > 1]
        return Tested(tuple(self.read[name] for name in tested), np.hstack([np.empty((len(self.subjects), 0)), *given]))

    def group_sizes(self, is_counted: np.ndarray | bool = True) -> dict[str, int]:
        """Return each group's number of subjects among some samples, reference first. A number has no groups."""
        groups, levels = self.columns[self.question.group], self.levels.get(self.question.group, [])
        return {level: len(set(self.subjects[is_counted & (groups == level)])) for level in levels}


def read_group(frame: pd.DataFrame, question: Question, subjects: np.ndarray) -> Column:
    return read_column(frame[question.group], "group", question, subjects, question.reference, question.needs_groups)


def build_design(frame: pd.DataFrame, question: Question) -> Design:
    """Lay out the contrasts. `frame` holds the question's columns for the samples analysed, with no missing cell.

    Raises
    ------
    ValueError
        If a column can't be read, or no contrast can be estimated.
    """
    subjects = subject_codes(frame, question.subject)
    read = {question.group: read_group(frame, question, subjects)}
    for name in question.predictors[1:]:
        is_interaction = name == question.interaction
        baseline = question.baseline if is_interaction else None
        read[name] = read_column(
            frame[name], "interaction" if is_interaction else "covariate", question, subjects, baseline
        )
    coded = code_columns(read.values(), len(frame))
    levels = {name: list(each.levels) for name, each in read.items() if each.levels}
    _require_estimable(coded, levels, question)

    facts = [*coded.facts, UnitOfReplication(question.subject, int(subjects.max()) + 1)]
    groups = _differences(question.group, levels, question.comparisons != "reference")
    changes = [None] if question.interaction is None else _differences(question.interaction, levels, False)
    contrasts, failed = [], []
    for group, change in product(groups, changes):
        contrast, dropped = _contrast(coded, group, change, subjects)
        matrix = np.column_stack([contrast.nuisance, contrast.tested])
        if len(matrix) <= matrix.shape[1] or matrix.shape[1] - 1 not in independent_columns(matrix):
            failed.append(contrast.name)
            continue
        contrasts.append(contrast)
        facts += [NeededNoAdjustment(contrast.name, dropped)] if dropped else []
    if not contrasts:
        raise ValueError(
            f"{NotEstimable(tuple(failed)).sentence()} Each combination of the levels compared needs samples: merge "
            "levels, or use fewer covariates."
        )
    facts += [NotEstimable(tuple(failed))] if failed else []
    ids = frame.index.to_numpy()
    return Design(question, ids, coded.columns, levels, subjects, tuple(contrasts), tuple(facts), read)


def _require_estimable(coded: Coded, levels: dict[str, list[str]], question: Question) -> None:
    for name in (question.group, question.interaction):
        if name in levels and len(levels[name]) > MAX_GROUPS:
            raise ValueError(
                f"Column {name!r} has {len(levels[name]):,} different values for {len(coded.matrix):,} samples, such "
                f"as {name_some(levels[name])}, and the limit is {MAX_GROUPS} groups. Choose a column that names "
                "groups, or sort these values into a few classes."
            )
        if name is not None and name not in levels and is_constant(values := coded.columns[name]):
            raise ValueError(
                f"Column {name!r} is {values[0]:g} in all {len(values):,} samples analysed, so it has no effect to "
                "test. Choose another column, or add samples that differ in it."
            )
    require_subjects(len(coded.matrix), len(coded.terms) + 1)
    is_group = np.array([term.column == question.group for term in coded.terms])
    if is_constant(coded.matrix).any():
        require_independent_covariates(coded.matrix, [term.name for term in coded.terms])
    # Covariates may follow from one another, as sex does from the subject. Only the group must stand apart.
    others = np.flatnonzero(~is_group)[independent_columns(coded.matrix[:, ~is_group])]
    if not set(independent_columns(coded.matrix[:, [*others, *np.flatnonzero(is_group)]])) - set(range(len(others))):
        order = [*others, 0]
        involved = {coded.terms[order[index]].column for index in dependent_columns(coded.matrix[:, order])}
        raise ValueError(
            f"{question.group!r} is confounded with {name_some(sorted(involved - {question.group}))}: one follows from "
            "the other, so their effects can't be told apart in this study. Without the adjustment, a difference "
            "could be due to either. If it names subjects, cages or sites, give it as `subject` instead."
        )


def _differences(column: str, levels: dict[str, list[str]], all_pairs: bool) -> list[Term]:
    if column not in levels:
        return [Term(column)]
    pairs = combinations(levels[column], 2)
    return [Term(column, level, first) for first, level in pairs if all_pairs or first == levels[column][0]]


def _contrast(coded: Coded, group: Term, change: Term | None, subjects: np.ndarray) -> tuple[Contrast, tuple[str, ...]]:
    """Return a contrast, and the covariates that drop out of it."""
    factors = [group] if change is None else [group, change]
    used = np.ones(len(subjects), dtype=bool)
    for each in factors:
        if each.level:
            used &= np.isin(coded.columns[each.column], [each.level, each.reference])
    rows = np.flatnonzero(used)
    values = [
        (coded.columns[each.column] == each.level if each.level else coded.columns[each.column])[rows].astype(float)
        for each in factors
    ]
    own = {each.column for each in factors}
    terms = [index for index, term in enumerate(coded.terms) if term.column not in own]
    main_effects = [] if change is None else values
    candidates = np.column_stack([*main_effects, coded.matrix[rows][:, terms]])
    kept = independent_columns(candidates) if len(rows) else []
    dropped = tuple(coded.terms[term].name for at, term in enumerate(terms, len(main_effects)) if at not in kept)
    nuisance = np.column_stack([np.ones(len(rows)), candidates[:, kept]])
    if change is not None and len(rows):
        values = [value if each.level else value - value.mean() for each, value in zip(factors, values, strict=True)]
    return Contrast(group, change, rows, np.prod(values, axis=0), nuisance, subjects[rows]), dropped
