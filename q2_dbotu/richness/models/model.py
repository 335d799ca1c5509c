"""A model with every setting resolved, ready to be fitted to samples."""

from dataclasses import dataclass, field, replace

from q2_dbotu.richness.models.detection import Detection
from q2_dbotu.richness.models.dirichlet import DirichletPosterior, bounds_total
from q2_dbotu.richness.models.floor import Floor, Margin
from q2_dbotu.richness.models.mixture import MixturePosterior
from q2_dbotu.richness.models.posterior import Posterior
from q2_dbotu.richness.models.rare_counts import RareCountsPosterior
from q2_dbotu.richness.models.shared_prior import SharedPrior
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.settings import DIRICHLET, DOWNEY_CONCENTRATION, MIXTURE, RARE_COUNTS

MIN_READS = 2  # one read says nothing of how often features repeat


@dataclass(frozen=True)
class Model:
    name: str = RARE_COUNTS
    detection: Detection = field(default_factory=Detection)
    concentration: float = DOWNEY_CONCENTRATION
    cleaning: float = 0.0
    unbias: bool = False
    seed: int = 0
    floor: Floor | None = None
    prior: SharedPrior | None = None

    @property
    def drops_features(self) -> bool:
        """Whether the pipeline probably drops rare features, so that thinning the table isn't what it would do."""
        return self.detection.is_denoised or (self.floor is not None and self.floor.is_likely)

    @property
    def validated_extrapolation(self) -> int:
        """The multiple of a sample's depth up to which predictions have been checked on real reads."""
        return 2 if self.drops_features else 10

    def learnt_from(self, samples: dict[str, Sample]) -> "Model":
        """Return the model with the prior that these samples share. Downey's models have none."""
        return replace(self, prior=SharedPrior(self.detection, samples)) if self.name == RARE_COUNTS else self

    def clean(self, sample: Sample) -> Sample:
        return sample.cleaned(self.cleaning, self.seed)

    def posterior(self, sample: Sample, margin: Margin | None = None) -> Posterior | None:
        """Fit a sample that is already cleaned. Return None if the model has no posterior for it."""
        if sample.reads < MIN_READS:
            return None
        rng = sample.generator(self.seed, self.name)
        if self.name == MIXTURE:
            return MixturePosterior(sample, rng)
        if self.name == DIRICHLET:
            has_posterior = bounds_total(sample)
            return DirichletPosterior(sample, self.concentration, rng, unbias=self.unbias) if has_posterior else None
        return RareCountsPosterior(sample, self.prior or SharedPrior(self.detection), rng, margin)
