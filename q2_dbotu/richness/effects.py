"""The tests of a design's contrasts in the three measures, whose values are themselves estimates."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from q2_dbotu.richness.hill import MEASURES
from q2_dbotu.richness.skewness import before_discount, discounted, estimate_skewness
from q2_dbotu.stats.flips import FEWEST_SUBJECTS, FlippedScores
from q2_dbotu.stats.max_test import two_sided_p
from q2_dbotu.stats.multiplicity import NullTally
from q2_dbotu.stats.resampling import sign_flips
from q2_dbotu.stats.scores import Scores
from q2_dbotu.stats.subjects import summing_matrix
from q2_dbotu.study.design import Contrast, Design

_LEAST_VARIANCE = 1e-10  # the estimates have six decimals


def judge_effects(
    design: Design, outcomes: np.ndarray, draws: np.ndarray, level: float, n_resamples: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Test `outcomes` (samples × measures), whose errors have the joint `draws` (samples × measures × draws)."""
    n_subjects = int(design.subjects.max()) + 1
    parts, *others = zip(*(_evidence(each, outcomes, draws, n_subjects) for each in design.contrasts), strict=True)
    scores, (skewness, errors) = Scores.joined(parts), map(np.hstack, others)
    sizes = np.repeat([contrast.n_subjects for contrast in design.contrasts], len(MEASURES))
    tests = pd.DataFrame(
        {
            "measure": MEASURES * len(parts),
            "comparison": np.repeat(list(map(name_of, design.contrasts)), len(MEASURES)).tolist(),
            "estimate": scores.values.sum(axis=0),
        }
    )
    (tested,) = (sizes >= FEWEST_SUBJECTS).nonzero()
    flipped, errors = FlippedScores(scores.take(tested), _LEAST_VARIANCE), errors[:, tested]
    standard_errors = np.hypot(flipped.standard_errors, errors.std(axis=0))
    nulls = _resample(flipped, errors, standard_errors, n_subjects, n_resamples, rng)
    skewness = skewness[tested] * (flipped.standard_errors / standard_errors) ** 3
    estimates = tests["estimate"].to_numpy()[tested]
    observed = discounted(estimates / standard_errors, skewness).round(6)
    criticals = np.quantile(nulls, level, axis=1).max(axis=0)
    single = (1 + (nulls >= observed * (1 - 1e-6)).sum(axis=1).max(axis=0)) / (1 + n_resamples)
    # The data are themselves two of the patterns of signs, so no p-value is below that share.
    least = 0.5 ** (sizes[tested] - 1)
    if design.question.subject:
        df = scores.take(tested).effective_df
        least, criticals = (
            np.maximum(least, two_sided_p(observed, df)),
            np.maximum(criticals, stdtrit(df, (1 + level) / 2)),
        )
    adjusted = np.max([least, *(_step_down(observed, null) for null in nulls)], axis=0)
    columns = {
        "lower": estimates - before_discount(criticals, skewness) * standard_errors,
        "upper": estimates + before_discount(criticals, -skewness) * standard_errors,
        "p-value": np.clip(single, least, adjusted),
        "p-adjusted": adjusted,
    }
    return tests.join(pd.DataFrame(columns, tested))


def name_of(contrast: Contrast) -> str:
    """Return a name such as "b - a": these effects are differences, where those of compare-groups are ratios."""
    parts = filter(None, (contrast.group, contrast.interaction))
    return " by ".join(f"{part.level} - {part.reference}" if part.level else part.column for part in parts)


def _evidence(
    contrast: Contrast, outcomes: np.ndarray, draws: np.ndarray, n_subjects: int
) -> tuple[Scores, np.ndarray, np.ndarray]:
    """Return each subject's part in the least-squares coefficient, its skewness, and each draw's error in it."""
    basis, triangle = np.linalg.qr(np.column_stack([contrast.nuisance, contrast.tested]))
    nuisance, weights = basis[:, :-1], basis[:, -1:] / triangle[-1, -1]
    summing, own = summing_matrix(contrast.subjects), outcomes[contrast.rows]
    squares = summing @ weights**2
    taken = ((summing @ (weights * nuisance)) ** 2).sum(axis=1, keepdims=True)
    values, shares, leverages, sides = np.zeros((4, n_subjects, len(MEASURES)))
    present = np.unique(contrast.subjects)
    values[present] = summing @ (weights * (own - nuisance @ (nuisance.T @ own)))
    shares[present] = squares / squares.sum()
    leverages[present] = taken / np.maximum(squares, 1e-12 * squares.sum())
    # Within a subject the weights cancel, but for rounding, and all subjects are on one side.
    sides[present] = np.where(summing @ weights < -1e-6 * np.sqrt(squares), -1, 1)
    scores = Scores(values, shares, shares, leverages)
    by_sample = np.bincount(contrast.rows, weights[:, 0], len(draws)).astype(draws.dtype)
    errors = np.tensordot(by_sample, draws, axes=1).T.astype(float)
    return scores, estimate_skewness(scores, sides), errors - errors.mean(axis=0)


def _resample(
    flipped: FlippedScores,
    errors: np.ndarray,
    standard_errors: np.ndarray,
    n_subjects: int,
    n_resamples: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the null statistics of both kinds of flip: 2 × resamples × tests."""
    chunks = []
    for signs in sign_flips(n_subjects, n_resamples, n_subjects + 8 * len(standard_errors), rng):
        between = flipped.null_statistics(signs) * flipped.standard_errors
        drawn = errors[rng.integers(len(errors), size=len(signs))]
        chunks.append((np.abs(between + drawn) / standard_errors).astype(np.float32))
    return np.hstack(chunks)


def _step_down(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    tally = NullTally(observed)
    tally.add(null)
    return tally.step_down()
