"""Richness for a whole table, at one common depth or coverage."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import biom
import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Fact
from q2_dbotu.common.progress import progress_bar
from q2_dbotu.richness import facts
from q2_dbotu.richness.depth import default_depth
from q2_dbotu.richness.draws import N_DRAWS
from q2_dbotu.richness.hill import MEASURES
from q2_dbotu.richness.models.detection import DENOISERS, Denoisers
from q2_dbotu.richness.models.dirichlet import DirichletPosterior
from q2_dbotu.richness.models.model import MIN_READS, Model
from q2_dbotu.richness.notes import sample_facts, table_facts
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.sample_fit import Diversity, SampleFit
from q2_dbotu.richness.settings import AUTO, DIRICHLET, Settings
from q2_dbotu.richness.table import SampleTable
from q2_dbotu.richness.tuning import Tuner
from q2_dbotu.study.samples import failure_limit

ID_HEADER = "sample-id"
_MUCH_LOWER = 4


class PresenceOnlyError(ValueError):
    """The table holds only zeros and ones."""


@dataclass(frozen=True)
class Standardized:
    """A sample at the common depth or coverage. `depth` is NaN if no depth is within reach of that coverage."""

    depth: float
    diversity: Diversity


@dataclass(frozen=True)
class Measured:
    """Samples at the common depth or coverage, as a comparison takes them.

    Attributes
    ----------
    estimates
        By sample: `reads`, `depth`, and each measure with its limits. A sample has all of its measures or none.
    errors : ndarray of shape (samples with an estimate, measures, draws)
        Joint draws about the estimates. An error that the samples share has one value in a given draw of them all.
    reasons
        Why each of the other samples has no estimate.
    """

    estimates: pd.DataFrame
    errors: np.ndarray
    reasons: dict[str, str]


class RichnessFit:
    """The fit of a table. `fit[sample_id]` fits that sample afresh, so memory doesn't grow with samples × draws.

    Attributes
    ----------
    settings : Settings
        As given.
    model : Model
        As resolved.
    depth : int or None
        The common depth, unless samples are compared at a common coverage.
    facts : list of Fact
        What holds for the whole table.
    """

    def __init__(self, table: biom.Table, settings: Settings, denoisers: Denoisers = DENOISERS) -> None:
        self.table, self.settings = SampleTable(table, settings.min_reliable_count), settings
        samples = self.table.samples.values()
        _require_usable([sample.reads for sample in samples], "Check whether an earlier filter emptied it.")
        if self.table.cells.counts[-1] == 1:
            raise PresenceOnlyError(
                f"{facts.PresenceOnly().sentence()} For richness against the number of samples, run "
                "visualize-richness (pooled_richness in Python)."
            )
        self.model = _resolve_model(self.table, settings, denoisers)
        self._margins = self.table.margins(self.model.detection)
        depths = np.array([self.model.clean(sample).reads for sample in samples])
        _require_usable(
            depths.tolist(), f"Cleaning at {self.model.cleaning:g} removed the rest: raise it, or leave it out."
        )
        self._failure_limit = failure_limit(depths)
        usable = depths[depths >= self._failure_limit]
        self.facts = table_facts(self.table, self.model, settings)
        self.depth = settings.depth and int(settings.depth)
        if settings.depth is None and settings.coverage is None:
            self.depth = default_depth(usable, self.model.validated_extrapolation)
            if self.depth < np.median(usable) / _MUCH_LOWER:
                self.facts.append(facts.LowDepth(self.depth, float(np.median(usable))))
        self.measures: tuple[str, ...] = MEASURES
        self._table_notes = [fact.sentence() for fact in self.facts]
        self._settings_columns = _settings_columns(self.model, settings)

    @property
    def sample_ids(self) -> list[str]:
        return list(self.table.samples)

    def __getitem__(self, sample_id: str) -> SampleFit:
        return self.under(self.model, sample_id)

    def under(self, model: Model, sample_id: str) -> SampleFit:
        sample, margin = self.table.samples[sample_id], self._margins.get(sample_id)
        return SampleFit(sample, model, self.settings.credible_level, margin)

    def each(self, sample_ids: list[str] | None = None) -> Iterator[SampleFit]:
        """Fit these samples, or all, in turn, and show the progress."""
        sample_ids = self.sample_ids if sample_ids is None else sample_ids
        with progress_bar("Estimating richness", len(sample_ids), "samples") as bar:
            for sample_id in sample_ids:
                yield self[sample_id]
                bar.update()

    def estimates(self) -> pd.DataFrame:
        """Return a row for each sample, as `estimate_richness` does."""
        return as_estimates([self.row(fit) for fit in self.each()], self.sample_ids)

    def measured(self, sample_ids: list[str]) -> Measured:
        """Return these samples' estimates with their errors. A failed sample has none, even at a depth that was set."""
        rows, reasons = list[dict[str, object]](), dict[str, str]()
        errors = np.empty((len(sample_ids), len(self.measures), N_DRAWS), dtype=np.float32)
        for fit, sample_id in zip(self.each(sample_ids), sample_ids, strict=True):
            common = self.standardized(fit)
            summary = common.diversity.summary(self.settings.credible_level)[..., 0]
            if np.isnan(summary).any() or self.has_failed(fit.sample, common.depth):
                summary[:] = np.nan
                reasons[sample_id] = "too few reads for an estimate"
            else:
                errors[len(rows) - len(reasons)] = common.diversity.draws[:, 0] - summary[:, :1]
            rows.append({"reads": fit.sample.reads, "depth": common.depth})
            for measure, values in zip(self.measures, summary, strict=True):
                rows[-1] |= with_limits(measure, values)
        estimates = pd.DataFrame(rows, pd.Index(sample_ids, name=ID_HEADER, dtype=object))
        return Measured(estimates, errors[: len(rows) - len(reasons)], reasons)

    def standardized(self, fit: SampleFit) -> Standardized:
        """Return one sample's three measures at the common depth or coverage."""
        if self.settings.coverage is not None:
            return Standardized(*fit.at_coverage(self.settings.coverage))
        assert self.depth
        return Standardized(
            self.depth, Diversity.unknown(1) if self.is_withheld(fit.sample) else fit.at_depths(self.depth)
        )

    def is_withheld(self, sample: Sample) -> bool:
        """Tell whether a sample gets no estimate at the default depth. At a depth that the user set, all get one."""
        return self.settings.depth is None and self.has_failed(sample, self.depth or 0)

    def has_failed(self, sample: Sample, depth: float) -> bool:
        """Tell whether a sample looks like a blank or a failure, and is too shallow to be taken to this depth."""
        return sample.reads < min(self._failure_limit, depth / self.model.validated_extrapolation)

    def row(self, fit: SampleFit) -> dict[str, object]:
        """Return one sample's row of `estimates`."""
        common = self.standardized(fit)
        measures = common.diversity.summary(self.settings.credible_level)[..., 0]
        total = fit.total(common.depth, measures[0])
        notes = [fact.sentence() for fact in sample_facts(fit, common.depth, measures, total)]
        return {
            "reads": fit.sample.reads,
            "observed": fit.sample.observed,
            "depth": common.depth,
            **with_limits(MEASURES[0], measures[0]),
            **with_limits(MEASURES[1], measures[1]),
            **with_limits(MEASURES[2], measures[2]),
            **with_limits("unseen-share", fit.unseen_share),
            **with_limits("total", total),
            "unbounded-probability": fit.unbounded_chance,
            **(self._settings_columns if fit.model is self.model else _settings_columns(fit.model, self.settings)),
            "note": " ".join(notes + self._table_notes),
        }

    def facts_about(self, estimates: pd.DataFrame) -> list[Fact]:
        """Return what holds for the whole table, and how many of these samples lack a sound estimate."""
        found = list(self.facts)
        if missing := tuple(sorted(estimates.index[estimates["richness"].isna()])):
            kind = facts.ManyWithoutEstimate if len(missing) > facts.MANY * len(estimates) else facts.FewWithoutEstimate
            found.append(kind(missing, len(estimates)))
        if (n_far := int(self.is_extrapolated_far(estimates).sum())) > facts.MANY * len(estimates):
            found.append(facts.ManyExtrapolatedFar(n_far, len(estimates), self.model.validated_extrapolation))
        estimated = estimates.index[estimates["richness"].notna()]
        n_raw = sum(self.table.samples[name].is_mostly_singletons for name in estimated)
        if n_raw > facts.MANY * len(estimates):
            found.append(facts.ManySingletons(n_raw, len(estimates)))
        return found

    def is_extrapolated_far(self, estimates: pd.DataFrame) -> pd.Series:
        furthest = self.model.validated_extrapolation * estimates["reads"]
        return estimates["richness"].notna() & (estimates["depth"] > furthest)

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


