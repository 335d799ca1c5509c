import biom
import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def study():
    """Give a function that sequences abundances into a table, with features f00, f01, …, and its metadata."""

    def make(abundances, groups, depths=20_000, seed=0, ids=None, **columns):
        shares = abundances / abundances.sum(axis=1, keepdims=True)
        counts = np.random.default_rng(seed).multinomial(depths, shares)
        samples = [f"s{number:03}" for number in range(len(counts))]
        table = biom.Table(counts.T, ids or [f"f{number:02}" for number in range(counts.shape[1])], samples)
        return table, pd.DataFrame({"group": groups, **columns}, index=samples)

    return make


@pytest.fixture
def found():
    """Give a function that lists the features found."""
    return lambda results: results.hypotheses["feature-id"][results.hypotheses[results.verdict_column] <= 0.05].tolist()


@pytest.fixture
def fact():
    """Give a function that returns a result's first fact of a kind, or None."""
    return lambda results, kind: next((each for each in results.facts if isinstance(each, kind)), None)
