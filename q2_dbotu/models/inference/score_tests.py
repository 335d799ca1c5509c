"""Score tests for links missing from a model, adjusted by the max-test."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from q2_dbotu.common.progress import progress_bar
from q2_dbotu.models.fit.fitted import Fitted
from q2_dbotu.models.fit.forms import Centred
from q2_dbotu.models.fit.likelihood import Likelihood
from q2_dbotu.models.fit.matrices import invert_information
from q2_dbotu.models.inference.scores import batches, subject_scores
from q2_dbotu.models.setup.structure import Cell
from q2_dbotu.stats.max_test import MaxTest, max_test
from q2_dbotu.stats.measures.flips import Evidence, Resampled, flip_singly
from q2_dbotu.stats.measures.scores import Scores

_IDENTIFIED = 1e-7  # the share of a link's information that the model's parameters must leave


@dataclass(frozen=True)
class ScoreTests:
    """`identified` has one entry per link; the other arrays have one per identified link."""

    identified: np.ndarray
    statistics: np.ndarray
    adjusted: MaxTest
    resampled: Resampled | None


def score_links(fitted: Fitted, links: Sequence[Cell], n_resamples: int, seed: np.random.SeedSequence) -> ScoreTests:
    """Test each link by its efficient score: what is left of its score after the model's own.

    The analytic max-test is lavaSearch2's, and is far too liberal for small or heavy-tailed data. In the resampled
    one no variance counts as less than the model's, since a covariance's scores are very skewed in sparse counts.
    """
    centred, model, n = Centred(fitted.likelihood), fitted.likelihood.structure, len(fitted.subjects)
    point, structure = model.at(centred.inward(fitted.best.theta[None])), model.with_cells([*model.cells, *links])
    likelihood = Likelihood(structure, centred.likelihood.design, centred.likelihood.outcomes)
    added = np.array([structure.positions[link.place] for link in links])
    own = np.setdiff1d(np.arange(structure.n_parameters), added)
    (information,) = n * likelihood.information(point)
    nuisance = np.zeros((1, *information.shape))
    nuisance[:, own[:, None], own] = invert_information(information[None, own[:, None], own])[0]
    directions = np.eye(len(information))[added] - information[added] @ nuisance[0]
    variances = np.einsum("lk,lk->l", directions, information[added])
    identified = variances > _IDENTIFIED * np.abs(np.diag(information)[added])
    directions, variances = directions[identified], variances[identified]
    if not len(directions):
        return ScoreTests(identified, variances, MaxTest(variances, variances, np.nan), None)

    parts = []
    with progress_bar("Scoring", len(directions), "links") as progress:
        for batch in batches(likelihood, len(directions)):
            parts.append(subject_scores(likelihood, point, directions[batch], nuisance, fitted.subjects))
            progress.update(len(batch))
    scores, rng = Scores.joined(parts), np.random.default_rng(seed)
    statistics = scores.values.sum(axis=0) ** 2 / variances
    resampled = flip_singly(Evidence(scores, variances), n_resamples, rng) if n_resamples else None
    return ScoreTests(
        identified, statistics, max_test(np.sqrt(statistics), _correlation(scores), np.inf, rng), resampled
    )


def _correlation(scores: Scores) -> np.ndarray:
    centred = scores.values - scores.values.mean(axis=0)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    correlation = centred.T @ centred
    np.fill_diagonal(correlation, 1)
    return correlation
