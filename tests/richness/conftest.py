"""Simulated communities and tables."""

import biom
import numpy as np
import pytest
from scipy.stats import entropy


@pytest.fixture(scope="session")
def table_of():
    def build(samples):
        """Make a table from each sample's counts, by sample ID or as the rows of an array."""
        if isinstance(samples, np.ndarray):
            samples = {f"s{at}": row for at, row in enumerate(samples)}
        counts = np.zeros((max(1, *map(len, samples.values())), len(samples)))
        for column, values in enumerate(samples.values()):
            counts[: len(values), column] = values
        return biom.Table(counts, [f"f{row}" for row in range(len(counts))], list(samples))

    return build


@pytest.fixture(scope="session")
def lognormal_study():
    def simulate(n_samples=12, reads=3000, seed=0):
        """Return each sample's counts by sample ID."""
        rng = np.random.default_rng(seed)
        abundances = rng.lognormal(0, 2.5, size=(n_samples, 1000))
        depths = rng.integers(reads // 2, 2 * reads, n_samples)
        return {f"s{at}": rng.multinomial(depths[at], row / row.sum()) for at, row in enumerate(abundances)}

    return simulate


@pytest.fixture(scope="session")
def shared_study():
    def simulate(n_samples, reads, seed=0):
        """Return the counts, samples × features, of samples that vary around one community."""
        rng = np.random.default_rng(seed)
        abundances = rng.lognormal(0, 2.5, 4000) * rng.lognormal(0, 1.5, (n_samples, 4000))
        return rng.multinomial(
            rng.integers(0.8 * reads, 1.2 * reads, n_samples), abundances / abundances.sum(axis=1, keepdims=True)
        )

    return simulate


@pytest.fixture(scope="session")
def measures_of():
    def measure(counts):
        """Return each row's richness and Hill numbers of orders 1 and 2, by their definitions."""
        shares = counts / counts.sum(axis=1, keepdims=True)
        return np.column_stack([(counts > 0).sum(axis=1), np.exp(entropy(counts, axis=1)), 1 / (shares**2).sum(axis=1)])

    return measure
