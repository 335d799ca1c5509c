"""A model with every setting resolved, ready to be fitted to samples."""

from dataclasses import dataclass, replace

from q2_dbotu.richness.models.denoised import NO_ALLOWANCE, Allowance, DenoisedPosterior
from q2_dbotu.richness.models.dirichlet import DirichletPosterior, bounds_total
from q2_dbotu.richness.models.mixture import MixturePosterior
from q2_dbotu.richness.models.posterior import Posterior
from q2_dbotu.richness.models.rare_counts import RareCountsPosterior
from q2_dbotu.richness.models.shared_prior import SharedPrior
from q2_dbotu.richness.pipeline import COMPLETE, Kind, Pipeline
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.settings import DIRICHLET, DOWNEY_CONCENTRATION, MIXTURE, RARE_COUNTS

MIN_READS = 2  # one read says nothing of how often features repeat


@dataclass(frozen=True)
class RichnessModel:
    name: str = RARE_COUNTS
    pipeline: Pipeline = COMPLETE
    concentration: float = DOWNEY_CONCENTRATION
    cleaning: float = 0.0
    unbias: bool = False
    seed: int = 0
    prior: SharedPrior | None = None

    @property
    def fits_laws(self) -> bool:
        return self.name == RARE_COUNTS and self.pipeline.shows_unseen and self.pipeline.kind is not Kind.DENOISED

    def learnt_from(self, samples: dict[str, Sample]) -> "RichnessModel":
        """Return the model with the prior that these samples share, if it has one."""
        return replace(self, prior=SharedPrior(self.pipeline.cutoff, samples)) if self.fits_laws else self

    def clean(self, sample: Sample) -> Sample:
        return sample.cleaned(self.cleaning, self.seed)

    def posterior(self, sample: Sample, allowance: Allowance = NO_ALLOWANCE) -> Posterior | None:
        """Fit a sample that is already cleaned. Return None if the model has no posterior for it."""
        if sample.reads < MIN_READS or not self.pipeline.shows_unseen:
            return None
        rng = sample.generator(self.seed, self.name)
        if self.name == MIXTURE:
            return MixturePosterior(sample, rng)
        if self.name == DIRICHLET:
            has_posterior = bounds_total(sample)
            return DirichletPosterior(sample, self.concentration, rng, unbias=self.unbias) if has_posterior else None
        if self.fits_laws:
            return RareCountsPosterior(sample, self.prior or SharedPrior(self.pipeline.cutoff), rng, allowance)
        return DenoisedPosterior(sample, allowance, rng)
