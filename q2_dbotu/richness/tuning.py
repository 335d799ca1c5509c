"""Choose the Dirichlet models' concentration and cleaning from the data, and cross-validate the choice."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from q2_dbotu.richness.checks.validation import Split, validate, worst_gap
from q2_dbotu.richness.models.dirichlet import bounds_total, log_evidence
from q2_dbotu.richness.models.model import RichnessModel
from q2_dbotu.richness.sample import Sample, spread_by_depth
from q2_dbotu.richness.settings import AUTO, DOWNEY_CONCENTRATION

# The candidates lie on either side of Downey's (2013) values, 0.1 and 50.
CONCENTRATIONS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0)
CLEANINGS = (0.0, 10_000.0, 3000.0, 1000.0, 300.0, 100.0, 50.0, 20.0)  # from the mildest
TUNING_SPLIT = Split("a quarter of the reads", 0.25)
MAX_SAMPLES = 60
_FOLDS = 5


class Tuner:
    """Tries the candidates for whichever of `concentration` and `cleaning` is "auto", on up to 60 samples.

    The concentration is the one with the highest marginal likelihood. The cleaning is the mildest whose intervals for
    held-out reads are calibrated about as well as any. A denoised table can't be thinned, and needs no cleaning.
    """

    def __init__(
        self, samples: dict[str, Sample], model: RichnessModel, concentration: float | str, cleaning: float | str
    ) -> None:
        usable = {name: sample for name, sample in samples.items() if bounds_total(sample)}
        self._samples = spread_by_depth(usable, MAX_SAMPLES)
        self._model = model
        self._concentrations = CONCENTRATIONS if concentration == AUTO else (float(concentration),)
        candidates = CLEANINGS if model.pipeline.can_be_tested else (0.0,)
        self._cleanings = candidates if cleaning == AUTO else (float(cleaning),)
        self._cleaned = cache(self._clean)
        self._evidence = cache(self._score_concentration)
        self._ranks = cache(self._score_predictions)

    def best(self, names: Sequence[str] | None = None) -> RichnessModel:
        """Return the model tuned on these samples, or on all."""
        names = list(self._samples if names is None else names)
        models = [self._with_best_concentration(cleaning, names) for cleaning in self._cleanings]
        if len(models) == 1 or not names:
            return models[0]
        gaps = np.array([worst_gap(self._ranks(model)[names].dropna()) for model in models])
        standard_error = 0.5 / np.sqrt(len(names))
        return models[int(np.argmax(gaps <= gaps.min() + standard_error))]

    def cross_validate(self) -> pd.DataFrame:
        """Tune on four fifths of the samples and score on the others, in turn. Needs two samples, or is empty.

        Returns
        -------
        DataFrame
            By sample: its `fold`; the `concentration` and `cleaning` tuned without it; its `log-likelihood-gain` over
            Downey's concentration; and the ranks of its held-out new features, `tuned` and `untuned` (NaN if denoised).
        """
        names = list(self._samples)
        untuned = replace(self._model, concentration=DOWNEY_CONCENTRATION, cleaning=0.0)
        folds = []
        for fold in range(min(_FOLDS, len(names)) if len(names) > 1 else 0):
            tested = names[fold::_FOLDS]
            model = self.best([name for name in names if name not in tested])
            gain = self._evidence(model) - self._evidence(replace(model, concentration=DOWNEY_CONCENTRATION))
            scores = {"log-likelihood-gain": gain, "tuned": self._ranks(model), "untuned": self._ranks(untuned)}
            chosen = {"fold": fold + 1, "concentration": model.concentration, "cleaning": model.cleaning}
            folds.append(pd.DataFrame(chosen | scores).loc[tested])
        return pd.concat(folds) if folds else pd.DataFrame()

    def _with_best_concentration(self, cleaning: float, names: list[str]) -> RichnessModel:
        models = [replace(self._model, concentration=value, cleaning=cleaning) for value in self._concentrations]
        if len(models) == 1:
            return models[0]
        is_named = np.isin(list(self._samples), names)
        # The evidence has one peak, so climb to it. Where no sample tells candidates apart, Downey's value stays.
        place = CONCENTRATIONS.index(DOWNEY_CONCENTRATION)
        for step in (1, -1):
            while 0 <= place + step < len(models) and (
                self._evidence(models[place + step]) @ is_named > self._evidence(models[place]) @ is_named
            ):
                place += step
        return models[place]

    def _clean(self, cleaning: float) -> list[Sample]:
        return [sample.cleaned(cleaning, self._model.seed) for sample in self._samples.values()]

    def _score_concentration(self, model: RichnessModel) -> pd.Series:
        cleaned = self._cleaned(model.cleaning)
        evidence = [log_evidence(sample, model.concentration) if bounds_total(sample) else 0 for sample in cleaned]
        return pd.Series(evidence, index=list(self._samples), dtype=float)

    def _score_predictions(self, model: RichnessModel) -> pd.Series:
        thinnable = self._samples if model.pipeline.can_be_tested else {}
        return validate(thinnable, model, TUNING_SPLIT)["new-features"].reindex(list(self._samples))
