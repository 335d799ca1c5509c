"""The scores of one feature under one column, by full matrices: what the fast version is held to."""

import numpy as np


def precision(weights, subjects, correlation):
    """Invert the covariance of a random intercept, among the samples that have weight."""
    between = correlation / (1 - correlation) * weights.sum() / (weights @ weights)
    covariance = np.diag(1 / weights) + between * (subjects[:, None] == subjects)
    return np.linalg.inv(covariance)


def fit(column, weights, design, penalties, subjects, correlation):
    seen = weights > 0
    weighted = design[seen].T @ precision(weights[seen], subjects[seen], correlation)
    return design @ np.linalg.solve(weighted @ design[seen] + np.diag(penalties), weighted @ column[seen])


def score_and_information(values, column, weights, design, penalties, subjects, correlation):
    seen = weights > 0
    inverse = precision(weights[seen], subjects[seen], correlation)
    design, column, values = design[seen], column[seen], values[seen]
    gram = design.T @ inverse @ design + np.diag(penalties)
    projected = inverse - inverse @ design @ np.linalg.solve(gram, design.T @ inverse)
    return column @ projected @ values, column @ projected @ column


def moderated_t(logs, column, design, typical_variance, prior_df):
    """Return the slope, its t statistic and the df, for independent samples that all show the feature."""
    whole = np.column_stack([design, column])
    coefficients, (squares,) = np.linalg.lstsq(whole, logs, rcond=None)[:2]
    df = len(logs) - whole.shape[1] + prior_df
    variance = (squares + prior_df * typical_variance) / df * np.linalg.inv(whole.T @ whole)[-1, -1]
    return coefficients[-1], coefficients[-1] / np.sqrt(variance), df
