"""The tests of a design's contrasts in measures of diversity, whose values are themselves estimates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Caution
from q2_dbotu.common.messages import name_some
from q2_dbotu.stats.max_test import ALPHA
from q2_dbotu.stats.measures.constants import FEWEST_SUBJECTS
from q2_dbotu.stats.measures.flips import Evidence, flip_singly, step_down
from q2_dbotu.stats.measures.scores import Scores, linear_scores
from q2_dbotu.stats.measures.weights import fit_whitening
from q2_dbotu.study.design import Contrast, Design

ANY = "any"

_LEAST_VARIANCE = 1e-10  # the estimates have six decimals


@dataclass(frozen=True)
class NeedsRatios(Caution):
    measures: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"The measure {name_some(self.measures)} is too skewed for a test of means to decide every comparison: "
            "what looks like a difference could come from a few very high values that one group happens to lack. Set "
            "`ratios`, which compares the groups on a log scale."
        )


def judge_effects(
    design: Design,
    measures: pd.DataFrame,
    errors: np.ndarray,
    level: float,
    n_resamples: int,
    rng: np.random.Generator,
    ratios: bool = False,
) -> tuple[pd.DataFrame, list[NeedsRatios]]:
    """Test `measures` (samples × measures), whose errors have joint draws (samples × measures × draws).

    Asked for any difference, a measure has one test, which is that of its strongest contrast. Skew that
    leaves a test open is refused, unless another test has an answer to give.
    """
    outcomes, slopes = measures.to_numpy(dtype=float), np.ones(measures.shape)
    if ratios:
        outcomes, slopes = np.log(outcomes), 1 / outcomes
    n_measures, names = outcomes.shape[1], [name_of(each, ratios) for each in design.contrasts]
    tested = np.flatnonzero(np.repeat([each.n_subjects >= FEWEST_SUBJECTS for each in design.contrasts], n_measures))
    estimates, scores, shared = _all_evidence(design, outcomes, errors, slopes, tested)
    comparisons = np.repeat(names, n_measures).tolist()
    tests = pd.DataFrame({"measure": list(measures) * len(names), "comparison": comparisons, "estimate": estimates})
    found = step_down(Evidence(scores, _LEAST_VARIANCE, shared), level, n_resamples, rng)
    skewed = tuple(tests["measure"][tested[found.hangs_on_tail]].unique())
    facts = [NeedsRatios(skewed)] if skewed and not ratios else []
    if facts and found.adjusted.min() > ALPHA:
        raise ValueError(facts[0].sentence())
    columns = {"lower": found.lower, "upper": found.upper, "p-value": found.p_values, "p-adjusted": found.adjusted}
    tests = tests.join(pd.DataFrame(columns, tested))
    if ratios:
        with np.errstate(over="ignore"):
            tests[["estimate", "lower", "upper"]] = np.exp(tests[["estimate", "lower", "upper"]])
    if design.question.comparisons == ANY:
        adjusted = np.nanmin(tests["p-adjusted"].to_numpy().reshape(-1, n_measures), axis=0)
        sets = np.arange(len(tested)).reshape(-1, n_measures).T
        own = (Evidence(scores.take(rows), _LEAST_VARIANCE, shared[:, rows]) for rows in sets)
        p_values = np.minimum([flip_singly(each, n_resamples, rng).adjusted.p_values.min() for each in own], adjusted)
        columns = {"p-value": p_values, "p-adjusted": adjusted}
        tests = pd.DataFrame({"measure": list(measures), "comparison": ANY} | columns).reindex(columns=tests.columns)
    if levels := design.levels.get(design.question.group):
        means = group_means(measures, design.columns[design.question.group], design.subjects, ratios).loc[levels]
        tests = tests.join(means.T.add_prefix("mean[").add_suffix("]"), on="measure")
    return tests, facts


def group_means(measures: pd.DataFrame, groups: np.ndarray, subjects: np.ndarray, ratios: bool) -> pd.DataFrame:
    """Return groups × measures, with each subject counted once. For `ratios` the means are geometric."""
    values = np.log(measures) if ratios else measures
    means = values.groupby([groups, subjects]).mean().groupby(level=0).mean()
    return np.exp(means) if ratios else means


def name_of(contrast: Contrast, ratios: bool = False) -> str:
    """Return a name such as "b - a", or for a ratio "b / a"."""
    return (
        contrast.name
        if ratios
        else " by ".join(
            f"{part.level} - {part.reference}" if part.level else part.column
            for part in filter(None, (contrast.group, contrast.interaction))
        )
    )


def _all_evidence(
    design: Design, outcomes: np.ndarray, errors: np.ndarray, slopes: np.ndarray, tested: np.ndarray
) -> tuple[np.ndarray, Scores, np.ndarray]:
    """Return the estimates of all contrasts in all measures, and the scores and drawn errors of those `tested`."""
    n_subjects = int(design.subjects.max()) + 1
    each = (_evidence(contrast, outcomes, errors, slopes, n_subjects) for contrast in design.contrasts)
    parts, drawn = zip(*each, strict=True)
    scores = Scores.joined(parts)
    return scores.values.sum(axis=0), scores.take(tested), np.hstack(drawn)[:, tested]


def _evidence(
    contrast: Contrast, outcomes: np.ndarray, errors: np.ndarray, slopes: np.ndarray, n_subjects: int
) -> tuple[Scores, np.ndarray]:
    """Return each subject's part in the coefficient, and each draw's error in it. `slopes` turn errors to its scale."""
    design, own = np.column_stack([contrast.nuisance, contrast.tested]), outcomes[contrast.rows]
    if contrast.n_subjects < len(own):
        whitening = fit_whitening(design, own, contrast.subjects, np.array([design.shape[1] - 1]))
        scores, weights = linear_scores(whitening(design), whitening(own), contrast.subjects)
        weights = whitening(weights)
    else:
        scores, weights = linear_scores(design, own, contrast.subjects)
    by_sample = (weights * slopes[contrast.rows]).astype(errors.dtype)
    drawn = np.einsum("sm,smd->dm", by_sample, errors if len(own) == len(errors) else errors[contrast.rows])
    return scores.among(np.unique(contrast.subjects), n_subjects), drawn - drawn.mean(axis=0)
