"""Estimates, standard errors and measures of fit against lavaan, and corrected ones against clubSandwich."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from q2_dbotu.latent import fit_latent_model

FOLDER = Path(__file__).parent / "lavaan"
EXPECTED = pd.read_csv(FOLDER / "expected.tsv", sep="\t").fillna({"subject": ""})
CASES = dict(list(EXPECTED.set_index("name").groupby(["model", "data", "subject"])))
ANALYTIC = {"n_resamples": 0, "score_tests": False}


def read(name):
    return pd.read_csv(FOLDER / f"{name}.tsv", sep="\t", index_col=0)


@pytest.mark.parametrize("case", CASES, ids="-".join)
def test_uncorrected_results_are_lavaans(case):
    (model, data, subject), expected = case, CASES[case]
    text = (FOLDER / f"{model}.txt").read_text()
    found = fit_latent_model(
        read(data), text, subject=subject or None, independent=not subject, correction=False, **ANALYTIC
    )
    parameters = expected.dropna(subset="se")[["estimate", "se"]]
    assert set(found.parameters.index) == set(parameters.index)
    np.testing.assert_allclose(found.parameters.loc[parameters.index, parameters.columns], parameters, atol=1e-4)
    measures = expected["estimate"][expected["se"].isna()].to_dict()
    assert {name: found.fit[name] for name in measures} == pytest.approx(measures, abs=1e-3)
    assert np.isnan(found.fit["p-value"]) == bool(subject)


def test_cluster_robust_errors_of_regressions_are_clubsandwichs():
    """From coef_test(lm(...), "CR2", cluster = cage) of clubSandwich 0.5.8, for each equation by itself."""
    expected = {
        "y1~1": (0.215479119, 8.68762489),
        "y1~group": (0.298269640, 14.55761638),
        "y1~age": (0.156527376, 12.35315069),
        "y5~1": (0.2489146603, 11.0553936),
        "y5~y1": (0.0851263632, 10.4522116),
        "y5~group": (0.2704064691, 14.5103018),
    }
    found = fit_latent_model(read("complete"), "y1 ~ group + age; y5 ~ y1 + group", subject="cage", **ANALYTIC)
    np.testing.assert_allclose(found.parameters.loc[list(expected), ["se", "df"]], list(expected.values()), rtol=1e-6)
    assert (found.fit["n-samples"], found.fit["n-subjects"]) == (90, 20)
