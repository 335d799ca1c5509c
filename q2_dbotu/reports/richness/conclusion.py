"""What check-richness concludes: whether to trust the intervals that this table needs, and which model did best."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_dbotu.reports import counted
from q2_dbotu.reports.richness.methods import standard_of
from q2_dbotu.richness import RichnessChecks
from q2_dbotu.richness.checks.validation import HALF, SCORED_LEVEL, TENTH, Split, coverage, interval_score
from q2_dbotu.richness.settings import RARE_COUNTS

FEWEST_FOR_VERDICT = 10


@dataclass(frozen=True)
class Conclusion:
    """`needed` is the multiple of their reads that suffices for nine samples in ten. `split` is the test nearest it."""

    needed: float
    split: Split
    cases: int = 0
    held: float = np.nan
    best_model: str = ""

    @property
    def holds(self) -> bool:
        return bool(self.held >= SCORED_LEVEL - chance_range(self.cases))


def chance_range(cases: int) -> float:
    return 2 * np.sqrt(SCORED_LEVEL * (1 - SCORED_LEVEL) / max(cases, 1))


def conclude(checks: RichnessChecks) -> Conclusion:
    own = checks.estimates.loc[checks.fit.model.name].dropna(subset="richness")
    needed = float((own["depth"] / own["reads"]).quantile(0.9, interpolation="higher")) if len(own) else 1.0
    split = HALF if needed <= 1 / HALF.kept else TENTH
    scores = checks.validation[checks.validation.index.get_level_values("split") == split.name].droplevel("split")
    if checks.fit.model.name not in scores.index.get_level_values("model"):
        return Conclusion(needed, split)
    ranks = scores.loc[checks.fit.model.name, "new-features"]
    return Conclusion(needed, split, len(ranks), coverage(ranks)[-1], _best_model(scores, checks))


def word_conclusion(conclusion: Conclusion, checks: RichnessChecks) -> str:
    fit = checks.fit
    need = f"At {standard_of(fit)}, nine samples in ten need " + (
        f"at most a {conclusion.needed:,.1f}-fold extrapolation." if conclusion.needed > 1 else "no extrapolation."
    )
    if conclusion.needed > fit.model.validated_extrapolation:
        verdict = f"Don't rely on the intervals: only {fit.model.validated_extrapolation}-fold has been validated."
    elif fit.model.drops_features:
        verdict = (
            "Trust the intervals as far as the project's benchmarks go, which is twofold."
            if fit.model.name == RARE_COUNTS
            else f"Don't rely on the intervals of the model {fit.model.name}."
        )
    elif conclusion.cases < FEWEST_FOR_VERDICT:
        verdict = "Too few samples could be tested to say whether to trust the intervals."
    else:
        verdict = "Trust the intervals." if conclusion.holds else "Don't rely on the intervals: they miss too often."
    if fit.model.drops_features:
        return (
            f"{verdict} {need} This table lacks its rarest features, so its own reads can't test that, or rank the "
            f"models. Use --p-model {RARE_COUNTS}, the only one that allows for it."
        )
    if not conclusion.cases:
        return f"{verdict} {need}"
    return (
        f"{verdict} {need} From {conclusion.split.name}, the 90% intervals of the model {fit.model.name} held in "
        f"{conclusion.held:.0%} of {counted(conclusion.cases, 'sample')}. By the interval score there, "
        f"--p-model {conclusion.best_model} did best."
    )


def _best_model(scores: pd.DataFrame, checks: RichnessChecks) -> str:
    by_model = interval_score(scores).unstack("model")
    if checks.fit.model.cleaning and by_model.shape[1] > 1:  # a cleaned sample sets an easier task
        by_model = by_model.drop(columns=checks.fit.model.name)
    return str((by_model.dropna() if len(by_model.dropna()) else by_model).mean().idxmin())
