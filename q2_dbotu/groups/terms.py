"""The tested term as a whole: one design for all samples, and the contrasts of a test of any difference."""

import numpy as np

from q2_dbotu.stats.collinearity import independent_columns
from q2_dbotu.stats.regression import LinearModel, least_squares_fit
from q2_dbotu.stats.subjects import Subjects
from q2_dbotu.study.coding import Term
from q2_dbotu.study.design import Contrast, Design

THE_REST = "the other groups"


def whole_model(design: Design) -> LinearModel:
    """Return a model of independent columns, of which the last are the tested term."""
    question, coded = design.question, _coded(design)
    if question.interaction is None:
        term = coded.pop(question.group)
    else:
        # Numbers are centred, as in a contrast.
        names = question.group, question.interaction
        group, other = (coded[name] if name in design.levels else coded[name] - coded[name].mean() for name in names)
        term = (group[:, :, None] * other[:, None]).reshape(len(design.subjects), -1)
    return _model(np.hstack([np.ones((len(term), 1)), *coded.values()]), term, design.subjects)


def joint_model(contrasts: list[Contrast]) -> LinearModel:
    """Return the same for the contrasts of one test. Of several, the last follows from the others."""
    return _model(contrasts[0].nuisance, np.column_stack([each.tested for each in contrasts]), contrasts[0].subjects)


def for_normalisation(model: LinearModel, design: Design) -> LinearModel:
    """Return the model with an interaction as what the other columns leave of its product.

    Sizes are shifted along the tested term. A plain product holds main effects, which depend on the reference level.
    """
    if design.question.interaction is None:
        return model
    given, term = np.hsplit(model.design, [model.design.shape[1] - model.n_tested])
    return LinearModel.of(np.hstack([given, term - least_squares_fit(given, term)]), model.subjects, model.n_tested)


def contrasts_by_test(design: Design) -> list[list[Contrast]]:
    """Return the contrasts behind each test of a feature. That of any difference sets each group against the rest."""
    if design.question.comparisons != "any" or len(design.levels[design.question.group]) == 2:
        return [[each] for each in design.contrasts]
    return [
        _against_the_rest(design, change) for change in dict.fromkeys(each.interaction for each in design.contrasts)
    ]


def _against_the_rest(design: Design, change: Term | None) -> list[Contrast]:
    group, coded = design.question.group, _coded(design)
    rows = np.arange(len(design.subjects))
    if change is None:
        del coded[group]
        other = np.ones(len(rows))
    elif change.level:
        other = (design.columns[change.column] == change.level) * 1.0
        rows = np.flatnonzero(np.isin(design.columns[change.column], [change.level, change.reference]))
    else:
        other = design.columns[change.column] - design.columns[change.column].mean()
    given = np.hstack([np.empty((len(other), 0)), *coded.values()])[rows]
    nuisance = np.column_stack([np.ones(len(rows)), given[:, independent_columns(given)]])
    contrasts = []
    for level in design.levels[group]:
        tested = ((design.columns[group] == level) * other)[rows]
        if nuisance.shape[1] in independent_columns(np.column_stack([nuisance, tested])):
            difference = Term(group, level, THE_REST)
            contrasts.append(Contrast(difference, change, rows, tested, nuisance, design.subjects[rows]))
    return contrasts


def _coded(design: Design) -> dict[str, np.ndarray]:
    return {name: column.matrix for name, column in design.read.items()}


def _model(nuisance: np.ndarray, term: np.ndarray, subjects: np.ndarray) -> LinearModel:
    matrix = np.hstack([nuisance, term])
    kept = np.array([0, *independent_columns(matrix)])
    n_tested = int(np.count_nonzero(kept >= nuisance.shape[1]))
    return LinearModel.of(matrix[:, kept], Subjects(subjects), n_tested)
