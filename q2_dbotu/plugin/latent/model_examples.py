"""Usage examples, on small simulated studies."""

import numpy as np
import pandas as pd
import qiime2
from qiime2.sdk.usage import Usage, UsageVariable

_SAMPLES = pd.Index([f"sample-{number}" for number in range(24)], name="sample-id")
_TREATED = np.arange(len(_SAMPLES)) % 2 == 1


def fit_three_markers(use: Usage) -> None:
    (results,) = use.action(
        use.UsageAction(plugin_id="dbotu", action_id="fit_latent_model"),
        use.UsageInputs(
            metadata=_metadata(use),
            model="inflammation =~ crp + il6 + tnf; crp + il6 + tnf ~ treatment + age",
            hypotheses=["crp~treatment", "il6~treatment", "tnf~treatment"],
            reference_levels=["treatment=placebo"],
        ),
        use.UsageOutputNames(results="results"),
    )
    results.assert_output_type("LatentModelResults")


def _metadata(use: Usage) -> UsageVariable:
    return use.init_metadata("metadata", _make_metadata)


def _make_metadata() -> qiime2.Metadata:
    rng = np.random.default_rng(0)
    markers = rng.normal(size=(len(_SAMPLES), 1)) + 0.5 * rng.normal(size=(len(_SAMPLES), 3))
    markers[_TREATED, 0] -= 2
    frame = pd.DataFrame(markers.round(2), _SAMPLES, ["crp", "il6", "tnf"])
    return qiime2.Metadata(
        frame.assign(treatment=np.where(_TREATED, "drug", "placebo"), age=rng.integers(20, 70, len(_SAMPLES)))
    )