def as_estimates(rows: list[dict[str, object]], sample_ids: list[str]) -> pd.DataFrame:
    """Put rows of `RichnessFit.row` together."""
    return with_whole_depths(pd.DataFrame(rows, index=pd.Index(sample_ids, name=ID_HEADER, dtype=object)))


def with_whole_depths(estimates: pd.DataFrame) -> pd.DataFrame:
    """Make the depths integers, unless one is missing because a coverage was out of reach."""
    return estimates if estimates["depth"].isna().any() else estimates.assign(depth=estimates["depth"].astype("int64"))


def with_limits(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    """Name an estimate and its two limits as the columns of a result do."""
    return dict(zip((name, f"{name}-lower", f"{name}-upper"), values, strict=True))


def _resolve_model(table: SampleTable, settings: Settings, denoisers: Denoisers) -> Model:
    detection = table.detection(denoisers)
    model = Model(settings.model, detection, unbias=settings.unbias, seed=int(settings.random_seed), floor=table.floor)
    if AUTO in (settings.concentration, settings.cleaning):
        return Tuner(table.samples, model, settings.concentration, settings.cleaning).best()
    model = replace(model, concentration=float(settings.concentration), cleaning=float(settings.cleaning))
    return model.learnt_from(table.secure_samples)


def _settings_columns(model: Model, settings: Settings) -> dict[str, object]:
    chances = [f"{chance:g}" for chance in model.detection.mean_chances[1:].round(2)]
    return {
        "common-coverage": np.nan if settings.coverage is None else float(settings.coverage),
        "model": model.name,
        "credible-level": float(settings.credible_level),
        "min-reliable-count": int(settings.min_reliable_count or model.detection.reliable_count),
        "denoised-probability": model.detection.denoised_chance,
        "detection": ",".join(chances[: chances.index("1") + 1]),
        "concentration": model.concentration if model.name == DIRICHLET else np.nan,
        "cleaning": model.cleaning,
        "unbias": "yes" if model.unbias else "no",
        "random-seed": model.seed,
    }


def _require_usable(depths: list[int], remedy: str) -> None:
    if max(depths) < MIN_READS:
        raise ValueError(f"No sample of the table has the {MIN_READS} reads that an estimate needs. {remedy}")
