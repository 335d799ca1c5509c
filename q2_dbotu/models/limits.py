"""Refuse, before any fitting, a job whose model and data together are too large."""

import numpy as np

from q2_dbotu.models.fit.likelihood import Likelihood

MAX_RESAMPLES = 1_000_000

_MOST_NUMBERS = 1e8  # in one array: under a gigabyte
_MOST_RESAMPLING_WORK = 5e11  # a few minutes
_WORK_OF_A_SIGN = 20  # drawing one costs as much as using it in this many tests


def require_affordable(likelihood: Likelihood, subjects: np.ndarray | None, n_tests: int, n_resamples: int) -> None:
    n_subjects = len(likelihood.design) if subjects is None else int(subjects.max()) + 1
    n_parameters = likelihood.structure.n_parameters
    if not likelihood.is_complete and likelihood.cells_per_point > _MOST_NUMBERS:
        raise ValueError(
            f"{np.isnan(likelihood.outcomes).sum():,} missing values are too many for a model of {n_parameters:,} "
            "parameters. Remove the outcomes that lack most, or set `missing` to 'drop'."
        )
    if subjects is not None and n_subjects > (most := int(_MOST_NUMBERS / n_parameters**2)):
        raise ValueError(
            f"{n_subjects:,} subjects are too many for cluster-robust errors of {n_parameters:,} parameters: the limit "
            f"is {most:,}. Use a smaller model, or average each subject's samples."
        )
    if n_resamples > (most := int(_MOST_RESAMPLING_WORK / ((n_subjects + 100) * (n_tests + _WORK_OF_A_SIGN)))):
        raise ValueError(
            f"{n_resamples:,} resamples would take too long for a model and data of this size: the limit is {most:,}. "
            "Lower n_resamples, or use a smaller model."
        )
