"""A comparison's tests, laid out as the tables of the result."""

import numpy as np
import pandas as pd

from q2_dbotu.latent.groups.family import Family
from q2_dbotu.latent.groups.model import FactorModel
from q2_dbotu.latent.groups.record import Record
from q2_dbotu.latent.inference.resampling import PERMUTATION
from q2_dbotu.latent.model.syntax import parameter_name
from q2_dbotu.latent.results import GLOBAL_TEST_COLUMNS, HYPOTHESIS_COLUMNS

_GROUP_COLUMNS = [
    *("feature-id", "taxon", "comparison", "level", "reference", "detected-in"),
    *("prevalence-level", "prevalence-reference", "share-level", "share-reference"),
    *("pseudocount", "reporting-limit", "critical-value"),
]


def taxa_of(feature_ids: np.ndarray, taxonomy: pd.Series | None, record: Record) -> dict[str, str]:
    known = {} if taxonomy is None else {str(feature): str(taxon) for feature, taxon in taxonomy.dropna().items()}
    if taxonomy is not None and (unnamed := sum(feature not in known for feature in feature_ids)):
        record.notes.append(
            f"The taxonomy lacks {unnamed:,} of the {len(feature_ids):,} features tested, which are shown by ID alone."
        )
    return {feature: known.get(feature, "") for feature in feature_ids}


def hypothesis_table(family: Family, model: FactorModel, reference: str, taxa: dict[str, str]) -> pd.DataFrame:
    tests = family.tests
    names = [
        parameter_name(feature, "~", model.group, level)
        + ("" if other == reference else f" - {parameter_name(feature, '~', model.group, other)}")
        for feature, level, other in zip(tests["feature-id"], tests["level"], tests["reference"], strict=True)
    ]
    tests = tests.assign(
        outcome=tests["feature-id"],
        predictor=(model.group + "[" + tests["level"] + "]").where(tests["reference"] == reference, ""),
        taxon=tests["feature-id"].map(taxa),
    )
    return tests[[*HYPOTHESIS_COLUMNS, *_GROUP_COLUMNS]].set_axis(pd.Index(names, name="hypothesis"))


def global_test_table(family: Family, model: FactorModel, n_resamples: int) -> pd.DataFrame:
    sizes = family.tests["statistic"].abs().to_numpy()
    verdict = family.verdict
    largest = np.lexsort((-sizes, verdict.p_values))[0]
    method = f"Max-test, {PERMUTATION}" if n_resamples else "Max-test, analytic"
    recommended = (method, sizes[largest], np.nan, np.nan, verdict.p_values[largest], verdict.errors[largest])
    rows = {"recommended": recommended, **model.wald_tests()}
    return pd.DataFrame(list(rows.values()), pd.Index(rows, name="test"), GLOBAL_TEST_COLUMNS)
