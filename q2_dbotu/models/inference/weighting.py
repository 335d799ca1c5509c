"""Fit a model again with weights, so that a few subjects with many samples don't decide its effects."""

import numpy as np

from q2_dbotu.models.fit.fitted import Fitted
from q2_dbotu.models.fit.likelihood import Likelihood
from q2_dbotu.models.setup.values import mean_filled
from q2_dbotu.stats.measures.weights import changes_estimates, fit_whitening
from q2_dbotu.stats.regression import least_squares_fit


def weigh_subjects(fitted: Fitted, gradients: np.ndarray) -> Fitted:
    """Return the fit on which to test hypotheses with these `gradients`. It is the same if subjects are alike.

    Effects of covariates on complete data are weighted as in a mixed model. That mixes a subject's samples, which
    would spread a missing value and change what a path between outcomes means. There each subject has one weight.
    """
    likelihood, subjects = fitted.likelihood, fitted.subjects
    structure, design, outcomes = likelihood.structure, likelihood.design, likelihood.outcomes
    if fitted.n_subjects == len(design):
        return fitted
    cells = np.flatnonzero(gradients.any(axis=0)[structure.owners])
    can_mix = likelihood.is_complete and ((cells >= structure.n_paths) & (cells < structure.n_coefficients)).all()
    used = np.union1d([0], structure.columns[structure.n_paths : structure.n_coefficients] - structure.n_variables)
    tested = np.flatnonzero(can_mix & np.isin(used, structure.columns[cells] - structure.n_variables))
    whitening = fit_whitening(design[:, used], mean_filled(outcomes), subjects, tested)
    if can_mix:
        if not changes_estimates(whitening, design[:, used]):
            return fitted
        # The outcomes keep their size, which a fixed variance turns into the unit of an effect.
        mixed, values = whitening(design), whitening(outcomes)
        before, after = (
            np.linalg.norm(y - least_squares_fit(x, y), axis=0) for x, y in ((design, outcomes), (mixed, values))
        )
        scale = np.exp(np.log(before / after).mean())
        return Fitted(Likelihood(structure, scale * mixed, scale * values), subjects)
    if np.ptp(np.bincount(subjects)) == 0:
        return fitted
    roots = whitening(design[:, :1])
    roots /= np.sqrt((roots**2).mean())
    return Fitted(Likelihood(structure, roots * design, roots * outcomes, roots[:, 0] ** 2), subjects)
