"""The tests of a design's contrasts in the three measures, whose values are themselves estimates."""

import numpy as np
import pandas as pd

from q2_dbotu.richness.hill import MEASURES
from q2_dbotu.stats.design import Contrast, Design
from q2_dbotu.stats.flips import FEWEST_SUBJECTS, FlippedScores
from q2_dbotu.stats.multiplicity import NullTally
from q2_dbotu.stats.resampling import sign_flips
from q2_dbotu.stats.scores import Scores
from q2_dbotu.stats.subjects import summing_matrix

_LEAST_VARIANCE = 1e-10  # the estimates have six decimals


def judge_effects(
    design: Design, outcomes: np.ndarray, draws: np.ndarray, level: float, n_resamples: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Test `outcomes` (samples × measures), whose errors have the joint `draws` (samples × measures × draws)."""
    n_subjects = int(design.subjects.max()) + 1
    parts = [_scores_and_errors(contrast, outcomes, draws, n_subjects) for contrast in design.contrasts]
    scores, errors = Scores.joined([part[0] for part in parts]), np.hstack([part[1] for part in parts])
    sizes = np.repeat([contrast.n_subjects for contrast in design.contrasts], len(MEASURES))
    tests = pd.DataFrame(
        {
            "measure": MEASURES * len(parts),
            "comparison": np.repeat([contrast.name for contrast in design.contrasts], len(MEASURES)).tolist(),
            "estimate": scores.values.sum(axis=0),
        }
    )
    (tested,) = (sizes >= FEWEST_SUBJECTS).nonzero()
    standard_errors, nulls = _resample(scores.take(tested), errors[:, tested], n_resamples, rng)
    estimates = tests["estimate"].to_numpy()[tested]
    observed = (np.abs(estimates) / standard_errors).round(6)
    reach = np.quantile(nulls, level, axis=1).max(axis=0) * standard_errors
    single = (1 + (nulls >= observed * (1 - 1e-6)).sum(axis=1).max(axis=0)) / (1 + n_resamples)
    # The data are themselves two of the patterns of signs, so no p-value is below that share.
    least = 0.5 ** (sizes[tested] - 1)
    adjusted = np.max([least, *(_step_down(observed, null) for null in nulls)], axis=0)
    columns = {
        "lower": estimates - reach,
        "upper": estimates + reach,
        "p-value": np.clip(single, least, adjusted),
        "p-adjusted": adjusted,
    }
    return tests.join(pd.DataFrame(columns, tested))


def _scores_and_errors(
    contrast: Contrast, outcomes: np.ndarray, draws: np.ndarray, n_subjects: int
) -> tuple[Scores, np.ndarray]:
    """Return each subject's part in the least-squares coefficient, and the error that each draw puts into it."""
    basis, triangle = np.linalg.qr(np.column_stack([contrast.nuisance, contrast.tested]))
    nuisance, weights = basis[:, :-1], basis[:, -1:] / triangle[-1, -1]
    summing, own = summing_matrix(contrast.subjects), outcomes[contrast.rows]
    squares = summing @ weights**2
    taken = ((summing @ (weights * nuisance)) ** 2).sum(axis=1, keepdims=True)
    values, shares, leverages = np.zeros((3, n_subjects, len(MEASURES)))
    present = np.unique(contrast.subjects)
    values[present] = summing @ (weights * (own - nuisance @ (nuisance.T @ own)))
    shares[present] = squares / squares.sum()
    leverages[present] = taken / np.maximum(squares, 1e-12 * squares.sum())
    by_sample = np.bincount(contrast.rows, weights[:, 0], len(draws)).astype(draws.dtype)
    errors = np.tensordot(by_sample, draws, axes=1).T.astype(float)
    return Scores(values, shares, shares, leverages), errors - errors.mean(axis=0)


def _resample(
    scores: Scores, errors: np.ndarray, n_resamples: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the standard errors, and the null statistics of both kinds of flip: 2 × resamples × tests."""
    flipped = FlippedScores(scores, _LEAST_VARIANCE)
    standard_errors = np.hypot(flipped.standard_errors, errors.std(axis=0))
    n_subjects, n_tests = scores.values.shape
    chunks = []
    for signs in sign_flips(n_subjects, n_resamples, n_subjects + 8 * n_tests, rng):
        between = flipped.null_statistics(signs) * flipped.standard_errors
        drawn = errors[rng.integers(len(errors), size=len(signs))]
        chunks.append((np.abs(between + drawn) / standard_errors).astype(np.float32))
    return standard_errors, np.hstack(chunks)


def _step_down(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    tally = NullTally(observed)
    tally.add(null)
    return tally.step_down()
