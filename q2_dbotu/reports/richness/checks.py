"""The report of check-richness."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from q2_dbotu.common.facts import Caution, worded
from q2_dbotu.reports import Chart, Download, cite, counted, listed, write_page
from q2_dbotu.reports.richness.check_charts import comparison_chart, coverage_chart, rank_chart
from q2_dbotu.reports.richness.check_tables import folds_table, models_table, scores_table
from q2_dbotu.reports.richness.conclusion import FEWEST_FOR_VERDICT, chance_range, conclude, word_conclusion
from q2_dbotu.reports.richness.methods import describe_fit
from q2_dbotu.richness import RichnessChecks
from q2_dbotu.richness.checks.calibration import FURTHER, QUANTITIES
from q2_dbotu.richness.checks.table import N_REPLICATES
from q2_dbotu.richness.checks.validation import SCORED_LEVEL, SPLITS, bound_reached, coverage, share_held
from q2_dbotu.richness.settings import MODELS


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
            word_conclusion(conclusion, checks),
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
    if cases < FEWEST_FOR_VERDICT:
        return "too few to judge by"
    return "as they should" if held >= SCORED_LEVEL - chance_range(cases) else "which is too seldom"


def _on_calibration(checks: RichnessChecks, n_simulations: int) -> str:
    chosen = checks.fit.model.name
    total, share, new = (f"{coverage(checks.calibration.loc[chosen, quantity])[-1]:.0%}" for quantity in QUANTITIES)
    return (
        f"In {n_simulations:,} simulations from the model {chosen} itself, its 90% intervals held {total} of the time "
        f"for the total, {share} for the unseen share and {new} for new features. That tests the computation, not "
        "whether the model suits your data. The total can't be tested on real data at all."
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
