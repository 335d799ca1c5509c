"""What only the actions can get wrong in comparing groups: the types of table, and the parameters that they pass on."""

import biom
import numpy as np
import pandas as pd
import pytest
import qiime2
from qiime2.plugins import dbotu

from q2_dbotu import latent


@pytest.mark.parametrize("options", [{"load": "cells"}, {"spike_ins": ["f0"]}], ids=["load", "spike-in"])
def test_proportions_with_their_reads_give_the_result_of_the_counts(options):
    rng, samples = np.random.default_rng(0), pd.Index([f"s{number:02}" for number in range(18)], name="id")
    table = biom.Table(rng.negative_binomial(3, 0.02, (25, 18)), [f"f{number}" for number in range(25)], samples)
    columns = {"site": list("abc") * 6, "cells": rng.lognormal(20, 1, 18), "reads": table.sum("sample")}
    frame, options = pd.DataFrame(columns, samples), {"comparisons": "any", "n_resamples": 19, **options}
    shares = qiime2.Artifact.import_data("FeatureTable[RelativeFrequency]", table.norm(inplace=False))
    saved, _ = dbotu.actions.analyze_groups(shares, qiime2.Metadata(frame), "site", total_reads="reads", **options)
    results, direct = saved.view(latent.LatentModelResults), latent.compare_groups(table, frame, "site", **options)
    assert results.hypotheses["p-value"].tolist() == pytest.approx(direct.hypotheses["p-value"].tolist())
    assert (results.settings["scale"], results.settings["table_kind"]) == ("absolute", "proportions")
    assert set(saved.view(qiime2.Metadata).ids) == set(direct.hypotheses["feature-id"])
