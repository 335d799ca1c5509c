"""The richness actions. QIIME 2 reads their signatures, so each spells out the settings that they share."""

from typing import Any

import biom
import pandas as pd
import qiime2
from q2_types.tree import NewickFormat

from q2_dbotu.common.facts import Caution, worded
from q2_dbotu.plugin.framework import given_among, in_users_terms, show_cautions
from q2_dbotu.richness.checks import table as checks
from q2_dbotu.richness.comparison import DEFAULT_RESAMPLES, compare
from q2_dbotu.richness.facts import why_no_estimate
from q2_dbotu.richness.fit import PresenceOnlyError, RichnessFit
from q2_dbotu.richness.settings import Settings
from q2_dbotu.richness.table import SampleTable
from q2_dbotu.richness.tree import Tree
from q2_dbotu.study.question import Question


def estimate_richness(
    table: biom.Table,
    depth: int | None = None,
    model: str = Settings.model,
    credible_level: float = Settings.credible_level,
    min_reliable_count: int | None = None,
    concentration: float | str = Settings.concentration,
    cleaning: float | str = Settings.cleaning,
    unbias: bool = Settings.unbias,
    random_seed: int = Settings.random_seed,
    coverage: float | None = None,
    phylogeny: NewickFormat = None,
) -> (pd.Series, pd.DataFrame):  # type: ignore[syntax]
    settings = _settings(locals())
    fit = RichnessFit(table, settings)
    estimates = fit.estimates()
    standard = f"{fit.depth}_reads" if fit.depth else f"{coverage}_coverage"
    richness = estimates["richness"].dropna().rename(f"richness_at_{standard}")
    if richness.empty and fit.depth:
        deepest = fit[estimates["reads"].idxmax()]
        reason = why_no_estimate(deepest, fit.depth, has_failed=False).sentence()
        raise ValueError(f"No sample has a richness at {fit.depth:,} reads, not even the deepest. {reason}")
    if richness.empty:
        raise ValueError(f"No sample is within reach of a coverage of {coverage}. Lower it, or leave it out.")
    show_cautions(worded(fit.facts_about(estimates), Caution))
    return richness, estimates


def visualize_richness(
    output_dir: str,
    table: biom.Table,
    metadata: qiime2.Metadata = None,
    target_coverage: float = 0.99,
    depth: int | None = None,
    model: str = Settings.model,
    credible_level: float = Settings.credible_level,
    min_reliable_count: int | None = None,
    concentration: float | str = Settings.concentration,
    cleaning: float | str = Settings.cleaning,
    unbias: bool = Settings.unbias,
    random_seed: int = Settings.random_seed,
    coverage: float | None = None,
    phylogeny: NewickFormat = None,
) -> None:
    from q2_dbotu.reports.richness import write_presence_report, write_richness_report

    settings = _settings(locals())
    try:
        fit = RichnessFit(table, settings)
    except PresenceOnlyError:
        show_cautions(write_presence_report(output_dir, SampleTable(table), metadata, settings))
    else:
        show_cautions(write_richness_report(output_dir, fit, metadata, target_coverage))


def compare_richness(
    output_dir: str,
    table: biom.Table,
    metadata: qiime2.Metadata,
    group: str,
    reference: str | None = None,
    comparisons: str = Question.comparisons,
    covariates: list[str] | None = None,
    interaction: str | None = None,
    continuous: list[str] | None = None,
    subject: str | None = None,
    independent: bool = False,
    depth: int | None = None,
    coverage: float | None = None,
    credible_level: float = Settings.credible_level,
    min_reliable_count: int | None = None,
    n_resamples: int = DEFAULT_RESAMPLES,
    random_seed: int = Settings.random_seed,
    categorical: list | None = None,
    ignore: list | None = None,
    baseline: str | None = None,
    where: str | None = None,
    phylogeny: NewickFormat = None,
    ratios: bool = False,
) -> None:
    from q2_dbotu.reports.richness import write_comparison_report

    question, settings = Question.among(given_among(locals())), _settings(locals())
    with in_users_terms():
        comparison = compare(table, metadata, question, settings, n_resamples, ratios)
    show_cautions(write_comparison_report(output_dir, comparison))


def check_richness(
    output_dir: str,
    table: biom.Table,
    n_simulations: int = checks.DEFAULT_SIMULATIONS,
    depth: int | None = None,
    model: str = Settings.model,
    credible_level: float = Settings.credible_level,
    min_reliable_count: int | None = None,
    concentration: float | str = Settings.concentration,
    cleaning: float | str = Settings.cleaning,
    unbias: bool = Settings.unbias,
    random_seed: int = Settings.random_seed,
    coverage: float | None = None,
    phylogeny: NewickFormat = None,
) -> None:
    from q2_dbotu.reports.richness import write_checks_report

    settings = _settings(locals())
    show_cautions(write_checks_report(output_dir, checks.check_richness(RichnessFit(table, settings), n_simulations)))


def _settings(arguments: dict[str, Any]) -> Settings:
    file = arguments["phylogeny"]
    tree = None if file is None else Tree.from_newick(file.path.read_text(encoding="utf-8-sig"))
    return Settings.among(arguments | {"phylogeny": tree})
