"""Hide some of a sample's reads, predict them from the rest, and score the prediction."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_dbotu.richness.draws import quantiles, rank_of_truth
from q2_dbotu.richness.models.denoised import Allowance
from q2_dbotu.richness.models.model import RichnessModel
from q2_dbotu.richness.sample import Sample

LEVELS = np.arange(1, 10) / 10
SCORED_LEVEL = 0.9
_MIN_KEPT_READS = 10
_FURTHEST = 10  # a fixed number of reads predicts at most this many times as many
_MAX_READS = 10**9  # numpy draws without replacement from fewer than this
_SCORES = ["truth", "estimate", "lower", "upper", "new-features", "unseen-share", "unseen-share-bound"]


@dataclass(frozen=True)
class Split:
    """How many reads to keep: a share of each sample or, if `kept` exceeds 1, that number from over 4 times as many."""

    name: str
    kept: float

    def kept_reads(self, reads: int) -> int:
        """Return the reads to keep, or 0 if a sample of this depth can't be split."""
        kept = int(self.kept * reads if self.kept < 1 else self.kept * (reads > 4 * self.kept))
        return kept if kept >= _MIN_KEPT_READS and reads < _MAX_READS else 0

    def hold_out(self, sample: Sample, rng: np.random.Generator) -> "Holdout | None":
        """Split a sample at random, if it can be."""
        kept_reads = self.kept_reads(sample.reads)
        if not kept_reads:
            return None
        if self.kept > 1 and sample.reads > _FURTHEST * kept_reads:
            sample = Holdout.draw(sample, _FURTHEST * kept_reads, rng).kept
        return Holdout.draw(sample, kept_reads, rng)


HALF, TENTH, HUNDRED = SPLITS = (
    Split("half of the reads", 0.5),
    Split("a tenth of the reads", 0.1),
    Split("100 reads", 100),
)


@dataclass(frozen=True)
class Holdout:
    """The reads kept, and what the others held: features that the kept ones lack, and those features' reads."""

    kept: Sample
    further_reads: int
    new_features: int
    new_reads: int

    @classmethod
    def draw(cls, sample: Sample, kept_reads: int, rng: np.random.Generator) -> "Holdout":
        counts = sample.feature_counts()
        kept = rng.multivariate_hypergeometric(counts, kept_reads)
        return cls(Sample.of(kept), sample.reads - kept_reads, int((kept == 0).sum()), int(counts[kept == 0].sum()))


def validate(samples: dict[str, Sample], model: RichnessModel, split: Split) -> pd.DataFrame:
    """Score the model on each sample that can be split, after cleaning. The prior is learnt from the reads kept.

    Returns
    -------
    DataFrame
        `truth`, `estimate`, `lower` and `upper` are the new features and their 90% interval. The other columns are
        the truth's rank among the draws, from 0 to 1.
    """
    holdouts = {}
    for name, uncleaned in samples.items():
        sample = model.clean(uncleaned)
        if holdout := split.hold_out(sample, sample.generator(model.seed, split.name)):
            holdouts[name] = holdout
    model = model.learnt_from({name: holdout.kept for name, holdout in holdouts.items()})
    rows = {name: scores for name, holdout in holdouts.items() if (scores := score_holdout(holdout, model))}
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=_SCORES, dtype=float)


def score_holdout(holdout: Holdout, model: RichnessModel) -> dict[str, float]:
    """Return a row of `validate`, which is empty if the model has no posterior for the kept reads."""
    posterior = model.posterior(holdout.kept, Allowance.of(holdout.kept, model.pipeline, model.seed))
    if not posterior:
        return {}
    rng = holdout.kept.generator(model.seed, "scoring")
    new = posterior.new_features(holdout.further_reads)
    # The full sample's share of reads in unseen features is a lower bound: the kept reads add none.
    bound = holdout.new_reads / (holdout.kept.reads + holdout.further_reads)
    ranks = (
        rank_of_truth(rng, new, holdout.new_features),
        rank_of_truth(rng, rng.binomial(holdout.further_reads, posterior.unseen_share), holdout.new_reads),
        float(np.mean(posterior.unseen_share < bound)),
    )
    return dict(zip(_SCORES, (holdout.new_features, *quantiles(new, SCORED_LEVEL), *ranks), strict=True))


def coverage(ranks: pd.Series | np.ndarray, levels: np.ndarray = LEVELS) -> np.ndarray:
    """Return how often the central interval of each level held the truth."""
    return np.mean(np.abs(np.asarray(ranks)[:, None] - 0.5) <= levels / 2, axis=0)


def share_held(scores: pd.DataFrame) -> float:
    """Return the share of rows whose 90% interval has the truth in it, ends included."""
    return float(scores["truth"].between(scores["lower"], scores["upper"]).mean())


def bound_reached(ranks: pd.Series | np.ndarray) -> np.ndarray:
    """Return how often the interval of each level reached up to a lower bound on the truth."""
    return np.mean(np.asarray(ranks)[:, None] <= 0.5 + LEVELS / 2, axis=0)


def worst_gap(ranks: pd.Series | np.ndarray) -> float:
    """Return the largest difference between an interval's level and its coverage, or 1 if nothing was scored."""
    return float(np.abs(coverage(ranks) - LEVELS).max()) if len(ranks) else 1.0


def interval_score(scores: pd.DataFrame) -> pd.Series:
    """Return each 90% interval's width, plus 20 times the distance by which it missed. Lower is better."""
    missed = (scores["lower"] - scores["truth"]).clip(lower=0) + (scores["truth"] - scores["upper"]).clip(lower=0)
    return scores["upper"] - scores["lower"] + 2 / (1 - SCORED_LEVEL) * missed
