"""Richness for a whole table, at one common depth or coverage."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import biom
import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Fact
from q2_dbotu.common.progress import progress_bar
from q2_dbotu.richness import facts
from q2_dbotu.richness.draws import N_DRAWS
from q2_dbotu.richness.measures import FAITH_PD, MEASURES
from q2_dbotu.richness.models.denoised import hidden_depth_errors
from q2_dbotu.richness.models.dirichlet import DirichletPosterior
from q2_dbotu.richness.models.model import MIN_READS, RichnessModel
from q2_dbotu.richness.phylogeny import Branches, FeatureTree, PhylogeneticDiversity, usual_rises
from q2_dbotu.richness.pipeline import Kind, Pipeline, read_pipeline
from q2_dbotu.richness.sample import Sample, spread_by_depth
from q2_dbotu.richness.sample_fit import Diversity, SampleFit
from q2_dbotu.richness.settings import AUTO, DIRICHLET, Settings
from q2_dbotu.richness.table import SampleTable
from q2_dbotu.richness.tree import Tree
from q2_dbotu.richness.tuning import Tuner
from q2_dbotu.study.samples import failure_limit

ID_HEADER = "sample-id"
_MUCH_LOWER = 4  # a default depth this many times below the median gets a caution
_SAMPLES_FOR_SLOPE = 50  # enough for the mean rise of PD with richness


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
    model : RichnessModel
        As resolved.
    depth : int or None
        The common depth, unless samples are compared at a common coverage.
    failure_limit : float
        The reads below which a sample is taken for a blank or a failure.
    facts : list of Fact
        What holds for the whole table.
    """

    def __init__(self, table: biom.Table, settings: Settings) -> None:
        self.table, self.settings = SampleTable(table), settings
        samples = self.table.samples.values()
        _require_usable([sample.reads for sample in samples], "Check whether an earlier filter emptied it.")
        if self.table.kind.values == "presence":
            raise PresenceOnlyError(
                f"{facts.PresenceOnly().sentence()} For richness against the number of samples, run "
                "visualize-richness (pooled_richness in Python)."
            )
        self.measures: tuple[str, ...] = MEASURES
        self._tree = None
        if settings.phylogeny is not None:
            self.measures += (FAITH_PD,)
            has_reads = self.table.matrix.getnnz(axis=1) > 0
            self._tree = FeatureTree(Tree.of(settings.phylogeny), self.table.feature_ids, has_reads)
        self.model = _resolve_model(self.table, settings)
        depths = np.array([self.model.clean(sample).reads for sample in samples])
        _require_usable(
            depths.tolist(), f"Cleaning at {self.model.cleaning:g} removed the rest: raise it, or leave it out."
        )
        self.failure_limit = failure_limit(depths)
        usable = depths[depths >= self.failure_limit]
        self.facts = facts.of_table(self.model, has_one_depth=self.table.kind.rarefied_to is not None)
        self.depth = settings.depth and int(settings.depth)
        if settings.depth is None and settings.coverage is None:
            self.depth = _default_depth(usable, self.model.pipeline)
            if self.depth < np.median(usable) / _MUCH_LOWER:
                self.facts.append(facts.LowDepth(self.depth, float(np.median(usable))))
        self._table_notes = [fact.sentence() for fact in self.facts]
        self._settings_columns = _settings_columns(self.model, settings)

    @property
    def sample_ids(self) -> list[str]:
        return list(self.table.samples)

    def __getitem__(self, sample_id: str) -> SampleFit:
        return self.under(self.model, sample_id)

    def under(self, model: RichnessModel, sample_id: str) -> SampleFit:
        phylogenetic = None
        if self._tree:
            is_known = model is self.model and sample_id in self._some_branches
            branches = self._some_branches[sample_id] if is_known else self._branches(sample_id, model)
            phylogenetic = PhylogeneticDiversity(branches, self._usual_rises, model.pipeline)
        return SampleFit(self.table.samples[sample_id], model, self.settings.credible_level, phylogenetic)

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
        """Return these samples' estimates with their errors. The caller has left out those that failed.

        Raises
        ------
        ValueError
            If many sound samples have no estimate. They are the shallow ones, so the rest would be no fair sample.
        """
        rows, reasons, unreached = list[dict[str, object]](), dict[str, str](), list[Fact]()
        errors = np.empty((len(sample_ids), len(self.measures), N_DRAWS), dtype=np.float32)
        for fit, sample_id in zip(self.each(sample_ids), sample_ids, strict=True):
            common = self.standardized(fit)
            summary = common.diversity.summary(self.settings.credible_level)[..., 0]
            if np.isnan(summary).any():
                summary[:] = np.nan
                reasons[sample_id] = "too few reads for an estimate"
                why = facts.why_no_estimate(fit, common.depth, has_failed=False)
                unreached += [why] * isinstance(why, facts.BeyondReach | facts.CutTooLow)
            else:
                errors[len(rows) - len(reasons)] = common.diversity.draws[:, 0] - summary[:, :1]
            rows.append({"reads": fit.sample.reads, "depth": common.depth, **self._by_measure(summary)})
        if len(unreached) > facts.MANY * len(sample_ids):
            raise ValueError(
                f"{len(unreached):,} of {len(sample_ids):,} samples can't be compared, as the table was "
                f"{facts.describe_pipeline(self.model.pipeline)}. {unreached[0].sentence()}"
            )
        estimates = pd.DataFrame(rows, pd.Index(sample_ids, name=ID_HEADER, dtype=object))
        errors, estimated = errors[: len(rows) - len(reasons)], estimates.drop(list(reasons))
        if self.model.pipeline.hides_depths and len(estimated):
            shares = hidden_depth_errors([self.table.samples[name] for name in estimated.index])
            errors += estimated[list(self.measures)].to_numpy()[..., None] * shares[:, None]
        return Measured(estimates, errors, reasons)

    def standardized(self, fit: SampleFit) -> Standardized:
        """Return one sample's measures at the common depth or coverage."""
        if self.settings.coverage is not None:
            return Standardized(*fit.at_coverage(self.settings.coverage))
        assert self.depth
        return Standardized(self.depth, fit.at_depths(self.depth))

    def is_withheld(self, sample: Sample) -> bool:
        """Tell whether a sample looks like a blank or a failure, and is too shallow for the default depth."""
        least = min(self.failure_limit, (self.depth or 0) / self.model.pipeline.usual_reach)
        return self.settings.depth is None and sample.reads < least

    def row(self, fit: SampleFit) -> dict[str, object]:
        """Return one sample's row of `estimates`."""
        common, is_withheld = self.standardized(fit), self.is_withheld(fit.sample)
        measures = common.diversity.summary(self.settings.credible_level)[..., 0]
        if is_withheld:
            measures[:] = np.nan
        total = fit.total(common.depth, measures[0])
        why_none = None
        if np.isnan(measures[0, 0]):
            why_none = facts.why_no_estimate(fit, common.depth, has_failed=is_withheld)
        notes = [fact.sentence() for fact in facts.of_sample(fit, why_none, measures, total)]
        return {
            "reads": fit.sample.reads,
            "observed": fit.sample.observed,
            "depth": common.depth,
            **self._by_measure(measures),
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
        estimated = estimates.index[estimates["richness"].notna()]
        n_raw = sum(self.table.samples[name].is_mostly_singletons for name in estimated)
        if n_raw > facts.MANY * len(estimates):
            found.append(facts.ManySingletons(n_raw, len(estimates)))
        return found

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
        rows, _ = self.table.cleaned_cells(sample_id, self.model.cleaning, self.model.seed)
        draws = fit.posterior.prevalences(fit.sample.generator(self.model.seed, "prevalences"))
        return pd.DataFrame(draws, columns=[self.table.feature_ids[row] for row in rows])

    def _by_measure(self, summary: np.ndarray) -> dict[str, np.ndarray]:
        limits = map(with_limits, self.measures, summary)
        return {name: value for each in limits for name, value in each.items()}

    def _branches(self, sample_id: str, model: RichnessModel) -> Branches:
        assert self._tree
        if model.cleaning:
            return self._tree.branches(*self.table.cleaned_cells(sample_id, model.cleaning, model.seed))
        return self._tree.branches(*self.table.cells(sample_id))

    @cached_property
    def _usual_rises(self) -> np.ndarray:
        return usual_rises(self._some_branches.values(), self.model.pipeline)

    @cached_property
    def _some_branches(self) -> dict[str, Branches]:
        usable = {name: each for name, each in self.table.samples.items() if self.model.clean(each).reads >= MIN_READS}
        return {name: self._branches(name, self.model) for name in spread_by_depth(usable, _SAMPLES_FOR_SLOPE)}


def as_estimates(rows: list[dict[str, object]], sample_ids: list[str]) -> pd.DataFrame:
    """Put rows of `RichnessFit.row` together."""
    return with_whole_depths(pd.DataFrame(rows, index=pd.Index(sample_ids, name=ID_HEADER, dtype=object)))


def with_whole_depths(estimates: pd.DataFrame) -> pd.DataFrame:
    """Make the depths integers, unless one is missing because a coverage was out of reach."""
    return estimates if estimates["depth"].isna().any() else estimates.assign(depth=estimates["depth"].astype("int64"))


def with_limits(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    """Name an estimate and its two limits as the columns of a result do."""
    return dict(zip((name, f"{name}-lower", f"{name}-upper"), values, strict=True))


def _default_depth(depths: np.ndarray, pipeline: Pipeline) -> int:
    """Return the median, lowered to suit nine samples in ten, and to reach any other that is nearly as deep."""
    shallow = np.sort(depths)[depths.size // 10]
    return int(
        min(np.median(depths), pipeline.usual_reach * shallow, pipeline.reach * depths[2 * depths >= shallow].min())
    )


def _resolve_model(table: SampleTable, settings: Settings) -> RichnessModel:
    depths = np.array([sample.reads for sample in table.samples.values()])
    limit = failure_limit(depths)
    sound = [sample for sample in table.samples.values() if sample.reads >= limit]
    declared = settings.min_reliable_count and int(settings.min_reliable_count)
    pipeline = read_pipeline(table.matrix, sound, table.kind.rarefied_to is not None, declared)
    if settings.coverage is not None and not pipeline.shows_unseen:
        raise ValueError(
            f"coverage is {settings.coverage!r}, but the table was {facts.describe_pipeline(pipeline)}, which hides "
            f"what its samples missed. Compare them at one depth, or use {facts.better_table(pipeline)}."
        )
    model = RichnessModel(settings.model, pipeline, unbias=settings.unbias, seed=int(settings.random_seed))
    if AUTO in (settings.concentration, settings.cleaning):
        return Tuner(table.samples, model, settings.concentration, settings.cleaning).best()
    model = replace(model, concentration=float(settings.concentration), cleaning=float(settings.cleaning))
    return model.learnt_from(table.samples)


def _settings_columns(model: RichnessModel, settings: Settings) -> dict[str, object]:
    pipeline = model.pipeline
    chances = pipeline.cutoff.chance(np.arange(1, pipeline.cutoff.count + 1))
    is_known = pipeline.kind is Kind.CUT or not pipeline.drops_features
    return {
        "common-coverage": np.nan if settings.coverage is None else float(settings.coverage),
        "model": model.name,
        "credible-level": float(settings.credible_level),
        "pipeline": pipeline.kind.value,
        "min-reliable-count": max(pipeline.cutoff.count, 2 if pipeline.drops_features else 1),
        "denoised-probability": float(pipeline.drops_features),
        "detection": ",".join(f"{chance:g}" for chance in chances) if is_known else "",
        "concentration": model.concentration if model.name == DIRICHLET else np.nan,
        "cleaning": model.cleaning,
        "unbias": "yes" if model.unbias else "no",
        "random-seed": model.seed,
    }


def _require_usable(depths: list[int], remedy: str) -> None:
    if max(depths) < MIN_READS:
        raise ValueError(f"No sample of the table has the {MIN_READS} reads that an estimate needs. {remedy}")
