"""Richness for a whole table, at one common depth."""

from dataclasses import replace

import biom
import numpy as np
import pandas as pd

from q2_dbotu.richness.models.detection import find_detection
from q2_dbotu.richness.models.dirichlet import DirichletPosterior
from q2_dbotu.richness.models.model import MIN_READS, Model
from q2_dbotu.richness.notes import default_depth_notes, sample_notes, table_notes
from q2_dbotu.richness.sample import SampleTable
from q2_dbotu.richness.sample_fit import SampleFit
from q2_dbotu.richness.settings import AUTO, DIRICHLET, Settings
from q2_dbotu.richness.tuning import Tuner

ID_HEADER = "sample-id"


class RichnessFit:
    """The fit of a table. `fit[sample_id]` fits that sample afresh, so memory doesn't grow with samples × draws.

    Attributes
    ----------
    settings : Settings
        As given.
    model : Model
        As resolved.
    depth : int
        The common depth.
    notes : list of str
        What holds for the whole table.
    """

    def __init__(self, table: biom.Table, settings: Settings) -> None:
        self.table, self.settings = SampleTable(table), settings
        samples = self.table.samples.values()
        _require_usable([sample.reads for sample in samples], "Check whether an earlier filter emptied it.")
        self.model = _resolve_model(self.table, settings)
        depths = [self.model.clean(sample).reads for sample in samples]
        _require_usable(depths, f"Cleaning at {self.model.cleaning:g} removed the rest: raise it, or leave it out.")
        self.depth = int(settings.depth or _common_depth(depths, self.model.detection.validated_extrapolation))
        self.notes = table_notes(self.table, self.model, is_declared=settings.min_reliable_count is not None)
        if settings.depth is None:
            self.notes += default_depth_notes(self.depth, depths)

    @property
    def sample_ids(self) -> list[str]:
        return list(self.table.samples)

    def __getitem__(self, sample_id: str) -> SampleFit:
        return SampleFit(self.table.samples[sample_id], self.model, self.settings.credible_level)

    def estimates(self) -> pd.DataFrame:
        """Return a row for each sample, as `estimate_richness` does."""
        rows = [self.row(self[sample_id]) for sample_id in self.sample_ids]
        return pd.DataFrame(rows, index=pd.Index(self.sample_ids, name=ID_HEADER, dtype=object))

    def row(self, fit: SampleFit) -> dict[str, object]:
        """Return one sample's row of `estimates`."""
        total = fit.total(self.depth)
        return {
            "reads": fit.sample.reads,
            "observed": fit.sample.observed,
            "depth": self.depth,
            **with_limits("richness", fit.richness_at(self.depth)[:, 0]),
            **with_limits("unseen-share", fit.unseen_share),
            **with_limits("total", total),
            "unbounded-probability": fit.unbounded_chance,
            "model": fit.model.name,
            "credible-level": float(self.settings.credible_level),
            "min-reliable-count": fit.model.detection.reliable_count,
            "detection": ",".join(f"{chance:g}" for chance in (*fit.model.detection.chances, 1)),
            "concentration": fit.model.concentration if fit.model.name == DIRICHLET else np.nan,
            "cleaning": fit.model.cleaning,
            "unbias": "yes" if fit.model.unbias else "no",
            "random-seed": fit.model.seed,
            "note": " ".join(sample_notes(fit, self.depth, total) + self.notes),
        }

    def prevalences(self, sample_id: str) -> pd.DataFrame:
        """Return posterior draws (rows) of each seen feature's share of the community, under the model `dirichlet`.

        Row i and the posterior's `unseen_share[i]` add up to 1.
        """
        fit = self[sample_id]
        if not isinstance(fit.posterior, DirichletPosterior):
            raise ValueError(
                f"Sample {sample_id!r} has no prevalences under the model {self.model.name!r}. "
                f"They need the model {DIRICHLET!r}, and a sample with at least two more reads than features."
            )
        kept = fit.uncleaned.survives_cleaning(self.model.cleaning, self.model.seed)
        draws = fit.posterior.prevalences(fit.sample.generator(self.model.seed, "prevalences"))
        return pd.DataFrame(draws, columns=self.table.named_counts(sample_id).index[kept])


def fit_richness(
    table: biom.Table,
    *,
    depth: int | None = None,
    model: str = Settings.model,
    credible_level: float = Settings.credible_level,
    min_reliable_count: int | None = None,
    concentration: float | str = Settings.concentration,
    cleaning: float | str = Settings.cleaning,
    unbias: bool = Settings.unbias,
    random_seed: int = Settings.random_seed,
) -> RichnessFit:
    """Fit a model of the unseen features to each sample of a table of read counts.

    Parameters
    ----------
    depth
        The reads at which samples are compared. By default the median depth, lowered until nine samples in ten need
        no more extrapolation than has been validated.
    model
        `rare-counts`, `dirichlet` or `dirichlet-mixture`.
    credible_level
        The probability that an interval holds.
    min_reliable_count
        The count from which the pipeline reports every feature; 1 if it removes none. By default, found from the table.
    concentration
        α of the model `dirichlet`, or "auto".
    cleaning
        Downey's cleaning, for the two Dirichlet models: it deletes features rarer than about one read in this many.
        0 is none, and "auto" chooses.
    unbias
        Whether to apply Downey's unbiasing step to the model `dirichlet`.

    Raises
    ------
    ValueError
        If a setting is out of range, the table holds anything but counts, or no sample has two reads.
    """
    settings = Settings(depth, model, credible_level, min_reliable_count, concentration, cleaning, unbias, random_seed)
    return RichnessFit(table, settings)


def estimate_richness(
    table: biom.Table,
    *,
    depth: int | None = None,
    model: str = Settings.model,
    credible_level: float = Settings.credible_level,
    min_reliable_count: int | None = None,
    concentration: float | str = Settings.concentration,
    cleaning: float | str = Settings.cleaning,
    unbias: bool = Settings.unbias,
    random_seed: int = Settings.random_seed,
) -> pd.DataFrame:
    """Estimate each sample's richness at a common depth, its unseen share and its total, with intervals.

    The parameters are those of `fit_richness`. A value that the data don't give is NaN, with the reason in `note`.
    """
    settings = Settings(depth, model, credible_level, min_reliable_count, concentration, cleaning, unbias, random_seed)
    return RichnessFit(table, settings).estimates()


def with_limits(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    """Name an estimate and its two limits as the columns of a result do."""
    return dict(zip((name, f"{name}-lower", f"{name}-upper"), values, strict=True))


def _resolve_model(table: SampleTable, settings: Settings) -> Model:
    declared = settings.min_reliable_count and int(settings.min_reliable_count)
    detection = find_detection(table.pooled, declared, table.widespread)
    model = Model(settings.model, detection, unbias=settings.unbias, seed=int(settings.random_seed))
    if AUTO in (settings.concentration, settings.cleaning):
        return Tuner(table.samples, model, settings.concentration, settings.cleaning).best()
    return replace(model, concentration=float(settings.concentration), cleaning=float(settings.cleaning))


def _common_depth(depths: list[int], furthest: int) -> float:
    usable = np.sort([depth for depth in depths if depth >= MIN_READS])
    return min(np.median(usable), furthest * usable[usable.size // 10])


def _require_usable(depths: list[int], remedy: str) -> None:
    if max(depths) < MIN_READS:
        raise ValueError(f"No sample of the table has the {MIN_READS} reads that an estimate needs. {remedy}")
