import biom
import numpy as np
import pandas as pd
import pytest

from q2_dbotu.study.question import Question
from q2_dbotu.study.reading import read_study
from q2_dbotu.study.refusal import DesignError


@pytest.fixture
def simulate():
    """Return a table and metadata in which samples that share a value of `alike` resemble each other."""

    def simulate(alike=None, spread=1.0, seed=0, ids=None, **columns):
        metadata, rng = pd.DataFrame(columns), np.random.default_rng(seed)
        metadata.index = ids or [f"s{number:03}" for number in range(len(metadata))]
        logs = rng.normal(4, 1, 40) + rng.normal(0, 0.7, (len(metadata), 40))
        if alike is not None:
            logs += rng.normal(0, spread, (len(metadata), 40))[pd.factorize(np.asarray(alike))[0]]
        return biom.Table(rng.poisson(np.exp(logs)).T, [f"f{number}" for number in range(40)], metadata.index), metadata

    return simulate


@pytest.fixture
def read():
    return lambda inputs, group="group", **options: read_study(*inputs, Question.among({"group": group, **options}))


@pytest.fixture
def asked(read):
    """Return the options that a refusal asks for, which must work, or none."""

    def asked(inputs, **options):
        try:
            read(inputs, **options)
        except DesignError as refusal:
            read(inputs, **options | refusal.options)
            return refusal.options
        return {}

    return asked
