"""The small simulated study of the usage examples."""

import biom
import numpy as np
import pandas as pd
import qiime2
from qiime2.sdk.usage import Usage, UsageVariable

from q2_dbotu import latent

_SAMPLES = pd.Index([f"sample-{number}" for number in range(24)], name="sample-id")
_TREATED = np.arange(len(_SAMPLES)) % 2 == 1
_N_FEATURES = 30


def metadata(use: Usage) -> UsageVariable:
    return use.init_metadata("metadata", _make_metadata)


def _make_metadata() -> qiime2.Metadata:
    rng = np.random.default_rng(0)
    markers = rng.normal(size=(len(_SAMPLES), 1)) + 0.5 * rng.normal(size=(len(_SAMPLES), 3))
    markers[_TREATED, 0] -= 2
    frame = pd.DataFrame(markers.round(2), _SAMPLES, ["crp", "il6", "tnf"])
    return qiime2.Metadata(
        frame.assign(treatment=np.where(_TREATED, "drug", "placebo"), age=rng.integers(20, 70, len(_SAMPLES)))
    )


def _counts() -> biom.Table:
    rng = np.random.default_rng(0)
    means = 100 * rng.lognormal(0, 1, (_N_FEATURES, 1)) * rng.lognormal(0, 0.7, (_N_FEATURES, len(_SAMPLES)))
    means[0, _TREATED] *= 8
    return biom.Table(rng.poisson(means), [f"feature-{number}" for number in range(_N_FEATURES)], list(_SAMPLES))


def make_table() -> qiime2.Artifact:
    return qiime2.Artifact.import_data("FeatureTable[Frequency]", _counts())


def make_results() -> qiime2.Artifact:
    results = latent.compare_groups(_counts(), _make_metadata().to_dataframe(), "treatment", reference="placebo")
    return qiime2.Artifact.import_data("LatentModelResults", results)
