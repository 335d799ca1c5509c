"""The report of check-richness, which concludes which model to use at the extrapolation that the table needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Caution, worded
from q2_dbotu.reports import Chart, Download, cite, counted, listed, write_page
from q2_dbotu.reports.richness.check_figures import (
    comparison_chart,
    coverage_chart,
    folds_table,
    models_table,
    rank_chart,
    scores_table,
)
from q2_dbotu.reports.richness.methods import describe_fit, standard_of
from q2_dbotu.richness import RichnessChecks
from q2_dbotu.richness.checks.calibration import FURTHER, QUANTITIES
from q2_dbotu.richness.checks.table import N_REPLICATES
from q2_dbotu.richness.checks.validation import (
    HALF,
    SCORED_LEVEL,
    SPLITS,
    TENTH,
    Split,
    bound_reached,
    coverage,
    interval_score,
    share_held,
)
from q2_dbotu.richness.facts import describe_pipeline
from q2_dbotu.richness.settings import MODELS, RARE_COUNTS

_FEWEST_FOR_VERDICT = 10


def write_checks_report(output_dir: Path | str, checks: RichnessChecks) -> list[str]:
    """Write the page and its downloads, and return its cautions."""
    cautions = list(worded(checks.fit.facts, Caution))
    conclusion = conclude(checks)
    # The menu opens on the split that the conclusion rests on.
    splits = sorted(SPLITS, key=lambda split: split is not conclusion.split)
    by_split = _parts(checks.validation, "split", [split.name for split in splits])
    n_simulations = len(checks.calibration) // len(MODELS)
    charts = {
        f"calibration-{quantity}": coverage_chart(
            {model: coverage(checks.calibration.loc[model, quantity]) for model in MODELS}, n_simulations
        )
        for quantity in QUANTITIES
    }
    charts["comparison"] = comparison_chart(
        checks.estimates[checks.estimates.index.isin(checks.closely_studied, level=1)]
    )
    curves = dict(list(checks.rank_curves.groupby(level=[0, 1])))
    tables = {"models": models_table(checks)}
    downloads = [
        Download("models.tsv", "Each model's estimates for the samples checked.", checks.estimates),
        Download(
            "calibration.tsv", "The truth's rank among the draws, from 0 to 1, by simulation.", checks.calibration
        ),
        Download("rank-curves.tsv", "Cumulative share of reads by rank, observed and simulated.", checks.rank_curves),
    ]
    if by_split:
        tables["scores"] = scores_table(checks.validation)
        description = "New features in the held-out reads, their 90% interval, and the truth's rank among the draws."
        downloads.append(Download("validation.tsv", description, checks.validation))
    if len(checks.cross_validation):
        tables["folds"] = folds_table(checks.cross_validation)
        description = "The settings tuned without each sample, and their scores on it."
        downloads.append(Download("cross-validation.tsv", description, checks.cross_validation))
        ranks = {name: checks.cross_validation[name].dropna() for name in ("tuned", "untuned")}
        if cases := min(map(len, ranks.values())):
            charts["tuning"] = coverage_chart({name: coverage(values) for name, values in ranks.items()}, cases)

    write_page(
        output_dir,
        "richness/checks.html",
        title="Checks of the richness models",
        summary=[
            _word_conclusion(conclusion, checks),
            _on_held_out_reads(checks, by_split),
            _on_calibration(checks, n_simulations),
        ],
        methods=_methods(checks, list(by_split), n_simulations),
        charts=charts,
        tables=tables,
        downloads=downloads,
        script="richness/menus.js",
        data={
            "split": [_validation_charts(scores, split) for split, scores in by_split.items()],
            "sample": [
                {f"ranks-{model}": rank_chart(curves[model, sample], model, sample) for model in MODELS}
                for sample in checks.closely_studied
            ],
        },
        cautions=cautions,
        splits=list(by_split),
        sample_ids=checks.closely_studied,
        models=MODELS,
        is_denoised=not checks.fit.model.pipeline.can_be_tested,
        has_folds="folds" in tables,
        has_tuning_chart="tuning" in charts,
        further=FURTHER,
        replicates=N_REPLICATES,
    )
    return cautions


def _on_held_out_reads(checks: RichnessChecks, by_split: dict[str, pd.DataFrame]) -> str:
    if not checks.fit.model.pipeline.can_be_tested:
        return (
            "A denoiser or a filter that is given fewer reads drops features that subsampling the table would keep. To "
            "test the predictions yourself, process half of the raw reads afresh, run "
            "visualize-richness on that table, and compare its curves with the features of this one."
        )
    chosen = checks.fit.model.name
    sentences = []
    for split, scores in by_split.items():
        rows = _parts(scores, "model", MODELS)
        if chosen in rows:
            held = {model: share_held(part) for model, part in rows.items()}
            others = listed([f"{model} {share:.0%}" for model, share in held.items() if model != chosen])
            sentences.append(
                f"From {split}, they held in {held[chosen]:.0%} of {counted(len(rows[chosen]), 'sample')}, "
                f"{_judged(held[chosen], len(rows[chosen]))} ({others})."
            )
    if not sentences:
        return f"No sample has enough reads to test the model {chosen} on held-out ones."
    return f"The model {chosen} gave 90% intervals for the new features in reads hidden from it. {' '.join(sentences)}"


def _judged(held: float, cases: int) -> str:
    if cases < _FEWEST_FOR_VERDICT:
        return "too few to judge by"
    return "as they should" if held >= SCORED_LEVEL - _chance_range(cases) else "which is too seldom"


def _on_calibration(checks: RichnessChecks, n_simulations: int) -> str:
    chosen = checks.fit.model.name
    total, share, new = (f"{coverage(checks.calibration.loc[chosen, quantity])[-1]:.0%}" for quantity in QUANTITIES)
    untested = chosen == RARE_COUNTS and not checks.fit.model.pipeline.can_be_tested
    return (
        f"In {n_simulations:,} simulations from the model {chosen} itself, its 90% intervals held {total} of the time "
        f"for the total, {share} for the unseen share and {new} for new features. Chance alone can give as few as "
        f"{SCORED_LEVEL - _chance_range(n_simulations):.0%}. That tests the computation, not whether the model suits "
        f"your data{', nor its allowance for denoisers and filters' * untested}. "
        "The total can't be tested on real data at all."
    )


def _methods(checks: RichnessChecks, splits: list[str], n_simulations: int) -> str:
    held_out = (
        f"Predictions were validated by keeping {listed(splits)} of each sample in turn and predicting the rest."
        if splits
        else "No reads were held out."
    )
    return (
        f"{describe_fit(checks.fit)} The models {listed(MODELS)} were checked by calibration and validation "
        f"{cite('downey2013')}: each was calibrated on {n_simulations:,} simulations from its own prior, and "
        f"checked on up to {counted(len(checks.sample_ids), 'sample')} spread over the table's depths. {held_out} "
        "Curves of coverage were drawn from the randomised probability integral transform."
    )


def _by_model(scores: pd.DataFrame, column: str) -> dict[str, pd.Series]:
    return {model: part[column] for model, part in _parts(scores, "model", MODELS).items()}


def _parts(scores: pd.DataFrame, level: str, names: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Return the rows for each name that has any, in the order of the names."""
    labels = scores.index.get_level_values(level)
    return {name: scores[labels == name] for name in names if name in labels}


