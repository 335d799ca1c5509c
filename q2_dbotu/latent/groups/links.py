"""Score tests of a comparison's model, by the general engine, for pairs of features that vary together."""

from dataclasses import dataclass, field
from itertools import permutations

import numpy as np
import pandas as pd

from q2_dbotu.latent.analysis import fit_latent_model
from q2_dbotu.latent.groups.model import FactorModel
from q2_dbotu.latent.groups.record import Record
from q2_dbotu.latent.model.syntax import parameter_name
from q2_dbotu.latent.results import LINK_COLUMNS

FEWEST_FEATURES = 4  # one latent variable fits any three
MOST_FEATURES = 20
_MOST_RESAMPLES = 999  # each is a refit, and more would only sharpen a side question


@dataclass(frozen=True)
class Links:
    """The `links` of the results, with their verdict's column and their row of `resampling`."""

    tests: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(index=pd.Index([], name="link"), columns=LINK_COLUMNS, dtype=float)
    )
    verdict_column: str = ""
    resampling: dict[str, tuple[str, int, int]] = field(default_factory=dict)


def check_links(model: FactorModel, wanted: bool, n_resamples: int, random_seed: int, record: Record) -> Links:
    """Test each residual covariance, or record why not."""
    if obstacle := _obstacle(model, wanted):
        record.choices.append(f"Score tests were skipped: {obstacle}.")
        return Links()
    # Stand-in names keep feature IDs away from the model parser.
    outcomes = {f"y{place}": feature for place, feature in enumerate(model.feature_ids)}
    covariates = [f"x{place}" for place in range(len(model.terms))]
    data = pd.DataFrame(np.hstack([model.outcomes, model.covariates]), columns=[*outcomes, *covariates])
    strongest_first = " + ".join(f"y{place}" for place in np.argsort(-np.abs(model.factor.loadings)))
    text = f"eta =~ {strongest_first}\n{' + '.join(outcomes)} ~ {' + '.join(covariates)}"
    try:
        fitted = fit_latent_model(
            data, text, hypotheses=[], n_resamples=min(n_resamples, _MOST_RESAMPLES), random_seed=random_seed
        )
    except ValueError:
        record.choices.append(
            "Score tests were skipped: some features follow from the others, or share no latent variable. "
            "The comparison of the groups doesn't depend on them."
        )
        return Links()
    names = {
        f"{first}~~{second}": parameter_name(
            min(outcomes[first], outcomes[second]), "~~", max(outcomes[first], outcomes[second])
        )
        for first, second in permutations(outcomes, 2)
    }
    resampling = {"links": tuple(fitted.resampling.loc["links"])} if "links" in fitted.resampling.index else {}
    return Links(fitted.links.rename(index=names), fitted.link_verdict_column, resampling)


def _obstacle(model: FactorModel, wanted: bool) -> str:
    n_features = len(model.feature_ids)
    if not wanted:
        return "they were turned off"
    if not FEWEST_FEATURES <= n_features <= MOST_FEATURES:
        return f"they are run for {FEWEST_FEATURES} to {MOST_FEATURES} features, not {n_features:,}"
    if model.blocked:
        return "they need independent subjects"
    return "they need more subjects than features" if n_features >= model.regression.df else ""
