"""The whole question as one design, for what concerns all samples at once."""

import numpy as np

from q2_dbotu.stats.collinearity import independent_columns
from q2_dbotu.stats.regression import LinearModel
from q2_dbotu.stats.subjects import Subjects
from q2_dbotu.study.design import Design


def whole_model(design: Design) -> tuple[LinearModel, int]:
    """Return a model of independent columns, and how many of the last are the tested term."""
    question = design.question
    coded = {
        name: (
            values[:, None] == np.array(design.levels[name][1:], dtype=object)
            if name in design.levels
            else values[:, None]
        )
        * 1.0
        for name, values in design.columns.items()
    }
    if question.interaction is None:
        term = coded.pop(question.group)
    else:
        term = (coded[question.group][:, :, None] * coded[question.interaction][:, None]).reshape(
            len(design.subjects), -1
        )
    matrix = np.hstack([*coded.values(), term])
    kept = np.array(independent_columns(matrix))
    n_tested = np.count_nonzero(kept >= matrix.shape[1] - term.shape[1])
    return LinearModel.of(np.column_stack([np.ones(len(matrix)), matrix[:, kept]]), Subjects(design.subjects)), int(
        n_tested
    )
