import signal

import numpy as np
import pytest


@pytest.fixture
def abundances():
    """Give a function of the numbers of samples and features: log-normal abundances, samples × features."""

    def make(n_samples, n_features=30, spread=0.5, seed=0):
        rng = np.random.default_rng(seed)
        shared = rng.normal(size=(n_samples, 1)) * rng.uniform(-1, 1, n_features)
        return np.exp(rng.normal(0, 1, n_features) + spread * (0.7 * rng.normal(size=(n_samples, n_features)) + shared))

    return make


@pytest.fixture(scope="session", autouse=True)
def _heed_ctrl_c():
    """A job in a shell's background ignores Ctrl-C, and the tests that send one would then run for minutes."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
