"""Hypotheses that rest on a sample without a residual, such as the only one of its level."""

import numpy as np

from q2_dbotu.models.fit.likelihood import Likelihood

_ROUNDING = 1e-6


def find_lone(likelihood: Likelihood, gradients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark the samples that the covariates fit exactly, and the hypotheses whose estimates those would move."""
    structure = likelihood.structure
    effects = slice(structure.n_paths, structure.n_coefficients)
    used, columns = np.unique(structure.columns[effects] - structure.n_variables, return_inverse=True)
    sizes = np.linalg.norm(likelihood.design[:, used], axis=0)
    design = likelihood.design[:, used] / sizes
    inverse = np.linalg.pinv(design)
    is_lone = np.einsum("nq,qn->n", design, inverse) > 1 - _ROUNDING
    pulls = inverse[:, is_lone][columns]
    weights, targets = gradients[:, structure.owners[effects]] / sizes[columns], structure.rows[effects]
    noise = _ROUNDING * np.abs(weights) @ np.linalg.norm(inverse, axis=1)[columns]
    moves = (np.abs(weights[:, targets == each] @ pulls[targets == each]).sum(axis=1) for each in np.unique(targets))
    return is_lone, sum(moves) > noise
