"""The share of the community's variation that the tested term explains."""

import numpy as np

from q2_dbotu.abundance.normalisation import normalise
from q2_dbotu.groups.terms import whole_model
from q2_dbotu.stats.regression import TINY
from q2_dbotu.stats.resampling import chunk_sizes
from q2_dbotu.study.reading import Study


def variation_explained(study: Study, features: np.ndarray) -> float:
    """Return the term's sum of squares given the covariates, over the total, in the features' log abundances."""
    model, n_tested = whole_model(study.design)
    counts, design = study.counts.T.tocsr(), model.design
    normalisation = normalise(counts, model, n_tested)
    directions = np.linalg.qr(design)[0][:, design.shape[1] - n_tested :]
    explained = total = 0.0
    for block in np.split(features, np.cumsum(chunk_sizes(len(features), len(design)))[:-1]):
        logs = normalisation.logs(counts[block].toarray())
        explained += ((logs @ directions) ** 2).sum()
        total += logs.var(axis=1).sum() * len(design)
    return float(explained / (total + TINY))
