"""Which samples each comparison uses, how its subjects enter, and its design."""

from itertools import combinations

import numpy as np
from scipy import sparse

from q2_dbotu.latent.groups.comparison import ROUNDING, Comparison
from q2_dbotu.latent.groups.record import Record
from q2_dbotu.latent.groups.samples import Study
from q2_dbotu.messages import name_some
from q2_dbotu.stats.collinearity import (
    dependent_columns,
    is_constant,
    require_independent_covariates,
    require_subjects,
)
from q2_dbotu.stats.least_squares import within_blocks
from q2_dbotu.stats.strata import FEWEST_ARRANGEMENTS, propensity_strata


def plan_comparisons(study: Study, group: str, all_pairs: bool, record: Record) -> list[Comparison]:
    """Lay out each level against the reference, or all pairs, and check that each can be estimated."""
    names = [f"{group}[{level}]" for level in study.levels[1:]] + [term.name for term in study.covariates.terms]
    require_subjects(len(study.groups), len(names) + 1)
    require_independent_covariates(np.column_stack([group_indicators(study), study.covariates.matrix]), names)
    pairs = [pair for pair in combinations(study.levels, 2) if all_pairs or pair[0] == study.levels[0]]
    return [_lay_out(study, group, level, reference, len(pairs), record) for reference, level in pairs]


def group_indicators(study: Study) -> np.ndarray:
    """Return a 0/1 column for each level but the reference."""
    return np.column_stack([study.groups == level for level in study.levels[1:]]).astype(float)


def averaging_matrix(units: np.ndarray) -> sparse.csr_matrix:
    """Return the matrix that averages the samples of each unit; its rows are in the order of the units' labels."""
    _, codes, sizes = np.unique(units, return_inverse=True, return_counts=True)
    return sparse.csr_matrix((1 / sizes[codes], (codes, np.arange(len(codes)))))


def estimable_columns(matrix: np.ndarray, blocks: np.ndarray | None) -> list[int]:
    """Return the columns that don't follow from earlier ones and the intercept, or the blocks' means."""
    free = matrix if blocks is None else within_blocks(matrix, blocks)
    absorbed = np.ptp(free, axis=0) <= ROUNDING * np.ptp(matrix, axis=0)
    kept: list[int] = []
    for column in np.flatnonzero(~(absorbed | is_constant(matrix))):
        if len(kept) + 1 < len(matrix) and not dependent_columns(free[:, [*kept, column]]):
            kept.append(column)
    return kept


def _lay_out(study: Study, group: str, level: str, reference: str, n_comparisons: int, record: Record) -> Comparison:
    name = f"{level} / {reference}"
    samples = np.concatenate([np.flatnonzero(study.groups == each) for each in (level, reference)])
    subjects, in_level = np.unique(study.subjects[samples], return_inverse=True)[1], study.groups[samples] == level
    in_both = np.isin(subjects, np.intersect1d(subjects[in_level], subjects[~in_level]))
    # Subjects seen in both groups and subjects seen in one can't be permuted together. Take the commoner kind.
    n_unpaired = min(len(set(subjects[~in_both & side])) for side in (in_level, ~in_level))
    blocked = len(set(subjects[in_both])) >= n_unpaired
    used = in_both == blocked
    if not used.all():
        where = "just one" if blocked else "both"
        record.leave_out(
            "sample", study.sample_ids[samples[~used]], f"from {name}: its subject is in {where} of the two"
        )
        record.choices.append(f"{name} leaves out the samples of subjects in {where} of its groups: {(~used).sum():,}.")
    samples, subjects, in_level = samples[used], subjects[used], in_level[used]

    units, blocks = subjects, None
    if blocked:
        # A subject's samples in one group share its state at the time, so they don't count as independent evidence.
        has_enough_pairs = 2 ** len(set(subjects)) >= FEWEST_ARRANGEMENTS
        units = 2 * subjects + in_level if has_enough_pairs else np.arange(len(samples))
        blocks = np.unique(subjects[np.unique(units, return_index=True)[1]], return_inverse=True)[1]
    averaging = averaging_matrix(units)
    columns = averaging @ np.column_stack([study.covariates.matrix[samples], in_level])
    kept = estimable_columns(columns, blocks)
    n_means = 1 if blocks is None else int(blocks.max()) + 1
    try:
        require_subjects(len(columns), len(kept) + n_means)
    except ValueError as error:
        raise ValueError(f"In the comparison {name}: {error} Or leave a small group's samples out.") from None
    terms = [term.name for term in study.covariates.terms]
    if len(terms) not in kept:
        raise ValueError(
            f"In the comparison {name}, {group!r} and the covariates {name_some(terms[index] for index in kept)} are "
            "collinear: the group follows from them, so their effects can't be told apart. Leave one covariate out."
        )
    if dropped := [term for index, term in enumerate(terms) if index not in kept]:
        record.choices.append(
            f"In {name}, {name_some(dropped)} needed no adjustment: it is constant there, or follows from the subjects "
            "or the other covariates."
        )
    design = columns[:, kept] if blocked else np.column_stack([np.ones(len(columns)), columns[:, kept]])
    strata = propensity_strata(design[:, :-1], design[:, -1], n_comparisons) if blocks is None else blocks
    return Comparison(level, reference, samples, int(in_level.sum()), averaging, design, blocks, strata)