def _validation_charts(scores: pd.DataFrame, split: str) -> dict[str, Chart]:
    cases = scores.groupby("model").size().max()
    charts = {
        f"validation-{column}": coverage_chart(
            {model: coverage(ranks) for model, ranks in _by_model(scores, column).items()},
            cases,
            title=f"{name}, from {split}",
        )
        for column, name in (("new-features", "New features"), ("unseen-share", "Unseen share"))
    }
    reached = {model: bound_reached(ranks) for model, ranks in _by_model(scores, "unseen-share-bound").items()}
    bound = coverage_chart(
        reached, cases, "Intervals that reached the bound (%)", f"Unseen share against its bound, from {split}"
    )
    return charts | {"validation-bound": bound}


@dataclass(frozen=True)
class Conclusion:
    """`needed` is the multiple of their reads that suffices for nine samples in ten. `split` is the test nearest it.

    `scores` has that test's rows for each model. `model` is the one to use, and is empty if none held.
    """

    needed: float
    split: Split
    scores: dict[str, pd.DataFrame]
    model: str


def _chance_range(cases: int) -> float:
    return 2 * np.sqrt(SCORED_LEVEL * (1 - SCORED_LEVEL) / max(cases, 1))


def conclude(checks: RichnessChecks) -> Conclusion:
    """Keep to the default model while its intervals hold. Otherwise take the best of those whose intervals do."""
    own = checks.estimates.loc[checks.fit.model.name].dropna(subset="richness")
    needed = float((own["depth"] / own["reads"]).quantile(0.9, interpolation="higher")) if len(own) else 1.0
    split = HALF if needed <= 1 / HALF.kept else TENTH
    tested = checks.validation[checks.validation.index.get_level_values("split") == split.name]
    scores = dict(list(tested.groupby(level="model")))
    sound = [name for name, rows in scores.items() if share_held(rows) >= SCORED_LEVEL - _chance_range(len(rows))]
    if checks.fit.model.cleaning:  # a cleaned sample sets an easier task
        sound = [name for name in sound if name != checks.fit.model.name]
    if RARE_COUNTS in sound or len(scores.get(RARE_COUNTS, ())) < _FEWEST_FOR_VERDICT:
        return Conclusion(needed, split, scores, RARE_COUNTS)
    of_all = interval_score(tested).unstack("model").dropna().mean()  # on the samples that every model was tested on
    return Conclusion(needed, split, scores, min(sound, key=of_all.__getitem__, default=""))


def _word_conclusion(conclusion: Conclusion, checks: RichnessChecks) -> str:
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
    if len(rows) < _FEWEST_FOR_VERDICT:
        return f"{advice} {need} Too few samples could be tested to say how well its intervals hold here."
    if not conclusion.model:
        advice = "Lower the depth until samples need little extrapolation: every model's intervals missed too often."
    untested = " The depth is further than this test goes." * (conclusion.needed > 1 / conclusion.split.kept)
    return (
        f"{advice} {need} From {conclusion.split.name}, the 90% intervals of {model} held in "
        f"{round(share_held(rows) * len(rows)):,} of {counted(len(rows), 'sample')}.{untested}"
    )
