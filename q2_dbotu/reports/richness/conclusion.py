"""What check-richness concludes: which model to use at the extrapolation that this table needs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_dbotu.reports import counted
from q2_dbotu.reports.richness.methods import standard_of
from q2_dbotu.richness import RichnessChecks
from q2_dbotu.richness.checks.validation import HALF, SCORED_LEVEL, TENTH, Split, interval_score, share_held
from q2_dbotu.richness.facts import describe_pipeline
from q2_dbotu.richness.settings import RARE_COUNTS

FEWEST_FOR_VERDICT = 10


@dataclass(frozen=True)
class Conclusion:
    """`needed` is the multiple of their reads that suffices for nine samples in ten. `split` is the test nearest it.

    `scores` has that test's rows for each model. `model` is the one to use, and is empty if none held.
    """

    needed: float
    split: Split
    scores: dict[str, pd.DataFrame]
    model: str


def chance_range(cases: int) -> float:
    return 2 * np.sqrt(SCORED_LEVEL * (1 - SCORED_LEVEL) / max(cases, 1))


def conclude(checks: RichnessChecks) -> Conclusion:
    """Keep to the default model while its intervals hold. Otherwise take the best of those whose intervals do."""
    own = checks.estimates.loc[checks.fit.model.name].dropna(subset="richness")
    needed = float((own["depth"] / own["reads"]).quantile(0.9, interpolation="higher")) if len(own) else 1.0
    split = HALF if needed <= 1 / HALF.kept else TENTH
    tested = checks.validation[checks.validation.index.get_level_values("split") == split.name]
    scores = dict(list(tested.groupby(level="model")))
    sound = [name for name, rows in scores.items() if share_held(rows) >= SCORED_LEVEL - chance_range(len(rows))]
    if checks.fit.model.cleaning:  # a cleaned sample sets an easier task
        sound = [name for name in sound if name != checks.fit.model.name]
    if RARE_COUNTS in sound or len(scores.get(RARE_COUNTS, ())) < FEWEST_FOR_VERDICT:
        return Conclusion(needed, split, scores, RARE_COUNTS)
    of_all = interval_score(tested).unstack("model").dropna().mean()  # on the samples that every model was tested on
    return Conclusion(needed, split, scores, min(sound, key=of_all.__getitem__, default=""))


def word_conclusion(conclusion: Conclusion, checks: RichnessChecks) -> str:
    fit, model = checks.fit, conclusion.model or RARE_COUNTS
    need = f"At {standard_of(fit)}, nine samples in ten need " + (
        f"at most a {conclusion.needed:,.1f}-fold extrapolation." if conclusion.needed > 1 else "no extrapolation."
    )
    advice = f"Use the model {model}{', which is the default' * (model == RARE_COUNTS)}."
    if not fit.model.pipeline.can_be_tested:
        return (
            f"{advice} {need} The table was taken to be {describe_pipeline(fit.model.pipeline)}, so its own reads "
            "can't test that. The project's benchmarks tested the default model on tables of this kind."
        )
    rows = conclusion.scores.get(model, ())
    if len(rows) < FEWEST_FOR_VERDICT:
        return f"{advice} {need} Too few samples could be tested to say how well its intervals hold here."
    if not conclusion.model:
        advice = "Lower the depth until samples need little extrapolation: every model's intervals missed too often."
    untested = " The depth is further than this test goes." * (conclusion.needed > 1 / conclusion.split.kept)
    return (
        f"{advice} {need} From {conclusion.split.name}, the 90% intervals of {model} held in "
        f"{round(share_held(rows) * len(rows)):,} of {counted(len(rows), 'sample')}.{untested}"
    )
