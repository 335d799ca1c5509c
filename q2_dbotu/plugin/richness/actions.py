"""The richness actions. QIIME 2 reads their signatures, so each spells out the settings that they share."""

import biom
import pandas as pd
import qiime2

from q2_dbotu.counts import require_metadata_for
from q2_dbotu.richness.checks import table as checks
from q2_dbotu.richness.fit import RichnessFit
from q2_dbotu.richness.settings import RARE_COUNTS, Settings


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
) -> (pd.Series, pd.DataFrame):  # type: ignore[syntax]
    settings = Settings(depth, model, credible_level, min_reliable_count, concentration, cleaning, unbias, random_seed)
    fit = RichnessFit(table, settings)
    estimates = fit.estimates()
    richness = estimates["richness"].dropna().rename(f"richness_at_{fit.depth}_reads")
    if richness.empty:
        raise ValueError(
            f"The model {model!r} gives no sample a richness at {fit.depth:,} reads, because almost every read is a "
            f"different feature. Use the model {RARE_COUNTS!r}, or a lower depth."
        )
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
) -> None:
    from q2_dbotu.reports.richness import write_richness_report

    if metadata is not None:
        require_metadata_for(table, metadata.ids)
    settings = Settings(depth, model, credible_level, min_reliable_count, concentration, cleaning, unbias, random_seed)
    columns = None if metadata is None else metadata.to_dataframe()
    write_richness_report(output_dir, RichnessFit(table, settings), columns, target_coverage)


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
) -> None:
    from q2_dbotu.reports.richness import write_checks_report

    settings = Settings(depth, model, credible_level, min_reliable_count, concentration, cleaning, unbias, random_seed)
    write_checks_report(output_dir, checks.check_richness(RichnessFit(table, settings), n_simulations))
